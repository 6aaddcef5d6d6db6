"""Follows the install page on one machine, from installing to removing. The tests run in the order of the page."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support import programs, voices
from support.command import run
from support.machine import boot, wait_until
from support.pages import ROOT, blocks

pytestmark = pytest.mark.timeout(900)

PYTHON = "/opt/ggmm-stream/bin/python"
GALLERY = "/var/lib/ggmm-stream/gallery"
WATCHDOG_S = 8  # in place of the unit's 30
CROWD = f"""
import numpy as np
from ggmm_stream import Gallery
from ggmm_stream.audio.decoding import read
from ggmm_stream.speakers.record import Record

speech = read("tests/voices/cori-speech.opus")
for number in range(198):
    Gallery("{GALLERY}").store_record(f"guest {{number}}", Record.of([np.roll(speech, number * 2000)[:320_000]]))
"""
REMOTE = """
ip netns add hall
ip link add lan type veth peer name lan netns hall
ip address add 192.168.1.10/24 dev lan; ip link set lan up
ip -n hall address add 192.168.1.20/24 dev lan; ip -n hall link set lan up
ggmm-stream keygen hall
"""


def page(heading, language="sh"):
    return blocks("docs/install.md", heading, language)


def host_state():
    files = [Path("/etc", name).read_bytes() for name in ("passwd", "group")]
    return files, [sorted(Path(folder).glob("*ggmm*")) for folder in ("/etc", "/opt", "/var/lib", "/usr/local/bin")]


@pytest.fixture(scope="module")
def machine(tmp_path_factory, request):
    before = host_state()
    with boot(tmp_path_factory.mktemp("machine"), request) as machine:
        machine.add_user("door")
        machine.add_user("outsider")
        machine.sh(*page("As a system service"))
        yield machine
    assert host_state() == before


def status(machine, user="root"):
    return machine.sh("ggmm-stream status", user, check=False)


def shorten_watchdog(machine):
    folder = "/run/systemd/system/ggmm-stream.service.d"
    machine.sh(f"mkdir -p {folder}; printf '[Service]\\nWatchdogSec={WATCHDOG_S}\\n' > {folder}/test.conf")
    machine.sh("systemctl daemon-reload")


def test_the_unit_is_hardened():
    programs.require("systemd-analyze")
    report = run("systemd-analyze", "security", "--offline=true", ROOT / "systemd/ggmm-stream.service").stdout
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.0


def test_an_administrators_enrolment_reaches_the_service(machine):
    unit = machine.unit()
    assert (unit["ActiveState"], unit["UnitFileState"], unit["WatchdogUSec"]) == ("active", "enabled", "30s")
    assert machine.sh(f"stat -c %U /proc/{unit['MainPID']}").stdout.strip() == "ggmm-stream"
    assert "ggmm-stream.service:" not in machine.sh("systemd-analyze verify ggmm-stream.service", check=False).stderr

    shutil.copy(voices.enrolment("ljspeech"), machine.folder / "clone/ann.opus")
    with machine.speaking("ljspeech"):
        wait_until(lambda: status(machine).returncode == 0, "the microphone")
        assert "publishing on" in machine.sh(*page("Enrol and check")).stdout
        assert machine.hear("ann")["source"] == "mic"
    assert not machine.sh(f"find {GALLERY} ! -user ggmm-stream -o -perm /077").stdout
    assert machine.sh("find /var/cache/ggmm-stream -name '*.nbi'").stdout
    assert machine.unit()["MainPID"] == unit["MainPID"]


def test_enrolling_through_the_doors_microphone(machine):
    with machine.speaking("john"):
        machine.sh(*(commands := page("Enrol through the door's microphone")))
        machine.hear("ben")
    assert (blocks("docs/enrolment.md", "Through the running daemon"), machine.unit()["NRestarts"]) == (commands, "0")


def test_the_group_opens_the_socket_but_not_the_gallery(machine):
    machine.sh(*page("Let a program subscribe"))
    with machine.speaking("ljspeech"):
        machine.hear("ann", "door")
        assert status(machine, "door").returncode == 0
        refused = status(machine, "outsider")
        assert refused.returncode == 1 and "Permission denied" in refused.stderr

    connect = f"{PYTHON} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"/run/ggmm-stream/pub.sock\")'"
    machine.sh(connect, "door")
    assert "PermissionError" in machine.sh(connect, "outsider", check=False).stderr
    for script in (
        f"ls {GALLERY}",
        "ggmm-stream speakers list",
        "ggmm-stream enroll intruder tests/voices/cori-enrolment.opus",
        "rm -f /run/ggmm-stream/pub.sock",
        "echo >> /etc/ggmm-stream/config.toml",
    ):
        result = machine.sh(script, "door", check=False)
        assert result.returncode and "permission denied" in result.stderr.lower(), script
        assert "Traceback" not in result.stderr


def test_an_operator_may_check_names_and_only_the_owner_may_do_more(machine):
    def refusal(command, user):
        result = machine.sh(f"ggmm-stream {command} --source mic", user, check=False)
        assert result.returncode == 1 and "Traceback" not in result.stderr
        return result.stderr

    machine.add_user("reader")
    machine.sh("usermod --append --groups ggmm-stream reader")
    machine.sh(*page("Let a program check names"))
    with machine.speaking("ljspeech"):
        machine.hear("ann", "reader")
        answer = json.loads(machine.sh("ggmm-stream verify ann --source mic --timeout 60 --json", "door").stdout)
        machine.sh(f"ggmm-stream confirm ann --source mic --utterance {answer['utterance']}", "door")
        machine.sh("ggmm-stream pause --source mic 0.1", "door")
        for command in ("verify ann", "confirm ann", "pause 1"):
            assert "no operator" in refusal(command, "reader")
            assert "Permission denied" in refusal(command, "outsider")
        for command in ("enroll eve", "record a.wav", "why ann"):
            assert all("only the daemon's own user" in refusal(command, user) for user in ("door", "reader"))
        assert "As a claim to be ann" in machine.sh("ggmm-stream why ann").stdout
    assert "confirmed" in machine.sh("ggmm-stream speakers show ann").stdout
    assert not machine.sh(f"find {GALLERY} ! -user ggmm-stream -o -perm /077").stdout


def test_a_subscriber_on_the_local_network(machine):
    allow, keys = page("Open it to the local network")
    (settings,) = page("Open it to the local network", "toml")
    machine.sh(REMOTE)
    machine.sh(keys)
    machine.sh(
        f"sed -i '/^publish/d' /etc/ggmm-stream/config.toml; cat >> /etc/ggmm-stream/config.toml <<'END'\n{settings}END"
    )
    (machine.folder / "clone/hall.toml").write_text(
        'client_secret_key = "hall.key_secret"\nserver_public_key = "/etc/ggmm-stream/server.key"\n'
    )
    machine.sh("systemctl restart ggmm-stream")
    connect = f"{PYTHON} -c 'import socket; socket.create_connection((\"192.168.1.10\", 5556), timeout=2)'"
    machine.sh(connect.replace("192.168.1.10", "127.0.0.1"))
    assert "timed out" in machine.sh(f"ip netns exec hall {connect}", check=False).stderr

    machine.sh(allow)
    machine.sh("systemctl restart ggmm-stream")
    with machine.speaking("ljspeech"):
        remote = "ip netns exec hall ggmm-stream --config hall.toml listen --json --connect tcp://192.168.1.10:5556"
        machine.hear("ann", listen=remote)
        machine.hear("ann", "door")
    assert machine.sh("cat /etc/ggmm-stream/server.key_secret", "door", check=False).returncode


def test_an_upgrade_that_rebuilds_200_speakers_trips_no_timeout(machine):
    shorten_watchdog(machine)
    machine.sh(f"systemctl stop ggmm-stream; rm -r /var/cache/ggmm-stream/*; {PYTHON} -P - <<'END'{CROWD}END")
    machine.sh(*page("Upgrade"))
    with machine.speaking("ljspeech"):
        machine.hear("ann")
    unit = machine.unit()
    assert (unit["ActiveState"], unit["NRestarts"]) == ("active", "0")
    assert "speakers loaded: 200" in machine.journal()


def test_the_watchdog_is_fed_and_restarts_a_frozen_daemon(machine):
    shorten_watchdog(machine)
    machine.sh("systemctl restart ggmm-stream")
    first = machine.unit()

    def fed_for_a_whole_period():
        return (
            int(machine.unit()["WatchdogTimestampMonotonic"]) - int(first["WatchdogTimestampMonotonic"])
            > WATCHDOG_S * 1e6
        )

    wait_until(fed_for_a_whole_period, "the watchdog to be fed")
    assert machine.unit()["MainPID"] == first["MainPID"]

    machine.sh("systemctl kill --kill-whom=main --signal=STOP ggmm-stream")
    wait_until(lambda: {"NRestarts": "1", "ActiveState": "active"}.items() <= machine.unit().items(), "a restart")
    assert "Failed with result 'watchdog'" in machine.journal()


def test_sigterm_ends_it_cleanly_within_two_seconds(machine):
    with machine.speaking("ljspeech"):
        machine.hear("ann")
        machine.sh("systemctl stop ggmm-stream")
    unit = machine.unit()
    assert (unit["ActiveState"], unit["Result"], unit["ExecMainCode"], unit["ExecMainStatus"]) == (
        "inactive",
        "success",
        "1",
        "0",
    )
    assert int(unit["InactiveEnterTimestampMonotonic"]) - int(unit["ActiveExitTimestampMonotonic"]) < 2e6


def test_a_wrong_setting_fails_the_start_and_is_named_in_the_journal(machine):
    machine.sh("echo 'false_acept_rate = 0.01' >> /etc/ggmm-stream/config.toml")
    assert machine.sh("systemctl restart ggmm-stream", check=False).returncode
    wait_until(lambda: "unknown key 'false_acept_rate'" in machine.journal(), "the journal to name the key")


def test_removing_leaves_nothing(machine):
    machine.sh(*page("Remove"))
    assert not machine.sh("find /etc /opt /usr/local/bin /var/lib /var/cache -name '*ggmm*'").stdout
    assert "ggmm" not in machine.sh("cat /etc/passwd /etc/group").stdout
