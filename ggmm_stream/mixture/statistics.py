"""Running statistics of frames against one mixture: all that is needed to score any small move of its means."""

from dataclasses import dataclass

import numpy as np

from ggmm_stream.mixture import kernels
from ggmm_stream.mixture.density import Mixture, log_gamma


@dataclass(frozen=True, eq=False)
class Statistics:
    counts: np.ndarray  # (components,): summed responsibilities
    gradients: np.ndarray  # (components, dims): of the log-likelihood in the means, whitened by Fisher's information
    log_likelihood: float

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.counts + other.counts, self.gradients + other.gradients, self.log_likelihood + other.log_likelihood
        )


class Aligner:
    """Shares frames among a mixture's components. Shapes must exceed 1, or the gradient has a pole at the mean."""

    def __init__(self, mixture: Mixture, n_aligning: int, softness: float, reach: float) -> None:
        """See `kernels.mean_gradients` for the settings."""
        coarse = mixture.marginal(n_aligning)
        self._n_aligning = n_aligning
        self._arguments = (float(reach), float(softness), n_aligning, *mixture.terms[:3], coarse.terms[3])
        # E|z|^(2 rho - 2) is Fisher's information, but for the factor (rho / scale)^2 that the kernel also omits.
        self._whitening = np.exp((log_gamma(1 / mixture.shapes) - log_gamma(2 - 1 / mixture.shapes)) / 2).astype("f4")
        # The first pass takes every component for a Gaussian, which makes it one matrix product.
        precisions = coarse.deviations**-2
        constants = np.log(coarse.weights) + (np.log(precisions) - coarse.means**2 * precisions).sum(axis=1) / 2
        self._quadratic = np.vstack([(coarse.means * precisions).T, -precisions.T / 2, constants]).astype(np.float32)

    def __call__(self, frames: np.ndarray) -> Statistics:
        coarse = frames[:, : self._n_aligning]
        rough = np.hstack([coarse, coarse * coarse, np.ones((len(frames), 1), np.float32)]) @ self._quadratic
        counts, sums, log_likelihood = kernels.mean_gradients(frames, rough, *self._arguments)
        return Statistics(counts, sums * self._whitening, log_likelihood)
