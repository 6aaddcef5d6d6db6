"""Chooses each input's source and keeps it capturing."""

import time
from pathlib import Path
from urllib.parse import urlsplit

from ggmm_stream.audio.feed import Feed, Source
from ggmm_stream.audio.inputs import Input
from ggmm_stream.errors import GgmmError

FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 8.0
STEADY_S = 30.0  # a source that lasted this long starts its back-off afresh


def open_source(spec: Input, stdin_rate: int) -> Source:
    """Each kind is imported only when asked for: a microphone should not pay for PyAV."""
    match spec.kind:
        case "mic":
            from ggmm_stream.audio.microphone import Microphone

            return Microphone(spec.address)
        case "url":
            from ggmm_stream.audio.url import Url

            return Url(spec.address)
        case "audiosocket":
            from ggmm_stream.bridges.audiosocket import AudioSocket

            url = urlsplit(spec.address)
            return AudioSocket(url.hostname or "", url.port or 0)
        case _:
            from ggmm_stream.audio.playback import File, StandardInput

            return File(Path(spec.address)) if spec.kind == "file" else StandardInput(stdin_rate)


def keep_capturing(source: Source, feed: Feed) -> None:
    """Return when the source has ended. One that is live is tried again without limit; any other's fault is raised."""
    failures = 0
    while not feed.stopping.is_set():
        started = time.monotonic()
        try:
            return source.capture(feed)
        except Exception as error:
            if not source.live:
                raise
            detail = describe(error)
        if feed.own_stream:
            feed.own_stream.interrupt()
        feed.down(detail)
        failures = 1 if time.monotonic() - started > STEADY_S else failures + 1
        feed.stopping.wait(min(LONGEST_RETRY_S, FIRST_RETRY_S * 2 ** min(failures - 1, 10)))


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, GgmmError) else f"{type(error).__name__}: {error}"
