"""Asks a running daemon how its inputs are."""

import math
import time

from ggmm_stream.client import Notice, Subscriber
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import Health

ROUND_S = 2.2  # every input reports within this time


def survey(subscriber: Subscriber) -> list[Health]:
    """The newest health of every input. Raises if the daemon is silent, or its decisions would all be dropped."""
    newest: dict[str, Health] = {}
    deadline = math.inf
    while time.monotonic() < deadline and (event := subscriber.receive(deadline - time.monotonic())):
        if isinstance(event, Notice) and event.kind in ("dead", "clock", "malformed"):
            raise GgmmError(event.detail)
        if isinstance(event, Health):
            newest[event.source] = event
            deadline = min(deadline, time.monotonic() + ROUND_S)
    return sorted(newest.values(), key=lambda health: health.source)
