"""One speaker's speech as bytes: a line of JSON, then 16-bit samples. Galleries and exports share it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from ggmm_stream.audio import RATE

MAX_SECONDS = 120  # of speech per speaker
MAX_RECORDINGS = 200
_MAX_LINE = 4096
_SAMPLE = np.dtype("<i2")
_FULL_SCALE = 32768


class Damaged(Exception):
    """The bytes are not what this module wrote; the message says how."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...
    def readline(self, size: int, /) -> bytes: ...


def json_line(**fields: Any) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def read_json_line(file: Readable) -> dict[str, Any]:
    try:
        fields = json.loads(file.readline(_MAX_LINE))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Damaged("a header is missing or unreadable")
    return fields


@dataclass(frozen=True)
class Header:
    lengths: list[int]  # samples in each recording, oldest first
    sha256: str

    @classmethod
    def read(cls, file: Readable) -> Self:
        match read_json_line(file):
            case {"lengths": [_, *_] as lengths, "sha256": str(sha256)} if (
                len(lengths) <= MAX_RECORDINGS
                and all(type(length) is int and length > 0 for length in lengths)
                and sum(lengths) <= MAX_SECONDS * RATE
            ):
                return cls(list(lengths), sha256)
        raise Damaged("a header is invalid")

    @property
    def seconds(self) -> float:
        return sum(self.lengths) / RATE

    @property
    def sample_bytes(self) -> int:
        return sum(self.lengths) * _SAMPLE.itemsize


@dataclass(frozen=True)
class Record:
    header: Header
    pcm: bytes

    @classmethod
    def of(cls, recordings: Sequence[np.ndarray]) -> Self:
        """Keep the newest of `recordings` (float, oldest first) that fit the limits."""
        kept: list[np.ndarray] = []
        room = MAX_SECONDS * RATE
        for samples in reversed(recordings[-MAX_RECORDINGS:]):
            if room < min(len(samples), RATE):  # a sliver is of no use
                break
            kept.insert(0, samples[-room:])
            room -= len(kept[0])
        levels = np.rint(np.concatenate(kept) * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
        lengths, pcm = [len(samples) for samples in kept], levels.astype(_SAMPLE).tobytes()
        return cls(Header(lengths, _digest(lengths, pcm)), pcm)

    @classmethod
    def read(cls, file: Readable) -> Self:
        header = Header.read(file)
        pcm = file.read(header.sample_bytes)
        if len(pcm) < header.sample_bytes:
            raise Damaged("the speech is cut short")
        if _digest(header.lengths, pcm) != header.sha256:
            raise Damaged("the speech fails its checksum")
        return cls(header, pcm)

    def recordings(self) -> list[np.ndarray]:
        samples = np.frombuffer(self.pcm, _SAMPLE) / np.float32(_FULL_SCALE)
        return np.split(samples, np.cumsum(self.header.lengths[:-1], dtype=int))

    def followed_by(self, newer: Self) -> Self:
        """Join two records. A recording that is in both counts once, so adding twice does no harm."""
        added = newer.recordings()
        older = [old for old in self.recordings() if not any(np.array_equal(old, new) for new in added)]
        return self.of(older + added)

    def __bytes__(self) -> bytes:
        return json_line(lengths=self.header.lengths, sha256=self.header.sha256) + self.pcm


def _digest(lengths: list[int], pcm: bytes) -> str:
    return hashlib.sha256(np.array(lengths, "<u4").tobytes() + pcm).hexdigest()
