"""Speech that is taken to be one person's: a turn so far, a single window, or an enrolment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from ggmm_stream.features.cepstra import TELEPHONE, Band
from ggmm_stream.scoring.background import Background
from ggmm_stream.scoring.speech import Heard
from ggmm_stream.scoring.voiceprint import Voiceprint


@dataclass(frozen=True, eq=False)
class Evidence:
    parts: Sequence[Heard]  # all in one band

    @property
    def band(self) -> Band:
        return self.parts[0].background.band

    def against(self, background: Background) -> "Evidence":
        """Return the same speech in another band."""
        if all(part.background is background for part in self.parts):
            return self
        return Evidence([part.against(background) for part in self.parts])

    @cached_property
    def seconds(self) -> float:
        return sum(part.window.active_s for part in self.parts)

    @cached_property
    def by_telephone(self) -> float:
        """The share of it that came over a line."""
        return sum(part.window.band is TELEPHONE for part in self.parts) / len(self.parts)

    @cached_property
    def voiceprint(self) -> Voiceprint:
        return self.parts[0].background.metric.voiceprint(reduce(add, (part.statistics for part in self.parts)))

    @cached_property
    def noise(self) -> np.ndarray:
        """The mean of the parts' `noise`."""
        return reduce(add, (part.noise * (part.window.active_s / self.seconds) for part in self.parts))
