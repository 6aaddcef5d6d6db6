"""How speech was recorded, whoever spoke: the room, the microphone and the noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ggmm_stream.extractors.base import Arrays, Extractor, Scorer, unit
from ggmm_stream.features.mel import cosines
from ggmm_stream.features.mfcc import Band
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.ubm import SegmentFeatures

N_CEPSTRA = 24
FLOOR = 1e-7  # of the mean energy


class Channel(NamedTuple):
    vector: np.ndarray  # of length 1. Two recordings from one site have a cosine of about 0.6
    noise: float  # see `Segment.relative_noise`


def long_term_cepstra(segment: Segment, band: Band) -> np.ndarray:
    """Return the cepstra of the noise floor, and then those of the speech's mean spectrum."""
    spectra = np.array([segment.noise[band.filters], segment.spectrum[band.filters]])
    return (np.log(spectra / spectra[1].mean() + np.float32(FLOOR)) @ cosines(spectra.shape[1], 0, N_CEPSTRA)).ravel()


@dataclass(frozen=True, eq=False)
class ChannelExtractor(Extractor):
    """Its score says whether two recordings were made alike. It is no part of a voice's score."""

    name, weight = "channel", 0.0

    band: Band
    centre: np.ndarray
    projection: np.ndarray  # on to the directions in which sites differ more than the people at one site do

    def statistics(self, features: SegmentFeatures) -> np.ndarray:
        segment = features.segment
        extras = [segment.relative_noise(self.band), 1]
        return np.concatenate([long_term_cepstra(segment, self.band), extras], dtype=np.float32) * segment.active_s

    def embedding(self, statistics: np.ndarray) -> Channel:
        means = statistics / statistics[-1]
        return Channel(unit((means[:-2] - self.centre) @ self.projection), float(means[-2]))

    def speaker_model(self, embedding: Channel) -> Arrays:
        return embedding._asdict()

    def recall(self, model: Arrays) -> Channel:
        return Channel(**model)

    def scorer(self, models: Sequence[Arrays]) -> Scorer:
        vectors = np.array([model["vector"] for model in models])
        return lambda heard: vectors @ heard.vector
