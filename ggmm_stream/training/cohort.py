"""Fits what the network's embeddings are compared with in one band: their whitening, and the cohort."""

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.extractors.base import unit
from ggmm_stream.extractors.network import Backend, Network
from ggmm_stream.extractors.supervector import Rows
from ggmm_stream.features.mfcc import Band
from ggmm_stream.training.acoustics import at_speed
from ggmm_stream.training.augmentation import EXCERPT_S, AugmentedCorpus
from ggmm_stream.training.corpus import Corpus

COHORT_SIZE = 1200
SPEEDS = (0.93, 1.07)  # never 1, so that the cohort holds no real person's voice
WHITENING_POWER, WHITENING_FLOOR = 0.25, 0.05  # a power of 0.5 would whiten in full, and magnify the noise


def fit_backend(corpus: Corpus, network: Network, band: Band, rng: np.random.Generator) -> Backend:
    augmented = AugmentedCorpus(corpus, band, rng)
    voices = [voice for voice in corpus.voices if len(voice.pcm) > (EXCERPT_S - 1) * RATE]
    heard = []
    for number in rng.permutation(len(voices))[:COHORT_SIZE]:
        samples = at_speed(voices[number].excerpt(EXCERPT_S, rng.random()), rng.choice(SPEEDS))
        if segments := augmented.play(samples, int(rng.integers(4))):
            embeddings = [network.hear(each, band) for each in segments]
            heard.append(np.average(embeddings, axis=0, weights=[each.active_s for each in segments]))
    means = np.array(heard, np.float32)
    centre = means.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(means.T))
    whitening = (axes * (variances / variances.mean() + WHITENING_FLOOR) ** -WHITENING_POWER @ axes.T).astype("f4")
    return Backend(centre, Rows.of(whitening), Rows.of(np.array([unit(whitening @ (m - centre)) for m in means])))
