"""An Asterisk EAGI program: forwards the caller's audio to the daemon, and puts the answer in channel variables."""

import logging
import os
import select
import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from ggmm_stream.client import Notice, Subscriber
from ggmm_stream.client.control import Control
from ggmm_stream.config import Config, load_config
from ggmm_stream.errors import GgmmError, describe
from ggmm_stream.messages import Decision, Health, Utterance
from ggmm_stream.sources import framing
from ggmm_stream.sources.spec import parse_input, parse_inputs

AUDIO_FD = 3
USUAL_INPUT = "audiosocket://127.0.0.1:9092"
FORMATS = {f"slin{rate // 1000}": rate for rate in framing.AUDIO if rate != 8_000} | {"slin": 8_000}
SOCKET_TIMEOUT_S = 1.0
REMAINDER_S = 0.5  # the wait, after the deadline, for the decision on the last words
POLL_S = 0.02
TELLING = ("no_speech", "too_short", "unknown", "identified")  # least first

Subscribe = Callable[[Config, str | None], Subscriber]  # given the source to keep to

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    timeout: float
    daemon: str | None  # its input, if not the configured one
    claim: str | None  # the name to check; with none, anyone may be named
    endpoint: str | None  # on which the daemon publishes, if not the configured one


class NoAnswer(GgmmError):
    """The daemon is absent or unwell. The dialplan goes on without a name."""


class Channel:
    """The AGI dialogue with Asterisk, over standard input and output."""

    def __init__(self, replies: BinaryIO, commands: BinaryIO) -> None:
        self._replies, self._commands = replies, commands
        header = []
        while line := replies.readline().strip():
            header.append(line)
        self.has_audio = b"agi_enhanced: 1.0" in header

    def get(self, name: str) -> str:
        return self._ask(f"GET VARIABLE {name}").partition("(")[2].removesuffix(")")

    def set(self, name: str, value: str) -> None:
        self._ask(f"SET VARIABLE {name} {_quoted(value)}")

    def explain(self, failure: str) -> None:
        """Asterisk throws standard error away. This reaches its console, and the dialplan can log the variable."""
        self.set("SPEAKER_ERROR", failure)
        self._ask(f"VERBOSE {_quoted(f'ggmm-stream: {failure}')} 1")

    def _ask(self, command: str) -> str:
        """Once Asterisk has stopped serving us, every reply is empty."""
        with suppress(BrokenPipeError):
            os.write(self._commands.fileno(), f"{command}\n".encode())
        return self._replies.readline().decode(errors="replace").strip()


def identify_caller(channel: Channel, settings: Path | None, question: Question, subscribe: Subscribe) -> None:
    """Set the SPEAKER variables. Whatever goes wrong, no earlier name is left standing, and Asterisk is told why."""
    hung_up = threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: hung_up.set())
    _report(channel, "unavailable")
    channel.set("SPEAKER_ERROR", "")
    try:
        _listen(channel, load_config(settings), question, subscribe, hung_up)
    except Exception as error:
        channel.explain(_with_remedy(describe(error)))
        if not isinstance(error, NoAnswer):
            raise
        log.warning("%s", error)


def _listen(
    channel: Channel, config: Config, question: Question, subscribe: Subscribe, hung_up: threading.Event
) -> None:
    if not channel.has_audio:
        raise GgmmError("Asterisk sends no audio to this program; start it with EAGI(), not AGI()")
    audio_format = channel.get("EAGI_AUDIO_FORMAT") or "slin"
    if audio_format not in FORMATS:
        raise GgmmError(f"EAGI_AUDIO_FORMAT is {audio_format!r}; leave it unset, or set it to slin16")
    source, address = _find_input(config, question.daemon)
    try:
        with subscribe(config, source) as subscriber, socket.create_connection(address, SOCKET_TIMEOUT_S) as connection:
            decision = _forward(connection, subscriber, FORMATS[audio_format], question, hung_up)
    except OSError as error:
        raise NoAnswer(f"no answer from the daemon at {address[0]}:{address[1]}: {error}") from error
    if question.claim and isinstance(decision, Utterance) and not hung_up.is_set():
        try:
            decision = Control(question.endpoint, config=config).verify(
                question.claim, source=decision.source, timeout=0
            )
        except GgmmError as error:
            raise NoAnswer(str(error)) from error
    if hung_up.is_set():
        _report(channel, "hangup")
    elif decision:
        _report(channel, decision.status, decision)
    else:
        _report(channel, "no_speech")


