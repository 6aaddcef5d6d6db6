"""The proxy, in the real daemon, between a client and a speech-to-text service."""

import re
import subprocess
import threading
from contextlib import contextmanager

import pytest
from support import pages
from support.asterisk import free_port
from support.command import COMMAND
from support.daemon import Daemon, Reader
from support.scenes import RATE, said
from support.speaking import configure
from support.wyoming_peers import FORM, INFO, Client, SpeechToText, command

from ggmm_stream import Config, GgmmError
from ggmm_stream.recognition.decider import Decider
from ggmm_stream.service.daemon import Daemon as DaemonHere
from ggmm_stream.sources.capture import open_source
from ggmm_stream.sources.spec import parse_input
from ggmm_stream.sources.wyoming import Broken

PAGE = "docs/home-assistant.md"


def phrase(voice, start_s=4.2):
    return said(voice, start_s, 3)


@contextmanager
def proxy(gallery, options=""):
    port, (settings,) = free_port(), pages.blocks(PAGE, "Set it up", "toml")
    with SpeechToText() as service:
        settings = settings.replace("0.0.0.0:10301", f"127.0.0.1:{port}").replace("10300", str(service.port))
        configure(settings.replace('"]', f'{options}"]') + f'gallery = "{gallery}"')
        with Daemon(endpoint=Config().endpoint) as daemon:
            daemon.wait_for("health", source="kitchen", state="ok")
            yield daemon, port, service
            assert "Traceback" not in daemon.log


def test_all_is_passed_on_and_the_name_is_out_before_the_transcript(gallery):
    with proxy(gallery) as (daemon, port, service):
        with Client(port) as client:
            client.send("describe")
            assert client.receive().data == {"asr": INFO["asr"]}
        for voice, speaker in (("john", "john"), ("cori", None), ("ljspeech", "ljspeech")):
            with Client(port) as client:
                client.send("novel-event", {"x": [1]}, b"")
                client.speak(phrase(voice))
                assert daemon.wait_for("decision")["status"] == "too_short"  # which clears the last name
                chunk, transcript = client.finish()
            assert (chunk.type, transcript.data) == ("transcript-chunk", {"text": str(6 * RATE), "context": {"a": 1}})
            daemon.drain()
            *_, decision, utterance = (each for each in daemon.messages if each["kind"] != "health")
            assert (decision["speaker"], utterance["speaker"], utterance["kind"]) == (speaker, speaker, "utterance")
    assert [each["seq"] for each in daemon.decisions("kitchen")] == list(range(6))
    assert ("novel-event", {"x": [1]}) in [(each.type, each.data) for each in service.events]


def test_two_commands_at_once_and_odd_audio_are_transcribed_and_name_nobody(gallery):
    with proxy(gallery) as (daemon, port, _):
        with Client(port) as first:
            first.speak(phrase("john"))
            daemon.wait_for("decision")
            assert command(port, phrase("ljspeech"))["text"] == first.finish()[-1].data["text"] == str(6 * RATE)
        assert command(port, phrase("john"), FORM | {"width": 4})["text"] == str(6 * RATE)
        command(port, phrase("john"))
        assert [daemon.wait_for("utterance")["speaker"] for _ in range(4)] == [None, None, None, "john"]


def test_with_known_only_a_strangers_words_never_arrive(gallery):
    with proxy(gallery, "&known_only=true") as (_, port, service):
        service.delay_s = 1
        with Client(port) as stranger:
            stranger.speak(phrase("cori"))
            assert [each.data for each in stranger.finish()] == [{"text": ""}]
        assert command(port, phrase("john"))["text"] == str(6 * RATE)


def test_it_outlasts_bad_clients_and_a_dead_service(gallery):
    huge = b'{"type": "audio-chunk", "payload_length": 99999999999}\n'
    with proxy(gallery) as (daemon, port, service):
        for data in (huge, b"[]\n", b'{"type": "x", "data_length": "1"}\n', b"GET / HTTP/1.1\n", b"x" * (2**20 + 9)):
            with Client(port) as client:
                client.socket.sendall(data)
                assert getattr(client.receive(), "type", "error") == "error"
        service.__exit__()
        with Client(port) as client:
            assert "cannot reach the speech-to-text service" in client.receive().data["text"]
        daemon.wait_for("health", state="down")
        with SpeechToText(service.port):
            assert command(port, phrase("john"))["text"] == str(6 * RATE)
        daemon.wait_for("utterance", speaker="john")
        daemon.wait_for("health", state="ok")


@pytest.mark.parametrize("known_only", [False, True])
@pytest.mark.parametrize("hangs", [False, True])
def test_when_scoring_fails_the_words_still_arrive_unless_only_known_people_may_speak(
    gallery, monkeypatch, known_only, hangs
):
    over, port = threading.Event(), free_port()
    monkeypatch.setattr(Decider, "on_utterance", lambda *_: over.wait(120 * hangs) or 1 / 0)
    with SpeechToText() as service, Reader(Config().endpoint) as reader:
        spec = parse_input(f"wyoming://:{port}?upstream=127.0.0.1:{service.port}&known_only={known_only}")
        daemon = DaemonHere(Config(gallery=gallery), {spec.name: open_source(spec, RATE)})
        (thread := threading.Thread(target=daemon.run)).start()
        try:
            reader.wait_for("health", state="ok")
            assert command(port, phrase("john"))["text"] == ("" if known_only else str(6 * RATE))
            reader.wait_for("health", state="down")
        finally:
            over.set()
            daemon.stop()
            thread.join()
    assert not any(each.get("speaker") for each in reader.messages)


def test_people_enrol_by_talking_to_the_satellite(gallery):
    (enrol,) = pages.blocks(PAGE, "Set it up", "sh")
    with proxy(gallery) as (daemon, port, _):
        with subprocess.Popen([*COMMAND, *enrol.split()[1:]], stderr=subprocess.PIPE, text=True) as client:
            assert "Talk or read" in client.stderr.readline()
            for start_s in range(0, 27, 3):
                command(port, phrase("cori", start_s))
        assert client.returncode == 0
        command(port, phrase("cori", 27))
        daemon.wait_for("utterance", speaker="ann")


def test_the_automation_reads_the_sensor_that_the_bridge_makes():
    (automation,) = pages.blocks(PAGE, "Use the name", "yaml")
    assert re.findall(r"sensor\.\w+", automation) == ["sensor.hall_kitchen_speaker"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("wyoming://0.0.0.0:1?upstream=a:2", "no login"),
        ("wyoming://:1", "write a Wyoming input"),
        ("wyoming://:1?upstream=a", "write a Wyoming input"),
        ("wyoming://:1?upstream=a:2&known-only=true", "write a Wyoming input"),
        ("wyoming://:1?upstream=a:2&known_only=yse", "write a Wyoming input"),
        ("wyoming://0.0.0.0:1?upstream=a:2&allow=", "write a Wyoming input"),
    ],
)
def test_a_mistake_in_the_url_is_refused(url, cause):
    with pytest.raises(GgmmError, match=cause):
        Config(inputs=(url,))


def test_only_the_allowed_peers_are_admitted():
    source = open_source(parse_input(f"wyoming://:{free_port()}?upstream=a:2&allow=192.0.2.5,198.51.100.0/24"), RATE)
    for peer in ("127.0.0.1", "192.0.2.5", "198.51.100.77"):
        source._admit(peer)
    for peer in ("192.0.2.6", "2001:db8::1"):
        with pytest.raises(Broken, match="not among the allowed"):
            source._admit(peer)
