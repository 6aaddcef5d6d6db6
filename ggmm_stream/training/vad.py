"""Trains the VAD, and makes the sounds that it must learn to ignore."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import soxr
from scipy import optimize, special

from ggmm_stream.audio import RATE
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.vad import Classifier
from ggmm_stream.training import acoustics
from ggmm_stream.training.augmentation import AugmentedCorpus

N_HIDDEN = 16
DECAY = 2e-3
MISSED_SPEECH = 0.004  # the share of training speech that the VAD may reject


def fit_vad(speech: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> Classifier:
    labels = np.arange(len(speech) + len(others)) < len(speech)
    classifier = fit_classifier(np.vstack([speech, others]), labels, N_HIDDEN, DECAY, rng)
    # Losing speech costs a member their turn, while other sounds only cost time, so never demand more than even odds.
    return replace(
        classifier, bias=classifier.bias - np.float32(min(np.quantile(classifier(speech), MISSED_SPEECH), 0))
    )


def fit_classifier(
    inputs: np.ndarray, labels: np.ndarray, n_hidden: int, decay: float, rng: np.random.Generator
) -> Classifier:
    """Return a classifier that gives the log odds of a label."""
    mean, deviation = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float) + 1e-6
    x, signs = ((inputs - mean) / deviation).astype(np.float32), np.where(labels, 1, -1).astype(np.float32)[:, None]
    n_inputs = x.shape[1]
    shapes = [(n_inputs, 1), (n_inputs, n_hidden), (n_hidden,), (n_hidden, 1), (1,)]
    edges = np.cumsum([np.prod(shape) for shape in shapes])

    def layers(flat: np.ndarray) -> list[np.ndarray]:
        return [part.reshape(s).astype(np.float32) for part, s in zip(np.split(flat, edges[:-1]), shapes, strict=True)]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        direct, inner, inner_bias, outer, bias = layers(flat)
        hidden = np.tanh(x @ inner + inner_bias)
        wrongness = -signs * (x @ direct + hidden @ outer + bias)
        slope = -signs * special.expit(wrongness)
        back = slope @ outer.T * (1 - hidden * hidden)
        parts = [x.T @ slope, x.T @ back, back.sum(axis=0), hidden.T @ slope, slope.sum(axis=0)]
        gradient = np.concatenate([part.ravel() for part in parts]) / len(x)
        return np.logaddexp(0, wrongness).mean(dtype=float) + decay * flat @ flat / 2, gradient + decay * flat

    start = rng.normal(0, 0.3 / np.sqrt(n_inputs), edges[-1])
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 200})
    direct, inner, inner_bias, outer, bias = layers(found.x)
    direct, inner = direct / deviation[:, None], inner / deviation[:, None]  # so that it takes raw inputs
    raw = (direct, inner, inner_bias - mean @ inner, outer, bias - mean @ direct)
    return Classifier(*(layer.astype(np.float32) for layer in raw))


def fragments(corpus: AugmentedCorpus) -> Iterator[Segment]:
    """Yield single words and phrases amid quiet."""
    rng = corpus.rng
    for voice in corpus.voices * 2:
        words = voice.excerpt(rng.uniform(0.4, 1.5), rng.random())
        yield from corpus.play(np.pad(words, (0, 2 * RATE - len(words))), int(rng.integers(3)))


def other_sounds(corpus: AugmentedCorpus) -> Iterator[Segment]:
    """Yield recorded sounds at many speeds, bursts of noise, and chimes."""
    rng, length = corpus.rng, 4 * RATE
    for _ in range(2 * len(corpus.voices)):
        if (kind := rng.random()) < 0.8:
            speed = 2 ** rng.uniform(-0.6, 0.4)
            sound = soxr.resample(corpus.augmenter.sound(length), RATE * speed, RATE, "LQ")
        elif kind < 0.87:
            sound = acoustics.coloured_noise(rng, length) * _strikes(rng, length)
        else:
            sound = _chimes(rng, length)
        yield from corpus.play(sound, rng.choice([0, 0, 1, 2]))


def _strikes(rng: np.random.Generator, length: int) -> np.ndarray:
    since = (np.arange(length) + rng.integers(RATE)) % int(rng.uniform(0.2, 2) * RATE) / RATE
    return np.exp(-since * 10 ** rng.uniform(0, 1.5)).astype(np.float32)


def _chimes(rng: np.random.Generator, length: int) -> np.ndarray:
    notes = np.repeat(2 ** rng.uniform(6.5, 11, 16), int(rng.uniform(0.25, 1) * RATE))[:length]
    partials = np.arange(1, rng.integers(2, 9)) ** rng.choice([1, 1.3])
    tones = rng.random(len(partials)) @ np.sin(np.outer(partials, np.cumsum(notes) * 2 * np.pi / RATE))
    return (0.1 * tones * _strikes(rng, length)).astype(np.float32)