def _quoted(text: str) -> str:
    return '"' + " ".join(text.splitlines()).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _with_remedy(failure: str) -> str:
    if "Permission denied" in failure or "may not open" in failure:
        return f"{failure}. If Asterisk was started with -G or rungroup, it has lost its other groups"
    return failure


def _report(channel: Channel, status: str, answer: Decision | None = None) -> None:
    is_utterance = isinstance(answer, Utterance) and answer.status != "no_speech"
    channel.set("SPEAKER", (answer and answer.speaker) or "")
    channel.set("SPEAKER_SCORE", f"{answer.score:.2f}" if answer and answer.score is not None else "")
    channel.set("SPEAKER_SOURCE", answer.source if answer and is_utterance else "")
    channel.set("SPEAKER_UTTERANCE", getattr(answer, "utterance", "") if is_utterance else "")
    channel.set("SPEAKER_STATUS", status)


def _find_input(config: Config, daemon: str | None) -> tuple[str | None, tuple[str, int]]:
    """The input's name, if the configuration gives it, and its address."""
    configured = [each for each in parse_inputs(config.inputs) if each.kind == "audiosocket" and not daemon]
    chosen = configured[0] if configured else parse_input(daemon or USUAL_INPUT)
    url = urlsplit(chosen.address)
    if chosen.kind != "audiosocket" or not (url.hostname and url.port):
        raise GgmmError("write the daemon's input as audiosocket://HOST:PORT")
    return chosen.name if configured else None, (url.hostname, url.port)


def _forward(
    connection: socket.socket, subscriber: Subscriber, rate: int, question: Question, hung_up: threading.Event
) -> Decision | None:
    """Return the caller's first utterance, or a window that names them sooner, or else the most telling one."""
    call = uuid.uuid4()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(framing.frame(framing.UUID, call.bytes))
    size, rest, sent = framing.frame_bytes(rate), b"", False
    best: Decision | None = None
    watched: list[int | socket.socket] = [AUDIO_FD, connection]
    deadline = time.monotonic() + question.timeout
    while not hung_up.is_set() and time.monotonic() < deadline + REMAINDER_S:
        if watched and time.monotonic() >= deadline:
            watched = []
            connection.sendall(framing.frame(framing.HANGUP))
        ready = select.select(watched, [], [], POLL_S)[0]
        if connection in ready and not connection.recv(1 << 16):
            raise ConnectionError("it ended the call")
        if AUDIO_FD in ready:
            if not (audio := os.read(AUDIO_FD, 1 << 16)):
                deadline = min(deadline, time.monotonic())
            rest += audio
            while len(rest) >= size:
                connection.sendall(framing.frame(framing.AUDIO[rate], rest[:size]))
                rest, sent = rest[size:], True
        while event := subscriber.receive(0):
            if isinstance(event, Notice) and event.kind in ("dead", "restarted", "clock", "no_input"):
                raise ConnectionError(event.detail)
            if isinstance(event, Health) and event.source == subscriber.source and event.state == "down":
                raise ConnectionError(event.detail)
            if isinstance(event, Decision) and event.source.endswith(f"/{call}"):
                if isinstance(event, Utterance) and event.status != "too_short":
                    return event
                if question.claim and event.speaker:  # the window may name someone else than is claimed
                    event = replace(event, status="unknown", speaker=None, speaker_id=None)
                best = max(event, best or event, key=lambda decision: TELLING.index(decision.status))
                if best.speaker:
                    return best
    if sent and best is None and not hung_up.is_set():
        raise TimeoutError("no decision arrived" if subscriber.alive() else subscriber.explain_silence())
    return best
