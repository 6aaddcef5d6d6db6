"""The sources that can wait, and so lose nothing: a file at real speed, and standard input."""

import os
import select
import time
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.audio.feed import STALL_S, Feed
from ggmm_stream.errors import GgmmError

STEP = RATE // 5


class File:
    live = False

    def __init__(self, path: Path) -> None:
        if not os.access(path, os.R_OK) or path.is_dir():
            raise GgmmError(f"{path}: no readable file; a source is mic, mic:DEVICE, a file, - or a URL")
        self._path = path

    def capture(self, feed: Feed) -> None:
        from ggmm_stream.audio import decoding  # PyAV is slow to import, and large

        stream, played, start = feed.stream(), 0, 0.0
        for block in decoding.blocks(self._path):
            if not feed.working:
                start = time.monotonic()
                feed.up()
            for piece in np.split(block, range(STEP - played % STEP, len(block), STEP)):
                played += len(piece)
                if feed.stopping.wait(start + played / RATE - time.monotonic()):
                    return
                stream.write(piece)


class StandardInput:
    """Raw signed 16-bit little-endian mono."""

    live = False

    def __init__(self, rate: int) -> None:
        if os.isatty(0):
            raise GgmmError("standard input is a terminal; pipe raw 16-bit PCM into it")
        self._rate = rate

    def capture(self, feed: Feed) -> None:
        stream, odd_byte = feed.stream(self._rate), b""
        feed.up()
        while not feed.stopping.is_set():
            if not select.select([0], [], [], STALL_S)[0]:
                stream.interrupt()
                continue
            if not (data := os.read(0, 1 << 16)):
                return
            data = odd_byte + data
            count = len(data) // 2
            stream.write(np.frombuffer(data, "<i2", count))
            odd_byte = data[2 * count :]
