"""The training recordings: voices, other sounds, and measured rooms and microphones."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.audio.folders import folder_tree
from ggmm_stream.errors import GgmmError

HELD_OUT_MIN_S = 10  # a stranger's visit
HELD_OUT_EVERY = 4  # one in so many of those who speak that long
MIN_SPEAKERS = 60  # with that much speech


@dataclass(frozen=True, eq=False)
class Voice:
    name: str
    pcm: np.ndarray  # int16, since hours of speech are held at once

    @property
    def collection(self) -> str:
        """The name up to its first hyphen: people who share a language, a script or equipment."""
        return self.name.split("-")[0]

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
    voices: list[Voice]  # these train the UBM and the network
    held_out: list[Voice]  # these are the calibration's strangers, and nothing is trained on them
    sounds: list[np.ndarray]  # anything but speech
    rooms: list[np.ndarray]  # impulse responses; there may be none
    microphones: list[np.ndarray]

    @classmethod
    def read(cls, folder: Path) -> "Corpus":
        """Read `speakers/<name>/<recordings>` and `noise/`, and `rooms/` and `microphones/` if they are there."""
        tree = folder_tree(folder / "speakers")
        voices = [Voice(name, _joined(paths)) for name, paths in tree.items() if paths]
        return cls.split(voices, *(_read_all(folder / name) for name in ("noise", "rooms", "microphones")))

    @classmethod
    def split(
        cls, voices: list[Voice], sounds: list[np.ndarray], rooms: list[np.ndarray], microphones: list[np.ndarray]
    ) -> "Corpus":
        long = [voice for voice in voices if voice.seconds >= HELD_OUT_MIN_S]
        if len(long) < MIN_SPEAKERS or not sounds:
            raise GgmmError(
                f"training needs {MIN_SPEAKERS} speakers with {HELD_OUT_MIN_S} s each in speakers/, and other sounds "
                f"in noise/; found {len(long)} and {len(sounds)}"
            )
        # By name, so that a network trained before the corpus grew has still never heard them.
        held_out = [voice for voice in long if zlib.crc32(voice.name.encode()) % HELD_OUT_EVERY == 0]
        excluded = set(held_out)
        return cls([voice for voice in voices if voice not in excluded], held_out, sounds, rooms, microphones)


def _joined(paths: list[Path]) -> np.ndarray:
    return (np.concatenate([decoding.read(path) for path in paths]) * 32767).astype(np.int16)


def _read_all(folder: Path) -> list[np.ndarray]:
    return [decoding.read(path) for path in sorted(folder.glob("[!.]*"))]
