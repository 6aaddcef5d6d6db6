"""The GG mixture's supervector: the direction in which speech would move the UBM's means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ggmm_stream.extractors.base import Arrays, CosineExtractor, Scorer
from ggmm_stream.features.mfcc import Band
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.jit import kernel
from ggmm_stream.mixture.statistics import Statistics

WEIGHT = 1.5  # against the network's cosine
CHANNEL_SHARE = 2 / 3  # it keeps the mean spectrum, so it ranks speakers well, but its level follows the microphone
RELEVANCE = 6.0  # frames that a component needs before half of its move is believed


@dataclass(frozen=True, eq=False)
class Rows:
    """A matrix at one byte a number: scoring is bound by memory, and the rounding moves a cosine by about 1e-4."""

    levels: np.ndarray  # int8, (rows, size)
    steps: np.ndarray  # (rows,)

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Rows":
        steps = (abs(matrix).max(axis=1) / 127).astype(np.float32)
        return cls(np.ascontiguousarray(np.rint(matrix / steps[:, None]), np.int8), steps)

    def floats(self) -> np.ndarray:
        return self.levels * self.steps[:, None]

    def dot(self, vector: np.ndarray) -> np.ndarray:
        return _dots(self.levels, vector) * self.steps


@dataclass(frozen=True, eq=False)
class Supervector:
    vector: np.ndarray  # of length 1 in the metric
    coordinates: np.ndarray  # of `vector` along the metric's directions
    damped: np.ndarray  # the same, times the metric's damping


@dataclass(frozen=True, eq=False)
class Metric:
    """The inner product a.b - (Da)' damping (Db), which plays down the directions D that tell little of the voice."""

    emphasis: np.ndarray  # (dims,): a weight for each feature
    centre: np.ndarray  # the mean direction over all voices
    directions: Rows
    damping: np.ndarray


@dataclass(frozen=True, eq=False)
class SupervectorExtractor(CosineExtractor):
    name, weight, channel_share = "supervector", WEIGHT, CHANNEL_SHARE

    band: Band
    metric: Metric

    def statistics(self, features: SegmentFeatures) -> Statistics:
        return features.aligned(self.band)[1]

    def embedding(self, statistics: Statistics) -> Supervector:
        metric = self.metric
        vector = direction(statistics.counts, statistics.gradients, metric.emphasis) - metric.centre
        coordinates = metric.directions.dot(vector)
        damped = metric.damping @ coordinates
        length = np.sqrt(vector @ vector - coordinates @ damped)
        return Supervector(vector / length, coordinates / length, damped / length)

    def cosine(self, a: Supervector, b: Supervector) -> float:
        return float(a.vector @ b.vector - a.coordinates @ b.damped)

    def speaker_model(self, embedding: Supervector) -> Arrays:
        row = Rows.of(embedding.vector[None])
        return {"levels": row.levels[0], "step": row.steps[0], "coordinates": embedding.coordinates}

    def recall(self, model: Arrays) -> Supervector:
        coordinates = model["coordinates"]
        return Supervector(model["levels"] * np.float32(model["step"]), coordinates, self.metric.damping @ coordinates)

    def scorer(self, models: Sequence[Arrays]) -> Scorer:
        vectors = Rows(np.array([m["levels"] for m in models]), np.array([m["step"] for m in models], np.float32))
        coordinates = np.array([m["coordinates"] for m in models])
        return lambda heard: vectors.dot(heard.vector) - coordinates @ heard.damped


@kernel
def direction(counts: np.ndarray, gradients: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
    """Return the adapted means' moves, end to end, with length 1."""
    moves, total = np.empty_like(gradients), np.float32(0)
    for m in range(len(counts)):
        square = np.float32(1e-12)
        for d in range(len(emphasis)):
            moves[m, d] = gradients[m, d] * emphasis[d] / (counts[m] + np.float32(RELEVANCE))
            square += moves[m, d] * moves[m, d]
        # Each move keeps the root of its length, so that no few sounds, such as a shared phrase, rule the cosine.
        length = np.sqrt(square)
        gain = np.float32(1) / np.sqrt(length)
        for d in range(len(emphasis)):
            moves[m, d] *= gain
        total += length
    return moves.ravel() * (np.float32(1) / np.sqrt(total))


@kernel
def _dots(levels: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Four rows at a time, because `vector` is too long to stay in the nearest cache."""
    last = len(levels) - 1
    products = np.empty(last + 4, np.float32)
    for row in range(0, len(levels), 4):
        a, b, c, d = levels[row], levels[min(row + 1, last)], levels[min(row + 2, last)], levels[min(row + 3, last)]
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for i in range(len(vector)):
            sum_a += np.float32(a[i]) * vector[i]
            sum_b += np.float32(b[i]) * vector[i]
            sum_c += np.float32(c[i]) * vector[i]
            sum_d += np.float32(d[i]) * vector[i]
        products[row], products[row + 1], products[row + 2], products[row + 3] = sum_a, sum_b, sum_c, sum_d
    return products[: len(levels)]
