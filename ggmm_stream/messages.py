"""What the daemon publishes, and its form on the wire: a topic frame, then a msgpack map."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar, get_args

import msgpack
import msgspec

from ggmm_stream.errors import GgmmError

VERSION = 1
MAX_MESSAGE_BYTES = 16 * 2**20  # `scores` for 10,000 long names take a few MB

Status = Literal["identified", "unknown", "too_short", "no_speech"]
State = Literal["ok", "silent", "down", "ended"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """Who spoke in one window of one source."""

    version: int = VERSION
    run_id: str  # changes at each start
    seq: int  # counts up per topic, so that losses show
    source: str
    time: float  # Unix time at which the window's audio ended
    start_s: float  # the window's place in the stream
    end_s: float
    status: Status
    speaker: str | None  # only when identified; never a best guess
    speaker_id: str | None = None  # it stays with the person through a rename, and is never given to another
    turn: int  # changes whenever evidence starts afresh
    score: float | None  # the best candidate's
    threshold: float | None  # what the score had to pass
    margin: float | None  # its lead over the runner-up
    speech_s: float  # the speech behind the score
    reason: str | None = None  # why speech was given no name
    scores: dict[str, float] | None = None  # on request: every name with its running score


@dataclass(frozen=True, slots=True, kw_only=True)
class Utterance(Decision):
    """The final answer on all that someone said between two pauses."""

    utterance: str  # its id


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    """Whether one input can hear."""

    version: int = VERSION
    run_id: str
    seq: int
    source: str
    time: float
    state: State
    detail: str
    level_db: float | None  # relative to full scale
    dropped_s: float  # audio discarded since the start
    speakers: int  # how many are loaded
    paused_s: float = 0.0  # audio that was not heard, since the start, because a program asked for a pause
    advice: str = ""  # what would make the speakers known more often here


Message = Decision | Health
M = TypeVar("M", bound=Message)


class MessageError(GgmmError):
    """Frames that are not a message of this format."""


def topic(message: Message) -> str:
    """The closing slash keeps a subscription to `room1` from matching `room10`."""
    return f"{type(message).__name__.lower()}/{message.source}/"


def encode(message: Message) -> list[bytes]:
    return [topic(message).encode(errors="replace"), msgpack.packb(to_map(message), unicode_errors="replace")]


def to_json(message: Message) -> str:
    """One line of strict JSON, safe to print on a terminal."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", _JSON.encode(to_map(message)))


def decode(frames: Sequence[bytes]) -> Message:
    """Check every field and ignore those of later releases. A status or state that is new to us counts as bad news."""
    if len(frames) != 2 or len(frames[1]) > MAX_MESSAGE_BYTES:
        raise MessageError(f"a message has two frames and at most {MAX_MESSAGE_BYTES} bytes")
    kind = _KINDS.get(frames[0].partition(b"/")[0])
    if kind is None:
        raise MessageError(f"unknown topic {frames[0][:40]!r}")
    try:
        body = msgpack.unpackb(frames[1])
    except ValueError as error:
        raise MessageError("the message is not msgpack") from error
    return from_map(body, kind)


def from_map(body: Any, kind: type[M]) -> M:
    if not isinstance(body, dict):
        raise MessageError("the message is not a map")
    if body.get("version") != VERSION:
        raise MessageError(f"the message is not of format {VERSION}; install the same release on both sides")

    if kind is Health and body.get("state") not in get_args(State):
        body["state"] = "down"
    if kind is not Health and not (body.get("status") == "identified" and body.get("speaker")):
        is_nameless = body.get("status") in ("too_short", "no_speech")
        body |= {"speaker": None, "speaker_id": None, "status": body["status"] if is_nameless else "unknown"}
    try:
        message = msgspec.convert(body, kind)
    except msgspec.ValidationError as error:
        raise MessageError(f"the message is malformed: {error}") from error
    for name in _FIELDS[kind]:
        value = getattr(message, name)
        if any(_plain(number) is not number for number in (value.values() if isinstance(value, dict) else [value])):
            raise MessageError(f"the message's {name} is not a finite number")
    return message


def to_map(message: Message) -> dict[str, Any]:
    body = {name: _plain(getattr(message, name)) for name in _FIELDS[type(message)]}
    if (scores := body.pop("scores", None)) is not None:
        body["scores"] = {name: score for name, score in scores.items() if math.isfinite(score)}
    return body


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so neither form carries them."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


_KINDS: dict[bytes, type[Message]] = {b"decision": Decision, b"utterance": Utterance, b"health": Health}
_FIELDS: dict[type, list[str]] = {kind: [field.name for field in fields(kind)] for kind in _KINDS.values()}
_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
# Controls and line breaks that json leaves raw, and the lone surrogates of a file name that is not UTF-8.
_UNPRINTABLE = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
