import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ggmm_stream.cli.connection import connection_options
from ggmm_stream.config import Config

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("broker")
@click.option("--name", required=True, help="This device's name, which no other on the broker may have.")
@click.option("--password-file", type=FILE, help="A file whose first line is the user's password.")
@click.option("--ca-file", type=FILE, help="The authority that signed the broker's certificate, if a private one.")
@click.option("--certificate", type=FILE, help="This client's certificate and key, if the broker wants one.")
@click.option("--allow-plaintext", is_flag=True, help="Allow mqtt:// to another machine.")
@click.option("--discovery-prefix", default="homeassistant", show_default=True, help="Home Assistant's prefix.")
@click.option("--source", metavar="NAME", help="Repeat only this input.")
@connection_options
@click.pass_obj
def mqtt(
    config: Config,
    broker: str,
    name: str,
    password_file: Path | None,
    ca_file: Path | None,
    certificate: Path | None,
    allow_plaintext: bool,
    discovery_prefix: str,
    **connection: Any,
) -> None:
    """Repeat decisions on an MQTT broker, for Home Assistant and others.

    BROKER is mqtts://[USER@]HOST[:PORT], or mqtt://... for no TLS.
    """
    from ggmm_stream.bridges.login import parse_login
    from ggmm_stream.bridges.mqtt import MAX_AGE_S, Bridge
    from ggmm_stream.client import Subscriber

    login = parse_login(broker, password_file, ca_file, certificate, allow_plaintext)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        Subscriber(config=config, max_age=MAX_AGE_S, utterances=True, **connection) as subscriber,
        suppress(KeyboardInterrupt),
    ):
        Bridge(subscriber, login, name, discovery_prefix).run()
