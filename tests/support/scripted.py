"""A publisher that says what a test tells it to, and the programs that subscribe to it."""

import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import zmq

from ggmm_stream.config import default_endpoint
from ggmm_stream.messages import Decision, Health, encode, topic

PATIENCE_S = 120  # the daemon may have to compile its kernels on a busy machine
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin", "PYTHONUNBUFFERED": "1"}


def decision(speaker=None, **fields):
    usual = {"run_id": "run", "seq": 0, "source": "mic", "time": time.time(), "start_s": 0.0, "end_s": 2.0, "turn": 1}
    verdict = {"status": "identified" if speaker else "unknown", "score": 12.0 if speaker else 1.0, "threshold": 4.0}
    return Decision(**usual | verdict | {"speaker": speaker, "margin": 1.0, "speech_s": 1.8} | fields)


def health(**fields):
    usual = {"run_id": "run", "seq": 0, "source": "mic", "time": time.time(), "state": "ok", "detail": ""}
    return Health(**usual | {"level_db": -30.0, "dropped_s": 0.0, "speakers": 2} | fields)


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{what} never came"
        time.sleep(0.02)
    return result


class Scripted:
    """Publishes where a subscriber with no options looks. Health goes out by itself while `pulse` holds its fields."""

    def __init__(self, endpoint=None, run_id="run", pulse=None, **options):
        self.endpoint, self.run_id, self.pulse = endpoint or default_endpoint(), run_id, pulse
        if self.endpoint.startswith("ipc://"):
            Path(self.endpoint.removeprefix("ipc://")).parent.mkdir(exist_ok=True)
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        for name, value in {"linger": 0, "xpub_verbose": 1, **options}.items():
            setattr(self._socket, name, value)
        self._socket.bind(self.endpoint)
        self._seq = defaultdict(itertools.count)
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._beating = threading.Thread(target=self._beat)
        self._beating.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._beating.join()
        self._context.destroy()

    def wait_for_subscriber(self):
        def subscribed():
            with self._lock:
                return self._socket.poll(0) and self._socket.recv() == b"\x01health/"

        until(subscribed, "a subscriber")

    def decide(self, speaker=None, **fields):
        return self._send(decision, speaker=speaker, **fields)

    def report(self, **fields):
        return self._send(health, **fields)

    def send(self, frames):
        with self._lock:
            self._socket.send_multipart(frames)

    def _send(self, make, **fields):
        with self._lock:
            message = make(**{"run_id": self.run_id, "seq": next(self._seq[topic(make(**fields))])} | fields)
            self.send(encode(message))
        return message

    def _beat(self):
        while not self._closing.wait(0.25):
            if (pulse := self.pulse) is not None:
                self.report(**pulse)


class Program:
    """A list of words, or a line for the shell, that runs until the block ends. Both outputs are read by line."""

    def __init__(self, command, env=None, **popen):
        shell = isinstance(command, str)
        self.process = subprocess.Popen(
            command if shell else [str(word) for word in command],
            shell=shell,
            env=os.environ | ENVIRONMENT | (env or {}),
            start_new_session=True,
            encoding="utf-8",
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | popen,
        )
        self.lines = []
        self._unread = queue.SimpleQueue()
        self._reading = threading.Thread(target=self._read)
        self._reading.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self._reading.join()
        self.process.__exit__(None, None, None)

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def type(self, line):
        print(line, file=self.process.stdin, flush=True)

    def wait_for(self, *texts):
        """The next line that holds one of the texts."""
        deadline = time.monotonic() + PATIENCE_S
        with suppress(queue.Empty):
            while (line := self._unread.get(timeout=max(0, deadline - time.monotonic()))) is not None:
                if any(text in line for text in texts):
                    return line
        raise AssertionError(f"no line with {texts} in:\n" + "\n".join(self.lines[-30:]))

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line.rstrip("\n"))
            self._unread.put(self.lines[-1])
        self._unread.put(None)
