"""One person's speech so far. It starts afresh after a pause or a change of voice."""

from ggmm_stream.features.cepstra import TELEPHONE
from ggmm_stream.features.mel import FRAMES_PER_S
from ggmm_stream.recognition.engine import Engine
from ggmm_stream.scoring.calibration import usual_cosine
from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.speech import Heard

MAX_WINDOWS = 5  # a visit: more would let a similar voice creep up to the threshold
PAUSE_S = 1.5


class Turn:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.number = 0
        self.evidence = self.latest = Evidence([])  # all of it, and its last window alone
        self.name: str | None = None  # who was named in it

    def end(self) -> None:
        self.number += 1
        self.evidence, self.name = Evidence([]), None

    def restart(self) -> None:
        """Begin a new turn with the latest window."""
        self.end()
        self.evidence = self.latest

    def add(self, heard: Heard) -> None:
        self.latest = Evidence([heard])
        if not self.evidence.parts:
            self.evidence = self.latest
            return
        if self.evidence.band is not self.latest.band:  # a dull microphone hovers between the two
            telephone = self._engine.model.backgrounds[TELEPHONE]
            self.evidence, self.latest = self.evidence.against(telephone), self.latest.against(telephone)
        if self._paused_before(heard) or self._voice_changed():
            self.restart()
        else:
            self.evidence = Evidence([*self.evidence.parts, *self.latest.parts][-MAX_WINDOWS:])

    def _paused_before(self, heard: Heard) -> bool:
        quiet_frames = self.evidence.parts[-1].window.active[::-1].argmax() + heard.window.active.argmax()
        return bool(quiet_frames >= PAUSE_S * FRAMES_PER_S)

    def _voice_changed(self) -> bool:
        bar = self._engine.calibration(self.evidence).change * usual_cosine(self.evidence.seconds, self.latest.seconds)
        return bool(self.evidence.voiceprint.cosine(self.latest.voiceprint) < bar)
