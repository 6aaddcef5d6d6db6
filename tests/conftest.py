import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from support import installing, pages, voices
from support.programs import NO_EMBEDDER

from ggmm_stream.config import SYSTEM_CONFIG

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@contextmanager
def private_folders():
    """Keep tests away from the gallery, configuration and socket of the user, and of an installed service."""
    # A short name, because a socket's path has 107 bytes.
    with tempfile.TemporaryDirectory(prefix="ggmm-") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", folder)
        for name in ("DATA_HOME", "CONFIG_HOME", "STATE_HOME"):
            patch.setenv(f"XDG_{name}", f"{folder}/{name.lower()}")
        if SYSTEM_CONFIG.parent.exists():  # a user's file, even an empty one, hides the system's
            empty = Path(folder, "config_home/ggmm-stream/config.toml")
            empty.parent.mkdir(parents=True)
            empty.touch()
        yield


@pytest.fixture(autouse=True, scope="session")
def folders_for_shared_fixtures():
    with private_folders():
        yield


@pytest.fixture(autouse=True)
def folders_for_each_test():
    with private_folders():
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail"):
        pages.SKIPPED.append(report.longrepr[2])
        if os.environ.get("CI") and NO_EMBEDDER not in str(report.longrepr):
            report.outcome, report.longrepr = "failed", f"no test may be skipped under CI: {report.longrepr[2]}"
    return report


def pytest_collection_modifyitems(config, items):
    """The check that every block of the docs was read comes last, and only in a run of all the tests."""
    last = [item for item in items if item.get_closest_marker("after_all_others")]
    chosen = config.args_source == config.ArgsSource.ARGS or any(
        config.getoption(name, None) for name in ("keyword", "markexpr", "deselect", "ignore", "lf")
    )
    items[:] = [item for item in items if item not in last] + ([] if chosen else last)


@pytest.fixture(scope="session")
def enrolled_once(tmp_path_factory):
    from ggmm_stream.speakers.gallery import Gallery

    path = tmp_path_factory.mktemp("enrolled") / "gallery"
    for voice in voices.MEMBERS:
        Gallery(path).store(voice, [voices.samples(voices.enrolment(voice))], "new")
    return path


@pytest.fixture
def gallery(enrolled_once, tmp_path):
    """The path of a fresh gallery that holds ljspeech and john."""
    return shutil.copytree(enrolled_once, tmp_path / "gallery", symlinks=True)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """A folder with the wheels of every dependency."""
    clone = installing.make_clone(tmp_path_factory.mktemp("clone"))
    return installing.fetch_wheels(tmp_path_factory.mktemp("wheels"), clone)
