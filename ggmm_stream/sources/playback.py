"""The sources that can wait, and so lose nothing: a file at real speed, and standard input."""

import os
import select
import time
from pathlib import Path

import numpy as np

from ggmm_stream.audio import RATE
from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.base import STALL_S, InputState

STEP = RATE // 5


class File:
    live = False

    def __init__(self, path: Path, channel: int | None = None) -> None:
        if not os.access(path, os.R_OK) or path.is_dir():
            raise GgmmError(f"{path}: no readable file; a source is mic, mic:DEVICE, a file, - or a URL")
        self._path, self._channel = path, channel

    def capture(self, input_state: InputState) -> None:
        from ggmm_stream.audio import decoding  # PyAV is slow to import, and large

        stream, played, start = input_state.stream(), 0, 0.0
        for block in decoding.blocks(self._path, self._channel):
            if not input_state.working:
                start = time.monotonic()
                input_state.up()
            for piece in np.split(block, range(STEP - played % STEP, len(block), STEP)):
                played += len(piece)
                if input_state.stopping.wait(start + played / RATE - time.monotonic()):
                    return
                stream.write(piece)


class StandardInput:
    """Raw signed 16-bit little-endian mono."""

    live = False

    def __init__(self, rate: int) -> None:
        if os.isatty(0):
            raise GgmmError("standard input is a terminal; pipe raw 16-bit PCM into it")
        self._rate = rate

    def capture(self, input_state: InputState) -> None:
        stream, odd_byte = input_state.stream(self._rate), b""
        input_state.up()
        while not input_state.stopping.is_set():
            if not select.select([0], [], [], STALL_S)[0]:
                stream.stall()
                continue
            if not (data := os.read(0, 1 << 16)):
                return
            data = odd_byte + data
            count = len(data) // 2
            stream.write(np.frombuffer(data, "<i2", count))
            odd_byte = data[2 * count :]
