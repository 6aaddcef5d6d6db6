"""The enrolled speakers of one band, scored all at once."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.methods import Method

Entry = dict[str, Any]

MAX_SECONDS = 40  # the calibration saw no longer enrolments
CONSISTENCY_RANGE = (0.05, 0.7)  # nor any outside this


class Column(IntEnum):
    """Of a trial: the raw score, and the conditions that move a stranger's."""

    SCORE = 0
    LOG_HEARD_S = 1
    LOG_ENROLLED_S = 2
    LOG_CONSISTENCY = 3  # how well the enrolment's halves agree: whatever marks both, a room too, raises it
    SHARED_NOISE = 4
    UNLIKE_NOISE = 5  # this and the next are signs that the speech was not heard where the member enrolled
    UNLIKE_LINE = 6


def entry_for(speech: Evidence, method: Method) -> Entry:
    """Return all that a Panel needs to know of one speaker, from two windows or more."""
    odd, even = (Evidence(speech.parts[first::2]).voiceprint for first in (0, 1))
    logs = np.log([min(speech.seconds, MAX_SECONDS), np.clip(odd.cosine(even), *CONSISTENCY_RANGE)])
    return {"model": method.model(speech), "logs": logs, "noise": speech.noise, "line": speech.by_telephone}


class Panel:
    def __init__(self, entries: Sequence[Entry], method: Method) -> None:
        self._score = method.scorer([entry["model"] for entry in entries])
        self._logs, self._noises, self._lines = (
            np.array([entry[key] for entry in entries], np.float32) for key in ("logs", "noise", "line")
        )

    def trial(self, evidence: Evidence) -> np.ndarray:
        """Return a row of `Column`s for each speaker."""
        noises = self._noises
        rows, average = np.empty((len(noises), len(Column)), np.float32), np.full_like(noises[0], 1 / noises.shape[1])
        rows[:, Column.SCORE] = self._score(evidence)
        rows[:, Column.LOG_HEARD_S] = np.log(evidence.seconds)
        rows[:, Column.LOG_ENROLLED_S : Column.SHARED_NOISE] = self._logs
        rows[:, Column.SHARED_NOISE] = np.minimum(noises, evidence.noise) @ average
        rows[:, Column.UNLIKE_NOISE] = np.tanh(abs(noises - evidence.noise) @ average)
        rows[:, Column.UNLIKE_LINE] = abs(self._lines - evidence.by_telephone)
        return rows
