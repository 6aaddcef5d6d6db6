"""One run of audio on its way from a capture thread to the thread that judges it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ggmm_stream.audio.clock import CaptureClock
from ggmm_stream.audio.ring import Ring

RING_S = 4  # a window being filled, and one more for a reader that is behind


@dataclass(frozen=True)
class Chunk:
    samples: np.ndarray
    gap_s: float | None  # what was discarded just before; None if the audio is unbroken
    end_s: float  # the last sample's place in the stream
    captured: float  # and its monotonic time
    last: bool


class Stream:
    """When the ring is full, a live stream drops its oldest audio and any other makes the writer wait."""

    def __init__(
        self, name: str, rate: int, live: bool, on_due: Callable[["Stream"], None], on_drop: Callable[[float], None]
    ) -> None:
        self.name, self.rate, self.live = name, rate, live
        self.heard = time.monotonic()  # when audio last arrived
        self._on_due, self._on_drop = on_due, on_drop
        self._ring = Ring(RING_S * rate)
        self._clock = CaptureClock()
        self._room = threading.Condition(threading.Lock())
        self._written = self._taken = 0
        self._wanted: int | None = 1  # None while the reader has been told
        self._broken = self._closed = False

    def write(self, samples: np.ndarray) -> None:
        """Add mono samples: float in [-1, 1], or int16."""
        if samples.dtype == np.int16:
            samples = samples * np.float32(1 / 32768)
        if self.live:
            with self._room:
                self._add(samples)
            return
        for at in range(0, len(samples), self.rate):
            with self._room:
                self._room.wait_for(lambda: self._ring.capacity - len(self._ring) >= self.rate)
                self._add(samples[at : at + self.rate])

    def interrupt(self) -> None:
        """Mark a break in the signal. Audio not yet judged is discarded, and evidence starts afresh."""
        with self._room:
            self._on_drop(len(self._ring) / self.rate)
            self._ring.discard()
            self._clock.reset()
            self._broken = self._written > 0

    def close(self) -> None:
        """End the stream. What remains is judged, and then the stream is forgotten."""
        with self._room:
            self._closed = True
            self._tell_reader()

    def take(self) -> Chunk:
        """Everything that has arrived. The reader follows with `call_at`, unless this is the last."""
        with self._room:
            samples = self._ring.read()
            missed = self._written - len(samples) - self._taken
            gap_s = missed / self.rate if missed or self._broken else None
            self._taken, self._broken = self._written, False
            self._room.notify()
            captured = min(self._clock.captured, self.heard)
            return Chunk(samples, gap_s, self._written / self.rate, captured, self._closed)

    def call_at(self, count: int) -> None:
        """Have `on_due` called once, when `count` samples wait: the reader wakes once a window."""
        with self._room:
            self._wanted = max(1, count)
            self._tell_reader()

    def _add(self, samples: np.ndarray) -> None:
        self.heard = time.monotonic()
        current = self._clock.advance(len(samples) / self.rate, self.heard)
        dropped = self._ring.dropped
        self._ring.write(samples)
        self._written += len(samples)
        if self.live and not current:
            self._ring.discard()
        if self._ring.dropped > dropped:
            self._on_drop((self._ring.dropped - dropped) / self.rate)
        self._tell_reader()

    def _tell_reader(self) -> None:
        if self._wanted is not None and (self._closed or len(self._ring) >= self._wanted):
            self._wanted = None
            self._on_due(self)
