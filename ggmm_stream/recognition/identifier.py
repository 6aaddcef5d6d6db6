"""Samples in, decisions out: the engine behind the daemon, `identify` and `evaluate`."""

import itertools
import secrets
import time
from collections.abc import Callable

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.audio.mixing import mono_floats
from ggmm_stream.config import Config
from ggmm_stream.features.segmenter import Segment, Segmenter
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.policy import DecisionPolicy, Tries, Verdict
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.turn import Turn
from ggmm_stream.scoring.speaker_models import ScoreTable
from ggmm_stream.speakers.gallery import Gallery

_FLOAT = np.dtype(np.float32)


class Identifier:
    """Identifies the speakers of one stream.

    Given a Gallery, it follows that gallery's changes. Several streams can share a Roster, whose owner refreshes it.
    `site` names the calibration to use, which by default is the source's. `clock` gives a decision's `time` from its
    `end_s`; by default that is the moment at which it is made.
    """

    def __init__(
        self,
        gallery: Gallery | Roster,
        sample_rate: int = RATE,
        *,
        config: Config | None = None,
        source: str = "mic",
        site: str | None = None,
        scores: bool = False,
        run_id: str | None = None,
        clock: Callable[[float], float] = lambda end_s: time.time(),
    ) -> None:
        self._segmenter, self._sample_rate = Segmenter(sample_rate), sample_rate
        self._roster = _roster_for(gallery, config)
        self._follows = self._roster is not gallery
        self._false_accept_rate = (config or self._roster.config).false_accept_rate
        self._turn, self._tries = Turn(self._roster.model), Tries()
        self._source, self._site, self._with_scores = source, source if site is None else site, scores
        self._run_id, self._clock = run_id or secrets.token_hex(8), clock
        self.hurried = False  # if set, costly extractors are left out
        self._seq, self._position_s = itertools.count(), 0.0

    @property
    def samples_due(self) -> int:
        """How many more samples the next decision needs."""
        return self._segmenter.samples_due

    def push(self, samples: np.ndarray) -> list[Decision]:
        """Take any number of mono samples, floats or 16-bit integers, and return the decisions now due."""
        if getattr(samples, "dtype", None) is not _FLOAT or samples.ndim != 1:  # this may run every 10 ms
            samples = mono_floats(samples)
        segments = self._segmenter.push(samples)
        return [self._decide(segment) for segment in segments] if segments else []

    def finish(self) -> list[Decision]:
        """Return the decision on the remainder, if there is one. What is pushed next starts afresh."""
        decisions = [self._decide(segment) for segment in self._segmenter.finish()]
        self.skip(0)
        return decisions

    def skip(self, seconds: float) -> None:
        """Note a gap in the audio. The unfinished window is dropped, and no evidence spans the gap."""
        self._position_s += self._segmenter.held_s + seconds
        self._segmenter = Segmenter(self._sample_rate)
        self._turn.end()

    def _decide(self, segment: Segment) -> Decision:
        verdict = self._verdict(segment)
        start_s, self._position_s = self._position_s, self._position_s + segment.duration_s
        table = verdict.table
        return Decision(
            run_id=self._run_id,
            seq=next(self._seq),
            source=self._source,
            time=self._clock(self._position_s),
            start_s=round(start_s, 6),
            end_s=round(self._position_s, 6),
            status=verdict.status,
            speaker=table.best if table and verdict.status == "identified" else None,
            turn=self._turn.number,
            score=round(table.score, 3) if table else None,
            threshold=None if verdict.threshold is None else round(verdict.threshold, 3),
            margin=round(table.score - table.runner_up, 3) if table and table.runner_up is not None else None,
            speech_s=round(float(self._turn.speech.seconds), 2),
            reason=verdict.reason,
            scores=self._scores(table) if self._with_scores and verdict.status != "no_speech" else None,
        )

    def _verdict(self, segment: Segment) -> Verdict:
        roster, turn = self._roster, self._turn
        if self._follows:
            roster.refresh()
        self._tries.now_s += segment.duration_s
        if not (features := roster.model.vad.detect(segment)):
            if turn.speech.parts:
                turn.end()
            return Verdict("no_speech")
        turn.add(features)
        policy = DecisionPolicy(turn, roster.speakers, roster.site(self._site), self._tries, self._false_accept_rate)
        verdict = policy.identify(hurried=self.hurried)
        if verdict.status == "identified" and turn.name and not roster.still_enrolled({turn.name}):
            return Verdict("unknown", "the gallery has changed", verdict.table, verdict.threshold)
        return verdict

    def _scores(self, table: ScoreTable | None) -> dict[str, float]:
        scores = dict(zip(table.names, table.scores.astype(float).round(3).tolist(), strict=True)) if table else {}
        for removed in scores.keys() - self._roster.still_enrolled(scores.keys()):
            del scores[removed]
        return scores


def _roster_for(speakers: Gallery | Roster, config: Config | None) -> Roster:
    """A shared Roster serves, unless `config` asks for a method or a model that it does not have."""
    if isinstance(speakers, Gallery):
        return Roster(speakers, config)
    for key in ("method", "model", "embedding_model") if config else ():
        if getattr(config, key) not in (getattr(Config, key), getattr(speakers.config, key)):
            return Roster(speakers.gallery, config)
    return speakers
