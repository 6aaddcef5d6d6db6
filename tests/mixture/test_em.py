from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import GaussianMixture

from ggmm_stream.extractors import paper
from ggmm_stream.mixture import em
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.hierarchical import start_from, ward_clusters

KNOWN = Mixture(
    weights=np.array([0.5, 0.3, 0.2]),
    means=np.array([[-4.0, 0], [0, 4], [4, -1]]),
    scales=np.array([[0.6, 1.5], [1.2, 0.5], [1.8, 1.0]]),
    shapes=np.array([[1.0, 2], [3, 0.9], [2.5, 1.4]]),
)


def draw(mixture, count, seed=0):
    rng = np.random.default_rng(seed)
    k = rng.choice(len(mixture.weights), count, p=mixture.weights)
    return stats.gennorm.rvs(mixture.shapes[k], mixture.means[k], mixture.scales[k], random_state=rng)


def start(frames, n_components, limits):
    return start_from(ward_clusters(frames, n_components, 0), limits.deviation_floor(frames), limits.shape_prior)


def test_a_known_mixture_is_recovered():
    frames, limits = draw(KNOWN, 40_000), em.Limits()
    found = em.fit(frames, start(frames, 3, limits), limits, iterations=100, tolerance=1e-6)
    order = found.means[:, 0].argsort()
    assert_allclose(found.weights[order], KNOWN.weights, atol=0.01)
    assert_allclose(found.means[order], KNOWN.means, atol=0.04)
    assert_allclose(found.deviations[order], KNOWN.deviations, rtol=0.04)
    assert_allclose(found.shapes[order], KNOWN.shapes, rtol=0.1)


@pytest.mark.parametrize("shape", [1.0, 1.5, 3.0])
def test_mean_and_scale_are_scipys_maximum_likelihood(shape):
    frames = np.random.default_rng(0).gamma(3, size=(3001, 1))  # skewed, so that the shape decides the mean
    limits = em.Limits(shapes=(shape, shape), shape_prior=shape)
    found = em.fit(frames, start(frames, 1, limits), limits, iterations=200, tolerance=-1)
    assert_allclose([found.means[0, 0], found.scales[0, 0]], stats.gennorm.fit(frames, fbeta=shape)[1:], atol=0.02)


@pytest.mark.filterwarnings("ignore:Best performing initialization did not converge")
def test_shape_two_takes_the_steps_that_scikit_learn_takes():
    frames, limits = draw(KNOWN, 3000) / [2, 1], em.Limits(shapes=(2, 2))
    first = start(frames, 4, limits)
    ours = em.fit(frames, first, limits, iterations=8, tolerance=-1)
    starts = {"weights_init": first.weights, "means_init": first.means, "precisions_init": first.deviations**-2}
    theirs = GaussianMixture(4, covariance_type="diag", max_iter=8, tol=0, **starts).fit(frames)
    assert abs(ours.means - first.means).max() > 0.05
    assert_allclose(ours.weights, theirs.weights_, atol=2e-3)
    assert_allclose(ours.means, theirs.means_, atol=0.01)
    assert_allclose(ours.deviations**2, theirs.covariances_, rtol=0.01)
    assert ours.log_likelihood(frames).mean() == pytest.approx(theirs.score(frames), abs=1e-3)


@settings(max_examples=40)
@given(
    st.integers(0, 2**32 - 1),
    st.integers(1, 8),
    st.sampled_from([em.Limits(), em.Limits(shapes=(1, 1), shape_prior=1), paper.LIMITS]),
    st.sampled_from([lambda x: x, np.round, np.tanh, lambda x: x.clip(-1, 1), lambda x: x**3]),
)
def test_the_likelihood_never_falls(seed, n_components, limits, distort):
    frames = distort(draw(KNOWN, 400, seed))
    history = [value for _, value in islice(em.steps(frames, start(frames, n_components, limits), limits), 15)]
    assert np.diff(history).min() > -5e-4  # the fast power's error


@pytest.mark.parametrize("limits", [em.Limits(), paper.LIMITS])
@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(np.zeros_like, id="zeros"),
        pytest.param(lambda x: np.full_like(x, 1000), id="constant"),
        pytest.param(lambda x: x * [1, 0], id="one constant dimension"),
        pytest.param(lambda x: np.vstack([x, 0 * x]), id="half zeros"),
        pytest.param(np.sign, id="clipped"),
        pytest.param(lambda x: np.vstack([x, [1e6, -1e6]]), id="outlier"),
        pytest.param(lambda x: x[:1], id="one frame"),
    ],
)
def test_degenerate_frames_give_a_finite_model(spoil, limits):
    ordinary = draw(KNOWN, 300)
    found = paper.fit_speaker(spoil(ordinary).astype(np.float32), limits)
    assert all(np.isfinite(array).all() for array in (*found.terms, found.log_likelihood(ordinary)))
    assert found.weights.sum() == pytest.approx(1)


def test_a_component_that_no_frame_chooses_stays_put():
    frames = draw(KNOWN, 300)
    first = Mixture.gaussian(np.full(2, 0.5), np.array([[0.0, 0], [500, 500]]), np.ones((2, 2)))
    found = em.fit(frames, first, em.Limits())
    assert found.means[1].tolist() == [500, 500] and 0 < found.weights[1] < 1e-4


def test_limits_hold_and_the_prior_draws_shapes_towards_it():
    frames = np.random.default_rng(0).laplace(size=(200, 8))

    def fitted(n_components=1, **settings):
        limits = em.Limits(**settings)
        return em.fit(frames, start(frames, n_components, limits), limits)

    assert fitted().shapes.mean() == pytest.approx(1, abs=0.2)
    assert fitted(shape_prior_frames=200).shapes.mean() == pytest.approx(1.5, abs=0.15)
    assert fitted(shape_prior=3, shape_prior_frames=200).shapes.mean() == pytest.approx(2, abs=0.15)
    assert fitted(shapes=(1.5, 3)).shapes.min() == pytest.approx(1.5)
    assert (fitted(6, min_deviation=0.8).deviations / frames.std(axis=0)).min() == pytest.approx(0.8, rel=1e-4)
