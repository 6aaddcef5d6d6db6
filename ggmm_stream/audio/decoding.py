"""Any ordinary recording, as 16 kHz mono samples."""

import logging
import math
import os
from collections.abc import Iterator
from io import BufferedReader
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soxr

from ggmm_stream.audio import RATE
from ggmm_stream.audio.mixing import Mixer
from ggmm_stream.errors import GgmmError

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

MAX_SECONDS = 3600  # of a recording that is read whole
LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000

_COMFORT_NOISE_BYTES = 6  # AMR marks a pause with packets this small, which FFmpeg cannot decode
_LARGEST_BLOCK = 64_000  # samples, over all channels; larger arrays cost page faults
# Only formats that hold their own audio: a playlist could open other files and hosts.
SELF_CONTAINED_FORMATS = (
    "aac,ac3,aiff,alaw,amr,ape,asf,au,avi,caf,eac3,flac,flv,g722,gsm,matroska,mov,mp3,mpeg,mpegts,mulaw,"
    "nistsphere,ogg,sln,w64,wav,wv"
)
# Asterisk's headerless recordings, by the endings that FFmpeg does not know.
_ASTERISKS = {".ulaw": ("mulaw", 8000), ".alaw": ("alaw", 8000), ".sln44": ("sln", 44_100)} | {
    f".sln{khz}": ("sln", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)
}

log = logging.getLogger(__name__)


def read(path: str | os.PathLike[str], channel: int | None = None) -> np.ndarray:
    """Return a whole recording of at most MAX_SECONDS."""
    return np.concatenate(list(blocks(path, channel, max_seconds=MAX_SECONDS)))


def blocks(
    path: str | os.PathLike[str], channel: int | None = None, *, max_seconds: float = np.inf, one_sound: bool = False
) -> Iterator[np.ndarray]:
    """Yield a recording a little at a time, in constant memory. The format is judged by content.

    With `one_sound`, channels that disagree on what was recorded are an error, and not just a warning.
    """
    import av

    shown, samples, mixer = repr(os.fspath(path)), 0, Mixer(channel)
    too_long = f"{shown} is longer than {max_seconds / 60:.0f} minutes; cut out the part that is wanted"
    try:
        with Path(path).open("rb") as file, _container(file, Path(path).suffix.lower()) as container:
            if _certain_seconds(container) > max_seconds:
                raise GgmmError(too_long)
            for block in container_blocks(container, shown, mixer):
                samples += len(block)
                if samples > max_seconds * RATE:
                    raise GgmmError(too_long)
                if len(block):
                    yield block.clip(-1, 1)
    except (av.FFmpegError, ValueError) as error:
        raise GgmmError(
            f"{shown} is empty, damaged or not audio; save it again as WAV, FLAC, MP3, M4A or Ogg"
        ) from error
    except OSError as error:
        raise GgmmError(f"cannot read {shown}: {error.strerror}; give the path of a recording") from error
    if not samples:
        raise GgmmError(f"{shown} holds no audio; record it again")
    if one_sound and mixer.is_ambiguous:
        raise GgmmError(f"{shown} has different sounds in its channels; choose one with --channel")
    if mixer.notice:
        log.warning("%s: %s; --channel chooses one", shown, mixer.notice)


