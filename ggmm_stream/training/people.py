"""Public corpora hold some people under two names. Such a pair would pass for strangers, and spoil a calibration."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ggmm_stream.features.mfcc import WIDE
from ggmm_stream.scoring.model import Background
from ggmm_stream.scoring.speech import Speech
from ggmm_stream.training.corpus import Corpus, Voice

SPEECH_S = 10
# Two names are one person if their supervectors are this much more alike than the halves of a recording usually are,
# which takes the same microphone too. A looser test would also remove the merely similar voices that set a threshold.
ONE_PERSON = 1.3
MOST_PAIRS = 0.005  # the share of pairs that may be joined; a model too weak to tell voices apart would join everyone
MOST_LEFT_OUT = 0.5  # likewise


def unheard_people(corpus: Corpus, background: Background) -> dict[Voice, int]:
    """Return the held-out voices that have no twin among the training voices, each with the number of its person."""
    extractor = background.supervectors[WIDE]

    def heard(voice: Voice) -> Speech:
        return Speech(background.vad.speech_in([voice.excerpt(SPEECH_S, 0)]))

    held_out, embeddings, agreements = [], [], []
    for voice in corpus.held_out:
        if len((speech := heard(voice)).parts) > 1:
            held_out.append(voice)
            embeddings.append(speech.embedding(extractor))
            agreements.append(extractor.cosine(*(Speech(speech.parts[n::2]).embedding(extractor) for n in (0, 1))))
    score = extractor.scorer([extractor.speaker_model(embedding) for embedding in embeddings])
    cosines = np.array([score(embedding) for embedding in embeddings])
    bar = max(
        ONE_PERSON * np.median(agreements), np.quantile(cosines[np.triu_indices(len(cosines), 1)], 1 - MOST_PAIRS)
    )
    nearest = np.max(
        [score(speech.embedding(extractor)) for speech in map(heard, corpus.voices) if speech.parts], axis=0
    )
    has_twin = nearest > max(bar, np.quantile(nearest, 1 - MOST_LEFT_OUT))
    people = connected_components(cosines > bar, directed=False)[1]
    return {voice: person for voice, person in zip(held_out, people, strict=True) if person not in people[has_twin]}
