"""Trains one band's background: the mixture, then the metric and the speech detector on its statistics."""

import logging

import numpy as np
from scipy.cluster.vq import kmeans2

from ggmm_stream.features.cepstra import Band
from ggmm_stream.features.front_end import Window
from ggmm_stream.mixture import em
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.statistics import Aligner, Statistics
from ggmm_stream.scoring.background import Background, aligner_for
from ggmm_stream.scoring.speech import traits
from ggmm_stream.training.corpus import Corpus
from ggmm_stream.training.detector import fit_detector, fragments, other_sounds
from ggmm_stream.training.metric import fit_metric
from ggmm_stream.training.studio import Studio

log = logging.getLogger(__name__)

FRAMES_PER_COMPONENT = 600
LIMITS = em.Limits(shapes=(1.2, 3.0), shape_prior_frames=50, min_deviation=0.1)


def train_background(corpus: Corpus, band: Band, rng: np.random.Generator, n_components: int) -> Background:
    studio = Studio(corpus, band, rng)
    log.info("%s: fitting %d components", band.name, n_components)
    frames = studio.frames(n_components * FRAMES_PER_COMPONENT, lambda window: window.features(band))
    mixture = fit_mixture(frames, band, n_components, rng)
    align = aligner_for(mixture, band)

    log.info("%s: hearing %d voices at four sites each", band.name, len(corpus.voices))
    statistics, speech = [], []
    for voice in corpus.voices:
        if all(takes := studio.takes(voice)):
            measured = [[_measure(window, band, align) for window in take] for take in takes]
            statistics.append([sum((m[0] for m in take[1:]), take[0][0]) for take in measured])
            speech += [m[1] for take in measured for m in take[:2]]
    metric = fit_metric(statistics, band, rng)

    log.info("%s: learning what is not speech", band.name)
    speech += [_measure(window, band, align)[1] for window in fragments(studio)]
    others = [_measure(window, band, align)[1] for window in other_sounds(studio)]
    return Background(band, mixture, fit_detector(np.array(speech), np.array(others), rng), metric)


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


def _measure(window: Window, band: Band, align: Aligner) -> tuple[Statistics, np.ndarray]:
    frames = window.features(band)
    statistics = align(frames)
    return statistics, traits(window, band, frames, statistics)
