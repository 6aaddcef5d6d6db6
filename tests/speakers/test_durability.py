"""Crashes, full disks, rival writers and other users."""

import itertools
import os
import shlex
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest
from support import programs
from support.command import COMMAND, run
from support.crashing import die_at_system_call, exit_code, started
from support.galleries import contents, keep, sound

from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers.gallery import Gallery
from ggmm_stream.speakers.names import folder_of
from ggmm_stream.speakers.transfer import export_file, export_speakers

SERVICE, OTHER = 61001, 61002  # user ids

CHANGES = {
    "new": lambda gallery: keep(gallery, "bob", [sound(2)]),
    "add": lambda gallery: keep(gallery, "ann", [sound(2)], "add"),
    "replace": lambda gallery: keep(gallery, "ann", [sound(2)], "replace"),
    "rename": lambda gallery: gallery.rename("ann", "bob"),
    "remove": lambda gallery: gallery.remove("ann"),
}


@pytest.mark.parametrize(("change", "existing"), [*((change, True) for change in CHANGES), ("new", False)])
def test_a_kill_at_any_moment_leaves_the_old_state_or_the_new(tmp_path, change, existing):
    def fresh():
        shutil.rmtree(tmp_path / "gallery", ignore_errors=True)
        gallery = Gallery(tmp_path / "gallery")
        if existing:
            gallery.write_cache(keep(gallery, "ann", [sound(1)]), "adapted-1", b"model")
        return gallery

    gallery = fresh()
    before = contents(gallery)
    CHANGES[change](gallery)
    after, outcomes = contents(gallery), []
    for number in itertools.count():
        gallery = fresh()
        stamp = gallery.stamp()
        if (code := exit_code(started(die_at_system_call, number, CHANGES[change], gallery))) == 0:
            break
        assert code == -signal.SIGKILL
        outcomes.append(contents(gallery))
        assert outcomes[-1] == before or (outcomes[-1] == after and gallery.stamp() != stamp)
        keep(gallery, "carol", [sound(3)])
        assert not list(gallery.path.rglob(".*"))
    assert before in outcomes
    assert after in outcomes


def test_enrolments_at_once_lose_nothing_and_readers_see_no_damage(tmp_path):
    gallery = Gallery(tmp_path / "new" / "gallery")

    def enrol(worker):
        for turn in range(10):
            keep(gallery, "shared", [sound(10 * worker + turn)], "add")
            keep(gallery, f"brief {worker}", [sound(turn)])
            gallery.remove(f"brief {worker}")
        keep(gallery, f"own {worker}", [sound(worker)])

    workers = [started(enrol, worker) for worker in range(4)]
    while any(worker.is_alive() for worker in workers):
        assert gallery.speakers()[1] == []
    assert [exit_code(worker) for worker in workers] == [0] * 4
    found = contents(gallery)
    assert sorted(found.pop("shared")) == sorted(sound(seed).tobytes() for seed in range(40))
    assert found == {f"own {worker}": [sound(worker).tobytes()] for worker in range(4)}


def test_a_full_disk_loses_nothing_and_still_allows_removal(tmp_path):
    programs.require_root()
    programs.require("unshare")
    gallery, larger = Gallery(tmp_path / "before"), Gallery(tmp_path / "larger")
    keep(gallery, "ann", [sound(1)])
    keep(gallery, "bob", [sound(2)])
    keep(larger, "ann", [sound(3, 20)])
    with export_file(tmp_path / "larger.speakers") as file:
        export_speakers(larger, file)
    speakers = shlex.join([*COMMAND, "speakers", "--gallery", "disk/gallery"])
    script = f"""
        mkdir disk && mount -t tmpfs -o size=200k tmpfs disk && cp -r before disk/gallery || exit 1
        {speakers} import --replace larger.speakers && exit 1
        cat /dev/zero > disk/filler
        {speakers} remove bob && cp -r disk/gallery after
    """
    result = run("unshare", "--mount", "sh", "-c", script, cwd=tmp_path)
    assert f"cannot write to the gallery {tmp_path}/disk/gallery: No space left" in result.stderr
    assert contents(Gallery(tmp_path / "after")) == {"ann": [sound(1).tobytes()]}
    assert not list((tmp_path / "after").rglob(".*"))


def fill(gallery):
    keep(gallery, "ann", [sound(1)])
    gallery.write_cache(keep(gallery, "ann", [sound(2)], "add"), "adapted-1", b"model")
    gallery.write_calibration("mic", b"calibration")


def test_everything_is_private_whatever_the_umask(tmp_path):
    previous = os.umask(0)
    try:
        (tmp_path / "gallery").mkdir()
        fill(gallery := Gallery(tmp_path / "gallery"))
        with export_file(tmp_path / "export") as file:
            export_speakers(gallery, file)
    finally:
        os.umask(previous)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_what_root_enrols_belongs_to_the_service_and_to_nobody_else():
    programs.require_root()

    def as_service():
        os.setuid(SERVICE)
        assert gallery.read_cache(gallery.speaker("ann"), "adapted-1") == b"model"
        assert gallery.read_calibration("mic") == b"calibration"
        keep(gallery, "ann", [sound(3)], "add")
        (gallery.path / folder_of("ann")).chmod(0o500)
        gallery.write_cache(gallery.speaker("ann"), "adapted-1", b"read-only, and no error")

    def as_other():
        os.setuid(OTHER)
        with pytest.raises(GgmmError, match="Permission denied; run as its owner"):
            gallery.speakers()

    with tempfile.TemporaryDirectory() as state:
        os.chown(state, SERVICE, SERVICE)
        Path(state).chmod(0o755)
        fill(gallery := Gallery(Path(state, "deeper", "gallery")))
        assert {(path.stat().st_uid, path.stat().st_gid) for path in Path(state).rglob("*")} == {(SERVICE, SERVICE)}
        assert exit_code(started(as_service)) == exit_code(started(as_other)) == 0


def test_a_link_in_the_gallery_does_not_redirect_a_write(tmp_path):
    gallery, elsewhere = Gallery(tmp_path / "gallery"), tmp_path / "elsewhere"
    keep(gallery, "ann", [sound(1)])
    elsewhere.mkdir()
    (elsewhere / "precious.cache").touch()
    for name in (folder_of("bob"), ".scratch-file", ".scratch-folder"):
        (gallery.path / name).symlink_to(elsewhere)
    with pytest.raises(GgmmError, match="cannot write"):
        keep(gallery, "bob", [sound(2)], "replace")
    gallery.remove("bob")
    assert [path.name for path in elsewhere.iterdir()] == ["precious.cache"]
