"""Samples in, decisions out: the engine behind the daemon, `identify` and `evaluate`."""

import itertools
import secrets
import time

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.features.front_end import FrontEnd, Window
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.verdict import Examiner
from ggmm_stream.speakers.gallery import Gallery

_FLOAT = np.dtype(np.float32)


class Identifier:
    """Identifies the speakers of one stream.

    Given a Gallery, it follows that gallery's changes. Several streams can share a Roster, whose owner refreshes it.
    `site` names the calibration to use, which by default is the source's.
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
    ) -> None:
        self._front_end, self._rate = FrontEnd(sample_rate), sample_rate
        self._roster = gallery if isinstance(gallery, Roster) else Roster(gallery, config)
        self._follows = self._roster is not gallery
        self._examiner = Examiner(self._roster, (config or self._roster.config).false_accept_rate, site or source)
        self._source, self._with_scores = source, scores
        self._run_id, self._seq, self._position_s = secrets.token_hex(8), itertools.count(), 0.0

    @property
    def samples_due(self) -> int:
        """How many more samples the next decision needs."""
        return self._front_end.samples_due

    def push(self, samples: np.ndarray) -> list[Decision]:
        """Take any number of mono samples, floats or 16-bit integers, and return the decisions now due."""
        if getattr(samples, "dtype", None) is not _FLOAT or samples.ndim != 1:  # this may run every 10 ms
            samples = _mono_floats(samples)
        windows = self._front_end.push(samples)
        return [self._decide(window) for window in windows] if windows else []

    def finish(self) -> list[Decision]:
        """Return the decision on the remainder, if there is one. What is pushed next starts afresh."""
        decisions = [self._decide(window) for window in self._front_end.finish()]
        self.skip(0)
        return decisions

    def skip(self, seconds: float) -> None:
        """Note a gap in the audio. The unfinished window is dropped, and no evidence spans the gap."""
        self._position_s += self._front_end.held_s + seconds
        self._front_end = FrontEnd(self._rate)
        self._examiner.turn.end()

    def _decide(self, window: Window) -> Decision:
        if self._follows:
            self._roster.refresh()
        verdict = self._examiner.examine(window)
        start_s, self._position_s = self._position_s, self._position_s + window.duration_s
        ranking, scores = verdict.ranking, None
        if self._with_scores and verdict.status != "no_speech":
            scores = (
                dict(zip(ranking.names, ranking.scores.astype(float).round(3).tolist(), strict=True)) if ranking else {}
            )
        return Decision(
            run_id=self._run_id,
            seq=next(self._seq),
            source=self._source,
            time=time.time(),
            start_s=round(start_s, 6),
            end_s=round(self._position_s, 6),
            status=verdict.status,
            speaker=ranking.best if ranking and verdict.status == "identified" else None,
            turn=self._examiner.turn.number,
            score=round(ranking.score, 3) if ranking else None,
            threshold=None if verdict.threshold is None else round(verdict.threshold, 3),
            margin=round(ranking.score - ranking.runner_up, 3) if ranking and ranking.runner_up is not None else None,
            speech_s=round(float(self._examiner.turn.evidence.seconds), 2),
            reason=verdict.reason,
            scores=scores,
        )


def _mono_floats(samples: np.ndarray) -> np.ndarray:
    samples = np.asarray(samples)
    if samples.ndim == 2 and samples.shape[1] == 1:  # as sounddevice gives them
        samples = samples[:, 0]
    if samples.ndim != 1 or not (samples.dtype.kind == "f" or samples.dtype == np.int16):
        raise GgmmError(f"expected one channel of floats or int16, not {samples.dtype} of shape {samples.shape}")
    return samples if samples.dtype.kind == "f" else samples * np.float32(1 / 32768)
