"""The control socket of a real daemon, whose input is a pipe."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgpack
import numpy as np
import pytest
import soundfile
import zmq
from support import pages, programs
from support.command import COMMAND, ggmm, run
from support.crashing import exit_code, started
from support.daemon import PATIENCE_S, Daemon
from support.galleries import files
from support.scenes import RATE, quiet, said
from support.scripted import until
from support.speaking import configure

from ggmm_stream import Config, Control, Gallery, GgmmError, Subscriber, Utterance
from ggmm_stream.sources.pauses import Pauses

OPERATOR, SUBSCRIBER = 61001, 61002  # user ids


def phrase(voice, start_s=4.2, seconds=3):
    return np.r_[quiet(0.3), said(voice, start_s, seconds), quiet(1)]


@pytest.fixture
def daemon(gallery):
    configure(f'gallery = "{gallery}"\ninputs = ["door=-"]')
    with Daemon(endpoint=Config().endpoint) as daemon:
        daemon.wait_for("health", state="ok", speakers=2)
        yield daemon


def say(daemon, samples):
    daemon.send(samples)
    return daemon.wait_for("utterance")


@contextmanager
def talking(daemon, samples):
    """The samples again and again, faster than life."""
    over = threading.Event()

    def talk():
        for piece in np.tile(samples[: len(samples) // RATE * RATE], 50).reshape(-1, RATE):
            if over.wait(0.05):
                return
            daemon.send(piece)

    with ThreadPoolExecutor() as pool:
        pool.submit(talk)
        try:
            yield
        finally:
            over.set()


def test_utterances_reach_only_the_subscribers_who_ask(daemon):
    with Subscriber() as usual, Subscriber(utterances=True) as asking:
        until(lambda: usual.alive() and asking.alive())
        daemon.send(np.r_[phrase("john"), quiet(4)])
        answer = next(each for each in asking if isinstance(each, Utterance))
        kinds = {type(each).__name__ for each, _ in zip(usual, range(4), strict=False)}
    assert (answer.speaker, kinds, asking.lost) == ("john", {"Decision"}, 0)


def test_an_utterance_answers_one_claim_and_only_while_it_is_fresh(daemon):
    control = Control()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(control.verify, "john", source="door", timeout=PATIENCE_S)
        daemon.send(np.r_[phrase("john", 0.3, 0.5), phrase("john")])  # the first word is too short to be the answer
        published = daemon.wait_for("utterance", speaker="john")
    assert (waiting.result().speaker, waiting.result().utterance) == ("john", published["utterance"])
    assert control.verify("john", source="door", timeout=0).status == "no_speech"

    say(daemon, phrase("john"))
    time.sleep(2.2)
    assert control.verify("john", source="door", timeout=0).status == "no_speech"

    with talking(daemon, phrase("cori")):
        result = ggmm("verify", "john", "--source", "door", "--json", check=False)
    assert (result.returncode, json.loads(result.stdout)["status"]) == (1, "unknown")


def test_confirm_stores_the_utterance_that_it_names_and_nothing_is_learnt_unasked(daemon, gallery):
    before = files(gallery)
    johns, coris = (say(daemon, phrase(voice))["utterance"] for voice in ("john", "cori"))
    assert "falls far short" in ggmm("why", "john").stdout
    for options, cause in (({}, "too unlike"), ({"utterance": coris}, "too unlike"), ({"utterance": "0"}, "no such")):
        with pytest.raises(GgmmError, match=cause):
            Control().confirm("john", source="door", **options)
    assert files(gallery) == before
    assert ggmm("confirm", "john", "--source", "door", "--utterance", johns).stdout.startswith("Confirmed john: ")
    assert [(each.input, each.confirmed) for each in Gallery(gallery).record("john").header.origins[1:]] == [
        ("door", True)
    ]


def test_a_paused_input_hears_nothing_keeps_no_evidence_and_stays_well(daemon):
    control, named = Control(), say(daemon, phrase("john"))
    ggmm("pause", "--source", "door", 30)
    assert control.verify("john", source="door", timeout=0).status == "no_speech"
    daemon.send(said("john", 0, 12))
    assert [daemon.wait_for("decision")["status"] for _ in range(5)][1:] == ["no_speech"] * 4
    assert daemon.wait_for("health", lambda health: health["paused_s"] > 0)["state"] in ("ok", "down")
    assert "silent" not in {each.get("state") for each in daemon.messages}
    assert control.confirm("john", source="door", utterance=named["utterance"]) > 2
    control.pause(0, source="door")
    time.sleep(0.4)
    assert say(daemon, phrase("ljspeech"))["speaker"] == "ljspeech"


def test_pauses_take_a_limited_share_of_the_time_however_they_are_renewed(monkeypatch):
    now, pauses, deaf_s = 0.0, Pauses(), 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    with pytest.raises(GgmmError, match="at most 30 s"):
        pauses.start("door", float("nan"))
    for _ in range(3600):
        now += 1
        for seconds in (30, 5, 1):
            try:
                pauses.start("door", seconds)
                break
            except GgmmError:
                pass
        deaf_s += pauses.is_on("door")
    assert 1150 < deaf_s < 1260 and pauses.total_s == pytest.approx(deaf_s, abs=2)


def test_enrolling_and_recording_through_the_daemon_while_decisions_go_on(daemon, gallery, tmp_path):
    with talking(daemon, said("cori", 0, 30)):
        assert ggmm("enroll", "Zoë", "--source", "door", "--seconds", 12).stdout.startswith("Enrolled Zoë: 1")
        daemon.wait_for("decision", speaker="Zoë", speaker_id=Gallery(gallery).speaker("Zoë").id)
        with pytest.raises(GgmmError, match="does not match 'john'"):
            Control().enroll("john", source="door", seconds=5, add=True)
        ggmm("record", "--source", "door", "--seconds", 6, tmp_path / "a.wav")
        assert "exists already" in ggmm("record", "--source", "door", tmp_path / "a.wav", check=False).stderr
    assert [each["seq"] for each in daemon.decisions()] == list(range(len(daemon.decisions())))
    assert Gallery(gallery).record("Zoë").header.origins[0].input == "door"
    assert (soundfile.info(tmp_path / "a.wav").duration, (tmp_path / "a.wav").stat().st_mode & 0o077) == (6, 0)
    assert "identified Zoë" in ggmm("identify", "--whole", tmp_path / "a.wav").stdout


def test_an_abandoned_enrolment_stores_nothing(daemon, gallery):
    argv = [*COMMAND, "enroll", "Zoë", "--source", "door"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as client:
        assert "Talk or read" in client.stderr.readline()
        client.kill()
    with talking(daemon, said("cori", 0, 30)):
        daemon.wait_for("decision", end_s=80)
    assert "Zoë" not in Gallery(gallery)


def test_bad_requests_get_an_error_and_a_waiting_one_delays_nobody(daemon):
    good = {"command": "verify", "source": "door", "name": "john"}
    changes = [{"command": "x"}, {"name": 3}, {"name": "\x1b"}, {"source": "gate"}, {"source": None}, {"timeout": 1e9}]
    bad = [
        [b""],
        [b"\xc1"],
        [b"\x91" * 4000],
        [b"x" * 2**21],
        [b"a", b"b"],
        *([msgpack.packb(good | c)] for c in changes),
    ]
    with zmq.Context.instance().socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, 1000 * PATIENCE_S
        socket.connect(f"ipc://{Config().control_path}")
        socket.send(msgpack.packb(good | {"source": "door/call", "timeout": 120}))
        for frames in bad:
            socket.send_multipart(frames)
            assert next(filter(None, iter(lambda: msgpack.unpackb(socket.recv()), None))).keys() == {"error"}
        with talking(daemon, phrase("john")):
            assert Control().verify("john", source="door").speaker == "john"
    assert "Traceback" not in daemon.log


def test_a_deleted_control_socket_is_bound_again_and_a_missing_daemon_is_named_at_once(daemon):
    (path := Config().control_path).unlink()
    until(path.exists)
    Control().pause(0, source="door")
    daemon.process.terminate()
    daemon.process.wait()
    with pytest.raises(GgmmError, match="there is no daemon"):
        Control().pause(0, source="door")


def test_each_user_may_do_only_what_they_were_given(gallery):
    programs.require_root()

    def refused(cause, call, *args, **options):
        with pytest.raises(GgmmError, match=cause):
            call(*args, **options)

    def as_user(uid, ids):
        os.setgid(0)  # the daemon's group
        os.setuid(uid)
        control = Control(config=Config(publish=(endpoint,)))
        refused("only the daemon's own user", control.enroll, "eve", source="door")
        refused("only the daemon's own user", control.why, "john", source="door")
        refused("only the daemon's own user", list, control.record(1, source="door"))
        for source in ("hall",) if uid == OPERATOR else ("hall", "door"):
            refused("no operator", control.verify, "john", source=source)
            refused("no operator", control.pause, 1, source=source)
            refused("no operator", control.confirm, "john", source=source, utterance=ids["john"])
        if uid == OPERATOR:
            refused("must give the utterance's id", control.confirm, "john", source="door")
            refused("too unlike", control.confirm, "john", source="door", utterance=ids["cori"])
            assert control.confirm("john", source="door", utterance=ids["john"]) > 2
            assert control.verify("john", source="door", timeout=0).scores is None
            control.pause(0, source="door")

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o750)
        configure(f'gallery = "{gallery}"\ninputs = ["door=-"]\noperators = {{door = ["{OPERATOR}"]}}\nscores = true')
        with Daemon("--publish", endpoint := f"ipc://{folder}/pub", endpoint=endpoint, umask=0o007) as daemon:
            daemon.wait_for("health", state="ok")
            ids = {voice: say(daemon, phrase(voice))["utterance"] for voice in ("john", "cori")}
            assert [exit_code(started(as_user, uid, ids)) for uid in (SUBSCRIBER, OPERATOR)] == [0, 0]


def test_the_documented_program_needs_no_numpy(daemon, gallery):
    Gallery(gallery).rename("john", "ann")
    (script,) = pages.blocks("docs/python.md", "A running daemon", "python")
    script += "import sys; print('numpy' in sys.modules)"
    with talking(daemon, phrase("john")):
        assert run(sys.executable, "-c", script).stdout.splitlines() == ["identified", "False"]
    assert len(Gallery(gallery).record("ann").confirmed()) == 1
