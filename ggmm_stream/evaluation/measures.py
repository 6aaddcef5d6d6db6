"""From scores to figures. Every rate is a percentage."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from ggmm_stream.errors import GgmmError

POPULATIONS = (2, 5, 10, 20, 40, 60, 80, 100, 200, 500, 1000)
DET_POINTS = 60
N_RESAMPLES = 10_000

Figures = dict[str, Any]  # as --json prints them


def percent(share: float) -> float:
    return round(100 * float(share), 3)


def rate(outcomes: Iterable[bool]) -> Figures:
    """Return how often an outcome held, with Wilson's 95% binomial interval."""
    outcomes = list(outcomes)
    count, total = int(sum(outcomes)), len(outcomes)
    if not total:
        return {"percent": None, "low": 0.0, "high": 100.0, "count": 0, "of": 0}
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return {"percent": percent(count / total), "low": percent(low), "high": percent(high), "count": count, "of": total}


@dataclass(frozen=True, eq=False)
class Trials:
    scores: np.ndarray  # (tests, people); larger is likelier
    truth: np.ndarray  # (tests,): who spoke

    @classmethod
    def of(cls, by_person: list[list[np.ndarray]]) -> "Trials":
        if not any(by_person):
            raise GgmmError("no speech was left to test; add recordings, or lower --enroll-seconds")
        truth = np.repeat(np.arange(len(by_person)), [len(rows) for rows in by_person])
        return cls(np.array([row for rows in by_person for row in rows]), truth)

    @cached_property
    def own(self) -> np.ndarray:
        return self.scores[np.arange(len(self.truth)), self.truth]

    @cached_property
    def others(self) -> np.ndarray:
        """Each test's scores for the people who did not speak, all in one sorted array."""
        return np.sort(self.scores[np.arange(self.scores.shape[1]) != self.truth[:, None]])

    @cached_property
    def n_beaten(self) -> np.ndarray:
        """A tie counts against the speaker."""
        return (self.scores < self.own[:, None]).sum(axis=1)

    @cached_property
    def correct(self) -> np.ndarray:
        return self.n_beaten == self.scores.shape[1] - 1

    def rivals(self) -> np.ndarray:
        """Return, for each test, the best scorer among those who did not speak."""
        return np.where(np.arange(self.scores.shape[1]) == self.truth[:, None], -np.inf, self.scores).argmax(axis=1)

    def by_population(self) -> list[Figures]:
        """Return the exact mean accuracy over all the smaller groups that hold the speaker."""
        everyone = self.scores.shape[1]
        counts = np.bincount(self.n_beaten, minlength=everyone) / len(self.truth)
        return [
            {"people": n, "percent": percent(counts @ stats.hypergeom.pmf(n - 1, everyone - 1, range(everyone), n - 1))}
            for n in [*(size for size in POPULATIONS if size < everyone), everyone]
        ]

    def equal_error_rate(self) -> float:
        return percent(np.maximum(*self._errors(np.append(self.own, np.inf))).min())

    def det(self) -> Figures:
        """Return points of the detection error trade-off, evenly spaced on its normal-deviate axis."""
        wanted = stats.norm.cdf(np.linspace(stats.norm.ppf(1e-4), stats.norm.ppf(0.6), DET_POINTS))
        false_alarms, misses = self._errors(np.unique(np.quantile(self.others, 1 - wanted, method="higher")))
        return {"false_alarm": list(map(percent, false_alarms)), "miss": list(map(percent, misses))}

    def operating_point(self, threshold: float) -> Figures:
        false_alarm, miss = (percent(errors[0]) for errors in self._errors(np.array([threshold])))
        return {"score": threshold, "false_alarm": false_alarm, "miss": miss}

    def distributions(self) -> Figures:
        edges = np.histogram_bin_edges(self.scores, 60)
        own, others = (np.histogram(scores, edges)[0].tolist() for scores in (self.own, self.others))
        return {"edges": edges.astype(float).round(4).tolist(), "own": own, "others": others}

    def lead_over(self, other: "Trials") -> Figures:
        """Return the difference in accuracy on the same tests. Its 95% interval resamples people, not tests."""
        people = np.unique(self.truth)
        gains = np.bincount(self.truth, self.correct.astype(int) - other.correct)[people]
        tests = np.bincount(self.truth)[people]
        draws = np.random.default_rng(0).integers(len(people), size=(N_RESAMPLES, len(people)))
        low, high = np.quantile(gains[draws].sum(axis=1) / tests[draws].sum(axis=1), [0.025, 0.975])
        return {"points": percent(gains.sum() / tests.sum()), "low": percent(low), "high": percent(high)}

    def _errors(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        false_alarms = 1 - np.searchsorted(self.others, thresholds) / len(self.others)
        return false_alarms, np.searchsorted(np.sort(self.own), thresholds) / len(self.own)
