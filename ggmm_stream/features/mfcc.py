"""MFCCs with deltas, from denoised mel spectra, in the full band or the telephone's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ggmm_stream.features.mel import CENTRES_HZ, cosines
from ggmm_stream.jit import kernel

OVERSUBTRACTION = 1.2
LEAST_KEPT = 0.1  # of a filter's energy, however noisy it is
FLOOR = 10**-3.3  # relative to the mean energy: it hides what quiet and noisy rooms do not share


@dataclass(frozen=True, eq=False)
class Band:
    """A feature vector is the first `n_coarse` cepstra, their deltas, and then the finer cepstra."""

    name: str
    low_hz: float
    high_hz: float
    first: int  # 1 leaves out c0, the frame's loudness against the segment's
    n_cepstra: int
    n_coarse: int

    @cached_property
    def filters(self) -> slice:
        return slice(*map(int, np.searchsorted(CENTRES_HZ, [self.low_hz, self.high_hz])))

    @cached_property
    def _cosines(self) -> np.ndarray:
        return cosines(len(CENTRES_HZ[self.filters]), self.first, self.first + self.n_cepstra)

    def mfcc(self, energies: np.ndarray, noise: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Return the vectors, (frames, dims), of the `active` frames."""
        clean = _denoised(energies, noise, active, self.filters.start, self.filters.stop)
        return with_deltas(np.log(clean, out=clean) @ self._cosines, active, self.n_coarse)


WIDE = Band("wide", 0, 8000, first=1, n_cepstra=32, n_coarse=16)
TELEPHONE = Band("telephone", 200, 3650, first=0, n_cepstra=27, n_coarse=13)
BANDS = (WIDE, TELEPHONE)


@kernel
def _denoised(energies: np.ndarray, noise: np.ndarray, active: np.ndarray, low: int, high: int) -> np.ndarray:
    clean, noise = np.empty((len(energies), high - low), np.float32), noise[low:high]
    level = 0.0
    for t in range(len(clean)):
        heard, total = energies[t, low:high], np.float32(0)
        for b in range(len(heard)):
            clean[t, b] = max(heard[b] - np.float32(OVERSUBTRACTION) * noise[b], np.float32(LEAST_KEPT) * heard[b])
            total += clean[t, b]
        level += total * active[t]
    gain, flat = np.float32(active.sum() * (high - low) / level), clean.ravel()
    for i in range(len(flat)):
        flat[i] = flat[i] * gain + np.float32(FLOOR)
    return clean


@kernel
def with_deltas(cepstra: np.ndarray, active: np.ndarray, n_coarse: int) -> np.ndarray:
    vectors = np.empty((active.sum(), cepstra.shape[1] + n_coarse), np.float32)
    last = len(cepstra) - 1
    for row, frame in enumerate(np.flatnonzero(active)):
        t = int(frame)
        far_back, back, on, far_on = max(t - 2, 0), max(t - 1, 0), min(t + 1, last), min(t + 2, last)
        for c in range(n_coarse):
            slope = cepstra[on, c] - cepstra[back, c] + np.float32(2) * (cepstra[far_on, c] - cepstra[far_back, c])
            vectors[row, c], vectors[row, n_coarse + c] = cepstra[t, c], slope / np.float32(10)
        fine, source = vectors[row, 2 * n_coarse :], cepstra[t, n_coarse:]
        for c in range(len(fine)):
            fine[c] = source[c]
    return vectors
