"""What the commands that judge recordings share."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ggmm_stream.cli.terminal import complain, progress_bar, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import Decision, to_json
from ggmm_stream.text import clock, printable

if TYPE_CHECKING:
    from ggmm_stream.recognizer import Recognizer

_SCORES_SHOWN = 5


def open_recognizer(config: Config, site: str | None, channel: int | None) -> "Recognizer":
    """Load the speakers, and warn of whatever keeps them from being named."""
    from ggmm_stream.recognizer import Recognizer

    with progress_bar("Building models", "speakers") as progress:
        voices = Recognizer(config=config, site=site, channel=channel, progress=progress)
    roster, judged_at = voices.roster, voices.roster.site(voices.site)
    for problem in filter(None, [*roster.problems, judged_at.fault, judged_at.notice]):
        warn(problem)
    if not len(roster):
        warn(f"nobody is enrolled in {roster.gallery.path}, so nobody can be named; use `ggmm-stream enroll`")
    if site and site not in config.input_names and not judged_at.fault and not roster.gallery.read_calibration(site):
        warn(f"there is no calibration for {site!r}, so the default threshold applies")
    return voices


def for_each(files: Sequence[str], succeeds: Callable[[str], bool]) -> None:
    """A bad file is named and the others go on. The exit status is 1 unless all succeed."""
    failed = False
    for file in files:
        try:
            failed |= not succeeds(file)
        except GgmmError as error:
            complain(str(error))
            failed = True
    if failed:
        raise SystemExit(1)


def show(decisions: Sequence[Decision], as_json: bool) -> None:
    sys.stdout.writelines(f"{(to_json if as_json else _readable)(decision)}\n" for decision in decisions)
    sys.stdout.flush()


def _readable(decision: Decision) -> str:
    line = f"{printable(decision.source)}  {clock(decision.start_s)}-{clock(decision.end_s)}  "
    line += f"identified {decision.speaker}" if decision.speaker else decision.status.replace("_", " ")
    if decision.status != "too_short" and decision.score is not None and decision.threshold is not None:
        line += f"  (score {decision.score:.2f}, needs {decision.threshold:.2f})"
    if decision.reason:
        line += f"  {decision.reason}"
    best = sorted((decision.scores or {}).items(), key=lambda item: -item[1])[:_SCORES_SHOWN]
    return line + "".join(f"\n    {score:7.2f}  {name}" for name, score in best)
