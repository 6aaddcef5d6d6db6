"""The PUB sockets."""

import logging
import re
import secrets
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from socket import gethostbyname, if_nameindex
from typing import Self

import zmq

from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import Message, encode
from ggmm_stream.service.access import Claim, private_umask
from ggmm_stream.sources.spec import is_loopback

LINGER_MS = 300  # time for the last messages to leave, too short for a stalled subscriber to hold up the exit
MAX_INCOMING_BYTES = 4096  # subscribers send only handshakes and topics
REBIND_S = 2.0

log = logging.getLogger(__name__)


class Publisher:
    """One socket for each endpoint. Any thread may send, and sending never waits for a subscriber."""

    def __init__(self, config: Config) -> None:
        self.run_id = secrets.token_hex(8)
        self._sockets: dict[str, zmq.Socket] = {}
        self._claims: dict[str, Claim] = {}
        self._lock = threading.Lock()
        self._context = zmq.Context()
        self._doorkeeper, self._secret_key = None, None
        with ExitStack() as undo:
            undo.callback(self._release_claims)
            undo.callback(self._close_sockets)
            if config.server_secret_key and config.allowed_clients:
                from ggmm_stream.keys import read_keys  # zmq.auth brings asyncio
                from ggmm_stream.service.doorkeeper import Doorkeeper

                self._secret_key = read_keys(config.server_secret_key)[1]
                if not self._secret_key:
                    raise GgmmError(f"server_secret_key: {config.server_secret_key} is a public key; name .key_secret")
                self._doorkeeper = Doorkeeper(self._context, config.allowed_clients)
            for endpoint in config.publish:
                self._open(endpoint)
            self._undo = undo.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def send(self, message: Message) -> None:
        frames = encode(message)
        with self._lock:
            for socket in self._sockets.values():
                socket.send_multipart(frames)

    def keep_reachable(self) -> None:
        """Bind again where a socket's file has been deleted. If that fails, the daemon must end."""
        for endpoint in [endpoint for endpoint, claim in self._claims.items() if not claim.is_reachable()]:
            log.warning("%s was deleted; binding it again", endpoint)
            self._claims.pop(endpoint).release()
            with self._lock:
                self._sockets.pop(endpoint).close()
            self._open(endpoint)

    def follow_keys(self) -> None:
        """A key is checked only on connecting, so when one is revoked every tcp subscriber must connect anew."""
        if self._doorkeeper and self._doorkeeper.reload():
            log.info("a client's key was revoked; tcp subscribers will reconnect")
            for endpoint in [each for each in self._sockets if each.startswith("tcp://")]:
                with self._lock:
                    self._sockets.pop(endpoint).close(linger=0)
                self._bind(endpoint, patience_s=REBIND_S)  # the port is freed in the background

    def _open(self, endpoint: str) -> None:
        if endpoint.startswith("ipc://"):
            try:
                self._claims[endpoint] = Claim(Path(endpoint.removeprefix("ipc://")))
            except OSError as error:
                raise _cannot_publish(endpoint, error.strerror) from error
        elif not (self._secret_key or is_loopback(endpoint)):
            raise GgmmError(
                f"{endpoint} is open to the network; set server_secret_key and allowed_clients (`ggmm-stream keygen`)"
            )
        with private_umask():
            self._bind(endpoint)
        if endpoint in self._claims:
            self._claims[endpoint].note_bound()

    def _bind(self, endpoint: str, patience_s: float = 0.0) -> None:
        address, socket = _by_address(endpoint), self._context.socket(zmq.PUB)
        socket.linger, socket.maxmsgsize, socket.ipv6 = LINGER_MS, MAX_INCOMING_BYTES, "[" in endpoint
        if endpoint.startswith("tcp://"):
            socket.tcp_keepalive = 1
            if self._secret_key:
                socket.curve_secretkey, socket.curve_server = self._secret_key, True
        deadline = time.monotonic() + patience_s
        while True:
            try:
                socket.bind(address)
                break
            except zmq.ZMQError as error:
                if time.monotonic() >= deadline:
                    socket.close()
                    raise _cannot_publish(endpoint, zmq.strerror(error.errno or 0)) from error
                time.sleep(0.01)
        with self._lock:
            self._sockets[endpoint] = socket

    def _release_claims(self) -> None:
        for claim in self._claims.values():
            claim.release()

    def _close_sockets(self) -> None:
        with self._lock:
            while self._sockets:
                self._sockets.popitem()[1].close()
        self._context.term()


def _by_address(endpoint: str) -> str:
    """ZeroMQ binds addresses and interfaces, but not a host's name."""
    named = re.fullmatch(r"tcp://([\w.-]+):(\d+)", endpoint)
    if not named or named[1] in (name for _, name in if_nameindex()):
        return endpoint
    try:
        return f"tcp://{gethostbyname(named[1])}:{named[2]}"
    except (OSError, UnicodeError) as error:
        raise GgmmError(f"cannot publish on {endpoint}: no interface or host has that name") from error


def _cannot_publish(endpoint: str, reason: str | None) -> GgmmError:
    return GgmmError(f"cannot publish on {endpoint}: {reason}; stop any daemon that is there, or use --publish")
