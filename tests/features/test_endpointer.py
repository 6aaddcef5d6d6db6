import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scenes import RATE, hiss, quiet

from ggmm_stream.features.endpointer import LONGEST_S, Endpointer, Sound
from ggmm_stream.features.segmenter import Segmenter, sounds_of_blocks


def buzz(seconds):
    """It swells and dips like syllables, with no pause."""
    time = np.arange(int(seconds * RATE)) / RATE
    return (hiss(seconds, 0.1, 1) * (np.sin(2 * np.pi * 4 * time) > -0.6)).astype(np.float32)


def spans(*pieces):
    samples = np.concatenate(pieces)
    sounds = sounds_of_blocks([samples + hiss(len(samples) / RATE + 1, 1e-3)[: len(samples)]], pause_s=0.5)
    return np.array([(sound.start_s, sound.end_s) for sound in sounds]).reshape(-1, 2)


@given(st.floats(0, 5), st.floats(0.5, 9))
@settings(max_examples=25)
def test_a_sound_is_found_wherever_it_lies(start_s, length_s):
    expected = [[start_s, start_s + length_s]]
    np.testing.assert_allclose(spans(quiet(start_s), buzz(length_s), quiet(1)), expected, atol=0.13)


def test_a_breath_does_not_end_it_and_a_pause_does():
    assert len(spans(quiet(1), buzz(1), quiet(0.35), buzz(1), quiet(1))) == 1
    assert len(spans(quiet(1), buzz(1), quiet(0.7), buzz(1), quiet(1))) == 2


def test_unbroken_sound_is_cut_every_ten_seconds_and_the_end_of_the_stream_ends_it():
    found = spans(quiet(1), buzz(25))
    np.testing.assert_allclose(np.diff(found).ravel(), [LONGEST_S, LONGEST_S, 5], atol=0.15)


def test_distant_talk_does_not_keep_it_open_and_steady_noise_is_no_sound():
    assert spans(quiet(1), buzz(2), 0.05 * buzz(4))[0] == pytest.approx([1, 3], abs=0.13)
    assert not len(spans(hiss(30, 0.1)))


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
@pytest.mark.parametrize("end_s", [2.0, 2.37, 3.61, 3.98])
def test_it_needs_little_audio_after_the_last_word(rate, end_s):
    samples = np.r_[quiet(end_s - 1.5), buzz(1.5), quiet(2)]
    samples = soxr.resample(samples + hiss(9, 1e-3)[: len(samples)], RATE, rate)
    segmenter, pushed = Segmenter(rate, Endpointer()), 0
    while pushed < len(samples):
        due = segmenter.samples_due
        found, pushed = segmenter.push(samples[pushed : pushed + due]), pushed + due
        if any(isinstance(each, Sound) for each in found):
            break
    assert pushed / rate - end_s < 0.65
