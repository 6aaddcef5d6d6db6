"""The network of `extractors/network.py` in PyTorch, with the heads that only training uses."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ggmm_stream.extractors.base import Arrays
from ggmm_stream.extractors.network import PATCH_FILTERS, PATCH_FRAMES, PATCH_HOP, STRIDE, VARIANCE_FLOOR
from ggmm_stream.extractors.supervector import Rows
from ggmm_stream.features.mel import N_FILTERS
from ggmm_stream.training.distillation.targets import N_EMBEDDING, N_FRAME_TARGETS

N_PATCH, N_FIRST, N_MIDDLE, N_NARROW, N_WIDE = 32, 256, 192, 256, 512  # units


class Student(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = _layer(PATCH_FRAMES * PATCH_FILTERS, N_PATCH, gain=0.4)
        self.first = _layer(((N_FILTERS - PATCH_FILTERS) // PATCH_HOP + 1) * N_PATCH, N_FIRST)
        self.second = _layer(3 * N_FIRST, N_MIDDLE)
        self.context = _layer(N_MIDDLE, N_MIDDLE, gain=0.2)
        self.residual = _layer(3 * N_MIDDLE, N_MIDDLE, gain=0.2)
        self.narrow = _layer(N_MIDDLE, N_NARROW)
        self.wide = _layer(N_NARROW, N_WIDE)
        self.output = _layer(2 * N_WIDE, N_EMBEDDING)
        self.narrow_head = _layer(N_NARROW, N_FRAME_TARGETS, gain=0.2)
        self.wide_head = _layer(N_WIDE, N_FRAME_TARGETS, gain=0.2)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (examples, frames, filters), return the embeddings and the last two frame layers."""
        margin = (PATCH_FRAMES - STRIDE) // 2
        x = pad(inputs, (0, 0, margin, margin)).unfold(1, PATCH_FRAMES, STRIDE).unfold(2, PATCH_FILTERS, PATCH_HOP)
        x = self.first(self.patches(x.flatten(3)).relu_().flatten(2)).relu_()
        x = self.second(_with_neighbours(x)).relu_()
        x = x + (self.residual(_with_neighbours(x)) + self.context(x.mean(dim=1, keepdim=True))).relu_()
        narrow = self.narrow(x).relu_()
        wide = self.wide(narrow).relu_()
        average = torch.full((len(x), 1, x.shape[1]), 1 / x.shape[1])
        means, mean_squares = (average @ wide).float()[:, 0], (average @ (wide * wide)).float()[:, 0]
        deviations = ((mean_squares - means**2).clamp(min=0) + VARIANCE_FLOOR).sqrt()
        return self.output(torch.cat([means, deviations], dim=1)), narrow, wide

    def export(self) -> Arrays:
        """Return each layer with its weights at one byte a number."""
        return {
            name: {"weights": Rows.of(layer.get_parameter("weight").detach().numpy()), "bias": _bias(layer)}
            for name, layer in self.named_children()
        }

    def load(self, stored: Arrays) -> None:
        """Undo `export`, after packing and unpacking."""
        for name, layer in self.named_children():
            weights = Rows(**stored[name]["weights"]).floats()
            layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(stored[name]["bias"])})


def _bias(layer: nn.Module) -> np.ndarray:
    return layer.get_parameter("bias").detach().numpy()


def _layer(n_inputs: int, n_outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(n_inputs, n_outputs)
    nn.init.normal_(layer.weight, std=gain * (2 / n_inputs) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer


def _with_neighbours(x: Tensor) -> Tensor:
    x = pad(x, (0, 0, 1, 1))
    return torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], dim=2)
