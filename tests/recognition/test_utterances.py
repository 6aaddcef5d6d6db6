"""One answer for all that someone said, and the check of a claimed name."""

import json
import tracemalloc

import numpy as np
import pytest
import soundfile
from support import programs, voices
from support.command import ggmm
from support.scenes import RATE, by_phone, decide, disguised, hiss, quiet, said, saved

from ggmm_stream import Config, Gallery, GgmmError, Recognizer, Utterance
from ggmm_stream.messages import to_map


@pytest.fixture(scope="module")
def recognizer(enrolled_once):
    return Recognizer(enrolled_once)


def utterances(recognizer, *pieces):
    return [each for each in decide(recognizer.roster, *pieces, utterances=True) if isinstance(each, Utterance)]


@pytest.mark.parametrize("before_s", [0.3, 1.1, 1.9])
def test_each_phrase_gets_one_answer_wherever_the_grid_falls(recognizer, before_s):
    phrases = [np.r_[said(voice, 4.2, 2.5), quiet(1.3)] for voice in voices.VOICES]
    answers = utterances(recognizer, quiet(before_s), *phrases)
    assert [each.speaker for each in answers] == ["ljspeech", "john", None]
    assert [each.end_s for each in answers] == pytest.approx(before_s + 2.5 + 3.8 * np.arange(3), abs=0.4)
    assert [each.seq for each in answers] == [0, 1, 2] and len({each.utterance for each in answers}) == 3
    assert answers[1].speaker_id == recognizer.roster.gallery.speaker("john").id and answers[2].speaker_id is None


def test_asking_for_utterances_changes_no_window(recognizer):
    def windows(**options):
        decisions = decide(recognizer.roster, said("john"), quiet(1), said("cori"), **options)
        return [(d.end_s, d.status, d.turn, d.score, d.threshold) for d in decisions if not isinstance(d, Utterance)]

    assert windows(utterances=True) == windows()


def test_other_sounds_give_no_utterance_and_a_word_is_too_short(recognizer):
    knocking = hiss(6, 0.3) * np.exp(-40 * (np.arange(6 * RATE) / RATE % 0.75))
    assert not utterances(recognizer, quiet(1), knocking + hiss(6, 1e-4, 1))
    assert [each.status for each in utterances(recognizer, quiet(1), said("john", 0.3, 0.6), quiet(1))] == ["too_short"]


@pytest.mark.parametrize("member", voices.MEMBERS)
def test_nobody_passes_on_the_words_of_the_person_before_them(recognizer, member):
    both = np.r_[said(member, 0, 6), said("cori", 0.5, 3)]
    for answer in (recognizer.identify(both, sample_rate=RATE), recognizer.verify(member, both, sample_rate=RATE)):
        assert (answer.speaker, answer.status) == (None, "unknown")


@pytest.mark.parametrize("method", ["default", "second opinion"])
def test_a_claim_is_accepted_from_its_owner_alone(gallery, method):
    recognizer = Recognizer(gallery, Config(embedding_model=None if method == "default" else programs.embedder()))
    for voice in voices.VOICES:
        for samples, rate in ((said(voice, 0.5, 3), RATE), (by_phone(said(voice, 0.5, 5)), 8000)):
            answers = {name: recognizer.verify(name, samples, sample_rate=rate).speaker for name in voices.MEMBERS}
            assert answers == {name: name if name == voice else None for name in voices.MEMBERS}


def test_a_member_cannot_claim_the_name_of_one_who_sounds_much_like_them(tmp_path):
    recognizer = Recognizer(tmp_path / "gallery", Config(false_accept_rate=0.2))
    recognizer.enroll("twin", disguised(said("john", 10, 20), 1.04), sample_rate=RATE)
    assert recognizer.verify("twin", said("john"), sample_rate=RATE).speaker == "twin"
    recognizer.enroll("john", voices.enrolment("john"))
    assert recognizer.verify("twin", said("john"), sample_rate=RATE).reason == "another speaker scores better"


def test_the_commands_print_one_map_for_each_file_and_verify_exits_with_0_only_for_all_yes(gallery, tmp_path):
    john, cori = (saved(tmp_path / f"{voice}.wav", said(voice, 0, 4)) for voice in ("john", "cori"))
    silent, options = saved(tmp_path / "silent.wav", quiet(3)), ["--gallery", gallery, "--json"]
    whole = ggmm("identify", "--whole", *options, john, cori, silent)
    claims = ggmm("verify", "john", *options, john, cori, silent, check=False)
    for result in (whole, claims):
        answers = [json.loads(line) for line in result.stdout.splitlines()]
        assert [each["status"] for each in answers] == ["identified", "unknown", "no_speech"]
        assert answers[0].keys() == to_map(Recognizer(gallery).identify(john)).keys() >= {"utterance", "speaker_id"}
    assert (claims.returncode, ggmm("verify", "john", *options, john).returncode) == (1, 0)
    typo = ggmm("verify", "jon", *options, john, check=False)
    assert (typo.returncode, typo.stdout, "did you mean 'john'" in typo.stderr) == (1, "", True)


def test_a_long_recording_is_one_utterance_in_constant_memory(recognizer, tmp_path):
    with soundfile.SoundFile(tmp_path / "long.wav", "w", RATE, 1) as file:
        for _ in range(20):
            file.write(said("john", 0, 30))
    tracemalloc.start()
    try:
        answer = recognizer.identify(tmp_path / "long.wav")
        assert tracemalloc.get_traced_memory()[1] < 25e6  # its samples alone would take 38 MB
    finally:
        tracemalloc.stop()
    assert (answer.speaker, round(answer.end_s, -1)) == ("john", 600)


def test_a_removal_holds_for_the_next_claim(gallery):
    recognizer = Recognizer(gallery)
    Gallery(gallery).remove("john")
    with pytest.raises(GgmmError, match="'john' is not enrolled"):
        recognizer.verify("john", voices.speech("john"))
