"""Fitting a `Network`."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from ggmm_stream.recognition.network import Network

Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # outputs -> each row's loss, and its gradient


def logistic_loss(labels: np.ndarray) -> Loss:
    signs = np.where(labels, 1, -1).astype(np.float32)[:, None]
    return lambda outputs: (np.logaddexp(0, -signs * outputs), -signs * special.expit(-signs * outputs))


def normal_loss(values: np.ndarray) -> Loss:
    """The two outputs are the mean and the log deviation of `values`."""

    def loss(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = np.exp(-outputs[:, 1].clip(-10, 10))
        z = (values - outputs[:, 0]) * precision
        return z * z / 2 + outputs[:, 1], np.column_stack([-z * precision, 1 - z * z])

    return loss


def fit_network(
    inputs: np.ndarray, loss: Loss, *, n_outputs: int, n_hidden: int, decay: float, rng: np.random.Generator
) -> Network:
    mean, deviation = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float) + 1e-6
    x = ((inputs - mean) / deviation).astype(np.float32)
    n_inputs = x.shape[1]
    shapes = [(n_inputs, n_outputs), (n_inputs, n_hidden), (n_hidden,), (n_hidden, n_outputs), (n_outputs,)]
    edges = np.cumsum([np.prod(shape) for shape in shapes])

    def layers(flat: np.ndarray) -> list[np.ndarray]:
        return [
            part.reshape(shape).astype(np.float32) for part, shape in zip(np.split(flat, edges), shapes, strict=False)
        ]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        direct, inner, inner_bias, outer, bias = layers(flat)
        hidden = np.tanh(x @ inner + inner_bias)
        losses, slope = loss(x @ direct + hidden @ outer + bias)
        back = slope @ outer.T * (1 - hidden * hidden)
        parts = [x.T @ slope, x.T @ back, back.sum(axis=0), hidden.T @ slope, slope.sum(axis=0)]
        gradient = np.concatenate([part.ravel() for part in parts]) / len(x)
        return losses.mean(dtype=float) + decay * flat @ flat / 2, gradient + decay * flat

    start = rng.normal(0, 0.3 / np.sqrt(n_inputs), edges[-1])
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 200})
    direct, inner, inner_bias, outer, bias = layers(found.x)
    direct, inner = direct / deviation[:, None], inner / deviation[:, None]  # so that it takes raw inputs
    return Network(
        *(a.astype(np.float32) for a in (direct, inner, inner_bias - mean @ inner, outer, bias - mean @ direct))
    )
