"""Trains one band's background: the mixture, then the metric and the speech detector on its statistics."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import soxr
from scipy.cluster.vq import kmeans2

from ggmm_stream.audio import RATE, channels
from ggmm_stream.features.cepstra import TELEPHONE, Band
from ggmm_stream.features.front_end import Window, windows_of
from ggmm_stream.mixture import em
from ggmm_stream.mixture.density import Mixture
from ggmm_stream.mixture.statistics import Aligner
from ggmm_stream.recognition.background import Background, aligner_for
from ggmm_stream.recognition.network import Network
from ggmm_stream.recognition.speech import MIN_SOUND_S, traits
from ggmm_stream.training.corpus import Corpus, Voice
from ggmm_stream.training.metric import fit_metric
from ggmm_stream.training.regression import fit_network, logistic_loss

log = logging.getLogger(__name__)

N_COMPONENTS = 256
FRAMES_PER_COMPONENT = 600
LIMITS = em.Limits(shapes=(1.2, 3.0), shape_prior_frames=50, min_deviation=0.1)
EXCERPT_S = 8
MISSED_SPEECH = 0.004  # the share of training speech that the detector may reject


@dataclass
class Studio:
    """Plays sounds through simulated sites and analyses them in one band."""

    corpus: Corpus
    band: Band
    rng: np.random.Generator

    def __post_init__(self) -> None:
        count = max(len(self.corpus.voices) // 4, 10)
        self._sites = [[self.corpus.site(self.rng, distant=d) for _ in range(count)] for d in (False, True)]

    def play(self, samples: np.ndarray, take: int) -> list[Window]:
        """Take 0 is the recording as it is, 1 is through another microphone, and later ones are across rooms."""
        if take:
            sites = self._sites[1 if take > 1 else 0]
            samples = sites[self.rng.integers(len(sites))].hear(samples, self.rng)
        if self.band is TELEPHONE and self.rng.random() < 0.8:  # wideband audio is scored in this band too
            samples = channels.through_line(samples, self.rng)
        return [window for window in windows_of(samples) if window.active_s >= MIN_SOUND_S]

    def takes(self, voice: Voice) -> list[list[Window]]:
        """Return four hearings of one voice, with other words where there are enough."""
        return [self.play(voice.excerpt(EXCERPT_S, place), take) for take, place in enumerate((0, 1, 1 / 3, 2 / 3))]

    def fragments(self) -> Iterator[Window]:
        """Yield single words and phrases amid quiet."""
        for voice in self.corpus.voices * 2:
            words = voice.excerpt(self.rng.uniform(0.4, 1.5), self.rng.random())
            yield from self.play(np.pad(words, (0, 2 * RATE - len(words))), self.rng.integers(3))

    def other_sounds(self) -> Iterator[Window]:
        """Yield recorded sounds at many speeds, bursts of noise, and chimes."""
        for _ in range(2 * len(self.corpus.voices)):
            kind, length = self.rng.random(), 4 * RATE
            if kind < 0.8:
                speed = 2 ** self.rng.uniform(-0.6, 0.4)
                sound = soxr.resample(self.corpus.sound(self.rng, length), RATE * speed, RATE, "LQ")
            elif kind < 0.87:
                sound = channels.coloured_noise(self.rng, length) * _strikes(self.rng, length)
            else:
                sound = _chimes(self.rng, length)
            yield from self.play(sound, self.rng.choice([0, 0, 1, 2]))


def _strikes(rng: np.random.Generator, length: int) -> np.ndarray:
    since = (np.arange(length) + rng.integers(RATE)) % int(rng.uniform(0.2, 2) * RATE) / RATE
    return np.exp(-since * 10 ** rng.uniform(0, 1.5)).astype(np.float32)


def _chimes(rng: np.random.Generator, length: int) -> np.ndarray:
    notes = np.repeat(2 ** rng.uniform(6.5, 11, 16), int(rng.uniform(0.25, 1) * RATE))[:length]
    partials = np.arange(1, rng.integers(2, 9)) ** rng.choice([1, 1.3])
    tones = rng.random(len(partials)) @ np.sin(np.outer(partials, np.cumsum(notes) * 2 * np.pi / RATE))
    return (0.1 * tones * _strikes(rng, length)).astype(np.float32)


def train_background(corpus: Corpus, band: Band, rng: np.random.Generator, n_components: int) -> Background:
    studio = Studio(corpus, band, rng)
    log.info("%s: fitting %d components", band.name, n_components)
    mixture = fit_mixture(sample_frames(studio, n_components * FRAMES_PER_COMPONENT), band, n_components, rng)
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
    speech += [_measure(window, band, align)[1] for window in studio.fragments()]
    others = [_measure(window, band, align)[1] for window in studio.other_sounds()]
    return Background(band, mixture, fit_detector(np.array(speech), np.array(others), rng), metric)


def sample_frames(studio: Studio, count: int) -> np.ndarray:
    """Return about `count` frames, as many from each voice."""
    voices, rng = studio.corpus.voices, studio.rng
    heard = (studio.play(voice.excerpt(4, rng.random()), rng.integers(4)) for voice in voices)
    frames = (np.vstack([window.features(studio.band) for window in windows]) for windows in heard if windows)
    return np.vstack([rng.permutation(own)[: -(-count // len(voices))] for own in frames])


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


def fit_detector(speech: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> Network:
    labels = np.arange(len(speech) + len(others)) < len(speech)
    network = fit_network(
        np.vstack([speech, others]), logistic_loss(labels), n_outputs=1, n_hidden=16, decay=2e-3, rng=rng
    )
    # Losing speech costs a member their turn, while other sounds only cost time, so never demand more than even odds.
    return replace(network, bias=network.bias - np.float32(min(np.quantile(network(speech), MISSED_SPEECH), 0)))


def _measure(window: Window, band: Band, align: Aligner) -> tuple:
    frames = window.features(band)
    statistics = align(frames)
    return statistics, traits(window, band, frames, statistics)
