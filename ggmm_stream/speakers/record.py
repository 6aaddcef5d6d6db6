"""One speaker's speech as bytes: a line of JSON, then 16-bit samples. Galleries and exports share it."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, Protocol, Self

import msgspec
import numpy as np

from ggmm_stream.audio import RATE

MAX_SECONDS, MAX_RECORDINGS = 120, 200  # of enrolled speech for each speaker
MAX_CONFIRMED_SECONDS, MAX_CONFIRMED = 60, 40  # and of confirmed speech, besides
ID_DIGITS = 16
_MAX_LINE = 2**18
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
class Origin:
    """Where a recording came from. Format 1 kept none of this."""

    date: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    input: Annotated[str, msgspec.Meta(max_length=64)] | None = None
    confirmed: bool = False  # or else enrolled
    imported: bool = False  # confirmed at another machine

    @classmethod
    def now(cls, input_name: str | None = None, *, confirmed: bool = False) -> Self:
        return cls(datetime.now(UTC).replace(microsecond=0), input_name, confirmed)


class Recording(NamedTuple):
    samples: np.ndarray  # float32, at 16 kHz
    origin: Origin


@dataclass(frozen=True)
class Header:
    lengths: list[Annotated[int, msgspec.Meta(gt=0)]]  # samples in each recording, oldest first
    sha256: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
    id: Annotated[str, msgspec.Meta(pattern=rf"^[0-9a-f]{{{ID_DIGITS}}}\Z")]
    origins: list[Origin]

    @classmethod
    def read(cls, file: Readable) -> Self:
        match fields := read_json_line(file):
            case {"lengths": list(lengths), "sha256": str(sha256)} if len(fields) == 2:  # format 1
                fields |= {"id": sha256[:ID_DIGITS], "origins": [{}] * len(lengths)}
        try:
            header = msgspec.convert(fields, cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Damaged("a header is invalid") from error
        if not (
            0 < len(header.lengths) == len(header.origins) <= MAX_RECORDINGS + MAX_CONFIRMED
            and header.seconds <= MAX_SECONDS + MAX_CONFIRMED_SECONDS
        ):
            raise Damaged("a header is invalid")
        return header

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
    def of(cls, recordings: Sequence[np.ndarray], origin: Origin | None = None) -> Self:
        """Make a new person's record."""
        origin = origin or Origin.now()
        return cls._made([Recording(samples, origin) for samples in recordings], secrets.token_hex(ID_DIGITS // 2))

    @classmethod
    def read(cls, file: Readable) -> Self:
        header = Header.read(file)
        pcm = file.read(header.sample_bytes)
        if len(pcm) < header.sample_bytes:
            raise Damaged("the speech is cut short")
        if _digest(header.lengths, pcm) != header.sha256:
            raise Damaged("the speech fails its checksum")
        return cls(header, pcm)

    def recordings(self) -> list[Recording]:
        samples = np.frombuffer(self.pcm, _SAMPLE) / np.float32(_FULL_SCALE)
        pieces = np.split(samples, np.cumsum(self.header.lengths[:-1], dtype=int))
        return list(map(Recording, pieces, self.header.origins))

    def enrolled(self) -> list[np.ndarray]:
        return [samples for samples, origin in self.recordings() if not origin.confirmed]

    def confirmed(self) -> list[np.ndarray]:
        return [samples for samples, origin in self.recordings() if origin.confirmed]

    def holding(self, recordings: Sequence[Recording]) -> Self:
        """Return the same person's record with other recordings."""
        return self._made(recordings, self.header.id)

    def with_id(self, speaker_id: str) -> Self:
        return replace(self, header=replace(self.header, id=speaker_id))

    def followed_by(self, newer: Sequence[Recording]) -> Self:
        """Add recordings. One that is here already counts once, and is never demoted from enrolled to confirmed."""
        kept = {_pcm(each.samples): each for each in self.recordings()}
        for each in newer:
            key = _pcm(each.samples)
            if key not in kept or not each.origin.confirmed:
                kept.pop(key, None)
                kept[key] = each
        return self.holding(list(kept.values()))

    def __bytes__(self) -> bytes:
        return json_line(**msgspec.to_builtins(self.header)) + self.pcm

    @classmethod
    def _made(cls, recordings: Sequence[Recording], speaker_id: str) -> Self:
        """Each kind of speech has its own allowance, within which the newest is kept."""
        kept = _newest([each for each in recordings if not each.origin.confirmed], MAX_SECONDS, MAX_RECORDINGS)
        kept += _newest([each for each in recordings if each.origin.confirmed], MAX_CONFIRMED_SECONDS, MAX_CONFIRMED)
        lengths, pcm = [len(each.samples) for each in kept], b"".join(_pcm(each.samples) for each in kept)
        return cls(Header(lengths, _digest(lengths, pcm), speaker_id, [each.origin for each in kept]), pcm)


def _newest(recordings: list[Recording], seconds: int, count: int) -> list[Recording]:
    kept: list[Recording] = []
    room = seconds * RATE
    for samples, origin in reversed(recordings[-count:]):
        if room < min(len(samples), RATE):  # a sliver is of no use
            break
        kept.insert(0, Recording(samples[-room:], origin))
        room -= len(kept[0].samples)
    return kept


def _pcm(samples: np.ndarray) -> bytes:
    return np.rint(samples * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(_SAMPLE).tobytes()


def _digest(lengths: list[int], pcm: bytes) -> str:
    return hashlib.sha256(np.array(lengths, "<u4").tobytes() + pcm).hexdigest()
