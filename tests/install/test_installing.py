"""Installs for real, into new environments, from a copy of the project."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support import installing, programs, voices
from support.command import run
from support.demo import check_demo
from support.pages import block_with, blocks

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def clone(tmp_path):
    return installing.make_clone(tmp_path / "a clone")


@pytest.fixture
def newcomer(tmp_path, wheels):
    """The environment of someone with an empty home, a bare Python and the system's programs."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    path = f"{tmp_path}/bin:{tmp_path}/.local/bin:/usr/bin:/bin"
    folders = {name: value for name, value in os.environ.items() if name.startswith("XDG_")}
    return {"HOME": str(tmp_path), "PATH": path, **folders, **installing.pip_settings(wheels)}


def test_the_readmes_commands_run_the_demo_and_the_tests(clone, newcomer):
    programs.require("make")
    newcomer["PYTEST_ADDOPTS"] = "-k test_the_version_is_shown"  # all of them would include this one
    output = run("sh", "-ec", block_with("README.md", "make demo"), cwd=clone, env=newcomer).stdout
    check_demo(output)
    assert "1 passed" in output
    assert not run("git", "status", "--porcelain", cwd=clone).stdout


def test_a_wheel_and_a_git_url_work_without_the_checkout(tmp_path, newcomer):
    clone = installing.make_clone(tmp_path / "clone")
    uninstall = "~/.local/opt/ggmm-stream/bin/pip uninstall --yes ggmm-stream\n"

    def follow(heading, first=""):
        run("sh", "-ec", first + "".join(blocks("docs/install.md", heading, "sh")), cwd=clone, env=newcomer)

    def ggmm(*args):
        """Runs while the clone is out of reach."""
        away = shutil.move(clone, tmp_path / "away")
        output = run(tmp_path / ".local/bin/ggmm-stream", *args, cwd="/", env=newcomer).stdout
        shutil.move(away, clone)
        return output

    follow("For yourself")
    follow("From a wheel", first=uninstall)
    packed = set(zipfile.ZipFile(next(clone.glob("dist/*.whl"))).namelist())
    tracked = run("git", "ls-files", "ggmm_stream", "models", cwd=clone).stdout.splitlines()
    assert {f"ggmm_stream/{name.removeprefix('ggmm_stream/')}" for name in tracked} <= packed
    check_demo(ggmm("demo"))

    follow("From git", first=uninstall)
    package = next(tmp_path.glob(".local/opt/ggmm-stream/lib/*/site-packages/ggmm_stream"))
    assert all((package.parent / name).exists() for name in packed if name.startswith("ggmm_stream/"))
    ggmm("enroll", "ann", package / "demo/ljspeech-enrolment.opus")
    assert '"speaker": "ann"' in ggmm("identify", "--json", voices.speech("ljspeech"))
