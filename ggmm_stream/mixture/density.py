"""The generalized Gaussian (GG) mixture.

In each dimension of each component the density is exp(-|(x - mean) / scale|^shape) / (2 scale Gamma(1 + 1 / shape)),
which is `scipy.stats.gennorm(shape, mean, scale)`. Shape 2 is Gaussian and shape 1 is Laplace.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ggmm_stream.mixture import kernels

log_gamma = np.vectorize(math.lgamma, otypes=[float])  # scipy.special would add 0.1 s to every start


def deviation_per_scale(shapes: np.ndarray) -> np.ndarray:
    return np.exp((log_gamma(3 / shapes) - log_gamma(1 / shapes)) / 2)


def moment_ratio(shapes: np.ndarray) -> np.ndarray:
    """Return (E|x - mean|)^2 / E(x - mean)^2, which rises with the shape towards 3/4."""
    return np.exp(2 * log_gamma(2 / shapes) - log_gamma(1 / shapes) - log_gamma(3 / shapes))


def shape_from_ratio(ratios: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    """Return the moment estimate of the shape: the inverse of `moment_ratio`, held within `bounds`."""
    grid = np.geomspace(*bounds, 200)
    return np.interp(ratios, moment_ratio(grid), grid)


def as_columns(frames: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(frames.T, np.float32)


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, dims), as are the rest
    scales: np.ndarray
    shapes: np.ndarray

    @classmethod
    def gaussian(cls, weights: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> "Mixture":
        return cls(weights, means, deviations * math.sqrt(2), np.full(means.shape, 2.0))

    @property
    def deviations(self) -> np.ndarray:
        return self.scales * deviation_per_scale(self.shapes)

    def marginal(self, n_dims: int) -> "Mixture":
        """Return the mixture of the first `n_dims` dimensions."""
        return Mixture(self.weights, self.means[:, :n_dims], self.scales[:, :n_dims], self.shapes[:, :n_dims])

    @cached_property
    def terms(self) -> tuple[np.ndarray, ...]:
        """The means, inverse scales, shapes and log normalisers, as the kernels take them."""
        log_norms = np.log(self.weights) - (np.log(2 * self.scales) + log_gamma(1 + 1 / self.shapes)).sum(axis=1)
        return tuple(np.array(a, np.float32, order="C") for a in (self.means, 1 / self.scales, self.shapes, log_norms))

    def posterior(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the responsibilities, (components, frames), and each frame's log-likelihood."""
        joint = kernels.log_joint(as_columns(frames), *self.terms)
        return joint, kernels.to_responsibilities(joint)

    def log_likelihood(self, frames: np.ndarray) -> np.ndarray:
        """Return the log density at each of `frames`, (frames, dims)."""
        return self.posterior(frames)[1]
