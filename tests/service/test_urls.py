"""The real daemon on door stations served on loopback."""

import select
import socket
import ssl
import threading
import time
from contextlib import ExitStack
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

from support import programs, voices
from support.command import run
from support.daemon import Daemon, free_endpoint
from support.stations import PASSWORD, TOKEN, Station


def speech(voice):
    return voices.samples(voices.speech(voice))


def inputs(urls):
    return [word for name, url in urls.items() for word in ("--input", f"{name}={url}")]


def until(daemon, what, sources):
    """Wait until each source has sent a message, from now on, for which `what` holds."""
    daemon.drain()
    first = len(daemon.messages)

    def found():
        return {each["source"]: each for each in reversed(daemon.messages[first:]) if what(each)}

    daemon.wait_for("health", lambda _: found().keys() >= set(sources))
    return found()


def test_stations_are_heard_apart_and_outlive_their_faults_without_showing_a_password(gallery):
    with ExitStack() as stack:
        steady, flood, wav, mulaw, rtsp = (
            stack.enter_context(Station(kind, speech(voice)))
            for kind, voice in zip(
                ("wav", "wav", "wav", "mulaw", "rtsp"), ("ljspeech", "cori", "john", "john", "ljspeech"), strict=True
            )
        )
        failing = {"wav": wav, "mulaw": mulaw, "rtsp": rtsp}
        urls = {name: station.url for name, station in ({"steady": steady, "flood": flood} | failing).items()}
        urls["locked"] = rtsp.url.replace(PASSWORD, PASSWORD + "-old")
        urls["absent"] = free_endpoint().replace("tcp://", f"http://ann:{PASSWORD}@")
        daemon = stack.enter_context(Daemon("--gallery", gallery, *inputs(urls)))

        until(daemon, lambda each: each.get("speaker"), [*failing, "steady"])
        flood.mode = "flood"
        until(daemon, lambda each: each.get("end_s", 0) > 60 or each.get("dropped_s", 0) > 60, ["flood"])
        flood.mode = "play"
        for fault in ("stall", "hang up"):
            for station in failing.values():
                station.mode = fault
            began = time.time()
            down = until(daemon, lambda each: each.get("state") == "down", failing)
            assert max(down[name]["time"] for name in failing) - began < 5
            if fault == "stall":
                until(daemon, lambda each: "does not answer" in each.get("detail", ""), failing)
            turns = {name: daemon.decisions(name)[-1]["turn"] for name in failing}
            for station in failing.values():
                station.mode = "play"
            back = until(daemon, lambda each: each["kind"] == "decision", failing)
            assert all(back[name]["turn"] != turns[name] and back[name]["speech_s"] <= 2 for name in failing)
        log = daemon.log

    named = {name: {each["speaker"] for each in daemon.decisions(name)} - {None} for name in [*failing, "steady"]}
    assert named == {"wav": {"john"}, "mulaw": {"john"}, "rtsp": {"ljspeech"}, "steady": {"ljspeech"}}
    assert [each["start_s"] for each in daemon.decisions("steady")] == [
        2 * d["seq"] for d in daemon.decisions("steady")
    ]
    assert steady.connections <= 2  # one to learn that a password is wanted
    assert log.count("Unauthorized") == log.count("Connection refused") == 1
    assert not any(secret in log + str(daemon.messages) for secret in (PASSWORD, TOKEN))


def test_a_station_over_tls_must_have_a_trusted_certificate(gallery, tmp_path):
    programs.require("openssl")
    with ExitStack() as stack:
        urls = {}
        for name in ("trusted", "forged"):
            key, certificate = tmp_path / f"{name}.key", tmp_path / f"{name}.crt"
            options = "-x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
            run("openssl", "req", *options.split(), "-keyout", key, "-out", certificate)
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate, key)
            for kind in ("mulaw", "rtsp"):
                urls[f"{name} {kind}"] = stack.enter_context(Station(kind, speech("john"), tls)).url
        env = {"SSL_CERT_FILE": str(tmp_path / "trusted.crt")}
        daemon = stack.enter_context(Daemon("--gallery", gallery, *inputs(urls), env=env))
        until(daemon, lambda each: each["kind"] == "decision", ["trusted mulaw", "trusted rtsp"])
        until(daemon, lambda each: "certificate" in each.get("detail", ""), ["forged mulaw", "forged rtsp"])
    assert {each["source"] for each in daemon.decisions()} == {"trusted mulaw", "trusted rtsp"}


def test_a_station_is_reached_directly_and_a_playlist_fetches_nothing(gallery, tmp_path):
    with ExitStack() as stack:
        bystander = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        elsewhere = f"http://127.0.0.1:{bystander.getsockname()[1]}"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{elsewhere}/a.ts\n")
        files = stack.enter_context(HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)))
        threading.Thread(target=files.serve_forever, daemon=True).start()
        stack.callback(files.shutdown)
        station = stack.enter_context(Station("wav", speech("john")))
        urls = {"door": station.url, "list": f"http://127.0.0.1:{files.server_port}/a.m3u8"}
        env = {"http_proxy": elsewhere, "no_proxy": ""}
        daemon = stack.enter_context(Daemon("--gallery", gallery, *inputs(urls), env=env))
        daemon.wait_for("decision", source="door")
        daemon.wait_for("health", lambda health: "127.0.0.1" in health["detail"], source="list", state="down")
        assert not select.select([bystander], [], [], 0)[0]
