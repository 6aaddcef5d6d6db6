"""The command line. Each command lives in the module of its name and holds no logic."""

import io
import logging
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from ggmm_stream.config import load_config
from ggmm_stream.errors import GgmmError
from ggmm_stream.text import printable

COMMANDS = (
    *("demo", "enroll", "speakers", "run", "listen", "identify", "verify", "confirm", "why"),
    *("status", "pause", "record", "ignore", "calibrate"),
    *("evaluate", "train-background", "devices", "keygen", "eagi", "mqtt"),
)
NEED_NO_SETTINGS = ("demo", "devices", "keygen", "eagi")  # a bad file must not stop them; eagi reports it to Asterisk


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"{__name__}.{name}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        ctx.meta["needs_settings"] = args[0] not in NEED_NO_SETTINGS and args[1:] != ["--help"]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        super().invoke(ctx)
        sys.stdout.flush()  # here a full disk or a closed pipe is still ours to report

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Click ends quietly on Ctrl-C and on a closed pipe. Other failures get one line."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # names are UTF-8 in every locale
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return super().main(*args, **kwargs)
        except (GgmmError, OSError) as error:
            with suppress(OSError):
                sys.stdout.close()  # or Python would try a failed write again as it exits
            click.echo(f"Error: {one_line(error)}", err=True)
            sys.exit(1)


def one_line(error: Exception) -> str:
    """A file's name may hold line breaks or a terminal's escape codes."""
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return printable(text)


@click.group(cls=Commands)
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A TOML file of settings.")
@click.version_option(package_name="ggmm-stream")
@click.pass_context
def main(ctx: click.Context, config: Path | None) -> None:
    """Say who is speaking, every 2 s, over ZeroMQ."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # an idle pool spins after each product
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for stop in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that temporary copies of speech are erased
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    if ctx.meta["needs_settings"]:
        ctx.obj = load_config(config)
