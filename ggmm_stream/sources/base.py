"""What a source is, and what it writes to."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Protocol

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.audio.stream import Stream
from ggmm_stream.messages import Utterance
from ggmm_stream.sources.pauses import Pauses

STALL_S = 2.0  # with no audio for this long, a source is down
WARNING_S = 10.0
MOST_COMMANDS = 8  # that wait to be judged
BEHIND_S = 4.0  # an input is not well for this long after it has dropped audio


class Source(Protocol):
    live: bool  # audio that cannot wait: dropped when late, and captured again after any failure

    def capture(self, input_state: "InputState") -> None:
        """Deliver audio, in a thread of its own, until it ends or `stopping` is set. Raise to report a fault."""


# Calling it publishes the answer on a command, with no name if it is given a doubt, and returns what it published.
Answer = Callable[[str], Utterance]


@dataclass(frozen=True, eq=False)
class VoiceCommand:
    """All the audio of one utterance, whose start and end the source knows."""

    samples: np.ndarray
    rate: int
    answer: Future[Answer] = field(default_factory=Future)


class InputState:
    """The streams of one input, and the state of their source."""

    def __init__(self, name: str, live: bool = True, on_change: Callable[[], None] = lambda: None) -> None:
        self.name, self.live = name, live
        self.stopping = threading.Event()
        self.due: SimpleQueue[Stream | VoiceCommand | None] = SimpleQueue()  # audio to judge; None marks the end
        self.announce_command: Callable[[], None] = lambda: None  # the reader sets it
        self.own_stream: Stream | None = None
        self.working = False
        self.detail = "starting"
        self.dropped_s = 0.0
        self.pauses = Pauses()
        self._on_change = on_change
        self._warning = ("", 0.0)
        self._behind_until = 0.0

    def stream(self, rate: int = RATE) -> Stream:
        """The input's own unending stream, which lasts through reconnections."""
        self.own_stream = self.own_stream or self.open(self.name, rate)
        return self.own_stream

    def open(self, name: str, rate: int = RATE) -> Stream:
        """One of many passing streams, such as a call, published as `name`. The source must close it."""
        return Stream(name, rate, self.live, self.due.put, self.count_drop, self.pauses.is_on)

    def judge(self, command: VoiceCommand) -> Future[Answer]:
        """It never waits. A reader that is stuck gets no more work."""
        if self.due.qsize() < MOST_COMMANDS:
            self.due.put(command)
        return command.answer

    def streams_due(self) -> Iterator[Stream | VoiceCommand]:
        """For the reader: each stream when it has audio to judge, until the source has ended."""
        yield from iter(self.due.get, None)
        while not self.due.empty() and (stream := self.due.get()):  # one that was being judged at the end
            yield stream

    def up(self, detail: str = "") -> None:
        self.working, self.detail = True, detail
        self._on_change()

    def down(self, detail: str) -> None:
        self.working, self.detail = False, detail
        self._on_change()

    def warn(self, text: str) -> None:
        """Show a passing trouble in the input's health for a while."""
        self._warning = (text, time.monotonic() + WARNING_S)

    @property
    def warning(self) -> str:
        text, until = self._warning
        return text if time.monotonic() < until else ""

    @property
    def is_behind(self) -> bool:
        return time.monotonic() < self._behind_until

    def count_drop(self, seconds: float, behind: bool) -> None:
        self.dropped_s += seconds
        if behind:
            was_behind, self._behind_until = self.is_behind, time.monotonic() + BEHIND_S
            if not was_behind:
                self._on_change()
