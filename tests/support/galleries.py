"""Helpers for tests that look at a gallery from the outside."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from support.command import ggmm, run

from ggmm_stream.speakers.record import Record


def sound(seed, seconds=0.1):
    """Noise that 16 bits hold exactly, for tests of storage alone."""
    return np.random.default_rng(seed).integers(-9000, 9000, round(seconds * 16000)).astype(np.float32) / 32768


def keep(gallery, name, recordings, mode="new"):
    """Store any sound, without the checks of an enrolment."""
    return gallery.store_record(name, Record.of(recordings), mode)


def contents(gallery):
    """Everyone's recordings, in a form that `==` compares. Nobody may be damaged."""
    speakers, problems = gallery.speakers()
    assert not problems
    return {speaker.name: [samples.tobytes() for samples in gallery.recordings(speaker)] for speaker in speakers}


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def decisions(gallery, *args):
    return [json.loads(line) for line in ggmm("identify", "--gallery", gallery, "--json", *args).stdout.splitlines()]


def named(gallery, path):
    return {decision["speaker"] for decision in decisions(gallery, path)} - {None}


def shell(script, folder, **env):
    """Run a block of the docs, as typed by someone who has ggmm-stream on their path."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return run("bash", "-eo", "pipefail", "-c", script, cwd=folder, env=os.environ | {"PATH": path} | env)
