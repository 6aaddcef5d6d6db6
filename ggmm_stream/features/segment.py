"""A few seconds of sound, which are judged together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ggmm_stream.features.activity import UNDER_MEAN, active_frames
from ggmm_stream.features.bandwidth import has_treble
from ggmm_stream.features.mel import FRAMES_PER_S
from ggmm_stream.features.mfcc import FLOOR, LEAST_KEPT, TELEPHONE, WIDE, Band


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of sound, with its mel spectra and its noise floor."""

    duration_s: float
    samples: np.ndarray  # at 16 kHz
    energies: np.ndarray  # (frames, filters)
    noise: np.ndarray  # (filters,)

    @cached_property
    def active(self) -> np.ndarray:
        """Which frames stand out from the noise."""
        return active_frames(self.energies, self.noise, UNDER_MEAN)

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

    def relative_noise(self, band: Band) -> float:
        """Return the mean log of the noise spectrum as the features meet it: against the speech, over their floor."""
        spectrum = self.spectrum[band.filters]
        return float(np.log1p(self.noise[band.filters] * (LEAST_KEPT / FLOOR / spectrum.mean())).mean())

    def mfcc(self, band: Band) -> np.ndarray:
        return band.mfcc(self.energies, self.noise, self.active)
