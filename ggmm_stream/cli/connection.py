"""The options of the commands that subscribe to the daemon."""

from pathlib import Path

import click

from ggmm_stream.cli.options import Command

KEY_FILE = click.Path(dir_okay=False, path_type=Path)


def connection_options(command: Command) -> Command:
    """Add options that arrive as the `endpoint`, `key` and `server_key` of a Subscriber."""
    for option in (
        click.option("--server-key", type=KEY_FILE, help="The remote daemon's .key file."),
        click.option("--key", type=KEY_FILE, help="This client's .key_secret file, for a remote daemon."),
        click.option("--connect", "endpoint", metavar="ENDPOINT", help="The daemon, if not that of this machine."),
    ):
        command = option(command)
    return command
