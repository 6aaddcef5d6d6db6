"""A stand-in for Asterisk: its side of AudioSocket and EAGI, and enough of the dialplan language to run our pages."""

import os
import re
import select
import shlex
import signal
import socket
import struct
import subprocess
import threading
import time
import uuid
import wave
from contextlib import suppress

import numpy as np
import soxr
from support.command import COMMAND
from support.scripted import ENVIRONMENT, PATIENCE_S

KINDS = {8000: 0x10, 16000: 0x12, 48000: 0x16, 96000: 0x17}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def linear(samples, rate=8000):
    """16 kHz samples as a telephone's 16-bit audio."""
    return (np.clip(soxr.resample(samples, 16000, rate), -1, 1) * 32767).astype("<i2").tobytes()


def mu_law(audio):
    samples = np.frombuffer(audio, "<i2") / 32768
    level = np.round(127 * np.log1p(255 * np.abs(samples)) / np.log(256)).astype(np.uint8)
    return (~(level | (samples < 0).astype(np.uint8) << 7)).tobytes()


def message(kind, payload=b""):
    return struct.pack(">BH", kind, len(payload)) + payload


def messages(audio, kind=0x10, size=320):
    return [message(kind, audio[at : at + size]) for at in range(0, len(audio), size)]


def paced(items, interval):
    start = time.monotonic()
    for number, item in enumerate(items):
        time.sleep(max(0, start + number * interval - time.monotonic()))
        yield item


class AudioSocketCall:
    def __init__(self, port, call=None, greet=True):
        self.uuid = call or uuid.uuid4()
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self.socket.makefile("rb")
        if greet:
            self.socket.sendall(message(0x01, self.uuid.bytes))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._replies.close()
        self.socket.close()

    def send(self, pieces, interval=0.02):
        """At a telephone's pace unless told. False if the server ended the call first."""
        try:
            for piece in paced(pieces, interval):
                self.socket.sendall(piece)
        except ConnectionError:
            return False
        return True

    def hears_hangup(self):
        """Read one message, held to what both old and new releases of Asterisk need."""
        header = self._replies.read(3)
        assert len(header) == 3, "the server only closed, which older releases do not take as a hang-up"
        kind, length = struct.unpack(">BH", header)
        assert (kind, bool(length)) in ((0x00, False), (0x10, True)), "newer releases end the call on anything else"
        self._replies.read(length)
        return kind == 0x00

    def wait_for_hangup(self):
        while not self.hears_hangup():
            pass

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.__exit__()


def run_eagi(args, audio, variables, rate=8000, hang_up=False, enhanced="1.0"):
    """Run the program to its end, and return its status and log. As in Asterisk, descriptor 3 never closes."""
    pipe, into_pipe = os.pipe()
    os.set_blocking(into_pipe, False)
    program = subprocess.Popen(
        ["bash", "-c", f'exec "$@" 3<&{pipe}', "-", *COMMAND, *map(str, args)],
        pass_fds=[pipe],
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        encoding="utf-8",
    )
    started, over = threading.Event(), threading.Event()

    def speak():
        size = rate // 25
        started.wait()
        for piece in paced([audio[at : at + size] for at in range(0, len(audio), size)], 0.02):
            if over.is_set():
                return
            with suppress(BlockingIOError):
                os.write(into_pipe, piece)
        if hang_up:
            program.send_signal(signal.SIGHUP)

    speaker = threading.Thread(target=speak)
    speaker.start()
    try:
        with program:
            print(f"agi_request: ggmm-stream\nagi_enhanced: {enhanced}\nagi_calleridname: Zoë\n", file=program.stdin)
            program.stdin.flush()
            while select.select([program.stdout], [], [], PATIENCE_S)[0] and (line := program.stdout.readline()):
                started.set()
                print(_answer(line, variables), file=program.stdin, flush=True)
            with suppress(subprocess.TimeoutExpired):
                program.wait(PATIENCE_S)
            program.kill()
            return program.wait(), program.stderr.read()
    finally:
        over.set()
        started.set()
        speaker.join()
        os.close(pipe)
        os.close(into_pipe)


def _answer(line, variables):
    match shlex.split(line):
        case ["SET", "VARIABLE", name, value]:
            variables[name] = value
            return "200 result=1"
        case ["VERBOSE", text, "1"]:
            variables["console"] = text
            return "200 result=1"
        case ["GET", "VARIABLE", name]:
            return f"200 result=1 ({variables[name]})" if name in variables else "200 result=0"
    raise AssertionError(f"not an AGI command: {line!r}")


