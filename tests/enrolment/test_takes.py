import itertools

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from support import voices
from support.scenes import model

from ggmm_stream.audio import RATE
from ggmm_stream.enrolment import live
from ggmm_stream.enrolment.takes import Take, fair_share


def faults(samples):
    return [fault.split(";")[0] for fault in Take.of("a", [samples.astype(np.float32)], model().vad).faults()]


@pytest.mark.parametrize("voice", voices.VOICES)
def test_each_fault_is_told_apart(voice):
    clean = voices.samples(voices.enrolment(voice))
    clipped = (8 * clean / np.abs(clean).max()).clip(-1, 1)
    assert faults(clean) == faults(clean / 100) == []
    assert faults(clipped) == faults(clipped / 10) == ["clipped"]
    assert faults(clean + np.random.default_rng(0).normal(0, clean.std() / 2, len(clean))) == ["noisy"]
    assert faults(soxr.resample(soxr.resample(clean, RATE, 8000), 8000, RATE)) == ["telephone quality"]


def test_a_quiet_recording_is_lifted_before_it_is_rounded():
    clean = voices.samples(voices.enrolment("john"))
    assert 0.5 <= np.abs(Take.of("a", [clean / 100], model().vad).samples).max() < 1


@given(st.lists(st.integers(1, 500), min_size=1, max_size=20), st.integers(20, 2000))
def test_the_fair_share_fills_the_room_and_no_more(lengths, room):
    share = fair_share(lengths, room)
    assert sum(min(length, share) for length in lengths) <= room
    assert share == max(lengths) or sum(min(length, share + 1) for length in lengths) > room


def recorded(samples, wanted_seconds):
    """Record `samples` followed by endless silence. Return the take and the count of speech after each window."""
    blocks = itertools.chain(np.array_split(samples, len(samples) // 8000), itertools.repeat(np.zeros(8000, "f4")))
    counts = []
    take = live.record(blocks, wanted_seconds, model().vad, progress=lambda n, _: counts.append(n))
    return take, counts


def test_recording_counts_speech_and_not_time():
    speech = voices.samples(voices.speech("john"))
    take, counts = recorded(np.concatenate([speech[: 4 * RATE], np.zeros(10 * RATE, "f4"), speech[4 * RATE :]]), 10)
    assert counts[6] == pytest.approx(counts[2], abs=0.3)
    assert 10 <= take.seconds < 12


def test_recording_gives_up_when_nobody_speaks():
    take, counts = recorded(np.zeros(RATE, "f4"), 20)
    assert take.seconds == 0
    assert 2 * len(counts) == pytest.approx(live.PATIENCE_SECONDS, abs=1)
