import json
import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from support import pages, programs, voices
from support.command import COMMAND, ggmm, run
from support.galleries import contents, decisions, files, named, shell
from support.virtual_mic import VirtualMic

from ggmm_stream.audio import RATE
from ggmm_stream.speakers.gallery import Gallery

PAGE = "docs/enrolment.md"


def said(voice, start=0, end=None):
    return voices.samples(voices.speech(voice))[int(start * RATE) : end and int(end * RATE)]


def save(path, samples, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE, subtype)
    return path


def enroll(gallery, *args, **options):
    return ggmm("enroll", "--gallery", gallery, *args, **options)


def test_the_enrolment_page(tmp_path):
    programs.require("ffmpeg")
    run("ffmpeg", "-i", voices.enrolment("ljspeech"), tmp_path / "ann.m4a")
    save(tmp_path / "ann-at-the-door.wav", said("ljspeech", 0, 2))
    save(tmp_path / "visit.wav", said("ljspeech", 10, 20))
    save(tmp_path / "people/carol/monday.wav", said("cori", 0, 12))
    save(tmp_path / "people/carol/tuesday.mp3", said("cori", 12))
    shutil.copy(voices.enrolment("john"), save(tmp_path / "people/李明/memo.wav", said("john", 0, 1)))

    printed = []
    for heading in ("From recordings", "Many people at once", "Adding and replacing"):
        result = shell(*pages.blocks(PAGE, heading, "sh"), tmp_path)
        assert all(line.startswith("Advice: ") for line in result.stderr.splitlines())
        printed += result.stdout.splitlines()
    verbs = ["Enrolled ann", "Enrolled carol", "Enrolled 李明", "Added to ann", "Replaced ann"]
    assert [line.split(":")[0] for line in printed] == verbs
    seconds = re.fullmatch(r".*: ([\d.]+) s of usable speech, clean \(\d+ dB above the noise\)", printed[0])[1]
    assert 12 < float(seconds) < len(voices.samples(voices.enrolment("ljspeech"))) / RATE

    lines = shell(*pages.blocks(PAGE, "Trying it"), tmp_path).stdout.splitlines()
    assert len(lines) == 12
    assert lines[4].startswith("visit.wav  0:08.0-0:10.0  identified ann  (score ")
    assert json.loads(lines[9])["speaker"] == "ann"
    assert all("identified ann" in line for line in lines[10:])


def test_the_microphone_enrols_with_a_bar_that_counts_speech(tmp_path):
    (command,) = pages.blocks(PAGE, "From the microphone")
    terminal, its_end = pty.openpty()
    with VirtualMic() as mic, os.fdopen(terminal, "rb", buffering=0) as screen:
        argv = [*COMMAND, *command.split()[1:], "--gallery", tmp_path / "gallery"]
        env = os.environ | mic.env | {"TERM": "xterm"}
        with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, stderr=its_end, text=True) as process:
            os.close(its_end)
            shown = b""
            while b"Talk or read" not in shown:
                shown += screen.read(4096)
            mic.play(voices.speech("john"), wait=False)
            with suppress(OSError):  # how a terminal tells of its end
                while True:
                    shown += screen.read(4096)
            assert process.stdout.read().startswith("Enrolled bob: 1")
    assert process.returncode == 0
    assert re.search(rb"[3-7] of 10 s of speech", shown)
    assert named(tmp_path / "gallery", voices.enrolment("john")) == {"bob"}


def test_a_missing_microphone_is_one_line_and_stores_nothing(tmp_path):
    with VirtualMic() as mic:
        result = enroll(tmp_path / "g", "bob", "--mic", "--device", "no such", env=os.environ | mic.env, check=False)
    assert result.returncode == 1
    assert "no such" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "g").exists()


