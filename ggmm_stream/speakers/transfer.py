"""Moving speakers between galleries in one file; docs/gallery.md gives its format.

The file holds no paths, no compression and no models, so an untrusted one has little to work with.
"""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Literal

from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers.gallery import MAX_SPEAKERS, Gallery
from ggmm_stream.speakers.names import clean_name
from ggmm_stream.speakers.record import Damaged, Record, Recording, json_line, read_json_line

FORMAT = 2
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
            changes, old_names = _plan(gallery, first_pass, policy)
            renamed = {name: _sound_record(gallery, old) for name, old in old_names.items()}
            for name in set(changes.removed) - set(old_names.values()):
                gallery.remove(name)
            wanted, again = {*changes.added, *changes.replaced}, source if source.seekable() else spool
            again.seek(0)
            for name, record in _Export(again):
                if record and name in wanted:
                    gallery.change(name, partial(_merged, record, first_pass.has_ids, renamed.get(name)))
            for name in set(changes.removed) & set(old_names.values()):
                gallery.remove(name)
    except Damaged as error:
        raise GgmmError(f"the export is damaged ({error}); export and copy it again") from error
    except OSError as error:
        raise GgmmError(f"cannot read the export: {error.strerror}; copy it here and try again") from error
    return changes


def _plan(gallery: Gallery, export: "_Export", policy: Policy) -> tuple[Changes, dict[str, str]]:
    """Return the changes, and for each person who was renamed at the export's end, the name that they have here."""
    if policy == "mirror" and not export.everyone:
        raise GgmmError("this export holds only chosen speakers, so --mirror would remove the rest; export everyone")
    present, ids_here = set(gallery.names()), {speaker.name: speaker.id for speaker in gallery.speakers()[0]}
    offered: dict[str, str | None] = {}  # each name's id, if its speech is sound
    differing, lacking = set(), []
    for name, record in export:
        offered[name], own = record.header.id if record else None, _sound_record(gallery, name)
        if name in gallery.ignored:
            raise GgmmError(f"{name!r} is the label of an ignored voice here; remove that first")
        if record and name in present and _merged(record, export.has_ids, None, own) != own:
            differing.add(name)
        lacking += [] if record or own else [name]
    moved = {id_here: name for name, id_here in ids_here.items() if offered.get(name) != id_here}
    old_names = {name: moved[offered_id] for name, offered_id in offered.items() if offered_id in moved}
    gone = present - offered.keys()
    changes = Changes(
        added=[name for name in offered if offered[name] and name not in present],
        replaced=sorted(differing),
        removed=sorted(gone if policy == "mirror" else gone & set(old_names.values())),
        unchanged=sorted(present & offered.keys() - differing - set(lacking)),
        lacking=lacking,
    )
    if differing and policy == "new":
        others = f" (as are {len(differing) - 1} more)" if len(differing) > 1 else ""
        raise GgmmError(
            f"{changes.replaced[0]!r} is already enrolled here with other speech{others}; "
            "use --replace to take the export's, or rename them first"
        )
    if old_names and policy == "new":
        name, old = min(old_names.items())
        raise GgmmError(f"{name!r} is already enrolled here as {old!r}; use --replace to take the export's name")
    if len(present) + len(changes.added) - len(changes.removed) > MAX_SPEAKERS:
        raise GgmmError(f"the gallery would hold more than {MAX_SPEAKERS:,} speakers; remove some first")
    return changes, old_names


def _merged(offered: Record, has_id: bool, renamed: Record | None, namesake: Record | None) -> Record:
    """Return the export's record, with the speech that was confirmed here if it is of the same person."""
    own = renamed or namesake
    if own and own.header.id != offered.header.id:
        if {a.tobytes() for a in own.enrolled()}.isdisjoint(b.tobytes() for b in offered.enrolled()):
            own = None  # someone else under the same name
        elif not has_id:  # the id derived from a record of format 1 changes with its speech
            offered = offered.with_id(own.header.id)
    local = [each for each in own.recordings() if each.origin.confirmed and not each.origin.imported] if own else []
    known = {each.samples.tobytes() for each in local}
    theirs = [
        Recording(samples, replace(origin, imported=origin.confirmed))
        for samples, origin in offered.recordings()
        if not (origin.confirmed and samples.tobytes() in known)
    ]
    return offered.holding(theirs + local)


def _sound_record(gallery: Gallery, name: str) -> Record | None:
    with suppress(GgmmError):
        return gallery.record(name)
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
            case {"format": int(found), "everyone": bool(everyone)} if found >= 1:
                self.everyone, self.has_ids = everyone, found > 1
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
