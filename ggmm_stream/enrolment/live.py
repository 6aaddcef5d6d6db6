"""Recording an enrolment until enough has been said."""

from collections.abc import Callable, Iterable

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.enrolment.takes import Take
from ggmm_stream.scoring.background import Model
from ggmm_stream.scoring.speech import find_speech

PATIENCE_SECONDS = 15  # without new speech, after which the speaker is taken to have finished
LONGEST_SECONDS = 600
_STEP = RATE // 2  # samples between two counts of the speech


def record(
    blocks: Iterable[np.ndarray],
    wanted_seconds: float,
    model: Model,
    *,
    on_ready: Callable[[], None],
    progress: Callable[[float, float], None],
) -> Take:
    """Gather blocks until they hold the wanted speech. `progress` is told the seconds of speech found and wanted."""
    # The first sound may compile kernels, which must not cost any audio.
    burst = np.random.default_rng(0).normal(0, 0.1, 2 * RATE) * np.hanning(2 * RATE) ** 4
    find_speech(burst.astype(np.float32), model)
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
        counted_at, seconds = length, find_speech(np.concatenate(heard), model).seconds
        progress(seconds, wanted_seconds)
        if seconds > most:
            most, spoke_at = seconds, length
        if seconds >= wanted_seconds or length - spoke_at > PATIENCE_SECONDS * RATE or length > LONGEST_SECONDS * RATE:
            break
    return Take.of("the recording", np.concatenate(heard), model)
