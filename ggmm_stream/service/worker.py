"""Turns the streams of one input into published decisions."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import soxr

from ggmm_stream.audio import RATE
from ggmm_stream.audio.stream import Chunk, Stream
from ggmm_stream.errors import GgmmError, describe
from ggmm_stream.messages import Decision
from ggmm_stream.recognition.decider import Decider
from ggmm_stream.recognition.history import History
from ggmm_stream.recognition.identifier import Identifier
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.service.commands import VoiceCommands
from ggmm_stream.service.health import Vitals
from ggmm_stream.service.publisher import Publisher
from ggmm_stream.service.recent import Heard, RecentUtterances
from ggmm_stream.service.tap import Tap
from ggmm_stream.sources.base import VoiceCommand

HURRY_AFTER_S = 0.5  # of waiting for its turn, after which a stream goes without costly extractors

log = logging.getLogger(__name__)


class StreamWorker:
    def __init__(self, vitals: Vitals, roster: Roster, publisher: Publisher) -> None:
        self.input_state, self.name, self.recent = vitals.input_state, vitals.input_state.name, RecentUtterances()
        self._vitals, self._roster, self._publisher = vitals, roster, publisher
        self._identifiers: dict[Stream, Identifier] = {}  # all that is kept of a stream, and only while it lasts
        self._history = History.on(self._now_s)
        self._taps: set[Tap] = set()
        config = roster.config
        decider = Decider(
            roster, self.name, self.name, config.false_accept_rate, self._history, config.scores, publisher.run_id
        )
        self._commands = VoiceCommands(decider, publisher, self.recent)
        self.input_state.announce_command = self._commands.announce

    def run(self) -> None:
        """Serve the streams in the order in which their work falls due, until the input ends."""
        for stream in self.input_state.streams_due():
            self._vitals.busy_since = time.monotonic()
            if isinstance(stream, VoiceCommand):
                self._judge(stream)
            else:
                self._serve(stream)
            self._vitals.busy_since = None
            del stream  # or the last caller's audio would stay in memory until the next call

    def history(self, source: str) -> History:
        """Tries count across calls, so that redialling gains nothing. But each call has a line of its own."""
        return self._history if source == self.name else replace(self._history, passers_by=None)

    @contextmanager
    def tapped(self, source: str) -> Iterator[Tap]:
        self._taps.add(tap := Tap(source))
        try:
            yield tap
        finally:
            self._taps.remove(tap)

    def _now_s(self) -> float:
        """A file or a pipe may run faster than life, and what it has heard must fade as it would from a microphone."""
        own = self.input_state.own_stream
        return own.taken_s if own else time.monotonic()

    def _serve(self, stream: Stream) -> None:
        if stream not in self._identifiers:
            self._identifiers[stream] = self._identifier_for(stream)
        identifier = self._identifiers[stream]
        identifier.decider.hurried = stream.live and time.monotonic() - stream.due_since > HURRY_AFTER_S
        if identifier.decider.hurried and self._roster.model.has_costly_extractor:
            self.input_state.warn("too busy to ask the second opinion every time")
        chunk = stream.take()
        for decision in self._decide(identifier, chunk):
            self._publisher.send(decision)
        self._vitals.hear(stream, chunk)
        for tap in list(self._taps):
            tap.offer(stream, chunk)
        if chunk.last:
            del self._identifiers[stream]
        else:
            stream.call_at(identifier.samples_due)

    def _judge(self, command: VoiceCommand) -> None:
        try:
            samples = soxr.resample(command.samples, command.rate, RATE) * (
                not self.input_state.pauses.is_on(self.name)
            )
            command.answer.set_result(self._commands.judge(samples))
        except Exception as error:
            self._note_failure(error)
            command.answer.set_exception(GgmmError(self._vitals.fault))
            return
        self._vitals.fault = ""
        self._vitals.note_level(samples)
        for tap in list(self._taps):
            tap.add(samples)

    def _note_failure(self, error: Exception) -> None:
        if not self._vitals.fault:
            log.exception("%s: scoring failed", self.name)
        self._vitals.fault = f"scoring failed: {describe(error)}"

    def _identifier_for(self, stream: Stream) -> Identifier:
        return Identifier(
            self._roster,
            stream.rate,
            source=stream.name,
            site=self.name,
            scores=self._roster.config.scores,
            utterances=True,
            run_id=self._publisher.run_id,
            clock=stream.time_of,
            history=self.history(stream.name),
            on_spoken=lambda spoken, answer: self.recent.add(Heard(answer.source, spoken, answer.time)),
        )

    def _decide(self, identifier: Identifier, chunk: Chunk) -> list[Decision]:
        if chunk.gap_s is not None:
            identifier.skip(chunk.gap_s)
        try:
            decisions = identifier.push(chunk.samples) + (identifier.finish() if chunk.last or chunk.stalled else [])
        except Exception as error:
            self._note_failure(error)
            identifier.skip(0)
            return []
        if chunk.muted and identifier.turn.speech.parts:
            identifier.turn.end()
        if decisions:
            self._vitals.fault = ""
        return decisions
