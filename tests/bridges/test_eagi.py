"""`eagi` between the Asterisk stand-in and a scripted daemon. The real daemon answers in tests/examples."""

import socket
import threading
import uuid
from contextlib import contextmanager

import pytest
from support.asterisk import free_port, run_eagi
from support.scripted import PATIENCE_S, Scripted, decision
from support.speaking import configure

from ggmm_stream.messages import Utterance, encode, to_map
from ggmm_stream.sources.framing import Parser

EARLIER = {"SPEAKER": "earlier", "SPEAKER_STATUS": "identified", "SPEAKER_SCORE": "9.00", "SPEAKER_ERROR": "old"}
UNAVAILABLE = {
    "SPEAKER": "",
    "SPEAKER_STATUS": "unavailable",
    "SPEAKER_SCORE": "",
    "SPEAKER_SOURCE": "",
    "SPEAKER_UTTERANCE": "",
}
AUDIO = bytes(range(256)) * 25


def reason(variables):
    """Why there is no answer, as both the dialplan and Asterisk's console are told."""
    assert UNAVAILABLE.items() <= variables.items()
    assert variables["console"] == f"ggmm-stream: {variables['SPEAKER_ERROR']}"
    return variables["SPEAKER_ERROR"]


@contextmanager
def answering(answer):
    """Takes one call, and runs `answer(daemon, source, connection)` when the audio starts."""
    frames = []

    def serve():
        with listener.accept()[0] as connection:
            parser, answered = Parser(), False
            while data := connection.recv(4096):
                frames.extend(parser.push(data))
                if len(frames) > 1 and not answered:
                    daemon.wait_for_subscriber()
                    answer(daemon, f"calls/{uuid.UUID(bytes=frames[0][1])}", connection)
                    answered = True

    with socket.create_server(("127.0.0.1", 0)) as listener, Scripted(pulse={"source": "calls"}) as daemon:
        listener.settimeout(PATIENCE_S)
        server = threading.Thread(target=serve)
        server.start()
        configure(f'inputs = ["mic", "calls=audiosocket://127.0.0.1:{listener.getsockname()[1]}"]')
        yield ["eagi", "--timeout"], frames
        server.join()


def test_it_returns_as_soon_as_its_own_call_is_named_and_quotes_the_name():
    name = 'Zoë "Z" O\\Neil, 李'

    def answer(daemon, source, _):
        daemon.report(source="mic", state="down")
        daemon.decide("someone else", source=f"calls/{uuid.uuid4()}")
        daemon.decide(source=source)
        daemon.decide(name, source=source)

    variables = {"EAGI_AUDIO_FORMAT": "slin16"}
    with answering(answer) as (args, frames):
        assert run_eagi([*args, 600], AUDIO, variables, rate=16000) == (0, "")
    assert [variables[key] for key in EARLIER] == [name, "identified", "12.00", ""]
    assert frames[1] == (0x12, AUDIO[:640])


def test_at_the_deadline_a_stranger_stays_unknown_though_silence_follows():
    def answer(daemon, source, _):
        daemon.decide(source=source)
        daemon.decide(source=source, status="no_speech", score=None)

    variables = dict(EARLIER)
    with answering(answer) as (args, frames):
        run_eagi([*args, 3], AUDIO, variables)
    assert variables == UNAVAILABLE | {"SPEAKER_STATUS": "unknown", "SPEAKER_SCORE": "1.00", "SPEAKER_ERROR": ""}
    assert b"".join(payload for kind, payload in frames if kind == 0x10) == AUDIO and frames[-1] == (0x00, b"")


def test_it_answers_when_the_caller_stops_but_not_after_a_mere_word():
    def answer(daemon, source, _):
        for number, status in enumerate(("too_short", "unknown")):
            fields = to_map(decision(source=source, status=status, seq=number))
            daemon.send(encode(Utterance(**fields, utterance=f"id {number}")))

    variables = dict(EARLIER)
    with answering(answer) as (args, _):
        run_eagi([*args, 600], AUDIO, variables)
    assert (variables["SPEAKER_STATUS"], variables["SPEAKER_UTTERANCE"]) == ("unknown", "id 1")


def test_a_hang_up_ends_it():
    variables = dict(EARLIER)
    with answering(lambda *_: None) as (args, _):
        assert run_eagi([*args, 600], AUDIO, variables, hang_up=True)[0] == 0
    assert variables == UNAVAILABLE | {"SPEAKER_STATUS": "hangup", "SPEAKER_ERROR": ""}


@pytest.mark.parametrize(
    ("answer", "timeout", "cause"),
    [
        (lambda daemon, source, connection: connection.shutdown(socket.SHUT_WR), 600, "it ended the call"),
        (lambda daemon, source, _: daemon.report(source="calls", state="down", detail="scoring"), 600, "scoring"),
        (lambda daemon, source, _: daemon.report(time=0.0), 600, "clock"),
        (lambda daemon, source, _: daemon.decide("ann", source=source, time=0.0), 2, "no decision arrived"),
    ],
)
def test_a_failing_daemon_names_nobody(answer, timeout, cause):
    variables = dict(EARLIER)
    with answering(answer) as (args, _):
        run_eagi([*args, timeout], AUDIO, variables)
    assert cause in reason(variables)


def test_with_no_daemon_it_does_not_wait_and_clears_an_earlier_name():
    variables = dict(EARLIER)
    args = ["eagi", "--input", f"audiosocket://127.0.0.1:{free_port()}", "--timeout", 600]
    assert run_eagi(args, AUDIO, variables)[0] == 0 and "refused" in reason(variables)


def test_settings_that_cannot_be_read_are_explained_to_asterisk(tmp_path):
    variables = dict(EARLIER)
    assert run_eagi(["--config", tmp_path / "absent.toml", "eagi"], AUDIO, variables)[0] == 1
    assert "absent.toml: No such file" in reason(variables)


@pytest.mark.parametrize(
    ("enhanced", "audio_format", "cause"), [("0.0", "slin", "not AGI()"), ("1.0", "ulaw", "EAGI_AUDIO_FORMAT")]
)
def test_a_mistake_in_the_dialplan_is_named_and_clears_an_earlier_name(enhanced, audio_format, cause):
    variables = EARLIER | {"EAGI_AUDIO_FORMAT": audio_format}
    args = ["eagi", "--input", f"audiosocket://127.0.0.1:{free_port()}"]
    status, log = run_eagi(args, AUDIO, variables, enhanced=enhanced)
    assert status == 1 and cause in log and cause in reason(variables)
