"""What users stored with any release opens whole. Never regenerate these folders: it is their very bytes that count."""

import io
import itertools
import json
import shlex
import shutil
import signal
from hashlib import sha256
from pathlib import Path

import pytest
from support import programs
from support.command import COMMAND, run
from support.crashing import die_at_system_call, exit_code, started
from support.galleries import contents, files, keep, sound

from ggmm_stream import Gallery, Roster
from ggmm_stream.config import load_config
from ggmm_stream.recognition.site import SiteCalibration
from ggmm_stream.speakers.record import Origin, Recording
from ggmm_stream.speakers.transfer import import_speakers

FORMAT_1, FORMAT_2 = (Path(__file__).parent / name for name in ("format-1", "format-2"))
ZOE = "Zoë 李"


def opened(stored, folder):
    """Return a copy of the stored gallery, and a new one into which the stored export was imported."""
    gallery, imported = Gallery(shutil.copytree(stored / "gallery", folder / "gallery")), Gallery(folder / "imported")
    with (stored / "export.speakers").open("rb") as file:
        import_speakers(imported, file)
    return gallery, imported


def test_format_1_opens_whole_and_reading_leaves_it_as_it_is(tmp_path):
    gallery, imported = opened(FORMAT_1, tmp_path)
    for each in (gallery, imported):
        (zoe,), problems = each.speakers(verify=True)
        assert (zoe.name, zoe.seconds, zoe.id, problems) == (ZOE, 6.0, zoe.revision[:16], [])
        recordings = each.recordings(zoe)
        assert [len(samples) for samples in recordings] == [64_000, 32_000]
        assert [round(float(samples.std()), 4) for samples in recordings] == [0.0631, 0.0416]
    roster = Roster(gallery)
    assert (roster.names, roster.site("door").shift, roster.site("mic").shift) == ((ZOE,), 1.25, 0)  # mic's was lowered
    assert json.loads((gallery.path / "gallery.json").read_text()) == {"format": 1}

    config = load_config(FORMAT_1 / "config.toml")
    assert (config.inputs, config.publish) == (("mic",), ("ipc:///run/ggmm-stream/pub.sock",))


def test_format_2_opens_whole(tmp_path):
    gallery, imported = opened(FORMAT_2, tmp_path)
    for each in (gallery, imported):
        assert contents(each) == {ZOE: [sound(1).tobytes(), sound(2, 0.05).tobytes()]}
        header = each.record(ZOE).header
        assert header.id == "0123456789abcdef"
        assert [(str(o.date), o.input, o.confirmed) for o in header.origins] == [
            ("2027-01-04 09:30:00+00:00", None, False),
            ("2027-01-04 09:30:00+00:00", "door", True),
        ]
    assert contents(gallery.ignored) == {"prompt": [sound(3, 0.05).tobytes()]}
    assert SiteCalibration.load(gallery, "door", "a later model").shift == 0.75


def test_format_1_works_on_a_read_only_disk(tmp_path):
    programs.require_root()
    programs.require("unshare")
    gallery, _ = opened(FORMAT_1, tmp_path)
    before, voice = files(gallery.path), Path(__file__).parents[1] / "voices/john-speech.opus"
    identify = shlex.join([*COMMAND, "identify", "--gallery", "gallery", "--whole", "--scores", "--json", str(voice)])
    script = f"mount --bind -o ro gallery gallery && ! touch gallery/x && {identify}"
    assert list(json.loads(run("unshare", "--mount", "sh", "-c", script, cwd=tmp_path).stdout)["scores"]) == [ZOE]
    assert files(gallery.path) == before


@pytest.mark.parametrize(
    "change",
    [lambda gallery: keep(gallery, ZOE, [sound(1)], "add"), lambda gallery: gallery.rename(ZOE, "zoe")],
    ids=["add", "rename"],
)
def test_a_kill_at_any_moment_of_the_migration_loses_nothing(tmp_path, change):
    def state():
        (zoe,), problems = gallery.speakers(verify=True)
        speech = [samples.tobytes() for samples in gallery.recordings(zoe)[:2]]
        return zoe.id, speech, problems, gallery.read_calibration("door")

    gallery, formats = Gallery(FORMAT_1 / "gallery"), set()
    before = state()
    for number in itertools.count():
        gallery = Gallery(shutil.copytree(FORMAT_1 / "gallery", tmp_path / str(number)))
        code = exit_code(started(die_at_system_call, number, change, gallery))
        assert state() == before
        formats.add(json.loads((gallery.path / "gallery.json").read_text())["format"])
        if code != -signal.SIGKILL:
            break
    assert (code, formats) == (0, {1, 2})


def test_a_later_export_of_format_1_changes_no_id_and_erases_nothing_confirmed(tmp_path):
    master, door = opened(FORMAT_1, tmp_path)
    first_id, confirmed = door.speaker(ZOE).id, Recording(sound(5), Origin.now("door", confirmed=True))
    door.change(ZOE, lambda record: record.followed_by([confirmed]))
    record = master.record(ZOE).followed_by([Recording(sound(6), Origin())])
    header = json.dumps({"lengths": record.header.lengths, "sha256": record.header.sha256}).encode()
    body = b'ggmm-stream speakers\n{"format": 1, "everyone": true}\n'
    body += json.dumps({"name": ZOE, "speech": True}).encode() + b"\n" + header + b"\n" + record.pcm
    import_speakers(door, io.BytesIO(body + b'{"end": true}\n' + sha256(body).hexdigest().encode()), "mirror")
    stored = door.record(ZOE)
    assert (stored.header.id, len(stored.enrolled()), len(stored.confirmed())) == (first_id, 3, 1)
