"""A microphone without hardware: the monitor of a 48 kHz null sink on a private PulseAudio server."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soxr
from support import programs, voices
from support.daemon import pcm


class VirtualMic:
    """Start a program with `env` added to its environment, and its default microphone is this one."""

    def __init__(self, plugged=True, channels=1):
        programs.require("pulseaudio", "pactl", "pacat")
        programs.require_portaudio()
        self._folder = tempfile.TemporaryDirectory(prefix="ggmm-")
        self.home = Path(self._folder.name)
        self.env = {
            "HOME": str(self.home),
            "PULSE_SERVER": f"unix:{self.home}/pa.sock",
            "PULSE_RUNTIME_PATH": str(self.home / "run"),
            "PULSE_STATE_PATH": str(self.home / "state"),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.home}/none",
        }
        (self.home / ".asoundrc").write_text("pcm.!default { type pulse }\nctl.!default { type pulse }\n")
        self._players, self._modules, self._channels = [], {}, channels
        self.start_server()
        if plugged:
            self.plug()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for player in self._players:
            player.kill()
            player.wait()
        self.kill_server()
        self._folder.cleanup()

    def start_server(self):
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no"
        protocol = f"module-native-protocol-unix socket={self.home}/pa.sock auth-anonymous=1"
        self.server = subprocess.Popen(
            ["pulseaudio", *options.split(), "--high-priority=no", "-L", protocol],
            env=os.environ | self.env,
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 30
        while self._pactl("info", check=False).returncode:
            assert time.monotonic() < deadline, "PulseAudio did not start"
            time.sleep(0.05)

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def freeze(self):
        self.server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.server.send_signal(signal.SIGCONT)

    def plug(self, name="vmic", is_card=False):
        """A sink that `is_card` stands for loudspeakers."""
        sink = f"sink_name={name} rate=48000 channels={self._channels} format=s16le norewinds=1"
        sink += " sink_properties=device.api=alsa" * is_card
        self._modules[name] = self._pactl("load-module", "module-null-sink", *sink.split()).stdout.strip()
        if name == "vmic":
            self._pactl("set-default-source", "vmic.monitor")

    def unplug(self, name="vmic"):
        self._pactl("unload-module", self._modules.pop(name))

    def play(self, audio, wait=True, sink="vmic"):
        """Play a recording, or 16 kHz samples, in real time."""
        samples = audio if isinstance(audio, np.ndarray) else voices.samples(audio)
        path = self.home / f"{len(self._players)}.raw"
        path.write_bytes(pcm(soxr.resample(samples, 16_000, 48_000)))
        options = f"-d {sink} --raw --format=s16le --rate=48000 --channels={self._channels} --latency-msec=500"
        player = subprocess.Popen(["pacat", *options.split(), path], env=os.environ | self.env)
        self._players.append(player)
        if wait:
            assert player.wait() == 0
        return player

    def _pactl(self, *args, check=True):
        return subprocess.run(["pactl", *args], env=os.environ | self.env, check=check, capture_output=True, text=True)
