"""Logistic regression with one small hidden layer, which is all that the speech detector needs."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Network:
    direct: np.ndarray  # (inputs, 1)
    inner: np.ndarray  # (inputs, hidden)
    inner_bias: np.ndarray
    outer: np.ndarray  # (hidden, 1)
    bias: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.direct + np.tanh(inputs @ self.inner + self.inner_bias) @ self.outer + self.bias
