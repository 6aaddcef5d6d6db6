"""The control socket: it takes requests from programs on this machine, and serves each in a thread of its own."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgpack
import zmq

from ggmm_stream.errors import GgmmError, describe
from ggmm_stream.service.access import Claim, private_umask

MAX_REQUEST_BYTES = 4096
MAX_FRAME_BYTES = 2**22  # a peer that sends more is cut off, with no answer
MOST_AT_ONCE = 500  # requests of one user: as many as there may be calls
PULSE_S = 0.25  # between two signs of life to a client who waits; they also find out whether it still does
IDLE_S = 2.0

log = logging.getLogger(__name__)


class Abandoned(Exception):
    """The client has gone, so nothing more is done for it."""


@dataclass(eq=False)
class Client:
    uid: int
    address: bytes
    post: Callable[["Client", dict[str, Any]], None]
    gone: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.gone.is_set():
            raise Abandoned

    def tell(self, progress: object) -> None:
        self.check()
        self.post(self, {"progress": progress})


# It checks a request and the user's right to make it, and returns the work to be done.
Admit = Callable[[bytes, Client], Callable[[], object]]


class ControlSocket:
    def __init__(self, path: Path) -> None:
        self._path, self._context = path, zmq.Context()
        self._outbox: SimpleQueue[tuple[Client, dict[str, Any]]] = SimpleQueue()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._clients: set[Client] = set()
        self._bind()

    def serve(self, admit: Admit, stopping: threading.Event) -> None:
        pulse_at = 0.0
        while not stopping.is_set():
            ready = zmq.select([self._socket, self._wake], [], [], PULSE_S if self._clients else IDLE_S)[0]
            if self._wake in ready:
                os.eventfd_read(self._wake)
            while not self._outbox.empty():
                self._send(*self._outbox.get())
            if self._socket in ready:
                self._take(admit)
            if time.monotonic() >= pulse_at and not stopping.is_set():
                pulse_at = time.monotonic() + PULSE_S
                for client in list(self._clients):
                    self._send(client, {})
                self._keep_reachable()
        self._context.destroy(linger=0)

    def release(self) -> None:
        """Safe in any thread."""
        self._claim.release()

    def _bind(self) -> None:
        try:
            self._claim = Claim(self._path)
            self._socket = self._context.socket(zmq.ROUTER)
            self._socket.linger, self._socket.maxmsgsize, self._socket.rcvhwm = 0, MAX_FRAME_BYTES, 4
            self._socket.router_mandatory = True  # sending to a client that has gone then fails
            with private_umask():
                self._socket.bind(f"ipc://{self._path}")
            self._claim.note_bound()
        except (OSError, zmq.ZMQError) as error:
            raise GgmmError(f"cannot open the control socket {self._path}: {error.strerror}") from error

    def _keep_reachable(self) -> None:
        if not self._claim.is_reachable():
            log.warning("%s was deleted; binding it again", self._path)
            self._claim.release()
            self._socket.close()
            self._bind()

    def _take(self, admit: Admit) -> None:
        address, *frames = self._socket.recv_multipart(copy=False)
        # The kernel says who connected, and ZeroMQ passes that on as "localhost:uid:gid:pid".
        client = Client(int(str(frames[-1].get("Peer-Address")).split(":")[-3]), address.bytes, self._post)
        try:
            if len(frames) > 1 or len(frames[0]) > MAX_REQUEST_BYTES:
                raise GgmmError(f"a request is one frame of at most {MAX_REQUEST_BYTES} bytes")
            work = admit(frames[0].bytes, client)
            if sum(other.uid == client.uid for other in self._clients) >= MOST_AT_ONCE:
                raise GgmmError(f"this user has {MOST_AT_ONCE} requests waiting, which is the limit")
        except GgmmError as error:
            self._send(client, {"error": str(error)})
        else:
            self._clients.add(client)
            threading.Thread(target=self._work, args=(work, client), name="request", daemon=True).start()

    def _work(self, work: Callable[[], object], client: Client) -> None:
        try:
            self._post(client, {"result": work()})
        except Exception as error:
            if not isinstance(error, GgmmError | Abandoned):
                log.exception("a request failed")
            self._post(client, {"error": describe(error)})

    def _post(self, client: Client, reply: dict[str, Any]) -> None:
        self._outbox.put((client, reply))
        os.eventfd_write(self._wake, 1)

    def _send(self, client: Client, reply: dict[str, Any]) -> None:
        if "result" in reply or "error" in reply:
            self._clients.discard(client)
        try:
            self._socket.send_multipart([client.address, msgpack.packb(reply, unicode_errors="replace")], zmq.NOBLOCK)
        except zmq.ZMQError:  # it has gone, or has stopped reading
            client.gone.set()
