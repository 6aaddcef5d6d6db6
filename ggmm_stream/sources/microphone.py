"""A microphone as a source. The device itself is held by the recorder process."""

import json
import socket
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import soxr

from ggmm_stream.audio import RATE
from ggmm_stream.audio.mixing import Mixer
from ggmm_stream.errors import GgmmError
from ggmm_stream.sources import recorder, sound_server
from ggmm_stream.sources.base import InputState
from ggmm_stream.sources.spec import CHANNEL_MARK

OPEN_TIMEOUT_S = 10.0
READ_TIMEOUT_S = 4.0


class Microphone:
    """`device` is part of a name from `list_microphones`, or empty for the default."""

    live = True

    def __init__(self, device: str | None = "", channel: int | None = None) -> None:
        self.device, self._channel = device or "", channel
        # Known once it has been open.
        self._format, self._rate, self._mixer = "", RATE, Mixer(channel)
        self._source: str | None = None  # its name in the sound server

    def capture(self, input_state: InputState) -> None:
        def on_overflow() -> None:
            input_state.stream(self._rate).interrupt()
            input_state.count_drop(0, behind=True)

        # At the device's own rate a window ends with a block. A resampler would hold its end back until the next.
        rate = input_state.own_stream.rate if input_state.own_stream else None
        with closing(self.blocks(on_overflow, rate)) as blocks:
            for block in blocks:
                if input_state.stopping.is_set():
                    return
                input_state.stream(self._rate).write(block)
                if self._mixer.notice:
                    input_state.warn(f"{self._mixer.notice}; {CHANNEL_MARK}N chooses one")
                if not input_state.working:
                    input_state.up(f"{self._source or self.device}, {self._format}")

    def blocks(
        self, on_gap: Callable[[], None] = lambda: None, rate: int | None = RATE
    ) -> Generator[np.ndarray, None, None]:
        """Mono at `rate` (None: the device's own), a block at a time, until it is closed or the microphone fails."""
        arguments = (self.device, str(self._channel or 1), "exactly" if self._format else "")
        with _recorder(*arguments, source=self._source) as (header, audio, pid):
            self._rate, channels = header["rate"], header["channels"]
            resampler = soxr.ResampleStream(self._rate, rate, 1) if rate and rate != self._rate else None
            pieces = _pieces(audio, 1 + 4 * channels * header["frames"])
            with closing(pieces if header["is_card"] else self._from_own_source(pieces, pid)) as checked:
                for data in checked:
                    # From now on only this device will do: if it is unplugged, the default may move to another room.
                    self.device = header["name"]
                    self._format = f"{self._rate} Hz, {channels} channel{'s' * (channels > 1)}"
                    if data[0]:
                        on_gap()
                    block = self._mixer.mix(np.frombuffer(data[1:], np.float32).reshape(-1, channels).T)
                    yield resampler.resample_chunk(block) if resampler else block
        raise GgmmError(f"microphone {header['name']!r} stopped; it may be unplugged, or its sound server gone")

    def _from_own_source(self, pieces: Iterator[bytes], pid: int) -> Generator[bytes, None, None]:
        """Pass audio on only while a sound server takes it from the source that it first came from."""
        if not (first := next(pieces, None)):  # the stream is linked by then
            return
        link = sound_server.check_link(pid, self._source)
        self._source = link.source if link else None
        if not link or link.pulse_stream is None:  # PipeWire ends a stream that was told not to move
            yield from chain([first], pieces)
            return
        with sound_server.watching_pulse(link.pulse_stream) as has_changed:
            yield first
            for number, data in enumerate(pieces):
                if has_changed() or number == 0:  # the watch may have begun too late for a change
                    sound_server.check_link(pid, self._source)
                yield data


def _pieces(audio: BinaryIO, size: int) -> Generator[bytes, None, None]:
    while len(data := audio.read(size)) == size:
        yield data


def list_microphones() -> list[dict[str, Any]]:
    with _recorder() as (header, _, _):
        return list(header["devices"])


@contextmanager
def _recorder(*arguments: str, source: str | None = None) -> Iterator[tuple[dict[str, Any], BinaryIO, int]]:
    """Start the recorder, and yield its first line, the rest of its output and its process id."""
    ours, theirs = socket.socketpair()  # unlike a pipe, it has a timeout
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", recorder.__file__, *arguments],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.DEVNULL,  # ALSA complains of every device that it probes
            env=sound_server.environment(source),
            process_group=0,  # Ctrl-C is for us to handle
        )
    try:
        with ours, ours.makefile("rb") as output:
            ours.settimeout(OPEN_TIMEOUT_S)
            header = json.loads(output.readline() or '{"error": "the sound driver crashed; check the device"}')
            if "error" in header:
                raise GgmmError(header["error"])
            ours.settimeout(READ_TIMEOUT_S)
            yield header, output, process.pid
    except TimeoutError as error:
        raise GgmmError("the microphone does not answer; its driver or sound server may be frozen") from error
    finally:
        process.kill()
        process.wait()
