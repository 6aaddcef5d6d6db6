"""A microphone as a source. The device itself is held by the recorder process."""

import json
import socket
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

import numpy as np
import soxr

from ggmm_stream.audio import RATE, recorder
from ggmm_stream.audio.feed import Feed
from ggmm_stream.audio.mixing import Mixer
from ggmm_stream.errors import GgmmError

OPEN_TIMEOUT_S = 10.0
READ_TIMEOUT_S = 4.0


class Microphone:
    """`device` is part of a name from `list_microphones`, or empty for the default."""

    live = True

    def __init__(self, device: str | None = "") -> None:
        self.device = device or ""
        self._format, self._rate = "", RATE  # known once it has been open

    def capture(self, feed: Feed) -> None:
        # At the device's own rate a window ends with a block. A resampler would hold its end back until the next.
        rate = feed.own_stream.rate if feed.own_stream else None
        with closing(self.blocks(lambda: feed.stream(self._rate).interrupt(), rate)) as blocks:
            for block in blocks:
                if feed.stopping.is_set():
                    return
                feed.stream(self._rate).write(block)
                if not feed.working:
                    feed.up(f"{self.device}, {self._format}")

    def blocks(
        self, on_gap: Callable[[], None] = lambda: None, rate: int | None = RATE
    ) -> Generator[np.ndarray, None, None]:
        """Mono at `rate` (None: the device's own), a block at a time, until it is closed or the microphone fails."""
        with _recorder(self.device, "exactly" if self._format else "") as (header, audio):
            # From now on only this device will do: if it is unplugged, the default may move to another room.
            self.device = header["name"]
            self._rate, channels = header["rate"], header["channels"]
            self._format = f"{self._rate} Hz, {channels} channel{'s' * (channels > 1)}"
            mixer = Mixer(channels)
            resampler = soxr.ResampleStream(self._rate, rate, 1) if rate and rate != self._rate else None
            size = 1 + 4 * channels * header["frames"]
            while len(data := audio.read(size)) == size:
                if data[0]:
                    on_gap()
                block = mixer.mix(np.frombuffer(data[1:], np.float32).reshape(-1, channels).T)
                yield resampler.resample_chunk(block) if resampler else block
        raise GgmmError(f"microphone {self.device!r} stopped; it may be unplugged, or its sound server gone")


def list_microphones() -> list[dict[str, Any]]:
    with _recorder() as (header, _):
        return list(header["devices"])


@contextmanager
def _recorder(*arguments: str) -> Iterator[tuple[dict[str, Any], BinaryIO]]:
    """Start the recorder, and yield its first line and the rest of its output."""
    ours, theirs = socket.socketpair()  # unlike a pipe, it has a timeout
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", recorder.__file__, *arguments],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.DEVNULL,  # ALSA complains of every device that it probes
            process_group=0,  # Ctrl-C is for us to handle
        )
    try:
        with ours, ours.makefile("rb") as output:
            ours.settimeout(OPEN_TIMEOUT_S)
            header = json.loads(output.readline() or '{"error": "the sound driver crashed; check the device"}')
            if "error" in header:
                raise GgmmError(header["error"])
            ours.settimeout(READ_TIMEOUT_S)
            yield header, output
    except TimeoutError as error:
        raise GgmmError("the microphone does not answer; its driver or sound server may be frozen") from error
    finally:
        process.kill()
        process.wait()
