"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

channel_option = click.option(
    "--channel", type=click.IntRange(1, 99), metavar="N", help="Hear only this channel, counting from 1."
)
site_option = click.option(
    "--site", metavar="INPUT", help="The input that the recordings came through.  [default: the only one]"
)
source_option = click.option("--source", metavar="INPUT", help="Use what this input of the running daemon hears.")


def files_or_source(files: tuple[str, ...], source: str | None, site: str | None, channel: int | None) -> None:
    if bool(files) == bool(source):
        raise click.UsageError("give FILE... or --source INPUT")
    if source and (site or channel):
        raise click.UsageError("--site and --channel go with files")


def connect_option(command: Command) -> Command:
    """Add `--connect`, which overrides the `publish` of the Config that `click.pass_obj` hands over."""

    def override(ctx: click.Context, _: click.Parameter, endpoint: str | None) -> None:
        if endpoint:
            ctx.obj = replace(ctx.obj, publish=(endpoint,))

    text = "With --source: the daemon's ipc endpoint, if not the configured one."
    return click.option("--connect", metavar="ENDPOINT", callback=override, expose_value=False, help=text)(command)


def gallery_option(command: Command) -> Command:
    """Add `--gallery`, which overrides the `gallery` of the Config that `click.pass_obj` hands over."""

    def override(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
        if path:
            ctx.obj = replace(ctx.obj, gallery=path)

    return click.option(
        "--gallery",
        type=click.Path(file_okay=False, path_type=Path),
        callback=override,
        expose_value=False,
        help="The folder of enrolled speakers.",
    )(command)
