"""What strangers score, measured on held-out speakers. It turns raw scores into deviations, and rates into thresholds."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ggmm_stream.recognition.network import Network

SIZES = (1, 2, 5, 10, 20, 50, 200)  # numbers enrolled at which thresholds are measured
RATES = (0.2, 0.05, 0.01, 0.001)  # and the false accept rates
N_PEERS = 5


@dataclass(frozen=True, eq=False)
class Calibration:
    strangers: Network  # from `conditions`: the mean and log deviation of the best raw score that a stranger gets
    thresholds: np.ndarray  # (SIZES, RATES)
    support: float  # what one window must score by itself to keep a name
    change: Network  # from the log seconds of a turn and a window: the cosine below which they are two voices

    @classmethod
    def load(cls, stored: Any) -> "Calibration":
        return cls(**stored | {key: Network(**stored[key]) for key in ("strangers", "change")})

    def scores(self, trial: np.ndarray) -> np.ndarray:
        """Return how many deviations each speaker of a Panel's trial lies above what a stranger would reach."""
        mean, log_deviation = self.strangers(conditions(trial))
        return (trial[:, 0] - mean) * np.exp(-log_deviation)

    def threshold(self, enrolled: int, rate: float) -> float:
        return _along(-np.log(rate), -np.log(RATES), _by_rate(self, enrolled))


def conditions(trial: np.ndarray) -> np.ndarray:
    """Return what a stranger's best score depends on, for the rows that `Panel.trial` gives.

    The runners-up matter most. If they score high, or were recorded where this speech was, then it shares a room, an
    accent or an age with the members, and that is no evidence for any one of them.
    """
    best, *peers = np.argsort(-trial[:, 0])[: N_PEERS + 1]
    score, kinship = trial[peers, :2].sum(axis=0) / (len(peers) + 1)
    return np.array([*trial[best, 2:], score, kinship, np.log(min(len(trial), SIZES[-1]))], np.float32)


@lru_cache(maxsize=64)
def _by_rate(calibration: Calibration, enrolled: int) -> np.ndarray:
    measured = [np.interp(np.log(enrolled), np.log(SIZES), column) for column in calibration.thresholds.T]
    # Beyond the largest size, each further member is taken for one more independent try.
    excess = np.log(max(enrolled / SIZES[-1], 1))
    return np.array([_along(excess - np.log(rate), -np.log(RATES), np.array(measured)) for rate in RATES])


def _along(x: float, xs: np.ndarray, ys: np.ndarray) -> float:
    """Interpolate, and carry the last segment on."""
    return float(np.interp(x, xs, ys) + max(x - xs[-1], 0) * (ys[-1] - ys[-2]) / (xs[-1] - xs[-2]))
