"""A regression with one small hidden layer, for the speech detector and the score normaliser."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Network:
    direct: np.ndarray  # (inputs, outputs)
    inner: np.ndarray  # (inputs, hidden); with no hidden units the regression is linear
    inner_bias: np.ndarray
    outer: np.ndarray  # (hidden, outputs)
    bias: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.direct + np.tanh(inputs @ self.inner + self.inner_bias) @ self.outer + self.bias
