"""A door station's or camera's RTSP or HTTP stream as a source."""

import errno
import ssl
from collections.abc import Iterator
from urllib.parse import urlsplit

import av
import numpy as np

from ggmm_stream.audio.decoding import SELF_CONTAINED_FORMATS, container_blocks
from ggmm_stream.audio.mixing import Mixer
from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.base import InputState
from ggmm_stream.sources.spec import CHANNEL_MARK

OPEN_TIMEOUT_S = 20.0  # some stations take 15 s to start
READ_TIMEOUT_S = 5.0
BLOCK_S = 0.1
HEADERLESS = ("mulaw", "alaw")  # 8 kHz G.711, named after a # because nothing in the stream tells


class Url:
    live = True

    def __init__(self, url: str, channel: int | None = None) -> None:
        self._channel = channel
        self._url, _, self._format = url.partition("#")
        if self._format not in ("", *HEADERLESS):
            raise GgmmError(f"after # a URL may have only {' or '.join(HEADERLESS)}")
        parts = urlsplit(url)
        # Stations put secrets in the path and query too, so only this much is ever shown.
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def capture(self, input_state: InputState) -> None:
        stream, mixer = input_state.stream(), Mixer(self._channel)
        try:
            for block in self._blocks(mixer):
                if input_state.stopping.is_set():
                    return
                stream.write(block)
                if mixer.notice:
                    input_state.warn(f"{mixer.notice}; {CHANNEL_MARK}N chooses one")
                if not input_state.working:
                    input_state.up(self._shown)
        except av.error.ExitError:
            raise GgmmError(f"{self._shown} does not answer") from None
        except av.FFmpegError as error:
            # The error itself has the whole URL.
            raise GgmmError(f"{self._shown}: {error.strerror}{self._hint(error)}") from None
        raise GgmmError(f"{self._shown} ended the stream")

    def _hint(self, error: av.FFmpegError) -> str:
        if isinstance(error, av.error.HTTPUnauthorizedError):
            return "; check the password, and set the station to MD5 digest or basic logins, not SHA-256"
        if error.errno == errno.EIO and self._shown.startswith(("https", "rtsps")):
            return "; its certificate must be trusted (SSL_CERT_FILE may name it) and made out to this host's name"
        return ""

    def _blocks(self, mixer: Mixer) -> Iterator[np.ndarray]:
        options = {
            "protocol_whitelist": "http,https,tcp,tls,rtp",
            "format_whitelist": f"rtsp,{SELF_CONTAINED_FORMATS}",  # HLS would fetch its segments unverified
            "http_proxy": "none",  # or the environment's proxy would be sent the URL, with any key in it
            "rtsp_transport": "tcp",
            "allowed_media_types": "audio",
            "tls_verify": "1",
            # Audio read while the format is probed arrives late, so probe briefly.
            "analyzeduration": "500000",
            "max_probe_packets": "1",
        }
        if trusted := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = trusted
        if self._format:
            options["sample_rate"] = "8000"
        timeout = (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
        with av.open(
            self._url, format=self._format or None, container_options=options, timeout=timeout, metadata_errors="ignore"
        ) as container:
            if not container.streams.audio:
                raise GgmmError(f"{self._shown} sends no audio; turn on its microphone")
            yield from container_blocks(container, self._shown, mixer, BLOCK_S)
