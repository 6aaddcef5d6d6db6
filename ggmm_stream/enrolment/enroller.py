"""Check recordings, store their speech and its model, then compare the voices."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.audio.mixing import mono_floats
from ggmm_stream.config import Config
from ggmm_stream.enrolment.takes import CLEAN_DB, NOISY_DB, Take, fair_share
from ggmm_stream.enrolment.voices import lookalike, same_voice
from ggmm_stream.errors import GgmmError
from ggmm_stream.recognition.roster import Roster, build_cache
from ggmm_stream.scoring.model import load_model
from ggmm_stream.speakers.gallery import Gallery, Mode, Speaker, already_enrolled
from ggmm_stream.speakers.names import clean_name
from ggmm_stream.speakers.record import MAX_RECORDINGS, MAX_SECONDS, Record

MIN_SECONDS = 5  # of speech, for a new voice
ADVISED_SECONDS = 10
_HELD_AT_ONCE = 4 * MAX_SECONDS * RATE  # samples; more than is kept, since some may prove to be copies
_COMPARABLE = 3 * RATE  # samples; less cannot be matched against the rest
_ENOUGH_TO_COMPARE = 40 * RATE


class Refused(GgmmError):
    """This person's name or recordings will not do. Others can still be enrolled."""

    def __init__(self, *causes: str) -> None:
        super().__init__("\n".join(causes))


@dataclass(frozen=True)
class Enrolled:
    speaker: Speaker
    mode: Mode
    labels: list[str]  # of the speaker's newest recordings
    seconds: float  # of speech in them
    snr_db: float

    def __str__(self) -> str:
        verb = {"new": "Enrolled", "add": "Added to", "replace": "Replaced"}[self.mode]
        quality = "clean" if self.snr_db >= CLEAN_DB else "fair" if self.snr_db >= NOISY_DB else "noisy"
        return (
            f"{verb} {self.speaker.name}: {self.seconds:.1f} s of usable speech, "
            f"{quality} ({self.snr_db:.0f} dB above the noise)"
        )


