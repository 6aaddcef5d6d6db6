"""Finds the directions in which recordings from different sites differ, by linear discriminant analysis (LDA)."""

import numpy as np
from scipy import linalg

from ggmm_stream.extractors.base import Arrays
from ggmm_stream.extractors.channel import long_term_cepstra
from ggmm_stream.features.mfcc import TELEPHONE
from ggmm_stream.features.segmenter import segments_of
from ggmm_stream.features.vad import MIN_SOUND_S
from ggmm_stream.training.augmentation import AugmentedCorpus

MOST_SITES, PEOPLE, SPEECH_S = 900, 3, 6
N_DIRECTIONS = 32
SHRINKAGE = 0.05
EVENNESS = 0.15  # plays down the strongest directions, such as the level of noise, which many sites share


def fit_channel(augmented: AugmentedCorpus) -> Arrays:
    band, rng = augmented.band, augmented.rng
    voices = [voice for voice in augmented.voices if voice.seconds >= SPEECH_S]
    everything, deviations = [], []
    for number in range(min(len(voices), MOST_SITES)):
        place, heard = augmented.augmenter.place(number, lines=band is TELEPHONE), []
        for index in rng.integers(len(voices), size=PEOPLE):
            samples = place.hear(voices[index].excerpt(SPEECH_S, rng.random()), rng)
            if segments := [segment for segment in segments_of(samples) if segment.active_s >= MIN_SOUND_S]:
                cepstra = [long_term_cepstra(segment, band) for segment in segments]
                heard.append(np.average(cepstra, axis=0, weights=[segment.active_s for segment in segments]))
        everything += heard
        if place.site and len(heard) == PEOPLE:
            deviations += list(heard - np.mean(heard, axis=0))
    total, within = np.cov(everything, rowvar=False), np.cov(deviations, rowvar=False) * PEOPLE / (PEOPLE - 1)
    ratios, axes = linalg.eigh(total, within + SHRINKAGE * np.diag(total.diagonal()))
    projection = axes[:, -N_DIRECTIONS:] * ratios[-N_DIRECTIONS:] ** -EVENNESS
    return {"centre": np.mean(everything, axis=0, dtype=np.float32), "projection": projection.astype(np.float32)}
