"""The rules by which a turn, an utterance or a claim gets a name, or does not."""

import math
from dataclasses import dataclass
from functools import cache

from ggmm_stream.messages import Status
from ggmm_stream.recognition.history import History, Tries
from ggmm_stream.recognition.site import Site
from ggmm_stream.recognition.turn import Turn
from ggmm_stream.scoring.speaker_models import ScoreTable
from ggmm_stream.scoring.speech import Speech

MIN_SPEECH_S = 1.0
MIN_IN_FULL_S = 0.5  # less is not worth a costly extractor's time
INHERITED = 0.03  # the share of strangers' segments that may keep up the name of whoever spoke before them
# A voice that matches a speaker's confirmed speech needs less against their enrolment, but never less than at this
# multiple of the rate. So whoever had their own voice confirmed, with a stolen PIN, gains little by it.
CONFIRMED_RATE = 2
MOST_FOREIGN = 0.3  # the share of an utterance that may be someone else's, unless it is the end

# Scores and their differences are in deviations of a stranger's score.
MIN_LEAD = 1.5  # over the runner-up: about one deviation of a difference between two scores
MIN_LEAD_OVER_RIVAL = 3.0  # over a runner-up who passes the threshold too
FIRST_NAMING = 1.2  # the bar of support is this much lower while there is no name to inherit
CONTRADICTION = -3.0  # a segment this far under the bar of support is someone else
SURELY_A_STRANGER = 0.3  # under this, costly extractors are not asked again


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str | None = None
    table: ScoreTable | None = None
    threshold: float | None = None

    @property
    def speaker(self) -> str | None:
        return self.table.candidate if self.table and self.status == "identified" else None

    @property
    def shortfall(self) -> float:
        """How far the score lies under the threshold."""
        return self.threshold - self.table.score if self.table and self.threshold is not None else math.inf


