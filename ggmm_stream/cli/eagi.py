import sys
from typing import Any

import click

from ggmm_stream.cli.connection import connection_options
from ggmm_stream.config import Config


@click.command()
@click.option(
    "--timeout",
    type=click.FloatRange(1, 600),
    default=8.0,
    show_default=True,
    help="Seconds to listen at most.",
)
@click.option(
    "--input",
    "daemon",
    metavar="audiosocket://HOST:PORT",
    help="The daemon's input. By default the configured one, or else port 9092 of this machine.",
)
@click.option("--claim", metavar="NAME", help="Only check whether it is this person. An empty name claims nobody.")
@connection_options
@click.pass_context
def eagi(ctx: click.Context, timeout: float, daemon: str | None, claim: str | None, **connection: Any) -> None:
    """Name the caller, from an Asterisk dialplan.

    Start it with EAGI(). When the caller stops speaking, it sets SPEAKER, SPEAKER_STATUS and other variables.
    """
    from ggmm_stream.bridges.eagi import Channel, Question, identify_caller
    from ggmm_stream.client import Subscriber

    def subscribe(config: Config, source: str | None) -> Subscriber:
        return Subscriber(source=source, config=config, utterances=True, **connection)

    if sys.stdin.isatty():
        raise click.UsageError("Asterisk starts this command, with EAGI(); see docs/voice-dialing.md")
    settings = ctx.find_root().params["config"]
    question = Question(timeout, daemon, claim, connection["endpoint"])
    identify_caller(Channel(sys.stdin.buffer, sys.stdout.buffer), settings, question, subscribe)
