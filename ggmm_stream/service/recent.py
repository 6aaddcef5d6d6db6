"""The last few utterances of an input. They stay in memory for a minute, for `verify`, `confirm` and `why`."""

import threading
import time
from dataclasses import dataclass, field

from ggmm_stream.recognition.policy import MIN_SPEECH_S
from ggmm_stream.recognition.utterance import Spoken

KEPT_S = 60.0
PAUSE_BLUR_S = 0.3  # words that a pause cut off seem to end this much after it began
MOST_OF_A_SOURCE = 8
MOST_SPEECH_S = 300  # of all sources together; a second takes about 130 kB


@dataclass(eq=False)
class Heard:
    source: str
    spoken: Spoken
    time: float  # Unix time at which it ended
    ended: float = field(init=False)  # the same, by the monotonic clock
    is_claimed: bool = False

    def __post_init__(self) -> None:
        self.ended = time.monotonic() - (time.time() - self.time)

    @property
    def is_long_enough(self) -> bool:
        return bool(self.spoken.speech.seconds >= MIN_SPEECH_S)


class RecentUtterances:
    def __init__(self) -> None:
        self._heard: list[Heard] = []  # oldest first
        self._changed = threading.Condition()
        self._closed: dict[str, float] = {}  # when each source was last paused

    def add(self, heard: Heard) -> None:
        with self._changed:
            self._heard.append(heard)
            if len(own := [each for each in self._heard if each.source == heard.source]) > MOST_OF_A_SOURCE:
                self._heard.remove(own[0])
            while sum(each.spoken.speech.seconds for each in self._heard) > MOST_SPEECH_S:
                del self._heard[0]
            self._changed.notify_all()

    def forget_the_old(self) -> None:
        with self._changed:
            oldest = time.monotonic() - KEPT_S
            self._heard = [each for each in self._heard if each.ended > oldest]
            self._closed = {source: when for source, when in self._closed.items() if when > oldest}

    def of(self, source: str | None) -> list[Heard]:
        """Return those of one call, of an input with all its calls, or of everything."""
        self.forget_the_old()
        return [each for each in self._heard if source in (None, each.source, each.source.partition("/")[0])]

    def claim(self, source: str, since: float, wait_s: float) -> Heard | None:
        """Take the newest utterance that ended after `since`. Neither it nor an earlier one answers another claim."""

        def waiting() -> list[Heard]:
            earliest = max(since, self._closed.get(source, since))
            return [
                each for each in self._heard if each.source == source and each.ended > earliest and not each.is_claimed
            ]

        with self._changed:
            found = self._changed.wait_for(waiting, max(wait_s, 0))
            for each in found:
                each.is_claimed = True
        return max(found, key=lambda each: (each.is_long_enough, each.ended), default=None)

    def close_claims(self, source: str) -> None:
        """What was said until now answers no claim, though it can still be confirmed."""
        with self._changed:
            self._closed[source] = time.monotonic() + PAUSE_BLUR_S
