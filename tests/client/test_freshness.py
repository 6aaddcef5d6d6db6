"""The subscriber's judgement, on clocks that the test turns."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import decision, health

from ggmm_stream.client import freshness
from ggmm_stream.messages import Decision, encode


class World:
    """A daemon that names ann every 2 s, whose clock leads ours by `lead`, and the socket between us."""

    def __init__(self, patch, lead=0.0, source=None):
        self.now, self.lead, self.seq, self.socket = 1000.0, lead, 0, []
        patch.setattr(freshness, "time", self)
        self.freshness = freshness.Freshness(source, 4.0, lambda: "silence")

    def time(self):
        return self.now

    monotonic = time

    def run(self, seconds, reading=True, daemon=True, **fields):
        events = []
        for _ in range(2 * seconds):
            self.now += 0.5
            if daemon and self.now % 2 == 0:
                stamp = {"seq": self.seq, "time": self.now + self.lead}
                self.socket += [decision("ann", end_s=self.now, **stamp | fields), health(**stamp)]
                self.seq += 1
            events += self.read() if reading else []
        return events

    def read(self):
        while self.socket:
            self.freshness.put(encode(self.socket.pop(0)))
        self.freshness.caught_up()
        return list(iter(self.freshness.take, None))


def kinds(events):
    return [event.kind for event in events if isinstance(event, freshness.Notice)]


def decisions(events):
    return [event for event in events if isinstance(event, Decision)]


def test_a_minute_of_backlog_is_dropped_and_is_not_taken_for_a_wrong_clock(monkeypatch):
    world = World(monkeypatch)
    assert kinds(world.run(4)) == ["alive"]
    world.run(60, reading=False)
    events = world.read()
    assert kinds(events) == ["stale"] and world.freshness.stale == 27
    assert [world.now - each.time for each in decisions(events)] == [4, 2, 0]


def test_the_backlog_of_a_daemon_that_has_since_died_does_not_bring_it_to_life(monkeypatch):
    world = World(monkeypatch)
    world.run(4)
    world.run(10, reading=False)
    world.run(10, reading=False, daemon=False)
    assert kinds(world.read()) == ["stale", "dead"]
    assert not world.freshness.alive and world.freshness.latest("mic") is None and world.freshness.health() == {}


@pytest.mark.parametrize(("lead", "words"), [(60, "60 s ahead of"), (-3600, "3600 s behind"), (-3, "3 s behind")])
def test_a_disagreeing_clock_is_told_once_and_names_nobody_until_it_is_set(monkeypatch, lead, words):
    world = World(monkeypatch, lead)
    events = world.run(10)
    assert kinds(events) == ["alive", "clock"] and not decisions(events)
    assert any(words in getattr(event, "detail", "") for event in events)
    assert world.freshness.alive and world.freshness.latest("mic") is None
    world.lead = 0
    assert len(decisions(world.run(10))) == 5


@given(st.integers(-100, 100), st.lists(st.tuples(st.integers(1, 70), st.booleans()), max_size=5))
def test_no_pause_and_no_clock_makes_an_old_decision_look_fresh(lead, spells):
    with pytest.MonkeyPatch.context() as patch:
        world = World(patch, lead)
        for seconds, reading in spells:
            world.run(seconds, reading)
            # A lead can hide within the tolerance, 2 s, and the 2 s between health messages.
            assert all(world.now - each.end_s <= 4 + 2 + 2 for each in decisions(world.read()))


def test_losses_are_counted_even_after_a_long_gap(monkeypatch):
    world = World(monkeypatch)
    world.run(4)
    world.run(200, reading=False)
    world.socket.clear()
    assert kinds(world.run(2)) == ["dead", "alive", "lost", "lost"] and world.freshness.lost == 200


def test_ended_calls_are_forgotten(monkeypatch):
    world = World(monkeypatch)
    for call in range(200):
        world.run(2, source=f"mic/{call}")
    assert len(world.freshness._decisions) <= 31


def test_events_that_nobody_takes_do_not_pile_up(monkeypatch):
    world = World(monkeypatch)
    world.freshness.take = lambda: None
    world.run(400)
    assert world.freshness.latest("mic") and len(world.freshness._events) < 10


def test_a_mistyped_source_is_told(monkeypatch):
    events = World(monkeypatch, source="dor").run(10)
    assert kinds(events) == ["alive", "no_input"]
    assert any("no input named 'dor', only ['mic']" in getattr(event, "detail", "") for event in events)
