"""Repeats decisions and health on an MQTT broker, with Home Assistant's discovery and availability."""

import json
import logging
import re
import zlib
from importlib.metadata import version
from typing import Any

from ggmm_stream.bridges.broker import OFFLINE, ONLINE, Broker
from ggmm_stream.bridges.login import Login
from ggmm_stream.client import Event, Subscriber
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import Decision, Health, Utterance, to_json
from ggmm_stream.sources.spec import MAX_NAME_LENGTH

# Home Assistant gives `unknown` and `None` meanings of its own, and the brackets keep these apart from names.
NO_NAME = {"unknown": "(stranger)", "too_short": "(listening)", "no_speech": "(nobody)"}
MAX_AGE_S = 3.0  # with the second that the broker has to answer, the usual 4 s
SENSOR_EXPIRES_S = 6  # three windows

log = logging.getLogger(__name__)


def topic_level(text: str) -> str:
    """Text as one level of a topic, in the letters that Home Assistant allows. Different texts stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", text)
    return plain if plain == text else f"{plain}-{zlib.crc32(text.encode()):08x}"


class Bridge:
    """One daemon as one Home Assistant device, with a few entities for each input."""

    def __init__(self, subscriber: Subscriber, login: Login, name: str, discovery_prefix: str) -> None:
        name = name.strip()
        if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
            raise GgmmError(f"--name must have 1 to {MAX_NAME_LENGTH} printable characters")
        if not re.fullmatch(r"[\w-]+(/[\w-]+)*", discovery_prefix):
            raise GgmmError("--discovery-prefix must be a topic of letters, digits, - and _, such as homeassistant")
        self._subscriber = subscriber
        self._broker = Broker(login, f"ggmm-stream/{topic_level(name)}", birth_topic=f"{discovery_prefix}/status")
        self._name = name
        self._discovery_prefix = discovery_prefix
        self._inputs: set[str] = set()
        self._announced: dict[tuple[str, str], tuple[str, int, str | None]] = {}  # input, status -> its last turn

    def run(self) -> None:
        with self._broker:
            while True:
                self._pass_on(self._subscriber.receive(timeout=0.5))
                self._show_availability()
                self._broker.keep_up()

    def _pass_on(self, event: Event | None) -> None:
        if isinstance(event, Utterance):
            self._broker.send({self._topic(event.source.partition("/")[0], "utterance"): to_json(event)})
        elif isinstance(event, Decision):
            self._repeat(event)
        elif isinstance(event, Health):
            self._discover(event.source)
            self._broker.send({self._topic(event.source, "health"): to_json(event)})
        elif event:
            log.info("%s", event.detail)

    def _repeat(self, decision: Decision) -> None:
        source, _, call = decision.source.partition("/")
        payloads = {self._topic(source, "decision"): to_json(decision)}
        if call:  # many run at once, so no one of them is the input's speaker
            self._broker.send(payloads)
            return
        payloads[self._topic(source, "speaker")] = decision.speaker or NO_NAME[decision.status]
        kind, turn = (source, decision.status), (decision.run_id, decision.turn, decision.speaker)
        if decision.status in ("identified", "unknown") and self._announced.get(kind) != turn:
            event = {"event_type": decision.status, "speaker": decision.speaker, "score": decision.score}
            payloads[self._topic(source, "event")] = json.dumps(event | {"time": decision.time}, ensure_ascii=False)
        if self._broker.send(payloads):
            self._announced[kind] = turn

    def _show_availability(self) -> None:
        healths = self._subscriber.health()
        for source in self._inputs:
            hears = source in healths and healths[source].state == "ok"
            self._broker.retain(self._topic(source, "availability"), ONLINE if hears else OFFLINE)
        self._broker.retain(self._broker.availability, ONLINE if self._subscriber.alive() else OFFLINE)

    def _discover(self, source: str) -> None:
        if source in self._inputs:
            return
        self._inputs.add(source)
        daemon, microphone = {"topic": self._broker.availability}, {"topic": self._topic(source, "availability")}
        when_it_hears = {"availability": [daemon, microphone], "availability_mode": "all"}
        entities: dict[tuple[str, str], dict[str, Any]] = {
            ("sensor", "speaker"): when_it_hears | {"expire_after": SENSOR_EXPIRES_S, "icon": "mdi:account-voice"},
            # No availability: on coming back, an event entity repeats its last event, and automations would run.
            ("event", "event"): {"event_types": ["identified", "unknown"], "name": f"{source} voice"},
            ("sensor", "health"): {
                "availability": [daemon],
                "expire_after": SENSOR_EXPIRES_S,
                "value_template": "{{ value_json.state }}",
                "entity_category": "diagnostic",
            },
        }
        device = {
            "identifiers": [self._broker.root],
            "name": self._name,
            "model": "ggmm-stream",
            "sw_version": version("ggmm-stream"),
        }
        for (component, leaf), settings in entities.items():
            state_topic = self._topic(source, leaf)
            entity = {"name": f"{source} {leaf}", "unique_id": state_topic, "state_topic": state_topic}
            path = f"{component}/ggmm-stream-{topic_level(self._name)}/{topic_level(source)}-{leaf}"
            config = json.dumps(entity | settings | {"device": device})
            self._broker.retain(f"{self._discovery_prefix}/{path}/config", config)

    def _topic(self, source: str, leaf: str) -> str:
        return f"{self._broker.root}/{topic_level(source)}/{leaf}"
