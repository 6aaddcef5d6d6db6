import sys

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from support import pages, voices
from support.command import run
from support.galleries import keep
from support.scenes import RATE, by_phone, decide, disguised, hiss, named, quiet, said

from ggmm_stream import Config, Gallery, GgmmError, Identifier, Roster
from ggmm_stream.messages import to_map

SECONDS = np.arange(10 * RATE) / RATE


@pytest.fixture(scope="module")
def roster(enrolled_once):
    return Roster(Gallery(enrolled_once))


def enrolled(path, **recordings):
    gallery = Gallery(path / "own")
    for name, samples in recordings.items():
        keep(gallery, name, [samples])
    return gallery


def enrolment(voice):
    return voices.samples(voices.enrolment(voice))


def test_the_papers_method_ranks_members_first_and_names_no_stranger(gallery):
    roster = Roster(Gallery(gallery), Config(method="paper"))
    for member in voices.MEMBERS:
        decisions = decide(roster, said(member), scores=True)
        assert {max(decision.scores, key=decision.scores.get) for decision in decisions} == {member}
        assert named(decisions) <= {member}  # its threshold is so strict that it often names nobody
    assert not named(decide(roster, said("cori", 0, 30), enrolment("cori")))

    # Strangers at one real microphone score so high that the default rate leaves this method almost nobody to name.
    lenient = Config(method="paper", false_accept_rate=0.2)
    assert named(decide(roster, said("ljspeech"), config=lenient)) == {"ljspeech"}
    assert not named(decide(roster, said("cori", 0, 30), config=lenient))


def test_members_are_named_and_a_stranger_is_not(roster):
    for member in voices.MEMBERS:
        assert named(decide(roster, said(member))) == {member}  # so a recording of a member passes
    stranger = decide(roster, said("cori", 0, 30), enrolment("cori"))
    assert not named(stranger)
    assert "unknown" in {decision.status for decision in stranger}


def test_a_lone_member_does_not_win_by_default(tmp_path):
    roster = Roster(enrolled(tmp_path, ljspeech=enrolment("ljspeech")))
    assert named(decide(roster, said("ljspeech"))) == {"ljspeech"}
    assert not named(decide(roster, said("cori"), said("john")))


def test_an_empty_gallery_names_nobody_and_says_why(tmp_path):
    decisions = decide(Gallery(tmp_path / "none"), said("john"), scores=True)
    assert {(d.status, d.speaker, d.reason, d.score) for d in decisions} == {
        ("unknown", None, "nobody is enrolled", None)
    }


TOO_STRICT = pytest.mark.xfail(strict=True, reason="the threshold for so many lies above what this member scores")


@pytest.mark.parametrize("size", [60, pytest.param(210, marks=TOO_STRICT)])
def test_a_large_gallery_knows_its_member_and_not_the_stranger(tmp_path, size):
    # Not from the member's own recording, whose copies would pass for a site full of people like him.
    speech = enrolment("ljspeech")[: 8 * RATE]
    others = {f"other{i}": disguised(speech, speed) for i, speed in enumerate(np.linspace(0.6, 1.6, size))}
    roster = Roster(enrolled(tmp_path, john=enrolment("john"), **others))
    assert not named(decide(roster, said("cori", 0, 30)))
    assert named(decide(roster, said("john"))) == {"john"}


def test_a_lower_rate_raises_the_threshold_and_an_unsupported_one_is_refused(roster):
    configs = [Config(false_accept_rate=rate) for rate in (0.2, 0.01, 0.001)]
    low, usual, high = (decide(roster, said("john", 0, 2), config=config)[0].threshold for config in configs)
    assert low < usual < high
    with pytest.raises(GgmmError, match="false_accept_rate"):
        Config(false_accept_rate=0.0001)


def test_a_miss_explains_itself(roster):
    miss = decide(roster, said("cori", 0, 4), scores=True)[-1]
    best, second = sorted(miss.scores.values(), reverse=True)
    assert (miss.status, miss.speaker, miss.reason) == ("unknown", None, "below the threshold")
    assert miss.score == pytest.approx(best) and best < miss.threshold
    assert miss.margin == pytest.approx(best - second, abs=0.002)
    assert set(miss.scores) == set(voices.MEMBERS)


