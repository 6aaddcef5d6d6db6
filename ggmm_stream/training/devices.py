"""What real devices do to sound after the microphone: codecs, careless resampling, clipping and noise gates."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import av
import numpy as np
import soxr
from scipy import fft, ndimage

from ggmm_stream.audio import RATE
from ggmm_stream.training import acoustics

Effect = Callable[[np.ndarray, np.random.Generator], np.ndarray]

# FFmpeg's encoder, a container that holds it, the sample rate, and the bit rates to choose from.
WIDE_CODECS = (
    ("libopus", "ogg", 16_000, (10_000, 12_000, 16_000)),
    ("g722", "wav", 16_000, (64_000,)),
    ("libmp3lame", "mp3", 16_000, (16_000, 24_000, 32_000)),
    ("sbc", "sbc", 16_000, (32_000, 60_000)),
)
NARROW_CODECS = (
    ("libopus", "ogg", 8000, (6000, 8000, 12_000)),
    ("g726", "wav", 8000, (16_000, 24_000, 32_000)),
    ("g723_1", "wav", 8000, (6300,)),
    ("aac", "adts", 8000, (12_000, 16_000)),
)
LONGEST_DELAY = 4000  # samples, of any codec


@dataclass(frozen=True)
class Device:
    """It treats every recording alike, since its settings come from `seed`."""

    effect: Effect
    seed: int
    is_narrowband: bool

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        changed = self.effect(samples, np.random.default_rng(self.seed)).astype(np.float32, copy=False)
        return changed * np.float32(0.5 / (abs(changed).max() + 1e-9))


def random_device(rng: np.random.Generator, *, narrowband: bool) -> Device:
    shares = NARROW_EFFECTS if narrowband else WIDE_EFFECTS
    effect = list(shares)[rng.choice(len(shares), p=list(shares.values()))]
    return Device(effect, int(rng.integers(2**32)), narrowband)


def unchanged(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return samples


def wide_codec(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    codec, container, rate, bit_rates = WIDE_CODECS[rng.integers(len(WIDE_CODECS))]
    return through_codec(samples, codec, container, rate, int(rng.choice(bit_rates)))


def narrow_codec(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    codec, container, rate, bit_rates = NARROW_CODECS[rng.integers(len(NARROW_CODECS))]
    return through_codec(acoustics.through_line(samples, rng), codec, container, rate, int(rng.choice(bit_rates)))


def through_codec(samples: np.ndarray, codec: str, container: str, rate: int, bit_rate: int) -> np.ndarray:
    """Encode and decode. The result is as long as `samples`, and in step with them."""
    file, scaled = io.BytesIO(), samples * np.float32(0.5 / (abs(samples).max() + 1e-9))
    frame = av.AudioFrame.from_ndarray(soxr.resample(scaled, RATE, rate)[None], "flt", "mono")
    frame.sample_rate = rate
    with av.open(file, "w", container) as output:
        options = {"b": str(bit_rate), "compression_level": "2", "aac_coder": "fast"}
        stream = output.add_stream(codec, rate, options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        output.mux(stream.encode(frame) + stream.encode(None))
    file.seek(0)
    with av.open(file, "r", container) as encoded:
        queue = av.AudioFifo()
        for frame in encoded.decode(audio=0):
            frame.pts = None  # the queue would insist on gapless timestamps
            queue.write(frame)
        whole = queue.read()
    assert whole
    decoded = soxr.resample(whole.to_ndarray()[0].astype(np.float32), whole.sample_rate, RATE)
    return _in_step(decoded, samples)


def _in_step(delayed: np.ndarray, original: np.ndarray) -> np.ndarray:
    size = 2**16
    delay = abs(fft.irfft(fft.rfft(delayed, size) * fft.rfft(original, size).conj())[:LONGEST_DELAY]).argmax()
    return fitted(delayed[delay:], len(original))


def fitted(samples: np.ndarray, length: int) -> np.ndarray:
    return np.pad(samples[:length], (0, max(length - len(samples), 0)))


def stretched(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Go down to `rate`, and come back with no filter, which mirrors the speech into the band above it."""
    slow, places = soxr.resample(samples, RATE, rate), np.arange(len(samples)) * (rate / RATE)
    return np.interp(np.floor(places) if rng.random() < 0.6 else places, np.arange(len(slow)), slow)


def mirrored_from_8k(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return stretched(samples, 8000, rng)


def mirrored_treble(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return stretched(samples, int(rng.choice([9600, 11_025, 12_000, 14_700])), rng)


def aliased(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep every other sample, which folds the treble down into the speech."""
    return fitted(soxr.resample(samples[::2].copy(), RATE // 2, RATE), len(samples))


def dulled(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rate = rng.uniform(9500, 14_000)
    return fitted(soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE), len(samples))


def hissing_line(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    line = acoustics.through_line(samples, rng)
    return line + line.std() * 10 ** rng.uniform(-2.5, -1.2) * rng.standard_normal(len(line), np.float32)


def overloaded(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    driven = samples * (rng.uniform(0.25, 1.5) / (samples.std() + 1e-9))
    return driven.clip(-1, 1) if rng.random() < 0.6 else np.tanh(driven + rng.uniform(0, 0.4))


def quantised(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A quiet signal in few bits."""
    return np.round(samples * (2 ** rng.uniform(0.5, 4) / (samples.std() + 1e-9)))


def compressed(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Automatic gain control, which lifts the quiet stretches."""
    power = ndimage.uniform_filter1d(samples**2, int(rng.uniform(0.03, 0.5) * RATE))
    return samples * (abs(power) + 1e-3 * power.mean() + 1e-12) ** -rng.uniform(0.15, 0.45)


def noise_suppressed(
    samples: np.ndarray, rng: np.random.Generator, shares: tuple[float, float] = (0.2, 0.6)
) -> np.ndarray:
    """Spectral gating, as telephones and conferencing programs do it. It takes weak speech with the noise."""
    size = 512
    taper = np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size)
    padded = np.pad(samples, (size // 2, size + -len(samples) % size))
    spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[:: size // 2] * taper)
    power = abs(spectra) ** 2
    gate = np.quantile(power[::8], rng.uniform(*shares), axis=0).astype(np.float32)
    frames = fft.irfft(spectra * np.maximum(1 - gate / (power + 1e-12), 10 ** rng.uniform(-2, -0.7))) * taper
    return (frames[1:, : size // 2] + frames[:-1, size // 2 :]).ravel()[: len(samples)]


def lossy(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lost packets of 20 ms, left silent."""
    packet, lost = RATE // 50, rng.uniform(0.01, 0.08)
    return samples * np.repeat(rng.random(len(samples) // packet + 1) > lost, packet)[: len(samples)]


# The share of devices that have each effect.
WIDE_EFFECTS: dict[Effect, float] = {
    unchanged: 0.70,
    wide_codec: 0.06,
    noise_suppressed: 0.05,
    overloaded: 0.04,
    dulled: 0.04,
    compressed: 0.04,
    mirrored_treble: 0.03,
    quantised: 0.02,
    lossy: 0.02,
}
NARROW_EFFECTS: dict[Effect, float] = {
    acoustics.through_line: 0.55,
    narrow_codec: 0.20,
    mirrored_from_8k: 0.10,
    hissing_line: 0.10,
    aliased: 0.05,
}
