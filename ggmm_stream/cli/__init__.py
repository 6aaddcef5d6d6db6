"""The command line. Each command lives in the module of its name and holds no logic."""

import logging
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from ggmm_stream.config import load_config
from ggmm_stream.errors import GgmmError

COMMANDS = (
    *("demo", "enroll", "speakers", "run", "listen", "identify", "status", "calibrate"),
    *("evaluate", "train-background", "devices", "keygen", "eagi", "mqtt"),
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"{__name__}.{name}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GgmmError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands)
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A TOML file of settings.")
@click.version_option(package_name="ggmm-stream")
@click.pass_context
def main(ctx: click.Context, config: Path | None) -> None:
    """Say who is speaking, every 2 s, over ZeroMQ."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # an idle pool spins after each product
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    ctx.obj = load_config(config)
