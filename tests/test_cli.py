"""What every command has in common."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support import voices
from support.command import COMMAND, ggmm, run

from ggmm_stream.cli import COMMANDS, main, one_line


def test_the_version_is_shown():
    assert version("ggmm-stream") in ggmm("--version").stdout


def test_help_lists_every_command_and_loads_nothing_heavy():
    result = run(sys.executable, "-X", "importtime", *COMMAND[1:], "--help")
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "zmq", "av", "rich", "sounddevice"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_even_when_the_configuration_is_broken(name):
    result = CliRunner().invoke(main, ["--config", "missing.toml", name, "--help"])
    assert result.exit_code == 0 and f"{name} [OPTIONS]" in result.stdout


@pytest.mark.parametrize("args", [["enrol"], ["--loud"], ["speakers", "list", "--loud"]])
def test_a_wrong_call_exits_with_2(args):
    result = ggmm(*args, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--help" in result.stderr


@pytest.mark.parametrize("locale", [{"LC_ALL": "C"}, {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}])
def test_names_are_utf8_in_any_locale(gallery, locale):
    environment = os.environ | locale
    ggmm("speakers", "rename", "--gallery", gallery, "john", "李明", env=environment)
    assert "李明" in ggmm("speakers", "list", "--gallery", gallery, env=environment).stdout
    assert "Zoë" in ggmm("speakers", "remove", "--gallery", gallery, "Zoë", env=environment, check=False).stderr


def test_a_closed_pipe_ends_it_quietly(gallery):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        for args in (["--help"], ["speakers", "list", "--gallery", gallery], identify(gallery)):
            result = ggmm(*args, stdout=pipe, check=False)
            assert (result.returncode, result.stderr) == (1, ""), args


def test_a_full_disk_is_one_line(gallery):
    with Path("/dev/full").open("wb") as full:
        for args in (["--help"], ["speakers", "list", "--json", "--gallery", gallery], identify(gallery)):
            result = ggmm(*args, stdout=full, check=False)
            assert (result.returncode, result.stderr) == (1, "Error: No space left on device\n"), args


@pytest.mark.timeout(60)
def test_ctrl_c_shows_no_traceback(tmp_path):
    config = tmp_path / "config.toml"
    os.mkfifo(config)
    process = subprocess.Popen([*COMMAND, "--config", config, "speakers", "list"], stderr=subprocess.PIPE, text=True)
    with config.open("w"):  # returns once the command is reading it
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == "Aborted!"
    assert process.returncode == 1


def test_a_failure_names_its_file_without_letting_the_name_drive_the_terminal():
    result = ggmm("--config", "a\x1b[2J\nb.toml", "speakers", "list", check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(r"Error: a\x1b[2J\nb.toml: No such file") and result.stderr.count("\n") == 1


@given(st.text(min_size=1))
def test_any_file_name_stays_on_one_line(name):
    line = one_line(FileNotFoundError(2, "No such file", name))
    assert line.endswith(": No such file") and len(line.splitlines()) == 1 and "\x1b" not in line


def identify(gallery):
    return ["identify", "--json", "--gallery", gallery, voices.speech("john")]
