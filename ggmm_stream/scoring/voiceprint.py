"""Voiceprints: the direction in which speech would move the background's means, compared by a cosine."""

from dataclasses import dataclass

import numpy as np

from ggmm_stream.jit import kernel
from ggmm_stream.mixture.statistics import Statistics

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

    def dot(self, vector: np.ndarray) -> np.ndarray:
        return _dots(self.levels, vector) * self.steps


@dataclass(frozen=True, eq=False)
class Voiceprint:
    vector: np.ndarray  # of length 1 in the metric
    coordinates: np.ndarray  # of `vector` along the metric's directions
    damped: np.ndarray  # the same, times the metric's damping

    def cosine(self, other: "Voiceprint") -> float:
        return float(self.vector @ other.vector - self.coordinates @ other.damped)


@dataclass(frozen=True, eq=False)
class Metric:
    """The inner product a.b - (Da)' damping (Db), which plays down the directions D that tell little of the voice."""

    emphasis: np.ndarray  # (dims,): a weight for each feature
    centre: np.ndarray  # the mean direction over all voices
    directions: Rows
    damping: np.ndarray

    def voiceprint(self, statistics: Statistics) -> Voiceprint:
        vector = direction(statistics.counts, statistics.gradients, self.emphasis) - self.centre
        coordinates = self.directions.dot(vector)
        damped = self.damping @ coordinates
        length = np.sqrt(vector @ vector - coordinates @ damped)
        return Voiceprint(vector / length, coordinates / length, damped / length)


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
