"""Calibrates a site from recordings of strangers made there: their voices join its cohort, and set its threshold."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.errors import GgmmError
from ggmm_stream.evaluation.measures import Figures, rate
from ggmm_stream.extractors.base import Arrays
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.identifier import Identifier
from ggmm_stream.recognition.roster import Roster, Snapshot
from ggmm_stream.recognition.site import Site, SiteCalibration
from ggmm_stream.recognition.turn import VISIT_S
from ggmm_stream.speakers.names import clean_name

MIN_STRANGERS = 10
MIN_VISITS = 50
MOST_VOICES = 16  # that are kept
VOICE_SEGMENTS = 15  # of a stranger's speech, from which their model is made
KNEE = 0.25  # the share of the highest-scoring visits to which the tail is fitted
MIN_TAIL = 0.4  # deviations; a steeper tail than this is more likely luck than a property of the site
MOST_LOWERING = 1.5  # deviations; a few strangers do not stand for everyone who may come
MOST_MISSED = 50  # per cent of the members' visits
CONFIDENCE = 0.9

Folders = Mapping[str, list[Path]]
Visits = dict[str, list[list[Decision]]]  # by person


@dataclass(frozen=True)
class Errors:
    strangers_named: Figures
    members_missed: Figures


@dataclass(frozen=True)
class Outcome:
    calibration: SiteCalibration | None  # None if there were too few recordings to say anything
    shortage: str  # empty if there were enough
    default: Errors
    calibrated: Errors

    @property
    def shuts_members_out(self) -> bool:
        before, after = self.default.members_missed, self.calibrated.members_missed
        return bool(after["of"] and after["percent"] > MOST_MISSED and after["count"] > before["count"])


class Calibrator:
    """It stores nothing. With too few strangers the threshold may rise, but never fall."""

    def __init__(self, roster: Roster, site: str, channel: int | None, progress: Callable[[int, int], None]) -> None:
        self._roster, self._site, self._channel, self._progress = roster, site, channel, progress
        self._voices: dict[str, Arrays] = {}

    def measure(self, strangers: Folders, members: Folders) -> Outcome:
        roster, promised = self._roster, self._roster.config.false_accept_rate
        strangers, members = ({clean_name(n): paths for n, paths in tree.items()} for tree in (strangers, members))
        _check_names(roster, strangers, members)
        self._done, self._total = itertools.count(1), 3 * len(strangers) + 2 * len(members)
        default = _errors(self._play(strangers, None), self._play(members, None))

        voices = ((name, self._voice(paths)) for name, paths in strangers.items())
        self._voices = dict(itertools.islice(((name, voice) for name, voice in voices if voice), MOST_VOICES))
        unshifted = SiteCalibration(0.0, roster.model.tag, promised, frozenset(roster.snapshot.revisions.values()))
        heard = self._play(strangers, unshifted)
        excesses = [np.array([_excess(visit) for visit in visits]) for visits in heard.values()]
        if not (shortage := _shortage(excesses, promised)):
            shift = max(_shift_for(excesses, promised), -MOST_LOWERING)
        elif default.strangers_named["count"] and roster.model.is_calibrated:
            shift = max(float(np.concatenate(excesses).max()) + MIN_TAIL, roster.site(self._site).shift, 0)
        else:
            return Outcome(None, shortage, default, default)
        shifted = replace(unshifted, shift=shift)
        calibrated = _errors(self._play(strangers, shifted), self._play(members, shifted))
        return Outcome(replace(shifted, voices=list(self._voices.values())), shortage, default, calibrated)

    def _voice(self, paths: list[Path]) -> Arrays:
        model = self._roster.model
        parts = model.vad.speech_in(decoding.read(path, self._channel) for path in paths)
        return model.enrol(list(itertools.islice(parts, VOICE_SEGMENTS)))

    def _play(self, people: Folders, calibration: SiteCalibration | None) -> Visits:
        heard = {}
        for name, paths in people.items():
            others = [
                voice for other, voice in self._voices.items() if other != name
            ]  # a real stranger is in no cohort
            roster = self._roster_with(calibration and replace(calibration, voices=others))
            recordings = (decoding.read(path, self._channel) for path in paths)
            heard[name] = [visit for samples in recordings for visit in _visits(roster, self._site, samples)]
            self._progress(next(self._done), self._total)
        return {name: visits for name, visits in heard.items() if visits}

    def _roster_with(self, calibration: SiteCalibration | None) -> Roster:
        roster, now = copy(self._roster), self._roster.snapshot
        site = Site.of(self._site, now.models, now.revisions, roster.config.false_accept_rate, calibration)
        roster.snapshot = Snapshot(now.models, now.speakers, {self._site: site})
        return roster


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
        identifier = Identifier(roster, site=site, utterances=True)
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
