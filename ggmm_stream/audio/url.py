"""A door station's or camera's RTSP or HTTP stream as a source."""

import errno
import ssl
from collections.abc import Iterator
from urllib.parse import urlsplit

import av
import numpy as np

from ggmm_stream.audio.decoding import container_blocks
from ggmm_stream.audio.feed import Feed
from ggmm_stream.errors import GgmmError

OPEN_TIMEOUT_S = 20.0  # some stations take 15 s to start
READ_TIMEOUT_S = 5.0
BLOCK_S = 0.1
HEADERLESS = ("mulaw", "alaw")  # 8 kHz G.711, named after a # because nothing in the stream tells


class Url:
    live = True

    def __init__(self, url: str) -> None:
        self._url, _, self._format = url.partition("#")
        if self._format not in ("", *HEADERLESS):
            raise GgmmError(f"after # a URL may have only {' or '.join(HEADERLESS)}")
        parts = urlsplit(url)
        # Stations put secrets in the path and query too, so only this much is ever shown.
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def capture(self, feed: Feed) -> None:
        stream = feed.stream()
        try:
            for block in self._blocks():
                if feed.stopping.is_set():
                    return
                stream.write(block)
                if not feed.working:
                    feed.up(self._shown)
        except av.error.ExitError:
            raise GgmmError(f"{self._shown} does not answer") from None
        except av.FFmpegError as error:
            tls = error.errno == errno.EIO and self._shown.startswith(("https", "rtsps"))
            hint = "; is its certificate trusted? SSL_CERT_FILE may name it" * tls
            raise GgmmError(f"{self._shown}: {error.strerror}{hint}") from None  # the error itself has the whole URL
        raise GgmmError(f"{self._shown} ended the stream")

    def _blocks(self) -> Iterator[np.ndarray]:
        options = {
            "protocol_whitelist": "http,https,tcp,tls,rtp,httpproxy",  # a playlist must not reach local files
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
            yield from container_blocks(container, self._shown, BLOCK_S)
