"""docs/running.md, followed as written, with its example hosts moved to loopback."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path

import pytest
from support import programs, voices
from support.command import run
from support.daemon import Daemon, Reader, free_endpoint
from support.pages import ROOT, blocks
from support.stations import Station
from support.virtual_mic import VirtualMic

from ggmm_stream import Config

PAGE = "docs/running.md"


@pytest.fixture
def mic(gallery, monkeypatch):
    shutil.copytree(gallery, Config().gallery)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    with VirtualMic() as mic:
        for name, value in mic.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(mic.home)
        yield mic


def shell(script, **options):
    return run("sh", "-ec", script, **options)


@contextmanager
def started(script):
    with Reader(Config().endpoint) as reader, subprocess.Popen(["sh", "-ec", script], process_group=0) as process:
        try:
            yield reader
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_run_devices_and_status(mic):
    assert "mic:default" in shell(*blocks(PAGE, "Microphones")).stdout
    with started(*blocks(PAGE, "Running the daemon")) as reader:
        reader.wait_for("health", source="mic", state="silent", speakers=2)
        result = shell(*blocks(PAGE, "Health"), check=False)
    assert (result.returncode, result.stdout.partition(",")[0]) == (1, "mic: silent")


def test_standard_input(mic):
    programs.require("parec")
    with started(*blocks(PAGE, "Standard input")) as reader:
        reader.wait_for("decision", source="door")
        mic.play(voices.speech("john"), wait=False)
        reader.wait_for("decision", source="door", speaker="john")


def test_the_configurations_and_keys(mic):
    tcp = free_endpoint()
    make_keys, settings, client = blocks(PAGE, "Over the network")
    shell(make_keys)
    with Station("rtsp", voices.samples(voices.speech("john"))) as gate:
        settings += blocks(PAGE, "Configuration")[0].replace("rtsp://ann:PASSWORD@gate.example/audio", gate.url)
        Path("config.toml").write_text(settings.replace("tcp://*:5555", tcp))
        with Daemon(config="config.toml", endpoint=f"ipc://{mic.home}/pub.sock") as daemon:
            daemon.wait_for("decision", source="gate")
            lines = shell(client.replace("tcp://door.example:5555", tcp), check=False).stdout.splitlines()
    assert [line.partition(",")[0] for line in lines] == ["gate: ok", "hall: silent"]


def test_every_key_is_in_the_reference():
    page = (ROOT / PAGE).read_text()
    assert [each.name for each in fields(Config) if f"\n| `{each.name}` |" not in page] == []
