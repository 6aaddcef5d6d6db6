from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import gennorm

from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.statistics import Aligner

seeds = st.integers(0, 1000)


def problem(seed, n_frames=60):
    rng = np.random.default_rng(seed)
    size = (5, 6)
    mixture = Mixture(rng.dirichlet([5] * 5), rng.normal(size=size), rng.uniform(1, 2, size), rng.uniform(1.2, 3, size))
    return mixture, rng.normal(size=(n_frames, 6)).astype(np.float32)


def log_joint(mixture, frames, n_dims=None):
    densities = gennorm.logpdf(frames[:, None], mixture.shapes, mixture.means, mixture.scales)
    return np.log(mixture.weights) + densities[..., :n_dims].sum(axis=2)


def fisher_information(mixture):
    def of_standard(shape):
        return 2 * gennorm(shape).expect(lambda z: (shape * z ** (shape - 1)) ** 2, lb=0)

    return np.vectorize(of_standard)(mixture.shapes) / mixture.scales**2


@given(seeds)
@settings(max_examples=3)
def test_gradients_are_finite_differences_of_the_exact_log_likelihood(seed):
    mixture, frames = problem(seed)

    def total(shift):
        return logsumexp(log_joint(replace(mixture, means=mixture.means + shift), frames), axis=1).sum()

    steps = 1e-5 * np.eye(30).reshape(30, 5, 6)
    differences = np.reshape([(total(step) - total(-step)) / 2e-5 for step in steps], (5, 6))
    statistics = Aligner(mixture, n_aligning=6, softness=1, reach=200)(frames)
    assert_allclose(statistics.gradients, differences / np.sqrt(fisher_information(mixture)), atol=0.01)
    assert_allclose(statistics.log_likelihood, total(0), rtol=1e-4)


@given(seeds)
@settings(max_examples=20)
def test_counts_come_from_the_softened_marginal_and_pruning_barely_moves_them(seed):
    mixture, frames = problem(seed)
    expected = softmax(log_joint(mixture, frames, 4) / 1.5, axis=1).sum(axis=0)
    assert_allclose(Aligner(mixture, 4, 1.5, reach=200)(frames).counts, expected, atol=0.01)
    assert_allclose(Aligner(mixture, 4, 1.5, reach=6)(frames).counts, expected, atol=0.5)


@given(seeds, st.integers(0, 60))
@settings(max_examples=20)
def test_statistics_add_up(seed, cut):
    mixture, frames = problem(seed)
    align = Aligner(mixture, 4, 1.5, 6)
    parts, whole = align(frames[:cut]) + align(frames[cut:]), align(frames)
    assert_allclose(parts.counts, whole.counts, atol=1e-3)
    assert_allclose(parts.gradients, whole.gradients, atol=1e-3)
