import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import gennorm
from support import voices
from support.scenes import said

from ggmm_stream.features.cepstra import WIDE
from ggmm_stream.scoring.adapted import Adapted
from ggmm_stream.scoring.background import load_model
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.paper import Paper, fit_speaker, paper_features
from ggmm_stream.scoring.speech import speech_in
from ggmm_stream.scoring.voiceprint import RELEVANCE


def evidence(samples):
    return Evidence(speech_in([samples], load_model()))


def enrolments():
    return [evidence(voices.samples(voices.enrolment(voice))) for voice in voices.VOICES]


def test_adapted_scores_match_plain_numpy():
    metric = load_model().backgrounds[WIDE].metric
    directions = metric.directions.levels * metric.directions.steps[:, None].astype(float)

    def vector(speech):
        counts = sum(part.statistics.counts for part in speech.parts)
        moves = (
            sum(part.statistics.gradients for part in speech.parts) * metric.emphasis / (counts[:, None] + RELEVANCE)
        )
        moves = (moves / np.sqrt(np.linalg.norm(moves, axis=1, keepdims=True) + 1e-9)).ravel()
        return moves / np.linalg.norm(moves) - metric.centre

    def inner(a, b):
        return a @ b - (directions @ a) @ metric.damping @ (directions @ b)

    heard, method = evidence(said("john", 0, 6)), Adapted()
    scores = method.scorer([method.model(speech) for speech in enrolments()])(heard)
    a = vector(heard)
    assert_allclose(
        scores, [inner(a, b) / np.sqrt(inner(a, a) * inner(b, b)) for b in map(vector, enrolments())], atol=1e-3
    )
    assert scores.argmax() == voices.VOICES.index("john")


def test_the_papers_running_scores_match_scipy():
    def frames(speech):
        return np.vstack([paper_features(part) for part in speech.parts])

    def mean_log_likelihood(mixture, x):
        densities = gennorm.logpdf(x[:, None], mixture.shapes, mixture.means, mixture.scales).sum(axis=2)
        return logsumexp(densities + np.log(mixture.weights), axis=1).mean()

    heard, everyone = evidence(said("john", 0, 6)), fit_speaker(np.vstack([*map(frames, enrolments())]))
    method = Paper(everyone)
    scores = method.scorer([method.model(speech) for speech in enrolments()])(heard)
    expected = np.array([mean_log_likelihood(fit_speaker(frames(speech)), frames(heard)) for speech in enrolments()])
    assert_allclose(scores, expected - mean_log_likelihood(everyone, frames(heard)), atol=0.03)
    assert scores.argmax() == voices.VOICES.index("john")
