import asyncio
import sys
import time

import pytest
from support.asterisk import free_port
from support.command import run
from support.scripted import PATIENCE_S, Scripted, until

from ggmm_stream import Decision, GgmmError, Subscriber
from ggmm_stream.client import Notice
from ggmm_stream.keys import create_keys, read_keys


def next_notice(subscriber):
    while not isinstance(event := subscriber.receive(PATIENCE_S), Notice):
        assert event
    return event


def test_it_imports_nothing_heavy():
    code = "import sys, ggmm_stream.bridges.eagi; from ggmm_stream import Subscriber; Subscriber(); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", code).stdout.split())
    assert "zmq" in loaded
    assert not loaded & {"numba", "numpy", "scipy", "sounddevice", "av", "soxr", "rich", "asyncio"}


def test_quiet_dead_and_restarted_are_told_apart():
    with Subscriber() as subscriber:
        assert subscriber.receive(0.05) is None and not subscriber.alive()
        with Scripted(pulse={}) as daemon:
            assert next_notice(subscriber).kind == "alive"
            daemon.decide(status="no_speech")
            assert until(lambda: subscriber.latest("mic")).status == "no_speech"
            assert subscriber.alive() and subscriber.health()["mic"].state == "ok"
        dead = next_notice(subscriber)
        assert dead.kind == "dead" and "`ggmm-stream run`" in dead.detail
        assert not subscriber.alive() and subscriber.latest("mic") is None and subscriber.health() == {}
        with Scripted(run_id="second", pulse={}):
            assert next_notice(subscriber).kind == "restarted"
            assert subscriber.alive() and subscriber.lost == 0


def test_iteration_skips_old_future_and_unreadable_messages_and_logs_why(caplog):
    with Scripted() as daemon, Subscriber() as subscriber:
        daemon.wait_for_subscriber()
        daemon.decide("old", time=time.time() - 60)
        daemon.decide("future", time=time.time() + 60)
        daemon.send([b"decision/mic/", b"\xc1"])
        daemon.decide("ann", seq=5)
        assert next(iter(subscriber)).speaker == "ann"
        assert (subscriber.stale, subscriber.lost) == (2, 3)
    assert all(words in caplog.text for words in ("older than 4 s", "not msgpack", "lost 3"))


def test_a_decision_goes_stale_while_the_program_is_busy():
    with Scripted() as daemon, Subscriber(max_age=2) as subscriber:
        daemon.wait_for_subscriber()
        daemon.decide("ann")
        until(lambda: subscriber.latest("mic"))
        until(lambda: not subscriber.latest("mic"))
        assert not any(isinstance(event, Decision) for event in iter(lambda: subscriber.receive(0), None))


def test_each_source_has_its_own_latest_decision_and_a_filter_keeps_to_one_input():
    with Scripted() as daemon, Subscriber() as everything:
        daemon.wait_for_subscriber()
        with Subscriber(source="room1") as room:
            daemon.wait_for_subscriber()
            for source, name in [("room1", "ann"), ("room10", "ben"), ("room1", "cy"), ("room1/call", "di")]:
                daemon.decide(name, source=source)
            assert [each.speaker for _, each in zip(range(3), room, strict=False)] == ["ann", "cy", "di"]
        until(lambda: everything.latest("room1/call"))
        assert [everything.latest(source).speaker for source in ("room1", "room10")] == ["cy", "ben"]


def test_async_iteration_lets_other_tasks_run_and_survives_cancellation():
    async def first(subscriber):
        async for each in subscriber:
            return each.speaker

    async def main(daemon, subscriber):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(first(subscriber), 0.1)
        asyncio.get_running_loop().call_later(0.1, daemon.decide, "ann")
        return await asyncio.wait_for(first(subscriber), PATIENCE_S)

    with Scripted() as daemon, Subscriber() as subscriber:
        daemon.wait_for_subscriber()
        assert asyncio.run(main(daemon, subscriber)) == "ann"


def test_a_wrong_call_names_its_cause(tmp_path):
    public, secret = create_keys(tmp_path / "hall")
    local = "tcp://127.0.0.1:1"
    for endpoint, options, cause in [
        ("pub.sock", {}, "write ipc://PATH"),
        ("tcp://127.0.0.1:port", {}, "tcp://HOST:PORT"),
        (local, {"key": secret}, "go together"),
        (local, {"key": public, "server_key": public}, "no secret key"),
        (local, {"key": secret, "server_key": tmp_path / "gone"}, "cannot read"),
        (local, {"max_age": float("nan")}, "max_age"),
    ]:
        with pytest.raises(GgmmError, match=cause):
            Subscriber(endpoint, **options)


def test_a_remote_daemon_needs_keys(monkeypatch):
    monkeypatch.setattr("zmq.Socket.connect", lambda *_: pytest.fail("it tried to connect"))
    with pytest.raises(GgmmError, match="forge"):
        Subscriber("tcp://192.0.2.1:5556")


def test_a_publisher_without_the_daemons_key_is_not_believed(tmp_path):
    server, _ = create_keys(tmp_path / "server")
    _, hall = create_keys(tmp_path / "hall")
    other, other_secret = create_keys(tmp_path / "other")
    as_other = {"curve_secretkey": read_keys(other_secret)[1], "curve_server": True}
    with (
        Scripted(f"tcp://127.0.0.1:{free_port()}", pulse={}, **as_other) as impostor,
        Scripted(f"tcp://127.0.0.1:{free_port()}", pulse={}) as keyless,
        Subscriber(impostor.endpoint, key=hall, server_key=other) as control,
        Subscriber(impostor.endpoint, key=hall, server_key=server) as careful,
        Subscriber(keyless.endpoint, key=hall, server_key=server) as not_downgraded,
    ):
        assert [each.receive(PATIENCE_S).kind for each in (control, careful, not_downgraded)] == [
            "alive",
            "dead",
            "dead",
        ]
