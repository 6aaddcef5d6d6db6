"""A copy of what a source hears, for enrolling or recording while decisions go on."""

from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np
import soxr

from ggmm_stream.audio import RATE
from ggmm_stream.audio.stream import Chunk, Stream
from ggmm_stream.features.segmenter import WINDOW_S


class Tap:
    """On an input with many calls, it follows one at a time. The worker writes, and a request reads."""

    def __init__(self, source: str) -> None:
        self.has_ended = False
        self._source = source
        self._stream: Stream | None = None
        self._blocks: SimpleQueue[np.ndarray | None] = SimpleQueue()

    def offer(self, stream: Stream, chunk: Chunk) -> None:
        if self._stream is None and self._source in (stream.name, stream.name.partition("/")[0]):
            self._stream, self._resampler = stream, soxr.ResampleStream(stream.rate, RATE, 1)
        if stream is self._stream:
            self._blocks.put(self._resampler.resample_chunk(np.nan_to_num(chunk.samples), last=chunk.last))
            if chunk.last:
                self._stream = None
                if "/" in self._source:  # that call will not come again
                    self._blocks.put(None)

    def add(self, samples: np.ndarray) -> None:
        """Take a whole command at 16 kHz. Silence completes its last window, which would else wait for the next."""
        self._blocks.put(np.pad(samples, (0, -len(samples) % (WINDOW_S * RATE))))

    def read(self, wait_s: float) -> np.ndarray | None:
        """Return 16 kHz samples, or None if none came."""
        with suppress(Empty):
            block = self._blocks.get(timeout=wait_s)
            self.has_ended = block is None
            return block
        return None
