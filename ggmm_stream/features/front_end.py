"""Cuts a stream into 2 s windows and analyses each. Live audio, files and enrolment all come through here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import soxr

from ggmm_stream.audio import RATE
from ggmm_stream.errors import GgmmError
from ggmm_stream.features.activity import active_frames, noise_floor
from ggmm_stream.features.cepstra import FLOOR, LEAST_KEPT, TELEPHONE, WIDE, Band
from ggmm_stream.features.mel import CENTRES_HZ, FRAMES_PER_S, N_FILTERS, MelStream

WINDOW_S = 2
RATES = range(8000, 384_001)
TREBLE = (CENTRES_HZ > 4500).astype(np.float32)
TELEPHONE_TREBLE = 10**-4.0  # a line has less than this share of its energy above 4.5 kHz,
MOST_CLICKS = 8  # but for this many frames a second, at clicks and dropouts


@dataclass(frozen=True, eq=False)
class Window:
    duration_s: float
    samples: np.ndarray  # at 16 kHz
    energies: np.ndarray  # (frames, filters)
    noise: np.ndarray  # (filters,)
    active: np.ndarray  # (frames,): which stand out from the noise

    @cached_property
    def active_s(self) -> float:
        return int(np.count_nonzero(self.active)) / FRAMES_PER_S

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The mean energies of the active frames."""
        return self.active.astype(np.float32) @ self.energies / np.float32(self.active_s * FRAMES_PER_S)

    @cached_property
    def band(self) -> Band:
        """Judged from the signal, since telephone audio often arrives upsampled."""
        bright = self.energies @ TREBLE > TELEPHONE_TREBLE * self.spectrum.sum()
        return WIDE if np.count_nonzero(bright & self.active) > MOST_CLICKS * self.active_s else TELEPHONE

    def snr_db(self, band: Band) -> float:
        return float(10 * np.log10(self.spectrum[band.filters].sum() / self.noise[band.filters].sum()))

    def relative_noise(self, band: Band) -> np.ndarray:
        """Return the log of the noise spectrum as the features meet it: against the speech, and over their floor."""
        spectrum = self.spectrum[band.filters]
        return np.log1p(self.noise[band.filters] * (len(spectrum) * LEAST_KEPT / FLOOR / spectrum.sum()))

    def features(self, band: Band) -> np.ndarray:
        return band.features(self.energies, self.noise, self.active)


class FrontEnd:
    """Work is done on whole windows of the input, so chunking changes nothing and a push that fills none is free."""

    def __init__(self, sample_rate: int = RATE) -> None:
        if sample_rate not in RATES:
            raise GgmmError(f"the sample rate must be {RATES[0]} to {RATES[-1]} Hz, not {sample_rate}")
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

    def push(self, samples: np.ndarray) -> list[Window]:
        windows = []
        while (end := self._filled + len(samples)) >= self._size:
            due = self.samples_due
            self._buffer[self._filled :], samples, self._filled = samples[:due], samples[due:], self._size
            windows.append(self._analyse(last=False))
        self._buffer[self._filled : end], self._filled = samples, end
        return windows

    def finish(self) -> list[Window]:
        """Return the remainder as a shorter window. Nothing may be pushed afterwards."""
        return [self._analyse(last=True)] if self._filled else []

    def _analyse(self, *, last: bool) -> Window:
        duration_s, samples = self.held_s, _finite(self._buffer[: self._filled])
        self._filled = 0
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last=last)
        energies = self._mel.push(samples)
        # A remainder is too short to show its own noise floor.
        self._recent = np.vstack([self._recent, energies])[-WINDOW_S * FRAMES_PER_S :] if last else energies
        noise = noise_floor(self._recent)
        return Window(duration_s, samples, energies, noise, active_frames(energies, noise))


def _finite(samples: np.ndarray) -> np.ndarray:
    """Return a copy without NaN or absurd values, one of which would spoil a whole window."""
    return samples.copy() if abs(samples).max() < 1e6 else np.clip(np.nan_to_num(samples), -1, 1)


def windows_of(samples: np.ndarray) -> list[Window]:
    """Analyse a whole 16 kHz recording."""
    front_end = FrontEnd()
    return front_end.push(samples) + front_end.finish()
