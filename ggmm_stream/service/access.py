"""Which endpoints are local, and who may own or open an ipc socket."""

import fcntl
import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zmq

from ggmm_stream.errors import GgmmError

SHARING_UMASK = 0o007


def is_loopback(endpoint: str) -> bool:
    """Takes HOST:PORT, with or without tcp://."""
    host = endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold an ipc path. Left alone, ZeroMQ would take it from another daemon, or replace any file that is there."""
    if len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
        raise GgmmError(f"{path} is too long for a socket; keep it to {zmq.IPC_PATH_MAX_LEN} bytes")
    if os.path.lexists(path) and not path.is_socket():
        raise GgmmError(f"{path} exists and is not a socket; publish on another path")
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(f"{path}.lock", os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600), "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise GgmmError(f"another daemon publishes on ipc://{path}; stop it, or use --publish") from None
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def private_umask() -> Iterator[None]:
    """Only umask 0007 admits the group. The 0002 of many desktops is no decision to share."""
    before = os.umask(0o077)
    if before == SHARING_UMASK:
        os.umask(before)
    try:
        yield
    finally:
        os.umask(before)
