import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ggmm_stream.audio.stream import MAX_LAG_S, RING_S, CaptureClock, Ring, Stream
from ggmm_stream.sources.base import InputState

RATE = 100


@given(st.integers(1, 20), st.lists(st.integers(0, 50) | st.none()))
def test_the_ring_keeps_the_newest_samples_and_counts_the_rest(capacity, steps):
    ring, waiting, written, read = Ring(capacity), [], 0, 0
    for size in [*steps, None]:
        if size is None:
            assert ring.read().tolist() == waiting[-capacity:]
            read, waiting = read + len(waiting[-capacity:]), []
        else:
            ring.write(np.arange(written, written + size))
            waiting += range(written, written + size)
            written += size
    assert ring.dropped == written - read


def test_a_live_stream_drops_its_oldest_audio_and_says_so():
    input_state = InputState("door")
    stream = input_state.stream(RATE)
    stream.write(np.arange(10 * RATE, dtype=np.float32))
    chunk = stream.take()
    assert chunk.samples.tolist() == list(range((10 - RING_S) * RATE, 10 * RATE))
    assert (chunk.gap_s, input_state.dropped_s) == (10 - RING_S, 10 - RING_S)
    assert stream.time_of(10) - stream.time_of(7) == pytest.approx(3, abs=0.5)
    stream.write(np.full(RATE, -32768, np.int16))
    chunk = stream.take()
    assert (chunk.gap_s, set(chunk.samples)) == (None, {-1})


def test_any_other_stream_waits_and_loses_nothing():
    input_state, sent, chunks = InputState("file", live=False), np.arange(100 * RATE, dtype=np.float32), []
    stream = input_state.stream(RATE)
    writer = threading.Thread(target=lambda: (stream.write(sent), stream.close()))
    writer.start()
    while not (chunks and chunks[-1].last):
        chunks.append(input_state.due.get(timeout=30).take())
        stream.call_at(2 * RATE)
    writer.join()
    assert np.array_equal(np.concatenate([chunk.samples for chunk in chunks]), sent)
    assert {chunk.gap_s for chunk in chunks} == {None}


def test_the_reader_is_woken_once_a_window_and_told_of_a_break():
    input_state = InputState("door")
    stream = input_state.stream(RATE)
    stream.call_at(2 * RATE)
    woken = []
    for _ in range(3):
        stream.write(np.ones(RATE, np.float32))
        woken.append(input_state.due.qsize())
    assert woken == [0, 1, 1]
    stream.take()
    stream.interrupt()
    assert stream.take().gap_s == 0


def test_a_paused_pipe_has_its_remainder_judged_once():
    input_state = InputState("pipe", live=False)
    stream = input_state.stream(RATE)
    stream.call_at(2 * RATE)
    stream.write(np.ones(RATE, np.float32))
    writer = threading.Thread(target=lambda: (stream.stall(), stream.stall()))
    writer.start()
    chunk = input_state.due.get(timeout=30).take()
    writer.join()
    assert (len(chunk.samples), chunk.stalled, input_state.dropped_s) == (RATE, True, 0)


def arrivals(clock, start, step, count):
    """Which of `count` blocks of 0.2 s, arriving `step` apart, are taken as current."""
    return [clock.advance(0.2, start + step * number) for number in range(count)]


@pytest.mark.parametrize("burst_step", [0.0001, 0.05])
def test_a_backlog_after_a_stall_is_not_taken_for_the_present(burst_step):
    clock = CaptureClock()
    assert all(arrivals(clock, 0, 0.2, 51))
    count = round(20 / (0.2 - burst_step))
    for number, current in enumerate(arrivals(clock, 30, burst_step, count)):
        age_s = 30 + burst_step * number - (10.2 + 0.2 * number)
        assert current if age_s < MAX_LAG_S else (age_s < MAX_LAG_S + 0.6 or not current)


def test_a_second_stall_does_not_make_the_backlog_current():
    clock = CaptureClock()
    arrivals(clock, 0, 0.2, 5)
    assert not any(arrivals(clock, 30, 0.001, 5) + arrivals(clock, 60, 0.001, 200))


def test_audio_that_resumes_with_no_backlog_is_current_within_a_second():
    clock = CaptureClock()
    arrivals(clock, 0, 0.2, 5)
    assert all(arrivals(clock, 30, 0.2, 50)[5:])


@pytest.mark.parametrize("drift", [0.995, 1.005])
def test_a_drifting_sound_card_never_seems_late(drift):
    clock, count = CaptureClock(), 5 * 3600
    assert all(arrivals(clock, 0, 0.2 * drift, count))
    assert clock.captured == pytest.approx(0.2 * drift * (count - 1), abs=0.01)


def test_what_a_pipe_sends_after_a_pause_is_not_dated_before_the_pause(monkeypatch):
    now = 100.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    stream = Stream("pipe", 16_000, live=False, on_due=lambda stream: None, on_drop=lambda seconds, behind: None)
    for pause_s in (0, 9, 9):
        now += pause_s
        stream.write(np.zeros(16_000, np.float32))
        stream.take()
        assert stream.time_of(stream.taken_s) == pytest.approx(time.time(), abs=2)
