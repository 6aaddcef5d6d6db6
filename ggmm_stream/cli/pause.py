import click

from ggmm_stream.cli.options import connect_option
from ggmm_stream.config import Config


@click.command()
@click.argument("seconds", type=float)
@click.option("--source", required=True, metavar="INPUT", help="An input of the running daemon.")
@connect_option
@click.pass_obj
def pause(config: Config, seconds: float, source: str) -> None:
    """Have an input hear nothing while the device itself speaks. 0 ends a pause."""
    from ggmm_stream.client.control import Control

    Control(config=config).pause(seconds, source=source)
