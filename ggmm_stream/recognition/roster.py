"""Follows a gallery, and keeps its speakers' models ready."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.features.cepstra import TELEPHONE
from ggmm_stream.packing import unpack
from ggmm_stream.recognition.engine import Engine
from ggmm_stream.recognition.members import Members
from ggmm_stream.recognition.site import SiteCalibration, fingerprint
from ggmm_stream.recognition.turn import MAX_WINDOWS
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.speech import speech_in
from ggmm_stream.speakers.gallery import Gallery, Speaker

Progress = Callable[[int, int], None]

LOOKALIKE_RATE = 0.02
N_NEAREST = 10
OTHER_VOICE = 1.5  # two recordings that score less against each other are taken for two people


class Roster:
    """Many Identifiers and threads can share one. Only one thread may call `refresh`."""

    def __init__(self, gallery: Gallery, config: Config | None = None, progress: Progress | None = None) -> None:
        self.gallery, self.config = gallery, config or Config()
        self.engine = Engine(self.config)
        self.engine.warm_up()
        self.members = Members({}, self.engine)
        self.problems: list[str] = []
        self.fingerprint = ""
        self._progress = progress
        self._stamp: Hashable = object()
        self._entries: dict[Speaker, Any] = {}
        self._sites: dict[str, SiteCalibration] = {}
        self.refresh()

    def __len__(self) -> int:
        return len(self.members.names)

    @property
    def names(self) -> tuple[str, ...]:
        return self.members.names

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
        entries = {speaker: self._entries[speaker] for speaker in speakers if speaker in self._entries}
        if len(entries) < len(self._entries):
            self._use(entries)  # a removal does not wait for anyone else's model
        entries = entries | self._load([speaker for speaker in speakers if speaker not in entries], problems)
        self._use(entries)
        self._stamp, self.problems = stamp, problems
        return True

    def site(self, name: str) -> SiteCalibration:
        sites = self._sites  # another thread may replace it meanwhile
        if name not in sites:
            sites[name] = SiteCalibration.load(self.gallery, name, self.fingerprint)
        return sites[name]

    def notice(self, site: str) -> str:
        """Return what the user should know of a site's calibration, if anything."""
        if self.engine.calibrated or self.site(site).is_current:
            return self.site(site).notice
        return "nobody is named until `ggmm-stream calibrate` has measured this embedding model with these speakers"

    def lookalikes(self, names: Iterable[str]) -> dict[str, str]:
        """Return, for each of `names` whose speech would pass as another member's, that member."""
        speakers, found = {speaker.name: speaker for speaker in self._entries}, {}
        for name in names if len(self) > 1 and self.engine.calibrated else ():
            if not (evidence := self._sample(self.gallery.recordings(speakers[name])[::-1])).parts:
                continue
            nearest = (self.names[place] for place in np.argsort(-self.members.rank(evidence).scores)[:N_NEAREST])
            others = Members({other: self._entries[speakers[other]] for other in nearest if other != name}, self.engine)
            ranking = others.rank(evidence)
            if ranking.score > ranking.calibration.threshold(len(self), LOOKALIKE_RATE):
                found[name] = ranking.best
        return found

    def same_voice(self, a: np.ndarray, b: np.ndarray) -> bool:
        """Say whether two 16 kHz recordings may be of one person. Too little speech counts as yes."""
        entry, evidence = self.engine.enrol([b]), self._sample([a])
        return not (entry and evidence.parts) or Members({"": entry}, self.engine).rank(evidence).score > OTHER_VOICE

    def _sample(self, recordings: list[np.ndarray]) -> Evidence:
        """Return a visit's worth of speech, in one band."""
        heard = (part for samples in recordings for part in speech_in([samples], self.engine.model))
        evidence = Evidence(list(islice(heard, MAX_WINDOWS)))
        if evidence.parts and evidence.by_telephone:
            return evidence.against(self.engine.model.backgrounds[TELEPHONE])
        return evidence

    def _load(self, speakers: list[Speaker], problems: list[str]) -> dict[Speaker, Any]:
        cached = {speaker: self.gallery.read_cache(speaker, self.engine.tag) for speaker in speakers}
        missing = [speaker for speaker, data in cached.items() if data is None]
        for done, speaker in enumerate(missing, 1):
            try:
                cached[speaker] = self.engine.build_cache(self.gallery, speaker)
            except GgmmError as error:
                problems.append(str(error))
            if self._progress:
                self._progress(done, len(missing))
        entries = {speaker: unpack(data) for speaker, data in cached.items() if data}
        problems += [
            f"speaker {speaker.name!r} has too little speech; enrol them again with --replace"
            for speaker, entry in entries.items()
            if not entry
        ]
        return {speaker: entry for speaker, entry in entries.items() if entry}

    def _use(self, entries: dict[Speaker, Any]) -> None:
        self._entries, self.fingerprint = entries, fingerprint(self.engine.tag, entries)
        self._sites = {}
        self.members = Members({speaker.name: entry for speaker, entry in entries.items()}, self.engine)
