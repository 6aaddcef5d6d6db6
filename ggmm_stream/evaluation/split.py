"""Which of a person's audio enrols them, and which tests them. No sample does both."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.audio.folders import folder_tree
from ggmm_stream.errors import GgmmError
from ggmm_stream.recognition.turn import VISIT_S
from ggmm_stream.speakers.names import clean_name

MAX_PEOPLE = 2000  # every test is scored against everyone, and all the scores are kept

Session = list[Path]  # one file, or the files of one subfolder


@dataclass
class Person:
    name: str
    sessions: list[Session]
    n_enrolling: int = 0  # how many of the sessions the enrolment touched
    problems: list[str] = field(default_factory=list)


def find_people(folders: Sequence[Path]) -> list[Person]:
    """A name that occurs in several folders is one person."""
    sessions: dict[str, dict[Path, Session]] = defaultdict(lambda: defaultdict(list))
    for folder in folders:
        for name, paths in folder_tree(folder).items():
            own = sessions[clean_name(name)]
            for path in paths:
                own[folder / name / path.relative_to(folder / name).parts[0]].append(path)
    if len(sessions) > MAX_PEOPLE:
        raise GgmmError(f"there are {len(sessions)} people; choose at most {MAX_PEOPLE}")
    return [Person(name, list(own.values())) for name, own in sorted(sessions.items())]


@dataclass(frozen=True)
class Split:
    by: Literal["recording", "time"]
    enrolment_s: int
    test_s: int  # at most, for each person
    channel: int | None = None

    def enrolment(self, person: Person) -> list[np.ndarray]:
        """Return the audio to enrol, and note in `person` what it used up."""
        _drop_copies(person)
        if self.by == "recording" and len(person.sessions) < 2:
            raise GgmmError("fewer than two recordings; add some, or use --split time")
        available = person.sessions[: 1 if self.by == "time" else math.ceil(len(person.sessions) / 2)]
        recordings: list[np.ndarray] = []
        for session in available:
            if wanted := self.enrolment_s * RATE - sum(map(len, recordings)):
                recordings.append(_beginning(session, self.channel, wanted, person.problems))
        person.n_enrolling = len(recordings)
        return [samples for samples in recordings if len(samples)]

    def tests(self, person: Person) -> Iterator[np.ndarray]:
        """Yield the audio that `enrolment` left, shared among the sessions in whole visits."""
        left = self.test_s * RATE
        if self.by == "time":
            start = self.enrolment_s * RATE
            yield _beginning(person.sessions[0], self.channel, start + left, person.problems)[start:]
            return
        sessions = person.sessions[person.n_enrolling :]
        for done, session in enumerate(sessions):
            if share := min(math.ceil(left / (len(sessions) - done) / (VISIT_S * RATE)) * VISIT_S * RATE, left):
                yield (samples := _beginning(session, self.channel, share, person.problems))
                left -= len(samples)


def cut(samples: np.ndarray, seconds: float) -> list[np.ndarray]:
    """Return whole pieces of that length. A recording that is shorter is one piece."""
    length = int(seconds * RATE)
    starts = range(0, max(len(samples) - length, 0) + 1, length)
    return [samples[start : start + length] for start in starts if len(samples)]


def _beginning(session: Session, channel: int | None, length: int, problems: list[str]) -> np.ndarray:
    blocks, total = [np.empty(0, np.float32)], 0
    for path in session:
        try:
            for block in decoding.blocks(path, channel):
                blocks.append(block)
                if (total := total + len(block)) >= length:
                    return np.concatenate(blocks)[:length]
        except GgmmError as error:
            problems.append(str(error))
    return np.concatenate(blocks)


def _drop_copies(person: Person) -> None:
    """A test that is a copy of the enrolment would flatter the result."""
    originals: dict[bytes, Path] = {}
    sessions = []
    for session in person.sessions:
        kept = []
        for path in session:
            try:
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").digest()
            except OSError as error:
                person.problems.append(f"cannot read {str(path)!r}: {error.strerror}")
                continue
            if digest in originals:
                person.problems.append(f"{str(path)!r} is a copy of {str(originals[digest])!r}, and counts once")
            else:
                originals[digest] = path
                kept.append(path)
        sessions.append(kept)
    person.sessions = [session for session in sessions if session]
