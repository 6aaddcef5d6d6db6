"""Devices so bad that voices come out alike. Nobody need be named through one, but no stranger may be."""

import numpy as np
import soxr
from scipy import signal

from ggmm_stream.audio import RATE
from ggmm_stream.training import acoustics
from ggmm_stream.training.devices import Device, Effect, fitted, noise_suppressed, stretched


def broken_device(rng: np.random.Generator) -> Device:
    return Device(EFFECTS[rng.integers(len(EFFECTS))], int(rng.integers(2**32)), is_narrowband=rng.random() < 0.4)


def muffled(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _filtered(samples, rng.uniform(800, 3000), "lowpass", rng)


def tinny(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _filtered(samples, rng.uniform(600, 2200), "highpass", rng)


def undersampled(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rate = int(rng.choice([4000, 5333, 5512, 6000, 7350]))
    if (kind := rng.random()) < 0.3:
        return fitted(soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE), len(samples))
    if kind < 0.6:
        return samples[(np.arange(len(samples)) * rate // RATE * RATE // rate).astype(int)]
    return stretched(samples, rate, rng)


def rectified(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.maximum(samples, samples * rng.uniform(-1, 0.3))


def misread(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The wrong sample format: an overflow wraps round, or only the top bit or two are left."""
    scaled = samples * (rng.uniform(0.2, 1) / (samples.std() + 1e-9))
    return [(scaled + 0.5) % 1 - 0.5, np.round(scaled), np.sign(np.round(8 * scaled))][rng.integers(3)]


def modulated(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.4:
        return samples * (1 + rng.uniform(0.3, 1) * rng.standard_normal(len(samples), np.float32))
    carrier = np.sin(2 * np.pi * 10 ** rng.uniform(1.5, 3) / RATE * np.arange(len(samples)))
    return samples * (carrier + rng.uniform(0, 1))


def gated(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return noise_suppressed(samples, rng, shares=(0.7, 0.92))


def whistling(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    tones = acoustics.tones(rng, len(samples))
    return samples + tones * (rng.uniform(0.5, 2) * samples.std() / (tones.std() + 1e-9))


def _filtered(samples: np.ndarray, corner_hz: float, kind: str, rng: np.random.Generator) -> np.ndarray:
    kept = signal.sosfilt(signal.butter(rng.integers(4, 11), corner_hz, kind, fs=RATE, output="sos"), samples)
    return np.asarray(kept + kept.std() * 10 ** rng.uniform(-4, -2) * rng.standard_normal(len(kept)))


EFFECTS: tuple[Effect, ...] = (
    muffled,
    tinny,
    undersampled,
    undersampled,
    rectified,
    misread,
    modulated,
    gated,
    whistling,
)
