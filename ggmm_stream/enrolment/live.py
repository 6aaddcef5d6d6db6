"""Recording an enrolment until enough has been said."""

from collections.abc import Callable, Iterable

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.enrolment.takes import Take
from ggmm_stream.features.vad import Vad

PATIENCE_SECONDS = 15  # without new speech, after which the speaker is taken to have finished
LONGEST_SECONDS = 600
_STEP = RATE // 2  # samples between two counts of the speech


def record(
    blocks: Iterable[np.ndarray],
    wanted_seconds: float,
    vad: Vad,
    *,
    on_ready: Callable[[], None],
    progress: Callable[[float, float], None],
) -> Take:
    """Gather blocks until they hold the wanted speech. `progress` is told the seconds of speech found and wanted."""
    heard = [np.zeros(0, np.float32)]
    length = counted_at = spoke_at = 0
    most = 0.0
    for block in blocks:
        if len(heard) == 1:
            on_ready()
        heard.append(block)
        length += len(block)
        if length - counted_at < _STEP:
            continue
        counted_at, seconds = length, sum(each.segment.active_s for each in vad.speech_in([np.concatenate(heard)]))
        progress(seconds, wanted_seconds)
        if seconds > most:
            most, spoke_at = seconds, length
        if seconds >= wanted_seconds or length - spoke_at > PATIENCE_SECONDS * RATE or length > LONGEST_SECONDS * RATE:
            break
    return Take.of("the recording", heard, vad)
