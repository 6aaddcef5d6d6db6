import os
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import programs
from support.command import ggmm, run

from ggmm_stream import config as settings
from ggmm_stream.config import Config, load_config
from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.spec import MAX_INPUTS, parse_input, parse_inputs

KEYS = [each.name for each in fields(Config)]


def load(tmp_path, content):
    path = tmp_path / "config.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path)


def test_a_file_saved_on_windows_gives_the_same_settings(tmp_path):
    plain = load(tmp_path, 'method = "paper"\nscores = true\ninputs = ["door=mic:USB"]\n')
    assert (plain.method, plain.scores, plain.inputs) == ("paper", True, ("door=mic:USB",))
    assert load(tmp_path, '\ufeffmethod = " Paper "\r\nscores = true\r\ninputs = "door=mic:USB "\r\n') == plain


def test_a_path_that_the_locale_cannot_spell_is_refused_in_one_line(tmp_path):
    load(tmp_path, 'gallery = "caf\u00e9"')
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = ggmm("--config", tmp_path / "config.toml", "speakers", "list", env=env, check=False)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and "LC_ALL=C.UTF-8" in line


def test_paths_start_from_the_file_or_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    config = load(
        tmp_path,
        'gallery = "people"\nembedding_model = "~/m.onnx"\ninputs = ["hall.wav", "mic"]\npublish = ["ipc://pub"]',
    )
    assert (config.gallery, config.embedding_model) == (tmp_path / "people", Path("/home/ann/m.onnx"))
    assert config.inputs == (f"hall={tmp_path}/hall.wav", "mic")
    assert config.publish == (f"ipc://{tmp_path}/pub",)


def test_the_named_file_comes_before_the_users_and_that_before_the_systems(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(settings, "SYSTEM_CONFIG", tmp_path / "system.toml")
    assert load_config() == Config()
    settings.SYSTEM_CONFIG.write_text("rate = 8000")
    assert load_config().rate == 8000
    (tmp_path / "ggmm-stream").mkdir()
    (tmp_path / "ggmm-stream/config.toml").write_text("rate = 32000")
    assert load_config().rate == 32000
    assert load(tmp_path, "rate = 48000").rate == 48000
    with pytest.raises(GgmmError, match=r"missing\.toml: No such file"):
        load_config(tmp_path / "missing.toml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("false_acept_rate = 0.01", "unknown key 'false_acept_rate'; did you mean false_accept_rate"),
        ("[daemon]\nrate = 8000", "unknown key 'daemon'"),
        ('method = "neural"', "method: must be"),
        ('rate = "8000"', "rate: must be a whole number from 8000 to 192000, not the quoted text '8000'"),
        ("scores = true\r\nrate =\u00a08000", "line 2, column 7): the no-break space"),
        ("method = \u201cpaper\u201d", "the left double quotation mark"),
        ("false_accept_rate = 0.0001", "false_accept_rate: must be a number from 0.001"),
        ("false_accept_rate = 1", "false_accept_rate: must be"),
        ("false_accept_rate = nan", "false_accept_rate: must be"),
        ('false_accept_rate = "1%"', "false_accept_rate: must be"),
        ('scores = "false"', "scores: must be true or false"),
        ("rate = 16", "rate: must be"),
        ('gallery = " "', "gallery: must be a path"),
        ("inputs = []", "inputs: must be a list"),
        ('inputs = ["mic", "mic:USB"]', "inputs: 2 inputs are called 'mic'"),
        ('inputs = ["a=-", "b=-"]', "only one input can read standard input"),
        ('inputs = ["rtsp:/ann:pw@gate"]', "inputs: an input's URL has a bad host"),
        ('inputs = ["ftp://host/a"]', "inputs: an input's URL must be"),
        ('publish = ["localhost:5555"]', "publish: must be ipc://PATH or tcp"),
        ('publish = ["ipc://@open-to-all"]', "publish: must be"),
        ('publish = ["tcp://127.0.0.1:99999"]', "publish: must be"),
        ('server_secret_key = "a"', "server_secret_key and allowed_clients go together"),
        ('method = "paper"\nembedding_model = "m.onnx"', "embedding_model is calibrated only with"),
        ("method = paper", "line 1"),
        ("rate = 8000".encode("utf-16"), "save it as UTF-8"),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, content, message):
    with pytest.raises(GgmmError) as caught:
        load(tmp_path, content)
    assert message in str(caught.value)
    assert str(caught.value).startswith(str(tmp_path / "config.toml"))


def test_the_command_line_shows_a_mistake_in_one_line(tmp_path):
    (tmp_path / "c.toml").write_text("treshold = 3")
    result = ggmm("--config", tmp_path / "c.toml", "run", check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "'treshold'" in result.stderr


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)


@given(st.sampled_from(KEYS), VALUES)
def test_any_value_in_python_is_accepted_or_refused_by_name(key, value):
    try:
        config = Config(**{key: value})
    except GgmmError as error:
        assert key in str(error)
    else:
        assert Config(**{name: getattr(config, name) for name in KEYS}) == config


@pytest.mark.parametrize("key", KEYS)
def test_every_key_is_checked(key):
    with pytest.raises(GgmmError, match=f"^{key}: "):
        Config(**{key: object()})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mic", ("mic", "mic", "")),
        (" MIC:hw:CARD=x ", ("mic", "mic", "hw:CARD=x")),
        ("front door = mic:USB", ("front door", "mic", "USB")),
        ("-", ("stdin", "stdin", "")),
        ("./a=b.wav", ("a=b", "file", "./a=b.wav")),
        ("RTSP://ann:pw@gate/a?channel=1", ("gate", "url", "rtsp://ann:pw@gate/a?channel=1")),
        ("phone=audiosocket://:9092", ("phone", "audiosocket", "audiosocket://127.0.0.1:9092")),
    ],
)
def test_inputs_are_read_as_people_write_them(text, expected):
    parsed = parse_input(text)
    assert (parsed.name, parsed.kind, parsed.address) == expected


