"""The benchmarks run. No test judges a time."""

import shutil
import sys

import numpy as np
import pytest
import soundfile
from support import programs, voices
from support.command import run
from support.pages import ROOT, block_with
from support.scenes import RATE, disguised, said

pytestmark = pytest.mark.timeout(900)


def measure(*options):
    """The table's rows, by their first cell, and all that was printed."""
    _, script, *_ = block_with("docs/speed.md", "speed.py").split()
    output = run(sys.executable, script, "--quick", *options, cwd=ROOT).stdout
    rows = [line.strip("| ").split(" | ") for line in output.splitlines()[2:] if line.startswith("|")]
    return {what: cells for what, *cells in rows}, output


def test_the_windows_and_commands_are_measured_with_no_peer_model():
    only = "push identify paper scale silence second-opinion enroll evaluate start first-run size"
    rows, output = measure("--only", *only.split())
    assert len(rows) == 20
    assert "scikit-learn" in rows["The paper's method, 16 x 12"][1]
    assert "CAM++ and the second opinion are left out" in output and "CAM++:" not in output


def test_the_live_daemon_is_measured():
    programs.require("pulseaudio", "taskset")
    programs.require_portaudio()
    rows, _ = measure("--only", "latency", "microphone", "day", "calls", "follow")
    assert len(rows) == 8
    assert " of 8 late" in rows["4 telephone calls on one core"][0]


def test_cam_is_measured_beside_recorded_speakers(tmp_path):
    for voice in voices.VOICES:
        (tmp_path / voice).mkdir()
        for path in (voices.enrolment(voice), voices.speech(voice)):
            shutil.copy(path, tmp_path / voice)
    rows, output = measure("--embedding-model", programs.embedder(), "--speakers", tmp_path, "--only", "second-opinion")
    [(ours, beside, *_)] = rows.values()
    assert "times faster" in ours and beside.startswith("CAM++")
    assert "The voices are recorded" in output


def test_the_hot_kernels_are_vector_code_here_and_on_small_devices():
    rows, _ = measure("--only", "vectors")
    counts = {what: cells[0] for what, cells in rows.items() if what.startswith("Hot kernels")}
    assert any("Cortex-A72" in what for what in counts)
    assert set(counts.values()) == {"6 of 6"}, counts


def make_speakers(tmp_path, count):
    for number in range(count):
        voice, home = voices.VOICES[number % 3], tmp_path / "speakers" / str(number)
        speech = np.r_[voices.samples(voices.enrolment(voice)), said(voice, 0, 30)]
        speech = np.resize(disguised(speech, 0.7 + number / 30), 60 * RATE)
        home.mkdir(parents=True)
        for name, session in zip("abc", np.split(speech, [40 * RATE, 50 * RATE]), strict=True):
            soundfile.write(home / f"{name}.wav", session, RATE)


def test_the_guards_are_measured(tmp_path):
    make_speakers(tmp_path, 3)
    _, script, folder = block_with("docs/accuracy.md", "guards.py").split()
    output = run(sys.executable, ROOT / script, folder, "--members", 1, cwd=tmp_path).stdout
    assert "| `--add` of another day | 100.0% of 3 |" in output and "| `--add` of someone else | 0.0% of 3 |" in output
    assert "After ten minutes of talk" in output


def test_habits_are_measured(tmp_path):
    make_speakers(tmp_path, 20)
    _, script, folder = block_with("docs/accuracy.md", "habits.py").split()
    rows = run(sys.executable, ROOT / script, folder, cwd=tmp_path).stdout.splitlines()
    assert sum("%" in row for row in rows) == 11
