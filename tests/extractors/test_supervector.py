import numpy as np
from numpy.testing import assert_allclose
from support import voices
from support.scenes import model, said, speech_of

from ggmm_stream.extractors.supervector import RELEVANCE
from ggmm_stream.features.mfcc import WIDE


def test_scores_match_plain_numpy():
    extractor = model().supervectors[WIDE]
    metric, directions = extractor.metric, extractor.metric.directions.floats().astype(float)

    def vector(speech):
        statistics = [part.aligned(WIDE)[1] for part in speech.parts]
        counts, gradients = sum(s.counts for s in statistics), sum(s.gradients for s in statistics)
        moves = gradients * metric.emphasis / (counts[:, None] + RELEVANCE)
        moves = (moves / np.sqrt(np.linalg.norm(moves, axis=1, keepdims=True) + 1e-9)).ravel()
        return moves / np.linalg.norm(moves) - metric.centre

    def inner(a, b):
        return a @ b - (directions @ a) @ metric.damping @ (directions @ b)

    heard = speech_of(said("john", 0, 6))
    enrolments = [speech_of(voices.samples(voices.enrolment(voice))) for voice in voices.VOICES]
    scorer = extractor.scorer([extractor.speaker_model(speech.embedding(extractor)) for speech in enrolments])
    scores, a = scorer(heard.embedding(extractor)), vector(heard)
    expected = [inner(a, b) / np.sqrt(inner(a, a) * inner(b, b)) for b in map(vector, enrolments)]
    assert_allclose(scores, expected, atol=1e-3)
    assert scores.argmax() == voices.VOICES.index("john")
