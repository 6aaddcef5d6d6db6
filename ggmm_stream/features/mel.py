"""Mel spectra of a stream, one every 10 ms."""

from functools import cache

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.jit import kernel

HOP = 160
FRAME = 400
FRAMES_PER_S = RATE // HOP
N_FFT = 512
N_FILTERS = 64
PRE_EMPHASIS = 0.97
SILENCE = 1e-12  # added to every energy, so that exact zeros have a logarithm
LOWEST_HZ = 40
HIGHEST_HZ = 7000  # resamplers and codecs roll off above this, each in its own way

_edges = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(HIGHEST_HZ / 700), N_FILTERS + 2)
CENTRES_HZ = 700 * np.expm1(_edges[1:-1])


def _filter_bank() -> np.ndarray:
    """Return triangular filters, (filters, bins), with the pre-emphasis folded in."""
    hz = np.fft.rfftfreq(N_FFT, 1 / RATE)
    triangles = np.maximum(0, 1 - abs(np.log1p(hz / 700) - _edges[1:-1, None]) / (_edges[1] - _edges[0]))
    return (triangles * abs(1 - PRE_EMPHASIS * np.exp(2j * np.pi * hz / RATE)) ** 2).astype(np.float32)


_BANK = _filter_bank()
_SPANS = np.array([np.flatnonzero(row)[[0, -1]] + [0, 1] for row in _BANK])
_TAPER = np.hanning(FRAME + 2)[1:-1].astype(np.float32) * N_FFT  # which the FFT divides out again


@cache
def cosines(n_filters: int, first: int, stop: int) -> np.ndarray:
    """Return the orthonormal DCT, (filters, cepstra), that turns log energies into cepstra `first` to `stop` - 1."""
    orders = np.arange(first, stop)
    basis = np.cos(np.outer(np.arange(n_filters) + 0.5, orders) * np.pi / n_filters)
    return (basis * np.sqrt(np.where(orders, 2, 1) / n_filters)).astype(np.float32)


class MelStream:
    """Each frame ends at the newest sample that it covers, so chunking changes nothing."""

    def __init__(self) -> None:
        self._held = np.empty(0, np.float32)

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Return the energies, (frames, filters), of the frames that float32 `samples` complete."""
        if not len(samples):
            return np.empty((0, N_FILTERS), np.float32)
        if not len(self._held):  # zeros before an offset would make a click
            self._held = np.full(FRAME - HOP, samples[0], np.float32)
        samples = np.concatenate([self._held, samples])
        frames = _tapered_frames(samples, _TAPER)
        self._held = samples[len(frames) * HOP :]
        spectra = np.fft.rfft(frames, norm="forward")  # with no `norm`, NumPy works in slow float64
        return _filtered_power(spectra.view(np.float32), _BANK, _SPANS)


@kernel
def _tapered_frames(samples: np.ndarray, taper: np.ndarray) -> np.ndarray:
    frames = np.empty(((len(samples) - FRAME) // HOP + 1, N_FFT), np.float32)
    weights = taper / taper.sum()
    for t in range(len(frames)):
        piece, frame = samples[t * HOP :], frames[t]
        offset = np.float32(0)  # cheap converters add a constant, which would leak into the lowest filters
        for i in range(FRAME):
            offset += piece[i] * weights[i]
        for i in range(FRAME):
            frame[i] = (piece[i] - offset) * taper[i]
        frame[FRAME:] = 0
    return frames


@kernel
def _filtered_power(spectra: np.ndarray, bank: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """`spectra` has real and imaginary parts side by side."""
    n_frames, n_bins = len(spectra), bank.shape[1]
    power = np.empty((n_bins, n_frames), np.float32)  # frames innermost: a filter is too narrow to vectorise
    for t in range(n_frames):
        for k in range(n_bins):
            power[k, t] = spectra[t, 2 * k] ** 2 + spectra[t, 2 * k + 1] ** 2
    energies, row = np.empty((n_frames, len(bank)), np.float32), np.empty(n_frames, np.float32)
    for b in range(len(bank)):
        row[:] = SILENCE
        for k in range(spans[b, 0], spans[b, 1]):
            weight = bank[b, k]
            for t in range(n_frames):
                row[t] += weight * power[k, t]
        for t in range(n_frames):
            energies[t, b] = row[t]
    return energies
