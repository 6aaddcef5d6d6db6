"""Compares enrolled voices, to find one person under two names or two people under one."""

from itertools import islice

import numpy as np

from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.turn import VISIT_SEGMENTS
from ggmm_stream.scoring.model import Model
from ggmm_stream.scoring.speaker_models import SpeakerModels
from ggmm_stream.scoring.speech import Speech

LOOKALIKE_RATE = 0.02
N_NEAREST = 10
OTHER_VOICE = 1.5  # two recordings that score less against each other are taken for two people


def lookalike(roster: Roster, name: str) -> str | None:
    """Return the other speaker as whom this one would pass, if there is one."""
    if len(roster) < 2 or not roster.model.is_calibrated:
        return None
    speech = _visit(roster.model, roster.gallery.record(name).recordings()[::-1])
    if not speech.parts:
        return None
    nearest = (roster.names[place] for place in np.argsort(-roster.speakers.score(speech).scores)[:N_NEAREST])
    table = roster.speakers.only([other for other in nearest if other != name]).score(speech)
    return table.best if table.score > table.norm.threshold(len(roster), LOOKALIKE_RATE) else None


def same_voice(model: Model, a: np.ndarray, b: np.ndarray) -> bool:
    """Say whether two 16 kHz recordings may be of one person. Too little speech counts as yes."""
    enrolled, speech = model.enrol([b]), _visit(model, [a])
    return not (enrolled and speech.parts) or SpeakerModels(model, {"": enrolled}).score(speech).score > OTHER_VOICE


def _visit(model: Model, recordings: list[np.ndarray]) -> Speech:
    return Speech(islice(model.vad.speech_in(recordings), VISIT_SEGMENTS))
