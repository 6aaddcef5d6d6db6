"""One person's speech so far. It starts afresh after a pause or a change of voice."""

from ggmm_stream.features.mel import FRAMES_PER_S
from ggmm_stream.features.segmenter import WINDOW_S
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.scoring.model import Model
from ggmm_stream.scoring.speech import Speech

VISIT_S = 10  # of a turn is scored together: more would let a similar voice creep up to the threshold
VISIT_SEGMENTS = VISIT_S // WINDOW_S
PAUSE_S = 1.5


class Turn:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.number = 0
        self.speech = self.latest = Speech()  # all of it, and its last segment alone
        self.name: str | None = None  # who was named in it

    def end(self) -> None:
        self.number += 1
        self.speech, self.name = Speech(), None

    def restart(self) -> None:
        """Begin a new turn with the latest segment."""
        self.end()
        self.speech = self.latest

    def add(self, features: SegmentFeatures) -> None:
        self.latest = Speech([features])
        if not self.speech.parts:
            self.speech = self.latest
        elif self._paused_before(features) or not self._model.is_one_voice(self.speech, self.latest):
            self.restart()
        else:
            self.speech = Speech([*self.speech.parts, features][-VISIT_SEGMENTS:])

    def hear_latest_in_full(self) -> None:
        self.latest = self.latest.heard_in_full()
        self.speech = Speech(self.speech.parts) if len(self.speech.parts) > 1 else self.latest

    def _paused_before(self, features: SegmentFeatures) -> bool:
        quiet_frames = self.speech.parts[-1].segment.active[::-1].argmax() + features.segment.active.argmax()
        return bool(quiet_frames >= PAUSE_S * FRAMES_PER_S)
