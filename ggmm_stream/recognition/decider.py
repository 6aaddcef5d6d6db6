"""Applies the policy to the speech of one source, and words each verdict as a message."""

import itertools
import secrets
from dataclasses import dataclass, field
from typing import Any

from ggmm_stream.messages import Decision, Utterance
from ggmm_stream.recognition.history import History
from ggmm_stream.recognition.policy import Policy, Verdict
from ggmm_stream.recognition.roster import Roster, Snapshot
from ggmm_stream.recognition.turn import Turn
from ggmm_stream.recognition.utterance import Spoken
from ggmm_stream.scoring.speech import Speech


@dataclass(eq=False)
class Decider:
    roster: Roster
    source: str
    site: str  # whose calibration applies
    false_accept_rate: float
    history: History = field(default_factory=lambda: History.on(lambda: 0.0))
    with_scores: bool = False
    run_id: str = field(default_factory=lambda: secrets.token_hex(8))
    hurried: bool = False  # if set, costly extractors are left out

    def __post_init__(self) -> None:
        self._window_numbers, self._utterance_numbers = itertools.count(), itertools.count()

    def on_window(self, turn: Turn, start_s: float, end_s: float, time: float) -> Decision:
        """The window's segment has been added to `turn`, which is empty if it held no speech."""
        snapshot = self.roster.snapshot
        verdict = self._policy(snapshot).on_turn(turn) if turn.speech.parts else Verdict("no_speech")
        fields = self._fields(snapshot, verdict, turn.speech, start_s, end_s)
        return Decision(seq=next(self._window_numbers), time=time, turn=turn.number, **fields)

    def on_utterance(self, spoken: Spoken, time: float, claimed: str | None = None) -> Utterance:
        snapshot, speech, number = self.roster.snapshot, spoken.speech, next(self._utterance_numbers)
        verdict = self._policy(snapshot).on_utterance(speech, claimed) if speech.parts else Verdict("no_speech")
        fields = self._fields(snapshot, verdict, speech, spoken.start_s, spoken.end_s)
        return Utterance(seq=number, time=time, turn=number, utterance=spoken.id, **fields)

    def _policy(self, snapshot: Snapshot) -> Policy:
        site = self.roster.site(self.site, snapshot)
        return Policy(site, self.history, self.false_accept_rate, hurried=self.hurried)

    def _fields(self, snapshot: Snapshot, verdict: Verdict, speech: Speech, start: float, end: float) -> dict[str, Any]:
        table = verdict.table
        if verdict.speaker and not self.roster.still_enrolled(snapshot, {verdict.speaker}):
            verdict = Verdict("unknown", "the gallery has changed", table, verdict.threshold)
        return {
            "run_id": self.run_id,
            "source": self.source,
            "start_s": round(start, 6),
            "end_s": round(end, 6),
            "status": verdict.status,
            "speaker": verdict.speaker,
            "speaker_id": snapshot.speakers[verdict.speaker].id if verdict.speaker else None,
            "score": round(table.score, 3) if table else None,
            "threshold": None if verdict.threshold is None else round(verdict.threshold, 3),
            "margin": round(table.score - table.rival, 3) if table and table.rival is not None else None,
            "speech_s": round(float(speech.seconds), 2),
            "reason": verdict.reason,
            "scores": self._scores(snapshot, verdict) if self.with_scores and speech.parts else None,
        }

    def _scores(self, snapshot: Snapshot, verdict: Verdict) -> dict[str, float]:
        if not (table := verdict.table):
            return {}
        scores = dict(zip(table.names, table.scores.astype(float).round(3).tolist(), strict=True))
        for removed in scores.keys() - self.roster.still_enrolled(snapshot, scores.keys()):
            del scores[removed]
        return scores
