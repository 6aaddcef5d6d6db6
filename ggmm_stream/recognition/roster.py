"""Follows a gallery, and keeps its speakers' models and its sites ready."""

import threading
from collections.abc import Callable, Hashable, Set
from dataclasses import dataclass, field, replace

from ggmm_stream.config import Config, load_config
from ggmm_stream.errors import GgmmError
from ggmm_stream.extractors.base import Arrays
from ggmm_stream.packing import pack, unpack
from ggmm_stream.recognition.site import Site, SiteCalibration
from ggmm_stream.scoring.model import Model, load_model
from ggmm_stream.scoring.speaker_models import CONFIRMED, SpeakerModels
from ggmm_stream.speakers.gallery import Gallery, Speaker

Progress = Callable[[int, int], None]


def build_cache(gallery: Gallery, speaker: Speaker, model: Model) -> bytes:
    """Make a stored speaker's model, keep it in the gallery, and return it packed."""
    record = gallery.record_of(speaker)
    enrolled, confirmed = (list(model.vad.speech_in(each)) for each in (record.enrolled(), record.confirmed()))
    bands = model.enrol(enrolled)
    data = pack(bands | {CONFIRMED: model.enrol(enrolled + confirmed)} if bands and confirmed else bands)
    gallery.write_cache(speaker, model.tag, data)
    return data


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The gallery at one moment."""

    models: SpeakerModels
    speakers: dict[str, Speaker]
    sites: dict[str, Site] = field(default_factory=dict)

    @property
    def revisions(self) -> dict[str, str]:
        return {name: speaker.revision for name, speaker in self.speakers.items()}


class Roster:
    """Many Identifiers and threads can share one.

    Without a `config` it reads the configuration file. Models that the gallery has not cached are built.
    """

    def __init__(self, gallery: Gallery, config: Config | None = None, progress: Progress | None = None) -> None:
        self.gallery, self.config = gallery, config or load_config()
        self.model = load_model(self.config)
        self.snapshot = Snapshot(SpeakerModels(self.model, {}), {})
        self.problems: list[str] = []
        self._progress, self._refreshing = progress, threading.Lock()
        self._stamp: Hashable = object()
        self._loaded: dict[Speaker, Arrays] = {}
        self._calibrations: dict[str, SiteCalibration | None] = {}  # the last that could be read, of each site
        self.refresh()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def names(self) -> tuple[str, ...]:
        return self.snapshot.models.names

    def refresh(self) -> bool:
        """Follow the gallery, and say whether it had changed. If it cannot be read, nobody is named until it can."""
        with self._refreshing:
            return self._refresh()

    def still_enrolled(self, snapshot: Snapshot, names: Set[str]) -> Set[str]:
        """A removal counts from the moment it is made, though `refresh` may not have caught up."""
        try:
            if snapshot is self.snapshot and self.gallery.stamp() == self._stamp:
                return names
            if len(names) == 1:  # spares a large gallery its listing
                return {name for name in names if self.gallery.speaker(name).id == snapshot.speakers[name].id}
            return names & set(self.gallery.names())
        except GgmmError:
            return set()  # a gallery that cannot be read vouches for nobody

    def site(self, name: str, snapshot: Snapshot | None = None) -> Site:
        """If a calibration cannot be read, the last good one holds, or else nobody is named. It is tried again."""
        snapshot = snapshot or self.snapshot
        if name in snapshot.sites:
            return snapshot.sites[name]
        fault = ""
        try:
            self._calibrations[name] = SiteCalibration.load(self.gallery, name, self.model.tag)
        except GgmmError as error:
            fault = str(error)
        if name not in self._calibrations:
            return Site(snapshot.models, fault=fault)
        site = Site.of(
            name, snapshot.models, snapshot.revisions, self.config.false_accept_rate, self._calibrations[name]
        )
        return replace(site, notice=fault) if fault else snapshot.sites.setdefault(name, site)

    def _refresh(self) -> bool:
        if (stamp := self.gallery.stamp()) == self._stamp:
            return False
        try:
            speakers, problems = self.gallery.speakers()
            ignored, more_problems = self.gallery.ignored.speakers()
        except GgmmError:
            self._stamp = object()
            self._use({})
            raise
        speakers, problems = speakers + ignored, problems + more_problems
        loaded = {speaker: self._loaded[speaker] for speaker in speakers if speaker in self._loaded}
        if len(loaded) < len(self._loaded):
            self._use(loaded)  # a removal does not wait for anyone else's model
        self._use(loaded | self._load([speaker for speaker in speakers if speaker not in loaded], problems))
        self._stamp, self.problems = stamp, problems
        return True

    def _load(self, speakers: list[Speaker], problems: list[str]) -> dict[Speaker, Arrays]:
        homes = {speaker: self.gallery.ignored if speaker.ignored else self.gallery for speaker in speakers}
        cached = {speaker: home.read_cache(speaker, self.model.tag) for speaker, home in homes.items()}
        missing = [speaker for speaker, data in cached.items() if data is None]
        for done, speaker in enumerate(missing, 1):
            try:
                cached[speaker] = build_cache(homes[speaker], speaker, self.model)
            except GgmmError as error:
                problems.append(str(error))
            if self._progress:
                self._progress(done, len(missing))
        loaded = {speaker: unpack(data) for speaker, data in cached.items() if data}
        problems += [
            f"speaker {speaker.name!r} has too little speech; enrol them again with --replace"
            for speaker, bands in loaded.items()
            if not bands
        ]
        return {speaker: bands for speaker, bands in loaded.items() if bands}

    def _use(self, loaded: dict[Speaker, Arrays]) -> None:
        speakers = {speaker.name: speaker for speaker in loaded if not speaker.ignored}
        ignored = [bands for speaker, bands in loaded.items() if speaker.ignored]
        models = SpeakerModels(self.model, {name: loaded[speaker] for name, speaker in speakers.items()}, ignored)
        self._loaded, self.snapshot = loaded, Snapshot(models, speakers)
