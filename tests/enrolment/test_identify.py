import json
import os
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
from support import voices
from support.command import COMMAND, ggmm
from support.galleries import decisions

from ggmm_stream.audio import RATE
from ggmm_stream.speakers.names import folder_of


def test_each_file_starts_afresh_and_its_depth_and_rate_do_not_matter(gallery, tmp_path):
    speech, paths = voices.samples(voices.speech("john"))[: 7 * RATE] / 2, []
    for rate in (16_000, 44_100, 48_000):
        for depth in ("PCM_16", "PCM_24", "PCM_32", "FLOAT"):
            paths.append(f"{tmp_path}/./{rate}-{depth}.wav")
            soundfile.write(paths[-1], soxr.resample(speech, RATE, rate), rate, depth)
    heard = decisions(gallery, "--scores", *paths, voices.speech("cori"))
    for number, path in enumerate(paths):
        own = heard[4 * number : 4 * number + 4]
        assert [(each["source"], each["end_s"]) for each in own] == [(path, end) for end in (2, 4, 6, 7)]
        assert own[2]["speaker"] == "john"
        assert own[2]["scores"]["john"] == pytest.approx(heard[2]["scores"]["john"], rel=0.05)
    assert {each["speaker"] for each in heard[4 * len(paths) :]} == {None}


def test_a_bad_file_or_a_damaged_speaker_does_not_stop_the_rest(gallery, tmp_path):
    (gallery / folder_of("ljspeech") / "speech").write_bytes(b"")
    odd = tmp_path / "a\x1b[2J\n.opus"
    odd.symlink_to(voices.speech("john"))
    result = ggmm("identify", "--gallery", gallery, "--scores", "--site", "dor", "missing.wav", odd, check=False)
    assert result.returncode == 1
    assert "identified john" in result.stdout
    assert "\x1b" not in result.stdout
    for phrase in ("'ljspeech' is damaged", "no calibration for 'dor'", "cannot read 'missing.wav'"):
        assert result.stderr.count(phrase) == 1


def test_with_nobody_enrolled_it_says_so_and_names_nobody():
    result = ggmm("identify", "--json", voices.speech("john"))
    assert "nobody is enrolled" in result.stderr
    statuses = {json.loads(line)["status"] for line in result.stdout.splitlines()}
    assert "unknown" in statuses
    assert "identified" not in statuses


def test_a_ten_hour_file_takes_no_more_memory_than_a_short_one(gallery, tmp_path):
    path = tmp_path / "long.wav"
    soundfile.write(path, np.tile(voices.samples(voices.speech("john")), 4), RATE)
    with path.open("r+b") as file:  # a header with no length, so that a sparse tail of silence counts
        file.seek(40)
        file.write(bytes(4))

    def measure():
        argv = [*COMMAND, "identify", "--gallery", gallery, "--json", path]
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
            lines = sum(1 for _ in process.stdout)
            return lines, os.wait4(process.pid, 0)[2].ru_maxrss / 1024

    measure()  # compiles the kernels and builds the models
    _, short_mb = measure()
    os.truncate(path, 44 + 2 * RATE * 36_000)
    lines, long_mb = measure()
    assert lines == 18_000
    assert long_mb < short_mb + 15
