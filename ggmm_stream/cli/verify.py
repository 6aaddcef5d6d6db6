import click

from ggmm_stream.cli.answers import for_each, open_recognizer, show
from ggmm_stream.cli.options import (
    channel_option,
    connect_option,
    files_or_source,
    gallery_option,
    site_option,
    source_option,
)
from ggmm_stream.config import Config


@click.command()
@click.argument("name")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@source_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, 120),
    default=10,
    show_default=True,
    help="With --source: seconds to wait for someone to finish speaking.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each answer as a line of JSON.")
@site_option
@channel_option
@gallery_option
@connect_option
@click.pass_obj
def verify(
    config: Config,
    name: str,
    files: tuple[str, ...],
    source: str | None,
    timeout: float,
    as_json: bool,
    site: str | None,
    channel: int | None,
) -> None:
    """Say whether NAME is speaking. Exits with 0 only if every answer is yes."""
    files_or_source(files, source, site, channel)
    if source:
        from ggmm_stream.client.control import Control

        show([answer := Control(config=config).verify(name, source=source, timeout=timeout)], as_json)
        raise SystemExit(0 if answer.speaker else 1)

    voices = open_recognizer(config, site, channel)
    name = voices.roster.gallery.enrolled_name(name)

    def is_accepted(file: str) -> bool:
        show([answer := voices.verify(name, file)], as_json)
        return bool(answer.speaker)

    for_each(files, is_accepted)
