"""Samples in, decisions out: the engine behind the daemon, `identify` and `evaluate`."""

import secrets
import time
from collections.abc import Callable

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.audio.mixing import mono_floats
from ggmm_stream.config import Config
from ggmm_stream.features.endpointer import Endpointer, Sound
from ggmm_stream.features.segment import Segment
from ggmm_stream.features.segmenter import Segmenter
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.decider import Decider
from ggmm_stream.recognition.history import History
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.turn import Turn
from ggmm_stream.recognition.utterance import Spoken
from ggmm_stream.speakers.gallery import Gallery

_FLOAT = np.dtype(np.float32)


class Identifier:
    """Identifies the speakers of one stream: in each 2 s window and, with `utterances`, whenever one stops speaking.

    Given a Gallery, it follows that gallery's changes. Several streams can share a Roster, whose owner refreshes it.
    `site` names the calibration to use, which by default is the source's. `clock` gives a decision's `time` from its
    `end_s`; by default that is the moment at which it is made. Streams that share a `history` share their failed tries.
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
        utterances: bool = False,
        run_id: str | None = None,
        clock: Callable[[float], float] = lambda end_s: time.time(),
        history: History | None = None,
        on_spoken: Callable[[Spoken, Decision], None] = lambda spoken, answer: None,
    ) -> None:
        self._sample_rate, self._with_utterances, self._clock, self._on_spoken = (
            sample_rate,
            utterances,
            clock,
            on_spoken,
        )
        self._position_s = 0.0
        self._start_afresh()
        self._roster = _roster_for(gallery, config)
        self._follows = self._roster is not gallery
        self.turn = Turn(self._roster.model)
        self.decider = Decider(
            self._roster,
            source,
            source if site is None else site,
            (config or self._roster.config).false_accept_rate,
            history or History.on(lambda: self._position_s),
            with_scores=scores,
            run_id=run_id or secrets.token_hex(8),
        )

    @property
    def samples_due(self) -> int:
        """How many more samples are needed before any decision can be due."""
        return self._segmenter.samples_due

    def push(self, samples: np.ndarray) -> list[Decision]:
        """Take any number of mono samples, floats or 16-bit integers, and return the decisions now due."""
        if getattr(samples, "dtype", None) is not _FLOAT or samples.ndim != 1:  # this may run every 10 ms
            samples = mono_floats(samples)
        found = self._segmenter.push(samples)
        return self._decide(found) if found else []

    def finish(self) -> list[Decision]:
        """Return the decisions on the remainder. What is pushed next starts afresh."""
        decisions = self._decide(self._segmenter.finish())
        self.skip(0)
        return decisions

    def skip(self, seconds: float) -> None:
        """Note a gap in the audio. The unfinished window and utterance are dropped, and no evidence spans the gap."""
        self._position_s += self._segmenter.held_s + seconds
        self._start_afresh()
        self.turn.end()

    def _start_afresh(self) -> None:
        self._segmenter: Segmenter = Segmenter(self._sample_rate, Endpointer() if self._with_utterances else None)
        self._started_s = self._position_s

    def _decide(self, found: list[Segment | Sound]) -> list[Decision]:
        if self._follows:
            self._roster.refresh()
        decisions = (self._on_window(each) if isinstance(each, Segment) else self._on_sound(each) for each in found)
        return list(filter(None, decisions))

    def _on_window(self, segment: Segment) -> Decision:
        start_s, self._position_s = self._position_s, self._position_s + segment.duration_s
        if features := self._roster.model.vad.detect(segment):
            self.turn.add(features)
        elif self.turn.speech.parts:
            self.turn.end()
        return self.decider.on_window(self.turn, start_s, self._position_s, self._clock(self._position_s))

    def _on_sound(self, sound: Sound) -> Decision | None:
        spoken = Spoken.of_sound(sound, self._roster.model.vad, self._started_s)
        if not spoken.speech.parts:
            return None
        answer = self.decider.on_utterance(spoken, self._clock(spoken.end_s))
        self._on_spoken(spoken, answer)
        return answer


def _roster_for(speakers: Gallery | Roster, config: Config | None) -> Roster:
    """A shared Roster serves, unless `config` has another method or names another model."""
    if isinstance(speakers, Gallery):
        return Roster(speakers, config)
    for key in ("method", "model", "embedding_model") if config else ():
        if getattr(config, key) not in (None, getattr(speakers.config, key)):
            return Roster(speakers.gallery, config)
    return speakers
