"""A copy of the project as a newcomer gets it, and the wheels to install it from."""

import shutil
import sys

from support import programs
from support.command import run
from support.pages import ROOT


def make_clone(path):
    """The work tree, with its uncommitted changes, as a repository of its own."""
    programs.require("git")
    programs.need((ROOT / ".git").exists(), "a git checkout")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], [*author, "commit", "--message", "Copy"]):
        run("git", *words, cwd=path)
    return path


def fetch_wheels(path, clone):
    """Download once what every installation needs."""
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", path, f"{clone}[dev]", "setuptools")
    next(path.glob("ggmm_stream-*.whl")).unlink()
    return path


def pip_settings(wheels):
    """No network, and none of the minute that compiling the dependencies to bytecode takes."""
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_COMPILE": "0", "PIP_NO_CACHE_DIR": "1"}
