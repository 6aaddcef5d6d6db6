"""Whole commands: their CPU time, and how long one waits for them."""

import os
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import soundfile
import zmq
from support.command import COMMAND, ggmm
from support.daemon import PATIENCE_S, Daemon

from ggmm_stream.scoring.model_files import SHIPPED
from timing.measure import Row, command_cpu, race, seconds_of, within
from timing.stage import ENROLMENT, VISIT, WINDOW


def identify(stage):
    count, windows = stage.size.files, stage.talk.reshape(-1, WINDOW)
    long = stage.save("long", np.resize(stage.talk, (count + 1) * WINDOW))
    short = [stage.save(f"short/{number}", windows[number % len(windows)]) for number in range(count + 1)]

    def cpu(files):
        return command_cpu("identify", "--json", "--gallery", stage.gallery().path, *files, repeats=3)

    long_peer_s = short_peer_s = None
    if stage.cam:
        with soundfile.SoundFile(long) as file:
            long_peer_s = stage.cam.cost(windows, lambda _: file.read(WINDOW, "float32"))
        short_peer_s = stage.cam.cost(short[: len(windows)], lambda path: soundfile.read(path, dtype="float32")[0])
    start_s = cpu(short[:1])
    for what, files, peer_s in (
        (f"one WAV of {count / 30:.0f} minutes", [long], long_peer_s),
        (f"{count:,} WAVs of 2 s", short, short_peer_s),
    ):
        yield race(f"`identify`, {what}, each window", (cpu(files) - start_s) / count, "CAM++", peer_s, 30)
    yield Row("`identify`, one WAV of 2 s, with its start", f"{start_s:.2f} s")


def enroll(stage):
    count = stage.size.voices
    yield within(f"`enroll --from-dir`, {count} speakers of 20 s, each", stage.enrolled[1] / count, 0.3)
    gallery, recording = stage.crowd("one-more", 100, count), stage.save("newcomer", stage.enrolment(count))
    cost_s = command_cpu("enroll", "newcomer", recording, "--gallery", gallery.path)
    yield within("`enroll`, one more speaker, with its start", cost_s, 0.3)


def evaluate(stage):
    count = stage.size.slow_voices
    for number in range(count):
        stage.save(f"evaluate/{number}/1", stage.enrolment(number))
        stage.save(f"evaluate/{number}/2", stage.visit(number))
    cost_s = command_cpu("evaluate", stage.folder / "evaluate", "--jobs", 1, "--json")
    minutes = count * (ENROLMENT + VISIT) / WINDOW / 30
    yield Row(f"`evaluate`, {count} people, {minutes:.0f} minutes of audio", f"{cost_s:.1f} s")


def start(stage):
    count, repeats = stage.size.crowds[0], stage.size.repeats
    ready_s = np.median([_ready_after(stage, stage.gallery(count)) for _ in range(repeats)])
    yield within(f"Start to ready, {count:,} enrolled", ready_s, 1.5)
    yield within("`--help`", seconds_of(lambda: ggmm("--help"), repeats, time.monotonic), 0.3)
    yield within("`listen`, until it subscribes", np.median([_subscribed_after(stage) for _ in range(repeats)]), 0.3)


def first_run(stage):
    ready_s = _ready_after(stage, stage.gallery(), NUMBA_CACHE_DIR=str(stage.folder / "first-run"))
    yield within("Start to ready, compiling every kernel", ready_s, 20)


def size(stage):
    megabytes = sum(path.stat().st_size for path in SHIPPED.glob("*.safetensors")) / 1e6
    beside = f"CAM++: {stage.embedding_model.stat().st_size / 1e6:.0f} MB" if stage.embedding_model else ""
    yield Row("Shipped model", f"{megabytes:.1f} MB", beside, "6 MB", megabytes <= 6)


def _ready_after(stage, gallery, **env):
    """Play systemd's part, and wait for READY=1."""
    address = Path(stage.folder, "notify")
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(os.fspath(address))
        systemd.settimeout(PATIENCE_S)
        started = time.monotonic()
        with Daemon("--gallery", gallery.path, "--input", "-", env=env | {"NOTIFY_SOCKET": str(address)}) as daemon:
            while b"READY=1" not in (news := systemd.recv(4096)):
                assert b"STOPPING" not in news, daemon.log
            return time.monotonic() - started


def _subscribed_after(stage):
    with zmq.Context.instance().socket(zmq.XPUB) as publisher, publisher.bind(f"ipc://{stage.folder}/listen"):
        publisher.rcvtimeo, publisher.linger = PATIENCE_S * 1000, 0
        started = time.monotonic()
        argv = [*COMMAND, "listen", "--connect", f"ipc://{stage.folder}/listen"]
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as listener:
            try:
                publisher.recv()
                return time.monotonic() - started
            finally:
                listener.kill()
