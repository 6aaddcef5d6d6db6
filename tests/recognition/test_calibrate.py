import shlex

import numpy as np
import pytest
import soundfile
from support import pages, voices
from support.command import ggmm
from support.scenes import RATE, decide, disguised, named, said

from ggmm_stream import Gallery, Roster
from ggmm_stream.recognition.site import save_shift


def record(folder, **people):
    for name, samples in people.items():
        (folder / name).mkdir(parents=True)
        soundfile.write(folder / name / "take.wav", samples, RATE)
    return folder


def threshold(gallery, site="mic"):
    return decide(Gallery(gallery), said("john", 0, 2), site=site)[0].threshold


def test_enough_strangers_set_the_threshold_of_that_site_alone(gallery, tmp_path):
    speech = np.r_[said("cori", 0, 30), voices.samples(voices.enrolment("cori"))]
    record(tmp_path / "strangers", **{f"s{i}": disguised(speech, 0.75 + i / 25) for i in range(12)})
    record(tmp_path / "members", john=said("john", 0, 30))
    default = threshold(gallery)

    command, reset = (shlex.split(block)[1:] for block in pages.blocks("docs/calibrate.md", "Run it", "sh"))
    output = ggmm(*command, "--gallery", gallery, cwd=tmp_path).stdout
    assert "0 of 3 visits, 0.0% (0.0 to 56.1)" in output
    shift = float(output.split("is now ")[1].split()[0])
    assert threshold(gallery) == pytest.approx(default + shift, abs=0.01)
    assert shift != 0 and threshold(gallery, "gate") == default
    assert not named(decide(Gallery(gallery), said("cori", 0, 30)))

    ggmm(*command, "--gallery", gallery, cwd=tmp_path)  # it must measure from the default, not from its own result
    assert threshold(gallery) == pytest.approx(default + shift, abs=0.01)

    ggmm(*reset, "--gallery", gallery)
    assert threshold(gallery) == default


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


@pytest.mark.parametrize("shift, kept", [(-1.0, 0), (1.0, 1)])
def test_a_changed_gallery_keeps_only_a_stricter_calibration(gallery, shift, kept):
    roster = Roster(Gallery(gallery))
    save_shift(roster.gallery, "mic", shift, roster.fingerprint)
    roster.refresh()
    assert (roster.site("mic").shift, roster.notice("mic")) == (shift, "")
    roster.gallery.remove("john")
    roster.refresh()
    assert roster.site("mic").shift == kept
    assert "changed since 'mic' was calibrated" in roster.notice("mic")


@pytest.mark.parametrize("shift, kept", [(-1.5, 0), (1.5, 1.5)])
def test_of_an_earlier_releases_calibration_a_raised_threshold_stays_and_a_lowered_one_lapses(gallery, shift, kept):
    default = threshold(gallery)
    Gallery(gallery).write_calibration("mic", f'{{"shift": {shift}, "fingerprint": "{"5e" * 32}"}}'.encode())
    assert threshold(gallery) == pytest.approx(default + kept, abs=0.002)


@pytest.mark.parametrize("data", [b"", b"\xff", b"[]", b'{"shift": NaN, "fingerprint": ""}'])
def test_a_damaged_calibration_is_reported_and_the_default_applies(gallery, data):
    Gallery(gallery).write_calibration("mic", data)
    roster = Roster(Gallery(gallery))
    assert roster.site("mic").shift == 0
    assert "damaged" in roster.notice("mic")
