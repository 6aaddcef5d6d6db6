"""The product's own engine on temporary galleries. The user's gallery is never read or changed."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from ggmm_stream.config import Config
from ggmm_stream.enrolment.takes import Take
from ggmm_stream.errors import GgmmError
from ggmm_stream.evaluation.split import Person, Split
from ggmm_stream.evaluation.workers import Progress, Workers, start_workers
from ggmm_stream.messages import Decision, Utterance
from ggmm_stream.recognition.decider import Decider
from ggmm_stream.recognition.identifier import Identifier
from ggmm_stream.recognition.roster import Roster, build_cache
from ggmm_stream.recognition.utterance import Spoken
from ggmm_stream.scoring.model import Model, load_model
from ggmm_stream.speakers.gallery import MIN_SECONDS, Gallery
from ggmm_stream.speakers.record import Record

EVERYONE = "everyone"


@dataclass(frozen=True)
class Experiment:
    """Enrols people into temporary galleries, and plays audio to those. Each worker process loads a gallery once."""

    config: Config
    split: Split
    folder: Path
    names: tuple[str, ...] = ()  # of those who could be enrolled

    @property
    def model(self) -> Model:
        return load_model(self.config)

    def gallery(self, label: str = EVERYONE) -> Gallery:
        return Gallery(self.folder / label)

    def enrol(self, person: Person) -> tuple[Person, str]:
        """Return the person, and why they are left out if they are."""
        try:
            recordings = self.split.enrolment(person)
        except GgmmError as error:
            return person, str(error)
        takes = [Take.of(person.name, [samples], self.model.vad) for samples in recordings]
        if sum(take.seconds for take in takes) < MIN_SECONDS:
            return person, f"under {MIN_SECONDS} s of speech to enrol; record more, or raise --enroll-seconds"
        gallery = self.gallery()
        speaker = gallery.store_record(person.name, Record.of([take.samples for take in takes if take.seconds]))
        build_cache(gallery, speaker, self.model)
        return person, ""

    def copy_gallery(self, label: str, *, without: Sequence[str]) -> None:
        shutil.copytree(self.folder / EVERYONE, self.folder / label)
        for name in without:
            self.gallery(label).remove(name)

    def decisions(self, samples: np.ndarray, label: str = EVERYONE) -> list[Decision]:
        """Each call starts afresh, as `identify` does with each file."""
        identifier = Identifier(
            _roster(self.folder / label, self.config), scores=label == EVERYONE, utterances=label != EVERYONE
        )
        return identifier.push(samples) + identifier.finish()

    def answer(self, spoken: Spoken, label: str, claimed: str | None = None) -> Utterance:
        roster = _roster(self.folder / label, self.config)
        return Decider(roster, "", "", self.config.false_accept_rate).on_utterance(spoken, 0.0, claimed)

    def scores(self, decision: Decision) -> np.ndarray | None:
        """Return everyone's score in the order of `names`, or None if there was no speech."""
        return np.array([decision.scores[name] for name in self.names], np.float32) if decision.scores else None


@dataclass(frozen=True)
class Subjects:
    """Everyone who could be enrolled, ready for trials."""

    experiment: Experiment
    workers: Workers
    people: list[Person]
    problems: list[str]


@contextmanager
def enrolled(people: list[Person], config: Config, split: Split, jobs: int, progress: Progress) -> Iterator[Subjects]:
    with tempfile.TemporaryDirectory(prefix="ggmm-evaluate-") as folder, start_workers(jobs, progress) as workers:
        experiment = Experiment(config, split, Path(folder))
        kept, problems, left_out = [], [], defaultdict(list)
        for person, cause in workers.map("Enrolling", "people", experiment.enrol, people):
            problems += person.problems
            if cause:
                left_out[cause].append(repr(person.name))
            else:
                kept.append(person)
        refusals = [f"left out {', '.join(names)}: {cause}" for cause, names in left_out.items()]
        if len(kept) < 2:
            cause = " and ".join([*problems[:1], *left_out]) or "lay the folder out as <name>/<recordings>"
            raise GgmmError(f"two people are needed, and {len(kept)} could be enrolled: {cause}")
        yield Subjects(
            replace(experiment, names=tuple(person.name for person in kept)), workers, kept, refusals + problems
        )


@cache
def _roster(path: Path, config: Config) -> Roster:
    return Roster(Gallery(path), config)
