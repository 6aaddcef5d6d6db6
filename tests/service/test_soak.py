import sys

from support import programs
from support.command import run
from support.pages import ROOT, block_with


def test_half_an_hour_of_audio_among_faults_leaves_the_daemon_no_larger():
    programs.require("pulseaudio")
    programs.require_portaudio()
    _, *command = block_with("docs/running.md", "soak.py").split()
    result = run(sys.executable, *command, "--hours", "0.6", "--rounds", "12", cwd=ROOT)
    assert "0.6 h of audio: 1080 decisions" in result.stdout
