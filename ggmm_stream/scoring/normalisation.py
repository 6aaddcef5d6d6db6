"""Score normalisation: what held-out strangers scored makes raw scores into deviations, and rates into thresholds.

A stranger's best raw score is predicted twice, and the stricter view counts. One view assumes that the stranger speaks
where the best candidate enrolled, and so discounts what a shared microphone could have earned. The other reads the
runners-up: if they score high too, the voice shares a room, an accent or an age with the speakers, and that is no
evidence for any one of them.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ggmm_stream.jit import kernel
from ggmm_stream.scoring.fusion import Column

GALLERY_SIZES = (1, 2, 5, 10, 20, 50, 200)  # numbers enrolled at which thresholds are measured
FALSE_ACCEPT_RATES = (0.2, 0.05, 0.01, 0.001)


@dataclass(frozen=True, eq=False)
class ScoreNorm:
    # Each view is (conditions, 2): it gives the mean and the log deviation of a stranger's best raw score.
    alone: np.ndarray
    among_peers: np.ndarray
    limits: np.ndarray  # (2, conditions): the least and the most that the views are trusted with
    thresholds: np.ndarray  # (GALLERY_SIZES, FALSE_ACCEPT_RATES)
    caution: np.ndarray  # (GALLERY_SIZES,): taken off among peers, at sizes that few sites were measured at
    support: float  # what one segment must score by itself to keep a name
    half_sure_s: float  # see `usual_similarity`
    change: float  # under this share of their usual similarity, a turn and its next segment are two voices

    def scores(self, trial: np.ndarray) -> np.ndarray:
        """Return how many deviations each speaker of a trial lies above what a stranger would reach."""
        return self.deviations(trial[:, Column.SCORE], conditions(trial[None], GALLERY_SIZES[-1])[0], len(trial))

    def deviations(self, raw: np.ndarray, given: np.ndarray, enrolled: int) -> np.ndarray:
        known = np.minimum(np.maximum(given, self.limits[0]), self.limits[1])

        def seen_by(view: np.ndarray) -> np.ndarray:
            expected = known @ view
            return (raw - expected[..., 0]) * np.exp(-expected[..., 1])

        if enrolled == 1:
            return seen_by(self.alone)
        caution = float(np.interp(enrolled, GALLERY_SIZES, self.caution))
        return np.minimum(seen_by(self.alone), seen_by(self.among_peers) - caution)

    def threshold(self, enrolled: int, rate: float) -> float:
        return _threshold(self, enrolled, round(float(np.log(rate)), 2))

    def least_similarity(self, a_s: float, b_s: float) -> float:
        """Return how alike two stretches of these lengths must be to pass for one voice."""
        return float(self.change * usual_similarity(a_s, b_s, self.half_sure_s))


@kernel
def conditions(trials: np.ndarray, largest_size: int) -> np.ndarray:
    """Return a row for each of `trials`, (trials, speakers, columns), whose first column is the raw score.

    It holds a 1, the best speaker's other columns, the runners-up's mean score, and two terms in their number.
    """
    n_trials, enrolled, n_columns = trials.shape
    given, size = np.empty((n_trials, n_columns + 3), np.float32), min(enrolled, largest_size)
    for i in range(n_trials):
        best, first, second, third = 0, -np.inf, -np.inf, -np.inf
        for speaker in range(enrolled):
            raw = float(trials[i, speaker, 0])
            if raw > first:
                best = speaker
            first, second, third = max(first, raw), max(second, min(first, raw)), max(third, min(second, raw))
        for column in range(n_columns):
            given[i, column] = trials[i, best, column] if column else 1
        given[i, -3] = 0 if enrolled == 1 else second if enrolled == 2 else (second + third) / 2
        given[i, -2], given[i, -1] = np.log(size), 1 / size
    return given


def usual_similarity(a_s: Any, b_s: Any, half_sure_s: float) -> Any:
    """Return about how well two stretches of one person's speech agree, from their lengths: a half at `half_sure_s`."""
    return (a_s / (a_s + half_sure_s) * b_s / (b_s + half_sure_s)) ** 0.5


@lru_cache(maxsize=1024)
def _threshold(norm: ScoreNorm, enrolled: int, log_rate: float) -> float:
    """Interpolate, and extend the last segment to lower rates."""
    rarities = -np.log(FALSE_ACCEPT_RATES)
    measured = [np.interp(np.log(enrolled), np.log(GALLERY_SIZES), column) for column in norm.thresholds.T]
    # Beyond the largest size, each further speaker is taken for one more independent try.
    rarity = np.log(max(enrolled / GALLERY_SIZES[-1], 1)) - log_rate
    slope = (measured[-1] - measured[-2]) / (rarities[-1] - rarities[-2])
    return float(np.interp(rarity, rarities, measured) + slope * max(rarity - rarities[-1], 0))
