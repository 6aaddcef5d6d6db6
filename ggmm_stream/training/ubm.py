"""Trains one band's UBM, then the supervector's metric and the VAD on its statistics, and the channel's LDA."""

import logging
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans2

from ggmm_stream.features.mfcc import Band
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.ubm import SegmentFeatures, Ubm
from ggmm_stream.features.vad import traits
from ggmm_stream.mixture import em
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.training.augmentation import AugmentedCorpus
from ggmm_stream.training.channel import fit_channel
from ggmm_stream.training.corpus import Corpus
from ggmm_stream.training.metric import fit_metric
from ggmm_stream.training.vad import fit_vad, fragments, other_sounds

log = logging.getLogger(__name__)

FRAMES_PER_COMPONENT = 600
LIMITS = em.Limits(shapes=(1.2, 3.0), shape_prior_frames=50, min_deviation=0.1)


def train_background(corpus: Corpus, band: Band, rng: np.random.Generator, n_components: int) -> dict[str, Any]:
    augmented = AugmentedCorpus(corpus, band, rng)
    log.info("%s: fitting %d components", band.name, n_components)
    frames = augmented.frames(n_components * FRAMES_PER_COMPONENT, lambda segment: segment.mfcc(band))
    ubm = Ubm(band, fit_mixture(frames, band, n_components, rng))

    def features(segment: Segment) -> SegmentFeatures:
        return SegmentFeatures(segment, {band: ubm})

    log.info("%s: hearing %d voices at four sites each", band.name, len(corpus.voices))
    statistics, speech = [], []
    for voice in corpus.voices:
        if all(takes := [list(map(features, take)) for take in augmented.takes(voice)]):
            statistics.append([reduce(add, (part.aligned(band)[1] for part in take)) for take in takes])
            speech += [traits(part, band) for take in takes for part in take[:2]]
    metric = fit_metric(statistics, band, rng)

    log.info("%s: learning what is not speech", band.name)
    speech += [traits(features(segment), band) for segment in fragments(augmented)]
    others = [traits(features(segment), band) for segment in other_sounds(augmented)]
    vad = fit_vad(np.array(speech), np.array(others), rng)

    log.info("%s: learning how sites differ", band.name)
    return {"ubm": ubm.mixture, "vad": vad, "metric": metric, "channel": fit_channel(augmented)}


def fit_mixture(frames: np.ndarray, band: Band, n_components: int, rng: np.random.Generator) -> Mixture:
    """Run EM on the coarse features; the fine ones are then fitted within the components so found."""
    coarse = frames[:, : 2 * band.n_coarse]
    deviations = coarse.std(axis=0)
    centres = kmeans2(coarse / deviations, n_components, minit="points", seed=rng)[0] * deviations
    weights = np.full(n_components, 1 / n_components)
    start = Mixture.gaussian(weights, centres, np.tile(0.7 * deviations, (n_components, 1)))
    responsibilities = em.fit(coarse, start, LIMITS, iterations=15).posterior(coarse)[0]
    mixture = Mixture.gaussian(weights, *(np.tile(a, (n_components, 1)) for a in (frames.mean(0), frames.std(0))))
    for _ in range(3):
        mixture = em.maximise(frames, responsibilities, mixture, LIMITS)
    return mixture
