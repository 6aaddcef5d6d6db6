"""The default method: a speaker is the background with its means moved, and a score is one dot product."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ggmm_stream.scoring.evidence import Evidence
from ggmm_stream.scoring.methods import Scorer
from ggmm_stream.scoring.voiceprint import Rows


class Adapted:
    def model(self, speech: Evidence) -> dict[str, Any]:
        row = Rows.of(speech.voiceprint.vector[None])
        return {"levels": row.levels[0], "step": row.steps[0], "damped": speech.voiceprint.damped}

    def scorer(self, models: Sequence[dict[str, Any]]) -> Scorer:
        vectors = Rows(np.array([m["levels"] for m in models]), np.array([m["step"] for m in models], np.float32))
        damped = np.array([m["damped"] for m in models])

        def cosines(evidence: Evidence) -> np.ndarray:
            heard = evidence.voiceprint
            return vectors.dot(heard.vector) - damped @ heard.coordinates

        return cosines
