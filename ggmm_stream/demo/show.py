"""Enrols two voices, plays a conversation to the real daemon and describes what a real subscriber receives."""

import json
import logging
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path

from ggmm_stream.client import Subscriber
from ggmm_stream.client.control import Control
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import Decision, Utterance

AUDIO = Path(__file__).parent
MEMBERS = {"ljspeech": "ann", "john": "ben"}  # each Piper voice, and the name it is enrolled under
SETTINGS = 'gallery = "gallery"\npublish = ["ipc://pub.sock"]\n'  # relative to the file, so all is in one folder
ROW = "{:>6}  {:<11} {:<11} {:<8} {:>6} {:>10}   {}"
CLAIMED = "ben"  # ben and the stranger each claim this name, once
AUDIBLE_S = 0.3  # a shorter part of a window is not worth a mention

log = logging.getLogger(__name__)


def lines() -> Generator[str, None, None]:
    """A table, row by row as the conversation plays. Touches nothing of the user's."""
    with tempfile.TemporaryDirectory(prefix="ggmm-demo-") as name:
        folder = Path(name)
        (folder / "config.toml").write_text(SETTINGS)
        log.info("Enrolling ann and ben, two synthetic voices. A first run also compiles the kernels.")
        for voice, member in MEMBERS.items():
            with _start(folder, "enroll", member, str(AUDIO / f"{voice}-enrolment.opus")) as enrolment:
                _check(enrolment, folder)
        log.info("Playing a conversation to the daemon. Of its windows, one every 2 s, only the changes are shown.")
        yield ROW.format("end_s", "question", "status", "speaker", "score", "threshold", "(really speaking)")
        shown = None
        for question, answer in _answers(folder):
            if question != "window" or (answer.status, answer.speaker) != shown:
                yield _row(question, answer)
            shown = (answer.status, answer.speaker) if question == "window" else shown


def _answers(folder: Path) -> Iterator[tuple[str, Decision]]:
    endpoint, claimants = f"ipc://{folder}/pub.sock", {"ann"}
    with (
        Subscriber(endpoint, utterances=True) as subscriber,
        _start(folder, "run", "--input", f"demo={AUDIO / 'conversation.opus'}") as daemon,
    ):
        try:
            while (event := subscriber.receive(timeout=0.5)) or daemon.poll() is None:
                if isinstance(event, Decision) and event.status in ("identified", "unknown"):
                    yield "utterance" if isinstance(event, Utterance) else "window", event
                    if isinstance(event, Utterance) and _truth(event) not in claimants:
                        claimants.add(_truth(event))
                        yield (
                            f"is it {CLAIMED}?",
                            Control(endpoint, config=Config()).verify(CLAIMED, source="demo", timeout=0),
                        )
        finally:
            daemon.kill()
        _check(daemon, folder)


def _start(folder: Path, *args: str) -> subprocess.Popen[bytes]:
    argv = [sys.executable, "-P", "-m", "ggmm_stream", "--config", str(folder / "config.toml"), *args]
    with (folder / "log").open("wb") as output:
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def _check(process: subprocess.Popen[bytes], folder: Path) -> None:
    if status := process.wait():
        last_line = (folder / "log").read_text("utf-8", "replace").strip().rpartition("\n")[2]
        raise GgmmError(f"the demo failed with status {status}: {last_line.removeprefix('Error: ')}")


def _row(question: str, decision: Decision) -> str:
    numbers = ("-" if value is None else f"{value:.2f}" for value in (decision.score, decision.threshold))
    return ROW.format(
        f"{decision.end_s:.1f}", question, decision.status, decision.speaker or "-", *numbers, _truth(decision)
    )


def _truth(decision: Decision) -> str:
    voices = [
        MEMBERS.get(turn["voice"], "a stranger")
        for turn in json.loads((AUDIO / "conversation.json").read_bytes())
        if min(turn["end_s"], decision.end_s) - max(turn["start_s"], decision.start_s) > AUDIBLE_S
    ]
    return ", then ".join(voices) or "nobody"
