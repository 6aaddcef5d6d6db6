"""Always-on speaker identification with generalized Gaussian mixtures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ggmm_stream.client import Subscriber
    from ggmm_stream.client.control import Control
    from ggmm_stream.config import Config
    from ggmm_stream.errors import GgmmError
    from ggmm_stream.messages import Decision, Health, Utterance
    from ggmm_stream.recognition.identifier import Identifier
    from ggmm_stream.recognition.roster import Roster
    from ggmm_stream.recognizer import Recognizer
    from ggmm_stream.speakers.gallery import Gallery

__all__ = [
    "Config",
    "Control",
    "Decision",
    "Gallery",
    "GgmmError",
    "Health",
    "Identifier",
    "Recognizer",
    "Roster",
    "Subscriber",
    "Utterance",
]

# Loaded on first use, so that a subscriber pays for neither numba nor the audio stack.
_HOMES = {
    "Config": "config",
    "Control": "client.control",
    "Decision": "messages",
    "Gallery": "speakers.gallery",
    "GgmmError": "errors",
    "Health": "messages",
    "Identifier": "recognition.identifier",
    "Recognizer": "recognizer",
    "Roster": "recognition.roster",
    "Subscriber": "client",
    "Utterance": "messages",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
