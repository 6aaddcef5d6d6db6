"""Cuts a stream into segments, one for each 2 s window. Live audio, files and enrolment all come through here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import soxr

from ggmm_stream.audio import RATE
from ggmm_stream.errors import GgmmError
from ggmm_stream.features.activity import active_frames, noise_floor
from ggmm_stream.features.bandwidth import has_treble
from ggmm_stream.features.mel import FRAMES_PER_S, N_FILTERS, MelStream
from ggmm_stream.features.mfcc import FLOOR, LEAST_KEPT, TELEPHONE, WIDE, Band

WINDOW_S = 2
SAMPLE_RATES = range(8000, 384_001)


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of sound, with its mel spectra and its noise floor."""

    duration_s: float
    samples: np.ndarray  # at 16 kHz
    energies: np.ndarray  # (frames, filters)
    noise: np.ndarray  # (filters,)
    active: np.ndarray  # (frames,): which stand out from the noise

    @cached_property
    def active_s(self) -> float:
        return int(np.count_nonzero(self.active)) / FRAMES_PER_S

    @cached_property
    def span(self) -> slice:
        """The frames from the first active one to the last."""
        return slice(int(self.active.argmax()), len(self.active) - int(self.active[::-1].argmax()))

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The mean energies of the active frames."""
        return self.active.astype(np.float32) @ self.energies / np.float32(self.active_s * FRAMES_PER_S)

    @cached_property
    def band(self) -> Band:
        return WIDE if has_treble(self.samples, self.energies, self.noise, self.active) else TELEPHONE

    def snr_db(self, band: Band) -> float:
        return float(10 * np.log10(self.spectrum[band.filters].sum() / self.noise[band.filters].sum()))

    def relative_noise(self, band: Band) -> np.ndarray:
        """Return the log of the noise spectrum as the features meet it: against the speech, and over their floor."""
        spectrum = self.spectrum[band.filters]
        return np.log1p(self.noise[band.filters] * (len(spectrum) * LEAST_KEPT / FLOOR / spectrum.sum()))

    def mfcc(self, band: Band) -> np.ndarray:
        return band.mfcc(self.energies, self.noise, self.active)


class Segmenter:
    """Work is done on whole windows of the input, so chunking changes nothing and a push that fills none is free."""

    def __init__(self, sample_rate: int = RATE) -> None:
        if sample_rate not in SAMPLE_RATES:
            raise GgmmError(f"the sample rate must be {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz, not {sample_rate}")
        self._rate = int(sample_rate)
        self._size = WINDOW_S * self._rate
        self._buffer, self._filled = np.empty(self._size, np.float32), 0
        self._resampler = None if sample_rate == RATE else soxr.ResampleStream(sample_rate, RATE, 1)
        self._mel = MelStream()
        self._recent = np.empty((0, N_FILTERS), np.float32)

    @property
    def samples_due(self) -> int:
        return self._size - self._filled

    @property
    def held_s(self) -> float:
        return self._filled / self._rate

    def push(self, samples: np.ndarray) -> list[Segment]:
        segments = []
        while (end := self._filled + len(samples)) >= self._size:
            due = self.samples_due
            self._buffer[self._filled :], samples, self._filled = samples[:due], samples[due:], self._size
            segments.append(self._analyse(last=False))
        self._buffer[self._filled : end], self._filled = samples, end
        return segments

    def finish(self) -> list[Segment]:
        """Return the remainder as a shorter segment. Nothing may be pushed afterwards."""
        return [self._analyse(last=True)] if self._filled else []

    def _analyse(self, *, last: bool) -> Segment:
        duration_s, samples = self.held_s, _finite(self._buffer[: self._filled])
        self._filled = 0
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last=last)
        energies = self._mel.push(samples)
        # A remainder is too short to show its own noise floor.
        self._recent = np.vstack([self._recent, energies])[-WINDOW_S * FRAMES_PER_S :] if last else energies
        noise = noise_floor(self._recent)
        return Segment(duration_s, samples, energies, noise, active_frames(energies, noise))


def _finite(samples: np.ndarray) -> np.ndarray:
    """Return a copy without NaN or absurd values, one of which would spoil a whole window."""
    return samples.copy() if abs(samples).max() < 1e6 else np.clip(np.nan_to_num(samples), -1, 1)


def segments_of(samples: np.ndarray) -> list[Segment]:
    """Analyse a whole 16 kHz recording."""
    return list(segments_of_blocks([samples]))


def segments_of_blocks(blocks: Iterable[np.ndarray]) -> Iterator[Segment]:
    """Analyse a 16 kHz recording of any length, in constant memory."""
    segmenter = Segmenter()
    for block in blocks:
        yield from segmenter.push(block)
    yield from segmenter.finish()
