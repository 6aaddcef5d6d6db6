"""The default method with a neural model's cosine added, for the windows about which that model was asked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ggmm_stream.features.mel import HOP
from ggmm_stream.scoring.adapted import Adapted
from ggmm_stream.scoring.embedder import Embedder
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.methods import Scorer
from ggmm_stream.scoring.speech import Heard

WEIGHT = 1.5  # of the neural cosine, against the mixture's
MIN_ASKED_S = 0.5
MAX_ENROLMENT_WINDOWS = 30


class SecondOpinion(Adapted):
    def __init__(self, embedder: Embedder, centre: np.ndarray) -> None:
        """`centre` is the mean embedding of all voices. Taking it off leaves strangers less in common."""
        self._embedder, self._centre = embedder, centre

    def ask(self, heard: Heard) -> None:
        window = heard.window
        if self in heard.memo or window.active_s < MIN_ASKED_S:
            return
        first, last = np.flatnonzero(window.active)[[0, -1]]
        samples = window.samples[first * HOP : (last + 1) * HOP]
        if heard.background.band is not window.band:  # wideband speech, to be compared with a telephone's
            from ggmm_stream.audio.channels import through_line  # brings SciPy, which nothing else here needs

            samples = through_line(samples, np.random.default_rng(len(heard.frames)))
        heard.memo[self] = (self._embedder(samples) - self._centre) * np.float32(window.active_s)

    def was_asked(self, evidence: Evidence) -> bool:
        return any(self in part.memo for part in evidence.parts)

    def model(self, speech: Evidence) -> dict[str, Any]:
        for part in speech.parts[:: -(-len(speech.parts) // MAX_ENROLMENT_WINDOWS)]:
            self.ask(part)
        return super().model(speech) | {"embedding": self._embedding(speech)}

    def scorer(self, models: Sequence[dict[str, Any]]) -> Scorer:
        first_opinion, embeddings = super().scorer(models), np.array([model["embedding"] for model in models])
        return lambda evidence: first_opinion(evidence) + WEIGHT * (embeddings @ self._embedding(evidence))

    def _embedding(self, evidence: Evidence) -> np.ndarray:
        """Zeros if the model was never asked, which leaves the first opinion as it is."""
        total = sum((part.memo.get(self, 0) for part in evidence.parts), np.zeros_like(self._centre))
        return total / (np.linalg.norm(total) + np.float32(1e-9))
