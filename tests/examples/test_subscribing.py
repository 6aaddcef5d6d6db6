"""Every subscriber of docs/subscribing.md, against the real daemon."""

import json
import shutil
import sys
from contextlib import ExitStack

from support import pages, programs
from support.asterisk import free_port
from support.command import ggmm
from support.scripted import Program
from support.speaking import speaking

PAGE = "docs/subscribing.md"


def test_the_shell_and_python_subscribers_hear_the_speaker(gallery):
    headings = ("From Python", "With asyncio", "Quiet, deaf or dead", "Plain pyzmq")
    snippets = [[sys.executable, "-c", *pages.blocks(PAGE, heading, "python")] for heading in headings]
    commands = pages.blocks(PAGE, "From a shell", "sh")[0].splitlines()
    with speaking("john", f"ggmm-stream run --gallery {gallery}"), ExitStack() as stack:
        *scripts, text, as_json = (stack.enter_context(Program(each)) for each in snippets + commands)
        assert [script.wait_for("john") for script in scripts] == ["mic john"] * 4
        assert "mic  john  score" in text.wait_for("john")
        assert json.loads(as_json.wait_for("john"))["status"] == "identified"


def test_the_node_subscriber_hears_the_speaker(gallery, tmp_path):
    programs.require("node", "npm")
    shutil.copytree(pages.ROOT / "examples/node", tmp_path / "examples/node", symlinks=True)
    programs.need((tmp_path / "examples/node/node_modules").is_dir(), "npm install in examples/node")
    (commands,) = pages.blocks(PAGE, "Node.js", "sh")
    offline = {"npm_config_offline": "true", "npm_config_audit": "false"}
    with (
        speaking("john", f"ggmm-stream run --gallery {gallery}"),
        Program(f"set -e\n{commands}", offline, cwd=tmp_path) as node,
    ):
        assert node.wait_for("john") == "mic john"


def test_a_remote_subscriber_gets_in_by_itself_once_its_key_is_allowed(gallery, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = f"127.0.0.1:{free_port()}"
    command, settings = (
        pages.blocks(PAGE, "From another machine", language)[0].replace("192.168.1.20:5556", address)
        for language in ("sh", "toml")
    )
    (tmp_path / "remote.toml").write_text(settings)
    (tmp_path / "clients").mkdir()
    for name in ("server", "hall"):
        ggmm("keygen", name)
    keys = f'server_secret_key = "{tmp_path}/server.key_secret"\nallowed_clients = "{tmp_path}/clients"'
    with (
        speaking("john", f"ggmm-stream run --gallery {gallery} --publish tcp://{address}", keys),
        Program(command) as by_options,
        Program("ggmm-stream --config remote.toml listen") as by_file,
    ):
        assert "allow this client's key" in by_options.wait_for("nothing from", "john")
        shutil.copy("hall.key", "clients")
        by_options.wait_for("mic  john")
        by_file.wait_for("mic  john")
