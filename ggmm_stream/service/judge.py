"""Turns the streams of one input into published decisions."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from ggmm_stream.audio.feed import Feed
from ggmm_stream.audio.stream import Chunk, Stream
from ggmm_stream.config import Config
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.identifier import Identifier
from ggmm_stream.service.capture import describe
from ggmm_stream.service.follower import Follower
from ggmm_stream.service.health import Vitals
from ggmm_stream.service.publisher import Publisher

log = logging.getLogger(__name__)


@dataclass
class _Hearing:
    """All that is kept of a stream, and only while it lasts."""

    identifier: Identifier
    seq: Iterator[int] = field(default_factory=count)


class Judge:
    def __init__(self, feed: Feed, vitals: Vitals, follower: Follower, publisher: Publisher, config: Config) -> None:
        self._feed, self._vitals, self._follower, self._publisher = feed, vitals, follower, publisher
        self._config = config
        self._hearings: dict[Stream, _Hearing] = {}

    def run(self) -> None:
        """Serve the streams in the order in which their windows fill, until the input ends."""
        for stream in self._feed.streams_due():
            self._vitals.busy_since = time.monotonic()
            self._serve(stream)
            self._vitals.busy_since = None
            del stream  # or the last caller's audio would stay in memory until the next call

    def _serve(self, stream: Stream) -> None:
        if stream not in self._hearings:
            roster, site, config = self._follower.roster, self._feed.name, self._config
            self._hearings[stream] = _Hearing(
                Identifier(roster, stream.rate, config=config, source=stream.name, site=site, scores=config.scores)
            )
        hearing, chunk = self._hearings[stream], stream.take()
        for decision in self._decide(hearing.identifier, chunk):
            # The wall clock is read anew each window, since it may step and a sound card drifts from it.
            age_s = time.monotonic() - chunk.captured + stream.live * max(0.0, chunk.end_s - decision.end_s)
            stamped = replace(decision, run_id=self._publisher.run_id, seq=next(hearing.seq), time=time.time() - age_s)
            self._publisher.send(self._follower.without_removed(stamped))
        self._vitals.hear(chunk.samples)
        if chunk.last:
            del self._hearings[stream]
        else:
            stream.call_at(hearing.identifier.samples_due)

    def _decide(self, identifier: Identifier, chunk: Chunk) -> list[Decision]:
        if chunk.gap_s is not None:
            identifier.skip(chunk.gap_s)
        try:
            decisions = identifier.push(chunk.samples) + (identifier.finish() if chunk.last else [])
        except Exception as error:
            if not self._vitals.fault:
                log.exception("%s: scoring failed", self._feed.name)
            self._vitals.fault = f"scoring failed: {describe(error)}"
            identifier.skip(0)
            return []
        if decisions:
            self._vitals.fault = ""
        return decisions
