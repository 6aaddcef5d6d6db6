import json
import runpy
import signal
import sys
import time
from pathlib import Path

import pytest
from support import pages, voices
from support.command import run
from support.scripted import ENVIRONMENT, Program, Scripted, decision, health
from support.speaking import speaking

from ggmm_stream.client import Notice

DOOR = pages.ROOT / "examples/door.py"
EXAMPLE = runpy.run_path(str(DOOR))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ENVIRONMENT["PATH"])
    Path("examples").symlink_to(DOOR.parent)


@pytest.fixture
def door():
    pins = {
        name: {"salt": "00", "digest": EXAMPLE["digest"](pin, "00")} for name, pin in [("ann", "1111"), ("ben", "2222")]
    }
    EXAMPLE["write_pins"](Path("pins.json"), pins)
    return EXAMPLE["Door"](Path("pins.json"))


def attempt(door, pin, *events):
    for event in events:
        door.hear(event)
    try:
        return door.admit(pin)
    except PermissionError as refusal:
        return f"refused: {refusal}"


def test_it_takes_a_listed_voice_and_that_persons_own_pin_once_a_turn(door):
    assert attempt(door, "1111", decision(status="no_speech")) == "refused: no known voice"
    assert attempt(door, "1111", decision("cy")) == "refused: cy is not listed"
    assert attempt(door, "2222", decision("ann", turn=2)) == "refused: wrong PIN for ann"
    assert attempt(door, "1111", decision(status="no_speech", turn=3)) == "ann"
    assert attempt(door, "1111", decision("ann", turn=2)) == "refused: no known voice"
    assert attempt(door, "1111", decision("ann", turn=4)) == "ann"
    assert attempt(door, "1111", decision("ann", turn=4, run_id="second")) == "ann"


@pytest.mark.parametrize(
    "then",
    [
        decision,
        lambda: decision(status="too_short", turn=2),
        lambda: decision("ben", turn=2),
        lambda: health(state="down", detail="scoring failed"),
        lambda: health(state="silent"),
        lambda: Notice("restarted", ""),
        lambda: Notice("lost", ""),
        lambda: Notice("clock", ""),
    ],
)
def test_another_voice_or_any_trouble_takes_the_name_away(door, then):
    assert attempt(door, "1111", decision("ann"), then()).startswith("refused")


def test_it_fails_closed_when_the_daemon_is_silent_or_the_visitor_has_left(door):
    assert attempt(door, "1111", decision("ann", time=time.time() - 5)) == "refused: the daemon is silent"
    left = decision("ann", time=time.time() - 16), decision(status="no_speech")
    assert attempt(door, "1111", *left) == "refused: no known voice"


@pytest.mark.parametrize("typo", ['{"ann": {},}', "", "[]", '{"ann": "1111"}', '{"ann": {"salt": "x", "digest": ""}}'])
def test_a_damaged_list_leaves_the_last_good_one_in_force(door, caplog, typo):
    Path("pins.json").write_text(typo)
    assert attempt(door, "1111", decision("ann")) == "ann"
    assert "pins.json is damaged" in caplog.text


def test_wrong_pins_shut_one_person_out_for_a_while(door, monkeypatch):
    for turn in range(3):
        assert "wrong PIN" in attempt(door, "0000", decision("ann", turn=turn))
    assert "shut out" in attempt(door, "1111", decision("ann", turn=3))
    assert attempt(door, "2222", decision("ben", turn=4)) == "ben"
    later = time.monotonic() + 15 * 60
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert attempt(door, "1111", decision("ann", turn=5)) == "ann"


def test_a_door_that_was_paused_does_not_open_for_someone_who_has_left(door):
    with Scripted(pulse={}) as daemon, Program([sys.executable, DOOR, "guard", "echo", "unlocked"]) as guard:
        guard.wait_for("the daemon is running")
        guard.signal(signal.SIGSTOP)
        daemon.decide("ann", time=time.time() - 3.5)
        time.sleep(0.6)  # until that is stale
        daemon.decide(status="no_speech", turn=2)
        guard.signal(signal.SIGCONT)
        guard.wait_for("dropped 1 decision")
        guard.type("1111")
        assert "refused" in guard.wait_for("refused", "let in")


def test_the_manual_leads_to_a_door_that_a_recording_alone_does_not_open():
    (enrol, start), (allow, guard), (revoke,) = (
        pages.blocks("docs/door.md", heading, "sh")[0].splitlines()
        for heading in ("Enrol and start the daemon", "Guard the door", "Take someone off the list")
    )
    Path("ann.wav").symlink_to(voices.enrolment("ljspeech"))
    run("sh", "-c", enrol)
    assert "four digits" in run("sh", "-c", allow, input="12\n", check=False).stderr
    run("sh", "-c", allow, input=" 246810\r\n")
    with speaking("ljspeech", start), Program(guard) as door:
        door.wait_for("Hello ann, type your PIN.")
        door.type("135790")
        assert "refused" in door.wait_for("refused", "unlocked")
        for _ in range(20):  # the voice may be between turns
            door.type("246810")
            if door.wait_for("refused", "unlocked") == "unlocked":
                break
            door.wait_for("Hello ann")
        assert door.lines.count("unlocked") == 1
    assert "let in ann" in Path("door.log").read_text()
    for file in (Path("door.log"), Path("pins.json")):
        assert "246810" not in file.read_text() and file.stat().st_mode & 0o077 == 0
    run("sh", "-c", revoke)
    assert json.loads(Path("pins.json").read_text()) == {}
