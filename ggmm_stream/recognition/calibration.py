"""What strangers score, measured on held-out speakers. It makes raw scores into deviations, and rates into thresholds.

A stranger's best raw score is predicted twice, and the stricter view counts. One view assumes that the stranger speaks
where the best candidate enrolled. The other reads the runners-up: if they score high too, the voice shares a room, an
accent or an age with the members, and that is no evidence for any one of them.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ggmm_stream.recognition.panel import Column

SIZES = (1, 2, 5, 10, 20, 50, 200)  # numbers enrolled at which thresholds are measured
RATES = (0.2, 0.05, 0.01, 0.001)  # and the false accept rates
N_PEERS = 2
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
        return self.deviations(trial[:, Column.SCORE], conditions(trial), len(trial))

    def deviations(self, raw: np.ndarray, given: np.ndarray, enrolled: int) -> np.ndarray:
        views = (given @ view for view in (self.alone, self.among_peers)[:enrolled])
        return np.min([(raw - view[..., 0]) * np.exp(-view[..., 1]) for view in views], axis=0)

    def threshold(self, enrolled: int, rate: float) -> float:
        return _threshold(self, enrolled, round(float(np.log(rate)), 2))


def conditions(trials: np.ndarray) -> np.ndarray:
    """Return, for trials of shape (..., speakers, columns), a 1, the best speaker's conditions, and three of peers."""
    raw, enrolled = trials[..., Column.SCORE], min(trials.shape[-2], SIZES[-1])
    given = np.empty((*raw.shape[:-1], len(Column) + 3), np.float32)
    given[..., : len(Column)] = np.take_along_axis(trials, raw.argmax(axis=-1)[..., None, None], -2)[..., 0, :]
    given[..., Column.SCORE] = 1
    peers = np.sort(raw)[..., -N_PEERS - 1 : -1]
    given[..., -3] = peers.sum(axis=-1) / max(peers.shape[-1], 1)
    given[..., -2:] = np.log(enrolled), 1 / enrolled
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
