"""The training recordings, and simulated places in which to hear them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE, channels, decoding
from ggmm_stream.errors import GgmmError

HELD_OUT_MIN_S = 10  # a stranger's visit
MIN_SPEAKERS = 60  # with that much speech


@dataclass(frozen=True, eq=False)
class Voice:
    collection: str  # the folder's name up to its first hyphen: people who share a language, a script or equipment
    pcm: np.ndarray  # int16, since hours of speech are held at once

    @property
    def seconds(self) -> float:
        return len(self.pcm) / RATE

    def excerpt(self, seconds: float, place: float) -> np.ndarray:
        """Return up to `seconds` of speech, from the start when `place` is 0 and from the end when it is 1."""
        length = min(int(seconds * RATE), len(self.pcm))
        start = int(place * (len(self.pcm) - length))
        return self.pcm[start : start + length].astype(np.float32) / 32768


@dataclass(frozen=True, eq=False)
class Corpus:
    voices: list[Voice]  # these make the background
    held_out: list[Voice]  # these play strangers in the calibration, and the background never hears them
    sounds: list[np.ndarray]  # anything but speech

    @classmethod
    def read(cls, folder: Path) -> "Corpus":
        """Read `speakers/<name>/<recordings>` and `noise/<recordings>`."""
        voices = [
            Voice(
                name.split("-")[0], (np.concatenate([decoding.read(p) for p in paths]).clip(-1, 1) * 32767).astype("i2")
            )
            for name, paths in sorted(decoding.folder_tree(folder / "speakers").items())
        ]
        return cls.split(voices, [decoding.read(path) for path in sorted((folder / "noise").glob("[!.]*"))])

    @classmethod
    def split(cls, voices: list[Voice], sounds: list[np.ndarray]) -> "Corpus":
        long = [voice for voice in voices if voice.seconds >= HELD_OUT_MIN_S]
        if len(long) < MIN_SPEAKERS or not sounds:
            raise GgmmError(
                f"training needs {MIN_SPEAKERS} speakers with {HELD_OUT_MIN_S} s each in speakers/, and other sounds "
                f"in noise/; found {len(long)} and {len(sounds)}"
            )
        held_out = long[::3]
        excluded = set(held_out)
        return cls([voice for voice in voices if voice not in excluded], held_out, sounds)

    def sound(self, rng: np.random.Generator, length: int) -> np.ndarray:
        sound = self.sounds[rng.integers(len(self.sounds))]
        start = rng.integers(max(len(sound) - length, 1))
        return np.resize(sound[start : start + length], length)

    def noise(self, rng: np.random.Generator, seconds: float) -> np.ndarray:
        """Return steady noise, babble or a recorded sound."""
        length, kind = int(seconds * RATE), rng.random()
        if kind < 0.35:
            return channels.coloured_noise(rng, length)
        if kind < 0.6:
            talkers = (self.voices[i].excerpt(seconds, rng.random()) for i in rng.integers(len(self.voices), size=8))
            return np.sum([np.resize(talker, length) / (talker.std() + 1e-6) for talker in talkers], axis=0)
        sound = self.sound(rng, length)
        return sound + channels.coloured_noise(rng, length) * (0.1 * sound.std() + 1e-6)

    def site(self, rng: np.random.Generator, *, distant: bool, noise_s: float = 5) -> channels.Site:
        """Return a microphone close to the mouth, or one across a noisy room."""
        response, noise = channels.microphone(rng), self.noise(rng, noise_s)
        if distant:
            return channels.Site(channels.convolve(channels.room(rng), response), noise, rng.uniform(10, 30))
        return channels.Site(response, noise, rng.uniform(18, 50))
