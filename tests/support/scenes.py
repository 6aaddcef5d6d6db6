"""Sounds for tests of the decision, made from the synthetic voices."""

import numpy as np
import soundfile
import soxr
from scipy import signal
from support import voices

from ggmm_stream import Config, Identifier
from ggmm_stream.recognition.site import SiteCalibration
from ggmm_stream.scoring.model import load_model
from ggmm_stream.scoring.speech import Speech

RATE = 16_000


def said(voice, start_s=0, seconds=10):
    return voices.samples(voices.speech(voice))[int(start_s * RATE) : int((start_s + seconds) * RATE)]


def quiet(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def hiss(seconds, level, seed=0):
    return np.random.default_rng(seed).normal(0, level, int(seconds * RATE)).astype(np.float32)


def disguised(samples, speed):
    """Another person, for our purposes: pitch and formants move with the speed."""
    return soxr.resample(samples, RATE * speed, RATE)


def by_phone(samples):
    """At 8 kHz, 300 to 3400 Hz, through G.711's mu-law."""
    line = signal.sosfilt(
        signal.butter(4, [300, 3400], "bandpass", fs=8000, output="sos"), soxr.resample(samples, RATE, 8000)
    )
    code = np.round(127 * np.log1p(255 * abs(line) / abs(line).max()) / np.log(256))
    return (0.5 * np.sign(line) * (256 ** (code / 127) - 1) / 255).astype(np.float32)


def model():
    return load_model(Config())


def speech_of(samples):
    return Speech(model().vad.speech_in([samples]))


def decide(gallery, *pieces, rate=RATE, **options):
    identifier = Identifier(gallery, rate, **options)
    return identifier.push(np.concatenate(pieces)) + identifier.finish()


def calibrated(roster, site, shift):
    """Store a calibration with no voices, as if it had just been measured."""
    revisions = frozenset(roster.snapshot.revisions.values())
    SiteCalibration(shift, roster.model.tag, roster.config.false_accept_rate, revisions).save(roster.gallery, site)
    roster.refresh()
    return roster


def in_room(samples, seed=0):
    """Across one room with a steady fan. Each seed is another moment there."""
    room = np.r_[1, 0.03 * hiss(0.3, 1) * np.exp(-np.arange(4800) / 900)]
    heard = signal.lfilter([1], [1, -0.5], signal.fftconvolve(samples, room)[: len(samples)])
    fan = signal.lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=len(heard)))
    return (0.05 * (heard / heard.std() + 0.08 * fan / fan.std())).astype(np.float32)


def saved(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)
    return path


def named(decisions):
    return {decision.speaker for decision in decisions} - {None}
