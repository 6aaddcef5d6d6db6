import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal
from support import programs, voices
from support.scenes import RATE, disguised, model, said, speech_of

from ggmm_stream.extractors.network import Network, network_input
from ggmm_stream.features.mel import N_FILTERS, MelStream
from ggmm_stream.features.mfcc import BANDS, WIDE
from ggmm_stream.scoring.model_files import ModelFiles


@pytest.fixture(scope="module")
def network():
    return Network(ModelFiles().read("network")["layers"])


def embedding(network, samples, band=WIDE):
    return network(network_input(MelStream().push(samples.astype(np.float32)), band.filters))


@pytest.mark.parametrize("band", BANDS, ids=lambda band: band.name)
@pytest.mark.parametrize("seconds", [0.25, 1.01, 2, 10])
def test_the_shipped_weights_give_what_they_give_in_pytorch(network, band, seconds):
    torch = programs.pytorch()
    from ggmm_stream.training.distillation.student import Student

    student, inputs = Student(), network_input(MelStream().push(said("john", 1, seconds)), band.filters)
    student.load(ModelFiles().read("network")["layers"])
    with torch.no_grad():
        expected = torch.nn.functional.normalize(student(torch.from_numpy(inputs)[None])[0])[0]
    assert_allclose(network(inputs), expected, atol=1e-4)


def test_its_normalised_scores_match_plain_numpy_and_tell_the_voices_apart():
    extractor = model().fusions[WIDE].extractors[1]
    enrolled = [speech_of(voices.samples(voices.enrolment(voice))).embedding(extractor) for voice in voices.VOICES]
    score, cohort = extractor.scorer([*map(extractor.speaker_model, enrolled)]), extractor.backend.cohort.floats()

    def commonness(vector):
        return np.sort(cohort @ vector)[-10:].mean()

    for place, voice in enumerate(voices.VOICES):
        heard = speech_of(said(voice, 0, 4)).embedding(extractor)
        expected = [a.vector @ heard.vector - (commonness(a.vector) + commonness(heard.vector)) / 2 for a in enrolled]
        assert_allclose(score(heard), expected, atol=1e-5)
        assert expected[place] > np.delete(expected, place).max() + 0.2


def test_neither_the_level_nor_a_microphones_colour_matters(network):
    speech = said("cori", 0, 2)
    plain = embedding(network, speech)
    assert plain @ embedding(network, speech / 100) > 0.999
    assert plain @ embedding(network, signal.lfilter([1], [1, -0.7], speech)) > 0.95


@given(st.integers(0, 2**32 - 1), st.integers(25, 300), st.floats(0, 8), st.sampled_from(BANDS))
@settings(max_examples=40)
def test_any_energies_give_a_bounded_input_and_a_unit_embedding(network, seed, n_frames, spread, band):
    energies = 10 ** np.random.default_rng(seed).uniform(-4 - spread, spread - 4, (n_frames, N_FILTERS))
    inputs = network_input(energies.astype(np.float32), band.filters)
    assert abs(inputs).max() < 15
    assert np.linalg.norm(network(inputs)) == pytest.approx(1, abs=1e-4)


UNFAMILIAR = {
    "far too high": lambda x: disguised(x, 1.5),
    "far too low": lambda x: disguised(x, 0.65),
    "backwards": lambda x: x[::-1],
    "repeated samples": lambda x: np.repeat(x[::2], 2),
    "one bit": lambda x: np.sign(x) * (abs(x) > 0.1 * x.std()),
    "a loud tone": lambda x: x + x.std() * np.sin(2 * np.pi * 2500 * np.arange(len(x)) / RATE),
}


@pytest.mark.parametrize("change", UNFAMILIAR.values(), ids=UNFAMILIAR)
def test_unfamiliar_sound_does_not_make_all_voices_alike(network, change):
    vectors = np.array([embedding(network, change(said(voice, 0, 6))) for voice in voices.VOICES])
    assert (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].max() < 0.8
