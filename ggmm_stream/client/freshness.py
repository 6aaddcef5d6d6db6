"""What a subscriber makes of the messages it reads: which are fresh, which went missing, whether the daemon lives."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from ggmm_stream.messages import Decision, Health, Message, MessageError, Utterance, decode

DEAD_AFTER_S = 5.0  # health comes every 2 s
FORGET_AFTER_S = 60.0  # a source that has been quiet for this long was a call, and has ended
LONGEST_QUEUE = 10_000

Kind = Literal["alive", "dead", "restarted", "lost", "stale", "clock", "no_input", "malformed"]


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the subscriber found out for itself."""

    kind: Kind
    detail: str


Event = Decision | Health | Notice
M = TypeVar("M", Decision, Health)


class Freshness:
    def __init__(self, source: str | None, max_age: float, explain_silence: Callable[[], str]) -> None:
        self.alive = False
        self.lost = 0
        self.stale = 0
        self._source = source
        self._max_age = max_age
        self._clock_tolerance = max(1.0, max_age / 2)
        self._explain_silence = explain_silence
        self._events: deque[Event] = deque(maxlen=LONGEST_QUEUE)
        self._decisions: dict[str, Decision] = {}  # the newest of each source
        self._utterances: dict[str, Decision] = {}
        self._healths: dict[str, Health] = {}
        self._run_id: str | None = None
        self._clocks_agree = True
        self._told: set[Kind] = set()  # lasting faults are told once, when they begin
        self._stale_told = 0
        self._emptied_at = self._heard_at = self._connected_at = time.monotonic()

    def put(self, frames: Sequence[bytes]) -> None:
        try:
            message = decode(frames)
        except MessageError as error:
            self._tell_once("malformed", f"ignoring what cannot be read: {error}")
            return
        now = time.monotonic()
        age = time.time() - message.time  # by the two wall clocks, which may disagree
        waited = now - self._emptied_at  # the longest that it can have lain in the socket
        self._heard_at = now - min(max(age, 0), waited)
        self._follow_run(message.run_id)
        if isinstance(message, Health):
            self._compare_clocks(age - waited, age)
            self._follow_health(message)
        else:
            self._record(message, self._utterances if isinstance(message, Utterance) else self._decisions)
            self._events.append(message)

    def caught_up(self) -> bool:
        """Note that the socket is empty. True when the daemon has been silent for so long that we should reconnect."""
        now = self._emptied_at = time.monotonic()
        if now - self._heard_at < DEAD_AFTER_S or (not self.alive and now - self._connected_at < DEAD_AFTER_S):
            return False
        self.alive = False
        self._connected_at = now
        self._tell_once("dead", self._explain_silence())
        return True

    def take(self) -> Event | None:
        """The next event. Age is judged here, so that time spent in this queue counts too."""
        while self._events:
            if event := self._pop():
                self._events.appendleft(event)
                break
        if self.stale > self._stale_told:
            count, self._stale_told = self.stale - self._stale_told, self.stale
            if self._clocks_agree:
                return Notice("stale", f"dropped {count} decision(s) older than {self._max_age:g} s")
        return self._events.popleft() if self._events else None

    def latest(self, source: str) -> Decision | None:
        decision = self._decisions.get(source)
        return decision if decision and self._usable(decision) else None

    def health(self) -> dict[str, Health]:
        return {source: last for source, last in self._healths.items() if self._clocks_agree and self._usable(last)}

    def _usable(self, message: Message) -> bool:
        age = time.time() - message.time
        if isinstance(message, Health):  # still handed over when the clocks disagree: nobody gets in by it
            return self.alive and (age <= DEAD_AFTER_S or not self._clocks_agree)
        return self._clocks_agree and -self._clock_tolerance <= age <= self._max_age

    def _follow_run(self, run_id: str) -> None:
        if self._run_id not in (None, run_id):
            self._decisions.clear()
            self._utterances.clear()
            self._healths.clear()
            self._told.clear()
            self._events.append(Notice("restarted", "the daemon has restarted"))
        elif not self.alive:
            self._events.append(Notice("alive", "the daemon is running"))
        self._run_id = run_id
        self.alive = True
        self._told.discard("dead")

    def _compare_clocks(self, least: float, most: float) -> None:
        """Our clock leads the daemon's by between `least` and `most` seconds. A backlog leaves the question open."""
        if least > self._clock_tolerance or most < -self._clock_tolerance:
            self._clocks_agree = False
            self._tell_once(
                "clock",
                f"the daemon's clock is {abs(most):.0f} s {'behind' if most > 0 else 'ahead of'} this one, "
                "so every decision is dropped; synchronise both with NTP",
            )
        elif least >= -self._clock_tolerance and most <= self._clock_tolerance and not self._clocks_agree:
            self._clocks_agree = True
            self._told.discard("clock")
            self._events.append(Notice("alive", "the clocks agree again"))

    def _follow_health(self, health: Health) -> None:
        before = self._healths.get(health.source)
        self._record(health, self._healths)
        steady = before is not None and health.seq == before.seq + 1
        if steady:  # after a gap, the quiet sources are still needed to count what was lost
            self._forget(before=health.time - FORGET_AFTER_S)
        wanted = self._source.partition("/")[0] if self._source else health.source
        if wanted == health.source:
            self._events.append(health)
        elif steady and wanted not in self._healths:  # every input has had its turn
            self._tell_once("no_input", f"the daemon has no input named {wanted!r}, only {sorted(self._healths)}")

    def _forget(self, before: float) -> None:
        """Calls end, and a program that only asks for the latest decision never takes an event."""
        self._decisions = {source: last for source, last in self._decisions.items() if last.time > before}
        self._utterances = {source: last for source, last in self._utterances.items() if last.time > before}
        for _ in range(len(self._events)):
            if event := self._pop():
                self._events.append(event)

    def _pop(self) -> Event | None:
        """The oldest event, or None if it was no longer of use."""
        event = self._events.popleft()
        if isinstance(event, Notice) or self._usable(event):
            return event
        self.stale += isinstance(event, Decision)
        return None

    def _record(self, message: M, newest: dict[str, M]) -> None:
        before = newest.get(message.source)
        if before and (missing := message.seq - before.seq - 1) > 0:
            self.lost += missing
            self._events.append(Notice("lost", f"lost {missing} message(s) of {message.source!r}"))
        newest[message.source] = message

    def _tell_once(self, kind: Kind, detail: str) -> None:
        if kind not in self._told:
            self._told.add(kind)
            self._events.append(Notice(kind, detail))
