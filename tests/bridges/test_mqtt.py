"""The bridge between a scripted daemon and a real Mosquitto."""

import getpass
import json
import re
import signal
import socket
import ssl
import time
from contextlib import ExitStack
from pathlib import Path

import paho.mqtt.client as paho
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import pages, programs
from support.asterisk import free_port
from support.command import COMMAND, ggmm, run
from support.scripted import PATIENCE_S, Program, Scripted, until

from ggmm_stream import GgmmError
from ggmm_stream.bridges.login import parse_login
from ggmm_stream.bridges.mqtt import topic_level

ROOT = "ggmm-stream/hall"
PASSWORD = "pässword with spaces"
ACCESS = """user watcher
topic #
user hall
topic write ggmm-stream/hall/#
topic write homeassistant/+/ggmm-stream-hall/#
topic read homeassistant/status
"""


class Mosquitto(ExitStack):
    """One port each for plain text, TLS and client certificates. `hall` has only the rights that the manual gives."""

    def __init__(self):
        super().__init__()
        self.plain, self.tls, self.mutual = free_port(), free_port(), free_port()
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hall"
        run(*request.replace("hall", "authority").split(), "-keyout", "ca.key", "-out", "ca.pem")  # with no key usage
        signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
        run(*request.split(), *signed.split(), "-keyout", "key.pem", "-out", "hall.pem")
        Path("client.pem").write_text(Path("hall.pem").read_text() + Path("key.pem").read_text())
        Path("mqtt-password").write_text(f"\ufeff{PASSWORD}\r\n", "utf-8")
        Path("access").write_text(ACCESS)
        Path("passwords").touch(0o600)
        for user in ("hall", "watcher"):
            run("mosquitto_passwd", "-b", "passwords", user, PASSWORD)
        tls = "certfile hall.pem\nkeyfile key.pem\ncafile ca.pem\n"
        Path("mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npassword_file passwords\nacl_file access\npersistence false\n"
            f"listener {self.plain} 127.0.0.1\nlistener {self.tls} 127.0.0.1\n{tls}"
            f"listener {self.mutual} 127.0.0.1\n{tls}require_certificate true\nuse_identity_as_username true\n"
        )

    def start(self):
        self.program = self.enter_context(Program("exec mosquitto -c mosquitto.conf"))
        self.program.wait_for("running")

    def stop(self):
        self.program.signal(signal.SIGKILL)
        self.program.process.wait()

    def watch(self):
        watcher = Watcher(self.plain)
        self.callback(watcher.client.disconnect)
        return watcher

    def bridge(self):
        options = ["--name", "hall", "--password-file", "mqtt-password"]
        return self.enter_context(Program([*COMMAND, "mqtt", f"mqtt://hall@127.0.0.1:{self.plain}", *options]))


class Watcher:
    """Sees everything on the broker, as Home Assistant would."""

    def __init__(self, port):
        self.messages, subscribed = [], []
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self.client.username_pw_set("watcher", PASSWORD)
        self.client.on_message = lambda client, userdata, message: self.messages.append(message)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        until(lambda: subscribed)

    def on(self, pattern):
        return [each.payload.decode() for each in list(self.messages) if paho.topic_matches_sub(pattern, each.topic)]

    def wait_for(self, leaf, payload):
        until(lambda: self.on(f"{ROOT}/{leaf}")[-1:] == [payload], f"{payload} on {leaf}")

    def wait_for_speaker(self, daemon, name):
        """Decisions may be dropped, so the speaker goes on talking."""
        until(lambda: daemon.decide(name) and name in self.on(f"{ROOT}/mic/speaker"), name)


@pytest.fixture
def broker(tmp_path, monkeypatch):
    programs.require("mosquitto", "mosquitto_passwd", "openssl")
    monkeypatch.chdir(tmp_path)
    with Mosquitto() as broker:
        yield broker


def test_the_manuals_command_is_discovered_over_tls_and_retains_no_decision(broker):
    broker.start()
    watcher = broker.watch()
    (command,) = pages.blocks("docs/mqtt.md", "Start the bridge", "sh")
    command = "exec " + command.replace("broker.example:8883", f"localhost:{broker.tls}")
    with Scripted(pulse={}) as daemon, Program(command) as bridge:
        watcher.wait_for("availability", "online")
        watcher.wait_for("mic/availability", "online")
        daemon.decide("Zoë/#")
        daemon.decide("Zoë/#")
        daemon.decide("ben", source="mic/a-call")
        daemon.decide(turn=2)
        daemon.decide(turn=3, status="no_speech")
        watcher.wait_for("mic/speaker", "(nobody)")
        assert watcher.on(f"{ROOT}/mic/speaker") == ["Zoë/#", "Zoë/#", "(stranger)", "(nobody)"]
        assert json.loads(watcher.on(f"{ROOT}/mic/decision")[2])["source"] == "mic/a-call"
        events = [json.loads(each) for each in watcher.on(f"{ROOT}/mic/event")]
        assert [(each["event_type"], each["speaker"]) for each in events] == [
            ("identified", "Zoë/#"),
            ("unknown", None),
        ]

        automation = pages.block_with("docs/mqtt.md", "triggers:")
        assert set(re.findall(r"attributes\.(\w+)", automation)) <= events[0].keys()

        latecomer = broker.watch()
        until(lambda: latecomer.on(f"{ROOT}/mic/health"))
        retained = [each for each in latecomer.messages if each.retain]
        assert sorted(each.topic.rpartition("/")[2] for each in retained) == ["availability"] * 2 + ["config"] * 3
        configs = [json.loads(each) for each in latecomer.on("homeassistant/+/+/+/config")]
        assert len({config["unique_id"] for config in configs}) == 3
        for config in configs:
            assert config["name"] and config["device"]["identifiers"] and watcher.on(config["state_topic"])
            assert all(watcher.on(each["topic"])[-1] == "online" for each in config.get("availability", []))
            assert ("availability" in config) != ("event_types" in config)  # an event that came back would be replayed

        latecomer.client.publish("homeassistant/status", "online")
        until(lambda: len(latecomer.on("homeassistant/+/+/+/config")) == 6, "discovery after Home Assistant's birth")

        daemon.pulse = {"state": "silent"}
        watcher.wait_for("mic/availability", "offline")
        bridge.signal(signal.SIGTERM)
        watcher.wait_for("availability", "offline")
        assert bridge.process.wait(PATIENCE_S) == 0
    assert PASSWORD not in "".join(bridge.lines)


