"""Judges the voice commands of one input. Each comes whole, and its answer is published when its source says so."""

import itertools
import time
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from ggmm_stream.messages import Decision, Utterance
from ggmm_stream.recognition.decider import Decider
from ggmm_stream.recognition.utterance import Spoken
from ggmm_stream.service.publisher import Publisher
from ggmm_stream.service.recent import Heard, RecentUtterances
from ggmm_stream.sources.base import Answer


class VoiceCommands:
    """A command has no windows. It gives one decision as it begins, which clears the last name, and one at its end."""

    def __init__(self, decider: Decider, publisher: Publisher, recent: RecentUtterances) -> None:
        self._decider, self._publisher, self._recent = decider, publisher, recent
        self._decision_numbers, self._utterance_numbers, self._turn = itertools.count(), itertools.count(), 0

    def announce(self) -> None:
        self._turn += 1
        nothing = dict.fromkeys(("speaker", "score", "threshold", "margin")) | {"start_s": 0.0, "end_s": 0.0}
        self._send_decision(nothing | {"status": "too_short", "reason": "a command has begun", "speech_s": 0.0})

    def judge(self, samples: np.ndarray) -> Answer:
        """Take 16 kHz samples."""
        spoken = Spoken.of_recording([samples], self._decider.roster.model.vad)
        return partial(self._publish, spoken, self._decider.on_utterance(spoken, time.time()))

    def _publish(self, spoken: Spoken, answer: Utterance, doubt: str) -> Utterance:
        if answer.speaker and answer.speaker not in self._decider.roster.gallery:
            doubt = "the gallery has changed"
        if doubt:
            answer = replace(answer, speaker=None, speaker_id=None, status="unknown", reason=doubt)
        answer = replace(answer, seq=next(self._utterance_numbers), time=time.time(), turn=self._turn)
        self._send_decision({each.name: getattr(answer, each.name) for each in fields(Decision)})
        self._publisher.send(answer)
        if spoken.speech.parts and not doubt:
            self._recent.add(Heard(answer.source, spoken, answer.time))
        return answer

    def _send_decision(self, verdict: dict[str, Any]) -> None:
        place = {"run_id": self._publisher.run_id, "source": self._decider.source, "turn": self._turn}
        whole: dict[str, Any] = verdict | place | {"seq": next(self._decision_numbers), "time": time.time()}
        self._publisher.send(Decision(**whole))
