import click

from ggmm_stream.cli.answers import for_each, open_recognizer
from ggmm_stream.cli.options import (
    channel_option,
    connect_option,
    files_or_source,
    gallery_option,
    site_option,
    source_option,
)
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError


@click.command()
@click.argument("name")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@source_option
@click.option("--utterance", metavar="ID", help="With --source: which one. The gallery's owner may mean the latest.")
@site_option
@channel_option
@gallery_option
@connect_option
@click.pass_obj
def confirm(
    config: Config,
    name: str,
    files: tuple[str, ...],
    source: str | None,
    utterance: str | None,
    site: str | None,
    channel: int | None,
) -> None:
    """Learn from speech that was NAME's, as a PIN or you have shown.

    The speech is stored with NAME's enrolment. `speakers forget` erases it.
    """
    files_or_source(files, source, site, channel)
    if utterance and not source:
        raise click.UsageError("--utterance goes with --source")

    def tell(seconds: float) -> bool:
        print(f"Confirmed {name}: {seconds:.1f} s of speech stored", flush=True)
        return True

    if source:
        from ggmm_stream.client.control import Control

        tell(Control(config=config).confirm(name, source=source, utterance=utterance))
        return

    from ggmm_stream.enrolment.enroller import Refused

    voices = open_recognizer(config, site, channel)
    name = voices.roster.gallery.enrolled_name(name)

    def learn(file: str) -> bool:
        try:
            return tell(voices.confirm(name, file))
        except Refused as error:
            raise GgmmError(f"{file!r}: {error}") from error

    for_each(files, learn)
