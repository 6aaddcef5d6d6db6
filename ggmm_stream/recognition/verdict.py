"""The rules by which a window gets a name, or does not."""

import math
from dataclasses import dataclass

from ggmm_stream.features.front_end import Window
from ggmm_stream.messages import Status
from ggmm_stream.recognition.members import Members, Ranking
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.tries import Tries
from ggmm_stream.recognition.turn import Turn
from ggmm_stream.scoring.speech import hear

# Scores and their differences are in deviations of a stranger's score.
MIN_SPEECH_S = 1.0
MIN_LEAD = 0.5  # over the runner-up
MIN_LEAD_OVER_RIVAL = 3.0  # over a runner-up who passes the threshold too
FIRST_NAMING = 1.2  # the bar of support is this much lower while a turn has no name to inherit
CONTRADICTION = -4.0  # a window this far under the bar of support is someone else
SURELY_A_STRANGER = 0.3  # under this, a second opinion is not asked for again


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str | None = None
    ranking: Ranking | None = None
    threshold: float | None = None


class Examiner:
    """Holds one stream's evidence."""

    def __init__(self, roster: Roster, false_accept_rate: float, site: str) -> None:
        self._roster, self._engine, self._rate, self._site = roster, roster.engine, false_accept_rate, site
        self.turn = Turn(roster.engine)
        self._tries = Tries()

    def examine(self, window: Window) -> Verdict:
        self._tries.now_s += window.duration_s
        if not (heard := hear(window, self._engine.model)):
            if self.turn.evidence.parts:
                self.turn.end()
            return Verdict("no_speech")
        self.turn.add(heard)
        members = self._roster.members
        if not members.names:
            return Verdict("unknown", "nobody is enrolled")
        if self.turn.name and self.turn.name not in members.places:
            self.turn.restart()
        if self._engine.second_opinion and not self._is_settled(members):
            self._engine.second_opinion.ask(self.turn.latest.parts[0])
        return self._judge(members)

    def _is_settled(self, members: Members) -> bool:
        """Say whether the mixture alone can carry on an answer that the second opinion gave earlier in the turn."""
        turn = self.turn
        if not self._engine.is_fused(turn.evidence):
            return False
        if turn.name:
            return self._support(members, turn.name) >= 0 and members.rank(turn.evidence).best == turn.name
        return members.rank(turn.evidence).score < SURELY_A_STRANGER

    def _judge(self, members: Members) -> Verdict:
        turn, ranking = self.turn, members.rank(self.turn.evidence)
        support = self._support(members, turn.name) if turn.name else math.inf
        if turn.name and (ranking.best != turn.name or support < CONTRADICTION):  # a turn never has two names
            turn.restart()
            ranking = members.rank(turn.evidence)
        threshold = self._threshold(ranking)
        if not turn.name and ranking.score >= threshold:
            support = self._support(members, ranking.best) + FIRST_NAMING
        status, reason = self._status(ranking, threshold, support)
        if status == "identified":
            turn.name = ranking.best
            self._tries.succeed(ranking.best)
        elif status == "unknown":
            self._tries.fail(ranking.best, ranking.score)
        return Verdict(status, reason, ranking, threshold)

    def _status(self, ranking: Ranking, threshold: float, support: float) -> tuple[Status, str | None]:
        turn, rival = self.turn, ranking.runner_up
        if turn.evidence.seconds < MIN_SPEECH_S:
            return "too_short", "too little speech so far"
        if not (self._engine.calibrated or self._roster.site(self._site).is_current):
            return "unknown", "this embedding model is not calibrated"
        if not ranking.score >= threshold:
            return "unknown", "below the threshold"
        if rival is not None and ranking.score - rival < (MIN_LEAD if rival < threshold else MIN_LEAD_OVER_RIVAL):
            return "unknown", "two speakers score alike"
        if support < 0 and turn.latest.seconds < MIN_SPEECH_S:
            return "too_short", "too little new speech"
        return ("unknown", "the latest speech is in doubt") if support < 0 else ("identified", None)

    def _threshold(self, ranking: Ranking) -> float:
        rate = self._rate * self._tries.share(ranking.best)
        return ranking.calibration.threshold(len(ranking.names), rate) + self._roster.site(self._site).shift

    def _support(self, members: Members, name: str) -> float:
        """Return how well the latest window bears `name` out by itself, lest a stranger ride on a member's speech."""
        latest = self.turn.latest
        if latest is self.turn.evidence:
            return math.inf
        ranking = members.rank(latest)
        bar = ranking.calibration.support + max(self._roster.site(self._site).shift, 0)
        return float(ranking.scores[members.places[name]]) - bar
