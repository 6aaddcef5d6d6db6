import sys
from contextlib import suppress
from typing import Any

import click

from ggmm_stream.cli.connection import connection_options
from ggmm_stream.config import Config


@click.command()
@connection_options
@click.option("--source", metavar="NAME", help="Show only this input.")
@click.option("--json", "as_json", is_flag=True, help="Print each decision as one line of JSON.")
@click.option("--health", is_flag=True, help="With --json, print health messages too.")
@click.option("--utterances", is_flag=True, help="In a pipe, print the answer on each utterance too.")
@click.pass_obj
def listen(config: Config, as_json: bool, health: bool, utterances: bool, **connection: Any) -> None:
    """Show who is speaking, as the daemon decides it."""
    from ggmm_stream.cli import listen_lines
    from ggmm_stream.client import Subscriber

    if health and not as_json:
        raise click.UsageError("--health goes with --json")
    on_board = sys.stdout.isatty() and not as_json
    with (
        Subscriber(config=config, utterances=utterances or on_board, **connection) as subscriber,
        suppress(KeyboardInterrupt),
    ):
        if as_json:
            listen_lines.print_json(subscriber, health)
        elif on_board:
            from ggmm_stream.cli import listen_board

            listen_board.watch(subscriber)
        else:
            listen_lines.print_text(subscriber)
