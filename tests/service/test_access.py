"""Who can read the daemon. Every tcp endpoint here is on loopback, where keys work as they do anywhere."""

import shutil
import socket
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest
import zmq
from support.command import ggmm
from support.daemon import Daemon, Reader, free_endpoint
from zmq.auth import load_certificate

from ggmm_stream import Config, GgmmError
from ggmm_stream.keys import create_keys
from ggmm_stream.service.publisher import Publisher


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("umask", "expected"), [(0o000, 0o700), (0o002, 0o700), (0o007, 0o770)])
def test_the_socket_is_the_owners_unless_the_umask_shares_it(umask, expected):
    endpoint = Config().endpoint
    with Daemon("--input", "-", endpoint=endpoint, umask=umask) as daemon:
        daemon.wait_for("health")
        path = Path(endpoint.removeprefix("ipc://"))
        assert (mode(path), mode(path.parent)) == (expected, 0o700)


def test_a_second_daemon_is_refused_until_the_first_has_died():
    tcp = free_endpoint()
    with Daemon("--input", "-", "--publish", tcp) as first:
        run_id = first.wait_for("health")["run_id"]
        for endpoint, message in ((first.endpoint, "another daemon"), (tcp, "already in use")):
            result = ggmm("run", "--input", "-", "--publish", endpoint, input="", check=False)
            assert result.returncode == 1
            assert message in result.stderr
        with Reader(first.endpoint) as late:
            late.wait_for("health", run_id=run_id)
        first.process.kill()
        first.process.wait()
        with Daemon("--input", "-", "--publish", first.endpoint, endpoint=first.endpoint) as second:
            assert second.wait_for("health")["run_id"] != run_id


def test_endpoints_that_would_expose_or_destroy_something_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(zmq.Socket, "bind", lambda *_: pytest.fail("bound"))
    precious = Path(Config().endpoint.removeprefix("ipc://")).parents[1] / "notes"
    precious.write_text("mine")
    for endpoint, message in (
        ("tcp://*:5555", "open to the network"),
        ("tcp://0.0.0.0:5555", "open to the network"),
        ("tcp://[::]:5555", "open to the network"),
        ("tcp://eth0:5555", "open to the network"),
        (f"ipc://{precious}", "not a socket"),
        (f"ipc://{precious}/pub", "cannot publish"),
        (f"ipc://{tmp_path}/{'x' * 100}", "too long"),
    ):
        with pytest.raises(GgmmError, match=message):
            Publisher(Config(publish=[endpoint]))
    assert precious.read_text() == "mine"


def test_keys_that_cannot_work_are_named(tmp_path):
    public, secret = create_keys(tmp_path / "door")
    (tmp_path / "junk").write_text('public-key = "short"')
    for key, folder, message in (
        (public, tmp_path, "is a public key"),
        (tmp_path / "junk", tmp_path, "not a key file"),
        (tmp_path / "absent", tmp_path, "cannot read"),
        (secret, tmp_path / "absent", "allowed_clients"),
    ):
        with pytest.raises(GgmmError, match=message):
            Publisher(Config(server_secret_key=key, allowed_clients=folder))


def test_keygen_keeps_the_secret_private_and_overwrites_nothing(tmp_path):
    ggmm("keygen", tmp_path / "door", umask=0)
    keys = load_certificate(tmp_path / "door.key_secret")
    assert mode(tmp_path / "door.key_secret") == 0o600
    assert load_certificate(tmp_path / "door.key") == (keys[0], None)
    assert ggmm("keygen", tmp_path / "door", check=False).returncode == 1
    assert load_certificate(tmp_path / "door.key_secret") == keys


def test_only_listed_clients_hear_and_a_revoked_one_is_cut_off(tmp_path):
    tcp, clients = free_endpoint(), tmp_path / "clients"
    clients.mkdir()
    for name in ("door", "impostor", "ann", "bob", "eve"):
        create_keys(tmp_path / name)
    shutil.copy(tmp_path / "ann.key", clients)
    (clients / "bob.key").write_text("\ufeff" + (tmp_path / "bob.key").read_text(), newline="\r\n")
    (clients / "torn.key").write_text("curve\n")
    (tmp_path / "c.toml").write_text('server_secret_key = "door.key_secret"\nallowed_clients = "clients"')

    with ExitStack() as stack:

        def connect(name, server="door"):
            public, secret = load_certificate(tmp_path / f"{name}.key_secret")
            server_key = load_certificate(tmp_path / f"{server}.key")[0]
            keys = {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": server_key}
            return stack.enter_context(Reader(tcp, **keys))

        local = stack.enter_context(Daemon("--input", "-", "--publish", tcp, config=tmp_path / "c.toml"))
        ann, bob = connect("ann"), connect("bob")
        outsiders = [connect("eve"), connect("ann", server="impostor"), stack.enter_context(Reader(tcp))]
        for reader in (local, ann, bob):
            reader.wait_for("health", state="ok")
        assert "torn.key is not a key file" in local.log

        (clients / "bob.key").unlink()
        shutil.copy(tmp_path / "eve.key", clients)
        local.drain()
        local.wait_for("health", lambda _: "revoked" in local.log)
        cut_at = local.wait_for("health")["seq"]
        outsiders.append(connect("bob"))
        for reader in (ann, connect("eve")):
            reader.wait_for("health", lambda health: health["seq"] > cut_at + 1)
        bob.drain()
        assert bob.messages[-1]["seq"] < cut_at
        assert [reader.receive(0) for reader in outsiders] == [None] * 4


def test_a_hosts_name_is_bound_by_its_address(monkeypatch):
    endpoint = free_endpoint()
    monkeypatch.setattr("ggmm_stream.service.publisher.gethostbyname", {"door.example": "127.0.0.1"}.get)
    monkeypatch.setattr("ggmm_stream.service.publisher.is_loopback", lambda endpoint: True)
    with Publisher(Config(publish=(endpoint.replace("127.0.0.1", "door.example"),))):
        socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2]))).close()
