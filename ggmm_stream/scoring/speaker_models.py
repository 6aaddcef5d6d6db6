"""The models of everyone who is enrolled at one moment, and the table of their scores for some speech."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ggmm_stream.extractors.base import Arrays
from ggmm_stream.features.mfcc import BANDS, TELEPHONE, WIDE, Band
from ggmm_stream.scoring.fusion import Column, FusedScorer
from ggmm_stream.scoring.model import Model
from ggmm_stream.scoring.normalisation import ScoreNorm, conditions, discount, fit
from ggmm_stream.scoring.speech import Speech

CONFIRMED = "confirmed"  # under this key, a speaker has a second model, of their confirmed speech as well
MOST_IN_COHORT = 24  # of the other voices, those recorded most like the candidate

Role = Literal["speaker", "confirmed", "ignored", "site"]


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Scores are in deviations above what a stranger would reach."""

    names: tuple[str, ...]
    scores: np.ndarray
    candidate: str  # the best speaker, or the one who is claimed
    score: float  # the candidate's
    confirmed: float | None  # the candidate's against their confirmed speech as well, if they have any
    rival: float | None  # the best of the other speakers'
    is_ignored: bool  # an ignored voice scores better than the candidate
    site_fit: float  # how surely the speech comes from where the site's own voices were recorded
    row: np.ndarray  # the candidate's `Column`s
    norm: ScoreNorm


class Cohort(NamedTuple):
    """The other voices against which one speaker's scores are normalised."""

    places: np.ndarray  # among a Panel's voices
    scores: np.ndarray  # of the speaker against each
    fits: np.ndarray


class Panel:
    """All the voices that have a model in one band. Each is known by its role and by whose it is."""

    def __init__(self, model: Model, band: Band) -> None:
        self._band, self._fusion = band, model.fusions[band]
        self.places: dict[Role, dict[str, int]] = {}
        self.voices: list[Arrays] = []
        self._scorers: list[FusedScorer] = []
        self._cohorts: dict[tuple[Role, str, bool], Cohort] = {}

    def with_voices(self, role: Role, voices: Mapping[str, Arrays]) -> "Panel":
        """Return a longer Panel, which shares this one's memory."""
        longer, own = copy(self), {name: v[self._band.name] for name, v in voices.items() if self._band.name in v}
        longer.places = self.places | {role: {name: place for place, name in enumerate(own, len(self.voices))}}
        longer.voices, longer._cohorts = [*self.voices, *own.values()], {}
        longer._scorers = self._scorers + ([FusedScorer(self._fusion, list(own.values()))] if own else [])
        return longer

    def trial(self, speech: Speech) -> np.ndarray:
        return np.concatenate([scorer.trial(speech) for scorer in self._scorers])

    def rows(self, role: Role, trial: np.ndarray) -> np.ndarray:
        return trial[list(self.places.get(role, {}).values())]

    def cohort(self, role: Role, name: str, *, in_full: bool) -> Cohort:
        """Choose other people's voices, each person once, that were recorded most like this one."""
        if (role, name, in_full) not in self._cohorts:
            voice = self.voices[self.places[role][name]]
            likeness = np.concatenate([scorer.likeness(voice) for scorer in self._scorers])
            for other, second in self.places["confirmed"].items():
                first = self.places["speaker"][other]
                likeness[second if other == name or likeness[second] < likeness[first] else first] = -np.inf
            likeness[self.places["speaker"][name]] = -np.inf
            places = np.argsort(-likeness)[: min(MOST_IN_COHORT, np.isfinite(likeness).sum())]
            scores = np.zeros(0, np.float32)
            if others := [self.voices[place] for place in places]:
                scores = FusedScorer(self._fusion, others).scores(voice, in_full=in_full)
            self._cohorts[role, name, in_full] = Cohort(places, scores, fit(likeness[places]))
        return self._cohorts[role, name, in_full]


