"""Public corpora hold some people under two names. Such a pair would pass for strangers, and spoil a calibration."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ggmm_stream.extractors.base import CosineExtractor
from ggmm_stream.features.mfcc import WIDE
from ggmm_stream.scoring.model import Background
from ggmm_stream.scoring.speech import Speech
from ggmm_stream.training.corpus import Corpus, Voice

SPEECH_S = 10
MOST_PAIRS = 0.005  # the share of pairs that may be joined; a model too weak to tell voices apart would join everyone
MOST_LEFT_OUT = 0.5  # likewise


def unheard_people(corpus: Corpus, background: Background) -> dict[Voice, int]:
    """Return the held-out voices that have no twin among the training voices, each with the number of its person.

    Two names are one person if they are as alike as the two halves of one recording usually are.
    """
    extractors: list[CosineExtractor] = [background.supervectors[WIDE], background.networks[WIDE]]

    def heard(voice: Voice) -> Speech:
        return Speech(background.vad.speech_in([voice.excerpt(SPEECH_S, 0)]))

    def vector(speech: Speech) -> np.ndarray:
        """The product of two is the sum of the extractors' plain cosines."""
        return np.concatenate([(own := speech.embedding(each).vector) / np.linalg.norm(own) for each in extractors])

    held_out, vectors, agreements = [], [], []
    for voice in corpus.held_out:
        if len((speech := heard(voice)).parts) > 1:
            held_out.append(voice)
            vectors.append(vector(speech))
            agreements.append(vector(Speech(speech.parts[::2])) @ vector(Speech(speech.parts[1::2])))
    matrix = np.array(vectors)
    similarities = matrix @ matrix.T
    bar = max(np.median(agreements), np.quantile(similarities[np.triu_indices(len(matrix), 1)], 1 - MOST_PAIRS))
    nearest = np.max([matrix @ vector(speech) for speech in map(heard, corpus.voices) if speech.parts], axis=0)
    has_twin = nearest > max(bar, np.quantile(nearest, 1 - MOST_LEFT_OUT))
    people = connected_components(similarities > bar, directed=False)[1]
    return {voice: person for voice, person in zip(held_out, people, strict=True) if person not in people[has_twin]}
