import click

from ggmm_stream.cli.answers import open_recognizer
from ggmm_stream.cli.options import channel_option, connect_option, gallery_option, site_option, source_option
from ggmm_stream.config import Config
from ggmm_stream.text import printable


@click.command()
@click.argument("name")
@click.argument("file", required=False)
@source_option
@site_option
@channel_option
@gallery_option
@connect_option
@click.pass_obj
def why(config: Config, name: str, file: str | None, source: str | None, site: str | None, channel: int | None) -> None:
    """Say why NAME was turned away, and what would help.

    With no FILE, it is about the last thing that the running daemon heard, within a minute.
    """
    if (file and source) or (not file and (site or channel)):
        raise click.UsageError("give FILE or --source, not both; --site and --channel go with FILE")
    if file:
        text = open_recognizer(config, site, channel).why(name, file)
    else:
        from ggmm_stream.client.control import Control

        text = Control(config=config).why(name, source=source)
    print(*map(printable, text.split("\n")), sep="\n")
