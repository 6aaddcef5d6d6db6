from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_curve

from ggmm_stream.evaluation.measures import Trials, rate


def random_trials(seed, n_tests, n_people, separation=1.5):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_people, size=n_tests)
    return Trials(rng.normal(size=(n_tests, n_people)) + separation * np.eye(n_people)[truth], truth)


def test_intervals_are_wilsons_and_never_claim_certainty():
    assert rate([True] * 81 + [False] * 182) == pytest.approx(
        {"percent": 30.80, "low": 25.53, "high": 36.62, "count": 81, "of": 263}, abs=0.01
    )
    assert rate([False] * 20)["high"] == pytest.approx(16.11, abs=0.01)
    assert rate([])["percent"] is None


def test_a_tie_is_an_error():
    trials = Trials(np.array([[1.0, 1, 0], [0, 2, 1]]), np.array([0, 1]))
    assert trials.correct.tolist() == [False, True]
    assert trials.rivals().tolist() == [1, 2]


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 8))
def test_accuracy_by_population_is_the_mean_over_every_group(seed, n_people):
    trials = random_trials(seed, 20, n_people)
    assert trials.by_population()[-1]["people"] == n_people
    for point in trials.by_population():
        wins = [
            row[speaker] == row[list(group)].max()
            for row, speaker in zip(trials.scores, trials.truth, strict=True)
            for group in combinations(range(n_people), point["people"])
            if speaker in group
        ]
        assert point["percent"] == pytest.approx(100 * np.mean(wins), abs=1e-3)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.floats(-10, 10))
def test_the_equal_error_rate_is_that_of_scikit_learns_curve(seed, separation):
    trials = random_trials(seed, 50, 4, separation)
    alarms, hits, _ = roc_curve(np.eye(4)[trials.truth].ravel(), trials.scores.ravel(), drop_intermediate=False)
    assert trials.equal_error_rate() == pytest.approx(100 * np.maximum(alarms, 1 - hits).min(), abs=1e-3)


def test_normal_scores_give_a_straight_det_line():
    trials = random_trials(0, 20_000, 20, separation=2)
    alarms, misses = (stats.norm.ppf(np.array(trials.det()[key]) / 100) for key in ("false_alarm", "miss"))
    np.testing.assert_allclose(alarms + misses, -2, atol=0.1)
    assert sum(trials.distributions()["own"]) == 20_000 and sum(trials.distributions()["others"]) == 19 * 20_000


def test_a_lead_that_rests_on_one_person_is_not_significant():
    truth = np.repeat(np.arange(10), 100)
    perfect = np.eye(10)[truth]
    one_person = Trials(perfect, truth).lead_over(Trials(perfect * (truth > 0)[:, None], truth))
    everyone = Trials(perfect, truth).lead_over(Trials(perfect * (np.arange(1000) % 10 > 0)[:, None], truth))
    assert one_person["points"] == everyone["points"] == 10
    assert one_person["low"] == 0 < everyone["low"]