class Exchange:
    """Runs dialplans. An application or function that it does not know is an error."""

    def __init__(self, dialplan, spool, port):
        self.database, self._spool, self._port, self._steps = {}, spool, port, {}
        for line in dialplan.splitlines():
            if heading := re.fullmatch(r"\[(.+)\]", line):
                context = heading[1]
                continue
            first, label, application, data = re.fullmatch(
                r"(?:exten => (\w),1| same => n(?:\((\w+)\))?),(\w+)\(([^;]*)\)", line
            ).groups()
            steps = self._steps.setdefault((context, first), []) if first else steps  # noqa: F821
            steps.append((label, application, data))

    def call(self, context, keys=(), audio=b"", caller_id=""):
        """What the caller was played, and whom they were put through to."""
        self.variables = {"ASTSPOOLDIR": str(self._spool), "UNIQUEID": "1700000000.1", "CHANNEL": "PJSIP/caller"}
        self.log, self._caller_id = [], caller_id
        self._keys, self._audio, self._events = list(keys), audio, []
        self._run(context, "s")
        self._run(context, "h")
        return self._events

    def _run(self, context, extension):
        """True if the context returned, rather than hung up."""
        steps, at = self._steps.get((context, extension), []), 0
        while at < len(steps):
            _, application, data = steps[at]
            data, at = self._expand(data), at + 1
            if application in ("Return", "Hangup"):
                return application == "Return"
            if application == "Gosub":
                if not self._run(*data.split(",")[:2]):
                    return False
            elif application == "GotoIf":
                condition, _, labels = data.partition("?")
                if label := labels.partition(":")[2 if condition in ("", "0") else 0]:
                    at = [step[0] for step in steps].index(label)
            else:
                self._apply(application, data)
        return False

    def _apply(self, application, data):
        first, *rest = data.split(",")
        match application:
            case "Answer":
                pass
            case "Set":
                name, _, value = data.partition("=")
                key = re.fullmatch(r"DB\((.*)\)", name)
                (self.database if key else self.variables)[key[1] if key else name] = value
            case "Read":
                self._events.append(rest[0])
                self.variables[first] = self._keys.pop(0)[: int(rest[1])] if self._keys else ""
            case "Playback":
                self._events.append(first)
            case "Record":
                with wave.open(first, "wb") as file:
                    file.setparams((1, 2, 8000, 0, "NONE", ""))
                    file.writeframes(self._audio[: 16000 * int(rest[1])])
            case "Log":
                self.log.append(data)
            case "System" | "TrySystem":
                # sudo is left out, since the tests have one user.
                command = data.replace("sudo -n -u ggmm-stream /usr/local/bin/", f"{self._spool}/bin/")
                command = command.replace("/usr/local/bin/ggmm-stream", "ggmm-stream")
                failed = subprocess.run(command, shell=True, env=os.environ | ENVIRONMENT).returncode
                self.variables["SYSTEMSTATUS"] = "APPERROR" if failed else "SUCCESS"
            case "EAGI" if first == "/usr/local/bin/ggmm-stream":
                run_eagi(rest, self._audio, self.variables)
            case "Originate" if leg := re.fullmatch(r"AudioSocket/127.0.0.1:9092/([-\w]{36})(/c\(slin\))?", first):
                assert rest[:3] == ["app", "ChanSpy", '"PJSIP/caller']
                with AudioSocketCall(self._port, uuid.UUID(leg[1])) as call:
                    call.send(messages(self._audio) if leg[2] else messages(mu_law(self._audio), size=160))
                self._events.append(leg[1])
            case "Dial":
                self._events.append(data)
            case _:
                raise AssertionError(f"unknown application {application}({data})")

    def _expand(self, text):
        count = 1
        while count:
            text, count = re.subn(r"\$\{([^${}]*)\}", lambda found: self._value(found[1]), text)
        return re.sub(r"\$\[(\S+) ([=>+]) (\S+)\]", lambda found: str(int(_calculate(*found.groups()))), text)

    def _value(self, name):
        match name.removesuffix(")").split("(", 1):
            case [variable]:
                return self.variables.get(variable, "")
            case ["DB", key]:
                return self.database.get(key, "")
            case ["DB_EXISTS", key]:
                if key in self.database:
                    self.variables["DB_RESULT"] = self.database[key]
                return str(int(key in self.database))
            case ["CALLERID", "num"]:
                return self._caller_id
            case ["FILTER", text] if text.startswith("0-9,"):
                return re.sub(r"\D", "", text[4:])
            case ["UUID", ""]:
                return str(uuid.uuid4())
        raise AssertionError(f"unknown function {name}")


def _calculate(left, operator, right):
    return left == right if operator == "=" else int(left) > int(right) if operator == ">" else int(left) + int(right)
