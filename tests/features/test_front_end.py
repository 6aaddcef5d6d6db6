import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, signal
from support.scenes import RATE, by_phone, hiss, quiet, said

from ggmm_stream.errors import GgmmError
from ggmm_stream.features.cepstra import TELEPHONE, WIDE
from ggmm_stream.features.front_end import FrontEnd, windows_of
from ggmm_stream.features.mel import MelStream

cuts = st.lists(st.integers(0, 5 * RATE), max_size=12).map(sorted)


def plain_mel(samples):
    frames = np.lib.stride_tricks.sliding_window_view(np.r_[np.zeros(240), samples], 400)[::160]
    power = abs(np.fft.rfft(frames * np.hanning(402)[1:-1], 512)) ** 2
    hz = np.arange(257) * RATE / 512
    power *= abs(signal.freqz([1, -0.97], worN=hz, fs=RATE)[1]) ** 2
    mel = 2595 * np.log10(1 + np.array([20, 7600, *hz]) / 700)
    corners = np.linspace(mel[0], mel[1], 66)
    return power @ np.array([np.interp(mel[2:], corners[i : i + 3], [0, 1, 0]) for i in range(64)]).T + 1e-12


def plain_features(energies, noise, active):
    clean = np.maximum(energies - 1.2 * noise, 0.1 * energies)
    cepstra = fft.dct(np.log(clean / clean[active].mean() + 10**-3.3), norm="ortho")[:, 1:33]
    padded = np.pad(cepstra[:, :16], ((2, 2), (0, 0)), "edge")
    deltas = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    return np.hstack([cepstra[:, :16], deltas, cepstra[:, 16:]])[active]


def test_mfccs_match_plain_numpy():
    samples = said("john", 1, 2) + hiss(2, 0.003)
    (window,) = windows_of(samples)
    assert_allclose(window.energies, plain_mel(samples), rtol=2e-3)
    assert_allclose(window.features(WIDE), plain_features(plain_mel(samples), window.noise, window.active), atol=2e-3)


@given(cuts)
@settings(max_examples=25)
def test_mel_frames_do_not_depend_on_chunking(cuts):
    samples, stream = said("cori", 0, 5) + hiss(5, 0.001), MelStream()
    pieces = [stream.push(chunk) for chunk in np.split(samples, cuts)]
    assert_allclose(np.vstack(pieces), MelStream().push(samples), rtol=1e-3)


@given(cuts, st.sampled_from([8000, 16_000, 44_100]))
@settings(max_examples=25)
def test_windows_do_not_depend_on_chunking(cuts, rate):
    def features(chunks):
        front_end = FrontEnd(rate)
        windows = [window for chunk in chunks for window in front_end.push(chunk)] + front_end.finish()
        assert [window.duration_s for window in windows] == [2, 2, 1]
        return np.vstack([window.features(window.band) for window in windows])

    samples = soxr.resample(said("cori", 0, 5), RATE, rate)
    assert_array_equal(features(np.split(samples, cuts)), features([samples]))


@pytest.mark.parametrize("gain", [0.003, 5])
def test_level_does_not_matter(gain):
    samples = said("john", 1, 2) + hiss(2, 0.003)
    assert_allclose(windows_of(gain * samples)[0].features(WIDE), windows_of(samples)[0].features(WIDE), atol=0.01)


def test_the_noise_floor_is_followed_up_and_down():
    windows = windows_of(np.r_[hiss(2, 0.001), hiss(4, 0.1), hiss(2, 0.01), said("john", 1, 2) + hiss(2, 0.01)])
    assert [window.active_s > 0.25 for window in windows] == [False, False, False, False, True]


def test_telephone_audio_is_recognised_even_when_upsampled_with_dropouts():
    upsampled = soxr.resample(by_phone(said("ljspeech")), 8000, RATE)
    upsampled[np.arange(len(upsampled)) % RATE < 320] = 0
    assert {window.band for window in windows_of(upsampled)} == {TELEPHONE}
    assert {window.band for window in windows_of(said("ljspeech"))} == {WIDE}


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_one_bad_sample_spoils_nothing(bad):
    samples = said("john", 1, 2)
    samples[9000] = bad
    (window,) = windows_of(samples)
    assert window.active_s > 1
    assert np.isfinite(window.features(WIDE)).all()


@pytest.mark.parametrize("length", [1, 159, 160, 1000, 2 * RATE + 1])
def test_any_length_of_zeros_is_inactive(length):
    assert not any(window.active_s for window in windows_of(quiet(3)[:length]))


def test_an_impossible_rate_is_refused():
    with pytest.raises(GgmmError, match="sample rate must be 8000 to 384000 Hz, not 16"):
        FrontEnd(16)
