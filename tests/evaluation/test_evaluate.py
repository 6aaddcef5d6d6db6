"""The command on the three synthetic voices, as the pages show it."""

import base64
import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
import soundfile
from support import pages, voices
from support.command import COMMAND, ggmm, run

from ggmm_stream.audio import RATE
from ggmm_stream.evaluation.tables import as_text

ODD_NAME = "<b>Zo\u00eb & $co [red]"


@pytest.fixture
def folder(tmp_path):
    """It holds voices/<name>/{1,2}.opus."""
    for voice in voices.VOICES:
        own = tmp_path / "voices" / (ODD_NAME if voice == "cori" else voice)
        own.mkdir(parents=True)
        shutil.copy(voices.enrolment(voice), own / "1.opus")
        shutil.copy(voices.speech(voice), own / "2.opus")
    return tmp_path


def shell(block, folder):
    script = f'ggmm_stream() {{ {shlex.join(COMMAND)} "$@"; }}\n' + block.replace("ggmm-stream ", "ggmm_stream ")
    return run("sh", "-ec", script, cwd=folder)


def without(*modules):
    """Return the command as it runs where these are not installed."""
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules})); from ggmm_stream.cli import main; main()"
    return [sys.executable, "-c", hide]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)

    def plots(self):
        return [
            ElementTree.fromstring(base64.b64decode(x.removeprefix("data:image/svg+xml;base64,"))) for x in self.links
        ]


def test_the_page_of_the_manual_gives_text_json_and_a_report_that_agree(folder):
    text = shell(pages.blocks("docs/evaluate.md", "Measuring your own voices", "sh")[0], folder)
    shell(pages.blocks("docs/evaluate.md", "JSON", "sh")[0], folder)
    figures = json.loads((folder / "figures.json").read_text("utf-8"))
    assert text.stdout == as_text(figures) + "\n" and not text.stderr
    assert set(re.findall(r"`(\w+)`", (pages.ROOT / "docs/evaluate.md").read_text("utf-8"))) >= set(figures)

    assert figures["people"] == 3 and figures["clips"] > 35
    assert figures["accuracy"]["percent"] > 95 and figures["equal_error_rate"] < 5
    assert figures["members_known"]["percent"] > 60
    assert figures["strangers_named"]["count"] == 0 and figures["strangers_named"]["of"] >= 6
    assert [point["seconds"] for point in figures["by_length"]] == [2, 4, 6, 8, 10]
    assert "too few to show" in text.stdout

    page = Page(folder / "report.html")
    assert len(page.plots()) == 4 and ODD_NAME in page.texts and not page.tags & {"b", "script", "link"}
    assert not os.path.exists(os.environ["XDG_DATA_HOME"])  # noqa: PTH110


def test_one_voice_under_two_names_is_confused_and_named_as_a_stranger(folder):
    speech = voices.samples(voices.speech("john"))
    (folder / "voices/john2").mkdir()
    soundfile.write(folder / "voices/john2/1.wav", speech[: 20 * RATE], RATE)
    shutil.copy(voices.enrolment("john"), folder / "voices/john2/2.opus")
    figures = json.loads(ggmm("evaluate", folder / "voices", "--json").stdout)
    assert {(c["speaker"], c["taken_for"]) for c in figures["confusions"][:2]} == {("john", "john2"), ("john2", "john")}
    assert {p["name"] for p in figures["by_person"] if p["named_as_stranger"]["count"]} == {"john", "john2"}
    assert "More than 1% of strangers are named" in as_text(figures)


def test_what_cannot_be_used_is_named_and_the_rest_is_measured_without_the_extra(folder):
    tree = folder / "voices"
    (tree / "john/3.wav").write_text("not audio")
    for name in ("lone", "mute", "empty"):
        (tree / name).mkdir()
    shutil.copy(voices.speech("john"), tree / "lone")
    for seconds in (20, 21):
        soundfile.write(tree / f"mute/{seconds}.wav", np.zeros(seconds * RATE), RATE)
    shutil.move(tree / "mute/21.wav", tree / "ljspeech/3.wav")
    shutil.copy(voices.speech("john"), tree / "mute/later.opus")
    (folder / "settings.toml").write_text('method = "paper"\nfalse_accept_rate = 0.05')

    command = [*without("sklearn", "matplotlib"), "--config", folder / "settings.toml", "evaluate", tree, "--json"]
    done = run(*command, "--jobs", 1)
    figures = json.loads(done.stdout)
    assert (figures["people"], figures["method"], figures["false_accept_rate"]) == (3, "paper", 5)
    assert figures["accuracy"]["percent"] > 95 and figures["clips_without_speech"] >= 10
    for warning in ("'empty', 'lone': fewer than two recordings", "'mute': under 5 s of speech", "3.wav' is empty"):
        assert done.stderr.count(warning) == 1


