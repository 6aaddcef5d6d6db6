"""Failed tries at each name, so that nobody gets in by sheer persistence."""

import math

from ggmm_stream.recognition.turn import MAX_WINDOWS

FORGIVENESS_S = 600  # tries fade with this time constant
NEAR_MISS = 1.0  # a lower score counts for less, so that ordinary talk nearby costs the members little


class Tries:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._tallies: dict[str, tuple[float, float]] = {}  # a count, and when it was made

    def share(self, name: str) -> float:
        """Return the share of the false accept rate that is left for the next try. A first visit has all of it."""
        return min(MAX_WINDOWS / (self._count(name) + 1), 1)

    def fail(self, name: str, score: float) -> None:
        self._tallies[name] = self._count(name) + math.exp(min(score - NEAR_MISS, 0)), self.now_s

    def succeed(self, name: str) -> None:
        self._tallies.pop(name, None)

    def _count(self, name: str) -> float:
        count, then_s = self._tallies.get(name, (0.0, 0.0))
        return count * math.exp((then_s - self.now_s) / FORGIVENESS_S)
