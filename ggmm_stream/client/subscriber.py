"""The SUB socket, as Python programs use it."""

import logging
import math
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeGuard

import zmq

from ggmm_stream.client.freshness import Event, Freshness, Notice
from ggmm_stream.config import Config, load_config
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import MAX_MESSAGE_BYTES, Decision, Health
from ggmm_stream.sources.spec import is_loopback

ENDPOINT_FORMS = "write ipc://PATH or tcp://HOST:PORT"
POLL_S = 0.5  # the longest wait between two looks at the socket, which bounds how long a message can have lain there
LARGEST_BACKLOG = 20_000  # messages read in one go, so that a flood cannot hold the caller for ever

log = logging.getLogger(__name__)


class Subscriber:
    """Iterate, with `for` or `async for`, to get each decision while it is fresh. Use it from one thread.

    With no `endpoint` it finds the daemon of this machine. `source` keeps to one input, with all its calls.
    With `utterances`, an Utterance comes too whenever someone stops speaking; it is a kind of Decision.
    A daemon on another machine needs `key`, this client's secret key file, and `server_key`, the daemon's public one.
    What is not given comes from `config`, or else from the configuration file.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        source: str | None = None,
        key: Path | str | None = None,
        server_key: Path | str | None = None,
        max_age: float = 4.0,
        utterances: bool = False,
        config: Config | None = None,
    ) -> None:
        if not max_age > 0:
            raise GgmmError(f"max_age is {max_age}; give a number of seconds above 0")
        self.source = source
        self.endpoint = (endpoint or (config := config or load_config()).endpoint).strip()
        if not self.endpoint.startswith(("ipc://", "tcp://")):
            raise GgmmError(f"{self.endpoint!r} is not an endpoint; {ENDPOINT_FORMS}")
        curve = {}
        if self.endpoint.startswith("tcp://"):
            config = config or load_config()
            curve = _curve_options(key or config.client_secret_key, server_key or config.server_public_key)
            if not curve and not is_loopback(self.endpoint):
                raise GgmmError(
                    f"anyone could forge decisions from {self.endpoint}; "
                    "give this client's secret key and the daemon's public key (see `ggmm-stream keygen`)"
                )
        self._freshness = Freshness(source, max_age, self.explain_silence)
        self._secured = bool(curve)
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        options = {zmq.LINGER: 0, zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES, zmq.IPV6: "[" in self.endpoint}
        for option, value in (options | curve).items():
            self._socket.set(option, value)
        for kind in ("decision", "utterance") if utterances else ("decision",):
            self._socket.subscribe(f"{kind}/{source}/" if source else f"{kind}/")
        self._socket.subscribe("health/")  # of every input: it is the daemon's pulse
        try:
            self._socket.connect(self.endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise GgmmError(f"cannot connect to {self.endpoint!r} ({error.strerror}); {ENDPOINT_FORMS}") from error

    def __iter__(self) -> Iterator[Decision]:
        return (event for event in self.events() if _decision_else_log(event))

    async def __aiter__(self) -> AsyncIterator[Decision]:
        while True:
            if _decision_else_log(event := await self.receive_async()):
                yield event

    def events(self) -> Iterator[Event]:
        """Decisions, health messages and notices, without end."""
        while event := self.receive():
            yield event

    def receive(self, timeout: float = math.inf) -> Event | None:
        """The next event, or None once `timeout` seconds have passed."""
        deadline = time.monotonic() + timeout
        while (event := self._next()) is None and (wait_ms := _wait_ms(deadline)):
            self._socket.poll(wait_ms)
        return event

    async def receive_async(self, timeout: float = math.inf) -> Event | None:
        from zmq.asyncio import Poller  # asyncio is slow to import

        poller = Poller()
        poller.register(self._socket, zmq.POLLIN)
        deadline = time.monotonic() + timeout
        while (event := self._next()) is None and (wait_ms := _wait_ms(deadline)):
            await poller.poll(wait_ms)
        return event

    def latest(self, source: str) -> Decision | None:
        """The newest decision of a source, if it is still fresh. Never waits."""
        self._read()
        return self._freshness.latest(source)

    def health(self) -> dict[str, Health]:
        """The newest health message of each input that still reports; none while the clocks disagree. Never waits."""
        self._read()
        return self._freshness.health()

    def alive(self) -> bool:
        """Whether the daemon was heard in the last 5 s. Never waits."""
        self._read()
        return self._freshness.alive

    @property
    def lost(self) -> int:
        """How many messages were sent but never arrived."""
        return self._freshness.lost

    @property
    def stale(self) -> int:
        """How many decisions arrived but were too old to hand over."""
        return self._freshness.stale

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next(self) -> Event | None:
        self._read()
        return self._freshness.take()

    def _read(self) -> None:
        """Empty the socket first: the end of a backlog can show that its start is not to be trusted."""
        for _ in range(LARGEST_BACKLOG):
            try:
                self._freshness.put(self._socket.recv_multipart(zmq.NOBLOCK))
            except zmq.Again:
                break
        if self._freshness.caught_up():
            self._reconnect()

    def _reconnect(self) -> None:
        """ZeroMQ notices no peer that vanished without closing, and never retries one that refused our key."""
        with suppress(zmq.ZMQError):  # after a refusal it has already forgotten the endpoint
            self._socket.disconnect(self.endpoint)
        self._socket.connect(self.endpoint)

    def explain_silence(self) -> str:
        """The likeliest reason why nothing arrives, with its remedy."""
        remedy = "is `ggmm-stream run` running?"
        if self._secured:
            remedy = "is the daemon running, is the server key its own, and does it allow this client's key?"
        elif self.endpoint.startswith("ipc://"):
            try:
                os.close(os.open(self.endpoint.removeprefix("ipc://"), os.O_WRONLY | os.O_NONBLOCK))
            except PermissionError:
                remedy = "this user may not open the socket; join the daemon's group"
            except OSError:
                pass
        return f"nothing from the daemon at {self.endpoint}; {remedy}"


def _curve_options(key: Path | str | None, server_key: Path | str | None) -> dict[int, bytes]:
    if not (key or server_key):
        return {}
    if not (key and server_key):
        raise GgmmError("this client's secret key and the daemon's public key go together; give both or neither")
    from ggmm_stream.keys import read_keys  # brings asyncio, which is slow to import

    public, secret = read_keys(Path(key))
    if secret is None:
        raise GgmmError(f"{key} holds no secret key; give the file that ends in .key_secret")
    server, _ = read_keys(Path(server_key))
    return {zmq.CURVE_PUBLICKEY: public, zmq.CURVE_SECRETKEY: secret, zmq.CURVE_SERVERKEY: server}


def _wait_ms(deadline: float) -> int:
    return math.ceil(1000 * max(0, min(POLL_S, deadline - time.monotonic())))


def _decision_else_log(event: Event | None) -> TypeGuard[Decision]:
    if isinstance(event, Notice):
        log.log(logging.INFO if event.kind == "alive" else logging.WARNING, "%s", event.detail)
    return isinstance(event, Decision)
