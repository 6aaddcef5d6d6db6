from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from ggmm_stream.evaluation import baselines, truncated
from ggmm_stream.evaluation.truncated import Truncated


def speaker(seed, count=600):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(count, 3)) @ rng.normal(size=(3, 3)) + 4 * rng.integers(2, size=(count, 1))).astype("f4")


def mixed(weights, component_logs):
    return special.logsumexp(np.log(weights) + component_logs.sum(axis=2), axis=1)


def test_the_single_gaussian_has_the_frames_mean_and_widened_covariance():
    frames, test = speaker(0), speaker(1, 50)
    covariance = np.cov(frames.T, bias=True) + baselines.SINGLE_WIDENING * np.diag(frames.var(axis=0))
    expected = stats.multivariate_normal.logpdf(test, frames.mean(axis=0), covariance)
    assert_allclose(baselines.single_gaussian(frames).log_likelihood(test), expected, rtol=1e-4)


def test_nodal_variance_scores_as_scikit_learn_does():
    frames, test = speaker(0), speaker(1, 50)
    fitted, units = baselines._scikit_mixture(frames, baselines.N_COMPONENTS, "diag", baselines.NODAL_WIDENING)
    expected = fitted.score_samples(test / units) - np.log(units).sum()
    assert_allclose(baselines.nodal_variance(frames).log_likelihood(test), expected, rtol=1e-3)


@pytest.mark.filterwarnings("ignore:Best performing initialization did not converge")
def test_global_variance_is_scikit_learns_tied_mixture_in_one_dimension(monkeypatch):
    monkeypatch.setattr(baselines, "N_COMPONENTS", 2)
    monkeypatch.setattr(baselines, "ITERATIONS", 200)
    monkeypatch.setattr(baselines, "LIMITS", baselines.replace(baselines.LIMITS, min_deviation=0.01))
    rng = np.random.default_rng(0)
    frames = np.r_[rng.normal(0, 0.7, 1500), rng.normal(3, 1.2, 500)][:, None]
    ours = baselines.global_variance(frames)
    theirs = baselines.GaussianMixture(2, covariance_type="tied", tol=0, max_iter=200, random_state=0).fit(frames)
    assert_allclose(ours.deviations**2, theirs.covariances_.item(), rtol=0.01)
    assert_allclose(ours.log_likelihood(frames), theirs.score_samples(frames), atol=0.02)


def test_tied_speakers_share_a_pool_and_differ_in_their_best_weights(monkeypatch):
    monkeypatch.setattr(baselines, "POOL_SIZE", 4)
    monkeypatch.setattr(baselines, "ITERATIONS", 300)
    enrolments, clips = [speaker(0), speaker(1)], [speaker(0, 40), speaker(2, 7)]
    pool, weights = baselines.fit_tied(enrolments)

    def reference(weights, frames):
        return mixed(weights, stats.norm.logpdf(frames[:, None], pool.means, pool.deviations)).mean()

    for own, frames in zip(weights, enrolments, strict=True):
        best = optimize.minimize(lambda logits, x: -reference(special.softmax(logits), x), np.zeros(4), (frames,))
        assert_allclose(own, special.softmax(best.x), atol=0.01)
    expected = [[reference(own, clip) for own in weights] for clip in clips]
    assert_allclose(baselines.tied_mixture(enrolments, clips), expected, rtol=1e-3)


@pytest.mark.parametrize(("shape", "law", "unit"), [(1, stats.laplace, 0.5**0.5), (2, stats.norm, 1)])
def test_fixed_shapes_give_laplace_and_gaussian_mixtures(shape, law, unit):
    frames = speaker(0)
    found = baselines.fixed_shape(shape, frames)
    expected = mixed(found.weights, law.logpdf(frames[:, None], found.means, unit * found.deviations))
    assert_allclose(found.log_likelihood(frames), expected, rtol=1e-3)


@pytest.mark.parametrize("fit", [baselines.truncated_k_means, baselines.truncated_hierarchical])
def test_the_truncated_density_is_scipys_truncnorm(fit, monkeypatch):
    monkeypatch.setattr(truncated, "MARGIN", 0.01)  # so that the ends matter
    frames = speaker(0).clip(0, 4)
    found = fit(frames)
    a, b = ((end - found.means) / found.deviations for end in (found.low, found.high))
    expected = mixed(found.weights, stats.truncnorm.logpdf(frames[:, None], a, b, found.means, found.deviations))
    assert_allclose(found.log_likelihood(frames), expected, atol=2e-3)
    assert found.log_likelihood(found.high[None] + 50) == found.log_likelihood(found.high[None])


def test_truncated_em_climbs_to_the_gaussians_that_were_cut():
    rng = np.random.default_rng(0)
    whole = np.r_[rng.normal(-2, 1, 20_000), rng.normal(3, 0.8, 20_000)]
    frames = whole[(whole > -2.5) & (whole < 3.8)][:, None]
    steps = [Truncated(np.full(2, 0.5), np.array([[-1.0], [2]]), np.ones((2, 1)), np.array([-2.5]), np.array([3.8]))]
    for _ in range(150):
        steps.append(steps[-1].refined(frames, np.array([0.01])))
    history = [step.log_likelihood(frames).mean(dtype=float) for step in steps]
    assert all(later > earlier - 1e-4 for earlier, later in pairwise(history))
    assert_allclose(steps[-1].means[:, 0], [-2, 3], atol=0.08)
    assert_allclose(steps[-1].deviations[:, 0], [1, 0.8], atol=0.05)


def test_clips_scored_in_batches_score_as_each_alone():
    models = [baselines.fixed_shape(2, speaker(seed)) for seed in (0, 1)]
    clips = [speaker(seed, 1 + seed) for seed in range(2 * baselines.CLIPS_AT_ONCE + 1)]
    expected = [[model.log_likelihood(clip).mean() for model in models] for clip in clips]
    assert_allclose(baselines.mean_log_likelihoods(models, clips), expected, rtol=1e-5)
