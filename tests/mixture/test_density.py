import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from ggmm_stream.mixture import kernels
from ggmm_stream.mixture.density import Mixture, as_columns, moment_ratio, shape_from_ratio

seeds = st.integers(0, 2**32 - 1)


def random_mixture(rng, n_components, n_dims):
    size = (n_components, n_dims)
    weights = rng.dirichlet(np.ones(n_components))
    return Mixture(weights, rng.normal(0, 2, size), rng.uniform(0.3, 3, size), rng.uniform(0.7, 4, size))


def reference_joint(mixture, frames):
    logs = stats.gennorm.logpdf(frames[:, None], mixture.shapes, mixture.means, mixture.scales)
    return (np.log(mixture.weights) + logs.sum(axis=2)).T


def fast_power(sizes, shape):
    """With no mean, scale or normaliser, the log joint is minus the power."""
    terms = (np.array(value, np.float32) for value in ([[0]], [[1]], [[shape]], [0]))
    return -kernels.log_joint(np.array([sizes], np.float32), *terms)[0]


@given(seeds, st.integers(1, 20), st.integers(1, 40), st.integers(1, 70))
def test_the_density_is_scipys_gennorm(seed, n_components, n_dims, n_frames):
    rng = np.random.default_rng(seed)
    mixture, frames = random_mixture(rng, n_components, n_dims), rng.normal(0, 2, (n_frames, n_dims))
    expected = special.logsumexp(reference_joint(mixture, frames), axis=0)
    assert_allclose(mixture.log_likelihood(frames), expected, rtol=1e-4, atol=1e-3)


@given(seeds)
def test_responsibilities_follow_bayes_rule(seed):
    rng = np.random.default_rng(seed)
    mixture, frames = random_mixture(rng, 6, 3), rng.normal(0, 1, (50, 3))
    assert_allclose(mixture.posterior(frames)[0], special.softmax(reference_joint(mixture, frames), axis=0), atol=5e-3)


@pytest.mark.parametrize("shape", [0.7, 1, 1.3, 2, 3, 4])
def test_the_fast_power_errs_by_under_one_in_ten_thousand(shape):
    sizes = np.geomspace(1e-6, 1e6, 200_001).astype(np.float32)
    assert_allclose(fast_power(sizes, shape), sizes.astype(float) ** shape, rtol=1e-4)


@pytest.mark.parametrize("shape", [0.7, 2, 4])
def test_the_fast_power_does_not_wrap_round_at_the_extremes(shape):
    zero, tiny, huge = fast_power([0, 1e-44, 3e38], shape)
    assert 0 <= zero < 1e-20 and 0 <= tiny < 1e-20
    assert 1e20 < huge < np.inf


def test_many_mixtures_at_once_score_as_each_alone():
    rng = np.random.default_rng(0)
    mixtures, frames = [random_mixture(rng, size, 12) for size in (1, 16, 5)], rng.normal(0, 2, (199, 12))
    terms = [np.concatenate(arrays) for arrays in zip(*(mixture.terms for mixture in mixtures), strict=True)]
    totals = kernels.total_log_likelihoods(as_columns(frames), *terms, np.array([0, 1, 17, 22]))
    assert_allclose(totals, [special.logsumexp(reference_joint(m, frames), axis=0).sum() for m in mixtures], rtol=1e-4)


def test_deviations_and_the_gaussian_case_are_scipys():
    mixture = random_mixture(np.random.default_rng(1), 4, 3)
    assert_allclose(mixture.deviations, stats.gennorm.std(mixture.shapes, scale=mixture.scales))
    gaussian, x = Mixture.gaussian(np.ones(1), np.array([[1.0]]), np.array([[0.5]])), np.linspace(-2, 4, 50)
    assert_allclose(gaussian.log_likelihood(x[:, None]), stats.norm.logpdf(x, 1, 0.5), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [0.8, 1, 2, 3.5])
def test_the_moment_estimate_finds_the_shape_of_a_sample(shape):
    x = stats.gennorm.rvs(shape, size=200_000, random_state=0)
    assert shape_from_ratio(abs(x).mean() ** 2 / (x**2).mean(), (0.5, 5)) == pytest.approx(shape, rel=0.03)


def test_the_moment_estimate_is_bounded_where_no_shape_fits():
    assert_allclose(moment_ratio(np.array([1.0, 2.0])), [1 / 2, 2 / np.pi])
    assert_allclose(shape_from_ratio(np.array([0, 0.75, 1]), (0.7, 4)), [0.7, 4, 4])
