"""Learning from use, what a thief can make of it, and the reasons for a refusal."""

import json
import sys

import numpy as np
import pytest
from support import pages, voices
from support.command import ggmm, run
from support.galleries import contents, files, shell
from support.scenes import RATE, disguised, hiss, in_room, quiet, said, saved
from support.speaking import configure

from ggmm_stream import Config, Gallery, GgmmError, Recognizer
from ggmm_stream.enrolment.confirmation import MOST_A_DAY
from ggmm_stream.recognition.policy import CONFIRMED_RATE


def at_the_door(voice, start_s, speed=1.0):
    return in_room(disguised(said(voice, start_s, 3), speed), int(start_s))


def claim(recognizer, samples):
    return recognizer.verify("john", samples, sample_rate=RATE)


def test_confirmed_speech_lowers_the_bar_for_that_voice_and_forgetting_it_undoes_that(gallery):
    recognizer, stored = Recognizer(gallery), contents(Gallery(gallery))
    phrase = at_the_door("john", 20, speed=1.04)  # he has a cold
    before = claim(recognizer, phrase)
    for start_s in (0, 4, 8):
        assert 2 < recognizer.confirm("john", at_the_door("john", start_s, speed=1.04), sample_rate=RATE) <= 3
    after = claim(recognizer, phrase)
    assert after.threshold < before.threshold - 0.1 and after.score == before.score
    shown = json.loads(ggmm("speakers", "show", "--gallery", gallery, "--json", "john").stdout)["recordings"]
    assert [(each["kind"], each["input"]) for each in shown] == [("enrolled", None), *[("confirmed", "mic")] * 3]
    ggmm("speakers", "forget", "--gallery", gallery, "john", 2, 3, 4)
    assert (contents(Gallery(gallery)), claim(recognizer, phrase).threshold) == (stored, before.threshold)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (lambda: said("cori", 0, 5), "too unlike 'john'"),
        (lambda: said("ljspeech", 0, 5), "too unlike 'john'"),
        (lambda: np.r_[said("john", 0, 6), said("cori", 0, 3)], "more than one voice"),
        (lambda: hiss(3, 0.1), "under 1 s of speech"),
    ],
)
def test_what_is_not_that_persons_speech_is_refused(gallery, samples, cause):
    before = files(gallery)
    with pytest.raises(GgmmError, match=cause):
        Recognizer(gallery).confirm("john", samples(), sample_rate=RATE)
    assert files(gallery) == before


def test_there_is_a_daily_cap(gallery):
    recognizer = Recognizer(gallery)
    for start_s in range(MOST_A_DAY):
        recognizer.confirm("john", said("john", start_s, 3), sample_rate=RATE)
    with pytest.raises(GgmmError, match="in the last day"):
        recognizer.confirm("john", said("john", 20, 3), sample_rate=RATE)


def test_a_thief_who_is_confirmed_again_and_again_cannot_walk_the_name_away(gallery, monkeypatch):
    """Each voice is a little further from john's than the last, and has fifty tries in all."""
    monkeypatch.setattr("ggmm_stream.enrolment.confirmation.MOST_A_DAY", 1000)
    recognizer, speeds = Recognizer(gallery), np.linspace(1.03, 1.3, 10)
    lenient = Recognizer(gallery, Config(false_accept_rate=CONFIRMED_RATE * Config.false_accept_rate))
    probes = [at_the_door("john", 25, speed) for speed in (1, *speeds)]
    before, at_twice_the_rate = ([claim(each, probe) for probe in probes] for each in (recognizer, lenient))
    accepted = []
    for speed in speeds.repeat(5):
        try:
            recognizer.confirm("john", at_the_door("john", len(accepted) % 20, speed), sample_rate=RATE)
            accepted.append(speed)
        except GgmmError:
            pass
    assert 5 < len(accepted) < 50 and max(accepted) < speeds[-1]
    for probe, usual, most_lenient in zip(probes, before, at_twice_the_rate, strict=True):
        after = claim(recognizer, probe)
        assert after.score == usual.score and most_lenient.threshold <= after.threshold <= usual.threshold
    assert claim(recognizer, said("john", 25, 4)).speaker == "john"


def test_why_names_each_obstacle_and_the_command_that_helps(gallery, tmp_path):
    configure(f'gallery = "{gallery}"')
    Gallery(gallery).rename("john", "ann")
    Gallery(gallery).store("ann", [said("john", 10, 8)], "replace")
    noisy = in_room(said("john", 0, 1.5))
    saved(tmp_path / "turned-away.wav", noisy + hiss(1.5, 0.4 * noisy.std()))
    why, confirm = pages.blocks("docs/enrolment.md", "When someone is turned away", "sh")[0].splitlines()
    text = shell(why, tmp_path).stdout
    for phrase in ("too little speech", "was noise", "another microphone", "is thin", "enroll --add ann", confirm):
        assert phrase in text
    recognizer = Recognizer()
    assert "It is more like ljspeech" in recognizer.why("ann", said("ljspeech"), sample_rate=RATE)
    assert "this speech passes" in recognizer.why("ann", said("john"), sample_rate=RATE)
    assert "No speech was heard" in recognizer.why("ann", quiet(2), sample_rate=RATE)


def test_the_python_page(tmp_path):
    saved(tmp_path / "ann.wav", voices.samples(voices.enrolment("ljspeech")))
    saved(tmp_path / "visit.wav", said("ljspeech", 0, 4))
    script = "\n".join(pages.blocks("docs/python.md", "Recordings", "python"))
    assert run(sys.executable, "-c", script, cwd=tmp_path).stdout.splitlines()[:2] == ["ann", "identified"]
    assert len(Gallery(Config().gallery).record("ann").confirmed()) == 1


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (quiet(2), {}, "needs its sample_rate"),
        (quiet(2), {"sample_rate": 16}, "sample rate must be"),
        (np.zeros((9, 2)), {"sample_rate": RATE}, "one channel"),
        (b"RIFF", {}, "a path or a NumPy array"),
        ("missing.wav", {}, "No such file"),
    ],
)
def test_audio_that_will_not_do_is_a_clear_error(gallery, audio, options, cause):
    with pytest.raises(GgmmError, match=cause):
        Recognizer(gallery).identify(audio, **options)
