"""`listen` for pipes and files: one line for each decision. Everything else goes to the log."""

import logging
import time
from collections.abc import Iterator

import click

from ggmm_stream.client import Notice, Subscriber
from ggmm_stream.messages import Decision, Health, Utterance, to_json
from ggmm_stream.text import printable

NO_NAME = {"unknown": "(unknown voice)", "too_short": "(listening)", "no_speech": "(no speech)"}

log = logging.getLogger(__name__)


def print_json(subscriber: Subscriber, with_health: bool) -> None:
    for message in _messages(subscriber):
        if with_health or isinstance(message, Decision):
            click.echo(to_json(message).encode())


def print_text(subscriber: Subscriber) -> None:
    for message in _messages(subscriber):
        if isinstance(message, Decision):
            columns: tuple[str | None, ...] = (
                clock(message.time),
                message.source,
                who(message),
                score(message),
                message.reason,
            )
            columns += (spoke(message),) if isinstance(message, Utterance) else ()
            click.echo(printable("  ".join(filter(None, columns))).encode())


def who(decision: Decision) -> str:
    return decision.speaker or NO_NAME[decision.status]


def spoke(utterance: Utterance) -> str:
    return f"[utterance {utterance.utterance}, {utterance.end_s - utterance.start_s:.1f} s]"


def score(decision: Decision) -> str:
    if decision.score is None or decision.threshold is None:
        return ""
    return f"score {decision.score:.1f}, needs {decision.threshold:.1f}"


def clock(unix_time: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(unix_time))


def _messages(subscriber: Subscriber) -> Iterator[Decision | Health]:
    """Log each notice and each change of an input's state on the way."""
    states: dict[str, str] = {}
    for event in subscriber.events():
        if isinstance(event, Notice):
            log.info("%s", printable(event.detail))
            continue
        if isinstance(event, Health) and states.get(event.source, "ok") != event.state:
            states[event.source] = event.state
            log.info("%s", printable(f"{event.source} is {event.state}{event.detail and ': '}{event.detail}"))
        yield event
