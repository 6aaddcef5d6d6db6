"""The command line, run as a user runs it."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "ggmm_stream"]


def run(*argv, check=True, **options):
    """Run a program and capture its output as text (bytes with `text=False`). A failure shows what it printed."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if options.get("text", not isinstance(options.get("input"), bytes)):
        defaults["encoding"] = "utf-8"
    result = subprocess.run([str(word) for word in argv], **defaults | options)
    assert not (check and result.returncode), f"{argv} exited with {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def ggmm(*args, **options):
    return run(*COMMAND, *args, **options)
