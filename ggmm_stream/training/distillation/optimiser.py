"""Muon (Jordan et al., 2024) for the matrices, and AdamW for the biases.

PyTorch's own Muon works in bfloat16, which most CPUs only emulate, many times slower.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
WEIGHT_DECAY = 0.05
NEWTON_SCHULZ = (
    (4.0848, -6.8946, 2.927),
    (3.9505, -6.3029, 2.6377),
    (3.7418, -5.5913, 2.3037),
    (2.8769, -3.1427, 1.2046),
)


class Optimiser(nn.Module):
    """It is a Module so that its momenta are saved and loaded with the network."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self._matrices = [each for each in network.parameters() if each.ndim == 2]
        self._momenta = nn.ParameterList(nn.Parameter(torch.zeros_like(each), False) for each in self._matrices)
        self._adam = torch.optim.AdamW([each for each in network.parameters() if each.ndim < 2], weight_decay=0)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            size = 0.2 * max(matrix.shape) ** 0.5  # that of a step of AdamW
            matrix.mul_(1 - rate * WEIGHT_DECAY)
            matrix.sub_(orthogonalised(matrix.grad.lerp(momentum, MOMENTUM)), alpha=rate * size)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self.network.zero_grad()


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with all its singular values brought near to 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for a, b, c in NEWTON_SCHULZ:
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x
