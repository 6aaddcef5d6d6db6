"""The built-in network: a small x-vector network, which is a few matrix products. One serves both bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ggmm_stream.extractors.base import Arrays, CosineExtractor, Scorer, unit
from ggmm_stream.extractors.supervector import Rows
from ggmm_stream.features.mel import CENTRES_HZ, N_FILTERS
from ggmm_stream.features.mfcc import Band
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.jit import kernel

WEIGHT = 1.0
STRIDE = 3  # frames in a step; all layers work in steps
PATCH_FRAMES, PATCH_FILTERS, PATCH_HOP = 7, 8, 4  # the first layer sees such patches, with one set of weights
FILTER_FLOOR = 10**-3.5  # under each filter's mean energy, and
OVERALL_FLOOR = 10**-5.5  # under the mean of all. They bound the input, and with it every layer
VARIANCE_FLOOR = 1e-3
N_NEAREST = 10  # voices of the cohort that say how common a kind of voice is
WARPS, WARPED_SEGMENTS = (0.78, 1.28), 3  # a spectrum that is stretched so much is another voice's


def network_input(energies: np.ndarray, filters: slice) -> np.ndarray:
    """Return log energies less their mean over the loud frames, which cancels the level and the microphone.

    Filters outside the band are 0.
    """
    heard, inputs = energies[:, filters], np.zeros((len(energies), N_FILTERS), np.float32)
    means = np.full(len(heard), 1 / len(heard), np.float32) @ heard
    logs = np.log(heard + (FILTER_FLOOR * means + OVERALL_FLOOR * means.mean()))
    loudness = logs @ np.ones(logs.shape[1], np.float32)
    loud = (loudness >= min(loudness.mean(), loudness.max())).astype(np.float32)  # a mean may round up past them all
    inputs[:, filters] = logs - loud @ logs / loud.sum()
    return inputs


class Layer:
    def __init__(self, weights: Arrays, bias: np.ndarray) -> None:
        self._weights, self._bias = np.ascontiguousarray(Rows(**weights).floats().T), bias

    def __call__(self, x: np.ndarray) -> np.ndarray:
        product = x @ self._weights
        product += self._bias
        return product


class Network:
    """`training/distillation/student.py` has the same layers in PyTorch."""

    def __init__(self, stored: Arrays) -> None:
        names = ("patches", "first", "second", "context", "residual", "narrow", "wide", "output")
        self._layers = [Layer(**stored[name]) for name in names]

    def hear(self, segment: Segment, band: Band, warp: float = 1.0) -> np.ndarray:
        energies = segment.energies[segment.span]
        return self(network_input(energies if warp == 1 else energies @ _warping(warp), band.filters))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the embedding of `network_input`, with length 1."""
        patches, first, second, context, residual, narrow, wide, output = self._layers
        x = _patches(inputs)
        x = _relu(first(_relu(patches(x.reshape(-1, x.shape[2]))).reshape(len(x), -1)))
        x = _relu(second(_with_neighbours(x)))
        average = np.full(len(x), 1 / len(x), np.float32)
        x += _relu(residual(_with_neighbours(x)) + context(average @ x))
        x = _relu(wide(_relu(narrow(x))))
        means = average @ x
        deviations = np.sqrt(np.maximum(average @ (x * x) - means * means, 0) + VARIANCE_FLOOR)
        return unit(output(np.concatenate([means, deviations])))


@dataclass(frozen=True, eq=False)
class Backend:
    """What one band's embeddings are measured against."""

    centre: np.ndarray
    whitening: Rows  # plays down the directions in which whole groups differ, such as sex and age
    cohort: Rows  # whitened embeddings of many voices

    @classmethod
    def of(cls, stored: Arrays) -> "Backend":
        return cls(stored["centre"], Rows(**stored["whitening"]), Rows(**stored["cohort"]))


@dataclass(frozen=True, eq=False)
class Embedding:
    vector: np.ndarray
    cohort: Rows

    @cached_property
    def commonness(self) -> float:
        """Its mean cosine with the nearest voices of the cohort."""
        return float(np.partition(self.cohort.dot(self.vector), -N_NEAREST)[-N_NEAREST:].sum()) / N_NEAREST


@dataclass(frozen=True, eq=False)
class NetworkExtractor(CosineExtractor):
    """Its score is a cosine less the two sides' commonness, since it means little that two common voices are alike.

    That is adaptive symmetric score normalisation (AS-norm), by the mean alone.
    """

    name, weight = "network", WEIGHT

    band: Band
    network: Network
    backend: Backend

    def statistics(self, features: SegmentFeatures) -> np.ndarray:
        return self._heard(features.segment)

    def embedding(self, statistics: np.ndarray) -> Embedding:
        return Embedding(unit(statistics), self.backend.cohort)

    def cosine(self, a: Embedding, b: Embedding) -> float:
        return float(a.vector @ b.vector)

    def warning_signs(self, parts: Sequence[SegmentFeatures], embedding: Embedding) -> list[float]:
        """An unfamiliar sound has no near voices in the cohort. What outlasts a warp belongs to the device."""
        sample = [part.segment for part in parts[:: -(-len(parts) // WARPED_SEGMENTS)]]
        warped = [unit(np.sum([self._heard(segment, warp) for segment in sample], axis=0)) for warp in WARPS]
        return [embedding.commonness, float(np.mean(warped, axis=0) @ embedding.vector)]

    def speaker_model(self, embedding: Embedding) -> Arrays:
        return {"vector": embedding.vector, "commonness": embedding.commonness}

    def recall(self, model: Arrays) -> Embedding:
        return self.embedding(model["vector"])

    def scorer(self, models: Sequence[Arrays]) -> Scorer:
        vectors, commonness = (np.array([m[key] for m in models], np.float32) for key in ("vector", "commonness"))
        return lambda heard: vectors @ heard.vector - (commonness + heard.commonness) / 2

    def _heard(self, segment: Segment, warp: float = 1.0) -> np.ndarray:
        vector = self.network.hear(segment, self.band, warp) - self.backend.centre
        return unit(self.backend.whitening.dot(vector)) * np.float32(segment.active_s)


@cache
def _warping(warp: float) -> np.ndarray:
    """Return the matrix that gives each filter the energy at `warp` times its frequency."""
    return np.array([np.interp(CENTRES_HZ * warp, CENTRES_HZ, row) for row in np.eye(N_FILTERS)], np.float32)


def _relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0, out=x)


def _with_neighbours(x: np.ndarray) -> np.ndarray:
    """Lay each step beside the one before and the one after, which makes a convolution one matrix product."""
    stacked = np.zeros((len(x), 3, x.shape[1]), np.float32)
    stacked[1:, 0], stacked[:, 1], stacked[:-1, 2] = x[:-1], x, x[1:]
    return stacked.reshape(len(x), -1)


@kernel
def _patches(inputs: np.ndarray) -> np.ndarray:
    """Return (steps, places along the filters, the values of one patch). Beyond the ends, the input is 0."""
    n_steps, n_places = len(inputs) // STRIDE, (inputs.shape[1] - PATCH_FILTERS) // PATCH_HOP + 1
    patches = np.zeros((n_steps, n_places, PATCH_FRAMES * PATCH_FILTERS), np.float32)
    for step in range(n_steps):
        for row in range(PATCH_FRAMES):
            t = step * STRIDE + row - (PATCH_FRAMES - STRIDE) // 2
            if 0 <= t < len(inputs):
                for place in range(n_places):
                    for column in range(PATCH_FILTERS):
                        patches[step, place, row * PATCH_FILTERS + column] = inputs[t, place * PATCH_HOP + column]
    return patches
