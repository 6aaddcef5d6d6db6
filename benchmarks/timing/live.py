"""The running daemon, with 100 enrolled, read by a plain subscriber."""

import os
import socket
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import soxr
from support.command import COMMAND
from support.daemon import PATIENCE_S, Daemon, free_endpoint, pcm
from support.virtual_mic import VirtualMic

from ggmm_stream.audio import RATE
from ggmm_stream.features.activity import HANGOVER
from ggmm_stream.features.mel import FRAMES_PER_S
from ggmm_stream.sources import framing
from ggmm_stream.speakers.record import Record
from timing.measure import Row, ms, process_cpu, within
from timing.stage import WINDOW

LATE_S = 0.5  # after the last frame of a call's window
FLAT_MB = 5
LINE_RATE = 8000


def microphone(stage):
    with _on_microphones(stage, 1) as daemon:
        family = [psutil.Process(daemon.process.pid)]
        family += family[0].children(recursive=True)  # the recorder, and the watch on the sound server

        def reading():
            return np.array([time.monotonic(), *(process_cpu(each.pid) for each in family)])

        before = reading()
        for _ in range(stage.size.live_s // 2):
            daemon.wait_for("decision")
        elapsed_s, *used_s = reading() - before
        memory = [each.memory_info() for each in family]
    own, recorder = used_s[0] / elapsed_s, sum(used_s[1:]) / elapsed_s
    ours = f"{own + recorder:.2%} of a core (capture {recorder:.2%})"
    yield Row("Live microphone, unbroken speech", ours, "", "0.5%", own + recorder <= 0.005)
    resident, mapped = sum(each.rss for each in memory) / 1e6, sum(each.shared for each in memory) / 1e6
    ours = (
        f"{resident:.0f} MB (capture {resident - memory[0].rss / 1e6:.0f}), of which {mapped:.0f} are libraries' files"
    )
    yield Row("Its resident memory", ours, "", "180 MB", resident <= 180)


def latency(stage):
    count, delays = stage.size.microphones, defaultdict(list)
    with _on_microphones(stage, count) as daemon:
        # Inputs that open together end their windows together, and queue. Each starts afresh when its recorder dies.
        for recorder in [child for child in psutil.Process(daemon.process.pid).children() if child.name() != "sh"]:
            recorder.kill()
            time.sleep(2 / count)
        _until_all_hear(daemon, count)
        while len(delays["decision"]) < count * stage.size.live_s // 2 or len(delays["utterance"]) < count:
            message = daemon.receive(PATIENCE_S)
            delays[message["kind"]].append(time.time() - message["time"])
    yield _latency_row(f"{count} microphones at once", delays["decision"])
    slow = np.percentile(delays["utterance"], 99) + HANGOVER / FRAMES_PER_S  # `time` lies that far after the last word
    what = f"Last word to the utterance's message, {len(delays['utterance'])} of them"
    yield Row(what, f"{ms(slow)} at the 99th percentile", "", "700 ms", slow <= 0.7)

    # Here the window's end is timed by its sender, and not by the daemon.
    with _on_standard_input(stage.gallery()) as daemon:
        windows, delays = np.resize(stage.talk, (len(delays["decision"]), WINDOW)), []
        for window in windows:
            daemon.send(window[: -RATE // 10])
            time.sleep(0.02)
            sent = time.monotonic()
            daemon.send(window[-RATE // 10 :])
            daemon.wait_for("decision")
            delays.append(time.monotonic() - sent)
    yield _latency_row("standard input", delays)


def day(stage):
    """Memory alone; soak.py adds faults, and watches threads and descriptors too."""
    scene = pcm(np.concatenate([stage.talk, *[stage.room_noise] * 3]))
    scene_s, memory = len(scene) // 2 // RATE, []
    with _on_standard_input(stage.gallery()) as daemon:
        for _ in range(max(3, round(stage.size.hours * 3600 / scene_s))):
            daemon.process.stdin.write(scene)
            daemon.process.stdin.flush()
            for _ in range(scene_s // 2):
                daemon.wait_for("decision")
            daemon.messages.clear()
            memory.append(psutil.Process(daemon.process.pid).memory_info().rss / 1e6)
    what = f"Memory over {len(memory) * scene_s / 3600:.1f} h of audio"
    ours = f"{memory[0]:.0f} MB after {scene_s / 60:.0f} minutes, {memory[-1]:.0f} MB at the end"
    yield Row(what, ours, "", f"flat (within {FLAT_MB} MB)", memory[-1] - memory[0] <= FLAT_MB)


def follow(stage):
    gallery, waits = stage.crowd("followed", 100, stage.size.voices), []
    with _on_standard_input(gallery, "--scores") as daemon:
        for number in range(stage.size.repeats):
            gallery.store_record(name := f"newcomer {number}", Record.of([stage.enrolment(0)]))
            stored, scored = time.monotonic(), {}
            while name not in scored:
                assert time.monotonic() < stored + 60, "the newcomer was never scored"
                time.sleep(0.02)
                daemon.send(stage.talk[WINDOW : 2 * WINDOW])
                scored = daemon.wait_for("decision")["scores"] or {}
            waits.append(time.monotonic() - stored)
    yield within(f"A new speaker is live, the worst of {len(waits)}", max(waits), 2)


def calls(stage):
    count, seconds, address = stage.size.calls, stage.size.live_s, free_endpoint().removeprefix("tcp://")
    audio, size = pcm(soxr.resample(stage.talk, RATE, LINE_RATE)), framing.frame_bytes(LINE_RATE)
    frames = [framing.frame(framing.AUDIO[LINE_RATE], audio[at : at + size]) for at in range(0, len(audio), size)]
    taskset = ["taskset", "-c", max(os.sched_getaffinity(0))]
    with ExitStack() as stack:
        options = ("--gallery", stage.gallery().path, "--input", f"audiosocket://{address}")
        daemon = stack.enter_context(Daemon(*options, command=[*taskset, *COMMAND]))
        daemon.wait_for("health", state="ok")
        host, _, port = address.partition(":")
        lines = [stack.enter_context(socket.create_connection((host, int(port)))) for _ in range(count)]
        for number, line in enumerate(lines):
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line.sendall(framing.frame(framing.UUID, uuid.UUID(int=number).bytes))
        before_s, started = process_cpu(daemon.process.pid), time.monotonic()
        delays = _talk(daemon, lines, frames, seconds)
        share = (process_cpu(daemon.process.pid) - before_s) / (time.monotonic() - started)
        megabytes = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
    due = count * seconds // 2
    late = due - sum(delay <= LATE_S for delay in delays)
    ours = f"{late} of {due:,} late, the slowest {max(delays):.2f} s; {share:.0%} of the core, {megabytes:.0f} MB"
    yield Row(f"{count} telephone calls on one core", ours, "", f"none over {LATE_S} s", not late)


def _talk(daemon, lines, frames, seconds):
    """Send each call a frame every 20 ms, and return how long each window's decision took. Calls begin over 2 s."""
    per_window, ends, delays, started = round(2 / framing.FRAME_S), {}, [], time.monotonic()
    n_frames = seconds // 2 * per_window
    for tick in range(n_frames + 2 * per_window):
        for number, line in enumerate(lines):
            if 0 <= (sent := tick - number * per_window // len(lines)) < n_frames:
                line.sendall(frames[(number * 5 * per_window + sent) % len(frames)])
                if (sent + 1) % per_window == 0:
                    ends[number, sent // per_window] = time.monotonic()
        while message := daemon.receive(max(0, started + (tick + 1) * framing.FRAME_S - time.monotonic())):
            if message["kind"] == "decision":
                window = uuid.UUID(message["source"].partition("/")[2]).int, message["seq"]
                delays += [time.monotonic() - ends[window]] if window in ends else []
        if len(delays) == len(lines) * seconds // 2:
            break
    return delays


def _latency_row(source, delays):
    median, slow = np.percentile(delays, [50, 99])
    what = f"Window's end to subscriber, {source}, {len(delays)} windows"
    return Row(what, f"{ms(slow)} at the 99th percentile, median {ms(median)}", "", "50 ms", slow <= 0.05)


@contextmanager
def _on_microphones(stage, count):
    inputs = [f"--input={number}=mic" for number in range(count)]
    with VirtualMic() as mic, Daemon("--gallery", stage.gallery().path, *inputs, env=mic.env) as daemon:
        mic.play(np.resize(stage.talk, 300 * RATE), wait=False)
        _until_all_hear(daemon, count)
        yield daemon


def _until_all_hear(daemon, count):
    daemon.drain()
    waiting = {str(number) for number in range(count)}
    while waiting:
        waiting.discard(daemon.wait_for("decision", lambda decision: decision["status"] != "no_speech")["source"])
    daemon.drain()


@contextmanager
def _on_standard_input(gallery, *options):
    with Daemon("--gallery", gallery.path, "--input", "-", *options) as daemon:
        daemon.wait_for("health", lambda health: health["speakers"])
        yield daemon
