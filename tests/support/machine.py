"""A disposable machine: a real systemd in private namespaces, with its own users, /etc, /opt and network."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from support import installing, programs, voices
from support.command import run
from support.daemon import PATIENCE_S, pcm
from support.pages import ROOT

PULSE = "unix:/run/microphone/socket"
ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LC_ALL": "C",
    "PULSE_SERVER": PULSE,
    **installing.pip_settings("/mnt/wheels"),
}
MICROPHONE = f"""
printf 'pcm.!default {{ type pulse; server "{PULSE}" }}\\n' > /etc/asound.conf
systemd-run --unit microphone -p User=nobody -p RuntimeDirectory=microphone -E HOME=/run/microphone \\
    pulseaudio -n --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no --high-priority=no \\
    -L 'module-null-sink sink_name=vmic rate=48000 channels=1 format=s16le norewinds=1' \\
    -L 'module-native-protocol-unix socket={PULSE.removeprefix("unix:")} auth-anonymous=1'
"""


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


class Machine:
    """Commands run in /mnt/clone as root, or in ~/clone as a user made by `add_user`."""

    def __init__(self, folder, init):
        self.folder, self._init = folder, init

    def argv(self, script, user="root"):
        words = ["nsenter", "--target", str(self._init), "--all", "env", "-i"]
        words += [f"{name}={value}" for name, value in ENVIRONMENT.items()]
        if user == "root":
            return [*words, "HOME=/root", "sh", "-ec", f"cd /mnt/clone\n{script}"]
        login = "export XDG_RUNTIME_DIR=/run/user/$(id -u) PATH=~/.local/bin:$PATH; cd ~/clone"
        words += [f"HOME=/home/{user}", "setpriv", "--reuid", user, "--regid", user, "--init-groups"]
        return [*words, "sh", "-ec", f"{login}\n{script}"]

    def sh(self, script, user="root", check=True):
        result = run(*self.argv(script, user), check=False, stdin=subprocess.DEVNULL)
        assert not (check and result.returncode), f"{script}\n{result.stdout}{result.stderr}\n{self.journal()}"
        return result

    def journal(self):
        return self.sh("journalctl --lines 60 --output cat", check=False).stdout

    def add_user(self, name):
        self.sh(f"useradd --create-home --user-group {name}; cp -r /mnt/clone ~{name}; chown -R {name}: ~{name}")

    def unit(self, user="root"):
        """The properties of the service."""
        shown = self.sh(f"systemctl {'' if user == 'root' else '--user'} show ggmm-stream", user).stdout
        return dict(line.split("=", 1) for line in shown.splitlines())

    @contextmanager
    def speaking(self, voice):
        """The voice speaks into the microphone for as long as the block lasts."""
        (self.folder / "speech.raw").write_bytes(pcm(voices.samples(voices.speech(voice))))
        play = "pacat -d vmic --raw --format=s16le --rate=16000 --channels=1 --latency-msec=500 /mnt/speech.raw"
        self.sh(f"systemd-run --unit voice -E PULSE_SERVER -E HOME sh -c 'while {play}; do :; done'")
        try:
            yield
        finally:
            self.sh("systemctl stop voice")

    def hear(self, speaker, user="root", listen="ggmm-stream listen --json"):
        """The first decision that names the speaker. `listen` ends when grep closes the pipe."""
        line = self.sh(f'timeout {PATIENCE_S} {listen} | grep -m 1 \'"speaker": "{speaker}"\'', user).stdout
        return json.loads(line)


@contextmanager
def boot(folder, request):
    programs.require_root()
    programs.require("systemctl", "dbus-daemon", "unshare", "nsenter", "setpriv", "ip", "pulseaudio", "pacat")
    programs.require_portaudio()
    python = shutil.which("/usr/bin/python3") and run(
        "/usr/bin/python3", "-c", "import ensurepip, tomllib", check=False
    )
    programs.need(python and not python.returncode, "a /usr/bin/python3 of 3.11 or newer, with venv")
    mounts = run("findmnt", "--noheadings", "--types", "cgroup2", "--output", "TARGET", check=False).stdout.split()
    programs.need(mounts and os.access(mounts[0], os.W_OK), "a writable cgroup2 mount")

    folder.chmod(0o755)
    installing.make_clone(folder / "clone")
    wheels = request.getfixturevalue("wheels")  # only now, so that a skipped test downloads nothing
    shutil.copytree(wheels, folder / "wheels", copy_function=os.link).chmod(0o755)
    cgroup = Path(mounts[0], f"ggmm-test-{os.getpid()}")
    cgroup.mkdir()
    unshare = "unshare --pid --fork --kill-child --mount-proc --cgroup --net --ipc --uts"
    script = f'echo $$ > "$0/cgroup.procs"; exec {unshare} sh "$1"'
    outer = psutil.Popen(["sh", "-ec", script, cgroup, ROOT / "tests/systemd/boot.sh"], cwd=folder, umask=0o022)
    try:
        # Only once it is systemd are the private mounts in place, and commands safe to run.
        init = wait_until(lambda: [each for each in outer.children() if each.name() == "systemd"], "systemd")[0]
        machine = Machine(folder, init.pid)
        wait_until(lambda: not machine.sh("systemctl is-active multi-user.target", check=False).returncode, "the boot")
        machine.sh(MICROPHONE)
        wait_until(lambda: not machine.sh("pactl info", check=False).returncode, "PulseAudio")
        yield machine
    finally:
        outer.kill()  # and with it the first process, which takes all the others along
        outer.wait()
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "the machine to end")
        for path, _, _ in os.walk(cgroup, topdown=False):
            Path(path).rmdir()
