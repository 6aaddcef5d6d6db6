"""Keeps the daemon's speakers in step with the gallery."""

import logging
import threading
from collections.abc import Callable

from ggmm_stream.config import Config
from ggmm_stream.errors import describe
from ggmm_stream.recognition.advice import site_advice
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.scoring.speaker_models import SpeakerModels
from ggmm_stream.speakers.gallery import Gallery

CHECK_S = 0.5
PROBLEMS_SHOWN = 5

log = logging.getLogger(__name__)


class GalleryReloader:
    def __init__(self, config: Config, progress: Callable[[int, int], None]) -> None:
        self._fault = ""
        self._advice: dict[str, tuple[SpeakerModels, str]] = {}
        self.roster = Roster(Gallery(config.gallery), config, progress)
        self._has_existed = self.roster.gallery.exists()

    def follow(self, stopping: threading.Event) -> None:
        """Runs in a thread of its own, so that building a model delays no decision."""
        logged = None
        while True:
            if (news := "; ".join([f"speakers loaded: {len(self.roster)}", *self.problems()])) != logged:
                log.info("%s", logged := news)
            if stopping.wait(CHECK_S):
                return
            try:
                self.roster.refresh()
                self._fault = self._check_presence()
            except Exception as error:
                self._fault = describe(error)

    def names_nobody(self, site: str) -> bool:
        """Say whether something keeps everyone who is enrolled from being named at a site."""
        roster = self.roster
        return bool(self._fault or (roster.site(site).fault if len(roster) else roster.problems))

    def advice(self, site: str) -> str:
        """It is worked out once for each state of the gallery."""
        current = self.roster.site(site)
        if self._advice.get(site, (None,))[0] is not current.speakers:
            self._advice[site] = current.speakers, site_advice(current, current.speakers.names)
        return self._advice[site][1]

    def problems(self) -> list[str]:
        problems = ([self._fault] if self._fault else []) + self.roster.problems
        if len(problems) > PROBLEMS_SHOWN:
            return [*problems[:PROBLEMS_SHOWN], f"and {len(problems) - PROBLEMS_SHOWN} more"]
        return problems or ([] if len(self.roster) else ["nobody is enrolled"])

    def _check_presence(self) -> str:
        """A missing folder is an empty gallery, unless it was there before."""
        gallery = self.roster.gallery
        if len(self.roster) or gallery.exists():
            self._has_existed = True
            return ""
        return (
            f"the gallery {gallery.path} has gone; put it back, enrol someone or restart" if self._has_existed else ""
        )
