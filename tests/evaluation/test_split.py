import shutil

import numpy as np
import pytest
import soundfile

from ggmm_stream.audio import RATE
from ggmm_stream.errors import GgmmError
from ggmm_stream.evaluation import split
from ggmm_stream.evaluation.split import Split, cut, find_people


def record(folder, lengths):
    """Every sample holds the number of its second, counted through all the files."""
    seconds = 0
    for name, length in lengths.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.repeat(np.arange(seconds, seconds + length, dtype=np.int16), RATE), RATE)
        seconds += length


def spans(recordings):
    return [(round(samples[0] * 32768), round(samples[-1] * 32768) + 1) for samples in recordings]


@pytest.mark.parametrize(
    ("lengths", "by", "enrolment", "tests"),
    [
        ({"a.wav": 25, "b.wav": 15}, "recording", [(0, 10)], [(25, 40)]),
        ({"a.wav": 25, "b.wav": 15}, "time", [(0, 10)], [(10, 25)]),
        ({"a.wav": 60}, "time", [(0, 10)], [(10, 40)]),
        ({"a.wav": 7, "b.wav": 7, "c.wav": 7}, "recording", [(0, 7), (7, 10)], [(14, 21)]),
        ({f"{n}.wav": 2 for n in range(4)}, "recording", [(0, 2), (2, 4)], [(4, 6), (6, 8)]),
        ({"a.wav": 10, "b.wav": 50, "c.wav": 50}, "recording", [(0, 10)], [(10, 30), (60, 70)]),
        ({"mon/1.wav": 8, "mon/2.wav": 8, "mon/3.wav": 8, "tue/1.wav": 5}, "recording", [(0, 10)], [(24, 29)]),
        ({"mon/1.wav": 8, "mon/2.wav": 8, "mon/3.wav": 8, "tue/1.wav": 5}, "time", [(0, 10)], [(10, 24)]),
    ],
)
def test_no_second_both_enrols_and_tests(tmp_path, lengths, by, enrolment, tests):
    record(tmp_path / "ann", lengths)
    (ann,), plan = find_people([tmp_path]), Split(by, enrolment_s=10, test_s=30)
    assert spans(plan.enrolment(ann)) == enrolment
    assert spans(plan.tests(ann)) == tests


def test_a_copy_of_the_enrolment_is_no_test(tmp_path):
    record(tmp_path / "ann", {"a.wav": 12})
    shutil.copy(tmp_path / "ann/a.wav", tmp_path / "ann/b.wav")
    (ann,) = find_people([tmp_path])
    with pytest.raises(GgmmError, match="fewer than two recordings"):
        Split("recording", 10, 30).enrolment(ann)
    assert "b.wav' is a copy of" in ann.problems[0]


def test_one_name_in_two_folders_and_spellings_is_one_person(tmp_path):
    record(tmp_path, {"day1/Zo\u00eb/a.wav": 1, "day2/Zoe\u0308 /a.wav": 1})
    (zoe,) = find_people([tmp_path / "day1", tmp_path / "day2"])
    assert (zoe.name, len(zoe.sessions)) == ("Zo\u00eb", 2)


def test_too_many_people_are_refused(tmp_path):
    for number in range(split.MAX_PEOPLE + 1):
        (tmp_path / str(number)).mkdir()
    with pytest.raises(GgmmError, match="at most 2000"):
        find_people([tmp_path])


@pytest.mark.parametrize(("seconds", "pieces"), [(0, []), (1.5, [1.5]), (2, [2]), (5.9, [2, 2])])
def test_only_a_short_recording_gives_a_short_clip(seconds, pieces):
    assert [len(piece) / RATE for piece in cut(np.zeros(int(seconds * RATE)), 2)] == pieces
