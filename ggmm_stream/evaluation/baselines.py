"""The systems of the paper's Table 1. Each was tuned on training speakers, as the paper's own method was."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from ggmm_stream.evaluation.truncated import Truncated, fit_truncated
from ggmm_stream.extractors.paper import ITERATIONS, LIMITS, MAX_COMPONENTS, MIN_GAIN, fit_speaker
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.hierarchical import start_from, ward_clusters

N_COMPONENTS = 17  # what the hierarchical start chooses on average
# scikit-learn has no floor, and instead adds this share of the frames' variance to every component's.
SINGLE_WIDENING = 0.1
NODAL_WIDENING = 0.2
POOL_WIDENING = 0.1
POOL_SIZE = 1024
MAX_POOL_FRAMES = 25_000
WEIGHT_PRIOR_FRAMES = 0.1  # for each Gaussian of the pool, so that no sound is impossible for anyone
CLIPS_AT_ONCE = 10  # their frames stay in the processor's cache


class Density(Protocol):
    def log_likelihood(self, frames: np.ndarray) -> np.ndarray: ...


def mean_log_likelihoods(models: Sequence[Density], clips: Sequence[np.ndarray]) -> np.ndarray:
    """Return each clip's log-likelihood per frame under each model, (clips, models)."""
    rows = []
    for start in range(0, len(clips), CLIPS_AT_ONCE):
        batch = clips[start : start + CLIPS_AT_ONCE]
        frames, lengths = np.asfortranarray(np.vstack(batch)), np.array([len(clip) for clip in batch])
        each = np.array([model.log_likelihood(frames) for model in models])
        rows.append((np.add.reduceat(each, lengths.cumsum() - lengths, axis=1, dtype=float) / lengths).T)
    return np.vstack(rows)


@dataclass(frozen=True, eq=False)
class SingleGaussian:
    """GC, with a full covariance."""

    fitted: GaussianMixture
    units: np.ndarray

    def log_likelihood(self, frames: np.ndarray) -> np.ndarray:
        return self.fitted.score_samples(frames / self.units) - np.log(self.units).sum()


def single_gaussian(frames: np.ndarray) -> SingleGaussian:
    return SingleGaussian(*_scikit_mixture(frames, 1, "full", SINGLE_WIDENING))


def nodal_variance(frames: np.ndarray) -> Mixture:
    """GMM-nv."""
    return _diagonal_mixture(frames, N_COMPONENTS, NODAL_WIDENING)


def global_variance(frames: np.ndarray) -> Mixture:
    """GMM-gv. scikit-learn's tied covariance is a full matrix, so this is our own EM."""
    floor = LIMITS.deviation_floor(frames)
    mixture = start_from(_k_means(frames), floor, shape=2)
    for _ in range(ITERATIONS):
        responsibilities = mixture.posterior(frames)[0].astype(float)
        counts = responsibilities.sum(axis=1) + 1e-9
        weights, means = counts / counts.sum(), responsibilities @ frames / counts[:, None]
        variances = np.maximum(np.square(frames, dtype=float).mean(axis=0) - weights @ means**2, floor**2)
        mixture = Mixture.gaussian(weights, means, np.tile(np.sqrt(variances), (len(means), 1)))
    return mixture


def truncated_k_means(frames: np.ndarray) -> Truncated:
    return fit_truncated(frames, _k_means(frames), LIMITS.deviation_floor(frames), ITERATIONS)


def truncated_hierarchical(frames: np.ndarray) -> Truncated:
    clusters = ward_clusters(frames, MAX_COMPONENTS, MIN_GAIN)
    return fit_truncated(frames, clusters, LIMITS.deviation_floor(frames), ITERATIONS)


def fixed_shape(shape: float, frames: np.ndarray) -> Mixture:
    """The paper's method in everything but the shape."""
    return fit_speaker(frames, replace(LIMITS, shapes=(shape, shape), shape_prior=shape))


def own_models(
    fit: Callable[[np.ndarray], Density], enrolments: Sequence[np.ndarray], clips: Sequence[np.ndarray]
) -> np.ndarray:
    return mean_log_likelihoods([fit(frames) for frames in enrolments], clips)


def tied_mixture(enrolments: Sequence[np.ndarray], clips: Sequence[np.ndarray]) -> np.ndarray:
    """TGMM. The pool's responsibilities are worked out once, and each speaker's weights then rescale them."""
    pool, weights = fit_tied(enrolments)
    ratios, rows = (weights / pool.weights).astype(np.float32), []
    for clip in clips:
        responsibilities, log_likelihoods = pool.posterior(clip)
        rows.append((np.log(ratios @ responsibilities) + log_likelihoods).mean(axis=1, dtype=float))
    return np.array(rows)


def fit_tied(enrolments: Sequence[np.ndarray]) -> tuple[Mixture, np.ndarray]:
    """Return the pool, and each speaker's weights for it."""
    frames = np.vstack(enrolments)
    frames = frames[:: -(-len(frames) // MAX_POOL_FRAMES)]
    pool = _diagonal_mixture(frames, min(POOL_SIZE, N_COMPONENTS * len(enrolments)), POOL_WIDENING)
    everyones = []
    for own in enrolments:
        densities, weights = pool.posterior(own)[0] / pool.weights[:, None], pool.weights
        for _ in range(ITERATIONS):
            counts = weights * (densities @ (1 / (weights @ densities))) + WEIGHT_PRIOR_FRAMES
            weights = counts / counts.sum()
        everyones.append(weights)
    return pool, np.array(everyones)


def _diagonal_mixture(frames: np.ndarray, n_components: int, widening: float) -> Mixture:
    fitted, units = _scikit_mixture(frames, n_components, "diag", widening)
    return Mixture.gaussian(fitted.weights_, fitted.means_ * units, np.sqrt(fitted.covariances_) * units)


def _scikit_mixture(
    frames: np.ndarray, n_components: int, covariance: str, widening: float
) -> tuple[GaussianMixture, np.ndarray]:
    """Return a mixture of the frames in units of their deviations, and those units."""
    units = np.maximum(frames.std(axis=0, dtype=float), 1e-3)
    mixture = GaussianMixture(
        n_components, covariance_type=covariance, reg_covar=widening, max_iter=ITERATIONS, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # all systems stop alike
        return mixture.fit(frames / units), units


def _k_means(frames: np.ndarray) -> list[np.ndarray]:
    labels = KMeans(N_COMPONENTS, random_state=0).fit_predict(frames)
    return [frames[labels == label].astype(float) for label in np.unique(labels)]
