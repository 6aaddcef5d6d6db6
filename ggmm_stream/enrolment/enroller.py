"""Checks recordings, and only then stores their speech and its model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.config import Config
from ggmm_stream.enrolment import voices
from ggmm_stream.enrolment.takes import CLEAN_DB, NOISY_DB, Take, shared_out
from ggmm_stream.errors import GgmmError
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.recognition.advice import site_advice
from ggmm_stream.recognition.roster import Roster, build_cache
from ggmm_stream.recognition.turn import VISIT_SEGMENTS
from ggmm_stream.scoring.model import Model, load_model
from ggmm_stream.scoring.speaker_models import SpeakerModels
from ggmm_stream.scoring.speech import Speech
from ggmm_stream.speakers.gallery import MIN_SECONDS, Gallery, Mode, Speaker, already_enrolled
from ggmm_stream.speakers.names import clean_name
from ggmm_stream.speakers.record import MAX_RECORDINGS, MAX_SECONDS, Origin, Record

ADVISED_SECONDS = 10
MOST_FOREIGN = 1 / 3  # of the speech; with more in other voices, it is not clear which is meant
MOST_DOUBTFUL = 0.4  # the same for speech that may be the main voice on a bad day
IGNORED_SECONDS = 20  # that are kept of an ignored voice
_HELD_AT_ONCE = 2 * MAX_SECONDS * RATE  # samples; more than is kept, since some may prove to be copies

Labelled = tuple[str, Iterable[np.ndarray]]  # how messages name a recording, and its 16 kHz blocks


class Refused(GgmmError):
    """This person's name or recordings will not do. Others can still be enrolled."""

    def __init__(self, *causes: str) -> None:
        super().__init__("\n".join(causes))


@dataclass(frozen=True)
class Enrolled:
    speaker: Speaker
    mode: Mode
    seconds: float  # of speech in the new recordings
    snr_db: float

    def __str__(self) -> str:
        verb = {"new": "Enrolled", "add": "Added to", "replace": "Replaced"}[self.mode]
        quality = "clean" if self.snr_db >= CLEAN_DB else "fair" if self.snr_db >= NOISY_DB else "noisy"
        return (
            f"{verb} {self.speaker.name}: {self.seconds:.1f} s of usable speech, "
            f"{quality} ({self.snr_db:.0f} dB above the noise)"
        )


def checking_model(config: Config) -> Model:
    """Voices are compared by the default method whatever the settings, since it is quick and always calibrated."""
    return load_model(replace(config, method="adapted", embedding_model=None))


