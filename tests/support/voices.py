"""Three synthetic voices. The `gallery` fixture enrols the members; cori is the stranger."""

from functools import cache
from pathlib import Path

from support.pages import ROOT

VOICES = ("ljspeech", "john", "cori")
MEMBERS = VOICES[:2]


def enrolment(voice):
    """About 20 s of speech. The members' recordings are the demo's."""
    return ROOT / ("ggmm_stream/demo" if voice in MEMBERS else "tests/voices") / f"{voice}-enrolment.opus"


def speech(voice):
    """About 30 s of other sentences."""
    return ROOT / "tests/voices" / f"{voice}-speech.opus"


@cache
def _read(path):
    from ggmm_stream.audio import decoding

    return decoding.read(path)


def samples(path):
    """A recording as 16 kHz float32, the caller's to change."""
    return _read(Path(path)).copy()
