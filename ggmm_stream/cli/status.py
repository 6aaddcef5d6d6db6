import sys
from typing import Any

import click

from ggmm_stream.cli.connection import connection_options
from ggmm_stream.config import Config
from ggmm_stream.text import printable


@click.command()
@connection_options
@click.option("--json", "as_json", is_flag=True, help="Print each input's health message.")
@click.pass_obj
def status(config: Config, as_json: bool, **connection: Any) -> None:
    """Show whether the daemon can hear. Exits with 1 unless every input is ok."""
    from ggmm_stream.client import Subscriber
    from ggmm_stream.client.status import survey
    from ggmm_stream.messages import to_json

    with Subscriber(**connection, config=config) as subscriber:
        inputs = survey(subscriber)
    for health in inputs:
        level = "no level" if health.level_db is None else f"{health.level_db:.0f} dB"
        facts = f"{health.state}, {level}, {health.dropped_s:.1f} s dropped, {health.speakers} enrolled"
        detail = f" ({printable(health.detail)})" if health.detail else ""
        click.echo(to_json(health) if as_json else f"{printable(health.source)}: {facts}{detail}")
        if health.advice and not as_json:
            click.echo(f"Advice for {printable(f'{health.source}: {health.advice}')}", err=True)
    sys.exit(0 if all(health.state == "ok" for health in inputs) else 1)
