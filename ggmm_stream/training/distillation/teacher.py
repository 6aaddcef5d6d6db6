"""The teacher: an x-vector network with five frame layers and two dense ones, read from a NumPy archive."""

import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ggmm_stream.audio import RATE
from ggmm_stream.errors import GgmmError
from ggmm_stream.extractors.network import STRIDE
from ggmm_stream.features.mel import FRAME, HOP, N_FFT

CONTEXT = 7  # frames that the layers see on each side
N_FILTERS = 80
PEAK = 16_000  # it was trained on 16-bit samples


class Teacher:
    def __init__(self, path: Path, dtype: torch.dtype) -> None:
        try:
            with np.load(path) as stored:
                self._layers = [
                    (torch.tensor(stored[f"w{n}"], dtype=dtype), torch.tensor(stored[f"b{n}"], dtype=dtype))
                    for n in range(7)
                ]
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise GgmmError(f"{path} is not a teacher ({error}); give an .npz file with w0 to w6, b0 to b6") from error
        mels = torch.log1p(torch.fft.rfftfreq(N_FFT, 1 / RATE) / 700)
        edges = torch.linspace(np.log1p(20 / 700), np.log1p(RATE / 2 / 700), N_FILTERS + 2)
        self._bank = (1 - (mels[:, None] - edges[1:-1]).abs() / (edges[1] - edges[0])).clamp(min=0)
        self._taper = torch.hamming_window(FRAME, periodic=False)
        self._dtype = dtype

    def steps(self, samples: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the last two frame layers' outputs, (steps, units), in the middle of each step of the student."""
        x = self._log_energies(torch.from_numpy(samples))
        x = torch.cat([x[:1].expand(CONTEXT, -1), x, x[-1:].expand(CONTEXT, -1)]).to(self._dtype)
        first, second, third, fourth, fifth = self._layers[:5]
        x = _convolve(x, *first, dilation=1)
        x = _convolve(x[STRIDE // 2 :], *second, dilation=2, stride=STRIDE)
        x = _convolve(x, *third, dilation=1)  # 3 frames, which is one step
        x = _convolve(x, *fourth, dilation=1)
        return x, _convolve(x, *fifth, dilation=1)

    def embeddings(self, means: Tensor, mean_squares: Tensor) -> Tensor:
        """Return an embedding for each row of the last frame layer's pooled moments."""
        (first, first_bias), (second, second_bias) = self._layers[-2:]
        pooled = torch.cat([means, (mean_squares - means**2).clamp(min=1e-7).sqrt()], dim=1).to(self._dtype)
        return ((pooled @ first[0] + first_bias).relu() @ second[0] + second_bias).float()

    def _log_energies(self, samples: Tensor) -> Tensor:
        frames = (samples * (PEAK / (samples.abs().max() + 1e-9))).unfold(0, FRAME, HOP)
        frames = frames - frames.mean(dim=1, keepdim=True)
        emphasised = frames - 0.97 * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
        spectra = torch.fft.rfft(emphasised * self._taper, N_FFT)
        logs = torch.log1p((spectra.real**2 + spectra.imag**2) @ self._bank)
        return logs - logs.mean(dim=0)


def _convolve(x: Tensor, taps: Tensor, bias: Tensor, *, dilation: int, stride: int = 1) -> Tensor:
    length = len(x) - dilation * (len(taps) - 1)
    stacked = torch.cat([x[tap * dilation :][:length:stride] for tap in range(len(taps))], dim=1)
    return torch.addmm(bias, stacked, taps.flatten(0, 1)).relu_()
