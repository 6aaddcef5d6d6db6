import shutil
import tempfile

import pytest
from hypothesis import settings
from support import voices

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_folders(monkeypatch):
    """Keep every test away from the user's own gallery, configuration and socket."""
    with tempfile.TemporaryDirectory(prefix="ggmm-") as folder:  # short, because a socket's path has 107 bytes
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        for name in ("DATA_HOME", "CONFIG_HOME", "CONFIG_DIRS", "STATE_HOME"):
            monkeypatch.setenv(f"XDG_{name}", f"{folder}/{name.lower()}")
        yield


@pytest.fixture(scope="session")
def enrolled_once(tmp_path_factory):
    from ggmm_stream.recognition.speech import find_speech
    from ggmm_stream.speakers.gallery import Gallery

    path = tmp_path_factory.mktemp("enrolled") / "gallery"
    for voice in voices.MEMBERS:
        Gallery(path).store(voice, [find_speech(voices.samples(voices.enrolment(voice))).samples], "new")
    return path


@pytest.fixture
def gallery(enrolled_once, tmp_path):
    """The path of a fresh gallery that holds ljspeech and john."""
    return shutil.copytree(enrolled_once, tmp_path / "gallery", symlinks=True)
