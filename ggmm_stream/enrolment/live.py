"""Recording an enrolment until enough has been said."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ggmm_stream.enrolment.takes import Take
from ggmm_stream.features.segmenter import WINDOW_S, segments_of_blocks
from ggmm_stream.features.ubm import SegmentFeatures
from ggmm_stream.features.vad import Vad

PATIENCE_SECONDS = 16  # without speech, after which the speaker is taken to have finished
LONGEST_SECONDS = 600


def record(blocks: Iterable[np.ndarray], wanted_s: float, vad: Vad, progress: Callable[[float, float], None]) -> Take:
    """Hear 16 kHz blocks until they hold the wanted speech. `progress` is told the seconds found and wanted."""

    def windows() -> Iterator[SegmentFeatures | None]:
        found_s = quiet_s = 0.0
        for number, segment in enumerate(segments_of_blocks(blocks), 1):
            yield (part := vad.detect(segment))
            found_s, quiet_s = (found_s + segment.active_s, 0) if part else (found_s, quiet_s + WINDOW_S)
            progress(found_s, wanted_s)
            if found_s >= wanted_s or quiet_s >= PATIENCE_SECONDS or number * WINDOW_S >= LONGEST_SECONDS:
                return

    return Take.of_windows("the recording", windows())
