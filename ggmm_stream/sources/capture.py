"""Chooses each input's source and keeps it capturing."""

import time
from pathlib import Path
from urllib.parse import urlsplit

from ggmm_stream.errors import describe
from ggmm_stream.sources.base import InputState, Source
from ggmm_stream.sources.spec import Input, ProxyAddress

FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 8.0
STEADY_S = 30.0  # a source that lasted this long starts its back-off afresh


def open_source(spec: Input, stdin_rate: int) -> Source:
    """Each kind is imported only when asked for: a microphone should not pay for PyAV."""
    match spec.kind:
        case "mic":
            from ggmm_stream.sources.microphone import Microphone

            return Microphone(spec.address, spec.channel)
        case "url":
            from ggmm_stream.sources.url import Url

            return Url(spec.address, spec.channel)
        case "audiosocket":
            from ggmm_stream.sources.audiosocket import AudioSocket

            url = urlsplit(spec.address)
            return AudioSocket(url.hostname or "", url.port or 0)
        case "wyoming":
            from ggmm_stream.sources.wyoming import WyomingProxy

            return WyomingProxy(ProxyAddress.of(spec.address))
        case _:
            from ggmm_stream.sources.playback import File, StandardInput

            return File(Path(spec.address), spec.channel) if spec.kind == "file" else StandardInput(stdin_rate)


def keep_capturing(source: Source, input_state: InputState) -> None:
    """Return when the source has ended. One that is live is tried again without limit; any other's fault is raised."""
    failures = 0
    while not input_state.stopping.is_set():
        started = time.monotonic()
        try:
            return source.capture(input_state)
        except Exception as error:
            if not source.live:
                raise
            detail = describe(error)
        if input_state.own_stream:
            input_state.own_stream.interrupt()
        input_state.down(detail)
        failures = 1 if time.monotonic() - started > STEADY_S else failures + 1
        input_state.stopping.wait(min(LONGEST_RETRY_S, FIRST_RETRY_S * 2 ** min(failures - 1, 10)))