class Enroller:
    """Enrols any number of people, each wholly or not at all. Call `finish` once, at the end.

    `site` is the input that the speech came through, if that is known. With `force`, voices are not compared.
    """

    def __init__(
        self, config: Config, mode: Mode, warn: Callable[[str], None], *, site: str | None = None, force: bool = False
    ) -> None:
        self._config, self._mode, self._warn, self._site, self._force = (
            config,
            mode,
            warn,
            site and config.site(site),
            force,
        )
        self._gallery = Gallery(config.gallery)
        self.model = checking_model(config)
        self._earlier = {name.casefold(): name for name in self._gallery.names()}
        self._enrolled: set[str] = set()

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
        if name in self._gallery.ignored:
            raise Refused(f"{name!r} is the label of an ignored voice; remove that first, or choose another name")
        if self._mode == "new" and name in self._gallery:
            raise Refused(str(already_enrolled(name)))
        return name

    @staticmethod
    def labelled(path: Path, channel: int | None) -> Labelled:
        return repr(str(path)), decoding.blocks(path, channel, max_seconds=decoding.MAX_SECONDS, one_sound=True)

    def enrol_files(self, name: str, paths: Sequence[Path], channel: int | None = None) -> Enrolled:
        return self.enrol_recordings(name, [self.labelled(path, channel) for path in paths])

    def enrol_recordings(self, name: str, recordings: Sequence[Labelled]) -> Enrolled:
        return self.enrol(self.admit(name), self._takes(recordings))

    def enrol(self, name: str, takes: Sequence[Take]) -> Enrolled:
        """Store takes under a name that `admit` returned."""
        mode: Mode = self._mode if name in self._gallery else "new"
        stored = self._gallery.record(name).enrolled() if mode == "add" else []
        kept_s = sum(map(len, stored)) / RATE
        usable = self._usable(takes)
        if not self._force:
            usable = self._in_one_voice(name, self._not_ignored(usable))
        found = sum(take.seconds for take in usable)
        if not found or found + kept_s < MIN_SECONDS:
            raise Refused(
                f"found {int(found * 10) / 10} s of speech for {name!r}, and {MIN_SECONDS} s is the least; "
                "record about 20 s of them talking"
            )
        # Half the room stays with what is stored, so that one wrong addition can always be undone.
        usable = shared_out(usable, int((MAX_SECONDS - min(kept_s, MAX_SECONDS / 2)) * RATE))
        if stored and not self._force:
            self._check_against(name, stored, usable)

        record = Record.of([take.samples for take in usable], Origin.now(self._site))
        speaker = self._gallery.store_record(name, record, self._mode)
        with suppress(GgmmError):  # another enrolment has replaced the speech since, and builds the model itself
            build_cache(self._gallery, speaker, load_model(self._config))
        self._enrolled.add(name)

        if any(take.shortened for take in usable):
            self._warn(f"{name!r} gave more than the {MAX_SECONDS} s that are kept; the longest recordings were cut")
        if found + kept_s < ADVISED_SECONDS:
            self._warn(f"{name!r} has little speech and may often go unrecognised; give more with --add")
        if mode == "new" and (other := self._earlier.setdefault(name.casefold(), name)) != name:
            self._warn(f"{name!r} and {other!r} differ only in case, and count as two people")
        seconds = [take.seconds for take in usable]
        return Enrolled(speaker, mode, sum(seconds), float(np.average([t.snr_db for t in usable], weights=seconds)))

    def ignore(self, label: str, paths: Sequence[Path], channel: int | None = None) -> Speaker:
        """Store a voice that is never to be named."""
        label = clean_name(label)
        if label in self._gallery or label in self._gallery.ignored:
            raise Refused(f"{label!r} is in use already; choose another label, or use `ggmm-stream speakers remove`")
        takes = self._usable(self._takes([self.labelled(path, channel) for path in paths]))
        parts = [part for take in takes for part in take.parts]
        if not self.model.enrol(parts):
            raise Refused(f"found too little speech for {label!r}; give 5 to 20 s of that voice")
        speakers = Roster(self._gallery, self._config).snapshot.models
        for first in range(0, len(parts), VISIT_SEGMENTS):
            if member := voices.lookalike(speakers, Speech(parts[first : first + VISIT_SEGMENTS])):
                raise Refused(f"that sounds like {member!r}, who would never be named again; it was not stored")
        recordings = [take.samples for take in shared_out(takes, IGNORED_SECONDS * RATE)]
        return self._gallery.ignored.store_record(label, Record.of(recordings, Origin.now(self._site)))

    def finish(self, roster: Roster) -> str:
        """Warn of one voice under two names, and return advice if there is any."""
        roster.refresh()
        for problem in roster.problems:
            self._warn(problem)
        names, pairs = sorted(self._enrolled & set(roster.names)), {}
        with suppress(GgmmError):  # the speech is stored; another enrolment has changed it since, and checks it itself
            for name in names if len(roster) > 1 else ():
                parts = roster.model.vad.speech_in([self._gallery.record(name).enrolled()[-1][: 10 * RATE]])
                if other := voices.lookalike(roster.snapshot.models, Speech(parts), but=name):
                    pairs[frozenset((name, other))] = name, other
        for name, other in pairs.values():
            self._warn(
                f"{name!r} sounds like {other!r}, so neither may be named; "
                "if they are one person, remove one name and use --add"
            )
        return site_advice(roster.site(self._config.site(self._site)), names)

    def _takes(self, recordings: Sequence[Labelled]) -> list[Take]:
        if len(recordings) > MAX_RECORDINGS:
            raise Refused(f"there are {len(recordings)} recordings for one person; choose at most {MAX_RECORDINGS}")
        takes: list[Take] = []
        faults = []
        for label, blocks in recordings:
            try:
                takes = shared_out([*takes, Take.of(label, blocks, self.model.vad)], _HELD_AT_ONCE)
            except GgmmError as error:
                faults.append(str(error))
        if faults:
            raise Refused(*faults)
        return takes

    def _usable(self, takes: Sequence[Take]) -> list[Take]:
        """Report the takes' faults, and return those with speech. Copies count once."""
        labels = defaultdict(list)
        for take in takes:
            for fault in take.faults():
                labels[fault].append(take.label)
        for fault, affected in labels.items():
            self._warn(f"{', '.join(affected)}: {fault}")
        return list({take.samples.tobytes(): take for take in takes if take.starts}.values())

    @cached_property
    def _ignored(self) -> SpeakerModels:
        home, hear = self._gallery.ignored, self.model.vad.speech_in
        models = {each.name: self.model.enrol(list(hear(home.recordings(each)))) for each in home.speakers()[0]}
        return SpeakerModels(self.model, {label: model for label, model in models.items() if model})

    def _not_ignored(self, takes: list[Take]) -> list[Take]:
        parts = (part for take in takes for part in take.parts)
        return self._without(takes, {p for p in parts if voices.lookalike(self._ignored, Speech([p]))}, "an ignored")

    def _in_one_voice(self, name: str, takes: list[Take]) -> list[Take]:
        """Leave out whatever is not in the clearly main voice."""
        foreign = {part for take in takes for part in voices.foreign_windows(self.model, take.parts)}
        foreign |= voices.foreign_recordings(self.model, [take.without(foreign).parts for take in takes])
        main, other = [p for take in takes for p in take.without(foreign).parts], Speech(foreign)
        share = other.seconds / max(sum(take.seconds for take in takes), 1)
        if share > MOST_DOUBTFUL or (
            share > MOST_FOREIGN and not (self.model.enrol(main) and voices.may_be_one_voice(self.model, main, other))
        ):
            places = "; ".join(f"{take.label} from {where}" for take in takes if (where := take.where(foreign)))
            raise Refused(
                f"the recordings for {name!r} hold more than one voice, and the other is in {places}. "
                "Cut that out or record them alone; if it is all one person, use --force"
            )
        return self._without(takes, foreign, "another")

    def _without(self, takes: list[Take], foreign: set[SegmentFeatures], whose: str) -> list[Take]:
        kept = []
        for take in takes:
            if where := take.where(foreign):
                self._warn(f"{take.label}: {whose} voice was left out, from {where}")
            kept.append(take.without(foreign | voices.bordering(take.parts, foreign)))
        return [take for take in kept if take.starts]

    def _check_against(self, name: str, stored: list[np.ndarray], takes: list[Take]) -> None:
        speech = Speech(part for take in takes for part in take.parts)
        if not voices.may_be_one_voice(self.model, list(self.model.vad.speech_in(stored)), speech):
            raise Refused(
                f"{', '.join(take.label for take in takes)}: the voice does not match {name!r}, so nothing was added; "
                "if it really is theirs, use --force"
            )
