"""The `audiosocket://HOST:PORT` input: one thread that serves every call from Asterisk."""

import logging
import resource
import selectors
import socket
import sys
import time
from contextlib import suppress

from ggmm_stream.errors import GgmmError
from ggmm_stream.sources import framing
from ggmm_stream.sources.base import InputState
from ggmm_stream.sources.call import Call, CallError
from ggmm_stream.sources.spec import is_loopback

MAX_CALLS = 500
DESCRIPTORS_PER_CALL = 4  # its audio and eagi's subscription, and as many for callers who are being refused
TICK_S = 0.25
PAUSE_PER_CALL_S = 0.0005  # between two rounds of reading, so that each read of a busy exchange brings several frames
LONGEST_PAUSE_S = 0.1
LOG_EVERY_S = 5.0
SILENCE = framing.frame(framing.AUDIO[8_000], bytes(framing.frame_bytes(8_000)))

log = logging.getLogger(__name__)


class AudioSocket:
    live = True

    def __init__(self, host: str, port: int) -> None:
        """Take the port now, but refuse calls until `capture`, so that none waits while the models load."""
        self._address = f"{host}:{port}"
        self._listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._listener.setblocking(False)
        try:
            self._listener.bind((host, port))
        except OSError as error:
            self._listener.close()
            raise GgmmError(
                f"cannot take calls on {self._address} ({error.strerror}); choose a free port of this machine"
            ) from error
        if not is_loopback(self._address):
            log.warning("AudioSocket has no encryption or login: let only Asterisk reach %s", self._address)

    def capture(self, input_state: InputState) -> None:
        self._listener.listen(MAX_CALLS)
        with selectors.DefaultSelector() as selector:
            input_state.up(f"listening on {self._address}")
            _Switchboard(self._listener, selector, input_state).serve()


class _Switchboard:
    def __init__(self, listener: socket.socket, selector: selectors.BaseSelector, input_state: InputState) -> None:
        self._listener, self._selector, self._input_state = listener, selector, input_state
        self._calls: dict[socket.socket, Call] = {}
        self._in_progress: set[str] = set()
        self._logged_at = -LOG_EVERY_S
        self._most_calls = min(MAX_CALLS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // DESCRIPTORS_PER_CALL)
        selector.register(listener, selectors.EVENT_READ)

    def serve(self) -> None:
        next_tick = 0.0
        try:
            while not self._input_state.stopping.is_set():
                ready = self._selector.select(TICK_S if self._calls else 1.0)
                now, flooded = time.monotonic(), False
                for key, _ in ready:
                    flooded |= self._read(key.data, now) if key.data else self._accept(now)
                if now >= next_tick:
                    next_tick = now + TICK_S
                    self._tend(now)
                time.sleep(LONGEST_PAUSE_S if flooded else min(LONGEST_PAUSE_S, PAUSE_PER_CALL_S * len(self._calls)))
        finally:
            for connection in list(self._calls):
                self._hang_up(connection, judge_remainder=False)

    def _accept(self, now: float) -> bool:
        """Answer those who wait. True if that failed, and should not be tried again at once."""
        for _ in range(MAX_CALLS):
            try:
                connection, _ = self._listener.accept()
            except BlockingIOError:
                return False
            except OSError as error:
                self._warn(f"cannot answer a call: {error.strerror}")
                break
            connection.setblocking(False)
            if sys.platform == "linux":  # so that our silence finds out when Asterisk's machine has vanished
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 30_000)
            self._calls[connection] = Call(self._input_state, self._in_progress, now)
            self._selector.register(connection, selectors.EVENT_READ, connection)
            if len(self._calls) > self._most_calls:
                self._refuse(connection, CallError(f"{self._most_calls} calls are in progress, which is the limit"))
        return True

    def _read(self, connection: socket.socket, now: float) -> bool:
        """Take at most a second of audio, so that TCP holds back a sender that floods. True if there may be more."""
        call = self._calls[connection]
        most = 2 * call.rate
        try:
            data = connection.recv(most)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        try:
            if not (data and call.receive(data, now)):
                call.check_pace()
                self._hang_up(connection, judge_remainder=True)
        except CallError as error:
            self._refuse(connection, error)
        return len(data) == most

    def _tend(self, now: float) -> None:
        for connection, call in list(self._calls.items()):
            try:
                # Asterisk ends a call after 2 s with nothing from either side.
                if call.is_mute(now) and connection.send(SILENCE) < len(SILENCE):
                    self._hang_up(connection, judge_remainder=True)
            except CallError as error:
                self._refuse(connection, error)
            except OSError:
                self._hang_up(connection, judge_remainder=True)

    def _refuse(self, connection: socket.socket, error: CallError) -> None:
        self._warn(f"ended call {self._calls[connection].uuid or 'with no UUID'}: {error}")
        self._hang_up(connection, judge_remainder=False)

    def _warn(self, text: str) -> None:
        self._input_state.warn(text)
        if time.monotonic() - self._logged_at >= LOG_EVERY_S:
            self._logged_at = time.monotonic()
            log.warning("%s: %s", self._input_state.name, text)

    def _hang_up(self, connection: socket.socket, judge_remainder: bool) -> None:
        self._selector.unregister(connection)
        with connection, suppress(OSError):
            connection.send(framing.frame(framing.HANGUP))  # older releases do not take a mere close as a hang-up
            connection.recv(1 << 16)  # closing over unread bytes sends a reset, which may overtake that frame
        self._calls.pop(connection).end(judge_remainder)
