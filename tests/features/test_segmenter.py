import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, signal
from support import voices
from support.scenes import RATE, by_phone, hiss, quiet, said

from ggmm_stream.errors import GgmmError
from ggmm_stream.features.mel import MelStream
from ggmm_stream.features.mfcc import TELEPHONE, WIDE
from ggmm_stream.features.segmenter import Segmenter, segments_of

cuts = st.lists(st.integers(0, 5 * RATE), max_size=12).map(sorted)


def plain_mel(samples):
    frames = np.lib.stride_tricks.sliding_window_view(np.r_[np.full(240, samples[0]), samples], 400)[::160]
    frames = frames - np.average(frames, axis=1, weights=np.hanning(402)[1:-1], keepdims=True)
    power = abs(np.fft.rfft(frames * np.hanning(402)[1:-1], 512)) ** 2
    hz = np.arange(257) * RATE / 512
    power *= abs(signal.freqz([1, -0.97], worN=hz, fs=RATE)[1]) ** 2
    mel = 2595 * np.log10(1 + np.array([40, 7000, *hz]) / 700)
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
    (window,) = segments_of(samples)
    assert_allclose(window.energies, plain_mel(samples), rtol=2e-3)
    assert_allclose(window.mfcc(WIDE), plain_features(plain_mel(samples), window.noise, window.active), atol=2e-3)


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
        segmenter = Segmenter(rate)
        windows = [window for chunk in chunks for window in segmenter.push(chunk)] + segmenter.finish()
        assert [window.duration_s for window in windows] == [2, 2, 1]
        return np.vstack([window.mfcc(window.band) for window in windows])

    samples = soxr.resample(said("cori", 0, 5), RATE, rate)
    assert_array_equal(features(np.split(samples, cuts)), features([samples]))


@pytest.mark.parametrize("gain", [0.003, 5])
def test_level_does_not_matter(gain):
    samples = said("john", 1, 2) + hiss(2, 0.003)
    assert_allclose(segments_of(gain * samples)[0].mfcc(WIDE), segments_of(samples)[0].mfcc(WIDE), atol=0.01)


def test_the_noise_floor_is_followed_up_and_down():
    windows = segments_of(np.r_[hiss(2, 0.001), hiss(4, 0.1), hiss(2, 0.01), said("john", 1, 2) + hiss(2, 0.01)])
    assert [window.active_s > 0.25 for window in windows] == [False, False, False, False, True]


def test_telephone_audio_is_recognised_even_when_upsampled_with_dropouts():
    upsampled = soxr.resample(by_phone(said("ljspeech")), 8000, RATE)
    upsampled[np.arange(len(upsampled)) % RATE < 320] = 0
    assert {window.band for window in segments_of(upsampled)} == {TELEPHONE}
    assert {window.band for window in segments_of(said("ljspeech"))} == {WIDE}


@pytest.mark.parametrize("voice", voices.VOICES)
@pytest.mark.parametrize(
    "upsample",
    [
        lambda x: np.repeat(x, 2),
        lambda x: np.interp(np.arange(2 * len(x)) / 2, np.arange(len(x)), x),
        lambda x: soxr.resample(np.repeat(x, 6), 48_000, RATE),
        lambda x: soxr.resample(x, 8000, RATE) + hiss(10, x.std() / 100),
    ],
    ids=["repeated samples", "straight lines", "repeated to 48 kHz", "hiss"],
)
def test_false_treble_is_not_taken_for_a_wide_band(voice, upsample):
    upsampled = upsample(soxr.resample(said(voice), RATE, 8000)).astype(np.float32)
    assert {segment.band for segment in segments_of(upsampled)} == {TELEPHONE}
    assert {segment.band for segment in segments_of(said(voice) + hiss(10, said(voice).std() / 100))} == {WIDE}


@pytest.mark.parametrize(
    "device",
    [lambda x: 0.1 * x + 0.03, lambda x: signal.filtfilt(signal.firwin(301, 7300, fs=RATE), 1, x)],
    ids=["a constant offset", "a resampler that cuts the treble"],
)
def test_what_a_device_adds_or_cuts_at_the_edges_does_not_reach_the_features(device):
    samples = said("john", 1, 2) + hiss(2, 0.003)
    (plain,), (changed,) = segments_of(samples), segments_of(device(samples).astype(np.float32))
    assert abs(changed.mfcc(WIDE) - plain.mfcc(WIDE)).mean() < 0.005


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_one_bad_sample_spoils_nothing(bad):
    samples = said("john", 1, 2)
    samples[9000] = bad
    (window,) = segments_of(samples)
    assert window.active_s > 1
    assert np.isfinite(window.mfcc(WIDE)).all()


@pytest.mark.parametrize("length", [1, 159, 160, 1000, 2 * RATE + 1])
def test_any_length_of_zeros_is_inactive(length):
    assert not any(window.active_s for window in segments_of(quiet(3)[:length]))


def test_an_impossible_rate_is_refused():
    with pytest.raises(GgmmError, match="sample rate must be 8000 to 384000 Hz, not 16"):
        Segmenter(16)
