"""The daemon in this process, where a test can be its source and can break its scoring."""

import gc
import threading
import time
from contextlib import contextmanager
from queue import SimpleQueue

import numpy as np
import pytest
import soxr
from support import programs, voices
from support.daemon import PATIENCE_S, Reader
from support.scenes import calibrated

from ggmm_stream import Config, Gallery, Identifier, Roster
from ggmm_stream.audio import RATE
from ggmm_stream.audio.stream import Chunk, Stream
from ggmm_stream.errors import GgmmError
from ggmm_stream.extractors.second_opinion import Embedder
from ggmm_stream.service import daemon as daemon_module
from ggmm_stream.service import worker
from ggmm_stream.service.health import Vitals
from ggmm_stream.sources.base import InputState
from ggmm_stream.sources.capture import keep_capturing


class ByHand:
    """A source that hands its InputState to the test."""

    def __init__(self, live):
        self.live, self.states = live, SimpleQueue()

    def capture(self, input_state):
        input_state.up()
        self.states.put(input_state)
        input_state.stopping.wait()


@contextmanager
def running(gallery, *names, live=False, **settings):
    config, sources = Config(gallery=gallery, **settings), {name: ByHand(live) for name in names}
    daemon = daemon_module.Daemon(config, sources)
    thread = threading.Thread(target=daemon.run)
    with Reader(config.endpoint) as reader:
        thread.start()
        try:
            states = [source.states.get(timeout=PATIENCE_S) for source in sources.values()]
            reader.wait_for("health", state="ok")
            yield reader, *states
        finally:
            daemon.stop()
            thread.join()


def speech(voice, seconds):
    return voices.samples(voices.speech(voice))[: seconds * RATE]


def test_passing_streams_keep_their_own_evidence_and_leave_nothing_behind(gallery):
    def kept():
        gc.collect()
        return sum(type(each) in (Stream, Identifier) for each in gc.get_objects())

    with running(gallery, "phone") as (reader, input_state):
        before = kept()
        for number, voice in enumerate(voices.VOICES * 5):
            call = input_state.open(f"call {number % 3}")
            call.write(speech(voice, 7))
            call.close()
            whole, remainder = (reader.wait_for("decision", source=call.name, end_s=end_s) for end_s in (6, 7))
            assert whole["speaker"] == (voice if voice in voices.MEMBERS else None)
            assert remainder["seq"] == 3
            assert remainder["speaker"] in (whole["speaker"], None)  # a second may be too little to bear a name out
        del call
        reader.wait_for("health", source="phone", state="ok")
        assert kept() <= before


def test_redialling_does_not_reset_the_count_of_tries(gallery):
    roster = Roster(Gallery(gallery))
    (first,) = Identifier(roster).push(speech("john", 2))
    calibrated(roster, "phone", first.score - first.threshold + 0.1)  # so that john only ever comes close
    with running(gallery, "phone") as (reader, phone):
        thresholds = []
        for number in range(12):
            call = phone.open(f"phone/{number}")
            call.write(speech("john", 2))
            call.close()
            thresholds.append(reader.wait_for("decision", source=call.name)["threshold"])
    assert thresholds[0] == thresholds[3] < thresholds[7] < thresholds[-1]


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


def test_an_input_that_drops_audio_is_not_ok_until_it_has_caught_up(gallery):
    with running(gallery, "phone", live=True) as (reader, phone):
        phone.open("call").write(speech("john", 10))  # more than the ring holds
        reader.wait_for("health", lambda health: "dropped" in health["detail"], state="down", dropped_s=6)
        reader.wait_for("health", state="ok")


def test_under_load_the_second_opinion_is_shed_and_no_threshold_is_loosened(gallery, monkeypatch):
    settings = {"embedding_model": programs.embedder()}
    roster = Roster(Gallery(gallery), Config(**settings))
    calibrated(roster, "phone", -2.0)
    (usual,) = Identifier(Gallery(gallery), site="elsewhere").push(speech("john", 2))
    monkeypatch.setattr(worker, "HURRY_AFTER_S", -1)
    monkeypatch.setattr(Embedder, "__call__", None)
    with running(gallery, "phone", live=True, **settings) as (reader, phone):
        phone.open("call").write(speech("john", 2))
        hurried = reader.wait_for("decision")
        reader.wait_for("health", lambda health: "too busy" in health["detail"], state="ok")
    assert (hurried["score"], hurried["threshold"]) == pytest.approx((usual.score, usual.threshold), abs=0.01)


NOISE = np.random.default_rng(0).normal(0, 1, 2 * RATE).astype(np.float32)


@pytest.mark.parametrize(
    ("samples", "state"),
    [
        (0 * NOISE, "silent"),
        (0 * NOISE + 0.3, "silent"),
        (soxr.resample(np.full(3 * 8000, 8 / 32768, np.float32), 8000, RATE)[RATE // 2 : -RATE // 2], "silent"),
        (np.resize(np.float32([8, -8]) / 32768, 2 * RATE), "silent"),
        (np.resize(0.1 * NOISE[:1024], 2 * RATE), "silent"),
        (np.nan * NOISE, "silent"),
        (np.rint(0.4 * NOISE) / 32768, "ok"),
        (1e-5 * NOISE + 0.3, "ok"),
        (NOISE.clip(-1, 1), "ok"),
    ],
    ids=["zeros", "constant", "A-law idle", "toggling", "one buffer", "NaN", "last bit", "offset", "clipped"],
)
def test_a_stuck_converter_is_silent_and_a_quiet_one_is_not(samples, state):
    input_state = InputState("door")
    vitals = Vitals(input_state, lambda: None)
    input_state.stream()
    input_state.up()
    vitals.hear(input_state.own_stream, Chunk(samples, None, muted=False, stalled=False, last=False))
    assert vitals.state()[0] == state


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

        def capture(self, input_state):
            raise GgmmError("unplugged")

    input_state, pauses = InputState("door", on_change=lambda: vitals.log_sparingly(*vitals.state())), []
    vitals = Vitals(input_state, lambda: None)
    monkeypatch.setattr(input_state.stopping, "wait", pauses.append)
    monkeypatch.setattr(input_state.stopping, "is_set", lambda: len(pauses) == 5000)
    keep_capturing(Broken(), input_state)
    assert pauses == [0.5, 1, 2, 4] + [8] * 4996
    assert caplog.messages == ["door: down (unplugged)"]
    for number in range(5000):
        input_state.down(f"fault {number}")
    assert len(caplog.messages) == 20
