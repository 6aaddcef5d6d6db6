"""Score normalisation: what held-out strangers scored makes raw scores into deviations, and rates into thresholds.

A stranger's raw score is predicted from the conditions of the trial and from a cohort of other voices. Those that were
recorded like the candidate show what that room and microphone earn anyone. With none, the prediction assumes the worst.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ggmm_stream.scoring.fusion import Column

GALLERY_SIZES = (1, 2, 5, 10, 20)  # numbers enrolled at which thresholds are measured
FALSE_ACCEPT_RATES = (0.2, 0.05, 0.01, 0.001)
FITTING = (0.4, 0.65)  # the likeness of two channels at which they begin to count as one site, and count in full
CLEARLY_UNLIKE = 0.15  # only a likeness under this lowers the bar: one microphone gives little more in another noise
RAISING = (3, 7, 9)  # the conditions that raise the bar however large they grow: consistency and the cohort's scores


def fit(likeness: Any) -> Any:
    """Return how surely, from 0 to 1, two recordings come from one site."""
    return np.minimum(np.maximum((likeness - FITTING[0]) / (FITTING[1] - FITTING[0]), 0), 1)


def conditions(row: np.ndarray, cohort_scores: np.ndarray, cohort_fits: np.ndarray, n_candidates: int) -> np.ndarray:
    """Return what a stranger's score is predicted from. All three arrays may have further leading axes.

    `row` is the candidate's in a trial. For each other voice, `cohort_scores` has the sum of the speech's score and the
    candidate's against it, and `cohort_fits` has its fit to the candidate's channel.
    """
    n_voices, n_fitting = cohort_scores.shape[-1], cohort_fits.sum(axis=-1)
    given = np.empty((*row.shape[:-1], 12), np.float32)
    given[..., :6] = row[..., Column.LIKENESS :]
    given[..., 0] = np.minimum(given[..., 0], CLEARLY_UNLIKE)
    # Each mean has one more voice, with a score of 0, so that a few voices count for less than many.
    given[..., 6] = n_fitting / (n_fitting + 1)
    given[..., 7] = (cohort_fits * cohort_scores).sum(axis=-1) / (n_fitting + 1)
    given[..., 8] = n_voices / (n_voices + 1)
    given[..., 9] = cohort_scores.sum(axis=-1) / (n_voices + 1)
    given[..., 10] = np.log(n_candidates)
    given[..., 11] = 1
    return given


@dataclass(frozen=True, eq=False)
class ScoreNorm:
    """For one question: who is it, or is it this person?"""

    weights: np.ndarray  # (conditions,): they give the raw score that a stranger would reach
    limits: np.ndarray  # (2, conditions): the least and the most that the weights are trusted with
    deviation: float  # of strangers' raw scores about that
    thresholds: np.ndarray  # (GALLERY_SIZES, FALSE_ACCEPT_RATES)
    usual: float  # the mean normalised score of strangers, in the kind of gallery where that is highest

    def deviations(self, raw: Any, given: np.ndarray) -> Any:
        return (raw - np.minimum(np.maximum(given, self.limits[0]), self.limits[1]) @ self.weights) / self.deviation

    def threshold(self, n_candidates: int, rate: float) -> float:
        return _threshold(self, n_candidates, round(float(np.log(rate)), 2))


@dataclass(frozen=True, eq=False)
class Calibration:
    """All that is measured on held-out strangers, for one method in one band."""

    identification: ScoreNorm
    claim: ScoreNorm
    suspicion: np.ndarray  # see `discount`
    half_sure_s: float  # see `usual_similarity`
    change: float  # under this share of their usual similarity, a turn and its next segment are two voices

    @classmethod
    def of(cls, identification: dict[str, Any], claim: dict[str, Any], **rest: Any) -> "Calibration":
        return cls(ScoreNorm(**identification), ScoreNorm(**claim), **rest)

    def least_similarity(self, a_s: float, b_s: float) -> float:
        """Return how alike two stretches of these lengths must be to pass for one voice."""
        return float(self.change * usual_similarity(a_s, b_s, self.half_sure_s))


def discount(signs: np.ndarray, suspicion: np.ndarray) -> Any:
    """Return what is taken off all raw scores against an enrolment that shows the signs of a broken device."""
    return np.maximum(signs @ suspicion, 0)


def usual_similarity(a_s: Any, b_s: Any, half_sure_s: float) -> Any:
    """Return about how well two stretches of one person's speech agree, from their lengths: a half at `half_sure_s`."""
    return (a_s / (a_s + half_sure_s) * b_s / (b_s + half_sure_s)) ** 0.5


@lru_cache(maxsize=1024)
def _threshold(norm: ScoreNorm, n_candidates: int, log_rate: float) -> float:
    """Interpolate among the measured sizes and rates, and follow an exponential tail beyond them."""
    rarities = -np.log(FALSE_ACCEPT_RATES)
    measured = [np.interp(np.log(n_candidates), np.log(GALLERY_SIZES), column) for column in norm.thresholds.T]
    # Each size's tail rests on a handful of visits, so their slopes are pooled.
    slope = np.mean(norm.thresholds[:, -1] - norm.thresholds[:, -2]) / (rarities[-1] - rarities[-2])
    # Beyond the largest size, each further speaker is taken for one more independent try.
    beyond = np.log(max(n_candidates / GALLERY_SIZES[-1], 1)) + max(-log_rate - rarities[-1], 0)
    return float(np.interp(-log_rate, rarities, measured) + slope * beyond)
