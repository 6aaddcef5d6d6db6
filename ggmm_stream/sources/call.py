"""One telephone call: from the bytes of its AudioSocket connection to a stream of samples."""

import uuid

import numpy as np

from ggmm_stream.audio.stream import Stream
from ggmm_stream.sources import framing
from ggmm_stream.sources.base import InputState

UUID_WITHIN_S = 5.0
MUTE_S = 0.75  # with no audio for this long, the caller is muted or on hold
JITTER_S = 0.15  # audio that is later than this follows a pause, in which the telephone sent nothing
PACE_FRAMES = 25  # fewer say little about the pace
PACE_AFTER_S = 1.2  # of audio or of time: late enough to measure, and before the first decision


class CallError(Exception):
    """The peer broke the protocol. The call ends and nobody is named."""


class Call:
    def __init__(self, input_state: InputState, in_progress: set[str], now: float) -> None:
        self.uuid: str | None = None
        self.rate = 8_000
        self._input_state = input_state
        self._in_progress = in_progress
        self._parser = framing.Parser()
        self._stream: Stream | None = None
        self._kind: int | None = None
        self._heard = now
        self._filled_to = now  # the moment up to which the stream has audio or silence
        # The pace is measured within bursts of audio, since pauses say nothing of it.
        self._frames = self._usual_frames = self._bytes = 0
        self._bursts_s = 0.0

    def receive(self, data: bytes, now: float) -> bool:
        """Take bytes from the connection. False once the peer has hung up."""
        audio, goes_on = [], True
        for kind, payload in self._parser.push(data):
            if kind == self._kind:
                audio.append(payload)
            elif kind in (framing.HANGUP, framing.ERROR):
                goes_on = False
                break
            elif self.uuid is None:
                self._begin(kind, payload)
            elif kind in framing.RATES:
                self._open(kind, now)
                audio.append(payload)
            elif kind == framing.UUID:
                raise CallError("a second UUID arrived; each call needs a connection of its own")
        if audio:  # the rest, such as DTMF, is skipped
            self._write(audio, now)
        return goes_on

    def is_mute(self, now: float) -> bool:
        """Call this often. A muted telephone sends nothing, which is judged as the silence that it is."""
        quiet_s = now - self._heard
        if self.uuid is None and quiet_s > UUID_WITHIN_S:
            raise CallError(f"no UUID within {UUID_WITHIN_S:g} s")
        if self.uuid is None or quiet_s < MUTE_S:
            return False
        self._heard = now
        self._fill(now)
        return True

    def check_pace(self) -> None:
        """`Dial` without `c(slin)` labels any codec as linear audio, which only the byte rate gives away.

        Frames of the usual size are believed at any pace, and so is a recording sent faster than any telephone.
        """
        elapsed = self._bursts_s
        if self._frames < PACE_FRAMES or 2 * self._usual_frames > self._frames or elapsed < 0.008 * self._frames:
            return
        per_second, expected = self._bytes / elapsed, 2 * self.rate
        if not 0.7 < per_second / expected < 1.4:
            raise CallError(
                f"{per_second:.0f} bytes a second cannot be {self.rate} Hz linear audio ({expected}); dial with c(slin)"
            )

    def end(self, judge_remainder: bool) -> None:
        if self.uuid:
            self._in_progress.remove(self.uuid)
        if self._stream:
            if not judge_remainder:
                self._stream.interrupt()
            self._stream.close()

    def _begin(self, kind: int, payload: bytes) -> None:
        if kind != framing.UUID or len(payload) != 16:
            raise CallError("it did not begin with a UUID, so it is not AudioSocket")
        text = str(uuid.UUID(bytes=payload))
        if text in self._in_progress:
            raise CallError(f"{text} is already in progress; give each call a UUID of its own")
        self._in_progress.add(text)
        self.uuid = text

    def _open(self, kind: int, now: float) -> None:
        if self._stream:
            raise CallError(f"the rate changed from {self.rate} to {framing.RATES[kind]} Hz")
        self._kind, self.rate = kind, framing.RATES[kind]
        self._stream = self._input_state.open(f"{self._input_state.name}/{self.uuid}", self.rate)
        self._filled_to = now

    def _write(self, payloads: list[bytes], now: float) -> None:
        assert self._stream
        data = b"".join(payload[: len(payload) & ~1] for payload in payloads)  # comfort noise may have an odd length
        seconds = len(data) / (2 * self.rate)
        if now - self._heard - seconds < JITTER_S:
            self._bursts_s += now - self._heard
            self._frames += len(payloads)
            self._usual_frames += [*map(len, payloads)].count(framing.frame_bytes(self.rate))
            self._bytes += len(data)
        self._heard = now
        if max(self._bursts_s, self._bytes / (2 * self.rate)) >= PACE_AFTER_S:
            self.check_pace()
        if now - seconds - self._filled_to > JITTER_S:
            self._fill(now - seconds)
        self._filled_to = min(self._filled_to + seconds, now)
        self._stream.write(np.frombuffer(data, "<i2"))

    def _fill(self, until: float) -> None:
        """Put silence where the telephone sent nothing. A longer gap is our own stall, and must show as one."""
        if self._stream:
            self._stream.write(np.zeros(round(min(until - self._filled_to, 2 * MUTE_S) * self.rate), np.int16))
        self._filled_to = until
