"""A second voice never becomes part of a name."""

import numpy as np
import pytest
import soxr
from support import voices
from support.command import ggmm
from support.galleries import contents, files
from support.scenes import RATE, by_phone, decide, in_room, named, quiet, said, saved

from ggmm_stream import Gallery, GgmmError, Recognizer


@pytest.fixture
def recognizer(tmp_path):
    return Recognizer(tmp_path / "new")


def passes(recognizer, voice):
    return bool(named(decide(recognizer.roster, said(voice, 20, 10), utterances=True)))


@pytest.mark.parametrize("split", ["one file", "two files", "many clips"])
def test_two_people_in_equal_parts_are_refused_with_the_place(recognizer, split):
    first, second = said("ljspeech"), said("cori")
    recordings = {
        "one file": [np.r_[first, second]],
        "two files": [first, second],
        "many clips": [*np.split(first, 5), *np.split(second, 5)],
    }[split]
    with pytest.raises(GgmmError, match=r"more than one voice.*recording \d+ from 0:\d\d\.\d to 0:"):
        recognizer.enroll("ann", *recordings, sample_rate=RATE)
    assert not recognizer.roster.gallery.exists()
    recognizer.enroll("ann", *recordings, sample_rate=RATE, force=True)


def test_of_two_like_voices_in_equal_parts_neither_is_picked(recognizer, monkeypatch):
    monkeypatch.setattr("ggmm_stream.enrolment.voices.may_be_one_voice", lambda *_: True)
    with pytest.raises(GgmmError, match="more than one voice"):
        recognizer.enroll("ann", np.r_[said("ljspeech"), said("cori")], sample_rate=RATE)


def test_a_brief_second_voice_is_left_out_with_a_word_on_where(recognizer, caplog):
    recognizer.enroll(
        "ann", np.r_[said("ljspeech", 0, 9), said("cori", 0, 5), said("ljspeech", 9, 11)], sample_rate=RATE
    )
    assert "another voice was left out, from 0:" in caplog.text and " to 0:14.0" in caplog.text
    assert passes(recognizer, "ljspeech") and not passes(recognizer, "cori")


def test_a_prompt_before_each_answer_is_left_out(recognizer):
    prompt = np.r_[said("cori", 0, 2.3), quiet(0.3)]
    recognizer.enroll("ann", *(np.r_[prompt, said("john", at, 7)] for at in (0, 7, 14)), sample_rate=RATE)
    assert passes(recognizer, "john")
    assert not named(decide(recognizer.roster, prompt, said("ljspeech"), quiet(2), prompt, utterances=True))


def test_an_ignored_voice_is_left_out_however_much_it_says(gallery, tmp_path):
    ggmm("ignore", "--gallery", gallery, "prompt", voices.enrolment("cori"))
    Gallery(gallery).remove("john")
    mixed = saved(tmp_path / "a.wav", np.r_[said("cori", 0, 30), said("john")])
    assert "an ignored voice was left out" in ggmm("enroll", "--gallery", gallery, "john", mixed).stderr
    assert passes(Recognizer(gallery), "john")


@pytest.mark.parametrize("seconds", [[3], [10, 10], [30] * 5], ids=["a phrase", "two files", "more than is kept"])
def test_someone_elses_speech_cannot_be_added_by_any_way_in(gallery, tmp_path, seconds):
    before, recordings = files(gallery), [said("cori", n, length) for n, length in enumerate(seconds)]
    paths = [saved(tmp_path / f"{n}.wav", samples) for n, samples in enumerate(recordings)]
    refused = ggmm("enroll", "--gallery", gallery, "--add", "ljspeech", *paths, check=False)
    assert (refused.returncode, "does not match 'ljspeech'" in refused.stderr) == (1, True)
    with pytest.raises(GgmmError, match="does not match"):
        Gallery(gallery).store("ljspeech", recordings, "add")
    assert files(gallery) == before


def test_a_forced_mistake_can_be_undone(gallery, tmp_path):
    before, long = contents(Gallery(gallery)), saved(tmp_path / "a.wav", np.tile(said("cori", 0, 30), 5))
    ggmm("enroll", "--gallery", gallery, "--add", "--force", "ljspeech", long)
    ggmm("speakers", "forget", "--gallery", gallery, "ljspeech", 2)
    assert contents(Gallery(gallery)) == before


@pytest.mark.parametrize("voice", voices.MEMBERS)
def test_the_same_person_is_accepted_across_a_room_and_by_telephone(gallery, voice):
    elsewhere = [in_room(said(voice)), soxr.resample(by_phone(said(voice, 10, 10)), 8000, RATE)]
    for samples in elsewhere:
        Gallery(gallery).store(voice, [samples], "add")
    Gallery(gallery).store(voice, [said(voice, 20, 10), *elsewhere], "replace")
    assert len(contents(Gallery(gallery))[voice]) == 3
