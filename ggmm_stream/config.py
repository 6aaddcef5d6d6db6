"""Settings, their defaults and the TOML file that changes them."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import platformdirs

from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.spec import CHANNEL_MARK, input_name, parse_inputs

APP = "ggmm-stream"
SYSTEM_CONFIG = Path("/etc") / APP / "config.toml"
LOWEST_FALSE_ACCEPT_RATE = 0.001  # the calibration has too few strangers to support less
HIGHEST_FALSE_ACCEPT_RATE = 0.2
MAX_CONFIG_BYTES = 1 << 20


def default_endpoint() -> str:
    # Without a login session platformdirs would choose a folder in /tmp, which another user could make first.
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    folder = runtime / APP if os.access(runtime, os.W_OK) else platformdirs.user_state_path(APP)
    return f"ipc://{folder}/pub.sock"


@dataclass(frozen=True)
class Config:
    gallery: Path = field(default_factory=lambda: platformdirs.user_data_path(APP) / "gallery")
    method: Literal["adapted", "paper"] = "adapted"
    false_accept_rate: float = 0.01
    model: Path | None = None  # a folder made by `train-background`, in place of the shipped one
    embedding_model: Path | None = None

    inputs: tuple[str, ...] = field(default=("mic",), repr=False)  # a URL may hold a password
    rate: int = 16_000  # of standard input
    publish: tuple[str, ...] = field(default_factory=lambda: (default_endpoint(),))
    scores: bool = False
    operators: tuple[
        tuple[str, tuple[str, ...]], ...
    ] = ()  # each input, and the users who may verify and confirm there

    # CURVE, for tcp endpoints: the daemon's side, then a subscriber's.
    server_secret_key: Path | None = None
    allowed_clients: Path | None = None
    client_secret_key: Path | None = None
    server_public_key: Path | None = None

    def __post_init__(self) -> None:
        for key in _CHECKS:
            object.__setattr__(self, key, _checked(key, getattr(self, key), folder=Path()))
        for one, other in (("server_secret_key", "allowed_clients"), ("client_secret_key", "server_public_key")):
            if (getattr(self, one) is None) != (getattr(self, other) is None):
                raise GgmmError(f"{one} and {other} go together; set both or neither")
        if self.embedding_model and self.method == "paper":
            raise GgmmError('embedding_model is calibrated only with method = "adapted"; remove one of the two keys')

    @property
    def endpoint(self) -> str:
        """Where a subscriber on this machine finds the daemon."""
        return re.sub(r"^tcp://(\*|0\.0\.0\.0|\[::\]):", "tcp://127.0.0.1:", self.publish[0])

    @property
    def control_path(self) -> Path | None:
        """The control socket lies beside the first ipc endpoint, if there is one."""
        paths = (Path(each.removeprefix("ipc://")) for each in self.publish if each.startswith("ipc://"))
        return next((path.with_name(f"{path.name}.ctl") for path in paths), None)

    @property
    def input_names(self) -> list[str]:
        return [each.name for each in parse_inputs(self.inputs)]

    def site(self, given: str | None) -> str:
        """Return the input that a recording is taken to have come through, or "" if that is not clear."""
        names = self.input_names
        if given is not None:
            return input_name(given)
        return names[0] if len(names) == 1 else "mic" if "mic" in names else ""


def load_config(path: Path | None = None) -> Config:
    """Read `path`, or else the user's file, or else the system's. With no file, the defaults hold."""
    own = platformdirs.user_config_path(APP) / "config.toml"
    usual = (own, SYSTEM_CONFIG) if os.path.lexists(own) else (SYSTEM_CONFIG,)  # HOME may be another user's, and shut
    for candidate in (path,) if path else usual:
        try:
            return _read(candidate)
        except OSError as error:
            if path or not isinstance(error, FileNotFoundError):
                raise GgmmError(f"{candidate}: {error.strerror}; name a readable file with --config") from error
        except UnicodeDecodeError as error:
            raise GgmmError(f"{candidate}: not UTF-8 text; save it as UTF-8") from error
        except (GgmmError, RecursionError) as error:
            raise GgmmError(f"{candidate}: {error}") from error
    return Config()


def _read(path: Path) -> Config:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise GgmmError("larger than 1 MiB, so not a configuration file")
    settings = _parsed(data.decode("utf-8-sig"))
    return Config(**{key: _checked(key, value, path.absolute().parent) for key, value in settings.items()})


def _parsed(text: str) -> dict[str, Any]:
    """An error names the character, which may be invisible, but does not quote the line, which may hold a password."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)", str(error))
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
        name = unicodedata.name(found, "").lower() if found and not found.isalnum() else ""
        raise GgmmError(f"{error}: the {name} is not allowed there" if name else str(error)) from error


