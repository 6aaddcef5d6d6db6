"""All that someone said in one go, before anything is decided about it."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ggmm_stream.features.endpointer import Sound
from ggmm_stream.features.segmenter import sounds_of_blocks
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.features.vad import Vad
from ggmm_stream.recognition.turn import PAUSE_S
from ggmm_stream.scoring.speech import Speech

MOST_SEGMENTS = 16  # of a long recording, evenly spread: more would say nothing new


@dataclass(frozen=True, eq=False)
class Spoken:
    speech: Speech  # it is empty if there was none
    start_s: float
    end_s: float
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @classmethod
    def of_sound(cls, sound: Sound, vad: Vad, offset_s: float) -> "Spoken":
        return cls(
            Speech(filter(None, map(vad.detect, sound.segments))), offset_s + sound.start_s, offset_s + sound.end_s
        )

    @classmethod
    def of_recording(cls, blocks: Iterable[np.ndarray], vad: Vad) -> "Spoken":
        """Take a 16 kHz recording of any length for one utterance, in constant memory."""
        parts: list[SegmentFeatures] = []
        start_s = end_s = 0.0
        count, stride = 0, 1
        for sound in sounds_of_blocks(blocks, PAUSE_S):
            for part in filter(None, map(vad.detect, sound.segments)):
                start_s, end_s = start_s if count else sound.start_s, sound.end_s
                parts += [part] * (count % stride == 0)
                count, latest = count + 1, part
                if len(parts) > MOST_SEGMENTS:
                    parts, stride = parts[::2], 2 * stride
        if count and parts[-1] is not latest:  # the last words must be the speaker's own
            parts.append(latest)
        return cls(Speech(parts), start_s, end_s)
