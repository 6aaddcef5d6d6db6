"""Keeps the daemon's speakers in step with the gallery."""

import logging
import threading
from collections.abc import Callable, Set
from dataclasses import replace

from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.service.capture import describe
from ggmm_stream.speakers.gallery import Gallery

CHECK_S = 0.5
PROBLEMS_SHOWN = 5

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, config: Config, progress: Callable[[int, int], None]) -> None:
        self._gallery = Gallery(config.gallery)
        self._followed = self._gallery.stamp()
        self._fault = ""
        self.roster = Roster(self._gallery, config, progress)
        self._names = set(self.roster.names)

    def follow(self, stopping: threading.Event) -> None:
        """Runs in a thread of its own, so that building a model delays no decision."""
        logged = None
        while True:
            if (news := "; ".join([f"speakers loaded: {len(self.roster)}", *self.problems()])) != logged:
                log.info("%s", logged := news)
            if stopping.wait(CHECK_S):
                return
            try:
                stamp = self._gallery.stamp()
                if self.roster.refresh():
                    self._names = set(self.roster.names)
                self._followed, self._fault = stamp, ""
            except Exception as error:
                self._fault = describe(error)

    def problems(self) -> list[str]:
        problems = ([self._fault] if self._fault else []) + self.roster.problems
        if len(problems) > PROBLEMS_SHOWN:
            return [*problems[:PROBLEMS_SHOWN], f"and {len(problems) - PROBLEMS_SHOWN} more"]
        return problems or ([] if len(self.roster) else ["nobody is enrolled"])

    def without_removed(self, decision: Decision) -> Decision:
        """A removal counts from the moment it is made, though the roster may not have caught up."""
        if decision.scores:
            enrolled = self._still_enrolled(decision.scores.keys())
            decision = replace(decision, scores={name: s for name, s in decision.scores.items() if name in enrolled})
        if decision.speaker and not self._still_enrolled({decision.speaker}):
            return replace(decision, status="unknown", speaker=None, reason="the gallery has changed")
        return decision

    def _still_enrolled(self, names: Set[str]) -> Set[str]:
        try:
            if self._gallery.stamp() == self._followed:
                return names & self._names
            if len(names) == 1:  # spares a large gallery its listing
                return {name for name in names if name in self._gallery}
            return names & set(self._gallery.names())
        except GgmmError:
            return set()  # a gallery that cannot be read vouches for nobody