def test_every_bad_file_is_named_and_nothing_changes(gallery, tmp_path):
    before = files(gallery)
    (tmp_path / "empty.wav").touch()
    bad = [tmp_path / "empty.wav", tmp_path / "missing.mp3"]
    result = enroll(gallery, "--replace", "john", voices.speech("john"), *bad, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert all(path.name in line for path, line in zip(bad, result.stderr.splitlines(), strict=True))
    assert files(gallery) == before


def test_one_persons_fault_does_not_stop_a_folder_and_a_second_run_completes_it(gallery, tmp_path):
    people, before = tmp_path / "people", contents(Gallery(gallery))
    save(people / "brief/a.wav", said("cori", 0, 3))
    save(people / "brief/copy.wav", said("cori", 0, 3))
    save(people / "constant/a.wav", np.full(9 * RATE, 0.5))
    save(people / "cori/a.wav", said("cori"))
    save(people / "cori/blip.wav", said("cori", 1, 1.02))
    save(people / "john/a.wav", said("john"))
    (people / "nothing").mkdir()

    result = enroll(gallery, "--from-dir", people, check=False)
    assert result.returncode == 1
    assert re.search(r"found [12]\.\d s of speech for 'brief', and 5 s is the least", result.stderr)
    for phrase in ("0.0 s of speech for 'constant'", "blip.wav': no speech", "'john' is already", "4 of 5 people"):
        assert phrase in result.stderr
    first = contents(Gallery(gallery))
    assert first == before | {"cori": first["cori"]}

    for name in ("brief", "constant", "nothing"):
        shutil.rmtree(people / name)
    enroll(gallery, "--from-dir", people, "--add")
    second = contents(Gallery(gallery))
    assert second == first | {"john": [*first["john"], second["john"][1]]}
    assert len(list(gallery.rglob("adapted.cache"))) == 3


def test_two_enrolments_at_once_both_succeed(gallery, tmp_path):
    clips = [save(tmp_path / f"{start}.wav", said("john", start, start + 8)) for start in (0, 8)]
    processes = [subprocess.Popen([*COMMAND, "enroll", "--gallery", gallery, "--add", "john", clip]) for clip in clips]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(contents(Gallery(gallery))["john"]) == 3


def test_zeros_clipping_and_nan_give_a_working_model(gallery, tmp_path):
    samples = np.concatenate([said("cori", 0, 15), np.zeros(5 * RATE), (9 * said("cori", 15)).clip(-1, 1)])
    samples[1234] = np.nan
    assert "clipped; lower" in enroll(gallery, "cori", save(tmp_path / "a.wav", samples, "FLOAT")).stderr
    last = decisions(gallery, "--scores", voices.enrolment("cori"))[3]
    assert last["speaker"] == "cori"
    assert len(last["scores"]) == 3


def test_a_voice_under_two_names_is_pointed_out(gallery):
    twice = enroll(gallery, "John", voices.speech("john")).stderr
    assert "'John' sounds like 'john'" in twice
    assert "differ only in case" in twice


def test_too_much_speech_is_shared_among_the_recordings(gallery, tmp_path):
    long = save(tmp_path / "long.wav", np.tile(said("john"), 6))
    assert "120 s that are kept" in enroll(gallery, "--add", "john", voices.speech("john"), long).stderr
    earlier, shorter, longer = (len(samples) / 4 / RATE for samples in contents(Gallery(gallery))["john"])
    assert min(earlier, shorter) > 20  # what was stored is not displaced by one addition
    assert 118 < earlier + shorter + longer <= 120


def test_names_in_any_script_survive_an_ascii_locale(tmp_path):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    gallery, odd = tmp_path / "gallery", '[red]A/B "x"'
    save(tmp_path / "people/Zoe\u0308/a.wav", said("ljspeech"))
    save(tmp_path / "people/Zoë/a.wav", said("cori"))
    result = enroll(gallery, "--from-dir", tmp_path / "people", "--replace", env=env, check=False)
    assert "two folders spell the name 'Zoë'" in result.stderr
    assert enroll(gallery, "李明", voices.speech("john"), env=env).stdout.startswith("Enrolled 李明")
    ggmm("speakers", "rename", "--gallery", gallery, "李明", odd, env=env)
    paths = [voices.enrolment(voice) for voice in voices.MEMBERS]
    printed = ggmm("identify", "--gallery", gallery, *paths, env=env).stdout
    assert "identified Zoë" in printed
    assert f"identified {odd}" in printed


@pytest.mark.parametrize(
    "words", ["", "ann", "--mic", "ann a.wav --mic", "ann --from-dir d", "ann a --add --replace", "ann a --seconds 9"]
)
def test_a_wrong_call_exits_with_2(words):
    assert ggmm("enroll", *words.split(), check=False).returncode == 2
