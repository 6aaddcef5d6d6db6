import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, special, stats
from support import voices

from ggmm_stream.extractors import paper
from ggmm_stream.features.mfcc import BANDS
from ggmm_stream.features.segmenter import segments_of

pytestmark = pytest.mark.parametrize("band", BANDS, ids=lambda band: band.name)


def heard(path, count, gain=1):
    return segments_of(gain * voices.samples(path))[:count]


def frames_of(parts, band):
    return np.vstack([paper.paper_features(part, band) for part in parts])


def test_features_are_plain_cepstra_and_deltas_at_any_level(band):
    (part,), (quiet,) = (heard(voices.speech("john"), 1, gain) for gain in (1, 0.1))
    energies, active = part.energies[:, band.filters].astype(float), part.active
    cepstra = fft.dct(np.log(energies / energies[active].mean() + paper.FLOOR), norm="ortho")[:, : paper.N_CEPSTRA]
    coarse, fine = np.hsplit(cepstra, [paper.N_DELTAS])
    padded = np.pad(coarse, ((2, 2), (0, 0)), "edge")
    deltas = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    assert_allclose(paper.paper_features(part, band), np.hstack([coarse, deltas, fine])[active], atol=1e-3)
    assert_allclose(paper.paper_features(quiet, band), paper.paper_features(part, band), atol=0.1)


def test_a_running_score_is_the_mean_log_likelihood_ratio_and_finds_the_speaker(band):
    enrolments = [heard(voices.enrolment(voice), 5) for voice in voices.VOICES]
    mixtures = [paper.fit_speaker(frames_of(parts, band)) for parts in enrolments]
    method = paper.PaperExtractor(band, paper.fit_speaker(np.vstack([frames_of(parts, band) for parts in enrolments])))

    def embedding(parts):
        return [paper.Frames(paper.paper_features(part, band)) for part in parts]

    scorer = method.scorer([method.speaker_model(embedding(parts)) for parts in enrolments])

    def reference(mixture, frames):
        logs = stats.gennorm.logpdf(frames[:, None], mixture.shapes, mixture.means, mixture.scales).sum(axis=2)
        return special.logsumexp(logs + np.log(mixture.weights), axis=1).mean()

    for place, voice in enumerate(voices.VOICES):
        parts = heard(voices.speech(voice), 2)
        for so_far in (parts[:1], parts):
            frames, scores = frames_of(so_far, band), scorer(embedding(so_far))
            assert_allclose(
                scores, [reference(m, frames) - reference(method.everyone, frames) for m in mixtures], atol=0.01
            )
            assert scores.argmax() == place
