"""A private PipeWire server, with virtual nodes for microphones and loudspeakers."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import soundfile
import soxr
from support import programs
from support.scripted import until

ALSA = 'pcm.!default { type pipewire playback_node "-1" capture_node "-1" }\n'
# In place of WirePlumber's own, which would look for real devices, and stop without a system bus.
SCRIPTS = {
    "bluetooth.lua.d/90-enable-all.lua": "",
    "main.lua.d/90-enable-all.lua": 'load_module("metadata")\ndevice_defaults.enable()\n',
}


class PipeWire:
    """Start a program with `env` added to its environment, and its default device is this server."""

    def __init__(self):
        programs.require("pipewire", "wireplumber", "pw-cli", "pw-dump", "pw-play", "pw-link")
        programs.need(any(Path("/usr/lib").glob("*/alsa-lib/*pcm_pipewire.so")), "ALSA's plug-in for PipeWire")
        programs.require_portaudio()
        self._folder = tempfile.TemporaryDirectory(prefix="ggmm-")
        self.home = Path(self._folder.name)
        self.env = {
            "HOME": str(self.home),
            "PIPEWIRE_RUNTIME_DIR": str(self.home),
            "PULSE_SERVER": f"unix:{self.home}/none",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.home}/none",
        }
        (self.home / ".asoundrc").write_text(ALSA)
        for script, text in SCRIPTS.items():
            (path := self.home / "wireplumber" / script).parent.mkdir(parents=True)
            path.write_text(text)
        self._processes = []
        self._start("pipewire")
        until((self.home / "pipewire-0").exists)
        self._start("env", f"XDG_CONFIG_HOME={self.home}", f"XDG_STATE_HOME={self.home}", "wireplumber")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes[::-1]:
            process.kill()
            process.wait()
        self._folder.cleanup()

    def plug(self, name, kind="Audio/Source/Virtual"):
        node = f"factory.name=support.null-audio-sink node.name={name} media.class={kind} audio.position=[MONO]"
        self._run("pw-cli", "create-node", "adapter", f"{{ {node} object.linger=true }}")
        until(lambda: f"{name}:" in self._run("pw-link", "--output"))

    def unplug(self, name):
        self._run("pw-cli", "destroy", name)

    def play(self, samples, name):
        """Start playing 16 kHz samples into a node."""
        path = self.home / f"{len(self._processes)}.wav"
        soundfile.write(path, soxr.resample(samples, 16_000, 48_000), 48_000)
        self._start("pw-play", "--target", "0", "--properties", json.dumps({"node.name": path.stem + "-player"}), path)
        until(lambda: f"{path.stem}-player:" in self._run("pw-link", "--output"))
        (port,) = (port for port in self._run("pw-link", "--input").split() if port.startswith(f"{name}:"))
        self._run("pw-link", f"{path.stem}-player:output_MONO", port)

    def _start(self, *argv):
        self._processes.append(subprocess.Popen(argv, env=os.environ | self.env, stderr=subprocess.DEVNULL))

    def _run(self, *argv):
        return subprocess.run(argv, env=os.environ | self.env, capture_output=True, text=True, check=True).stdout
