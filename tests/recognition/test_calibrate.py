import shlex
import shutil

import numpy as np
import pytest
from support import pages, voices
from support.command import ggmm
from support.galleries import files
from support.scenes import RATE, calibrated, decide, disguised, in_room, named, said, saved
from support.speaking import configure

from ggmm_stream import Config, Gallery, GgmmError, Roster


def record(folder, **people):
    for name, samples in people.items():
        saved(folder / name / "take.wav", samples)
    return folder


def first(gallery, samples, site="mic", **options):
    return decide(Gallery(gallery), samples[: 2 * RATE], site=site, **options)[0]


def threshold(gallery, site="mic", **options):
    return first(gallery, said("john"), site, **options).threshold


@pytest.fixture(scope="module")
def at_the_door(enrolled_once, tmp_path_factory):
    """A folder with strangers and a member recorded in one room, and a gallery that was calibrated with them."""
    folder, speech = (
        tmp_path_factory.mktemp("door"),
        np.r_[said("cori", 0, 30), voices.samples(voices.enrolment("cori"))],
    )
    record(folder / "strangers", **{f"s{i}": in_room(disguised(speech, 0.75 + i / 25), i) for i in range(12)})
    record(folder / "members", john=in_room(said("john", 0, 30)))
    shutil.copytree(enrolled_once, folder / "gallery")
    output = ggmm(*documented()[0], "--gallery", "gallery", cwd=folder).stdout
    assert "Models of 12 voices are stored" in output and "0 of 3 visits" in output
    return folder


@pytest.fixture
def door_gallery(at_the_door, tmp_path):
    return shutil.copytree(at_the_door / "gallery", tmp_path / "calibrated")


def documented():
    return [shlex.split(block)[1:] for block in pages.blocks("docs/calibrate.md", "Run it", "sh")]


def test_a_lower_threshold_holds_only_for_that_input_and_for_speech_that_sounds_like_it(door_gallery, gallery):
    default, there = threshold(gallery), in_room(said("john"))
    assert first(door_gallery, there).threshold < default - 0.1
    assert first(door_gallery, there, "gate").threshold == default
    assert threshold(door_gallery) == default  # the strangers were recorded elsewhere than this speech
    assert not named(decide(Gallery(door_gallery), in_room(said("cori", 0, 30))))


def test_calibrating_twice_gives_the_same_and_reset_erases_it(at_the_door, door_gallery, gallery):
    (command, reset), there = documented(), in_room(said("john"))
    before = first(door_gallery, there)
    ggmm(*command, "--gallery", door_gallery, cwd=at_the_door)
    assert first(door_gallery, there).threshold == pytest.approx(before.threshold, abs=0.01)
    ggmm(*reset, "--gallery", door_gallery)
    assert files(door_gallery).keys() == files(gallery).keys()


def test_it_survives_joining_and_leaving_but_lowers_nothing_that_was_not_measured(door_gallery, gallery):
    def lowering(voice, **options):
        there = in_room(said(voice))
        return first(door_gallery, there, "gate", **options).threshold - first(door_gallery, there, **options).threshold

    before = lowering("john")
    Gallery(door_gallery).remove("ljspeech")
    Gallery(door_gallery).store("newcomer", [said("ljspeech", 0, 20)])
    assert lowering("john") == pytest.approx(before, abs=0.01)
    assert before > 0 == lowering("john", config=Config(false_accept_rate=0.001))
    assert Roster(Gallery(door_gallery)).site("mic").measured == {"john"}
    Gallery(door_gallery).store("john", [in_room(said("john", 10, 10))], "add")
    assert lowering("john") == 0


def test_too_few_recordings_change_nothing(gallery, tmp_path):
    default = threshold(gallery)
    result = ggmm("calibrate", record(tmp_path / "few", cori=said("cori", 0, 20)), "--gallery", gallery, check=False)
    assert result.returncode == 1
    assert "0 of 2 visits" in result.stdout
    assert "2 visits by 1 strangers are too few; 50 by 10 are needed" in result.stderr
    assert threshold(gallery) == default


def test_even_one_named_stranger_raises_the_threshold(gallery, tmp_path):
    result = ggmm("calibrate", record(tmp_path / "few", twin=said("john")), "--gallery", gallery)
    assert "It was raised" in result.stdout
    assert not named(decide(Gallery(gallery), said("john")))


def test_a_member_is_refused_as_a_stranger(gallery, tmp_path):
    result = ggmm("calibrate", record(tmp_path / "few", john=said("john")), "--gallery", gallery, check=False)
    assert (result.returncode, "'john' is enrolled" in result.stderr) == (1, True)


def test_a_threshold_that_shuts_the_members_out_is_stored_only_by_force(gallery, tmp_path):
    strangers, members = record(tmp_path / "s", twin=said("john", 0, 30)), record(tmp_path / "m", john=said("john"))
    command, before = ["calibrate", strangers, "--members", members, "--gallery", gallery], files(gallery)
    refused = ggmm(*command, check=False)
    assert (refused.returncode, "shut most members out" in refused.stderr) == (1, True)
    assert "would be +" in ggmm(*command, "--force", "--dry-run").stdout
    assert files(gallery) == before
    assert "is now +" in ggmm(*command, "--force").stdout


def test_the_site_is_the_only_input_and_must_be_named_among_several(gallery, tmp_path):
    default, strangers = threshold(gallery), record(tmp_path / "few", twin=said("john"))
    configure('inputs = ["door=mic", "gate=mic:USB"]')
    refused = ggmm("calibrate", strangers, "--gallery", gallery, check=False)
    assert (refused.returncode, "door, gate" in refused.stderr) == (2, True)
    configure('inputs = ["door=mic"]')
    ggmm("calibrate", strangers, "--gallery", gallery)
    assert threshold(gallery, "door") > default == threshold(gallery, "mic")
    assert "identified" not in ggmm("identify", "--gallery", gallery, strangers / "twin/take.wav").stdout


def test_a_raised_threshold_outlasts_a_change_of_speakers_or_of_the_rate(gallery):
    calibrated(Roster(Gallery(gallery)), "mic", 1.0)
    Gallery(gallery).remove("ljspeech")
    for config in (Config(), Config(false_accept_rate=0.05)):
        raised = threshold(gallery, config=config) - threshold(gallery, "gate", config=config)
        assert raised == pytest.approx(1, abs=0.002)
    assert "false_accept_rate changed" in Roster(Gallery(gallery), config).site("mic").notice


def test_a_read_error_keeps_the_last_good_calibration_and_is_tried_again(gallery, monkeypatch):
    def fail(*_):
        raise GgmmError("Input/output error")

    roster = calibrated(Roster(Gallery(gallery)), "mic", 3.0)
    assert roster.site("mic").shift == 3
    calibrated(roster, "mic", 2.0)
    with monkeypatch.context() as patch:
        patch.setattr(Gallery, "read_calibration", fail)
        assert (roster.site("mic").shift, roster.site("mic").notice) == (3, "Input/output error")
    assert (roster.site("mic").shift, roster.site("mic").notice) == (2, "")


@pytest.mark.parametrize("data", [b"", b"\xff", b"[]", b'{"shift": NaN, "fingerprint": ""}'])
def test_a_damaged_calibration_names_nobody_until_it_is_reset(gallery, data):
    Gallery(gallery).write_calibration("mic", data)
    assert "damaged" in Roster(Gallery(gallery)).site("mic").fault
    assert not named(decide(Gallery(gallery), said("john")))
    ggmm("calibrate", "--reset", "--gallery", gallery)
    assert named(decide(Gallery(gallery), said("john"))) == {"john"}
