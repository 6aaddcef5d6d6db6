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
