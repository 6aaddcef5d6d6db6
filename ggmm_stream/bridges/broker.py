"""A connection to an MQTT broker that sends a message now or not at all."""

import logging
import math
import random
import socket
import ssl
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any, Self

from ggmm_stream.bridges.login import Login
from ggmm_stream.errors import GgmmError

try:
    import paho.mqtt.client as paho
except ImportError as error:
    raise GgmmError('the MQTT bridge needs paho-mqtt; run `pip install ".[mqtt]"` in the clone') from error

ONLINE, OFFLINE = "online", "offline"
KEEPALIVE_S = 5  # the broker publishes our will after one and a half of these
ANSWER_S = 1.0  # a broker that takes longer would deliver late
ANSWER_HOLDS_S = 0.1  # so that 200 calls do not cost a round trip each

log = logging.getLogger(__name__)


class Broker:
    """Everything goes at QoS 0, which nobody queues. What is retained is sent again after each reconnection."""

    def __init__(self, login: Login, root: str, birth_topic: str) -> None:
        self.root = root
        self.availability = f"{root}/availability"
        self._address = f"{login.host}:{login.port}"
        self._birth_topic = birth_topic
        self._retained: dict[str, str] = {}
        self._resend_at = math.inf
        self._answered = threading.Event()
        self._question: int | None = None
        self._question_lock = threading.Lock()
        self._answered_at = -math.inf
        self._ever_connected = False
        self._trouble = ""
        self._refusal = ""

        client = self._client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id=root.replace("/", "-"))
        client.username_pw_set(login.username, login.password)
        if login.tls:
            client.tls_set_context(login.tls)
        client.will_set(self.availability, OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(1, 8)
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_birth
        client.on_unsubscribe = self._on_answer
        client.connect_async(login.host, login.port, KEEPALIVE_S)

    def __enter__(self) -> Self:
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        """A clean disconnection cancels the will, so say it ourselves."""
        for topic, payload in list(self._retained.items()):
            if payload == ONLINE:
                self.retain(topic, OFFLINE)
        self._answered_at = -math.inf
        self._answers()
        self._client.disconnect()

    def send(self, payloads: Mapping[str, str]) -> bool:
        """Publish, unretained, if the broker is answering. False if the payloads were dropped."""
        if answers := self._answers():
            for topic, payload in payloads.items():
                self._client.publish(topic, payload)
        return answers

    def retain(self, topic: str, payload: str) -> None:
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            self._publish_retained(topic)

    def keep_up(self) -> None:
        """Call this often. It raises if the broker will never let us in."""
        if self._refusal:
            raise GgmmError(self._refusal)
        if time.monotonic() >= self._resend_at:
            self._resend_at = math.inf
            # The device comes online last, so that nothing left by an earlier run shows in between.
            for topic in sorted(self._retained, key=lambda topic: topic == self.availability):
                self._publish_retained(topic)

    def _publish_retained(self, topic: str) -> None:
        if self._client.is_connected():
            self._client.publish(topic, self._retained[topic], retain=True)

    def _answers(self) -> bool:
        """What is written to a frozen broker waits in its socket and is delivered when it thaws, so ask first.

        Giving up a subscription that we never had changes nothing, and MQTT requires an answer to it.
        """
        if not self._client.is_connected():
            return False
        if time.monotonic() - self._answered_at < ANSWER_HOLDS_S:
            return True
        with self._question_lock:
            self._answered.clear()
            _, self._question = self._client.unsubscribe(self.availability)
        asked_at = time.monotonic()
        if not self._answered.wait(ANSWER_S) or time.monotonic() - asked_at > ANSWER_S:
            self._report("is slow to answer, so decisions are dropped")
            return False
        self._answered_at, self._trouble = time.monotonic(), ""
        return True

    def _on_answer(self, client: Any, userdata: Any, question: int, *_: Any) -> None:
        with self._question_lock:
            if question == self._question:
                self._answered.set()

    def _on_socket_open(self, client: Any, userdata: Any, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sys.platform == "linux":  # or the kernel goes on retransmitting, and delivers when the network returns
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 2000)

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason: Any, *_: Any) -> None:
        if reason.is_failure:
            self._report(f"refused us ({reason}); check the user and password", lasting=reason != "Server unavailable")
            return
        log.info("connected to %s; publishing under %s/", self._address, self.root)
        self._ever_connected, self._trouble = True, ""
        client.subscribe(self._birth_topic)
        self._resend_at = 0

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLCertVerificationError):
            self._report(f"is not trusted ({error.verify_message}); check the host's name and --ca-file", lasting=True)
        else:
            self._report(f"cannot be reached ({error})")

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason: Any, *_: Any) -> None:
        if reason.is_failure and not self._trouble:
            hint = "another bridge with this --name?" if self._ever_connected else "does that port want TLS?"
            self._report(f"closed the connection ({hint})")

    def _on_birth(self, client: Any, userdata: Any, message: Any) -> None:
        if message.payload == ONLINE.encode():
            self._resend_at = time.monotonic() + random.random()  # a fleet should not answer all at once

    def _report(self, trouble: str, lasting: bool = False) -> None:
        """A refusal at the start is a mistake in the call. Later, it may be a broker that is being set up anew."""
        if lasting and not self._ever_connected:
            self._refusal = f"the broker {self._address} {trouble}"
        elif trouble != self._trouble:
            log.warning("the broker %s %s; trying again", self._address, trouble)
        self._trouble = trouble
