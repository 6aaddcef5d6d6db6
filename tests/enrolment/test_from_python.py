"""Arrays meet the same checks as files, and the Python names do what a newcomer expects."""

import tracemalloc

import numpy as np
import pytest
import soundfile
from support.galleries import contents
from support.scenes import RATE, decide, hiss, named, quiet, said
from support.speaking import configure

from ggmm_stream import Config, Gallery, GgmmError
from ggmm_stream.enrolment.enroller import Enroller


@pytest.mark.parametrize(
    ("recordings", "cause"),
    [
        (lambda: [np.column_stack([said("john")] * 2)], "one channel"),
        (lambda: [said("john").astype(np.int32)], "floats or int16"),
        (lambda: [quiet(10)], "found 0.0 s"),
        (lambda: [hiss(10, 0.1) * np.nan], "found 0.0 s"),
        (lambda: [said("john", 0, 0.3)], "is the least"),
        (list, "found 0.0 s"),
    ],
    ids=["stereo", "int32", "silence", "NaN", "too short", "nothing"],
)
def test_arrays_that_will_not_do_are_refused_before_anything_is_written(gallery, recordings, cause):
    before = contents(Gallery(gallery))
    with pytest.raises(GgmmError, match=cause):
        Gallery(gallery).store("john", recordings(), "replace")
    assert contents(Gallery(gallery)) == before


@pytest.mark.parametrize("kind", [np.int16, np.float64])
def test_samples_at_the_scale_of_16_bits_enrol(tmp_path, kind):
    Gallery(tmp_path / "new").store("john", [(said("john", 10, 20) * 30_000).astype(kind)])
    assert named(decide(Gallery(tmp_path / "new"), said("john"))) == {"john"}


def test_added_silence_displaces_no_speech(gallery):
    before = contents(Gallery(gallery))["john"]
    Gallery(gallery).store("john", [np.r_[said("john", 0, 2), quiet(130)]], "add")
    assert contents(Gallery(gallery))["john"][:-1] == before


def test_a_long_recording_is_enrolled_in_constant_memory(tmp_path):
    with soundfile.SoundFile(tmp_path / "long.wav", "w", RATE, 1) as file:
        for _ in range(60):
            file.write(said("john", 0, 30))
    enroller = Enroller(Config(gallery=tmp_path / "gallery"), "new", warn=list)
    tracemalloc.start()
    try:
        assert enroller.enrol_files("john", [tmp_path / "long.wav"]).speaker.seconds == 120
        assert tracemalloc.get_traced_memory()[1] < 80e6  # its samples alone would take 115 MB
    finally:
        tracemalloc.stop()


def test_a_path_means_what_it_meant_when_it_was_given(gallery, monkeypatch):
    monkeypatch.setenv("HOME", str(gallery.parent))
    monkeypatch.chdir(gallery.parent)
    galleries = Gallery("~/gallery"), Gallery("gallery")
    monkeypatch.chdir("/")
    assert [each.names() for each in galleries] == [["john", "ljspeech"]] * 2


def test_an_unknown_name_is_not_called_damaged(gallery):
    with pytest.raises(GgmmError, match=r"'jon' is not enrolled.*did you mean 'john'"):
        Gallery(gallery).speaker("jon")


def test_an_identifier_reads_the_configuration_file(gallery):
    def threshold(**options):
        return decide(Gallery(gallery), said("john", 0, 2), **options)[0].threshold

    configure("false_accept_rate = 0.001")
    assert threshold() == threshold(config=Config(false_accept_rate=0.001)) > threshold(config=Config())
