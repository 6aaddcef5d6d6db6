"""Any ordinary recording, as 16 kHz mono samples."""

import logging
import math
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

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

_LARGEST_BLOCK = 64_000  # samples, over all channels; larger arrays cost page faults
# Only formats that hold their own audio: a playlist could open other files and hosts.
_FORMATS = (
    "aac,ac3,aiff,alaw,amr,ape,asf,au,avi,caf,eac3,flac,flv,g722,gsm,matroska,mov,mp3,mpeg,mpegts,mulaw,"
    "nistsphere,ogg,sln,w64,wav,wv"
)

log = logging.getLogger(__name__)


def read(path: str | os.PathLike[str]) -> np.ndarray:
    """Return a whole recording of at most MAX_SECONDS."""
    return np.concatenate(list(blocks(path, max_seconds=MAX_SECONDS)))


def blocks(path: str | os.PathLike[str], *, max_seconds: float = np.inf) -> Iterator[np.ndarray]:
    """Yield a recording a little at a time, in constant memory. The format is judged by content."""
    import av

    shown, samples = repr(os.fspath(path)), 0
    too_long = f"{shown} is longer than {max_seconds / 60:.0f} minutes; cut out the part that is wanted"
    try:
        with Path(path).open("rb") as file, _container(file) as container:
            if (container.duration or 0) / av.time_base > max_seconds:
                raise GgmmError(too_long)
            for block in container_blocks(container, shown):
                samples += len(block)
                if samples > max_seconds * RATE:
                    raise GgmmError(too_long)
                if len(block):
                    yield block.clip(-1, 1)
    except av.FFmpegError as error:
        raise GgmmError(
            f"{shown} is empty, damaged or not audio; save it again as WAV, FLAC, MP3, M4A or Ogg"
        ) from error
    except OSError as error:
        raise GgmmError(f"cannot read {shown}: {error.strerror}; give the path of a recording") from error
    if not samples:
        raise GgmmError(f"{shown} holds no audio; record it again")


def container_blocks(container: "InputContainer", shown: str, block_seconds: float = 4) -> Iterator[np.ndarray]:
    """Yield the first audio track of a file or stream, `block_seconds` or less at a time. Errors call it `shown`."""
    frames = _frames(container, shown)
    # Joined files can change their rate or channels on the way.
    for (rate, channels, _), run in groupby(frames, lambda f: (f.sample_rate, f.layout.nb_channels, f.format.name)):
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise GgmmError(f"{shown} has a sample rate of {rate} Hz; record at 8000 Hz or more")
        length = min(int(block_seconds * rate), _LARGEST_BLOCK // channels)
        mixed = map(Mixer(channels).mix, map(_as_floats, _joined(run, length)))
        if rate == RATE:
            yield from mixed
        else:
            resampler = soxr.ResampleStream(rate, RATE, 1, dtype="float32")
            yield from map(resampler.resample_chunk, mixed)
            yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def folder_tree(folder: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """List `folder/<name>/<recordings>` at any depth, in order, leaving out hidden files and notes."""
    try:
        people = sorted(path for path in Path(folder).iterdir() if path.is_dir() and _is_wanted(path.name))
    except OSError as error:
        raise GgmmError(f"cannot read {os.fspath(folder)!r}: {error.strerror}; give a folder") from error
    if not people:
        raise GgmmError(f"{os.fspath(folder)!r} has no subfolders; lay it out as <name>/<recordings>")
    return {
        person.name: sorted(
            path
            for path in person.rglob("*")
            if not path.is_dir() and all(map(_is_wanted, path.relative_to(person).parts))
        )
        for person in people
    }


def _is_wanted(name: str) -> bool:
    notes = (".txt", ".md", ".json", ".csv", ".tsv", ".pdf", ".jpg", ".jpeg", ".png", ".ini", ".db", "__macosx")
    return not name.startswith(".") and not name.lower().endswith(notes)


def _container(file: BinaryIO) -> "InputContainer":
    """Take an open file, because FFmpeg would read a path such as "http:x" as an address."""
    import av

    # FFmpeg searches a WAV's first packets for compressed audio, slowly, while every packet costs a Python call.
    # The square root balances the two.
    packet_bytes = min(max(16 * math.isqrt(os.fstat(file.fileno()).st_size), 1 << 12), 1 << 16)
    options = {
        "format_whitelist": _FORMATS,
        "protocol_whitelist": "none",
        "max_probe_packets": "1",
        "max_size": str(packet_bytes),
        "sample_rate": "8000",  # of headerless telephone audio; the other formats ignore it
    }
    return av.open(file, "r", container_options=options, buffer_size=1 << 16, metadata_errors="ignore")


def _frames(container: "InputContainer", shown: str) -> Iterator["AudioFrame"]:
    import av

    if not container.streams.audio:
        return
    skipped = decoded = 0
    for packet in container.demux(container.streams.audio[0]):
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # players skip these too: a cut or a trailing tag leaves one
            skipped += 1
        else:
            decoded += len(frames)
            yield from frames
    if skipped > 1 and decoded:
        log.warning("%s is damaged in places; %d packets were skipped", shown, skipped)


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
    raw = frame.to_ndarray()
    if frame.format.is_packed:
        raw = raw.reshape(frame.samples, -1).T
    if raw.dtype.kind == "f":
        finite = np.where(np.isfinite(raw), raw, 0)
        return (finite / max(1, np.abs(finite).max())).astype(np.float32, copy=False)  # floats may pass full scale
    scaled = np.multiply(raw, 2.0 ** (1 - frame.format.bits), dtype=np.float32, order="C")
    return scaled - 1 if raw.dtype.kind == "u" else scaled
