"""When audio was captured, which is not always when it arrives."""

MAX_LAG_S = 2.0  # audio older than this on arrival is a backlog
DRIFT = 1.02  # lets the estimate catch up with a sound card whose clock runs slow
SETTLE_S = 0.5
CATCH_UP_S = 0.2  # a backlog shrinks by more than this in SETTLE_S


class CaptureClock:
    """Compares the samples received with the time gone by.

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
