"""Who may own or open an ipc socket."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import zmq

from ggmm_stream.errors import GgmmError

SHARING_UMASK = 0o007
_UMASK_IN_USE = threading.Lock()  # all threads have one umask


class Claim:
    """Holds an ipc path. Left alone, ZeroMQ would take it from another daemon, or replace any file that is there."""

    def __init__(self, path: Path) -> None:
        if len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
            raise GgmmError(f"{path} is too long for a socket; keep an endpoint to {zmq.IPC_PATH_MAX_LEN - 4} bytes")
        if os.path.lexists(path) and not path.is_socket():
            raise GgmmError(f"{path} exists and is not a socket; publish on another path")
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._path, self._socket = path, -1
        self._lock: BinaryIO = os.fdopen(os.open(f"{path}.lock", os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600), "wb")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise GgmmError(f"another daemon publishes on ipc://{path}; stop it, or use --publish") from None

    def note_bound(self) -> None:
        self._socket = self._path.stat().st_ino

    def is_reachable(self) -> bool:
        """Say whether the path still leads to our socket."""
        with suppress(OSError):
            return self._path.stat().st_ino == self._socket
        return False

    def release(self) -> None:
        if self.is_reachable():
            self._path.unlink(missing_ok=True)
        self._lock.close()


@contextmanager
def private_umask() -> Iterator[None]:
    """Only umask 0007 admits the group. The 0002 of many desktops is no decision to share."""
    with _UMASK_IN_USE:
        before = os.umask(0o077)
        if before == SHARING_UMASK:
            os.umask(before)
        try:
            yield
        finally:
            os.umask(before)
