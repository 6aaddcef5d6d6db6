"""The dialplans of docs/voice-dialing.md, on the Asterisk stand-in and the real daemon."""

import re

import pytest
from support import pages, voices
from support.asterisk import Exchange, free_port, linear
from support.command import ggmm, run
from support.daemon import Daemon
from support.scenes import calibrated, said
from support.speaking import configure

from ggmm_stream import Config, Gallery, Roster
from ggmm_stream.config import default_endpoint

PAGE = "docs/voice-dialing.md"
CONTEXTS = ("Accounts and PINs", "Enrol a caller", "Dial from the caller's address book", "AudioSocket without EAGI")
ASKED_FOR_PIN = ["vm-extension", "vm-password"]
PUT_THROUGH = ["vm-enter-num-to-call", "Local/5550100@outbound"]


@pytest.fixture
def exchange(tmp_path):
    port = free_port()
    configure(pages.blocks(PAGE, "Let the daemon take calls", "toml")[0].replace("9092", str(port)))
    for folder in ("bin", "tmp", "sudoers.d"):
        (tmp_path / folder).mkdir()
    (install,) = pages.blocks(PAGE, "Enrol a caller", "sh")
    install = install.replace("/usr/local/bin/\n", f"{tmp_path}/bin/\n").replace("/etc/", f"{tmp_path}/")
    run("sh", "-ec", install, cwd=pages.ROOT)
    exchange = Exchange("".join(pages.blocks(PAGE, heading, "ini")[0] for heading in CONTEXTS), tmp_path, port)
    for family, key, value in re.findall(r"database put (\S+) (\S+) (\S+)", pages.blocks(PAGE, CONTEXTS[0], "text")[0]):
        exchange.database[f"{family}/{key}"] = value
    return exchange


def test_a_caller_enrols_after_the_pin_and_then_dials_by_voice(exchange, tmp_path):
    enrolment = linear(voices.samples(voices.enrolment("john")))
    member, stranger = linear(said("john", 8.3, 10)), linear(said("cori", 0, 3))
    gallery = Gallery(Config().gallery)
    with Daemon(endpoint=default_endpoint()) as daemon:
        assert exchange.call("voice-enrol", ["101", "000000"], stranger) == [*ASKED_FOR_PIN, "vm-incorrect"]
        assert exchange.call("voice-enrol", ["101", "246810"], bytes(80000)) == [*ASKED_FOR_PIN, "vm-sorry"]
        assert exchange.call("voice-enrol", ["101", "246810"], enrolment) == [*ASKED_FOR_PIN, "auth-thankyou"]
        assert "101" in ggmm("speakers", "list").stdout
        assert not list((tmp_path / "tmp").iterdir())
        daemon.wait_for("health", state="ok", speakers=1)

        assert exchange.call("voice-dial", ["1"], member) == ["beep", *PUT_THROUGH]
        assert exchange.variables["SPEAKER_STATUS"] == "identified" and float(exchange.variables["SPEAKER_SCORE"]) > 0
        assert exchange.call("voice-dial", ["1"], stranger) == ["beep", *ASKED_FOR_PIN, "vm-incorrect"]
        assert exchange.variables["SPEAKER_STATUS"] == "unknown"

        # The caller ID's owner is checked, and a PIN has the daemon learn from a phrase that it turned away.
        phrase = linear(said("john", 4.2, 3.4))
        assert exchange.call("voice-dial", ["1"], phrase, caller_id="+555-0123") == ["beep", *PUT_THROUGH]
        assert exchange.call("voice-dial", ["101", "246810", "1"], stranger, "5550123")[1:3] == ASKED_FOR_PIN
        assert not gallery.record("101").confirmed()
        calibrated(Roster(gallery), "calls", 20.0)
        daemon.wait_for("health")
        daemon.drain()
        daemon.wait_for("health")
        events = exchange.call("voice-dial", ["101", "246810", "1"], phrase, "5550123")
        assert (events, len(gallery.record("101").confirmed())) == (["beep", *ASKED_FOR_PIN, *PUT_THROUGH], 1)

        call, _ = exchange.call("voice-follow", audio=member[: 3 * 16000])
        daemon.wait_for("decision", lambda each: each["score"], source=f"calls/{call}")


def test_with_the_daemon_down_the_pin_still_dials_until_five_wrong_ones(exchange):
    assert exchange.call("voice-dial", ["101", "246810", "1"]) == ["beep", *ASKED_FOR_PIN, *PUT_THROUGH]
    assert exchange.variables["SPEAKER_STATUS"] == "unavailable"
    assert "refused" in exchange.log[0]
    for keys in (["", ""], ["102", ""], *[["101", "1"]] * 4):
        assert exchange.call("voice-pin", keys)[-1] == "vm-incorrect"
    assert exchange.call("voice-pin", ["101", "246810"]) == ASKED_FOR_PIN
    for keys in (*[["101", "1"]] * 5, ["101", "246810"]):
        assert exchange.call("voice-pin", keys)[-1] == "vm-incorrect"


@pytest.mark.parametrize("account", ["", "--replace", "1; true", "ann"])
def test_the_enrolment_script_takes_only_a_number(account):
    assert run(pages.ROOT / "examples/asterisk/enrol-caller", account, input="", check=False).returncode == 2