@pytest.mark.parametrize(
    "sound",
    [
        0 * SECONDS,
        0 * SECONDS + 0.3,
        hiss(10, 0.05),
        0.3 * np.sin(2 * np.pi * 50 * SECONDS),
        0.3 * np.sin(2 * np.pi * np.where(SECONDS % 2 < 0.6, 659, 523) * SECONDS) * np.exp(-3 * (SECONDS % 2 % 0.6)),
        0.2
        * signal.sawtooth(2 * np.pi * 220 * 2 ** (SECONDS // 0.25 * 5 % 12 / 12) * SECONDS)
        * (1 - 4 * (SECONDS % 0.25)),
        hiss(10, 0.3) * np.exp(-40 * (SECONDS % 0.5)),
    ],
    ids=["zeros", "offset", "hiss", "hum", "chime", "tune", "knocking"],
)
def test_other_sounds_are_not_speech(roster, sound):
    assert {decision.status for decision in decide(roster, sound + hiss(10, 1e-4 * sound.any(), 1))} == {"no_speech"}


def test_a_short_word_is_too_short_but_scored(roster):
    (decision,) = decide(roster, quiet(0.5), said("john", 0.3, 0.6), quiet(0.9), scores=True)
    assert (decision.status, decision.speaker) == ("too_short", None)
    assert set(decision.scores) == set(voices.MEMBERS)


def test_evidence_adds_up_in_a_turn_and_starts_afresh_after_a_pause(roster):
    first, second, _, after = decide(roster, said("john", 0, 4), quiet(2), said("john", 6, 2))
    assert first.turn == second.turn != after.turn
    assert second.speech_s > 2 >= max(first.speech_s, after.speech_s)


def test_a_pause_across_the_window_grid_ends_the_turn(roster):
    *_, before, after = decide(roster, said("john", 0, 3), quiet(2), said("john", 6, 1))
    assert before.turn != after.turn


@pytest.mark.parametrize("member", voices.MEMBERS)
@pytest.mark.parametrize("handover_s", [6, 6.5, 7, 7.9])
def test_a_stranger_never_inherits_a_name(roster, member, handover_s):
    decisions = decide(roster, said(member, 0, handover_s), said("cori"))
    assert named(decisions[:3]) == {member}
    assert not named(d for d in decisions if d.start_s >= handover_s)


def test_one_member_after_another_gets_a_new_turn(roster):
    decisions = [d for d in decide(roster, said("ljspeech", 0, 7), said("john", 0, 9)) if d.speaker]
    assert [decisions[0].speaker, decisions[-1].speaker] == ["ljspeech", "john"]
    assert len({(d.turn, d.speaker) for d in decisions}) == len({d.turn for d in decisions})


def test_two_at_once_name_nobody_who_is_absent(roster):
    assert "ljspeech" not in named(decide(roster, said("john", 0, 20) + said("cori", 0, 20)))
    assert "john" not in named(decide(roster, said("ljspeech", 0, 20) + said("cori", 0, 20)))


def test_two_close_candidates_give_unknown(tmp_path):
    gallery = enrolled(tmp_path, one=enrolment("john"), other=said("john", 10, 20))
    assert not named(decide(gallery, said("john")))


def test_ten_minutes_of_a_stranger_get_no_name_and_do_not_lock_members_out(roster):
    decisions = decide(roster, *[said("cori", 0, 30)] * 20, quiet(4), said("john"), quiet(4), said("ljspeech"))
    assert not named(decisions[:300])
    assert named(decisions[300:]) == set(voices.MEMBERS)


def test_gain_changes_no_score(roster):
    loud, soft = (decide(roster, gain * (said("john") + hiss(10, 0.001))) for gain in (1, 0.01))
    assert [d.score for d in soft] == pytest.approx([d.score for d in loud], abs=0.05)


def test_a_member_is_known_through_another_microphone_in_a_room(roster):
    room = np.r_[1, 0.02 * hiss(0.3, 1) * np.exp(-np.arange(4800) / 700)]

    def heard(voice):
        return 0.1 * signal.lfilter([1], [1, -0.6], signal.fftconvolve(said(voice), room))

    assert named(decide(roster, heard("john"))) == {"john"}
    assert not named(decide(roster, heard("cori")))


@pytest.mark.parametrize("rate", [8000, 16_000, 48_000])
def test_telephone_callers_are_told_apart_at_any_rate(roster, rate):
    for voice, expected in (("john", {"john"}), ("ljspeech", {"ljspeech"}), ("cori", set())):
        assert named(decide(roster, soxr.resample(by_phone(said(voice)), 8000, rate), rate=rate)) == expected


def test_someone_enrolled_by_telephone_is_known_at_a_microphone(tmp_path):
    memo = soxr.resample(by_phone(enrolment("john")), 8000, RATE)
    roster = Roster(enrolled(tmp_path, john=memo, ljspeech=enrolment("ljspeech")))
    for voice, expected in (("john", {"john"}), ("ljspeech", {"ljspeech"}), ("cori", set())):
        assert named(decide(roster, said(voice))) == expected


def test_the_telephone_band_does_not_pass_to_the_next_voice(roster):
    narrowband = soxr.resample(by_phone(said("cori", 0, 2)), 8000, RATE)
    after, alone = decide(roster, narrowband, said("john"))[1:], decide(roster, said("john"))
    assert [d.score for d in after] == pytest.approx([d.score for d in alone], abs=0.1)


def test_a_config_that_asks_a_shared_roster_for_another_method_gets_it(gallery):
    def scores(speakers, **options):
        return decide(speakers, said("john", 0, 2), scores=True, **options)[0].scores

    roster, paper = Roster(Gallery(gallery)), Config(method="paper")
    assert scores(roster, config=paper) == scores(Roster(Gallery(gallery), paper)) != scores(roster)
    assert scores(Roster(Gallery(gallery), paper), config=Config(method="adapted")) == scores(roster)


@given(st.lists(st.integers(0, 7 * RATE), max_size=10).map(sorted))
@settings(max_examples=15)
def test_decisions_do_not_depend_on_chunking(roster, cuts):
    def plain(decisions):
        return [to_map(each) | {"run_id": "", "time": 0, "utterance": ""} for each in decisions]

    samples, identifier = (said("john", 0, 7) * 30_000).astype(np.int16), Identifier(roster, utterances=True)
    pieces = [decision for chunk in np.split(samples, cuts) for decision in identifier.push(chunk)]
    assert plain(pieces + identifier.finish()) == plain(decide(roster, samples, utterances=True))


def test_no_evidence_spans_a_gap(roster):
    identifier = Identifier(roster)
    before = identifier.push(said("john", 0, 5))[-1]
    identifier.skip(3)
    (after,) = identifier.push(said("john", 5, 2))
    assert (after.start_s, after.end_s, after.seq) == (8, 10, 2)
    assert after.turn != before.turn and after.speech_s <= 2


def test_an_identifier_follows_its_gallery(gallery):
    identifier = Identifier(Gallery(gallery))
    assert named(identifier.push(said("john", 0, 6))) == {"john"}
    Gallery(gallery).remove("john")
    assert not named(identifier.push(said("john", 6, 6)))
    Gallery(gallery).store("cori", [enrolment("cori")])
    assert named(identifier.push(said("cori"))) == {"cori"}


def test_a_speaker_without_speech_is_reported_and_never_named(tmp_path):
    roster = Roster(enrolled(tmp_path, mute=quiet(10), john=enrolment("john")))
    assert roster.names == ("john",)
    assert roster.problems == ["speaker 'mute' has too little speech; enrol them again with --replace"]


@pytest.mark.parametrize("samples", [np.zeros((100, 2), np.float32), np.zeros(100, np.int32), b"\0\0"])
def test_samples_of_the_wrong_kind_are_refused(roster, samples):
    with pytest.raises(GgmmError, match="expected one channel of floats or int16"):
        Identifier(roster).push(samples)


def test_the_documented_program_works(gallery):
    (said("john") * 30_000).astype(np.int16).tofile(gallery.parent / "visit.raw")
    output = run(sys.executable, "-c", pages.block_with("docs/python.md", "Identifier("), cwd=gallery.parent).stdout
    assert output.splitlines()[-1] == "10.0 identified john"