def test_the_papers_experiment_runs_as_its_page_says(folder):
    for subset, names in (("dev-clean", ["john", "ljspeech"]), ("dev-other", [ODD_NAME])):
        for name in names:
            for chapter in ("1", "2"):
                (place := folder / "LibriSpeech" / subset / name / chapter).mkdir(parents=True)
                shutil.copy(folder / "voices" / name / f"{chapter}.opus", place)
    block = pages.blocks("docs/method.md", "Repeat the run", "sh")[0]
    shell(block.replace("python docs/", f"{shlex.quote(sys.executable)} {shlex.quote(str(pages.ROOT))}/docs/"), folder)

    for name in ("within", "across"):
        figures = json.loads((folder / f"{name}.json").read_text("utf-8"))
        assert figures["split"]["enrolment_s"] == 10
        assert [s["published"] for s in figures["systems"] if s["published"]] == [
            67.3,
            80.2,
            89.7,
            94.6,
            96.4,
            97.1,
            97.8,
        ]
        assert len(figures["systems"]) == 11 and min(s["accuracy"]["percent"] for s in figures["systems"]) > 90
        assert "Truncated, hierarchical (our reading)" in as_text(figures)
    assert len(Page(folder / "across.html").plots()) == 6
    drawn = {path.name for path in (folder / "figures").iterdir()}
    assert drawn == {path.name for path in (pages.ROOT / "docs/figures").glob("*.png")}


@pytest.mark.parametrize(("option", "module"), [(["--paper"], "sklearn"), (["--report", "r.html"], "matplotlib")])
def test_a_missing_extra_is_one_line_before_any_work(tmp_path, option, module):
    done = run(*without(module), "evaluate", "nowhere", *option, cwd=tmp_path, check=False)
    assert done.returncode == 1 and re.fullmatch(r"Error: --\w+ needs the evaluate extra.*\n", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("voices --report voices/john/1.opus", 2, "must end in .html"),
        ("voices --report missing/report.html", 2, "not a folder that you can write to"),
        ("voices/john", 1, "lay it out as <name>/<recordings>"),
        ("voices --split time --enroll-seconds 60 --jobs 1", 1, "no speech was left to test"),
        (". --jobs 1", 1, "two people are needed, and 1 could be enrolled"),
    ],
)
def test_a_wrong_call_names_its_cause(folder, arguments, status, message):
    done = ggmm("evaluate", *arguments.split(), cwd=folder, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_shows_progress_and_when_stopped_leaves_no_voices_or_workers(folder, stop):
    (scratch := folder / "scratch").mkdir()
    terminal, stderr = pty.openpty()
    command = [*COMMAND, "evaluate", folder / "voices", "--jobs", "2"]
    environment = os.environ | {"TMPDIR": str(scratch), "TERM": "xterm"}
    with subprocess.Popen(command, stderr=stderr, env=environment, start_new_session=True) as process:
        os.close(stderr)
        shown = b""
        while b"of 3 people" not in shown:
            shown += os.read(terminal, 4096)
        workers = psutil.Process(process.pid).children()
        assert sum("spawn_main" in " ".join(worker.cmdline()) for worker in workers) == 2
        assert any(scratch.iterdir())
        os.killpg(process.pid, stop) if stop == signal.SIGINT else process.send_signal(stop)
        with pytest.raises(OSError):  # once nobody holds the terminal
            while part := os.read(terminal, 4096):
                shown += part
    os.close(terminal)
    assert process.returncode and b"Traceback" not in shown and not any(scratch.iterdir())
