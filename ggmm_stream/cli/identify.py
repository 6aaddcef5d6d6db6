import sys
from typing import TYPE_CHECKING

import click

from ggmm_stream.cli.options import channel_option, gallery_option
from ggmm_stream.cli.terminal import complain, progress_bar, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.text import printable

if TYPE_CHECKING:
    from ggmm_stream.messages import Decision

_SCORES_SHOWN = 5


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print each decision as a line of JSON.")
@click.option("--scores", is_flag=True, help="Add the best five scores; with --json, everyone's.")
@click.option("--site", default="mic", show_default=True, help="The input whose calibration applies.")
@channel_option
@gallery_option
@click.pass_obj
def identify(
    config: Config, files: tuple[str, ...], as_json: bool, scores: bool, site: str, channel: int | None
) -> None:
    """Say who speaks in each 2 s of some recordings."""
    from ggmm_stream.audio import decoding
    from ggmm_stream.messages import to_json
    from ggmm_stream.recognition.identifier import Identifier
    from ggmm_stream.recognition.roster import Roster
    from ggmm_stream.speakers.gallery import Gallery

    gallery = Gallery(config.gallery)
    with progress_bar("Building models", "speakers") as progress:
        roster = Roster(gallery, config, progress)
    for problem in filter(None, [*roster.problems, roster.notice(site)]):
        warn(problem)
    if not len(roster):
        warn(f"nobody is enrolled in {gallery.path}, so nobody can be named; use `ggmm-stream enroll`")
    if site != "mic" and gallery.read_calibration(site) is None:
        warn(f"there is no calibration for {site!r}, so the default threshold applies")

    def show(decisions: list["Decision"]) -> None:
        sys.stdout.writelines(f"{(to_json if as_json else _readable)(decision)}\n" for decision in decisions)
        sys.stdout.flush()

    failed = False
    for file in files:
        identifier = Identifier(roster, config=config, source=file, site=site, scores=scores)
        try:
            for block in decoding.blocks(file, channel):
                show(identifier.push(block))
            show(identifier.finish())
        except GgmmError as error:
            complain(str(error))
            failed = True
    if failed:
        raise SystemExit(1)


def _readable(decision: "Decision") -> str:
    line = f"{printable(decision.source)}  {_clock(decision.start_s)}-{_clock(decision.end_s)}  "
    line += f"identified {decision.speaker}" if decision.speaker else decision.status.replace("_", " ")
    if decision.status != "too_short" and decision.score is not None and decision.threshold is not None:
        line += f"  (score {decision.score:.2f}, needs {decision.threshold:.2f})"
    if decision.reason:
        line += f"  {decision.reason}"
    best = sorted((decision.scores or {}).items(), key=lambda item: -item[1])[:_SCORES_SHOWN]
    return line + "".join(f"\n    {score:7.2f}  {name}" for name, score in best)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
