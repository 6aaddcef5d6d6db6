"""The folder of enrolled speakers; docs/gallery.md gives its format.

Every change takes effect by one rename in the gallery's top folder. So readers need no lock,
a crash leaves the old state or the new, and that folder's timestamp tells of every change.
"""

import difflib
import hashlib
import json
import logging
import os
import secrets
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Literal

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.audio.mixing import mono_floats
from ggmm_stream.config import load_config
from ggmm_stream.errors import GgmmError
from ggmm_stream.speakers.folder import Folder
from ggmm_stream.speakers.names import IGNORED_PREFIX, SPEAKER_PREFIX, clean_name, folder_of, name_of
from ggmm_stream.speakers.record import Damaged, Header, Record, json_line

FORMAT = 2
MAX_SPEAKERS = 20_000
MIN_SECONDS = 5  # of enrolled speech

Mode = Literal["new", "add", "replace"]

_MARKER = "gallery.json"
_SPEECH = "speech"
_SCRATCH_FILE, _SCRATCH_FOLDER = ".scratch-file", ".scratch-folder"

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Speaker:
    name: str
    revision: str  # changes whenever the speech does
    seconds: float
    id: str  # stays with the person, whatever becomes of their name and speech
    ignored: bool = False


class Gallery:
    """Enrolled speakers on disk. A missing folder is an empty gallery, and only writing creates it."""

    _prefix = SPEAKER_PREFIX

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()  # or a change of directory would empty it

    def __contains__(self, name: str) -> bool:
        with self._explained("read"):
            return self.exists() and (self.path / self._folder(name)).exists()

    @cached_property
    def ignored(self) -> "Gallery":
        """The voices that are never named. They lie in the same folder, and are handled in the same way."""
        return _IgnoredVoices(self.path)

    def exists(self) -> bool:
        """Say whether anything was ever stored here, and refuse a folder that is not a gallery of our format."""
        marker = self.path / _MARKER
        with self._explained("read"):
            if marker.exists():
                _format_of(marker)
                return True
            with suppress(FileNotFoundError):
                others = [e for e in self.path.iterdir() if not e.name.startswith(".") and e.name != "lost+found"]
                if others and not marker.exists():  # another process may have started it just now
                    raise GgmmError(f"{self.path} holds other files and no {_MARKER}; choose a new or empty folder")
        return False

    def stamp(self) -> Hashable:
        """Return a value that changes whenever a speaker, a calibration or the format does."""
        try:
            folder = self.path.stat()
        except OSError as error:
            return error.errno
        marker = None
        with suppress(OSError):  # damage done in place does not show in the folder
            marker = (self.path / _MARKER).stat().st_ctime_ns
        return folder.st_ino, folder.st_mtime_ns, folder.st_ctime_ns, marker

    def names(self) -> list[str]:
        """Return everyone's name, damaged or not."""
        return sorted(filter(None, (name_of(folder, self._prefix) for folder in self._folders())))

    def enrolled_name(self, typed: str) -> str:
        """Return the kept spelling of a name, which must be enrolled."""
        name = clean_name(typed)
        if name in self:
            return name
        known = {other.casefold(): other for other in self.names()}
        close = difflib.get_close_matches(name.casefold(), known, n=1)
        hint = f"did you mean {known[close[0]]!r}?" if close else "`ggmm-stream speakers list` shows who is"
        raise GgmmError(f"{name!r} is not enrolled in {self.path}; {hint}")

    def speakers(self, *, verify: bool = False) -> tuple[list[Speaker], list[str]]:
        """Return the sound speakers by name, and a line for each damaged one. Only `verify` reads the speech."""
        speakers, problems = [], []
        for folder in self._folders():
            try:
                if (name := name_of(folder, self._prefix)) is None:
                    raise GgmmError(f"{folder!r} in {self.path} stands for no name; move it out of the gallery")
                if verify:
                    self.record(name)
                speakers.append(self.speaker(name))
            except GgmmError as error:
                if (self.path / folder).exists():  # or else it was removed just now
                    problems.append(str(error))
        return sorted(speakers, key=lambda speaker: speaker.name), sorted(problems)

    def speaker(self, name: str) -> Speaker:
        with self._speech(name) as file:
            header = Header.read(file)
            if os.fstat(file.fileno()).st_size != file.tell() + header.sample_bytes:
                raise Damaged("the speech has the wrong length")
        return self._described(name, header)

    def record(self, name: str) -> Record:
        with self._speech(name) as file:
            return Record.read(file)

    def record_of(self, speaker: Speaker) -> Record:
        record = self.record(speaker.name)
        if record.header.sha256 != speaker.revision:
            raise GgmmError(f"{speaker.name!r} was enrolled again just now; try again")
        return record

    def recordings(self, speaker: Speaker) -> list[np.ndarray]:
        """Return the speaker's speech as 16 kHz float32, oldest first."""
        return [recording.samples for recording in self.record_of(speaker).recordings()]

    def store(self, name: str, recordings: Sequence[np.ndarray], mode: Mode = "new") -> Speaker:
        """Enrol mono 16 kHz recordings, with the checks of `enroll`. If they are refused, nothing changes."""
        from ggmm_stream.enrolment.enroller import Enroller  # it builds on this module, and brings numba

        labelled = [(f"recording {number}", [mono_floats(samples)]) for number, samples in enumerate(recordings, 1)]
        enroller = Enroller(replace(load_config(), gallery=self.path), mode, log.warning)
        return enroller.enrol_recordings(name, labelled).speaker

    def store_record(self, name: str, record: Record, mode: Mode = "new") -> Speaker:
        """Write speech that an Enroller has checked, here or where it was exported."""
        name = clean_name(name)
        with self._changing() as top:
            if name not in self:
                self._create(top, name, record)
            elif mode == "new":
                raise already_enrolled(name)
            elif mode == "add":
                self._overwrite(top, name, record := self.record(name).followed_by(record.recordings()))
            else:
                self._overwrite(top, name, record := record.with_id(self._stored_id(name) or record.header.id))
        return self._described(name, record.header)

    def change(self, name: str, changed: Callable[[Record | None], Record]) -> Speaker:
        """Store what `changed` makes of the present record, which is None if it is missing or damaged."""
        with self._changing() as top:
            present = None
            with suppress(GgmmError):
                present = self.record(name)
            record = changed(present)
            (self._overwrite if name in self else self._create)(top, name, record)
        return self._described(name, record.header)

    def forget(self, name: str, numbers: Set[int]) -> None:
        """Erase some of a speaker's recordings, counting from 1."""
        with self._changing(create=False) as top:
            record = self.record(name := self.enrolled_name(name))
            if unknown := numbers - set(range(1, len(record.header.lengths) + 1)):
                raise GgmmError(f"{name!r} has no recording {min(unknown)}; `ggmm-stream speakers show` numbers them")
            kept = [each for number, each in enumerate(record.recordings(), 1) if number not in numbers]
            if sum(len(samples) for samples, origin in kept if not origin.confirmed) < MIN_SECONDS * RATE:
                raise GgmmError(f"too little of {name!r} would be left; use `enroll --replace` or `speakers remove`")
            self._overwrite(top, name, record.holding(kept))

    def remove(self, name: str) -> str:
        """Erase a speaker's speech and models, and return the name as it was kept."""
        with self._changing(create=False) as top:
            name = self.enrolled_name(name)
            top.move(self._folder(name), _SCRATCH_FOLDER)
        return name

    def rename(self, old: str, new: str) -> str:
        """Return the new name as it is kept."""
        with self._changing(create=False) as top:
            old, new = self.enrolled_name(old), clean_name(new)
            if new in self or new in self.ignored:
                raise GgmmError(f"{new!r} is already enrolled; remove them first or choose another name")
            top.move(self._folder(old), self._folder(new))
        return new

    def read_cache(self, speaker: Speaker, tag: str) -> bytes | None:
        """Return what `write_cache` kept for this very speech and tag, if it is intact."""
        try:
            label, _, data = (self.path / self._folder(speaker.name) / _cache_file(tag)).read_bytes().partition(b"\n")
        except OSError:
            return None
        return data if label == _cache_label(speaker, tag, data) else None

    def write_cache(self, speaker: Speaker, tag: str, data: bytes) -> None:
        """Keep a model, one for each kind (the tag up to its "-"). A cache is optional, so this never fails."""
        scratch = f"{secrets.token_hex(8)}.cache"
        with suppress(OSError, GgmmError), Folder.at(self.path) as top, top.child(self._folder(speaker.name)) as home:
            if self.exists() and self.speaker(speaker.name) == speaker:
                try:
                    home.write(scratch, _cache_label(speaker, tag, data) + b"\n" + data, durable=False)
                    home.move(scratch, _cache_file(tag), durable=False)
                finally:
                    home.erase(scratch)

    def read_calibration(self, site: str) -> bytes | None:
        with self._explained("read"), suppress(FileNotFoundError):
            return (self.path / _calibration_file(site)).read_bytes()
        return None

    def write_calibration(self, site: str, data: bytes) -> None:
        with self._changing() as top:
            top.write(_SCRATCH_FILE, data)
            top.move(_SCRATCH_FILE, _calibration_file(site))

    def remove_calibration(self, site: str) -> None:
        if self.read_calibration(site) is not None:
            with self._changing() as top:
                top.move(_calibration_file(site), _SCRATCH_FILE)

    def _folder(self, name: str) -> str:
        return folder_of(clean_name(name), self._prefix)

    def _described(self, name: str, header: Header) -> Speaker:
        return Speaker(clean_name(name), header.sha256, header.seconds, header.id, self._prefix == IGNORED_PREFIX)

    def _stored_id(self, name: str) -> str | None:
        """It outlasts damage to the speech."""
        with suppress(GgmmError), self._speech(name) as file:
            return Header.read(file).id
        return None

    def _create(self, top: Folder, name: str, record: Record) -> None:
        if len(self._folders()) >= MAX_SPEAKERS:
            raise GgmmError(f"{self.path} holds the most speakers allowed, {MAX_SPEAKERS:,}; remove some first")
        top.make(_SCRATCH_FOLDER)
        with top.child(_SCRATCH_FOLDER) as home:
            home.write(_SCRATCH_FILE, bytes(record))
            home.move(_SCRATCH_FILE, _SPEECH)
        top.move(_SCRATCH_FOLDER, self._folder(name))

    def _overwrite(self, top: Folder, name: str, record: Record) -> None:
        top.write(_SCRATCH_FILE, bytes(record))
        with top.child(self._folder(name)) as home:
            for file in home.names():
                if file.endswith(".cache"):
                    home.erase(file)
            top.move(_SCRATCH_FILE, _SPEECH, into=home)

    def _folders(self) -> list[str]:
        with self._explained("read"):
            entries = os.listdir(self.path) if self.exists() else []  # noqa: PTH208 (Path objects cost more)
        return [entry for entry in entries if entry.startswith(self._prefix)]

    @contextmanager
    def _speech(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with (self.path / self._folder(name) / _SPEECH).open("rb") as file:
                yield file
        except (OSError, Damaged) as error:
            self.enrolled_name(name)  # raises, with a better message, if there is no such speaker
            cause = error.strerror if isinstance(error, OSError) else error
            raise GgmmError(f"speaker {name!r} is damaged ({cause}); enrol them again with --replace") from error

    @contextmanager
    def _changing(self, *, create: bool = True) -> Iterator[Folder]:
        with self._explained("write to"):
            if not self.exists() and not create:
                raise GgmmError(f"nobody is enrolled in {self.path}; check --gallery")
            with Folder.at(self.path, create=True) as top:
                top.lock()
                started = self.exists()
                _sweep(top)
                try:
                    if not started:
                        top.make_private()
                    if not started or _format_of(self.path / _MARKER) < FORMAT:  # older records need no rewriting
                        top.write(_SCRATCH_FILE, json_line(format=FORMAT))
                        top.move(_SCRATCH_FILE, _MARKER)
                    yield top
                finally:
                    _sweep(top)
                    top.touch()

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = "run as its owner or as root" if isinstance(error, PermissionError) else "put that right and retry"
            raise GgmmError(f"cannot {action} the gallery {self.path}: {error.strerror}; {remedy}") from error


class _IgnoredVoices(Gallery):
    _prefix = IGNORED_PREFIX


def already_enrolled(name: str) -> GgmmError:
    return GgmmError(f"{name!r} is already enrolled; use --add to extend their speech or --replace to start afresh")


def _format_of(marker: Path) -> int:
    with suppress(ValueError):
        match json.loads(marker.read_bytes()):
            case {"format": int(found)} if found > FORMAT:
                raise GgmmError(f"{marker.parent} has format {found}, newer than {FORMAT}; upgrade ggmm-stream")
            case {"format": int(found)} if found >= 1:
                return found
    raise GgmmError(f'{marker} is damaged; restore it from a backup, or write {{"format": {FORMAT}}} in it')


def _sweep(top: Folder) -> None:
    top.erase(_SCRATCH_FILE)
    top.erase(_SCRATCH_FOLDER)


def _cache_file(tag: str) -> str:
    return f"{tag.partition('-')[0]}.cache"


def _cache_label(speaker: Speaker, tag: str, data: bytes) -> bytes:
    return f"{tag} {speaker.revision} {zlib.crc32(data):08x}".encode()


def _calibration_file(site: str) -> str:
    return f"calibration-{hashlib.sha256(site.encode('utf-8', 'surrogateescape')).hexdigest()[:32]}"
