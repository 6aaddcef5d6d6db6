"""Sets a site's threshold from recordings of strangers made there."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.errors import GgmmError
from ggmm_stream.evaluation.measures import Figures, rate
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.identifier import Identifier
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.site import save_shift
from ggmm_stream.recognition.turn import VISIT_S
from ggmm_stream.speakers.names import clean_name

MIN_STRANGERS = 10
MIN_VISITS = 50
KNEE = 0.25  # the share of the highest-scoring visits to which the tail is fitted
MIN_TAIL = 0.4  # deviations; a steeper tail than this is more likely luck than a property of the site
CONFIDENCE = 0.9
NO_SITE = ""  # no input has this name, so the default threshold applies

Folders = Mapping[str, list[Path]]
Visits = dict[str, list[list[Decision]]]  # by person


@dataclass(frozen=True)
class Errors:
    strangers_named: Figures
    members_missed: Figures


@dataclass(frozen=True)
class Outcome:
    shift: float | None  # None if nothing was saved
    shortage: str  # empty if there were enough recordings
    default: Errors
    calibrated: Errors


def calibrate_site(
    roster: Roster,
    site: str,
    strangers: Folders,
    members: Folders,
    channel: int | None,
    progress: Callable[[int, int], None],
) -> Outcome:
    """With too few strangers the threshold may rise, but never fall."""
    strangers, members = ({clean_name(n): paths for n, paths in tree.items()} for tree in (strangers, members))
    _check_names(roster, strangers, members)
    counted, total = itertools.count(1), 2 * (len(strangers) + len(members))

    def play(people: Folders, at: str) -> Visits:
        heard = {}
        for name, paths in people.items():
            heard[name] = [visit for path in paths for visit in _visits(roster, at, decoding.read(path, channel))]
            progress(next(counted), total)
        return {name: visits for name, visits in heard.items() if visits}

    heard = play(strangers, NO_SITE)
    default = _errors(heard, play(members, NO_SITE))
    excesses = [np.array([_excess(visit) for visit in visits]) for visits in heard.values()]
    promised = roster.config.false_accept_rate
    shortage = _shortage(excesses, promised)
    if not shortage:
        shift = _shift_for(excesses, promised)
    elif default.strangers_named["count"] and roster.model.is_calibrated:
        shift = max(float(np.concatenate(excesses).max()) + MIN_TAIL, roster.site(site).shift)
    else:
        return Outcome(None, shortage, default, default)
    save_shift(roster.gallery, site, shift, roster.fingerprint)
    roster.refresh()
    return Outcome(shift, shortage, default, _errors(play(strangers, site), play(members, site)))


def _check_names(roster: Roster, strangers: Folders, members: Folders) -> None:
    if not len(roster):
        raise GgmmError(f"nobody is enrolled in {roster.gallery.path}; enrol the members first")
    if enrolled := sorted(strangers.keys() & roster.names):
        raise GgmmError(f"{enrolled[0]!r} is enrolled, so is no stranger; move that folder to --members")
    if unknown := sorted(members.keys() - roster.names):
        raise GgmmError(f"{unknown[0]!r} is not enrolled; name each folder of --members as `speakers list` does")


def _visits(roster: Roster, site: str, samples: np.ndarray) -> Iterator[list[Decision]]:
    """Cut a recording into 10 s visits, judge each afresh, and yield those with enough speech."""
    length = VISIT_S * RATE
    for start in range(0, len(samples), length):
        identifier = Identifier(roster, site=site)
        decisions = identifier.push(samples[start : start + length]) + identifier.finish()
        if judged := [decision for decision in decisions if decision.status in ("identified", "unknown")]:
            yield judged


def _excess(visit: list[Decision]) -> float:
    return max(d.score - d.threshold for d in visit if d.score is not None and d.threshold is not None)


def _shortage(excesses: list[np.ndarray], promised: float) -> str:
    visits, needed = sum(map(len, excesses)), max(MIN_VISITS, math.ceil(0.5 / promised))
    if len(excesses) >= MIN_STRANGERS and visits >= needed:
        return ""
    return f"{visits} visits by {len(excesses)} strangers are too few; {needed} by {MIN_STRANGERS} are needed"


def _shift_for(excesses: list[np.ndarray], promised: float) -> float:
    """Extend an exponential tail to the promised rate, and take an upper bound by resampling whole people."""
    rng, estimates = np.random.default_rng(0), []
    for people in rng.integers(len(excesses), size=(500, len(excesses))):
        sample = np.concatenate([excesses[person] for person in people])
        knee = np.quantile(sample, 1 - KNEE)
        estimates.append(knee + max((sample[sample >= knee] - knee).mean(), MIN_TAIL) * np.log(KNEE / promised))
    seen = np.quantile(np.concatenate(excesses), 1 - promised, method="higher") + 0.01
    return float(max(np.quantile(estimates, CONFIDENCE), seen))


def _errors(strangers: Visits, members: Visits) -> Errors:
    return Errors(
        rate(any(d.speaker for d in visit) for visits in strangers.values() for visit in visits),
        rate(all(d.speaker != name for d in visit) for name, visits in members.items() for visit in visits),
    )
