"""Follows a gallery, and keeps its speakers' models ready."""

from collections.abc import Callable, Hashable, Set

from ggmm_stream.config import Config, load_config
from ggmm_stream.errors import GgmmError
from ggmm_stream.extractors.base import Arrays
from ggmm_stream.packing import pack, unpack
from ggmm_stream.recognition.site import SiteCalibration, fingerprint
from ggmm_stream.scoring.model import Model, load_model
from ggmm_stream.scoring.speaker_models import SpeakerModels
from ggmm_stream.speakers.gallery import Gallery, Speaker

Progress = Callable[[int, int], None]


def build_cache(gallery: Gallery, speaker: Speaker, model: Model) -> bytes:
    """Make a stored speaker's model, keep it in the gallery, and return it packed."""
    data = pack(model.enrol(gallery.recordings(speaker)))
    gallery.write_cache(speaker, model.tag, data)
    return data


class Roster:
    """Many Identifiers and threads can share one. Only one thread may call `refresh`.

    Without a `config` it reads the configuration file. Models that the gallery has not cached are built.
    """

    def __init__(self, gallery: Gallery, config: Config | None = None, progress: Progress | None = None) -> None:
        self.gallery, self.config = gallery, config or load_config()
        self.model = load_model(self.config)
        self.speakers = SpeakerModels(self.model, {})
        self.problems: list[str] = []
        self.fingerprint = ""
        self._progress = progress
        self._stamp: Hashable = object()
        self._loaded: dict[Speaker, Arrays] = {}
        self._sites: dict[str, SiteCalibration] = {}
        self.refresh()

    def __len__(self) -> int:
        return len(self.speakers.names)

    @property
    def names(self) -> tuple[str, ...]:
        return self.speakers.names

    def refresh(self) -> bool:
        """Follow the gallery, and say whether it had changed. If it cannot be read, nobody is named until it can."""
        if (stamp := self.gallery.stamp()) == self._stamp:
            return False
        try:
            speakers, problems = self.gallery.speakers()
        except GgmmError:
            self._stamp = object()
            self._use({})
            raise
        loaded = {speaker: self._loaded[speaker] for speaker in speakers if speaker in self._loaded}
        if len(loaded) < len(self._loaded):
            self._use(loaded)  # a removal does not wait for anyone else's model
        self._use(loaded | self._load([speaker for speaker in speakers if speaker not in loaded], problems))
        self._stamp, self.problems = stamp, problems
        return True

    def still_enrolled(self, names: Set[str]) -> Set[str]:
        """A removal counts from the moment it is made, though `refresh` may not have caught up."""
        try:
            if self.gallery.stamp() == self._stamp:
                return names & self.speakers.places.keys()
            if len(names) == 1:  # spares a large gallery its listing
                return {name for name in names if name in self.gallery}
            return names & set(self.gallery.names())
        except GgmmError:
            return set()  # a gallery that cannot be read vouches for nobody

    def site(self, name: str) -> SiteCalibration:
        sites = self._sites  # another thread may replace it meanwhile
        if name not in sites:
            sites[name] = SiteCalibration.load(self.gallery, name, self.fingerprint)
        return sites[name]

    def notice(self, site: str) -> str:
        """Return what the user should know of a site's calibration, if anything."""
        if self.model.is_calibrated or self.site(site).is_current:
            return self.site(site).notice
        return "nobody is named until `ggmm-stream calibrate` has measured this embedding model with these speakers"

    def _load(self, speakers: list[Speaker], problems: list[str]) -> dict[Speaker, Arrays]:
        cached = {speaker: self.gallery.read_cache(speaker, self.model.tag) for speaker in speakers}
        missing = [speaker for speaker, data in cached.items() if data is None]
        for done, speaker in enumerate(missing, 1):
            try:
                cached[speaker] = build_cache(self.gallery, speaker, self.model)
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
        self._loaded, self.fingerprint = loaded, fingerprint(self.model.tag, loaded)
        self._sites = {}
        self.speakers = SpeakerModels(self.model, {speaker.name: bands for speaker, bands in loaded.items()})
