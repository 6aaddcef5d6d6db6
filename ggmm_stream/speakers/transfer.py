"""Moving speakers between galleries in one file; docs/gallery.md gives its format.

The file holds no paths, no compression and no models, so an untrusted one has little to work with.
"""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal

from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers.gallery import MAX_SPEAKERS, Gallery
from ggmm_stream.speakers.names import clean_name
from ggmm_stream.speakers.record import Damaged, Record, json_line, read_json_line

FORMAT = 1
_MAGIC = b"ggmm-stream speakers\n"
_SCRATCH_PREFIX, _UNFINISHED = ".export-", "export"

Policy = Literal["new", "replace", "mirror"]


@dataclass(frozen=True)
class Changes:
    added: list[str]
    replaced: list[str]
    removed: list[str]
    unchanged: list[str]
    lacking: list[str]  # damaged where the export was made, and not sound here either


def export_speakers(gallery: Gallery, out: IO[bytes], names: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """Write the named speakers, or everyone. Return who was written, and a line for each damaged one."""
    if not gallery.exists():  # a mistyped path must not empty the mirrors
        raise GgmmError(f"there is no gallery at {gallery.path}; check --gallery")
    chosen = sorted(set(map(gallery.enrolled_name, names))) or gallery.names()
    written, problems, seal = [], [], hashlib.sha256()

    def write(data: bytes) -> None:
        out.write(data)
        seal.update(data)

    write(_MAGIC + json_line(format=FORMAT, everyone=not names))
    for name in chosen:
        try:
            write(json_line(name=name, speech=True) + bytes(gallery.record(name)))
            written.append(name)
        except GgmmError as error:
            if name in gallery:  # listed without speech, so that a mirror keeps its own sound copy
                write(json_line(name=name, speech=False))
                problems.append(str(error))
    out.write(json_line(end=True) + seal.hexdigest().encode())
    return written, problems


@contextmanager
def export_file(path: Path) -> Iterator[IO[bytes]]:
    """Give a private file that appears at `path` only once it is complete."""
    try:
        if path.exists() and not _is_replaceable(path):
            raise GgmmError(f"{str(path)!r} exists and is not an earlier export; choose another name")
        _clear_abandoned(path.parent)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=_SCRATCH_PREFIX) as scratch:
            unfinished = Path(scratch, _UNFINISHED)
            with open(unfinished, "wb", opener=partial(os.open, mode=0o600)) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield file
                file.flush()
                os.fsync(file.fileno())
                unfinished.replace(path)
    except OSError as error:
        raise GgmmError(f"cannot write {str(path)!r}: {error.strerror}; choose another place") from error


def _clear_abandoned(folder: Path) -> None:
    """Erase the speech that killed exports left. One that is running holds a lock on its file."""
    for unfinished in folder.glob(f"{_SCRATCH_PREFIX}*/{_UNFINISHED}"):
        with suppress(OSError):
            if not unfinished.parent.is_symlink() and _is_replaceable(unfinished) and unfinished.stat().st_size:
                with unfinished.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    unfinished.unlink()
                unfinished.parent.rmdir()


def import_speakers(gallery: Gallery, source: IO[bytes], policy: Policy = "new") -> Changes:
    """Check the whole of an export, and only then change the gallery."""
    try:
        with tempfile.TemporaryFile() as spool:
            first_pass = _Export(source, copy=None if source.seekable() else spool)
            changes = _plan(gallery, first_pass, policy)
            for name in changes.removed:
                gallery.remove(name)
            wanted, again = {*changes.added, *changes.replaced}, source if source.seekable() else spool
            again.seek(0)
            for name, record in _Export(again):
                if record and name in wanted:
                    gallery.store_record(name, record, "new" if policy == "new" else "replace")
    except Damaged as error:
        raise GgmmError(f"the export is damaged ({error}); export and copy it again") from error
    except OSError as error:
        raise GgmmError(f"cannot read the export: {error.strerror}; copy it here and try again") from error
    return changes


def _plan(gallery: Gallery, export: "_Export", policy: Policy) -> Changes:
    if policy == "mirror" and not export.everyone:
        raise GgmmError("this export holds only chosen speakers, so --mirror would remove the rest; export everyone")
    present = set(gallery.names())
    offered = {name: record and record.header.sha256 for name, record in export}
    sound = [name for name, revision in offered.items() if revision]
    differing = {name for name in sound if name in present and offered[name] != _revision(gallery, name)}
    lacking = [name for name, revision in offered.items() if not (revision or _revision(gallery, name))]
    changes = Changes(
        added=[name for name in sound if name not in present],
        replaced=sorted(differing),
        removed=sorted(present - offered.keys()) if policy == "mirror" else [],
        unchanged=sorted(present & offered.keys() - differing - set(lacking)),
        lacking=lacking,
    )
    if differing and policy == "new":
        others = f" (as are {len(differing) - 1} more)" if len(differing) > 1 else ""
        raise GgmmError(
            f"{changes.replaced[0]!r} is already enrolled here with other speech{others}; "
            "use --replace to take the export's, or rename them first"
        )
    if len(present) + len(changes.added) - len(changes.removed) > MAX_SPEAKERS:
        raise GgmmError(f"the gallery would hold more than {MAX_SPEAKERS:,} speakers; remove some first")
    return changes


def _revision(gallery: Gallery, name: str) -> str | None:
    with suppress(GgmmError):
        return gallery.record(name).header.sha256
    return None


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) in (_MAGIC, b"")


class _Export:
    """Reads an export once, one speaker at a time, and raises Damaged at the first thing wrong."""

    def __init__(self, file: IO[bytes], copy: IO[bytes] | None = None) -> None:
        self._file, self._copy, self._seal = file, copy, hashlib.sha256()
        if self.read(len(_MAGIC)) != _MAGIC:
            raise GgmmError("that is not an export of speakers; make one with `ggmm-stream speakers export`")
        match read_json_line(self):
            case {"format": int(found)} if found > FORMAT:
                raise GgmmError(f"the export has format {found}, newer than {FORMAT}; upgrade ggmm-stream")
            case {"format": found, "everyone": bool(everyone)} if found == FORMAT:
                self.everyone = everyone
            case _:
                raise Damaged("a header is invalid")

    def __iter__(self) -> Iterator[tuple[str, Record | None]]:
        seen: set[str] = set()
        while True:
            seal = self._seal.hexdigest().encode()
            match read_json_line(self):
                case {"name": str(name), "speech": bool(speech)} if name not in seen and len(seen) < MAX_SPEAKERS:
                    if name != clean_name(name):
                        raise Damaged(f"{name[:40]!r} is not a name")
                    seen.add(name)
                    yield name, Record.read(self) if speech else None
                case {"end": True}:
                    if self.read(len(seal) + 1) != seal:
                        raise Damaged("it fails its checksum")
                    return
                case _:
                    raise Damaged("a header is invalid, repeated or one too many")

    def read(self, size: int, /) -> bytes:
        return self._noted(self._file.read(size))

    def readline(self, size: int, /) -> bytes:
        return self._noted(self._file.readline(size))

    def _noted(self, data: bytes) -> bytes:
        self._seal.update(data)
        if self._copy:
            self._copy.write(data)
        return data
