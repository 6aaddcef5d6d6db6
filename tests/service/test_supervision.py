"""The daemon in this process, where a test can be its source and can break its scoring."""

import gc
import threading
import time
from contextlib import contextmanager
from queue import SimpleQueue

import pytest
from support import voices
from support.daemon import PATIENCE_S, Reader

from ggmm_stream import Config, Identifier
from ggmm_stream.audio import RATE
from ggmm_stream.audio.feed import Feed
from ggmm_stream.audio.stream import Stream
from ggmm_stream.errors import GgmmError
from ggmm_stream.service import daemon as daemon_module
from ggmm_stream.service.capture import keep_capturing
from ggmm_stream.service.health import Vitals


class ByHand:
    """A source that hands its feed to the test."""

    live = False

    def __init__(self):
        self.feeds = SimpleQueue()

    def capture(self, feed):
        feed.up()
        self.feeds.put(feed)
        feed.stopping.wait()


@contextmanager
def running(gallery, *names):
    config, sources = Config(gallery=gallery), {name: ByHand() for name in names}
    daemon = daemon_module.Daemon(config, sources)
    thread = threading.Thread(target=daemon.run)
    with Reader(config.endpoint) as reader:
        thread.start()
        try:
            feeds = [source.feeds.get(timeout=PATIENCE_S) for source in sources.values()]
            reader.wait_for("health", state="ok")
            yield reader, *feeds
        finally:
            daemon.stop()
            thread.join()


def speech(voice, seconds):
    return voices.samples(voices.speech(voice))[: seconds * RATE]


def test_passing_streams_keep_their_own_evidence_and_leave_nothing_behind(gallery):
    def kept():
        gc.collect()
        return sum(type(each) in (Stream, Identifier) for each in gc.get_objects())

    with running(gallery, "phone") as (reader, feed):
        before = kept()
        for number, voice in enumerate(voices.VOICES * 5):
            call = feed.open(f"call {number % 3}")
            call.write(speech(voice, 7))
            call.close()
            whole, remainder = (reader.wait_for("decision", source=call.name, end_s=end_s) for end_s in (6, 7))
            assert whole["speaker"] == (voice if voice in voices.MEMBERS else None)
            assert remainder["seq"] == 3
            assert remainder["speaker"] in (whole["speaker"], None)  # a second may be too little to bear a name out
        del call
        reader.wait_for("health", source="phone", state="ok")
        assert kept() <= before


def test_scoring_that_fails_or_hangs_names_nobody_and_delays_no_other_input(gallery, monkeypatch):
    notices, release, push = [], threading.Event(), Identifier.push
    monkeypatch.setattr(daemon_module, "notify", lambda *words: notices.append(words[0]))
    monkeypatch.setattr(daemon_module, "HUNG_S", 1)

    def hang_then_fail(*_):
        monkeypatch.setattr(Identifier, "push", push)
        release.wait(PATIENCE_S)
        raise FloatingPointError("broken")

    with running(gallery, "door", "hall") as (reader, door, hall):
        door.stream().write(speech("john", 6))
        named = reader.wait_for("decision", end_s=6, speaker="john")
        monkeypatch.setattr(Identifier, "push", hang_then_fail)
        door.stream().write(speech("john", 2))
        reader.wait_for("health", lambda health: "stalled" in health["detail"], source="door", state="down")
        notices.clear()
        hall.stream().write(speech("ljspeech", 6))
        reader.wait_for("decision", source="hall", speaker="ljspeech")
        reader.wait_for("health", source="door")
        reader.wait_for("health", source="door")
        assert "WATCHDOG=1" not in notices
        release.set()
        reader.wait_for("health", lambda health: "broken" in health["detail"], source="door", state="down")
        door.stream().write(speech("cori", 2))
        after = reader.wait_for("decision", source="door")
    assert (after["speaker"], after["seq"], after["turn"] != named["turn"]) == (None, 3, True)


def test_time_follows_the_wall_clock_when_it_steps(gallery, monkeypatch):
    clock = time.time
    with running(gallery, "door") as (reader, door):
        for step in (0, 86_400, -86_400):
            monkeypatch.setattr(time, "time", lambda step=step: clock() + step)
            door.stream().write(speech("john", 2))
            assert reader.wait_for("decision")["time"] == pytest.approx(clock() + step, abs=60)
            assert reader.wait_for("health", lambda health: abs(health["time"] - time.time()) < 60)


def test_a_source_that_always_fails_is_retried_ever_more_slowly_and_logged_sparingly(monkeypatch, caplog):
    class Broken:
        live = True

        def capture(self, feed):
            raise GgmmError("unplugged")

    feed, pauses = Feed("door", on_change=lambda: vitals.log_sparingly(*vitals.state())), []
    vitals = Vitals(feed, lambda: None)
    monkeypatch.setattr(feed.stopping, "wait", pauses.append)
    monkeypatch.setattr(feed.stopping, "is_set", lambda: len(pauses) == 5000)
    keep_capturing(Broken(), feed)
    assert pauses == [0.5, 1, 2, 4] + [8] * 4996
    assert caplog.messages == ["door: down (unplugged)"]
    for number in range(5000):
        feed.down(f"fault {number}")
    assert len(caplog.messages) == 20
