"""Asks a running daemon to do things, over its control socket."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import msgpack
import zmq

from ggmm_stream.config import Config, load_config
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import MAX_MESSAGE_BYTES, Utterance, from_map

SILENCE_S = 5.0  # a daemon that is at work on a request says so several times a second


class Control:
    """Each call waits for its answer, and raises GgmmError if it is refused. Any number of threads can share one.

    `endpoint` is the ipc endpoint on which the daemon publishes. By default it comes from `config`, or else from the
    configuration file. A `source` is the name of an input, or `<input>/<uuid>` for one call.
    """

    def __init__(self, endpoint: str | None = None, *, config: Config | None = None) -> None:
        config = config or load_config()
        self._path = (replace(config, publish=(endpoint,)) if endpoint else config).control_path
        if not self._path:
            raise GgmmError("the control socket lies beside an ipc endpoint; add one to `publish`, on that machine")

    def verify(self, name: str, *, source: str, timeout: float = 10.0) -> Utterance:
        """Say whether the next utterance is `name`'s. One that ended in the last 2 s counts too."""
        return from_map(self._ask("verify", name=name, source=source, timeout=timeout), Utterance)

    def confirm(self, name: str, *, source: str, utterance: str | None = None) -> float:
        """Have the daemon learn from an utterance of the last minute, by its id. Return the seconds of speech."""
        return float(self._ask("confirm", name=name, source=source, utterance=utterance))

    def pause(self, seconds: float, *, source: str) -> None:
        """Have a source hear nothing from now on, for so long. 0 ends a pause."""
        self._ask("pause", seconds=seconds, source=source)

    def why(self, name: str, *, source: str | None = None) -> str:
        """Say in plain words how close the latest utterance came to `name`, and what would help."""
        return str(self._ask("why", name=name, source=source))

    def enroll(
        self,
        name: str,
        *,
        source: str,
        seconds: float = 20,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
        progress: Callable[[float, float], None] = lambda found_s, wanted_s: None,
    ) -> dict[str, Any]:
        """Listen until so much has been said. Return `name`, `speaker_id`, `summary`, `warnings` and `advice`."""
        if add and replace:
            raise GgmmError("give add or replace, not both")
        mode = "add" if add else "replace" if replace else "new"
        for reply in self._replies("enroll", name=name, source=source, seconds=seconds, mode=mode, force=force):
            if "progress" in reply:
                progress(reply["progress"], seconds)
        return dict(reply["result"])

    def record(self, seconds: float, *, source: str) -> Iterator[bytes]:
        """Yield what a source hears, as 16 kHz signed 16-bit little-endian samples."""
        return (
            each["progress"] for each in self._replies("record", seconds=seconds, source=source) if "progress" in each
        )

    def _ask(self, command: str, **arguments: Any) -> Any:
        *_, last = self._replies(command, **arguments)
        return last["result"]

    def _replies(self, command: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        """Each request has a connection of its own. Closing that, or dying, cancels the request."""
        try:
            request = msgpack.packb({"command": command, **arguments})
        except UnicodeError:
            raise GgmmError("a name is not UTF-8; type it in a UTF-8 terminal") from None
        self._check_access()
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        with socket:
            socket.linger, socket.maxmsgsize = 0, MAX_MESSAGE_BYTES
            socket.connect(f"ipc://{self._path}")
            socket.send(request)
            while socket.poll(int(1000 * SILENCE_S)):
                reply = msgpack.unpackb(socket.recv())
                if "error" in reply:
                    raise GgmmError(reply["error"])
                yield reply
                if "result" in reply:
                    return
        raise GgmmError(f"no answer from the daemon at {self._path}; is `ggmm-stream run` running?")

    def _check_access(self) -> None:
        """ZeroMQ would only wait in silence."""
        try:
            os.close(os.open(str(self._path), os.O_WRONLY | os.O_NONBLOCK))
        except FileNotFoundError:
            raise GgmmError(f"there is no daemon at {self._path}; is `ggmm-stream run` running?") from None
        except PermissionError:
            raise GgmmError(f"this user may not open {self._path}; join the daemon's group") from None
        except OSError:
            pass  # a socket cannot be opened as a file
