"""Batches of spoilt speech, with the teacher's view of the same speech clean.

Rooms and devices need the waveform, which is slow, so each rendering is kept for a while and cropped several times.
Noise is added to the mel energies, afresh for every crop.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.extractors.network import STRIDE, network_input
from ggmm_stream.features.mel import HOP, N_FILTERS, MelStream, cosines
from ggmm_stream.features.mfcc import TELEPHONE, WIDE
from ggmm_stream.training import acoustics
from ggmm_stream.training.acoustics import at_speed
from ggmm_stream.training.augmentation import Augmenter
from ggmm_stream.training.broken_devices import broken_device
from ggmm_stream.training.devices import random_device
from ggmm_stream.training.distillation.targets import BLOCK, BLOCK_SAMPLES, SPEEDS, Targets

GROUP = 4  # people who share a site
RENDERED_BLOCKS = 8  # of each person: about 4 s
CROP_BLOCKS = (2, 3, 3, 4, 4, 4)  # a batch's crops are 1 to 2 s long
CROPS_PER_RENDERING = 8
KEPT_RENDERINGS = 4000
NOISE_S = 4
FRESH_NOISES = 0.005  # for each example
LOCAL_WEIGHT = 0.8  # of the speech around a crop in its target, against all of that person's speech

DISTANT, NARROWBAND, NOISY, BROKEN = 0.68, 0.2, 0.75, 0.07  # shares of the sites


@dataclass(frozen=True, eq=False)
class Batch:
    """Each run of GROUP examples shares a site."""

    inputs: np.ndarray  # (examples, frames, filters)
    people: np.ndarray  # (examples,)
    embeddings: np.ndarray  # (examples, N_EMBEDDING)
    frames: np.ndarray  # (examples, steps, N_FRAME_TARGETS)


@dataclass(frozen=True, eq=False)
class Rendering:
    people: np.ndarray
    first_blocks: list[int]  # among the targets
    energies: list[np.ndarray]  # of a waveform with unit variance
    is_narrowband: bool


class Examples:
    def __init__(self, augmenter: Augmenter, targets: Targets) -> None:
        self._augmenter, self._targets, self._rng = augmenter, targets, augmenter.rng
        lengths = np.diff(targets.edges)
        weights = np.sqrt(lengths) * (lengths > max(CROP_BLOCKS))  # a long recording has more to teach
        self._shares = np.cumsum(weights / weights.sum())
        count = min(len(lengths) // GROUP, KEPT_RENDERINGS)
        self._noises = deque((self._noise() for _ in range(count // 4)), maxlen=count)
        self._renderings = deque((self._render() for _ in range(count // 4)), maxlen=count)

    def batch(self, size: int) -> Batch:
        rng, n_groups = self._rng, size // GROUP
        self._renderings.extend(self._render() for _ in range(-(-n_groups // CROPS_PER_RENDERING)))
        if rng.random() < size * FRESH_NOISES:
            self._noises.append(self._noise())
        n_steps, inputs, people, first_steps = BLOCK * rng.choice(CROP_BLOCKS), [], [], []
        for index in rng.integers(len(self._renderings), size=n_groups):
            rendering = self._renderings[index]
            # The band is judged from the signal, and that can go wrong either way.
            band = TELEPHONE if rng.random() < (0.8 if rendering.is_narrowband else 0.1) else WIDE
            noise = self._noises[rng.integers(len(self._noises))] * self._noise_gains()
            for first_block, energies in zip(rendering.first_blocks, rendering.energies, strict=True):
                step = rng.integers(len(energies) // STRIDE - n_steps + 1)
                crop = energies[step * STRIDE :][: n_steps * STRIDE]
                noisy = crop + noise[rng.integers(len(noise) - len(crop)) :][: len(crop)]
                inputs.append(network_input(noisy, band.filters))
                first_steps.append(first_block * BLOCK + step)
            people += list(rendering.people)
        steps, targets = np.add.outer(first_steps, np.arange(n_steps)), self._targets
        embeddings = targets.people[people] + LOCAL_WEIGHT * targets.local[steps[:, n_steps // 2] // BLOCK]
        return Batch(np.stack(inputs), np.array(people), embeddings, targets.frames[steps])

    def _render(self) -> Rendering:
        """The people speak one after another, so that a codec is opened once."""
        rng, edges = self._rng, self._targets.edges
        people, first_blocks, excerpts = np.searchsorted(self._shares, rng.random(GROUP) * self._shares[-1]), [], []
        for person in people:
            available = edges[person + 1] - edges[person]
            count = min(available, RENDERED_BLOCKS)
            first = rng.integers(available - count + 1)
            first_blocks.append(edges[person] + first)
            excerpts.append(self._excerpt(person, first * BLOCK_SAMPLES, count * BLOCK_SAMPLES))
        samples = np.concatenate(excerpts)
        if rng.random() < DISTANT:
            samples = acoustics.convolve(samples, self._augmenter.response(distant=True))
        is_broken = rng.random() < BROKEN
        device = broken_device(rng) if is_broken else random_device(rng, narrowband=rng.random() < NARROWBAND)
        energies = _energies(device(samples))
        ends = np.cumsum([len(excerpt) // HOP for excerpt in excerpts])
        return Rendering(people, first_blocks, np.split(energies, ends[:-1]), device.is_narrowband)

    def _excerpt(self, person: int, start: int, length: int) -> np.ndarray:
        voice, speed = self._augmenter.corpus.voices[person // len(SPEEDS)], SPEEDS[person % len(SPEEDS)]
        samples = at_speed(voice.pcm[round(start * speed) :][: int(length * speed) + HOP].astype(np.float32), speed)
        return samples[:length] / (samples.std() + 1e-6)

    def _noise(self) -> np.ndarray:
        speed = 2 ** self._rng.uniform(-0.2, 0.4)
        return _energies(at_speed(self._augmenter.noise(NOISE_S * 1.4), speed)[: NOISE_S * RATE])

    def _noise_gains(self) -> np.ndarray:
        """Return a level for the noise in each filter. A microphone's colour is left out: the input cancels it."""
        rng = self._rng
        snr_db = rng.uniform(5, 32) if rng.random() < NOISY else 70
        colour_db = cosines(N_FILTERS, 1, 7) @ (rng.normal(0, 20, 6) / np.arange(1, 7))
        return (10 ** ((colour_db - snr_db) / 10)).astype(np.float32)


def _energies(samples: np.ndarray) -> np.ndarray:
    return MelStream().push(samples / (samples.std() + np.float32(1e-9)))
