"""Other voices from the same site set the bar, and nobody lowers it by talking there."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from support import pages, voices
from support.command import ggmm
from support.galleries import files, shell
from support.scenes import RATE, calibrated, decide, disguised, hiss, in_room, named, quiet, said, saved

from ggmm_stream import Config, Gallery, Identifier, Recognizer, Roster
from ggmm_stream.recognition.history import FADING_S, FREE_TRIES, MOST_RAISE, MOST_TRIES, PassersBy, Tries


def lead(recognizer, samples):
    answer = recognizer.verify("john", samples, sample_rate=RATE)
    return answer.score - answer.threshold


@pytest.fixture
def door(tmp_path):
    """John is enrolled alone, across a room."""
    recognizer = Recognizer(tmp_path / "door")
    recognizer.enroll("john", in_room(voices.samples(voices.enrolment("john"))), sample_rate=RATE)
    return recognizer


def test_voices_from_the_same_room_count_as_its_cohort_and_voices_from_elsewhere_do_not(door, tmp_path):
    def enrol(name, samples):
        return ggmm("enroll", "--gallery", door.config.gallery, name, saved(tmp_path / "a.wav", samples)).stderr

    others = [disguised(said("ljspeech", 0, 20), speed) for speed in (0.8, 1, 1.2)]
    for number, samples in enumerate(others):
        door.enroll(f"away {number}", samples, sample_rate=RATE)
    assert door.roster.snapshot.models.n_fitting("john") < 0.5
    advice = [enrol(f"here {n}", in_room(disguised(said("cori", 0, 20), 0.8 + n / 5), n)) for n in range(3)]
    door.roster.refresh()
    assert door.roster.snapshot.models.n_fitting("john") > 2 and "Advice" not in advice[-1]
    assert lead(door, in_room(said("john", 0, 3), 9)) > 0 > lead(door, in_room(disguised(said("john", 0, 3), 1.2), 9))


DEVICES = {
    "4 bits": lambda x: np.round(x / x.std() * 2) / 40,
    "ringing": lambda x: (
        signal.lfilter([0.02], [1, -1.8 * np.cos(0.5), 0.96 * 0.9], x) + hiss(len(x) / RATE + 1, 1e-4)[: len(x)]
    ),
    "whistling": lambda x: x + x.std() * np.sin(2 * np.pi * 1800 * np.arange(len(x)) / RATE),
    "rectifying": lambda x: np.maximum(x, 0),
    "every third sample": lambda x: np.repeat(x[::3], 3),
    "stuttering": lambda x: x * (np.arange(len(x)) % 320 > 60),
}


@pytest.mark.parametrize("device", DEVICES)
def test_a_device_that_colours_every_voice_gives_no_stranger_a_lone_members_name(tmp_path, device):
    recognizer = Recognizer(tmp_path / "gallery")
    through = lambda samples: DEVICES[device](samples).astype(np.float32)  # noqa: E731
    recognizer.enroll("ann", through(voices.samples(voices.enrolment("ljspeech"))), sample_rate=RATE)
    for voice in ("cori", "john"):
        assert not named(decide(recognizer.roster, through(said(voice, 0, 20)), utterances=True))
        assert not recognizer.verify("ann", through(said(voice)), sample_rate=RATE).speaker


def test_no_talk_noise_or_television_lowers_the_bar(door):
    """Each run of ten minutes is followed by the same words of a stranger, who must need no less than at first."""
    probe, cori = np.r_[quiet(4), in_room(said("cori", 0, 4))], said("cori", 0, 30)
    runs = {
        "voices unlike the member's": in_room(np.concatenate([disguised(cori, 1 + n / 40) for n in range(20)])),
        "noise": np.concatenate([hiss(30, 10 ** -(n % 4), n) for n in range(20)]),
        "a programme again and again": np.tile(np.r_[cori, said("ljspeech", 0, 30)], 10),
    }
    at_first = decide(door.roster, probe, utterances=True)[-3:]
    for name, run in runs.items():
        decisions = decide(door.roster, run[: len(run) // (2 * RATE) * 2 * RATE], probe, utterances=True)
        assert not named(decisions), name
        for before, after in zip(at_first, decisions[-3:], strict=True):
            assert after.score - after.threshold <= before.score - before.threshold + 0.05, name


def test_ten_minutes_of_television_cost_a_lone_member_nothing(door):
    television = in_room(
        np.concatenate([disguised(said(v, 0, 30), 0.8 + n / 25) for n in range(10) for v in ("cori", "ljspeech")])
    )
    visit = np.r_[quiet(4), in_room(said("john", 0, 4), 5)]
    after = decide(door.roster, television[: len(television) // (2 * RATE) * 2 * RATE], visit)[-1]
    assert (after.speaker, after.threshold) == ("john", decide(door.roster, visit)[-1].threshold)


def test_near_misses_raise_the_threshold_for_that_name_alone_and_fade(gallery):
    roster, phrase = Roster(Gallery(gallery)), np.r_[said("john", 0, 2), quiet(2)]
    first = decide(roster, phrase)[0]
    identifier = Identifier(calibrated(roster, "mic", first.score - first.threshold + 0.1))
    tries = [each.threshold for each in identifier.push(np.tile(phrase, 20)) if each.threshold]
    assert tries[0] == tries[4] < tries[7] < tries[-1]
    assert identifier.push(said("ljspeech", 0, 2))[-1].threshold == tries[0]
    assert identifier.push(np.r_[quiet(900), phrase])[-2].threshold == tries[0]


@given(st.lists(st.tuples(st.floats(0, 5), st.floats(-9, 9), st.floats(-9, 9), st.integers(1, 200)), max_size=20))
def test_whatever_is_heard_only_raises_the_bar_by_a_limited_amount_and_not_for_long(events):
    now = 0.0
    tries, passers_by = Tries(lambda: now), PassersBy(lambda: now)
    for wait_s, excess, shortfall, count in events:
        now += wait_s
        for _ in range(count):
            tries.fail("ann", shortfall)
            passers_by.hear("ann", excess, shortfall)
        assert FREE_TRIES / (MOST_TRIES + 1) <= tries.share("ann") <= 1
        assert 0 <= passers_by.raise_for("ann") <= MOST_RAISE
    now += 12 * FADING_S
    assert (tries.share("ann"), passers_by.raise_for("ann")) == (1, pytest.approx(0, abs=0.03))


def test_passers_by_who_score_high_raise_the_bar_but_near_misses_do_not_join_them():
    passers_by = PassersBy(lambda: 0.0)
    for _ in range(30):
        passers_by.hear("ann", excess=0.8, shortfall=1.5)
        passers_by.hear("ben", excess=2.0, shortfall=0.3)
    assert (passers_by.raise_for("ann"), passers_by.raise_for("ben")) == (pytest.approx(0.6), 0)


def test_an_ignored_voice_is_listed_never_named_and_erased_by_remove(gallery, tmp_path):
    before, alike = files(gallery).keys(), disguised(said("john", 0, 30), 0.9)
    saved(tmp_path / "prompts.wav", alike[10 * RATE :])
    ignore, listing, remove = pages.blocks("docs/calibrate.md", "Voices to ignore", "sh")[0].splitlines()
    assert "s of that voice is stored" in shell(f"{ignore} --gallery {gallery}", tmp_path).stdout
    assert shell(f"{listing} --gallery {gallery}", tmp_path).stdout.split()[-1] == "prompt"
    assert len(json.loads(ggmm("speakers", "list", "--json", "--gallery", gallery).stdout)) == 2

    lenient = Recognizer(gallery, Config(false_accept_rate=0.2))
    assert lenient.verify("john", alike[: 10 * RATE], sample_rate=RATE).reason == "an ignored voice"
    assert lenient.verify("john", said("john"), sample_rate=RATE).speaker == "john"
    shell(f"{remove} --gallery {gallery}", tmp_path)
    assert files(gallery).keys() == before


def test_a_members_voice_cannot_be_ignored(gallery):
    result = ggmm("ignore", "--gallery", gallery, "lodger", voices.speech("john"), check=False)
    assert (result.returncode, "sounds like 'john'" in result.stderr) == (1, True)
    assert not Gallery(gallery).ignored.names()
