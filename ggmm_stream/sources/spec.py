"""The `[NAME=]SOURCE` notation of `--input` and the `inputs` setting."""

import ipaddress
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from ggmm_stream.errors import GgmmError

MAX_INPUTS = 64
MAX_NAME_LENGTH = 64
URL_SCHEMES = ("rtsp", "rtsps", "http", "https")
CHANNEL_MARK = "#channel="

Kind = Literal["mic", "stdin", "file", "url", "audiosocket", "wyoming"]


@dataclass(frozen=True)
class Input:
    name: str
    kind: Kind
    address: str = field(repr=False)  # a device, a path or a URL, which may hold a password
    channel: int | None = None  # from 1


@dataclass(frozen=True)
class ProxyAddress:
    """What a `wyoming://` URL says."""

    host: str
    port: int
    upstream: tuple[str, int]
    allowed: list[ipaddress.IPv4Network | ipaddress.IPv6Network]  # peers, besides this machine
    known_only: bool

    @classmethod
    def of(cls, address: str) -> "ProxyAddress":
        url, form = urlsplit(address), "wyoming://HOST:PORT?upstream=HOST:PORT[&allow=ADDRESS,...][&known_only=true]"
        options = dict(pairs := parse_qsl(url.query, keep_blank_values=True))
        try:
            upstream = urlsplit("//" + options.pop("upstream").removeprefix("tcp://"))
            allowed = [
                ipaddress.ip_network(each.strip(), strict=False) for each in options.pop("allow", "::1").split(",")
            ]
            known_only = {"true": True, "1": True, "false": False, "0": False}[options.pop("known_only", "0").lower()]
            if options or len(dict(pairs)) < len(pairs) or not (url.port and upstream.hostname and upstream.port):
                raise ValueError
        except (KeyError, ValueError):
            raise GgmmError(f"write a Wyoming input as {form}") from None
        if not (is_loopback(url.netloc) or "allow" in dict(pairs)):
            raise GgmmError("Wyoming has no login, so beyond loopback it needs &allow= with Home Assistant's address")
        return cls(url.hostname or "", url.port, (upstream.hostname, upstream.port), allowed, known_only)


def is_loopback(endpoint: str) -> bool:
    """Takes HOST:PORT, with or without tcp://."""
    host = endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def parse_inputs(texts: Sequence[str]) -> list[Input]:
    if not 1 <= len(texts) <= MAX_INPUTS:
        raise GgmmError(f"there are {len(texts)} inputs; give 1 to {MAX_INPUTS}")
    inputs = [parse_input(text) for text in texts]
    name, count = Counter(each.name for each in inputs).most_common(1)[0]
    if count > 1:
        raise GgmmError(f"{count} inputs are called {name!r}; give each a name of its own with NAME=SOURCE")
    if sum(each.kind == "stdin" for each in inputs) > 1:
        raise GgmmError("only one input can read standard input")
    return inputs


def parse_input(text: str) -> Input:
    # An equals sign after a colon or slash belongs to a device, path or URL.
    named = re.fullmatch(r"([^=:/]*)(?<!#channel)=(.*)", text, re.DOTALL)
    rest, marked, channel = (named[2] if named else text).strip().partition(CHANNEL_MARK)
    source = _parse_source(rest)
    if marked and not (re.fullmatch(r"[1-9][0-9]?", channel) and source.kind in ("mic", "file", "url")):
        raise GgmmError(f"{CHANNEL_MARK}N goes last, after a microphone, a file or a URL, and counts from 1")
    return Input(
        input_name(named[1] if named else source.name), source.kind, source.address, int(channel) if marked else None
    )


def input_name(typed: str) -> str:
    name = typed.strip()
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise GgmmError(
            f"{name[:80]!r} cannot name an input; write NAME=SOURCE with 1 to {MAX_NAME_LENGTH} printable characters"
        )
    return name


def _parse_source(source: str) -> Input:
    word, _, device = source.partition(":")
    if not source:
        raise GgmmError("an input has no source; give mic, mic:DEVICE, a file, - or a URL")
    if word.strip().lower() == "mic":
        return Input("mic", "mic", device.strip())
    if source == "-":
        return Input("stdin", "stdin", "")
    if "://" in source or word.lower() in URL_SCHEMES:  # a mistyped URL must not be shown as a missing file
        return _parse_url(source)
    return Input(Path(source).stem[:MAX_NAME_LENGTH], "file", source)


def _parse_url(source: str) -> Input:
    """No error quotes the URL, since it may hold a password."""
    source = re.sub(r"(?i)^(audiosocket|wyoming)://:", r"\1://127.0.0.1:", source)
    try:
        url = urlsplit(source)
        host, port = url.hostname, url.port
    except ValueError:
        host = None
    # An @ after the host means that a password's own / ? or # cut the host short.
    if not host or "@" in url.path + url.query + url.fragment:
        raise GgmmError("an input's URL has a bad host or port; write / ? # @ in a password as %2F %3F %23 %40")
    address = f"{url.scheme}://{source.partition('://')[2]}"
    if url.scheme in URL_SCHEMES:
        return Input(host[:MAX_NAME_LENGTH], "url", address)
    if url.scheme == "audiosocket" and port:
        return Input("audiosocket", "audiosocket", address)
    if url.scheme == "wyoming":
        ProxyAddress.of(address)
        return Input("wyoming", "wyoming", address)
    raise GgmmError(f"an input's URL must be {', '.join(URL_SCHEMES)}, wyoming or audiosocket://HOST:PORT")
