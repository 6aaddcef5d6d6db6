"""Feed the real daemon a day of audio at full speed, among faults, and check that nothing grows.

    python benchmarks/soak.py [--hours 24] [--rounds 48]

Each round sends its share of the audio through standard input, makes and drops telephone calls and subscribers, and
changes the gallery. A virtual microphone and an RTSP station come and go, and one input never works at all.
Needs PulseAudio and the dev extra. Exits with 1 if anything grew, or a decision was lost or wrong.
"""

import argparse
import socket
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import voices
from support.daemon import Daemon, Reader, free_endpoint, pcm
from support.stations import Station
from support.virtual_mic import VirtualMic

from ggmm_stream import Gallery
from ggmm_stream.audio import RATE
from ggmm_stream.service.recent import MOST_SPEECH_S
from ggmm_stream.sources import framing

TURN_S, PAUSE_S = 16, 4
SCENE_S = len(voices.VOICES) * (TURN_S + PAUSE_S)
CALLS = 5
ALLOWED_GROWTH = {"memory_mb": 5, "threads": 0, "descriptors": 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--rounds", type=int, default=48, help="at least 6")
    options = parser.parse_args()
    scenes = max(1, round(options.hours * 3600 / SCENE_S / options.rounds))
    readings, tally = soak(options.rounds, scenes)

    # The first third warms up. Calls and reconnections come and go, so a leak is a rise of the lowest reading.
    third, failures = options.rounds // 3, []
    for name, allowed in ALLOWED_GROWTH.items():
        series = [reading[name] for reading in readings]
        early, late = min(series[third : 2 * third]), min(series[-third:])
        print(f"{name}: {early:g} in the middle third, {late:g} in the last, {max(series):g} at most")
        if late - early > allowed:
            failures.append(f"{name} grew")
    hours = options.rounds * scenes * SCENE_S / 3600
    print(f"{hours:.1f} h of audio: " + ", ".join(f"{count} {name}" for name, count in tally.items()))
    failures += [name for name in ("lost", "wrong") if tally[name]] + ["nobody named"] * (not tally["named"])
    sys.exit("failed: " + ", ".join(failures) if failures else 0)


def soak(rounds, scenes):
    speech = {voice: voices.samples(voices.speech(voice))[: TURN_S * RATE] for voice in voices.VOICES}
    scene = np.concatenate([np.pad(samples, (0, PAUSE_S * RATE)) for samples in speech.values()])
    enrolment = {voice: [voices.samples(voices.enrolment(voice))] for voice in voices.VOICES}
    readings, tally = [], Counter(decisions=0, named=0, wrong=0, lost=0, calls=0)
    with ExitStack() as stack:
        gallery = Gallery(Path(stack.enter_context(tempfile.TemporaryDirectory()), "gallery"))
        for voice in voices.MEMBERS:
            gallery.store(voice, enrolment[voice], "new")
        mic, station = stack.enter_context(VirtualMic()), stack.enter_context(Station("rtsp", scene))
        phone = free_endpoint().removeprefix("tcp://")
        sources = ["-", "mic", f"gate={station.url}", f"dead={free_endpoint().replace('tcp', 'http')}"]
        inputs = [f"--input={source}" for source in [*sources, f"audiosocket://{phone}"]]
        daemon = stack.enter_context(Daemon("--gallery", gallery.path, *inputs, env=mic.env))
        daemon.wait_for("health", source="audiosocket", state="ok")
        process, sent_s = psutil.Process(daemon.process.pid), 0
        # The store of recent utterances is filled first, or its filling would look like a leak.
        for _ in range(MOST_SPEECH_S // (2 * CALLS)):
            make_calls(daemon, phone, scene)

        for number in range(rounds):
            if number % 2:
                mic.plug()
                station.mode = "play"
                gallery.remove("cori")
            else:
                mic.unplug()
                station.mode = "hang up"
                gallery.store("cori", enrolment["cori"], "new")
                gallery.store("john", enrolment["john"], "replace")
            with Reader(daemon.endpoint, rcvhwm=1):  # never reads
                for _ in range(scenes):
                    daemon.send(scene)
                    daemon.drain()
                sent_s += scenes * SCENE_S
                tally["calls"] += make_calls(daemon, phone, scene)
                while daemon.decisions("stdin")[-1]["end_s"] < sent_s:
                    daemon.wait_for("decision", source="stdin")
            count_decisions(daemon.decisions("stdin"), tally)
            daemon.messages.clear()
            readings.append(lowest_reading(process))
            print(
                f"{sent_s / 3600:5.1f} h", *(f"{k} {v:g}" for k, v in readings[-1].items()), sep="  ", file=sys.stderr
            )
    tally["lost"] = sent_s // 2 - tally["decisions"]
    return readings, tally


def make_calls(daemon, address, scene):
    host, _, port = address.partition(":")
    audio = pcm(scene[: 3 * RATE])
    frames = b"".join(framing.frame(framing.AUDIO[RATE], audio[at : at + 640]) for at in range(0, len(audio), 640))
    for _ in range(CALLS):
        call = uuid.uuid4()
        with socket.create_connection((host, int(port))) as line:
            line.sendall(framing.frame(framing.UUID, call.bytes) + frames)
            daemon.wait_for("decision", lambda decision, call=call: str(call) in decision["source"])
    return CALLS


def count_decisions(decisions, tally):
    for decision in decisions:
        speaking = voices.VOICES[int(decision["start_s"] % SCENE_S // (TURN_S + PAUSE_S))]
        tally["decisions"] += 1
        tally["named"] += decision["speaker"] == speaking
        tally["wrong"] += decision["speaker"] not in (None, speaking)


def lowest_reading(process):
    """Over a second, which also lets the daemon see each change of the gallery."""
    seen = []
    for _ in range(10):
        time.sleep(0.1)
        seen.append((round(process.memory_info().rss / 1e6, 1), process.num_threads(), process.num_fds()))
    return dict(zip(ALLOWED_GROWTH, map(min, zip(*seen, strict=True)), strict=True))


if __name__ == "__main__":
    main()
