"""Calls from the Asterisk stand-in to the real daemon."""

import random
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import psutil
import pytest
from support import voices
from support.asterisk import KINDS, AudioSocketCall, free_port, linear, message, messages, mu_law, paced
from support.command import ggmm
from support.daemon import Daemon, Reader
from support.scripted import until

from ggmm_stream import Gallery, Identifier
from ggmm_stream.sources.audiosocket import MAX_CALLS


def speech(voice, seconds, rate=8000):
    return linear(voices.samples(voices.speech(voice))[: int(seconds * 16000)], rate)


@pytest.fixture
def daemon(gallery):
    port = free_port()
    with Daemon("--gallery", gallery, "--input", f"calls=audiosocket://127.0.0.1:{port}") as daemon:
        daemon.port = port
        daemon.wait_for("health", source="calls", state="ok")
        yield daemon


def judged(daemon, call, seconds):
    """The decisions of a call, once it has been judged that far."""
    source = f"calls/{call.uuid}"
    if not any(each["end_s"] > seconds - 0.1 for each in daemon.decisions(source)):
        daemon.wait_for("decision", lambda each: each["end_s"] > seconds - 0.1, source=source)
    return daemon.decisions(source)


def names(decisions):
    return {each["speaker"] for each in decisions} - {None}


def test_calls_at_once_are_judged_like_recordings_however_they_are_framed(daemon, gallery):
    scripts = [("john", 8000, 320), ("cori", 8000, 482), ("ljspeech", 16000, 640), ("john", 96000, 65534)]
    recordings = [speech(voice, 7, rate) for voice, rate, _ in scripts]

    def place(script, audio):
        _, rate, size = script
        data = message(0x03, b"1").join(messages(audio, KINDS[rate], size)) + message(0x00)
        with AudioSocketCall(daemon.port) as call:
            edges = np.linspace(0, len(data), 347, dtype=int)  # out of step with the frames
            assert call.send([data[start:end] for start, end in pairwise(edges)])
            call.wait_for_hangup()
        return call

    with ThreadPoolExecutor(len(scripts)) as pool:
        calls = list(pool.map(place, scripts, recordings))
    heard = [judged(daemon, call, 7) for call in calls]
    for decisions, audio, (_, rate, _) in zip(heard, recordings, scripts, strict=True):
        identifier = Identifier(Gallery(gallery), rate)
        expected = identifier.push(np.frombuffer(audio, "<i2")) + identifier.finish()
        assert [each["speaker"] for each in decisions] == [each.speaker for each in expected]
        assert [each["score"] for each in decisions] == pytest.approx([each.score for each in expected], abs=0.05)
    assert [names(decisions) for decisions in heard[1:]] == [set(), {"ljspeech"}, {"john"}]

    # A stranger who is given a member's UUID inherits nothing.
    daemon.messages.clear()
    with AudioSocketCall(daemon.port, calls[2].uuid) as again:
        again.send(messages(speech("cori", 3)), 0)
    first, *_ = decisions = judged(daemon, again, 3)
    assert not names(decisions) and (first["seq"], first["start_s"]) == (0, 0) and first["speech_s"] <= 2


def test_bad_calls_are_ended_and_reported_and_leave_nothing_behind(daemon):
    def reported(words):
        daemon.wait_for("health", lambda each: words in each["detail"], state="ok")

    process = psutil.Process(daemon.process.pid)
    descriptors = process.num_fds()
    with AudioSocketCall(daemon.port) as mislabelled:
        assert not mislabelled.send(messages(mu_law(speech("john", 20)), size=160))
    reported("dial with c(slin)")
    assert not any(each["speaker"] for each in daemon.decisions())

    with AudioSocketCall(daemon.port) as muted:
        muted.send(messages(speech("john", 0.1)))
        assert not muted.hears_hangup()  # silence, which keeps Asterisk from ending the call
        with AudioSocketCall(daemon.port, muted.uuid) as twin:
            twin.wait_for_hangup()
        reported("already in progress")
        daemon.wait_for("decision", source=f"calls/{muted.uuid}", speaker=None)

    noise = random.Random(0)
    for number in range(100):
        with AudioSocketCall(daemon.port, greet=number % 3) as rude:
            rude.send([b"".join(messages(bytes(1000)))[: noise.randrange(1000)], noise.randbytes(number % 2 * 500)], 0)
            rude.reset()
    with AudioSocketCall(daemon.port) as call:
        call.send(messages(speech("john", 3.9, 16000), KINDS[16000], 640), 0)
    assert names(judged(daemon, call, 3.9)) == {"john"}
    until(lambda: process.num_fds() <= descriptors)
    assert "Traceback" not in daemon.log


def test_two_hundred_calls_are_all_judged_and_the_limit_holds(daemon):
    with ExitStack() as stack:
        calls = [stack.enter_context(AudioSocketCall(daemon.port)) for _ in range(200)]
        frames = messages(speech("ljspeech", 6))
        for piece in paced([b"".join(frames[at : at + 5]) for at in range(0, len(frames), 5)], 0.1):
            for call in calls:
                call.socket.sendall(piece)
            daemon.drain()
        for call in calls:
            assert any(each["score"] for each in judged(daemon, call, 6))
        for _ in range(MAX_CALLS - len(calls)):
            stack.enter_context(AudioSocketCall(daemon.port))
        stack.enter_context(AudioSocketCall(daemon.port)).wait_for_hangup()
        daemon.wait_for("health", lambda each: "the limit" in each["detail"])


def test_callers_beyond_the_descriptors_are_refused_and_the_daemon_lives(gallery):
    port, few = free_port(), lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    options = ["--gallery", gallery, "--input", f"calls=audiosocket://127.0.0.1:{port}"]
    with Daemon(*options, preexec_fn=few) as daemon, ExitStack() as stack:
        daemon.wait_for("health", state="ok")
        for _ in range(32):  # as eagi does, each subscribes too
            stack.enter_context(Reader(daemon.endpoint))
            stack.enter_context(AudioSocketCall(port))
        for _ in range(100):
            with Reader(daemon.endpoint), AudioSocketCall(port) as extra:
                extra.wait_for_hangup()
        daemon.wait_for("health", lambda each: "32 calls are in progress" in each["detail"], state="ok")


def test_a_port_in_use_is_an_error_at_the_start():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = ggmm("run", "--input", f"audiosocket://127.0.0.1:{taken.getsockname()[1]}", check=False)
    assert result.returncode == 1 and "choose a free port" in result.stderr
