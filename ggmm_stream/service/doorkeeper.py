"""The check of each client's CURVE key."""

import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.utils import z85

from ggmm_stream.errors import GgmmError
from ggmm_stream.keys import read_keys

log = logging.getLogger(__name__)


class Doorkeeper:
    """Admits the clients whose public keys are in a folder.

    ZeroMQ admits anyone while nothing answers its authentication requests. So this thread, unlike pyzmq's,
    starts before the first socket of its context and ends only with the context.
    """

    def __init__(self, context: zmq.Context, folder: Path) -> None:
        if not (folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)):
            raise GgmmError(f"allowed_clients: {folder} is not a readable folder; make it, and put .key files in it")
        self._folder = folder
        self._allowed: set[bytes] = set()
        self._problems: set[str] = set()
        self.reload()
        requests = context.socket(zmq.REP)
        requests.bind("inproc://zeromq.zap.01")
        threading.Thread(target=self._answer, args=(requests,), name="doorkeeper", daemon=True).start()

    def reload(self) -> bool:
        """Read the folder again, and say whether a key has gone."""
        allowed, problems = set(), set()
        for path in self._folder.glob("*.key"):
            try:
                allowed.add(z85.decode(read_keys(path)[0]))
            except GgmmError as error:
                problems.add(str(error))
        for problem in problems - self._problems:
            log.warning("%s", problem)
        revoked = bool(self._allowed - allowed)
        self._allowed, self._problems = allowed, problems
        return revoked

    def _answer(self, requests: zmq.Socket) -> None:
        with requests, suppress(zmq.ContextTerminated):
            while True:
                version, request_id, _domain, _address, _identity, mechanism, *keys = requests.recv_multipart()
                admitted = mechanism == b"CURVE" and keys[0] in self._allowed
                requests.send_multipart([version, request_id, b"200" if admitted else b"400", b"", b"", b""])
