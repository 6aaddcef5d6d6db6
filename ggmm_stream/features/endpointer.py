"""Finds where speech starts and ends, on no grid."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ggmm_stream.features.activity import HANGOVER, active_frames, noise_floor
from ggmm_stream.features.mel import FRAMES_PER_S, HOP, N_FILTERS
from ggmm_stream.features.segment import Segment

PAUSE_S = 0.5  # ends an utterance
LONGEST_S = 10
LONGEST_SEGMENT_S = 3
MARGIN_S = 0.1  # kept on each side, to show the noise
NOISE_S = 2  # over which the noise floor is found
UNDER_SPEECH = 0.03  # sound with less than this share of the mean energy, such as distant talk, is a pause


@dataclass(frozen=True, eq=False)
class Sound:
    """What lay between two pauses. It is an utterance if the VAD finds speech in it."""

    start_s: float
    end_s: float
    segments: list[Segment]


class Endpointer:
    def __init__(self, pause_s: float = PAUSE_S) -> None:
        self._pause = _frames(pause_s) - HANGOVER
        self._samples, self._energies = np.empty(0, np.float32), np.empty((0, N_FILTERS), np.float32)
        self._dropped = 0  # frames before those that are held
        self._used = 0  # of the held frames, by earlier sounds
        self.due_s = pause_s  # no sound can end before so much more has been pushed

    def push(self, samples: np.ndarray, energies: np.ndarray, *, last: bool) -> list[Sound]:
        """Take 16 kHz samples with their mel frames, and return the sounds that have now ended."""
        self._samples = np.concatenate([self._samples, samples])
        self._energies = np.concatenate([self._energies, energies])
        noise, sounds = noise_floor(self._energies[-_frames(NOISE_S) :]), []
        while True:
            start, end = self._first_sound(noise)
            due = min(end + self._pause, start + _frames(LONGEST_S)) - len(self._energies)
            if start == end or (due > 0 and not last):
                break
            sounds.append(self._cut(start, min(end, start + _frames(LONGEST_S))))
        self.due_s = min(due, self._pause) / FRAMES_PER_S
        self._drop(min(start - _frames(MARGIN_S), len(self._energies) - _frames(NOISE_S)))
        return sounds

    def _first_sound(self, noise: np.ndarray) -> tuple[int, int]:
        """Return the frames of the first sound that is not used yet, as far as it goes. With none, both are the end."""
        active = self._used + np.flatnonzero(active_frames(self._energies[self._used :], noise, UNDER_SPEECH))
        if not len(active):
            return len(self._energies), len(self._energies)
        before_pauses = active[:-1][np.diff(active) > self._pause]
        return int(active[0]), int(before_pauses[0] if len(before_pauses) else active[-1]) + 1

    def _cut(self, start: int, end: int) -> Sound:
        first, stop = max(start - _frames(MARGIN_S), self._used), min(end + _frames(MARGIN_S), len(self._energies))
        edges = np.linspace(first, stop, math.ceil((stop - first) / _frames(LONGEST_SEGMENT_S)) + 1, dtype=int)
        segments = []
        for a, b in pairwise(edges.tolist()):
            samples, energies = self._samples[a * HOP : b * HOP], self._energies[a:b]
            segments.append(Segment((b - a) / FRAMES_PER_S, samples, energies, noise_floor(energies)))
        self._used = end
        return Sound((self._dropped + start) / FRAMES_PER_S, (self._dropped + end) / FRAMES_PER_S, segments)

    def _drop(self, count: int) -> None:
        if count > 0:
            self._samples, self._energies = self._samples[count * HOP :], self._energies[count:]
            self._dropped, self._used = self._dropped + count, max(self._used - count, 0)


def _frames(seconds: float) -> int:
    return round(seconds * FRAMES_PER_S)
