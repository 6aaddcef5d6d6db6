"""Everyone who is enrolled at one moment, ranked against evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ggmm_stream.features.cepstra import BANDS, TELEPHONE, WIDE
from ggmm_stream.recognition.engine import Engine
from ggmm_stream.scoring.calibration import Calibration
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.panel import Entry, Panel


@dataclass(frozen=True, eq=False)
class Ranking:
    names: tuple[str, ...]
    scores: np.ndarray
    best: str
    score: float
    runner_up: float | None
    calibration: Calibration  # the one behind the best score


class Members:
    """It never changes, so any number of threads can share it."""

    def __init__(self, entries: Mapping[str, Mapping[str, Entry]], engine: Engine) -> None:
        # Those who enrolled by telephone come last, so that the wide panel is the first part of the other.
        self.names = tuple(sorted(entries, key=lambda name: (WIDE.name not in entries[name], name)))
        self._engine = engine
        by_band = {band: [entries[n][band.name] for n in self.names if band.name in entries[n]] for band in BANDS}
        self._panels = {band: Panel(own, engine.methods[band]) for band, own in by_band.items() if own}
        self._n_wide = len(by_band[WIDE])

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def rank(self, evidence: Evidence) -> Ranking:
        """There must be at least one member."""
        scores = self._scores(self._as_heard_by(0, evidence))
        if len(scores) < len(self.names):
            scores = np.r_[scores, self._scores(self._as_heard_by(len(scores), evidence))[len(scores) :]]
        best, *others = scores.argsort()[:-3:-1].tolist()
        calibration = self._engine.calibration(self._as_heard_by(best, evidence))
        runner_up = float(scores[others[0]]) if others else None
        return Ranking(self.names, scores, self.names[best], float(scores[best]), runner_up, calibration)

    def _as_heard_by(self, place: int, evidence: Evidence) -> Evidence:
        return evidence if place < self._n_wide else evidence.against(self._engine.model.backgrounds[TELEPHONE])

    def _scores(self, evidence: Evidence) -> np.ndarray:
        return self._engine.calibration(evidence).scores(self._panels[evidence.band].trial(evidence))
