"""What a test may need from the machine. Without it the test is skipped, except under CI, where it fails."""

import ctypes.util
import os
import shutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

NO_EMBEDDER = "needs GGMM_TEST_EMBEDDER to name a CAM++ model"


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require(*programs):
    for program in programs:
        need(shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin"), program)


def require_portaudio():
    need(ctypes.util.find_library("portaudio"), "PortAudio")


def require_root():
    need(os.geteuid() == 0, "root")


def pytorch():
    need(find_spec("torch"), "PyTorch, from the train extra")
    return import_module("torch")


def embedder():
    """A CAM++ speaker-embedding model in sherpa-onnx's format. CI does without only if told "none"."""
    name = os.environ.get("GGMM_TEST_EMBEDDER", "")
    if name == "none":
        pytest.skip(NO_EMBEDDER)
    need(Path(name).is_file(), NO_EMBEDDER.removeprefix("needs "))
    return Path(name)
