"""Finds the recordings in a folder of people."""

import logging
import os
from pathlib import Path

from ggmm_stream.audio import decoding
from ggmm_stream.errors import GgmmError
from ggmm_stream.text import printable

# A file with one of these endings is meant as a recording, so it is an error if it cannot be read.
RECORDINGS = (
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".webm", ".wma", ".aif", ".aiff", ".amr"),
    *(".3gp", ".caf", ".au", ".mp4", ".mov", ".mkv", ".gsm", ".ul", ".al", ".sln", ".g722"),
)
NOTES = (".txt", ".md", ".json", ".csv", ".tsv", ".pdf", ".jpg", ".jpeg", ".png", ".ini", ".db")
SYSTEM_FOLDERS = ("__macosx", "@eadir", "$recycle.bin", "#recycle", "lost+found", "system volume information")

log = logging.getLogger(__name__)


def folder_tree(folder: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """List `folder/<name>/<recordings>` at any depth, in order."""
    try:
        people = sorted(path for path in Path(folder).iterdir() if path.is_dir() and not _is_hidden(path.name))
    except OSError as error:
        raise GgmmError(f"cannot read {os.fspath(folder)!r}: {error.strerror}; give a folder") from error
    if not people:
        raise GgmmError(f"{os.fspath(folder)!r} has no subfolders; lay it out as <name>/<recordings>")
    return {person.name: _recordings(person) for person in people}


def _recordings(person: Path) -> list[Path]:
    files = sorted(path for path in person.rglob("*") if not path.is_dir() and path.suffix.lower() not in NOTES)
    files = [path for path in files if not any(map(_is_hidden, path.relative_to(person).parts))]
    if others := [path for path in files if path.suffix.lower() not in RECORDINGS and not _gives_sound(path)]:
        names = ", ".join(repr(str(path.relative_to(person))) for path in others)
        log.warning("%s: passed over what is not audio that can be read: %s", printable(str(person)), names)
    return sorted(set(files) - set(others))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FOLDERS


def _gives_sound(path: Path) -> bool:
    try:
        return path.is_file() and len(next(decoding.blocks(path))) > 0
    except GgmmError:
        return False
