"""The door of docs/door.md, as a visitor meets it, in front of the real daemon."""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import pages, voices
from support.command import run
from support.daemon import Daemon
from support.scenes import quiet, said
from support.scripted import ENVIRONMENT, Program, until
from support.speaking import configure

from ggmm_stream import Config, Gallery

PAGE = "docs/door.md"
DOOR = [sys.executable, pages.ROOT / "examples/door.py"]
PIN = "246810"


def documented(heading):
    return pages.blocks(PAGE, heading, "sh")[0].splitlines()


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    """Ann, whose voice is ljspeech, is enrolled and listed under 17."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ENVIRONMENT["PATH"])
    Path("examples").symlink_to(DOOR[1].parent)
    Path("ann.wav").symlink_to(voices.enrolment("ljspeech"))
    (enrol, start), allow = documented("Enrol and start the daemon"), documented("Guard the door")[0]
    configure('inputs = ["mic=-"]')
    run("sh", "-c", enrol)
    assert "four digits" in run("sh", "-c", allow, input="12\n", check=False).stderr
    run("sh", "-c", allow, input=f" {PIN}\r\n")
    assert start == "ggmm-stream run"
    with Daemon(endpoint=Config().endpoint) as daemon:
        daemon.wait_for("health", state="ok")
        yield daemon


def guard():
    return Program(documented("Guard the door")[1])


def visit(door, daemon, *speakers, pin=PIN):
    """Return the line that ends the visit."""
    door.type("17")
    for number, voice in enumerate(speakers):
        if "refused" in (line := door.wait_for("Say a sentence", "Once more", "refused")):
            return line
        time.sleep(1)  # the door's own prompt has died away
        daemon.send(np.r_[quiet(0.3), said(voice, 4.2 + 4 * number, 3), quiet(1)])
    if "refused" not in (line := door.wait_for("Type your PIN", "refused")):
        door.type(pin)
        line = door.wait_for("let in", "refused")
    return line


def test_it_takes_the_number_the_voice_and_the_pin_and_learns_only_from_an_entry(daemon):
    gallery = Gallery(Config().gallery)
    with guard() as door:
        door.type(PIN)
        assert "not listed" in door.wait_for("refused")
        assert "ggmm-stream confirm ann --source mic" in visit(door, daemon, "cori", "john")
        assert "wrong PIN" in visit(door, daemon, "ljspeech", pin="135790")
        assert not gallery.record("ann").confirmed() and not any("Welcome" in line for line in door.lines)

        gallery.rename("ann", "Anne")
        daemon.wait_for("health")
        daemon.wait_for("health")
        assert "let in Anne" in visit(door, daemon, "cori", "ljspeech")
        door.wait_for("unlocked")
        until(lambda: gallery.record("Anne").confirmed())
    assert door.lines.count("unlocked") == len(gallery.record("Anne").confirmed()) == 1
    for file in map(Path, ("door.log", "pins.json", "pins-wrong.json")):
        assert PIN not in file.read_text() and file.stat().st_mode & 0o077 == 0
    (yesterday,) = documented("Who came in yesterday?")
    assert re.fullmatch(
        r"\S+ \S+ let in Anne \(number 17\)\n", run("sh", "-c", yesterday.replace("yesterday", "now")).stdout
    )

    assert "Forgot 1 confirmed" in run(*DOOR, "allow", "Anne", 17, input="1234\n").stdout
    assert not gallery.record("Anne").confirmed()


def test_wrong_pins_shut_a_person_out_across_a_restart(daemon):
    for _ in range(3):
        with guard() as door:
            assert "wrong PIN" in visit(door, daemon, "ljspeech", pin="0000")
    with guard() as door:
        assert "shut out" in visit(door, daemon, "ljspeech")
        wrong = json.loads(Path("pins-wrong.json").read_text())
        Path("pins-wrong.json").write_text(json.dumps({key: [n, when - 901] for key, (n, when) in wrong.items()}))
        assert "let in" in visit(door, daemon, "ljspeech")


def test_it_fails_closed_and_a_damaged_list_leaves_the_last_good_one_in_force(daemon):
    listed, gallery = Path("pins.json").read_text(), Gallery(Config().gallery)
    with guard() as door:
        door.wait_for("Type your number")
        Path("pins.json").write_text('{"17": {},}')
        assert "let in" in visit(door, daemon, "ljspeech")
        assert any("pins.json is damaged" in line for line in door.lines)
        Path("pins.json").write_text(listed)

        gallery.remove("ann")
        gallery.store("ann", [voices.samples(voices.enrolment("john"))])  # a namesake
        daemon.wait_for("health")
        assert "refused" in visit(door, daemon, "john", "john")

        daemon.process.terminate()
        daemon.process.wait()
        assert "there is no daemon" in visit(door, daemon, "john")
        run("sh", "-c", *documented("Take someone off the list"))
        assert "not listed" in visit(door, daemon, "john")
