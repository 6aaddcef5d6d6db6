"""Turns the streams of one input into published decisions."""

import logging
import time

from ggmm_stream.audio.stream import Chunk, Stream
from ggmm_stream.errors import describe
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.identifier import Identifier
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.service.health import Vitals
from ggmm_stream.service.publisher import Publisher

HURRY_AFTER_S = 0.5  # of waiting for its turn, after which a stream goes without costly extractors

log = logging.getLogger(__name__)


class StreamWorker:
    def __init__(self, vitals: Vitals, roster: Roster, publisher: Publisher) -> None:
        self._input, self._vitals, self._roster, self._publisher = vitals.input_state, vitals, roster, publisher
        self._identifiers: dict[Stream, Identifier] = {}  # all that is kept of a stream, and only while it lasts

    def run(self) -> None:
        """Serve the streams in the order in which their windows fill, until the input ends."""
        for stream in self._input.streams_due():
            self._vitals.busy_since = time.monotonic()
            self._serve(stream)
            self._vitals.busy_since = None
            del stream  # or the last caller's audio would stay in memory until the next call

    def _serve(self, stream: Stream) -> None:
        if stream not in self._identifiers:
            self._identifiers[stream] = Identifier(
                self._roster,
                stream.rate,
                source=stream.name,
                site=self._input.name,
                scores=self._roster.config.scores,
                run_id=self._publisher.run_id,
                clock=stream.time_of,
            )
        identifier = self._identifiers[stream]
        identifier.hurried = stream.live and time.monotonic() - stream.due_since > HURRY_AFTER_S
        if identifier.hurried and self._roster.model.has_costly_extractor:
            self._input.warn("too busy to ask the second opinion every time")
        chunk = stream.take()
        for decision in self._decide(identifier, chunk):
            self._publisher.send(decision)
        self._vitals.hear(chunk.samples)
        if chunk.last:
            del self._identifiers[stream]
        else:
            stream.call_at(identifier.samples_due)

    def _decide(self, identifier: Identifier, chunk: Chunk) -> list[Decision]:
        if chunk.gap_s is not None:
            identifier.skip(chunk.gap_s)
        try:
            decisions = identifier.push(chunk.samples) + (identifier.finish() if chunk.last or chunk.paused else [])
        except Exception as error:
            if not self._vitals.fault:
                log.exception("%s: scoring failed", self._input.name)
            self._vitals.fault = f"scoring failed: {describe(error)}"
            identifier.skip(0)
            return []
        if decisions:
            self._vitals.fault = ""
        return decisions
