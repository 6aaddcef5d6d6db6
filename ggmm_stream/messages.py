"""What the daemon publishes."""

from dataclasses import dataclass
from typing import Literal

VERSION = 1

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
    turn: int  # changes whenever evidence starts afresh
    score: float | None  # the best candidate's
    threshold: float | None  # what the score had to pass
    margin: float | None  # its lead over the runner-up
    speech_s: float  # the speech behind the score
    reason: str | None = None  # why speech was given no name
    scores: dict[str, float] | None = None  # on request: every name with its running score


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
