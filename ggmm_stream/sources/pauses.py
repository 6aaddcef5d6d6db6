"""Times at which a source hears nothing, because the device itself is speaking."""

import threading
import time
from dataclasses import dataclass

from ggmm_stream.errors import GgmmError

LONGEST_S = 30.0
MOST_SHARE = 1 / 3  # of the time, so that no program can keep an input deaf
BURST_S = 60.0  # may be taken at once, after a long enough time without


@dataclass
class _Pause:
    until: float
    debt_s: float  # of pausing, at the time `until`; it is paid off at MOST_SHARE a second


class Pauses:
    """Those of one input and of its calls."""

    def __init__(self) -> None:
        self._pauses: dict[str, _Pause] = {}
        self._granted_s = 0.0
        self._lock = threading.Lock()

    def start(self, source: str, seconds: float) -> None:
        """It takes the place of a pause in progress."""
        if not seconds <= LONGEST_S:
            raise GgmmError(f"a pause lasts at most {LONGEST_S:g} s")
        with self._lock:
            now = time.monotonic()
            self._pauses = {
                name: pause for name, pause in self._pauses.items() if _debt_s(pause, now) or pause.until > now
            }
            earlier = self._pauses.get(source, _Pause(now, 0.0))
            debt_s = _debt_s(earlier, now) + seconds * (1 - MOST_SHARE)
            if debt_s > BURST_S * (1 - MOST_SHARE):
                raise GgmmError(f"{source!r} may be paused for at most {MOST_SHARE:.0%} of the time; try again later")
            self._granted_s += seconds - max(earlier.until - now, 0)
            self._pauses[source] = _Pause(now + seconds, debt_s)

    def is_on(self, source: str) -> bool:
        pause = self._pauses.get(source)
        return pause is not None and time.monotonic() < pause.until

    @property
    def total_s(self) -> float:
        """How long all pauses have lasted so far."""
        with self._lock:
            return self._granted_s - sum(max(pause.until - time.monotonic(), 0) for pause in self._pauses.values())


def _debt_s(pause: _Pause, now: float) -> float:
    """Before its end, the part of a pause that is still to come is not owed."""
    since = now - pause.until
    return max(pause.debt_s + since * (1 - MOST_SHARE) if since < 0 else pause.debt_s - since * MOST_SHARE, 0)