@pytest.mark.parametrize("password", ["hunter/2", "1/hunter", "12#hunter", "hunter?2", "[hunter"])
def test_a_password_that_breaks_its_url_is_not_repeated(password):
    with pytest.raises(GgmmError, match="%2F") as caught:
        Config(inputs=[f"rtsp://ann:{password}@gate/audio"])
    assert "hunter" not in str(caught.value)
    assert "hunter" not in repr(Config(inputs=["rtsp://ann:hunter@gate/audio"]))


def test_inputs_past_the_limits_are_refused():
    many = [f"m{number}=mic" for number in range(MAX_INPUTS + 1)]
    assert len(parse_inputs(many[1:])) == MAX_INPUTS
    for texts in (many, ["x" * 65 + "=mic"], ["a\x1b[2J=mic"], ["=mic"], ["door="]):
        with pytest.raises(GgmmError):
            parse_inputs(texts)


def test_the_default_socket_is_in_a_folder_of_the_users_own(monkeypatch):
    assert Config().endpoint == f"ipc://{os.environ['XDG_RUNTIME_DIR']}/ggmm-stream/pub.sock"
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/no/session")
    assert Config().endpoint == f"ipc://{os.environ['XDG_STATE_HOME']}/ggmm-stream/pub.sock"
    assert Config(publish=["tcp://*:5555"]).endpoint == "tcp://127.0.0.1:5555"


def test_another_users_shut_home_does_not_hide_the_systems_file(tmp_path):
    programs.require("setpriv")
    programs.require_root()
    (home := tmp_path / "home").mkdir(mode=0)
    (tmp_path / "system.toml").write_text("rate = 8000")
    code = "import sys, ggmm_stream.config as c; c.SYSTEM_CONFIG = c.Path(sys.argv[1]); print(c.load_config().rate)"
    as_any_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    env = os.environ | {"XDG_CONFIG_HOME": str(home / ".config")}
    assert run(*as_any_user, sys.executable, "-c", code, tmp_path / "system.toml", env=env).stdout == "8000\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mic#channel=2", ("mic", "", 2)),
        ("door=mic:USB #1#channel=6", ("door", "USB #1", 6)),
        ("http://gate.example/a#mulaw#channel=1", ("gate.example", "http://gate.example/a#mulaw", 1)),
        ("take #2.wav", ("take #2", "take #2.wav", None)),
    ],
)
def test_an_input_may_end_in_a_channel(text, expected):
    parsed = parse_input(text)
    assert (parsed.name, parsed.address, parsed.channel) == expected
    assert parse_inputs(Config(inputs=(text,)).inputs)[0].channel == parsed.channel


@pytest.mark.parametrize("text", ["mic#channel=0", "mic#channel=left", "-#channel=1"])
def test_a_channel_that_cannot_be_is_refused(text):
    with pytest.raises(GgmmError, match="counts from 1"):
        parse_input(text)
