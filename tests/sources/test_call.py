"""The AudioSocket parser, and what a call makes of its frames."""

import uuid
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.asterisk import message

from ggmm_stream.sources.base import InputState
from ggmm_stream.sources.call import Call, CallError
from ggmm_stream.sources.framing import Parser

CALL = uuid.UUID(int=7)
GREETING = message(0x01, CALL.bytes)
KINDS = st.sampled_from([0x00, 0x01, 0x03, 0x10, 0x10, 0x10, 0x12, 0x18, 0x19, 0xFF])
FRAMES = st.lists(st.tuples(KINDS, st.binary(max_size=300) | st.sampled_from([bytes(16), bytes(65535)])), max_size=8)
CUTS = st.lists(st.integers(0, 1500), max_size=12)


def pieces(data, cuts):
    edges = [0, *sorted(cuts), None]
    return [data[start:end] for start, end in pairwise(edges)]


def begin(in_progress=None):
    input_state = InputState("calls")
    call = Call(input_state, set() if in_progress is None else in_progress, now=0.0)
    call.receive(GREETING, 0.0)
    return call, input_state


@given(FRAMES, CUTS)
def test_frames_are_found_however_they_are_split(frames, cuts):
    parser = Parser()
    data = b"".join(message(*frame) for frame in frames)
    assert [frame for piece in pieces(data, cuts) for frame in parser.push(piece)] == frames


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=8), CUTS)
def test_odd_bytes_key_presses_and_unknown_frames_shift_no_sample(payloads, cuts):
    call, input_state = begin()
    data = b"".join(message(0x10, payload) + message(0x03, b"5") + message(0x42, b"??") for payload in payloads)
    assert all(call.receive(piece, 0.0) for piece in pieces(data, cuts))
    call.end(judge_remainder=True)
    stream, audio = input_state.due.get_nowait(), b"".join(payload[: len(payload) // 2 * 2] for payload in payloads)
    assert stream.name == f"calls/{CALL}"
    assert np.array_equal(stream.take().samples * 32768, np.frombuffer(audio, "<i2", len(audio) // 2))


@given(st.booleans(), FRAMES, st.binary(max_size=50), CUTS)
def test_any_bytes_end_in_a_call_error_at_worst_and_leave_nothing(greet, frames, noise, cuts):
    input_state, in_progress = InputState("calls"), set()
    call = Call(input_state, in_progress, now=0.0)
    with suppress(CallError):
        for now, piece in enumerate(pieces(GREETING * greet + b"".join(message(*f) for f in frames) + noise, cuts)):
            call.is_mute(now)
            if not call.receive(piece, now):
                break
    call.end(judge_remainder=False)
    assert not in_progress
    while not input_state.due.empty():
        chunk = input_state.due.get().take()
        assert chunk.last and not len(chunk.samples)


def play(size, interval, kind=0x10):
    """How many seconds of supposed audio the call took before it was refused, or None if it never was."""
    call, _ = begin()
    for number in range(1000):
        try:
            call.receive(message(kind, bytes(size)), number * interval)
        except CallError as error:
            assert "c(slin)" in str(error)
            return max(number * size / (2 * call.rate), number * interval)


@pytest.mark.parametrize(
    ("size", "interval"),
    [(160, 0.02), (240, 0.03), (33, 0.02), (640, 0.02)],
    ids=["mu-law", "mu-law in 30 ms", "gsm", "slin16 from an old release"],
)
def test_a_byte_rate_that_contradicts_the_label_is_refused_before_the_first_decision(size, interval):
    assert play(size, interval) < 2


@pytest.mark.parametrize(
    ("size", "interval", "kind"),
    [(320, 0.02, 0x10), (160, 0.01, 0x10), (480, 0.03, 0x10), (640, 0.02, 0x12), (320, 0.05, 0x10), (1000, 0, 0x10)],
    ids=["usual", "10 ms", "30 ms", "16 kHz", "pauses left out", "a recording at full speed"],
)
def test_honest_audio_is_believed(size, interval, kind):
    assert play(size, interval, kind) is None


def test_a_mute_spell_is_silence_and_does_not_count_against_the_pace():
    call, input_state = begin()
    for number in range(200):
        now = number * 0.01 + 1.0 * (number >= 100)
        assert call.is_mute(now) == (number == 100)
        call.receive(message(0x10, b"\1" * 160), now)
    samples = input_state.due.get_nowait().take().samples
    assert (samples != 0).sum() == 16000 and (samples == 0).sum() == pytest.approx(8000, abs=100)


@pytest.mark.parametrize("frame_ms", [20, 30, 40])
@pytest.mark.parametrize("pause_s", [0.1, 0.3, 0.6, 1.2])
def test_a_telephone_that_suppresses_silence_keeps_its_call_and_its_time(monkeypatch, frame_ms, pause_s):
    (call, input_state), now, chunks, sent = begin(), 0.0, [], 0
    monkeypatch.setattr("ggmm_stream.audio.stream.time.monotonic", lambda: now)
    for _ in range(16):
        for _ in range(960 // frame_ms):
            now, sent = now + frame_ms / 1000, sent + 8 * frame_ms
            call.receive(message(0x10, b"\1" * 16 * frame_ms), now)
        stream = chunks[0][0] if chunks else input_state.due.get_nowait()
        chunks.append((stream, stream.take(), now))
        for _ in range(round(pause_s / 0.1)):
            now += 0.1
            call.is_mute(now)
    samples = np.concatenate([chunk.samples for _, chunk, _ in chunks])
    assert {chunk.gap_s for _, chunk, _ in chunks} == {None} and input_state.dropped_s == 0
    assert np.count_nonzero(samples) == sent
    assert len(samples) / 8000 == pytest.approx(chunks[-1][2], abs=0.2)


def test_breaches_of_the_protocol_are_named():
    with pytest.raises(CallError, match="already in progress"):
        begin({str(CALL)})
    with pytest.raises(CallError, match="second UUID"):
        begin()[0].receive(GREETING, 0.0)
    with pytest.raises(CallError, match="rate changed"):
        begin()[0].receive(message(0x10, b"ab") + message(0x12, b"ab"), 0.0)
    with pytest.raises(CallError, match="not AudioSocket"):
        Call(InputState("calls"), set(), 0.0).receive(message(0x01, str(CALL).encode()), 0.0)
    with pytest.raises(CallError, match="no UUID within 5 s"):
        Call(InputState("calls"), set(), 0.0).is_mute(5.1)
