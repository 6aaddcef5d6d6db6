"""The real daemon on files and standard input."""

import os
import shutil
import signal
import socket
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from support import voices
from support.command import ggmm
from support.daemon import PATIENCE_S, Daemon, Reader, pcm

from ggmm_stream import Config, Gallery, Identifier
from ggmm_stream.audio import RATE
from ggmm_stream.speakers.names import folder_of


def speech(voice, seconds):
    return voices.samples(voices.speech(voice))[: int(seconds * RATE)]


def names_for(daemon, voice):
    """Who is named when `voice` speaks for 8 s after a pause."""
    daemon.send(np.concatenate([np.zeros(4 * RATE), speech(voice, 8)]))
    return {daemon.wait_for("decision")["speaker"] for _ in range(6)} - {None}


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_pipe_gives_the_engines_own_decisions_and_its_end_is_reported(gallery, rate):
    data = pcm(soxr.resample(speech("john", 11), RATE, rate))
    identifier = Identifier(Gallery(gallery), rate, scores=True)
    expected = identifier.push(np.frombuffer(data, "<i2")) + identifier.finish()
    with Daemon("--gallery", gallery, "--input", "-", "--rate", rate, "--scores") as daemon:
        daemon.wait_for("health", state="ok", speakers=2)
        for at in range(0, len(data), 9_999):  # splits samples in two
            daemon.process.stdin.write(data[at : at + 9_999])
            daemon.process.stdin.flush()
        daemon.process.stdin.close()
        daemon.wait_for("health", source="stdin", state="ended", dropped_s=0)
        assert daemon.process.wait(PATIENCE_S) == 0
    assert [(each["end_s"], each["speaker"]) for each in daemon.decisions()] == [(e.end_s, e.speaker) for e in expected]
    assert daemon.decisions()[2]["scores"] == pytest.approx(expected[2].scores, abs=1e-3)
    assert expected[2].speaker == "john"


def test_a_file_plays_at_real_speed_beside_a_broken_one_and_a_stalled_pipe(gallery, tmp_path):
    soundfile.write(tmp_path / "hall.wav", speech("ljspeech", 7), RATE)
    (tmp_path / "notes.wav").write_text("not audio")
    inputs = ["--input", tmp_path / "hall.wav", "--input", tmp_path / "notes.wav", "--input", "door=-"]
    with Daemon("--gallery", gallery, *inputs) as daemon:
        daemon.send(speech("john", 7))
        daemon.wait_for("health", lambda health: "no audio" in health["detail"], source="door", state="down")
        daemon.wait_for("health", source="hall", state="ended")
        *_, before, remainder = daemon.decisions("door")
        daemon.send(speech("john", 9)[7 * RATE :])
        after = daemon.wait_for("decision", source="door")
        daemon.process.stdin.close()
        assert daemon.process.wait(PATIENCE_S) == 1
        assert "notes.wav" in daemon.log.splitlines()[-1]
    assert before["speaker"] == "john"
    assert (remainder["end_s"], remainder["turn"]) == (7, before["turn"])  # the words before a pause are not lost
    assert (after["start_s"], after["turn"] != before["turn"], after["speech_s"] <= 2) == (7, True, True)
    hall = daemon.decisions("hall")
    assert [each["end_s"] for each in hall] == [2, 4, 6, 7]
    assert hall[-1]["time"] - hall[0]["time"] > 4
    assert {each["speaker"] for each in hall} - {None} == {"ljspeech"}


def test_the_gallery_is_followed_with_no_gap_in_decisions(gallery):
    with Daemon("--gallery", gallery, "--input", "-") as daemon:

        def hears_within_2_s(voice, name):
            time.sleep(1.5)  # the promise under test; standard input counts 2 s of nothing as a gap
            assert names_for(daemon, voice) == {name}

        daemon.wait_for("health", state="ok")
        assert names_for(daemon, "cori") == set()
        ggmm("enroll", "--gallery", gallery, "Zoë", voices.enrolment("cori"))
        hears_within_2_s("cori", "Zoë")
        assert names_for(daemon, "john") == {"john"}

        Gallery(gallery).remove("john")
        daemon.send(speech("john", 10)[8 * RATE :])  # in mid-turn, and sooner than the daemon looks at the gallery
        assert daemon.wait_for("decision")["speaker"] is None
        assert names_for(daemon, "john") == set()

        ggmm("enroll", "--gallery", gallery, "--replace", "Zoë", voices.enrolment("john"))
        hears_within_2_s("john", "Zoë")
        assert names_for(daemon, "cori") == set()
        assert names_for(daemon, "ljspeech") == {"ljspeech"}
        daemon.wait_for("health", speakers=2)
    assert [(each["seq"], each["start_s"]) for each in daemon.decisions()] == [(n, 2 * n) for n in range(43)]


