"""The real daemon on a virtual microphone."""

import json
import signal
import time

import numpy as np
import psutil
from support import voices
from support.command import ggmm
from support.daemon import Daemon
from support.pipewire import PipeWire
from support.virtual_mic import VirtualMic

from ggmm_stream.audio import RATE
from ggmm_stream.config import Config


def speech(voice, seconds):
    return voices.samples(voices.speech(voice))[: seconds * RATE]


def test_voices_at_the_microphone_reach_a_plain_subscriber(gallery):
    with VirtualMic() as mic, Daemon("--gallery", gallery, env=mic.env, endpoint=Config().endpoint) as daemon:
        daemon.wait_for("decision", source="mic", status="no_speech", speaker=None)
        for voice in voices.VOICES:
            first = len(daemon.decisions())
            mic.play(speech(voice, 7), wait=False)
            if voice == "john":
                daemon.wait_for("health", state="ok")
                assert ggmm("status").stdout.startswith("mic: ok, -")
            daemon.wait_for("decision", lambda decision: decision["status"] != "no_speech")
            daemon.wait_for("decision", status="no_speech")
            heard = {(each["status"], each["speaker"]) for each in daemon.decisions()[first:]}
            expected = ("identified", voice) if voice in voices.MEMBERS else ("unknown", None)
            assert expected in heard
            assert {speaker for _, speaker in heard} == {None, expected[1]}
    decisions = daemon.decisions()
    assert [each["seq"] for each in decisions] == list(range(len(decisions)))
    assert np.allclose(np.diff([each["end_s"] for each in decisions]), 2)
    assert abs(np.median(np.diff([each["time"] for each in decisions])) - 2) < 0.1


def test_speakers_enrolled_from_files_are_named_through_pipewire(gallery):
    with PipeWire() as server:
        server.plug("door")
        with Daemon("--gallery", gallery, env=server.env) as daemon:
            daemon.wait_for("health", state="silent")
            for voice in voices.MEMBERS:
                server.play(speech(voice, 7), "door")
                daemon.wait_for("decision", speaker=voice)
                daemon.wait_for("decision", status="no_speech")


def test_each_fault_is_reported_and_outlived(gallery):
    with VirtualMic(plugged=False) as mic, Daemon("--gallery", gallery, env=mic.env) as daemon:
        daemon.wait_for("health", lambda health: "microphone" in health["detail"], state="down")
        result = ggmm("status", "--json", "--connect", daemon.endpoint, check=False)
        assert (result.returncode, json.loads(result.stdout)["state"]) == (1, "down")
        mic.plug()
        daemon.wait_for("health", state="silent")

        def restart():
            mic.start_server()
            mic.plug()

        for fault, cure in ((mic.unplug, mic.plug), (mic.kill_server, restart), (mic.freeze, mic.thaw)):
            daemon.drain()
            fault()
            began = time.time()
            assert daemon.wait_for("health", state="down")["time"] - began < 5
            if fault == mic.freeze:
                daemon.wait_for("health", lambda health: "frozen" in health["detail"])
            cure()
            daemon.wait_for("decision")

        children = psutil.Process(daemon.process.pid).children()
        assert len(children) == 2  # the recorder, and the watch on the server
        mic.freeze()
        daemon.process.terminate()
        assert daemon.process.wait(2) == 0
        daemon.wait_for("health", state="ended")
        deadline = time.monotonic() + 30
        while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
            assert time.monotonic() < deadline, "a child outlived the daemon"
            time.sleep(0.1)


def test_a_starved_daemon_drops_what_is_old_and_does_not_name_someone_who_has_left(gallery):
    with VirtualMic() as mic, Daemon("--gallery", gallery, env=mic.env) as daemon:
        before = daemon.wait_for("decision")
        daemon.process.send_signal(signal.SIGSTOP)
        mic.play(np.concatenate([speech("john", 6), np.zeros(3 * RATE)]))
        daemon.process.send_signal(signal.SIGCONT)
        daemon.wait_for("health", lambda health: health["dropped_s"] > 5)
        daemon.wait_for("decision", lambda decision: decision["end_s"] > before["end_s"] + 10)
    assert {each["status"] for each in daemon.decisions()} == {"no_speech"}
