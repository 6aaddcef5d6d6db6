import io
import json
import os
import pty
import select
import signal
import subprocess

from rich.console import Console
from support.command import COMMAND
from support.scripted import PATIENCE_S, Program, Scripted, until

from ggmm_stream import Subscriber
from ggmm_stream.cli.listen_board import Board


def test_json_has_only_decisions_on_standard_output_and_ctrl_c_ends_it_quietly(tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        Scripted() as daemon,
        Program([*COMMAND, "listen", "--json"], env={"LC_ALL": "C"}, stderr=log) as listen,
    ):
        daemon.wait_for_subscriber()
        daemon.report(state="down", detail="unplugged")
        daemon.decide("李明")
        assert json.loads(listen.wait_for("{"))["speaker"] == "李明"
        listen.signal(signal.SIGINT)
        assert listen.process.wait(PATIENCE_S) == 0 and len(listen.lines) == 1
    assert (tmp_path / "log").read_text().splitlines() == ["the daemon is running", "mic is down: unplugged"]


def test_a_pipe_gets_plain_lines_and_may_close():
    with Scripted() as daemon, Program("ggmm-stream listen | head -n 2") as listen:
        daemon.wait_for_subscriber()
        daemon.decide("ann\x1b[2J")
        daemon.decide(reason="two close candidates")
        assert listen.wait_for("ann").endswith("mic  ann\\x1b[2J  score 12.0, needs 4.0")
        assert listen.wait_for("unknown").endswith("score 1.0, needs 4.0  two close candidates")
        until(lambda: daemon.decide() and listen.process.poll() is not None)
    assert len(listen.lines) == 3, listen.lines


def test_a_terminal_shows_names_as_text_and_gets_its_cursor_back():
    screen, terminal = pty.openpty()
    shown = bytearray()

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return text.encode() in shown

    with Scripted(pulse={}) as daemon:
        listen = subprocess.Popen([*COMMAND, "listen"], stdout=terminal, env=os.environ | {"TERM": "xterm"})
        try:
            daemon.wait_for_subscriber()
            daemon.decide("[red]ann:smile:")
            until(lambda: shows("[red]ann:smile:") and shows("mic is ok, 2 enrolled"))
            listen.send_signal(signal.SIGINT)
            until(lambda: shows("\x1b[?25h"))
            assert listen.wait(PATIENCE_S) == 0
        finally:
            listen.kill()
            os.close(screen)
            os.close(terminal)


def test_the_board_says_for_how_long_and_takes_a_stale_name_down():
    def live_part():
        while event := subscriber.receive(0):
            board.add(event)
        live = Console(file=io.StringIO(), width=100)
        live.print(board.draw())
        return live.file.getvalue()

    history = Console(file=io.StringIO(), width=100)
    with Scripted() as daemon, Subscriber(max_age=2) as subscriber:
        board = Board(subscriber, history)
        daemon.wait_for_subscriber()
        daemon.decide(status="too_short")
        daemon.decide("ann", start_s=2.0, end_s=4.0)
        daemon.decide("ann", start_s=4.0, end_s=6.0)
        until(lambda: all(words in live_part() for words in ("ann", "score 12.0, needs 4.0", " 6 s")))
        until(lambda: "ann" not in live_part())
    assert history.file.getvalue().split()[1:5] == ["mic", "ann", "6", "s"]
