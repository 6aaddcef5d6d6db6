"""Fitting a GG mixture by expectation-maximisation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ggmm_stream.mixture import kernels
from ggmm_stream.mixture.density import Mixture, deviation_per_scale, log_gamma, shape_from_ratio

MIN_COUNT = 1e-3  # a component with fewer frames than this stays where it is


@dataclass(frozen=True)
class Limits:
    """What keeps a fit on little data sane."""

    shapes: tuple[float, float] = (0.7, 4.0)  # equal bounds fix the shape
    shape_prior: float = 2.0
    shape_prior_frames: float = 0.0  # shrinks each shape towards the prior, as this many frames of that shape would
    min_deviation: float = 0.05  # as a share of all the frames' deviation in that dimension

    def deviation_floor(self, frames: np.ndarray) -> np.ndarray:
        return np.maximum(self.min_deviation * frames.std(axis=0, dtype=float), 1e-3)


def fit(
    frames: np.ndarray, start: Mixture, limits: Limits, *, iterations: int = 30, tolerance: float = 1e-3
) -> Mixture:
    """Refine `start` until the mean log-likelihood gains less than `tolerance`."""
    before = -np.inf
    for iteration, (mixture, log_likelihood) in enumerate(steps(frames, start, limits)):
        if iteration == iterations or log_likelihood - before < tolerance:
            return mixture
        before = log_likelihood
    raise AssertionError("steps never ends")


def steps(frames: np.ndarray, mixture: Mixture, limits: Limits) -> Iterator[tuple[Mixture, float]]:
    """Yield `mixture` and then each refinement of it, with the mean log-likelihood, which never falls."""
    frames = np.ascontiguousarray(frames, np.float32)
    while True:
        responsibilities, log_likelihoods = mixture.posterior(frames)
        yield mixture, float(log_likelihoods.mean(dtype=float))
        mixture = maximise(frames, responsibilities, mixture, limits)


def maximise(frames: np.ndarray, responsibilities: np.ndarray, old: Mixture, limits: Limits) -> Mixture:
    """Propose new means and shapes, and keep them in each component and dimension only where they fit better."""
    counts, floor = responsibilities.sum(axis=1, dtype=float)[:, None], limits.deviation_floor(frames)

    def moments(means: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        terms = (np.array(a, np.float32, order="C") for a in (means, 1 / old.scales, shapes))
        return kernels.weighted_moments(frames, responsibilities, *terms)

    def with_best_scales(means: np.ndarray, shapes: np.ndarray, power: np.ndarray) -> np.ndarray:
        scales = np.maximum(old.scales * (shapes * power) ** (1 / shapes), floor / deviation_per_scale(shapes))
        cost = power * (old.scales / scales) ** shapes + np.log(scales) + log_gamma(1 + 1 / shapes)
        return np.array([means, scales, shapes, cost])

    power, slope, curvature, _, _ = moments(old.means, old.shapes)
    # Newton's step for shapes above 2, and the reweighted mean below.
    means = old.means + old.scales * slope / (np.maximum(old.shapes - 1, 1) * curvature + 1e-12)
    moved_power, _, _, absolute, square = moments(means, old.shapes)
    proposals = [with_best_scales(old.means, old.shapes, power), with_best_scales(means, old.shapes, moved_power)]

    estimate = shape_from_ratio(absolute**2 / (square + 1e-12), limits.shapes)
    trust = counts / (counts + limits.shape_prior_frames + 1e-12)
    shapes = np.clip(trust * estimate + (1 - trust) * limits.shape_prior, *limits.shapes)
    if (shapes != old.shapes).any():
        proposals.append(with_best_scales(means, shapes, moments(means, shapes)[0]))

    stacked = np.array(proposals)
    best = np.take_along_axis(stacked, stacked[:, 3].argmin(axis=0)[None, None], axis=0)[0, :3]
    weights = np.maximum(counts[:, 0], MIN_COUNT)
    return Mixture(weights / weights.sum(), *np.where(counts > MIN_COUNT, best, [old.means, old.scales, old.shapes]))
