"""Cuts a stream into a segment for each 2 s window, and into the sounds between its pauses.

Live audio, files and enrolment all come through here.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from ggmm_stream.audio import RATE
from ggmm_stream.errors import GgmmError
from ggmm_stream.features.activity import noise_floor
from ggmm_stream.features.endpointer import Endpointer, Sound
from ggmm_stream.features.mel import FRAMES_PER_S, N_FILTERS, MelStream
from ggmm_stream.features.segment import Segment

WINDOW_S = 2
SAMPLE_RATES = range(8000, 384_001)
SHORTEST_STEP_S = 0.04  # a resampler holds some audio back, and is not asked for it more often than this


class Segmenter:
    """The audio alone decides when work is done, so chunking changes nothing and most pushes only copy."""

    def __init__(self, sample_rate: int = RATE, endpointer: Endpointer | None = None) -> None:
        self._rate, self._endpointer = checked_rate(sample_rate), endpointer
        self._buffer = np.empty(WINDOW_S * self._rate, np.float32)
        self._filled = self._analysed = 0  # samples of the buffer
        self._resampler = None if sample_rate == RATE else soxr.ResampleStream(sample_rate, RATE, 1)
        self._mel = MelStream()
        self._steps: list[tuple[np.ndarray, np.ndarray]] = []  # the samples and energies of the window so far
        self._recent = np.empty((0, N_FILTERS), np.float32)
        self._due_at = self._next_step()

    @property
    def samples_due(self) -> int:
        return self._due_at - self._filled

    @property
    def held_s(self) -> float:
        return self._filled / self._rate

    def push(self, samples: np.ndarray) -> list[Segment | Sound]:
        """Return the windows and sounds that `samples` complete, in order."""
        found = []
        while (end := self._filled + len(samples)) >= self._due_at:
            due = self.samples_due
            self._buffer[self._filled : self._due_at], samples = samples[:due], samples[due:]
            self._filled = self._due_at
            found += self._analyse(last=False)
        self._buffer[self._filled : end], self._filled = samples, end
        return found

    def finish(self) -> list[Segment | Sound]:
        """Return the remainder as a shorter window, and any sound in progress. Nothing may be pushed afterwards."""
        return self._analyse(last=True)

    def _analyse(self, *, last: bool) -> list[Segment | Sound]:
        samples = _finite(self._buffer[self._analysed : self._filled])
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last=last)
        energies = self._mel.push(samples)
        self._steps.append((samples, energies))
        self._analysed = self._filled
        windows = [self._window()] if self._filled == len(self._buffer) or (last and self._filled) else []
        sounds = self._endpointer.push(samples, energies, last=last) if self._endpointer else []
        self._due_at = self._next_step()
        return [*windows, *sounds]

    def _window(self) -> Segment:
        samples, energies = (np.concatenate(arrays) for arrays in zip(*self._steps, strict=True))
        is_remainder = self._filled < len(self._buffer)  # which is too short to show its own noise floor
        self._recent = np.vstack([self._recent, energies])[-WINDOW_S * FRAMES_PER_S :] if is_remainder else energies
        segment = Segment(self.held_s, samples, energies, noise_floor(self._recent))
        self._steps, self._filled, self._analysed = [], 0, 0
        return segment

    def _next_step(self) -> int:
        step_s = max(self._endpointer.due_s, SHORTEST_STEP_S) if self._endpointer else WINDOW_S
        return min(self._filled + math.ceil(step_s * self._rate), len(self._buffer))


def checked_rate(sample_rate: int) -> int:
    if sample_rate not in SAMPLE_RATES:
        raise GgmmError(f"the sample rate must be {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz, not {sample_rate}")
    return int(sample_rate)


def _finite(samples: np.ndarray) -> np.ndarray:
    """Return a copy without NaN or absurd values, one of which would spoil a whole window."""
    return samples.copy() if abs(samples).max(initial=0) < 1e6 else np.clip(np.nan_to_num(samples), -1, 1)


def segments_of(samples: np.ndarray) -> list[Segment]:
    """Return the windows of a whole 16 kHz recording."""
    return list(segments_of_blocks([samples]))


def segments_of_blocks(blocks: Iterable[np.ndarray]) -> Iterator[Segment]:
    """Yield the windows of a 16 kHz recording of any length, in constant memory."""
    return (each for each in _all_of(blocks, Segmenter()) if isinstance(each, Segment))


def sounds_of_blocks(blocks: Iterable[np.ndarray], pause_s: float) -> Iterator[Sound]:
    """Yield what lies between the pauses of a 16 kHz recording."""
    return (each for each in _all_of(blocks, Segmenter(RATE, Endpointer(pause_s))) if isinstance(each, Sound))


def _all_of(blocks: Iterable[np.ndarray], segmenter: Segmenter) -> Iterator[Segment | Sound]:
    for block in blocks:
        yield from segmenter.push(block)
    yield from segmenter.finish()
