"""One run of audio on its way, through a ring buffer, from a capture thread to the thread that scores it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

RING_S = 4  # a window being filled, and one more for a reader that is behind
MAX_LAG_S = 2.0  # audio older than this on arrival is a backlog
DRIFT = 1.02  # lets the estimate catch up with a sound card whose clock runs slow
SETTLE_S = 0.5
CATCH_UP_S = 0.2  # a backlog shrinks by more than this in SETTLE_S


class Ring:
    """Keeps the newest `capacity` samples and counts the rest. Its owner does the locking."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.dropped = 0
        self._memory = np.empty(capacity, np.float32)
        self._start = self._end = 0  # counted from the first sample ever kept

    def __len__(self) -> int:
        return self._end - self._start

    def write(self, samples: np.ndarray) -> None:
        overflow = max(0, len(self) + len(samples) - self.capacity)
        kept = samples[-self.capacity :]
        self.dropped += overflow
        self._start += overflow
        self._end += len(samples)
        at = (self._end - len(kept)) % self.capacity
        fits = self.capacity - at
        self._memory[at : at + len(kept)] = kept[:fits]
        if len(kept) > fits:
            self._memory[: len(kept) - fits] = kept[fits:]

    def read(self) -> np.ndarray:
        """Remove and return everything, oldest first."""
        at, count = self._start % self.capacity, len(self)
        self._start = self._end
        first = self._memory[at : at + count]
        return np.concatenate((first, self._memory[: count - len(first)]))

    def discard(self) -> None:
        self.dropped += len(self)
        self._start = self._end


class CaptureClock:
    """Tells when audio was captured, by comparing the samples received with the time gone by.

    After a stall, a sound server or a network delivers the backlog in a burst with no sign that it is old.
    If no burst comes, the audio was lost instead, and what arrives is current.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.captured = float("inf")  # monotonic time of the newest sample
        self._late: tuple[float, float] | None = None  # when the lag was last noted, and its size

    def advance(self, seconds: float, now: float) -> bool:
        """Account for `seconds` of audio arriving `now`, and say whether they are current."""
        self.captured = min(now, self.captured + seconds * DRIFT)
        lag = now - self.captured
        if lag <= MAX_LAG_S:
            self._late = None
            return True
        since, earlier_lag = self._late = self._late or (now, lag)
        if now - since >= SETTLE_S:
            stalled_again = now - since > MAX_LAG_S
            if not stalled_again and lag > earlier_lag - CATCH_UP_S:
                self.captured = now
            self._late = (now, lag) if self.captured < now else None
        return False


@dataclass(frozen=True)
class Chunk:
    samples: np.ndarray
    gap_s: float | None  # what was discarded just before; None if the audio is unbroken
    muted: bool  # some of it was replaced by silence, on request
    stalled: bool  # the audio stops here for a while, so the remainder is due
    last: bool


class Stream:
    """When the ring is full, a live stream drops its oldest audio and any other makes the writer wait."""

    def __init__(
        self,
        name: str,
        rate: int,
        live: bool,
        on_due: Callable[["Stream"], None],
        on_drop: Callable[[float, bool], None],
        is_muted: Callable[[str], bool] = lambda name: False,
    ) -> None:
        """`on_drop` is told the seconds discarded, and whether that was because the daemon fell behind."""
        self.name, self.rate, self.live = name, rate, live
        self.heard = time.monotonic()  # when audio last arrived
        self.due_since = self.heard  # when the reader was last told
        self._on_due, self._on_drop, self._is_muted = on_due, on_drop, is_muted
        self._ring = Ring(RING_S * rate)
        self._clock = CaptureClock()
        self._room = threading.Condition(threading.Lock())
        self._written = self._taken = self._stalled_at = 0
        self._taken_at = self.heard  # when the last sample that was taken had been captured
        self._wanted: int | None = 1  # None while the reader has been told
        self._broken = self._muted = self._stalled = self._closed = False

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
            self._on_drop(len(self._ring) / self.rate, False)
            self._ring.discard()
            self._clock.reset()
            self._broken = self._written > 0

    def stall(self) -> None:
        """Have everything so far judged, and wait until the reader has it. What follows starts afresh."""
        with self._room:
            if self._written > self._stalled_at:
                self._stalled, self._stalled_at = True, self._written
                self._tell_reader()
                self._room.wait_for(lambda: not self._stalled)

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
            stalled, self._taken, self._broken, self._stalled = self._stalled, self._written, False, False
            self._room.notify()
            # A pipe may pause without being late, so its audio is as old as its arrival.
            self._taken_at = min(self._clock.captured, self.heard) if self.live else self.heard
            muted, self._muted = self._muted, False
            return Chunk(samples, gap_s, muted, stalled, self._closed)

    @property
    def taken_s(self) -> float:
        return self._taken / self.rate

    def time_of(self, place_s: float) -> float:
        """Return the Unix time at which a place in the last chunk was captured."""
        age_s = time.monotonic() - self._taken_at + self.live * max(0.0, self.taken_s - place_s)
        return time.time() - age_s  # the wall clock is read anew each time, since it may step and a sound card drifts

    def call_at(self, count: int) -> None:
        """Have `on_due` called once, when `count` samples wait, so that the reader wakes only for work."""
        with self._room:
            self._wanted = max(1, count)
            self._tell_reader()

    def _add(self, samples: np.ndarray) -> None:
        if self._is_muted(self.name):
            samples, self._muted = np.zeros_like(samples), True
        self.heard = time.monotonic()
        current = self._clock.advance(len(samples) / self.rate, self.heard)
        dropped = self._ring.dropped
        self._ring.write(samples)
        self._written += len(samples)
        if self.live and not current:
            self._ring.discard()
        if self._ring.dropped > dropped:
            self._on_drop((self._ring.dropped - dropped) / self.rate, True)
        self._tell_reader()

    def _tell_reader(self) -> None:
        if self._wanted is not None and (self._closed or self._stalled or len(self._ring) >= self._wanted):
            self._wanted, self.due_since = None, time.monotonic()
            self._on_due(self)
