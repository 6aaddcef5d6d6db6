"""What strangers score, measured on held-out speakers. It makes raw scores into deviations, and rates into thresholds.

A stranger's best raw score is predicted twice, and the stricter view counts. One view assumes that the stranger speaks
where the best candidate enrolled. The other reads the runners-up: if they score high too, the voice shares a room, an
accent or an age with the members, and that is no evidence for any one of them.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ggmm_stream.jit import kernel
from ggmm_stream.scoring.panel import Column

SIZES = (1, 2, 5, 10, 20, 50, 200)  # numbers enrolled at which thresholds are measured
RATES = (0.2, 0.05, 0.01, 0.001)  # and the false accept rates
HALF_SURE_S = 15  # two stretches of this length by one speaker have a cosine of about a half


@dataclass(frozen=True, eq=False)
class Calibration:
    # Each view is (conditions, 2): it gives the mean and the log deviation of a stranger's best raw score.
    alone: np.ndarray
    among_peers: np.ndarray
    thresholds: np.ndarray  # (SIZES, RATES)
    support: float  # what one window must score by itself to keep a name
    change: float  # under this share of their `usual_cosine`, a turn and its next window are two voices

    def scores(self, trial: np.ndarray) -> np.ndarray:
        """Return how many deviations each speaker of a Panel's trial lies above what a stranger would reach."""
        return self.deviations(trial[:, Column.SCORE], conditions(trial[None], SIZES[-1])[0], len(trial))

    def deviations(self, raw: np.ndarray, given: np.ndarray, enrolled: int) -> np.ndarray:
        def seen_by(view: np.ndarray) -> np.ndarray:
            expected = given @ view
            return (raw - expected[..., 0]) * np.exp(-expected[..., 1])

        return seen_by(self.alone) if enrolled == 1 else np.minimum(seen_by(self.alone), seen_by(self.among_peers))

    def threshold(self, enrolled: int, rate: float) -> float:
        return _threshold(self, enrolled, round(float(np.log(rate)), 2))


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


def usual_cosine(a_s: Any, b_s: Any) -> Any:
    """Return about how well two stretches of one person's speech agree, from their lengths."""
    return (a_s / (a_s + HALF_SURE_S) * b_s / (b_s + HALF_SURE_S)) ** 0.5


@lru_cache(maxsize=1024)
def _threshold(calibration: Calibration, enrolled: int, log_rate: float) -> float:
    """Interpolate, and extend the last segment to lower rates."""
    rarities = -np.log(RATES)
    measured = [np.interp(np.log(enrolled), np.log(SIZES), column) for column in calibration.thresholds.T]
    # Beyond the largest size, each further member is taken for one more independent try.
    rarity = np.log(max(enrolled / SIZES[-1], 1)) - log_rate
    slope = (measured[-1] - measured[-2]) / (rarities[-1] - rarities[-2])
    return float(np.interp(rarity, rarities, measured) + slope * max(rarity - rarities[-1], 0))
