"""The rules by which a window gets a name, or does not."""

import math
from dataclasses import dataclass

from ggmm_stream.features.front_end import Window
from ggmm_stream.messages import Status
from ggmm_stream.recognition.members import Members, Ranking
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.speech import hear
from ggmm_stream.recognition.turn import MAX_WINDOWS, Turn

MIN_SPEECH_S = 1.0
MIN_LEAD = 0.75  # over the runner-up, in deviations
MIN_LEAD_OVER_RIVAL = 4.0  # over a runner-up who passes the threshold too
CONTRADICTION = -2.0  # a window this far under the bar of support is someone else
FORGIVENESS_S = 600  # failed tries fade with this time constant


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str | None = None
    ranking: Ranking | None = None
    threshold: float | None = None


class Examiner:
    """Holds one stream's evidence."""

    def __init__(self, roster: Roster, false_accept_rate: float, site: str) -> None:
        self._roster, self._rate, self._site = roster, false_accept_rate, site
        self.turn = Turn(roster.engine)
        self._failures = 0.0

    def examine(self, window: Window) -> Verdict:
        self._failures *= math.exp(-window.duration_s / FORGIVENESS_S)
        if not (heard := hear(window, self._roster.engine.model)):
            if self.turn.evidence.parts:
                self.turn.end()
            return Verdict("no_speech")
        self.turn.add(heard)
        members = self._roster.members
        if not members.names:
            return Verdict("unknown", "nobody is enrolled")
        verdict = self._judge(members)
        self._failures = 0 if verdict.status == "identified" else self._failures + (verdict.status == "unknown")
        return verdict

    def _judge(self, members: Members) -> Verdict:
        turn = self.turn
        if turn.name and (turn.name not in members.places or members.support(turn.name, turn.latest) < CONTRADICTION):
            turn.restart()
        ranking = members.rank(turn.evidence)
        if turn.name and ranking.best != turn.name:  # one turn never has two names
            turn.restart()
            ranking = members.rank(turn.evidence)

        # Each further visit's worth of failures gets a smaller share of the rate, so that persistence buys little.
        rate = self._rate / max((self._failures + 1) / MAX_WINDOWS, 1)
        shift = self._roster.shift(self._site)
        threshold = ranking.calibration.threshold(len(members.names), rate) + shift
        status, reason = self._objection(members, ranking, threshold) or ("identified", None)
        if status == "identified":
            turn.name = ranking.best
        return Verdict(status, reason, ranking, threshold)

    def _objection(self, members: Members, ranking: Ranking, threshold: float) -> tuple[Status, str] | None:
        turn, rival = self.turn, ranking.runner_up
        if turn.evidence.seconds < MIN_SPEECH_S:
            return "too_short", "too little speech so far"
        if ranking.score < threshold:
            return "unknown", "below the threshold"
        if rival is not None and ranking.score - rival < (MIN_LEAD if rival < threshold else MIN_LEAD_OVER_RIVAL):
            return "unknown", "two speakers score alike"
        # Without this, a stranger who took over would ride on the member's earlier speech.
        if turn.evidence is not turn.latest and members.support(ranking.best, turn.latest) < 0:
            if turn.latest.seconds < MIN_SPEECH_S:
                return "too_short", "too little new speech"
            return "unknown", "the latest speech is in doubt"
        return None
