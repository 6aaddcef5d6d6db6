"""What an input has heard lately. It can only raise a threshold, by a limited amount, and it fades."""

import math
from collections.abc import Callable
from dataclasses import dataclass

FADING_S = 300  # the time constant
FREE_TRIES = 5  # a visit's worth
MOST_TRIES = 50

# These are in deviations of a stranger's score.
NEAR = 0.5  # a try that falls short by less counts in full, and by twice this not at all: so talk nearby costs little
MOST_RAISE = 1.0
DOUBT = 10  # passers-by who are taken to have scored as usual, so that a few real ones say little

Clock = Callable[[], float]


class FadingSums:
    """One for each name."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._sums: dict[str, tuple[float, float]] = {}  # a sum, and when it was made

    def __getitem__(self, name: str) -> float:
        total, then = self._sums.get(name, (0.0, 0.0))
        return total and total * math.exp((then - self._clock()) / FADING_S)

    def __setitem__(self, name: str, total: float) -> None:
        self._sums[name] = total, self._clock()


class Tries:
    """Failed tries at each name, so that nobody gets in by sheer persistence."""

    def __init__(self, clock: Clock) -> None:
        self._counts = FadingSums(clock)

    def share(self, name: str) -> float:
        """Return the share of the false accept rate that is left for the next try. A first visit has all of it."""
        return min(FREE_TRIES / (self._counts[name] + 1), 1)

    def fail(self, name: str, shortfall: float) -> None:
        self._counts[name] = min(self._counts[name] + min(max(2 - shortfall / NEAR, 0), 1), MOST_TRIES)

    def succeed(self, name: str) -> None:
        self._counts[name] = 0


class PassersBy:
    """How much better than the calibration's strangers this site's own score. Only two sums are kept for each name."""

    def __init__(self, clock: Clock) -> None:
        self._counts, self._excesses = FadingSums(clock), FadingSums(clock)

    def hear(self, name: str, excess: float, shortfall: float) -> None:
        """Speech that comes near the name is left out, or a speaker's own rejected words would shut them out."""
        if shortfall > 2 * NEAR:
            self._counts[name] += 1
            self._excesses[name] += excess

    def raise_for(self, name: str) -> float:
        return min(max(self._excesses[name] / (self._counts[name] + DOUBT), 0), MOST_RAISE)


@dataclass(frozen=True)
class History:
    """Windows and utterances count their tries apart, so that asking for the one never changes the other."""

    window_tries: Tries
    utterance_tries: Tries  # claims too
    passers_by: PassersBy | None  # calls have a line each, so they learn nothing from one another

    @classmethod
    def on(cls, clock: Clock) -> "History":
        return cls(Tries(clock), Tries(clock), PassersBy(clock))
