"""Enrolling and recognising from Python, a recording at a time, with no daemon."""

import logging
import os
import secrets
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from ggmm_stream.audio import RATE, decoding
from ggmm_stream.audio.mixing import mono_floats
from ggmm_stream.config import Config, load_config
from ggmm_stream.enrolment.confirmation import confirm
from ggmm_stream.enrolment.enroller import Enroller
from ggmm_stream.errors import GgmmError
from ggmm_stream.features.segmenter import checked_rate
from ggmm_stream.messages import Utterance
from ggmm_stream.recognition.advice import explain
from ggmm_stream.recognition.decider import Decider
from ggmm_stream.recognition.history import History
from ggmm_stream.recognition.roster import Progress, Roster
from ggmm_stream.recognition.utterance import Spoken
from ggmm_stream.speakers.gallery import Gallery, Mode, Speaker

Audio = str | os.PathLike[str] | np.ndarray

log = logging.getLogger(__name__)


class Recognizer:
    """Audio is the path of a recording, or mono samples with their `sample_rate`. Each is judged afresh.

    What is not given comes from the configuration file. `site` names the input that the audio came through, and
    `channel` chooses one of a recording's, from 1. It follows the gallery's changes, and threads can share it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        config: Config | None = None,
        *,
        site: str | None = None,
        channel: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        config = config or load_config()
        self.config = replace(config, gallery=Gallery(config.gallery if path is None else path).path)
        self.roster = Roster(Gallery(self.config.gallery), self.config, progress)
        self.site = self.config.site(site)
        self._given_site, self._channel, self._run_id = site, channel, secrets.token_hex(8)

    def enroll(
        self,
        name: str,
        *recordings: Audio,
        sample_rate: int | None = None,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
    ) -> Speaker:
        """Apply the checks of the command `enroll`. A refusal is a GgmmError, and warnings are logged."""
        if add and replace:
            raise GgmmError("give add or replace, not both")
        mode: Mode = "add" if add else "replace" if replace else "new"
        enroller = Enroller(self.config, mode, log.warning, site=self._given_site, force=force)
        labelled = [
            (f"recording {number}", [_at_16_khz(each, sample_rate)])
            if isinstance(each, np.ndarray)
            else enroller.labelled(_path(each), self._channel)
            for number, each in enumerate(recordings, 1)
        ]
        speaker = enroller.enrol_recordings(name, labelled).speaker
        enroller.finish(self.roster)
        return speaker

    def identify(self, audio: Audio, *, sample_rate: int | None = None, scores: bool = False) -> Utterance:
        """Say who speaks, in one answer. Its `speaker` is None unless that is sure."""
        return self._answer(audio, sample_rate, None, scores)

    def verify(self, name: str, audio: Audio, *, sample_rate: int | None = None) -> Utterance:
        """Say whether this is `name`. The answer's `speaker` is that name, or else None."""
        self.roster.refresh()
        claimed = name if name in self.roster.snapshot.speakers else self.roster.gallery.enrolled_name(name)
        return self._answer(audio, sample_rate, claimed, scores=False)

    def confirm(self, name: str, audio: Audio, *, sample_rate: int | None = None) -> float:
        """Learn from speech that is known to be `name`'s, and return its seconds. A refusal is a GgmmError."""
        return confirm(self.config, name, self._spoken(audio, sample_rate).speech, self.site or None, by_owner=True)

    def why(self, name: str, audio: Audio, *, sample_rate: int | None = None) -> str:
        """Say in plain words how close this speech comes to `name`, and what would help."""
        self.roster.refresh()
        speech, origin = self._spoken(audio, sample_rate).speech, "FILE" if isinstance(audio, np.ndarray) else audio
        return "\n".join(explain(self.roster, name, speech, self.site, History.on(time.monotonic), [os.fspath(origin)]))

    def _answer(self, audio: Audio, sample_rate: int | None, claimed: str | None, scores: bool) -> Utterance:
        spoken = self._spoken(audio, sample_rate)
        self.roster.refresh()
        source = "samples" if isinstance(audio, np.ndarray) else os.fspath(audio)
        rate = self.config.false_accept_rate
        decider = Decider(self.roster, source, self.site, rate, with_scores=scores, run_id=self._run_id)
        return decider.on_utterance(spoken, time.time(), claimed)

    def _spoken(self, audio: Audio, sample_rate: int | None) -> Spoken:
        blocks: Iterable[np.ndarray] = (
            [_at_16_khz(audio, sample_rate)]
            if isinstance(audio, np.ndarray)
            else decoding.blocks(_path(audio), self._channel)
        )
        return Spoken.of_recording(blocks, self.roster.model.vad)


def _path(audio: object) -> Path:
    if not isinstance(audio, str | os.PathLike):
        raise GgmmError(f"audio is a path or a NumPy array, not a {type(audio).__name__}")
    return Path(audio)


def _at_16_khz(samples: np.ndarray, sample_rate: int | None) -> np.ndarray:
    if sample_rate is None:  # a guess would give a wrong answer, and no error
        raise GgmmError("an array needs its sample_rate")
    floats = mono_floats(samples).astype(np.float32, copy=False)
    return floats if checked_rate(sample_rate) == RATE else soxr.resample(np.nan_to_num(floats), sample_rate, RATE)