def test_a_damaged_speaker_is_named_and_a_gallery_that_cannot_be_read_names_nobody(gallery):
    (gallery / folder_of("ljspeech") / "speech").write_bytes(b"cut short")
    with Daemon("--gallery", gallery, "--input", "-") as daemon:
        daemon.wait_for("health", lambda health: "'ljspeech' is damaged" in health["detail"], speakers=1)
        assert names_for(daemon, "john") == {"john"}
        (gallery / "newer").write_text('{"format": 99}\n')
        (gallery / "newer").rename(gallery / "gallery.json")
        daemon.wait_for("health", lambda health: "format 99" in health["detail"], state="down")
        assert names_for(daemon, "john") == set()


@contextmanager
def listening(gallery, **options):
    """A daemon that is well, and hears a voice that never stops."""
    with Daemon("--gallery", gallery, "--input", "-", **options) as daemon:

        def speak():
            with suppress(OSError, ValueError):
                while daemon.alive():
                    os.write(daemon.process.stdin.fileno(), pcm(speech("john", 1)))
                    time.sleep(0.25)

        threading.Thread(target=speak, daemon=True).start()
        daemon.wait_for("health", state="ok")
        yield daemon


def spoil_every_speaker(gallery):
    for record in gallery.glob("*/speech"):
        record.write_bytes(b"")
    os.utime(gallery)


def test_health_is_not_ok_while_the_gallery_lets_nobody_be_named(gallery, tmp_path):
    backup = shutil.copytree(gallery, tmp_path / "backup")
    faults = {
        "has gone": lambda: gallery.rename(tmp_path / "moved"),
        "gallery.json is damaged": lambda: (gallery / "gallery.json").write_text("{"),
        "'john' is damaged": lambda: spoil_every_speaker(gallery),
    }
    with listening(gallery) as daemon:
        for cause, fault in faults.items():
            fault()
            daemon.wait_for("health", lambda health, cause=cause: cause in health["detail"], state="down")
            shutil.copytree(backup, gallery, dirs_exist_ok=True)
            daemon.wait_for("health", state="ok", speakers=2)
        for member in voices.MEMBERS:
            Gallery(gallery).remove(member)
        daemon.wait_for("health", state="ok", speakers=0)  # an empty gallery is no fault


def test_a_deleted_socket_is_bound_again_and_sighup_ends_it_in_good_order(gallery, tmp_path):
    folder = Path(os.environ["XDG_RUNTIME_DIR"], "ggmm-stream")
    with listening(gallery, endpoint=Config().endpoint) as daemon:
        for delete in ((folder / "pub.sock").unlink, lambda: shutil.rmtree(folder)):
            delete()
            with Reader(daemon.endpoint) as newcomer:
                newcomer.wait_for("decision")
            assert (folder / "pub.sock").stat().st_mode & 0o077 == 0
        assert daemon.log.count("pub.sock was deleted") == 2
        daemon.drain()
        daemon.wait_for("decision")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("health", state="ended")
        assert daemon.process.wait(PATIENCE_S) == 0


def test_systemd_is_told_of_each_stage_and_a_stopped_subscriber_holds_nothing_up(gallery):
    for cache in gallery.rglob("*.cache"):
        cache.unlink()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # the kernel picks an abstract name
        systemd.settimeout(PATIENCE_S)
        env = {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode()}

        def until(word):
            return "\n".join(iter(lambda: systemd.recv(999).decode().splitlines()[0], word))

        with Daemon("--gallery", gallery, "--input", "-", env=env) as daemon, Reader(daemon.endpoint, rcvhwm=1):
            assert "EXTEND_TIMEOUT_USEC=" in until("READY=1")
            until("WATCHDOG=1")
            for _ in range(20):  # more than the socket's buffers hold
                daemon.send(np.zeros(200 * RATE))
                daemon.drain()
            daemon.wait_for("health", state="silent", level_db=None)
            daemon.process.terminate()
            assert daemon.process.wait(2) == 0
            until("STOPPING=1")
            daemon.drain()
    assert [each["seq"] for each in daemon.decisions()][:1990] == list(range(1990))


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--input", "hal.wav"], 1, "hal.wav: no readable file"),
        (["--input", "mic", "--input", "mic:USB"], 2, "2 inputs are called 'mic'"),
        (["--input", "-", "--rate", "0"], 2, "rate: must be"),
        (["--publish", "5555"], 2, "publish: must be"),
    ],
)
def test_a_wrong_call_is_refused_at_once(arguments, code, message):
    result = ggmm("run", *arguments, check=False, input="")
    assert result.returncode == code
    assert message in result.stderr


def test_status_fails_when_no_daemon_runs():
    result = ggmm("status", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "ggmm-stream run" in result.stderr