class Enroller:
    """Enrols any number of people, each wholly or not at all. Call `finish` once, at the end."""

    def __init__(self, config: Config, mode: Mode, warn: Callable[[str], None]) -> None:
        self._config, self._mode, self._warn = config, mode, warn
        self._gallery = Gallery(config.gallery)
        self.model = load_model(config)
        self._earlier = {name.casefold(): name for name in self._gallery.names()}
        self._enrolled: dict[str, Enrolled] = {}

    def admit(self, typed: str) -> str:
        """Return the name as it will be kept, or refuse it before any effort is spent."""
        try:
            name = clean_name(typed)
            if self._mode == "add" and name in self._gallery:
                self._gallery.record(name)  # nothing can be added to a damaged speaker
        except GgmmError as error:
            raise Refused(str(error)) from error
        if name in self._enrolled:
            raise Refused(f"two folders spell the name {name!r}; merge them or rename one")
        if self._mode == "new" and name in self._gallery:
            raise Refused(str(already_enrolled(name)))
        return name

    def enrol_files(self, name: str, paths: Sequence[Path], channel: int | None = None) -> Enrolled:
        name = self.admit(name)
        if len(paths) > MAX_RECORDINGS:
            raise Refused(f"{name!r} has {len(paths)} recordings; choose at most {MAX_RECORDINGS}")
        takes: list[Take] = []
        faults = []
        for path in paths:
            try:
                blocks = decoding.blocks(path, channel, max_seconds=decoding.MAX_SECONDS, one_sound=True)
                takes = _shared_out([*takes, Take.of(repr(str(path)), blocks, self.model.vad)], _HELD_AT_ONCE)
            except GgmmError as error:
                faults.append(str(error))
        if faults:
            raise Refused(*faults)
        return self.enrol(name, takes)

    def enrol_arrays(self, name: str, recordings: Sequence[np.ndarray]) -> Enrolled:
        """Take mono recordings at 16 kHz, as floats or 16-bit integers."""
        name = self.admit(name)
        if len(recordings) > MAX_RECORDINGS:
            raise Refused(f"{name!r} has {len(recordings)} recordings; choose at most {MAX_RECORDINGS}")
        blocks = ([mono_floats(samples)] for samples in recordings)
        return self.enrol(name, [Take.of(f"recording {n}", own, self.model.vad) for n, own in enumerate(blocks, 1)])

    def enrol(self, name: str, takes: Sequence[Take]) -> Enrolled:
        """Store takes under a name that `admit` returned."""
        self._report_faults(takes)
        usable = list({take.samples.tobytes(): take for take in takes if take.seconds}.values())  # copies count once
        mode: Mode = self._mode if name in self._gallery else "new"
        found = sum(take.seconds for take in usable)
        kept = self._gallery.speaker(name).seconds if mode == "add" else 0
        if not found or found + kept < MIN_SECONDS:
            raise Refused(
                f"found {int(found * 10) / 10} s of speech for {name!r}, and {MIN_SECONDS} s is the least; "
                "record about 20 s of them talking"
            )

        usable = _shared_out(usable, MAX_SECONDS * RATE)
        speaker = self._gallery.store_record(name, Record.of([take.samples for take in usable]), self._mode)
        with suppress(GgmmError):  # another enrolment has replaced the speech since, and builds the model itself
            build_cache(self._gallery, speaker, self.model)
        seconds = [take.seconds for take in usable]
        snr_db = float(np.average([take.snr_db for take in usable], weights=seconds))
        self._enrolled[name] = Enrolled(speaker, mode, [take.label for take in usable], sum(seconds), snr_db)

        if any(take.shortened for take in usable):
            self._warn(f"{name!r} gave more than the {MAX_SECONDS} s that are kept; the longest recordings were cut")
        if found + kept < ADVISED_SECONDS:
            self._warn(f"{name!r} has little speech and may often go unrecognised; give more with --add")
        if mode == "new" and (other := self._earlier.setdefault(name.casefold(), name)) != name:
            self._warn(f"{name!r} and {other!r} differ only in case, and count as two people")
        return self._enrolled[name]

    def finish(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Warn of voices that are not what their names say."""
        if not self._enrolled:
            return
        roster = Roster(self._gallery, self._config, progress)
        for problem in roster.problems:
            self._warn(problem)
        names = sorted(self._enrolled.keys() & set(roster.names))
        with suppress(GgmmError):  # the speech is stored; another enrolment has changed it since, and checks it itself
            self._report_voices(roster, names)

    def _report_voices(self, roster: Roster, names: list[str]) -> None:
        pairs = {frozenset((name, other)): (name, other) for name in names if (other := lookalike(roster, name))}
        for name, other in pairs.values():
            self._warn(
                f"{name!r} sounds like {other!r}, so neither may be named; "
                "if they are one person, remove one name and use --add"
            )
        for enrolled in map(self._enrolled.__getitem__, names):
            if (len(enrolled.labels) > 1 or enrolled.mode == "add") and (odd := [*self._odd_ones(enrolled)]):
                self._warn(
                    f"{', '.join(odd)}: the voice does not match the rest of {enrolled.speaker.name!r}; "
                    "if it is someone else's, they could pass too: enrol again with --replace and without it"
                )

    def _odd_ones(self, enrolled: Enrolled) -> Iterator[str]:
        recordings = self._gallery.recordings(enrolled.speaker)
        for index, label in enumerate(enrolled.labels, len(recordings) - len(enrolled.labels)):
            rest = recordings[:index] + recordings[index + 1 :]
            if min(len(recordings[index]), sum(map(len, rest))) >= _COMPARABLE:
                share = fair_share([len(samples) for samples in rest], _ENOUGH_TO_COMPARE)
                if not same_voice(self.model, recordings[index], np.concatenate([samples[:share] for samples in rest])):
                    yield label

    def _report_faults(self, takes: Sequence[Take]) -> None:
        labels = defaultdict(list)
        for take in takes:
            for fault in take.faults():
                labels[fault].append(take.label)
        for fault, affected in labels.items():
            self._warn(f"{', '.join(affected)}: {fault}")


def _shared_out(takes: list[Take], room: int) -> list[Take]:
    """Shorten the longest takes until all fit in `room` samples."""
    share = fair_share([len(take.samples) for take in takes], room)
    return [take.ending(share) for take in takes]
