"""The paper's method: each speaker has a GG mixture of their own, and each frame adds to every log-likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from ggmm_stream.extractors.base import Arrays, Extractor, Scorer
from ggmm_stream.features.mel import cosines
from ggmm_stream.features.mfcc import Band, with_deltas
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.mixture import em, kernels
from ggmm_stream.mixture.density import Mixture, as_columns

# All chosen on training speakers; docs/method.md has the measurements.
N_CEPSTRA = 21  # c0 included
N_DELTAS = 11
FLOOR = 1e-7  # of the mean energy
MAX_COMPONENTS = 24
MIN_GAIN = 0.005  # gives about 17 components
ITERATIONS = 10
SAMPLE_FRAMES = 200  # of an enrolment are kept, to be scored against other speakers
# Seconds of speech show only some of a person's sounds, so wide components with heavy tails hold best for new ones.
LIMITS = em.Limits(shape_prior=1.3, shape_prior_frames=200, min_deviation=0.8)

_TERMS = ("means", "inverse_scales", "shapes", "log_norms")


def paper_features(segment: Segment, band: Band, n_cepstra: int = N_CEPSTRA, n_deltas: int = N_DELTAS) -> np.ndarray:
    """Return plain MFCCs and deltas. Energies are relative to the segment's mean, so level does not matter."""
    logs = np.log(segment.energies[:, band.filters] / segment.spectrum[band.filters].mean() + np.float32(FLOOR))
    return with_deltas(logs @ cosines(logs.shape[1], 0, n_cepstra), segment.active, n_deltas)


def fit_speaker(
    frames: np.ndarray, limits: em.Limits = LIMITS, max_components: int = MAX_COMPONENTS, min_gain: float = MIN_GAIN
) -> Mixture:
    from ggmm_stream.mixture import hierarchical  # slow to import, and a warm start needs none

    clusters = hierarchical.ward_clusters(frames, max_components, min_gain)
    start = hierarchical.start_from(clusters, limits.deviation_floor(frames), limits.shape_prior)
    return em.fit(frames, start, limits, iterations=ITERATIONS)


@dataclass(frozen=True, eq=False)
class Frames:
    vectors: np.ndarray


@dataclass(frozen=True, eq=False)
class PaperExtractor(Extractor):
    """Nothing smaller than the frames is sufficient here, so its statistics are a list of each segment's."""

    name, weight = "paper", 1.0

    band: Band
    everyone: Mixture  # fitted as a speaker's is, to all training voices

    def statistics(self, features: SegmentFeatures) -> list[Frames]:
        return [Frames(paper_features(features.segment, self.band))]

    def embedding(self, statistics: list[Frames]) -> list[Frames]:
        return statistics

    def speaker_model(self, embedding: list[Frames]) -> Arrays:
        vectors = np.vstack([frames.vectors for frames in embedding])
        sample = vectors[:: -(-len(vectors) // SAMPLE_FRAMES)]
        return dict(zip(_TERMS, fit_speaker(vectors).terms, strict=True)) | {"sample": sample}

    def recall(self, model: Arrays) -> list[Frames]:
        return [Frames(model["sample"])]

    def scorer(self, models: Sequence[Arrays]) -> Scorer:
        mixtures = [self.everyone.terms, *([model[name] for name in _TERMS] for model in models)]
        terms = [np.concatenate(arrays) for arrays in zip(*mixtures, strict=True)]
        edges = np.cumsum([0, *(len(mixture[0]) for mixture in mixtures)])
        scored: WeakKeyDictionary[Frames, np.ndarray] = WeakKeyDictionary()

        def log_likelihood_ratios(embedding: list[Frames]) -> np.ndarray:
            """Per frame, against `everyone`."""
            for frames in embedding:
                if frames not in scored:
                    scored[frames] = kernels.total_log_likelihoods(as_columns(frames.vectors), *terms, edges)
            totals = np.sum([scored[frames] for frames in embedding], axis=0)
            return (totals[1:] - totals[0]) / np.float32(sum(len(frames.vectors) for frames in embedding))

        return log_likelihood_ratios
