"""The rules by which a turn gets a name, or does not."""

import math
from dataclasses import dataclass
from functools import cache

from ggmm_stream.messages import Status
from ggmm_stream.recognition.site import SiteCalibration
from ggmm_stream.recognition.turn import VISIT_SEGMENTS, Turn
from ggmm_stream.scoring.speaker_models import ScoreTable, SpeakerModels

MIN_SPEECH_S = 1.0
MIN_IN_FULL_S = 0.5  # less is not worth a costly extractor's time
FORGIVENESS_S = 600  # failed tries fade with this time constant

# Scores and their differences are in deviations of a stranger's score.
MIN_LEAD = 0.5  # over the runner-up
MIN_LEAD_OVER_RIVAL = 3.0  # over a runner-up who passes the threshold too
FIRST_NAMING = 1.2  # the bar of support is this much lower while a turn has no name to inherit
CONTRADICTION = -4.0  # a segment this far under the bar of support is someone else
SURELY_A_STRANGER = 0.3  # under this, costly extractors are not asked again
NEAR_MISS = 1.0  # a try that scores less counts for less, so that ordinary talk nearby costs the speakers little


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str | None = None
    table: ScoreTable | None = None
    threshold: float | None = None


class Tries:
    """Failed tries at each name, so that nobody gets in by sheer persistence."""

    def __init__(self) -> None:
        self.now_s = 0.0
        self._tallies: dict[str, tuple[float, float]] = {}  # a count, and when it was made

    def share(self, name: str) -> float:
        """Return the share of the false accept rate that is left for the next try. A first visit has all of it."""
        return min(VISIT_SEGMENTS / (self._count(name) + 1), 1)

    def fail(self, name: str, score: float) -> None:
        self._tallies[name] = self._count(name) + math.exp(min(score - NEAR_MISS, 0)), self.now_s

    def succeed(self, name: str) -> None:
        self._tallies.pop(name, None)

    def _count(self, name: str) -> float:
        count, then_s = self._tallies.get(name, (0.0, 0.0))
        return count * math.exp((then_s - self.now_s) / FORGIVENESS_S)


class DecisionPolicy:
    """Decides on a turn whose latest segment has just been added. The turn and its latest segment are scored once."""

    def __init__(self, turn: Turn, speakers: SpeakerModels, site: SiteCalibration, tries: Tries, rate: float) -> None:
        self._turn, self._speakers, self._site, self._tries, self._rate = turn, speakers, site, tries, rate
        self._score = cache(speakers.score)

    def identify(self, *, hurried: bool) -> Verdict:
        turn, speakers = self._turn, self._speakers
        if not speakers.names:
            return Verdict("unknown", "nobody is enrolled")
        if turn.name and turn.name not in speakers.places:
            turn.restart()
        may_ask = speakers.model.has_costly_extractor and not hurried and turn.latest.seconds >= MIN_IN_FULL_S
        if may_ask and not self._is_settled():
            turn.hear_latest_in_full()
        if turn.name and (self._score(turn.speech).best != turn.name or self._support(turn.name) < CONTRADICTION):
            turn.restart()  # a turn never has two names

        table = self._score(turn.speech)
        rate = self._rate * self._tries.share(table.best)
        threshold = table.norm.threshold(len(table.names), rate) + self._shift()
        status, reason = self._status(table, threshold)
        if status == "identified":
            turn.name = table.best
            self._tries.succeed(table.best)
        elif status == "unknown":
            self._tries.fail(table.best, table.score)
        return Verdict(status, reason, table, threshold)

    def _shift(self) -> float:
        """A site's lower threshold was measured with every extractor, and holds only with every one."""
        in_full = self._turn.speech.in_full or not self._speakers.model.has_costly_extractor
        return self._site.shift if in_full else max(self._site.shift, 0)

    def _is_settled(self) -> bool:
        """Say whether the cheap extractors can carry on an answer that all of them gave earlier in the turn."""
        turn = self._turn
        if not turn.speech.in_full:
            return False
        if turn.name:
            return self._support(turn.name) >= 0 and self._score(turn.speech).best == turn.name
        return self._score(turn.speech).score < SURELY_A_STRANGER

    def _status(self, table: ScoreTable, threshold: float) -> tuple[Status, str | None]:
        turn, rival = self._turn, table.runner_up
        if turn.speech.seconds < MIN_SPEECH_S:
            return "too_short", "too little speech so far"
        if not (self._speakers.model.is_calibrated or self._site.is_current):
            return "unknown", "this embedding model is not calibrated"
        if not table.score >= threshold:
            return "unknown", "below the threshold"
        if rival is not None and table.score - rival < (MIN_LEAD if rival < threshold else MIN_LEAD_OVER_RIVAL):
            return "unknown", "two speakers score alike"
        if self._support(table.best) + (0 if turn.name else FIRST_NAMING) >= 0:
            return "identified", None
        if turn.latest.seconds < MIN_SPEECH_S:
            return "too_short", "too little new speech"
        return "unknown", "the latest speech is in doubt"

    def _support(self, name: str) -> float:
        """Return how well the latest segment bears `name` out by itself, lest a stranger ride on a speaker's words."""
        if self._turn.latest is self._turn.speech:
            return math.inf
        table = self._score(self._turn.latest)
        return float(table.scores[self._speakers.places[name]]) - table.norm.support - max(self._site.shift, 0)
