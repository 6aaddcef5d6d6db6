"""What a scoring method must do. The decision logic, and the way it is calibrated, are the same for all."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ggmm_stream.scoring.evidence import Evidence

Scorer = Callable[[Evidence], np.ndarray]  # a raw score for each speaker; larger is likelier


class Method(Protocol):
    def model(self, speech: Evidence) -> dict[str, Any]:
        """Return one speaker's model, as arrays that can be cached."""

    def scorer(self, models: Sequence[dict[str, Any]]) -> Scorer: ...
