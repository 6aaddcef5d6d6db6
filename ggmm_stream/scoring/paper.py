"""The paper's method: each speaker has a GG mixture of their own, and each frame adds to every log-likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ggmm_stream.features.cepstra import with_deltas
from ggmm_stream.features.mel import cosines
from ggmm_stream.mixture import em, kernels
from ggmm_stream.mixture.density import Mixture, as_columns
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.methods import Scorer
from ggmm_stream.scoring.speech import Heard

# All chosen on training speakers; docs/method.md has the measurements.
N_CEPSTRA = 21  # c0 included
N_DELTAS = 11
FLOOR = 1e-7  # of the mean energy
MAX_COMPONENTS = 24
MIN_GAIN = 0.005  # gives about 17 components
ITERATIONS = 10
# Seconds of speech show only some of a person's sounds, so wide components with heavy tails hold best for new ones.
LIMITS = em.Limits(shape_prior=1.3, shape_prior_frames=200, min_deviation=0.8)


def paper_features(heard: Heard, n_cepstra: int = N_CEPSTRA, n_deltas: int = N_DELTAS) -> np.ndarray:
    """Return plain MFCCs and deltas. Energies are relative to the window's mean, so level does not matter."""
    window, filters = heard.window, heard.background.band.filters
    logs = np.log(window.energies[:, filters] / window.spectrum[filters].mean() + np.float32(FLOOR))
    return with_deltas(logs @ cosines(logs.shape[1], 0, n_cepstra), window.active, n_deltas)


def fit_speaker(
    frames: np.ndarray, limits: em.Limits = LIMITS, max_components: int = MAX_COMPONENTS, min_gain: float = MIN_GAIN
) -> Mixture:
    from ggmm_stream.mixture import hierarchical  # slow to import, and a warm start needs none

    clusters = hierarchical.ward_clusters(frames, max_components, min_gain)
    start = hierarchical.start_from(clusters, limits.deviation_floor(frames), limits.shape_prior)
    return em.fit(frames, start, limits, iterations=ITERATIONS)


@dataclass(frozen=True, eq=False)
class Paper:
    everyone: Mixture  # fitted as a speaker's is, to all training voices

    def model(self, speech: Evidence) -> dict[str, Any]:
        return {"terms": fit_speaker(np.vstack([paper_features(part) for part in speech.parts])).terms}

    def scorer(self, models: Sequence[dict[str, Any]]) -> Scorer:
        mixtures = [self.everyone.terms, *(model["terms"] for model in models)]
        terms = [np.concatenate(arrays) for arrays in zip(*mixtures, strict=True)]
        edges = np.cumsum([0, *(len(mixture[0]) for mixture in mixtures)])

        def log_likelihood_ratios(evidence: Evidence) -> np.ndarray:
            """Per frame, against `everyone`."""
            for part in evidence.parts:
                if key not in part.memo:
                    part.memo[key] = kernels.total_log_likelihoods(as_columns(paper_features(part)), *terms, edges)
            totals = np.sum([part.memo[key] for part in evidence.parts], axis=0)
            return (totals[1:] - totals[0]) / np.float32(sum(len(part.frames) for part in evidence.parts))

        key = object()
        return log_likelihood_ratios