class Policy:
    """It serves one decision, in which no speech is scored twice. When `hurried`, it asks no costly extractor."""

    def __init__(self, site: Site, history: History, rate: float, *, hurried: bool = False) -> None:
        self._site, self._speakers, self._history, self._rate = site, site.speakers, history, rate
        self._may_ask = site.speakers.model.has_costly_extractor and not hurried
        self._score = cache(site.speakers.score)

    def on_turn(self, turn: Turn) -> Verdict:
        """Decide on a turn whose latest segment has just been added."""
        if not self._speakers.names:
            return Verdict("unknown", "nobody is enrolled")
        if turn.name and turn.name not in self._speakers.places:
            turn.restart()
        if self._may_ask and turn.latest.seconds >= MIN_IN_FULL_S and not self._is_settled(turn):
            turn.hear_latest_in_full()
        if turn.name and not self._keeps_its_name(turn, CONTRADICTION):
            turn.restart()  # a turn never has two names

        tries = self._history.window_tries
        table = self._score(turn.speech)
        threshold = self._threshold(table, turn.speech, len(table.names), tries)
        refusal = self._refusal(turn.speech, table, threshold) or _too_alike(table, threshold)
        status, reason = refusal or self._unsupported(turn, table.candidate) or ("identified", None)
        verdict = _counted(Verdict(status, reason, table, threshold), tries)
        turn.name = verdict.speaker or turn.name
        if status == "unknown" and self._history.passers_by:
            self._history.passers_by.hear(table.candidate, table.score - table.norm.usual, verdict.shortfall)
        return verdict

    def on_utterance(self, speech: Speech, claimed: str | None = None, *, counts: bool = True) -> Verdict:
        """Say who spoke or, with `claimed`, only whether that person did. Unless it `counts`, it is no try."""
        if not self._speakers.names:
            return Verdict("unknown", "nobody is enrolled")
        if claimed and claimed not in self._speakers.places:
            return Verdict("unknown", "nobody of that name is enrolled")
        if self._may_ask and speech.seconds >= MIN_SPEECH_S:
            speech = speech.heard_in_full()
        tries = self._history.utterance_tries
        table = self._score(speech, claimed)
        threshold = self._threshold(table, speech, 1 if claimed else len(table.names), tries)
        refusal = self._refusal(speech, table, threshold)
        refusal = refusal or (_outscored(table) if claimed else _too_alike(table, threshold))
        status, reason = refusal or self._two_voices(speech, table.candidate) or ("identified", None)
        verdict = Verdict(status, reason, table, threshold)
        return _counted(verdict, tries) if counts else verdict

    def _threshold(self, table: ScoreTable, speech: Speech, n_candidates: int, tries: Tries) -> float:
        name, passers_by = table.candidate, self._history.passers_by
        shift = self._site.shift_for(name, table.site_fit)
        if self._speakers.model.has_costly_extractor and not speech.in_full:
            shift = max(shift, 0)  # a lower threshold was measured with every extractor
        raised = passers_by.raise_for(name) if passers_by else 0
        rate = self._rate * tries.share(name)
        threshold = table.norm.threshold(n_candidates, rate)
        if table.confirmed is not None:
            lowest = table.norm.threshold(n_candidates, CONFIRMED_RATE * rate)
            threshold = min(threshold, max(threshold + table.score - table.confirmed, lowest))
        return threshold + shift + raised

    def _refusal(self, speech: Speech, table: ScoreTable, threshold: float) -> tuple[Status, str] | None:
        if speech.seconds < MIN_SPEECH_S:
            return "too_short", "too little speech so far"
        if self._site.fault:
            return "unknown", "this input is not calibrated"
        if not table.score >= threshold:
            return "unknown", "below the threshold"
        return ("unknown", "an ignored voice") if table.is_ignored else None

    def _is_settled(self, turn: Turn) -> bool:
        """Say whether the cheap extractors can carry on an answer that all of them gave earlier in the turn."""
        if not turn.speech.in_full:
            return False
        return self._keeps_its_name(turn, 0) if turn.name else self._score(turn.speech).score < SURELY_A_STRANGER

    def _keeps_its_name(self, turn: Turn, least_support: float) -> bool:
        name = self._score(turn.speech).candidate
        return name == turn.name and self._support(turn.latest, name) >= least_support

    def _unsupported(self, turn: Turn, name: str) -> tuple[Status, str] | None:
        if turn.latest is turn.speech or self._support(turn.latest, name) + (0 if turn.name else FIRST_NAMING) >= 0:
            return None
        if turn.latest.seconds < MIN_SPEECH_S:
            return "too_short", "too little new speech"
        return "unknown", "the latest speech is in doubt"

    def _two_voices(self, speech: Speech, name: str) -> tuple[Status, str] | None:
        """Nobody may pass on the words of the person before them."""
        foreign_s, is_foreign = 0.0, False
        for part in speech.parts if len(speech.parts) > 1 else ():
            own, rest = Speech([part]), Speech(other for other in speech.parts if other is not part)
            if own.seconds >= MIN_SPEECH_S:
                support = self._support(own, name)
                is_foreign = support < -FIRST_NAMING or (
                    support < 0 and not self._speakers.model.is_one_voice(rest, own)
                )
                foreign_s += is_foreign * own.seconds
        return ("unknown", "more than one voice") if is_foreign or foreign_s > MOST_FOREIGN * speech.seconds else None

    def _support(self, speech: Speech, name: str) -> float:
        """Return how well one segment bears `name` out by itself, lest a stranger ride on a speaker's words."""
        table = self._score(speech, name)
        return table.score - table.norm.threshold(1, INHERITED) - max(self._site.shift, 0)


def _too_alike(table: ScoreTable, threshold: float) -> tuple[Status, str] | None:
    if table.rival is None or table.score - table.rival >= (
        MIN_LEAD if table.rival < threshold else MIN_LEAD_OVER_RIVAL
    ):
        return None
    return "unknown", "two speakers score alike"


def _outscored(table: ScoreTable) -> tuple[Status, str] | None:
    is_outscored = table.rival is not None and table.rival > table.score
    return ("unknown", "another speaker scores better") if is_outscored else None


def _counted(verdict: Verdict, tries: Tries) -> Verdict:
    if verdict.speaker:
        tries.succeed(verdict.speaker)
    elif verdict.table and verdict.status == "unknown":
        tries.fail(verdict.table.candidate, verdict.shortfall)
    return verdict
