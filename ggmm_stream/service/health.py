"""Whether an input can hear."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from ggmm_stream.audio.stream import Chunk, Stream
from ggmm_stream.messages import State
from ggmm_stream.sources.base import STALL_S, InputState

STUCK_S = 2.0  # scoring one window takes milliseconds
LEVEL_OVER_S, LEVEL_LASTS_S = 1.9, 4.0
FEWEST_SAMPLES = 400  # that say anything of the level
LEAST_POWER = 1e-13  # -130 dB: far under any microphone's own noise, but above a resampler's rounding
LOG_LINES, LOG_PERIOD_S = 20, 600.0

log = logging.getLogger(__name__)


class Vitals:
    """Written by an input's threads, read by the daemon's."""

    def __init__(self, input_state: InputState, on_change: Callable[[], None]) -> None:
        self.input_state = input_state
        self.fault = ""  # of scoring
        self.end_fault = ""  # why a file or standard input ended early
        self.ended = False
        self.busy_since: float | None = None
        self._on_change = on_change
        self._power: float | None = None
        self._pieces: list[np.ndarray] = []  # of audio, since the level was last judged
        self._heard = 0.0
        self._last_line = ""
        self._logged_at = deque([-math.inf], maxlen=LOG_LINES)

    def hear(self, stream: Stream, chunk: Chunk) -> None:
        """The level is judged over seconds, since a noise gate gives pure silence between two words."""
        if stream is not self.input_state.own_stream:
            self.note_level(chunk.samples)
        elif chunk.muted:
            self._pieces.clear()
        else:
            self._pieces.append(chunk.samples)
            if self._power is None or sum(map(len, self._pieces)) >= LEVEL_OVER_S * stream.rate:
                self.note_level(np.concatenate(self._pieces))
                self._pieces.clear()

    def note_level(self, samples: np.ndarray) -> None:
        if len(samples) >= FEWEST_SAMPLES:
            was_silent = self._power == 0
            self._power, self._heard = _power(samples), time.monotonic()
            if was_silent != (self._power == 0):
                self._on_change()

    @property
    def level_db(self) -> float | None:
        fresh = time.monotonic() - self._heard < LEVEL_LASTS_S
        return round(10 * math.log10(self._power), 1) if self._power and fresh else None

    @property
    def busy_s(self) -> float:
        since = self.busy_since
        return 0.0 if since is None else time.monotonic() - since

    def state(self) -> tuple[State, str]:
        own = self.input_state.own_stream
        if self.ended:
            return "ended", self.end_fault or "the input has ended"
        if self.fault or not self.input_state.working:
            return "down", self.fault or self.input_state.detail
        if self.busy_s > STUCK_S:
            return "down", "scoring has stalled"
        if own and time.monotonic() - own.heard > STALL_S:
            return "down", "no audio is arriving"
        if own and self._power == 0:
            return "silent", "the audio does not change; is the microphone muted or stuck?"
        if self.input_state.is_behind:
            return "down", "audio is being dropped; the machine is overloaded, or the source stalled"
        return "ok", self.input_state.detail

    def log_sparingly(self, state: State, detail: str) -> None:
        """Log each change, but a source that flaps or fails for months must not fill the disk."""
        line, now = f"{self.input_state.name}: {state}" + (f" ({detail})" if detail else ""), time.monotonic()
        if line != self._last_line and now - self._logged_at[0] > LOG_PERIOD_S:
            log.log(logging.WARNING if state == "down" else logging.INFO, "%s", line)
            self._last_line = line
            self._logged_at.append(now)


def _power(samples: np.ndarray) -> float:
    """Return the variance, or 0 for what a stuck converter sends: one value, NaN, or one buffer again and again."""
    power, peaks = float(samples.var()), np.flatnonzero(samples == samples.max())
    periods = [period for period in np.diff(peaks[:9]).cumsum() if 3 * period <= len(samples)]
    repeats = any(np.array_equal(samples[period:], samples[:-period]) for period in periods)
    return power if LEAST_POWER < power < math.inf and not repeats else 0.0