def container_blocks(
    container: "InputContainer", shown: str, mixer: Mixer, block_seconds: float = 4
) -> Iterator[np.ndarray]:
    """Yield the first audio track of a file or stream, `block_seconds` or less at a time. Errors call it `shown`."""
    frames = _frames(container, shown)
    # Joined files can change their rate or channels on the way.
    for (rate, channels, _), run in groupby(frames, lambda f: (f.sample_rate, f.layout.nb_channels, f.format.name)):
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise GgmmError(f"{shown} has a sample rate of {rate} Hz; record at 8000 Hz or more")
        if (mixer.chosen or 1) > channels:
            raise GgmmError(f"{shown} has no channel {mixer.chosen}, only {channels}; choose another")
        length = min(int(block_seconds * rate), _LARGEST_BLOCK // channels)
        mixed = map(mixer.mix, map(_as_floats, _joined(run, length)))
        if rate == RATE:
            yield from mixed
        else:
            resampler = soxr.ResampleStream(rate, RATE, 1, dtype="float32")
            yield from map(resampler.resample_chunk, mixed)
            yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def _container(file: BufferedReader, suffix: str) -> "InputContainer":
    """Take an open file, because FFmpeg would read a path such as "http:x" as an address."""
    import av

    if file.peek(4).startswith(b"RIFX"):  # FFmpeg would take its bytes in the wrong order, and give noise
        raise GgmmError(
            f"{os.fspath(file.name)!r} is a big-endian WAV file; save it again as an ordinary WAV, or as FLAC"
        )
    headerless, rate = _ASTERISKS.get(suffix, (None, 8000))
    # FFmpeg searches a WAV's first packets for compressed audio, slowly, while every packet costs a Python call.
    # The square root balances the two.
    packet_bytes = min(max(16 * math.isqrt(os.fstat(file.fileno()).st_size), 1 << 12), 1 << 16)
    options = {
        "format_whitelist": SELF_CONTAINED_FORMATS,
        "protocol_whitelist": "none",
        "max_probe_packets": "1",
        "max_size": str(packet_bytes),
        "sample_rate": str(rate),  # of headerless telephone audio; the other formats ignore it
    }
    return av.open(file, "r", headerless, container_options=options, buffer_size=1 << 16, metadata_errors="ignore")


def _certain_seconds(container: "InputContainer") -> float:
    """Only uncompressed audio has a length that follows from the file's size. Other containers guess, or are wrong."""
    streams = container.streams.audio
    is_plain = streams and streams[0].codec_context and streams[0].codec_context.name.startswith("pcm_")
    return (container.duration or 0) / 1e6 if is_plain else 0


def _frames(container: "InputContainer", shown: str) -> Iterator["AudioFrame"]:
    """Do as players do: a packet that cannot be decoded is silence, and a file ends where it is cut."""
    import av

    if not container.streams.audio:
        return
    n_damaged, frame = 0, None
    try:
        for packet in container.demux(container.streams.audio[0]):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                n_damaged += packet.size > _COMFORT_NOISE_BYTES
                frames = [_silence_like(frame)] if frame else []
            for frame in frames:
                yield frame
    except av.InvalidDataError:
        if not frame:
            raise
        log.warning("%s is cut short, or damaged towards its end", shown)
    if n_damaged > 1 and frame:  # a trailing tag leaves one
        log.warning("%s is damaged in places; %d packets were skipped", shown, n_damaged)


def _silence_like(frame: "AudioFrame") -> "AudioFrame":
    silence = type(frame)(frame.format, frame.layout, frame.samples)
    silence.sample_rate, silence.time_base = frame.sample_rate, frame.time_base
    for plane in silence.planes:
        plane.update(bytes(plane.buffer_size))
    return silence


def _joined(frames: Iterator["AudioFrame"], samples: int) -> Iterator["AudioFrame"]:
    """Join a codec's 20 ms frames, so that NumPy is called seldom."""
    import av

    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # the queue would insist on gapless timestamps
        queue.write(frame)
        while (block := queue.read(samples)) is not None:
            yield block
    if (block := queue.read()) is not None:
        yield block


def _as_floats(frame: "AudioFrame") -> np.ndarray:
    """Return finite samples in [-1, 1], of shape (channels, n)."""
    import av

    if frame.format.name.startswith("s64"):  # the one kind that PyAV makes no array of
        (frame,) = av.AudioResampler("flt").resample(frame)
    raw = frame.to_ndarray()
    if frame.format.is_packed:
        raw = raw.reshape(frame.samples, -1).T
    if raw.dtype.kind == "f":
        finite = np.where(np.isfinite(raw), raw, 0)
        return (finite / max(1, np.abs(finite).max())).astype(np.float32, copy=False)  # floats may pass full scale
    scaled = np.multiply(raw, 2.0 ** (1 - frame.format.bits), dtype=np.float32, order="C")
    return scaled - 1 if raw.dtype.kind == "u" else scaled
