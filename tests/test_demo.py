import os
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
from support.command import COMMAND, ggmm
from support.demo import check_demo
from support.pages import ROOT


def test_the_demo_names_both_members_and_not_the_stranger_and_touches_nothing_of_the_users(tmp_path):
    home = tmp_path / "home"
    config = home / "ggmm-stream/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text("not even TOML")
    folders = {f"XDG_{name}": str(home) for name in ("CONFIG_HOME", "DATA_HOME", "RUNTIME_DIR")}
    result = ggmm("demo", env=os.environ | folders | {"LC_ALL": "C"})
    check_demo(result.stdout)
    assert "synthetic" in result.stderr
    assert len((result.stderr + result.stdout).splitlines()) <= 20
    assert sorted(home.rglob("*")) == [config.parent, config]


def test_ctrl_c_leaves_no_daemon_and_no_files():
    with tempfile.TemporaryDirectory() as scratch:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        demo = psutil.Popen([*COMMAND, "demo"], env=os.environ | {"TMPDIR": scratch}, **pipes)
        heading, first_row = demo.stdout.readline(), demo.stdout.readline()
        assert heading and first_row
        (daemon,) = demo.children()
        demo.send_signal(signal.SIGINT)
        errors = demo.communicate()[1]
        assert demo.returncode == 1 and errors.endswith("Aborted!\n") and "Traceback" not in errors
        assert not daemon.is_running()
        assert not list(Path(scratch).iterdir())


def test_the_audio_is_under_a_megabyte():
    assert 0 < sum(path.stat().st_size for path in ROOT.glob("ggmm_stream/demo/*.opus")) < 1e6
