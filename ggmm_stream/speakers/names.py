"""What may be a speaker's name, and the folder that stands for it."""

import base64
import unicodedata

from ggmm_stream.errors import GgmmError

MAX_NAME_BYTES = 150  # of UTF-8; its folder's name must fit in 255
SPEAKER_PREFIX, IGNORED_PREFIX = "speaker-", "ignored-"

_UNPRINTABLE = {"Cc", "Cf", "Zl", "Zp"}
_SPELLING_MARKS = "\u180e\u200c\u200d"  # invisible, but Mongolian, Persian and Indic names need them


def clean_name(typed: str) -> str:
    """Return the one spelling under which a name is kept, however it was typed."""
    try:
        text = typed.encode("utf-8", "surrogateescape").decode("utf-8-sig")
    except UnicodeError:
        raise GgmmError(f"the name {typed[:40]!a} is not UTF-8; type it in a UTF-8 terminal") from None
    name = unicodedata.normalize("NFC", text.strip())
    if len(name.encode()) > MAX_NAME_BYTES:
        raise GgmmError(f"the name {name[:20]!r}... is longer than {MAX_NAME_BYTES} bytes; shorten it")
    for character in name:
        if unicodedata.category(character) in _UNPRINTABLE and character not in _SPELLING_MARKS:
            raise GgmmError(f"the name {name!r} holds the unprintable character U+{ord(character):04X}; leave it out")
    if not name.strip(_SPELLING_MARKS + " "):
        raise GgmmError("the name is empty; give one")
    return " ".join(name.split())


def folder_of(name: str, prefix: str = SPEAKER_PREFIX) -> str:
    """Base32 cannot collide or leave the gallery, and still tells whose a damaged folder is."""
    return prefix + base64.b32encode(name.encode()).decode().rstrip("=").lower()


def name_of(folder: str, prefix: str = SPEAKER_PREFIX) -> str | None:
    """Undo `folder_of`, or return None for a folder that it cannot have named."""
    code = folder.removeprefix(prefix)
    try:
        name = clean_name(base64.b32decode(code + "=" * (-len(code) % 8), casefold=True).decode())
    except (ValueError, GgmmError):
        return None
    return name if folder_of(name, prefix) == folder else None
