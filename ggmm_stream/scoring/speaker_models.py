"""The models of everyone who is enrolled at one moment, and the table of their scores for some speech."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ggmm_stream.extractors.base import Arrays
from ggmm_stream.features.mfcc import BANDS, TELEPHONE, WIDE
from ggmm_stream.scoring.fusion import FusedScorer
from ggmm_stream.scoring.model import Model
from ggmm_stream.scoring.normalisation import ScoreNorm
from ggmm_stream.scoring.speech import Speech


@dataclass(frozen=True, eq=False)
class ScoreTable:
    names: tuple[str, ...]
    scores: np.ndarray  # in deviations above what a stranger would reach
    best: str
    score: float  # the best one
    runner_up: float | None
    norm: ScoreNorm  # the one behind the best score


class SpeakerModels:
    """It never changes, so any number of threads can share it."""

    def __init__(self, model: Model, speakers: Mapping[str, Arrays]) -> None:
        """`speakers` has the result of `model.enrol` for each name."""
        # Those who enrolled by telephone come last, so that the wide band's speakers are the first of the other's.
        self.names = tuple(sorted(speakers, key=lambda name: (WIDE.name not in speakers[name], name)))
        self.model, self._speakers = model, speakers
        by_band = {band: [speakers[n][band.name] for n in self.names if band.name in speakers[n]] for band in BANDS}
        self._scorers = {band: FusedScorer(model.fusions[band], own) for band, own in by_band.items() if own}
        self._n_wide = len(by_band[WIDE])

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def only(self, names: list[str]) -> "SpeakerModels":
        return SpeakerModels(self.model, {name: self._speakers[name] for name in names})

    def score(self, speech: Speech) -> ScoreTable:
        """Score each speaker in the widest band that they share with the speech. Someone must be enrolled."""
        n_wide = self._n_wide if speech.band is WIDE else 0
        scores = np.empty(len(self.names), np.float32)
        for band, places in ((WIDE, slice(n_wide)), (TELEPHONE, slice(n_wide, None))):
            if len(scores[places]):
                scores[places] = self.model.norm(band, speech).scores(self._scorers[band].trial(speech))[places]
        best, *others = scores.argsort()[:-3:-1].tolist()
        norm = self.model.norm(WIDE if best < n_wide else TELEPHONE, speech)
        runner_up = float(scores[others[0]]) if others else None
        return ScoreTable(self.names, scores, self.names[best], float(scores[best]), runner_up, norm)