def test_nothing_decided_while_the_broker_is_away_or_frozen_is_delivered_later(broker):
    with Scripted(pulse={}) as daemon:
        bridge = broker.bridge()
        bridge.wait_for("cannot be reached")
        broker.start()
        watcher = broker.watch()
        watcher.wait_for_speaker(daemon, "before")

        daemon.pulse = None  # so that the next decision does not go stale behind other messages
        broker.program.signal(signal.SIGSTOP)
        daemon.report()
        time.sleep(1.5)  # until the broker's last answer no longer counts
        daemon.decide("missed")
        time.sleep(4.1)  # until that decision is stale
        bridge.wait_for("slow to answer")
        broker.program.signal(signal.SIGCONT)
        daemon.pulse = {}
        watcher.wait_for_speaker(daemon, "thawed")

        broker.stop()
        bridge.wait_for("cannot be reached")
        daemon.decide("missed", time=time.time() - 2.5)
        time.sleep(0.6)  # likewise
        broker.start()
        after = broker.watch()
        after.wait_for_speaker(daemon, "restarted")
        after.wait_for("availability", "online")
        assert len(set(after.on("homeassistant/+/+/+/config"))) == 3
    assert "missed" not in "".join(watcher.on("#") + after.on("#"))


def test_a_dead_daemon_or_a_killed_bridge_is_offline(broker):
    broker.start()
    watcher, bridge = broker.watch(), broker.bridge()
    with Scripted(pulse={}):
        watcher.wait_for("mic/availability", "online")
    watcher.wait_for("availability", "offline")
    watcher.wait_for("mic/availability", "offline")
    with Scripted(run_id="second", pulse={}):
        watcher.wait_for("availability", "online")
        bridge.signal(signal.SIGKILL)
        watcher.wait_for("availability", "offline")


def test_a_wrong_password_or_an_untrusted_broker_ends_it(broker):
    broker.start()
    Path("wrong").write_text("wrong")
    for host, options, cause in [
        ("localhost", ["--password-file", "wrong", "--ca-file", "ca.pem"], "check the user and password"),
        ("localhost", ["--password-file", "mqtt-password"], "not trusted"),
        ("127.0.0.1", ["--password-file", "mqtt-password", "--ca-file", "ca.pem"], "mismatch"),
    ]:
        result = ggmm("mqtt", f"mqtts://hall@{host}:{broker.tls}", "--name", "hall", *options, check=False)
        assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr


def test_a_home_made_authority_passes_the_strict_checks_of_newer_pythons(broker, monkeypatch):
    def strict_context(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def shake_hands(context):
        with socket.create_connection(("127.0.0.1", broker.tls)) as plain:
            context.wrap_socket(plain, server_hostname="localhost").close()

    broker.start()
    default_context = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    with pytest.raises(ssl.SSLCertVerificationError, match="key usage"):
        shake_hands(strict_context(cafile="ca.pem"))
    shake_hands(parse_login("mqtts://localhost", None, Path("ca.pem"), None, False).tls)


def test_a_client_certificate_logs_in(broker):
    broker.start()
    options = ["--name", "hall", "--ca-file", "ca.pem", "--certificate", "client.pem"]
    with Scripted(pulse={}), Program([*COMMAND, "mqtt", f"mqtts://localhost:{broker.mutual}", *options]):
        broker.watch().wait_for("availability", "online")


def test_the_manuals_unit_is_sound_and_its_command_connects(broker):
    programs.require("systemd-analyze")
    (unit,) = pages.blocks("docs/mqtt.md", "Run it as a service", "ini")
    unit = unit.replace("/usr/local/bin/ggmm-stream", " ".join(COMMAND))
    Path("bridge.service").write_text(unit)
    assert "bridge.service" not in run("systemd-analyze", "verify", "./bridge.service").stderr
    command = re.search("ExecStart=(.*)", unit)[1].replace("broker.example:8883", f"localhost:{broker.tls}")
    broker.start()
    with Program(command.replace("%d/password", "mqtt-password"), env={"SSL_CERT_FILE": "ca.pem"}) as bridge:
        bridge.wait_for("connected to")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mqtts://hall:secret@localhost", "--password-file"),
        ("mqtts://hall:secret/x@localhost", "write the broker as"),
        ("mqtts://broker..example", "write the broker as"),
        ("localhost:1883", "write the broker as"),
        ("mqtt://broker.example", "--allow-plaintext"),
    ],
)
def test_an_unsafe_or_malformed_broker_is_refused_without_quoting_it(url, cause):
    with pytest.raises(GgmmError, match=cause) as refusal:
        parse_login(url, None, None, None, allow_plaintext=False)
    assert "secret" not in str(refusal.value)


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_is_one_topic_level_of_its_own(one, other):
    assert re.fullmatch(r"[A-Za-z0-9_-]+", topic_level(one))
    assert (topic_level(one) == topic_level(other)) == (one == other)
