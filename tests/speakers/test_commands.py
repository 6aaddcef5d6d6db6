import json
import os
import signal
import subprocess
import sys

import pytest
import soundfile
from support import pages, voices
from support.command import COMMAND, ggmm, run
from support.galleries import contents, keep, shell, sound

from ggmm_stream.speakers.gallery import Gallery
from ggmm_stream.speakers.names import folder_of

PAGE = "docs/gallery.md"


def default_gallery(home):
    """The gallery, and the environment in which it is the default one."""
    gallery = Gallery(home / ".local/share/ggmm-stream/gallery")
    for seed, name in enumerate(("ann", *voices.MEMBERS)):
        keep(gallery, name, [sound(seed, 19.5)])
    return gallery, {"HOME": str(home), "XDG_DATA_HOME": str(home / ".local/share")}


def test_the_gallery_page(tmp_path):
    gallery, env = default_gallery(tmp_path)

    (script,) = pages.blocks(PAGE, "Format", "python")
    run(sys.executable, "-c", script, cwd=tmp_path, env=os.environ | env)
    assert (soundfile.read(tmp_path / "ann.wav", dtype="float32")[0] == sound(0, 19.5)).all()
    gallery.remove("ann")

    commands, shown = pages.blocks(PAGE, "Listing, renaming and removing")
    printed = shell(commands, tmp_path, **env).stdout
    assert printed.startswith("  19.5 s  john\n  19.5 s  ljspeech\n")
    assert printed.endswith(shown.replace("8c1f5e0a72d4b936", gallery.speaker("John Ó Briain").id))

    keep(gallery, "John Ó Briain", [sound(9)], "add")
    shown = shell(*pages.blocks(PAGE, "A person's recordings", "sh"), tmp_path, **env).stdout.splitlines()
    assert [line.split()[:4] for line in shown[1:3]] == [["1", "19.5", "s", "enrolled"], ["2", "0.1", "s", "enrolled"]]
    assert gallery.speaker("John Ó Briain").seconds == 19.5

    printed = shell(*pages.blocks(PAGE, "Copying speakers to another machine"), tmp_path, **env).stdout
    assert printed.splitlines()[1:] == ["Added John Ó Briain", "1 unchanged"]
    assert contents(Gallery(tmp_path / "door-2")) == contents(gallery)
    assert "Briain" in shell(*pages.blocks(PAGE, "Crashes and damage"), tmp_path, **env).stdout


def test_the_security_page_erases_speech_and_models(tmp_path):
    gallery, env = default_gallery(tmp_path)
    gallery.write_cache(gallery.speaker("john"), "adapted-1", b"john's model")
    shell(*pages.blocks("docs/security.md", "Erasing a voice"), tmp_path, **env)
    left = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert gallery.record("ann").pcm in left
    assert b"john" not in left
    assert (sound(2) * 32768).astype("<i2").tobytes()[:64] not in left


def test_a_damaged_speaker_is_reported_by_list_and_export(tmp_path):
    gallery, _ = default_gallery(tmp_path)
    with (gallery.path / folder_of("john") / "speech").open("r+b") as file:
        file.seek(9999)
        file.write(b"rot")
    checked = ggmm("speakers", "list", "--gallery", gallery.path, "--check", "--json", check=False)
    assert [speaker["name"] for speaker in json.loads(checked.stdout)] == ["ann", "ljspeech"]
    exported = ggmm("speakers", "export", "--gallery", gallery.path, tmp_path / "export", check=False)
    assert "2 of 3" in exported.stdout
    for result in (checked, exported):
        assert result.returncode == 1
        assert "'john' is damaged" in result.stderr


def test_an_empty_gallery_is_said_to_be_so():
    listed = ggmm("speakers", "list", "--json")
    assert json.loads(listed.stdout) == []
    assert "Nobody is enrolled" in listed.stderr


def test_a_failed_export_leaves_last_nights_backup_which_then_repairs_the_gallery(tmp_path):
    gallery, _ = default_gallery(tmp_path)
    whole, speakers = contents(gallery), ["speakers", "--gallery", gallery.path]
    ggmm(*speakers, "export", tmp_path / "backup")
    (gallery.path / folder_of("john") / "speech").write_bytes(b"cut")
    assert "left as it was" in ggmm(*speakers, "export", tmp_path / "backup", check=False).stderr

    ggmm(*speakers, "export", tmp_path / "partial", check=False)
    useless = ggmm(*speakers, "import", "--replace", tmp_path / "partial", check=False)
    assert (useless.returncode, "no sound speech for 'john'" in useless.stderr) == (1, True)
    ggmm(*speakers, "import", "--replace", tmp_path / "backup")
    assert contents(gallery) == whole


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_export_leaves_no_speech_behind(tmp_path, stop):
    gallery, _ = default_gallery(tmp_path)
    (target := tmp_path / "backups").mkdir()
    (record := gallery.path / folder_of("ljspeech") / "speech").unlink()
    os.mkfifo(record)  # the export waits here, with the others written
    export = ["speakers", "export", "--gallery", gallery.path]
    argv = ["env", "--default-signal", *COMMAND, *export, target / "all"]
    with subprocess.Popen(argv) as process, record.open("wb"):
        ggmm(*export, target / "ann", "ann")
        assert len(list(target.iterdir())) == 2  # another export leaves a running one alone
        process.send_signal(stop)
        process.wait()
    if stop == signal.SIGKILL:
        ggmm(*export, target / "ann", "ann")
    assert [path.name for path in target.iterdir()] == ["ann"]
