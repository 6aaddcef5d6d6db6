import click

from ggmm_stream.cli.answers import for_each, open_recognizer, show
from ggmm_stream.cli.options import channel_option, gallery_option, site_option
from ggmm_stream.config import Config


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--whole", is_flag=True, help="Give one answer for each file, taken as one utterance.")
@click.option("--json", "as_json", is_flag=True, help="Print each decision as a line of JSON.")
@click.option("--scores", is_flag=True, help="Add the best five scores; with --json, everyone's.")
@site_option
@channel_option
@gallery_option
@click.pass_obj
def identify(
    config: Config,
    files: tuple[str, ...],
    whole: bool,
    as_json: bool,
    scores: bool,
    site: str | None,
    channel: int | None,
) -> None:
    """Say who speaks in some recordings: in each 2 s, or in the whole."""
    from ggmm_stream.audio import decoding
    from ggmm_stream.recognition.identifier import Identifier

    voices = open_recognizer(config, site, channel)

    def judge(file: str) -> bool:
        if whole:
            show([voices.identify(file, scores=scores)], as_json)
            return True
        identifier = Identifier(voices.roster, source=file, site=voices.site, scores=scores)
        for block in decoding.blocks(file, channel):
            show(identifier.push(block), as_json)
        show(identifier.finish(), as_json)
        return True

    for_each(files, judge)
