"""The real daemon in a process of its own, read with plain pyzmq and msgpack."""

import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import msgpack
import numpy as np
import zmq
from support.command import COMMAND

PATIENCE_S = 120  # a first start compiles the kernels, perhaps on a busy machine


def pcm(samples):
    return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


class Reader:
    """A plain subscriber. Each message is its map, plus "kind": "decision", "utterance" or "health"."""

    def __init__(self, endpoint, **options):
        self.messages = []
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        for name, value in {"linger": 0, "reconnect_ivl": 20, **options}.items():
            setattr(self.socket, name, value)
        self.socket.subscribe("")
        self.socket.connect(endpoint)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def receive(self, timeout):
        if not self.socket.poll(timeout * 1000):
            return None
        topic, body = self.socket.recv_multipart()
        message = msgpack.unpackb(body) | {"kind": topic.decode().partition("/")[0]}
        assert topic.decode() == f"{message['kind']}/{message['source']}/"
        self.messages.append(message)
        return message

    def drain(self):
        """Read what has already arrived, so that `wait_for` sees only what is new."""
        while self.receive(0):
            pass

    def wait_for(self, kind, where=lambda message: True, timeout=PATIENCE_S, **fields):
        """The next message of this kind that has these fields."""
        wanted, deadline = {"kind": kind, **fields}, time.monotonic() + timeout
        while time.monotonic() < deadline:
            alive = self.alive()
            if message := self.receive(0.5):
                if wanted.items() <= message.items() and where(message):
                    return message
            elif not alive:
                break
        raise AssertionError(f"no message with {wanted}; the last were {self.messages[-4:]}\n{self.log}")

    def decisions(self, source=None):
        return [each for each in self.messages if each["kind"] == "decision" and source in (None, each["source"])]

    def alive(self):
        return True

    log = ""


class Daemon(Reader):
    """`ggmm-stream [--config CONFIG] run ARGS`. With no `endpoint`, it publishes on a private one."""

    def __init__(self, *args, config=None, env=None, endpoint=None, command=COMMAND, **popen):
        self._folder = tempfile.TemporaryDirectory(prefix="ggmm-")
        self._log = Path(self._folder.name, "log")
        self.endpoint = endpoint or f"ipc://{self._folder.name}/pub"
        super().__init__(self.endpoint)
        argv = [*command, *(["--config", config] if config else []), "run"]
        argv += [*([] if endpoint else ["--publish", self.endpoint]), *args]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [str(word) for word in argv],
                env=os.environ | (env or {}),
                **{"stdin": subprocess.PIPE, "stderr": log} | popen,
            )

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.raw.close()
        self.socket.close()
        self._folder.cleanup()

    def send(self, samples):
        """Write float samples to `--input -`."""
        self.process.stdin.write(pcm(samples))
        self.process.stdin.flush()

    def alive(self):
        return self.process.poll() is None

    @property
    def log(self):
        return self._log.read_text()
