"""The `wyoming://` input: a proxy in front of a speech-to-text service, which hears each voice command on its way."""

import asyncio
import ipaddress
import logging
import socket
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field

import numpy as np
from wyoming.event import Event, async_read_event, async_write_event

from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.base import Answer, InputState, VoiceCommand
from ggmm_stream.sources.spec import ProxyAddress

MAX_CONNECTIONS = 32
MAX_PART_BYTES = 2**20  # of an event's header, its data or its payload
MAX_AUDIO_BYTES = 2**23  # that are heard: 4 minutes at 16 kHz
CONNECT_S = 3.0  # Home Assistant allows 5 s for everything
QUIET_CLIENT_S = 30.0
LONGEST_S = 180.0  # of a connection; a slow service may take a minute to answer
ANSWER_S, HOLD_S = 0.1, 0.17  # the longest that a transcript waits for our answer, and for that to reach the broker

log = logging.getLogger(__name__)


class Broken(Exception):
    """One side broke the protocol or a limit."""


class _LimitedReader(asyncio.StreamReader):
    """The protocol has no limits of its own."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        super().__init__()
        self._reader = reader

    async def readline(self) -> bytes:
        return await self._reader.readline()

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_PART_BYTES:
            raise Broken(f"an event of {n} bytes is over the limit")
        return await self._reader.readexactly(n)


@dataclass(eq=False)
class _Exchange:
    """The audio of one connection."""

    audio: bytearray = field(default_factory=bytearray)
    form: tuple[object, ...] | None = None  # its rate, width and channels
    doubt: str = ""  # why nobody may be named
    answer: "Future[Answer] | None" = None

    def add(self, chunk: Event) -> None:
        form = tuple(chunk.data.get(key) for key in ("rate", "width", "channels"))
        self.form = self.form or form
        if self.answer:
            self.doubt = "more audio came after the end"
        elif form != self.form or form[0] not in range(8000, 192_001) or form[1] != 2 or form[2] not in range(1, 9):
            self.doubt = "the audio is not 16-bit samples at one rate"
        elif len(self.audio) > MAX_AUDIO_BYTES:
            self.doubt = "the command is too long"
        else:
            self.audio += chunk.payload or b""

    def command(self) -> VoiceCommand:
        rate, _, channels = (int(str(each)) for each in self.form) if self.audio and self.form else (16_000, 2, 1)
        first = np.frombuffer(bytes(self.audio), "<i2", len(self.audio) // 2)[::channels]
        return VoiceCommand(first * np.float32(1 / 32768), rate)


class WyomingProxy:
    live = True

    def __init__(self, address: ProxyAddress) -> None:
        self._address = address
        self._exchanges: set[_Exchange] = set()  # that have begun, and have not been answered
        self._n_connections = 0
        try:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            self._listener = socket.create_server((address.host, address.port), family=family)
        except OSError as error:
            raise GgmmError(
                f"cannot listen on {address.host}:{address.port} ({error.strerror}); choose a free port of this machine"
            ) from error

    def capture(self, input_state: InputState) -> None:
        self._input = input_state
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        async with await asyncio.start_server(self._connected, sock=self._listener.dup(), limit=MAX_PART_BYTES):
            self._input.up(self._well)
            while not self._input.stopping.is_set():
                await asyncio.sleep(2)

    @property
    def _well(self) -> str:
        return f"listening on {self._address.host}:{self._address.port}"

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        exchange = _Exchange()
        self._n_connections += 1
        try:
            self._admit((writer.get_extra_info("peername") or ("0.0.0.0",))[0])
            async with asyncio.timeout(LONGEST_S):
                await self._relay(reader, writer, exchange)
        except (Broken, OSError, EOFError) as error:  # a time-out is an OSError
            cause = str(error) or "it took too long"
            self._input.warn(f"ended a connection: {cause}")
            with suppress(OSError):
                await asyncio.wait_for(async_write_event(Event("error", {"text": f"ggmm-stream: {cause}"}), writer), 1)
        finally:
            self._n_connections -= 1
            self._exchanges.discard(exchange)
            writer.close()

    def _admit(self, peer: str) -> None:
        address = ipaddress.ip_address(peer)
        if not (address.is_loopback or any(address in network for network in self._address.allowed)):
            raise Broken(f"{peer} is not among the allowed peers")
        if self._n_connections > MAX_CONNECTIONS:
            raise Broken(f"{MAX_CONNECTIONS} connections are open, which is the limit")

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, exchange: _Exchange) -> None:
        host, port = self._address.upstream
        try:
            replies, requests = await asyncio.wait_for(
                asyncio.open_connection(host, port, limit=MAX_PART_BYTES), CONNECT_S
            )
        except OSError as error:
            self._input.down(detail := f"cannot reach the speech-to-text service at {host}:{port}")
            raise Broken(detail) from error
        if not self._input.working:
            self._input.up(self._well)
        with closing(requests):
            up = asyncio.create_task(self._pass_requests(_LimitedReader(reader), requests, exchange))
            down = asyncio.create_task(self._pass_replies(_LimitedReader(replies), writer, exchange))
            try:
                done, _ = await asyncio.wait([up, down], return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
            finally:
                up.cancel()
                down.cancel()

    async def _pass_requests(self, reader: _LimitedReader, upstream: asyncio.StreamWriter, exchange: _Exchange) -> None:
        while event := await asyncio.wait_for(_read(reader), None if exchange.answer else QUIET_CLIENT_S):
            if event.type in ("audio-start", "audio-chunk") and exchange not in self._exchanges:
                self._begin(exchange)
            if event.type == "audio-chunk":
                exchange.add(event)
            elif event.type == "audio-stop":
                self._judge(exchange)
            with suppress(ConnectionError):  # it may have answered early and closed, and that answer must go back
                await async_write_event(event, upstream)

    async def _pass_replies(self, reader: _LimitedReader, client: asyncio.StreamWriter, exchange: _Exchange) -> None:
        while event := await _read(reader):
            if event.type == "info":  # or Home Assistant would send us the service's other work too
                event.data = {"asr": event.data.get("asr", [])}
            if event.type == "transcript" and not await self._is_known(exchange) and self._address.known_only:
                event.data = {"text": ""}
            if not (event.type == "transcript-chunk" and self._address.known_only):
                await async_write_event(event, client)

    def _begin(self, exchange: _Exchange) -> None:
        if self._exchanges:  # there is one name for the input, and it could be taken for either's
            for each in (*self._exchanges, exchange):
                each.doubt = "two commands came at once"
        self._exchanges.add(exchange)
        self._input.announce_command()

    def _judge(self, exchange: _Exchange) -> "Future[Answer]":
        exchange.answer = exchange.answer or self._input.judge(exchange.command())
        return exchange.answer

    async def _is_known(self, exchange: _Exchange) -> bool:
        """Publish the answer, and give it time to arrive before the transcript does."""
        if exchange not in self._exchanges:
            return False
        until, speaker = time.monotonic() + HOLD_S, None
        with suppress(TimeoutError, GgmmError):
            answer = await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(self._judge(exchange))), ANSWER_S)
            speaker = answer(exchange.doubt).speaker
            await asyncio.sleep(until - time.monotonic())
        self._exchanges.discard(exchange)
        return speaker is not None and not exchange.doubt


async def _read(reader: _LimitedReader) -> Event | None:
    try:
        event = await async_read_event(reader)
    except (TypeError, KeyError, AttributeError, RecursionError) as error:
        raise Broken("an event is malformed") from error
    if event and not isinstance(event.data, dict):
        event.data = {}
    return event