def _checked(key: str, value: Any, folder: Path) -> Any:
    """The value in its proper type, with relative paths taken from `folder`."""
    if key not in _CHECKS:
        close = get_close_matches(key.lower(), _CHECKS, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_CHECKS)}"
        raise GgmmError(f"unknown key {key!r}; {remedy}")
    try:
        return _CHECKS[key](value, folder)
    except GgmmError as error:
        raise GgmmError(f"{key}: {error}") from None


def _require(holds: object, value: Any, wanted: str) -> Any:
    if not holds:
        raise GgmmError(f"must be {wanted}, not {'the quoted text ' * isinstance(value, str)}{value!r:.80}")
    return value


def _path(value: Any, folder: Path) -> Path:
    text = value.strip() if isinstance(value, str) else value
    _require(isinstance(text, str | os.PathLike) and text and "\0" not in str(text), value, "a path")
    try:
        os.fsencode(text)
    except UnicodeError:
        raise GgmmError(f"this locale cannot spell the path {text!r}; set LC_ALL=C.UTF-8") from None
    return folder / os.path.expanduser(text)  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def _optional_path(value: Any, folder: Path) -> Path | None:
    return None if value is None else _path(value, folder)


def _method(value: Any, _: Path) -> str:
    method = value.strip().lower() if isinstance(value, str) else None
    _require(method in ("adapted", "paper"), value, '"adapted" or "paper"')
    return str(method)


def _false_accept_rate(value: Any, _: Path) -> float:
    low, high = LOWEST_FALSE_ACCEPT_RATE, HIGHEST_FALSE_ACCEPT_RATE
    wanted = f"a number from {low} (the lowest that the calibration supports) to {high}"
    return float(_require(isinstance(value, float) and low <= value <= high, value, wanted))


def _rate(value: Any, _: Path) -> int:
    return _require(isinstance(value, int) and 8_000 <= value <= 192_000, value, "a whole number from 8000 to 192000")


def _flag(value: Any, _: Path) -> bool:
    return _require(isinstance(value, bool), value, "true or false")


def _texts(value: Any) -> list[str]:
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts)):
        raise GgmmError("must be a list of one or more strings")
    return [text.strip() for text in texts]


def _inputs(value: Any, folder: Path) -> tuple[str, ...]:
    texts = _texts(value)
    return tuple(
        f"{each.name}={_path(each.address, folder).absolute()}{''.join(text.partition(CHANNEL_MARK)[1:])}"
        if each.kind == "file"
        else text
        for text, each in zip(texts, parse_inputs(texts), strict=True)
    )


def _operators(value: Any, _: Path) -> tuple[tuple[str, tuple[str, ...]], ...]:
    _require(isinstance(value, dict | tuple), value, 'a table of inputs and their users, such as {door = ["guard"]}')
    return tuple((name, tuple(_texts(users))) for name, users in dict(value).items())


def _endpoints(value: Any, folder: Path) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_endpoint(text, folder) for text in _texts(value)))


def _endpoint(text: str, folder: Path) -> str:
    # An abstract (@) socket has no file, and so no permissions: anyone could read it.
    if ipc := re.fullmatch(r"(?i:ipc)://([^@*].*)", text):
        return f"ipc://{_path(ipc[1], folder).absolute()}"
    tcp = re.fullmatch(r"(?i:tcp)://(\*|[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", text)
    _require(tcp and 0 < int(tcp[2]) < 65_536, text, "ipc://PATH or tcp://ADDRESS:PORT")
    return "tcp://" + re.sub(r"(?i)^localhost:", "127.0.0.1:", text[len("tcp://") :])


_CHECKS: dict[str, Callable[[Any, Path], Any]] = {
    "gallery": _path,
    "method": _method,
    "false_accept_rate": _false_accept_rate,
    "model": _optional_path,
    "embedding_model": _optional_path,
    "inputs": _inputs,
    "rate": _rate,
    "publish": _endpoints,
    "scores": _flag,
    "operators": _operators,
    "server_secret_key": _optional_path,
    "allowed_clients": _optional_path,
    "client_secret_key": _optional_path,
    "server_public_key": _optional_path,
}
