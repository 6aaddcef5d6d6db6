"""Simulated microphones, rooms, telephone lines and steady noise."""

import math

import numpy as np
import soxr
from scipy import fft

from ggmm_stream.audio import RATE

TAPS = 512  # of a microphone's or a line's filter
DIRECT_SOUND = 56  # samples of a room's response that come before its first echo
_HZ = fft.rfftfreq(TAPS, 1 / RATE) + 1


def at_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Play faster or slower, which moves pitch and formants and so makes another voice."""
    return samples if speed == 1 else soxr.resample(samples, RATE * speed, RATE, "MQ")


def convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    size = fft.next_fast_len(len(samples) + len(response), real=True)
    spectrum = fft.rfft(samples, size) * fft.rfft(response.astype(np.float32), size)
    return fft.irfft(spectrum, size)[: len(samples)]


def _minimum_phase(gain_db: np.ndarray) -> np.ndarray:
    cepstrum = fft.irfft(np.maximum(gain_db, -90) * np.log(10) / 20)
    cepstrum[1 : TAPS // 2] *= 2
    cepstrum[TAPS // 2 + 1 :] = 0
    return fft.irfft(np.exp(fft.rfft(cepstrum)))


def _band_db(low_hz: float, high_hz: float, low_order: float, high_order: float) -> np.ndarray:
    """Return a Butterworth band's gain."""
    return -10 * np.log10((1 + (low_hz / _HZ) ** (2 * low_order)) * (1 + (_HZ / high_hz) ** (2 * high_order)))


def _colour_db(rng: np.random.Generator, strength_db: float) -> np.ndarray:
    """Return a random frequency response: a tilt, and ripples that shrink as they get finer."""
    pitch = np.log1p(_HZ / 300) / np.log1p(_HZ[-1] / 300)
    orders = np.arange(1, 17)
    return strength_db * (rng.normal(size=len(orders)) / orders**0.8) @ np.cos(np.pi * np.outer(orders, pitch))


def microphone(rng: np.random.Generator) -> np.ndarray:
    """Return the impulse response of some microphone."""
    band = _band_db(30 * 10 ** rng.uniform(0, 0.9), rng.uniform(5000, 14000), rng.uniform(1, 3), rng.uniform(1, 6))
    return _minimum_phase(band + _colour_db(rng, rng.uniform(1, 5)))


def room(rng: np.random.Generator) -> np.ndarray:
    """Return the impulse response of some room: direct sound, a few echoes, and a tail whose treble dies first."""
    seconds = np.arange(RATE * 3 // 4) / RATE
    decay_s = 0.2 * 10 ** rng.uniform(0, 0.9)
    noise = fft.rfft(rng.normal(size=len(seconds)))
    octave = np.log2(np.clip(fft.rfftfreq(len(seconds), 1 / RATE), 125, 8000) / 125)
    damping, tail = rng.uniform(0, 0.25), np.zeros(len(seconds))
    for band in range(7):
        band_decay_s = decay_s * np.exp(rng.normal(0, 0.12) - damping * max(band - 2, 0))
        tail += fft.irfft(noise * np.maximum(1 - abs(octave - band), 0)) * 10 ** (-3 * seconds / band_decay_s)
    tail *= np.minimum(seconds / rng.uniform(0.002, 0.02), 1)
    tail /= np.linalg.norm(tail)
    tail[rng.integers(8, RATE // 40, 8)] += rng.normal(0, rng.uniform(0.05, 0.25), 8)
    response = convolve(tail, _minimum_phase(_colour_db(rng, rng.uniform(0, 3))))
    response *= 10 ** (rng.uniform(-10, 10) / 20) / np.linalg.norm(response)
    response[0] += 1
    return response


def at_a_distance(measured: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a measured room's response from its direct sound on, as if the speaker stood nearer or further off."""
    response = measured[max(abs(measured).argmax() - 16, 0) :].copy()
    response[DIRECT_SOUND:] *= 10 ** (rng.uniform(-3, 18) / 20)
    return response


def through_line(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `samples` as some telephone line delivers them: band-limited and companded to 8 bits."""
    band = _band_db(rng.uniform(100, 350), rng.uniform(3300, 3800), rng.uniform(2, 5), rng.uniform(8, 20))
    line = convolve(samples, _minimum_phase(band))
    line *= 0.5 / (abs(line).max() + 1e-9)
    code = np.round(127 * np.log1p(255 * abs(line)) / math.log(256))
    return convolve(np.sign(line) * (256 ** (code / 127) - 1) / 255, _minimum_phase(_band_db(1, 3800, 1, 60)))


def coloured_noise(rng: np.random.Generator, length: int) -> np.ndarray:
    """Return steady noise, between white and brown, with some mains hum."""
    slope_db = rng.uniform(-20, 0) * np.log10(_HZ + 50)
    noise = convolve(rng.standard_normal(length, np.float32), _minimum_phase(slope_db + _colour_db(rng, 4)))
    phase = 2 * np.pi * rng.choice([50, 60]) * np.arange(length) / RATE
    hum = rng.normal(size=3) @ np.sin(np.outer([1, 2, 3], phase))
    return (noise / noise.std() + hum * 10 ** rng.uniform(-2.5, -0.3)).astype(np.float32)


def tones(rng: np.random.Generator, length: int) -> np.ndarray:
    """Return a whine, a buzz or a repeated beep."""
    seconds = np.arange(length, dtype=np.float32) / RATE
    pitch_hz = 10 ** rng.uniform(2, 3.7)
    partials_hz = np.arange(pitch_hz, RATE / 2, pitch_hz, dtype=np.float32)[: rng.choice([1, 2, 4, 12])]
    sound = rng.random(len(partials_hz), np.float32) @ np.sin(2 * np.pi * np.outer(partials_hz, seconds))
    period_s = rng.uniform(0.3, 2.5)
    return sound * (seconds % period_s < period_s * rng.choice([0.15, 0.5, 1, 1]))