class SpeakerModels:
    """It never changes, so any number of threads can share it. Every voice is a result of `model.enrol`."""

    def __init__(self, model: Model, speakers: Mapping[str, Arrays], ignored: Sequence[Arrays] = ()) -> None:
        # Those who enrolled by telephone come last, so that the wide band's speakers are the first of the other's.
        self.names = tuple(sorted(speakers, key=lambda name: (WIDE.name not in speakers[name], name)))
        self.model, self.voices = model, speakers
        self._panels = {band: Panel(model, band) for band in BANDS}
        self._add("speaker", {name: speakers[name] for name in self.names})
        seconds = {name: voice[CONFIRMED] for name, voice in speakers.items() if CONFIRMED in voice}
        # Speech confirmed at a microphone gives no wide model to someone who enrolled by telephone.
        self._add("confirmed", {name: {b: own[b] for b in own if b in speakers[name]} for name, own in seconds.items()})
        self._add("ignored", _numbered(ignored))

    @property
    def places(self) -> dict[str, int]:
        return self._panels[TELEPHONE].places["speaker"]

    def beside(self, site_voices: Sequence[Arrays]) -> "SpeakerModels":
        """Return the same speakers, with more voices to normalise their scores against."""
        models = copy(self)
        models._add("site", _numbered(site_voices))
        return models

    def n_fitting(self, name: str) -> float:
        """Return how many other voices were recorded as this speaker was."""
        panel = self._panels[WIDE if WIDE.name in self.voices[name] else TELEPHONE]
        roles: list[Role] = ["speaker", "confirmed"] if name in panel.places["confirmed"] else ["speaker"]
        return max(float(panel.cohort(role, name, in_full=False).fits.sum()) for role in roles)

    def score(self, speech: Speech, claimed: str | None = None) -> ScoreTable:
        """Score each speaker in the widest band that they share with the speech. Someone must be enrolled."""
        n_wide = len(self._panels[WIDE].places["speaker"]) if speech.band is WIDE else 0
        spans = {WIDE: range(n_wide), TELEPHONE: range(n_wide, len(self.names))}
        tables = [self._table(speech, band, span, claimed) for band, span in spans.items() if span]
        if len(tables) == 1:
            return tables[0]
        chosen = max(tables, key=lambda table: (table.candidate == claimed, table.score))
        scores = np.concatenate([table.scores for table in tables])
        return replace(chosen, scores=scores, rival=_best_but(scores, self.places[chosen.candidate]))

    def _add(self, role: Role, voices: Mapping[str, Arrays]) -> None:
        self._panels = {band: panel.with_voices(role, voices) for band, panel in self._panels.items()}

    def _table(self, speech: Speech, band: Band, span: range, claimed: str | None) -> ScoreTable:
        panel, calibration = self._panels[band], self.model.calibration(band, speech)
        norm, n_candidates = (calibration.claim, 1) if claimed else (calibration.identification, len(self.names))
        trial = panel.trial(speech)
        ranks = trial[span.start : span.stop, Column.RANK]
        place = self.places[claimed] if claimed and self.places[claimed] in span else span[ranks.argmax()]
        name, rank = self.names[place], trial[place, Column.RANK]

        def normalised(role: Role) -> float:
            own = panel.places[role][name]
            row, cohort = trial[own], panel.cohort(role, name, in_full=bool(speech.in_full))
            given = conditions(row, trial[cohort.places, Column.SCORE] + cohort.scores, cohort.fits, n_candidates)
            return float(
                norm.deviations(row[Column.SCORE] - discount(panel.voices[own]["signs"], calibration.suspicion), given)
            )

        score = normalised("speaker")
        scores = score + (ranks - rank) / np.float32(norm.deviation)
        ignored, site_voices = panel.rows("ignored", trial), panel.rows("site", trial)
        return ScoreTable(
            names=self.names,
            scores=scores,
            candidate=name,
            score=score,
            confirmed=normalised("confirmed") if name in panel.places["confirmed"] else None,
            rival=_best_but(scores, place - span.start),
            is_ignored=bool(len(ignored) and ignored[:, Column.RANK].max() > rank),
            site_fit=float(fit(site_voices[:, Column.LIKENESS].mean())) if len(site_voices) else 0.0,
            row=trial[place],
            norm=norm,
        )


def _numbered(voices: Sequence[Arrays]) -> dict[str, Arrays]:
    return {str(number): voice for number, voice in enumerate(voices)}


def _best_but(scores: np.ndarray, place: int) -> float | None:
    if len(scores) == 1:
        return None
    return float(max(scores[:place].max(initial=-np.inf), scores[place + 1 :].max(initial=-np.inf)))
