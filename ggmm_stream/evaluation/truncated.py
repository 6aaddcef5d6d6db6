"""Mixtures of Gaussians truncated at both ends. The paper gives no details, so this is our reading.

All of a speaker's components end where that speaker's enrolment does, give or take a margin. A value beyond an end
counts as lying on it, since one such frame would otherwise rule the speaker out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.hierarchical import start_from

MARGIN = 1.0  # deviations of the frames


@dataclass(frozen=True, eq=False)
class Truncated:
    weights: np.ndarray
    means: np.ndarray  # (components, dims), before truncation, as are the deviations
    deviations: np.ndarray
    low: np.ndarray  # (dims,)
    high: np.ndarray

    def log_likelihood(self, frames: np.ndarray) -> np.ndarray:
        return self._within.log_likelihood(frames.clip(self.low, self.high))

    def refined(self, frames: np.ndarray, floor: np.ndarray) -> "Truncated":
        """Take one step of EM, in which the values that the ends cut off are missing data."""
        responsibilities = self._within.posterior(frames)[0].astype(float)
        counts = responsibilities.sum(axis=1, keepdims=True) + 1e-9
        first, second = (responsibilities @ frames.astype(float) ** power / counts for power in (1, 2))
        # The moments of z = (x - mean) / deviation: of the frames, and the Gaussian's share beyond the ends.
        seen = (first - self.means) / self.deviations
        seen_square = (second - first**2) / self.deviations**2 + seen**2
        ends = self._ends
        heights = np.exp(-(ends**2) / 2) / np.sqrt(2 * np.pi)
        mean = self._mass * seen + heights[1] - heights[0]
        square = self._mass * seen_square + 1 - self._mass + ends[1] * heights[1] - ends[0] * heights[0]
        deviations = np.maximum(self.deviations * np.sqrt(np.maximum(square - mean**2, 0)), floor)
        means = self.means + self.deviations * mean
        return Truncated(counts[:, 0] / counts.sum(), means, deviations, self.low, self.high)

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.array([self.low - self.means, self.high - self.means]) / self.deviations

    @cached_property
    def _mass(self) -> np.ndarray:
        return special.ndtr(self._ends[1]) - special.ndtr(self._ends[0])

    @cached_property
    def _within(self) -> Mixture:
        """Between the ends, it is a Gaussian mixture whose weights make up for what was cut off."""
        return Mixture.gaussian(self.weights / self._mass.prod(axis=1), self.means, self.deviations)


def fit_truncated(frames: np.ndarray, clusters: list[np.ndarray], floor: np.ndarray, iterations: int) -> Truncated:
    start, margin = start_from(clusters, floor, shape=2), MARGIN * frames.std(axis=0)
    low, high = frames.min(axis=0) - margin, frames.max(axis=0) + margin
    mixture = Truncated(start.weights, start.means, start.deviations, low, high)
    for _ in range(iterations):
        mixture = mixture.refined(frames, floor)
    return mixture
