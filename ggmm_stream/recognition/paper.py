"""The paper's method: each speaker has a GG mixture of their own, and each frame adds to every log-likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggmm_stream.mixture import em, kernels
from ggmm_stream.mixture.density import Mixture, as_columns
from ggmm_stream.recognition.evidence import Evidence
from ggmm_stream.recognition.methods import Scorer
from ggmm_stream.recognition.speech import Heard

N_CEPSTRA = 12
MAX_COMPONENTS = 16
LIMITS = em.Limits(shape_prior_frames=200, min_deviation=0.2)


def paper_features(heard: Heard) -> np.ndarray:
    return heard.frames[:, :N_CEPSTRA]


def fit_speaker(frames: np.ndarray) -> Mixture:
    from ggmm_stream.mixture.hierarchical import hierarchical_start  # slow to import, and a warm start needs none

    return em.fit(frames, hierarchical_start(frames, MAX_COMPONENTS, LIMITS.deviation_floor(frames)), LIMITS)


@dataclass(frozen=True, eq=False)
class Paper:
    everyone: Mixture  # fitted as a speaker's is, to all training voices

    def model(self, speech: Evidence) -> dict[str, Any]:
        return {"terms": fit_speaker(np.vstack([paper_features(part) for part in speech.parts])).terms}

    def scorer(self, models: Sequence[dict[str, Any]]) -> Scorer:
        mixtures = [self.everyone.terms, *(model["terms"] for model in models)]
        terms = [np.concatenate(arrays) for arrays in zip(*mixtures, strict=True)]
        edges = np.cumsum([0, *(len(mixture[0]) for mixture in mixtures)])

        def log_likelihood_ratios(evidence: Evidence, speakers: slice) -> np.ndarray:
            """Per frame, against `everyone`."""
            for part in evidence.parts:
                if key not in part.memo:
                    part.memo[key] = kernels.total_log_likelihoods(as_columns(paper_features(part)), *terms, edges)
            totals = np.sum([part.memo[key] for part in evidence.parts], axis=0)
            return (totals[1:][speakers] - totals[0]) / np.float32(sum(len(part.frames) for part in evidence.parts))

        key = object()
        return log_likelihood_ratios
