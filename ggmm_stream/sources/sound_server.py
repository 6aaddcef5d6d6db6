"""Keeps a recording on its own microphone when PulseAudio or PipeWire stands between.

Both move a stream elsewhere when its source is unplugged, in the end to what the loudspeakers play. ALSA shows nothing
of that, so the server is asked, through the tool that comes with it.
"""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ggmm_stream.errors import GgmmError

ANSWER_TIMEOUT_S = 5.0


@dataclass(frozen=True)
class Link:
    """What a stream is recording from."""

    source: str
    is_loudspeakers: bool
    pulse_stream: int | None = None  # its number, if the server speaks PulseAudio's protocol


def environment(source: str | None) -> dict[str, str]:
    """Return the environment in which a process records from `source`, or from the one that the user chose."""
    settings = {"PIPEWIRE_PROPS": "{ node.dont-reconnect = true }"}
    if source := source or _chosen():
        settings |= {"PULSE_SOURCE": source, "PIPEWIRE_NODE": source.removesuffix(".monitor")}
    return os.environ | settings


def check_link(pid: int, source: str | None) -> Link | None:
    """Return what a process records from, or None if that is not through a server. It must be `source`, if given."""
    link = _pulse_link(pid) or _pipewire_link(pid)
    if source and not (link and link.source == source):
        raise GgmmError(f"microphone {source!r} is unplugged, and no other will be used in its place")
    if link and link.is_loudspeakers and link.source.removesuffix(".monitor") != _chosen().removesuffix(".monitor"):
        raise GgmmError(f"there is no microphone, only the loudspeakers' output {link.source!r}; is it unplugged?")
    return link


@contextmanager
def watching_pulse(stream: int) -> Iterator[Callable[[], bool]]:
    """Give a function that says whether a stream has changed since it was last called. It never waits."""
    with subprocess.Popen(
        [
            "sh",
            "-c",
            "pactl subscribe & exec >&-; read _; kill $!",
        ],  # it ends with our end of the pipe, even if we are killed
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"LC_ALL": "C"},
        process_group=0,  # Ctrl-C is for us to handle
    ) as watcher:
        events = watcher.stdout
        assert events
        os.set_blocking(events.fileno(), False)

        def has_changed() -> bool:
            news = events.read()  # None if there is none, and empty if the watch has died
            return news is not None and (not news or f"on source-output #{stream}\n".encode() in news)

        yield has_changed


def _chosen() -> str:
    return os.environ.get("PULSE_SOURCE") or os.environ.get("PIPEWIRE_NODE", "")


def _pulse_link(pid: int) -> Link | None:
    streams = _ask("pactl", "--format=json", "list", "source-outputs")
    ours = [each for each in streams if each["properties"].get("application.process.id") == str(pid)]
    linked = {each["source"]: each["index"] for each in ours}
    for source in _ask("pactl", "--format=json", "list", "sources") if linked else []:
        if source["index"] in linked:
            sinks = _ask("pactl", "--format=json", "list", "sinks")
            # The monitor of a null sink is PulseAudio's usual virtual microphone, but "auto_null" stands in for a card.
            cards = [each for each in sinks if "device.api" in each["properties"] or each["name"] == "auto_null"]
            return Link(
                source["name"], source["name"] in (each["monitor_source"] for each in cards), linked[source["index"]]
            )
    return None


def _pipewire_link(pid: int) -> Link | None:
    objects = {each["id"]: (each.get("info") or {}).get("props", {}) for each in _ask("pw-dump")}
    clients = {number for number, props in objects.items() if str(props.get("application.process.id")) == str(pid)}
    for link in objects.values():
        if objects.get(link.get("link.input.node"), {}).get("client.id") in clients:
            source = objects.get(link["link.output.node"], {})
            return Link(source.get("node.name", ""), source.get("media.class") == "Audio/Sink")
    return None


def _ask(*command: str) -> list[Any]:
    """Return nothing if that server, or its tool, is absent."""
    try:
        done = subprocess.run(command, capture_output=True, timeout=ANSWER_TIMEOUT_S, env=os.environ | {"LC_ALL": "C"})
        # pw-dump may print a second list, of what changed meanwhile.
        return list(json.JSONDecoder().raw_decode(done.stdout.decode(errors="replace"))[0])
    except subprocess.TimeoutExpired as error:
        raise TimeoutError from error
    except (OSError, ValueError):
        return []
