"""The enrolled speakers of one band, scored all at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ggmm_stream.jit import kernel
from ggmm_stream.recognition.evidence import Evidence
from ggmm_stream.recognition.methods import Method

Entry = dict[str, Any]

MAX_SECONDS = 40  # the calibration saw no longer enrolments


def entry_for(speech: Evidence, method: Method) -> Entry:
    """Return all that a Panel needs to know of one speaker."""
    setting = speech.voiceprint.setting
    return {"model": method.model(speech), "seconds": speech.seconds, "noise": speech.noise, "setting": setting}


class Panel:
    def __init__(self, entries: Mapping[str, Entry], method: Method) -> None:
        self.names = tuple(entries)
        self._score = method.scorer([entry["model"] for entry in entries.values()])
        self._seconds, self._noises, self._settings = (
            np.array([entry[key] for entry in entries.values()], np.float32) for key in ("seconds", "noise", "setting")
        )

    def trial(self, evidence: Evidence, speakers: slice = slice(None)) -> np.ndarray:
        """Return a row for each speaker.

        A row holds the raw score; how alike the two settings are; the log seconds heard and enrolled; and how much
        noise the two share, how much they differ in it, and how much the evidence has.
        """
        scores, kinship = self._score(evidence, speakers), self._settings[speakers] @ evidence.voiceprint.setting
        return _rows(scores, kinship, evidence.seconds, evidence.noise, self._seconds[speakers], self._noises[speakers])


@kernel
def _rows(
    scores: np.ndarray,
    kinship: np.ndarray,
    seconds: float,
    noise: np.ndarray,
    enrolled_seconds: np.ndarray,
    enrolled_noises: np.ndarray,
) -> np.ndarray:
    rows, level = np.empty((len(scores), 7), np.float32), noise.mean()
    for i in range(len(scores)):
        total = apart = np.float32(0)
        for b in range(len(noise)):
            total += noise[b] + enrolled_noises[i, b]
            apart += abs(noise[b] - enrolled_noises[i, b])
        rows[i, 0], rows[i, 1] = scores[i], kinship[i]
        rows[i, 2], rows[i, 3] = np.log(seconds), np.log(min(enrolled_seconds[i], MAX_SECONDS))
        rows[i, 4], rows[i, 5], rows[i, 6] = (total - apart) / (2 * len(noise)), apart / len(noise), level
    return rows
