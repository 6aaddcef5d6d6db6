"""What the control socket can be asked, by whom, and how each request is met."""

import os
import pwd
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from msgspec import Meta

from ggmm_stream.audio import RATE
from ggmm_stream.enrolment import live
from ggmm_stream.enrolment.confirmation import confirm
from ggmm_stream.enrolment.enroller import Enroller
from ggmm_stream.errors import GgmmError
from ggmm_stream.messages import to_map
from ggmm_stream.recognition.advice import explain
from ggmm_stream.recognition.decider import Decider
from ggmm_stream.recognition.roster import Roster
from ggmm_stream.recognition.utterance import Spoken
from ggmm_stream.scoring.speech import Speech
from ggmm_stream.service.control import Client
from ggmm_stream.service.recent import KEPT_S, Heard
from ggmm_stream.service.worker import StreamWorker
from ggmm_stream.speakers.gallery import Mode

GRACE_S = 2.0  # an utterance that ended so long before a claim may still answer it
LOOK_S = 0.25  # between two looks at whether the client still waits
NO_AUDIO_S = 60.0  # a call or a satellite may be quiet for long, but not for ever


class Request(msgspec.Struct, tag_field="command", tag=str.lower, forbid_unknown_fields=True, kw_only=True):
    for_operators: ClassVar[bool] = False
    source: str | None = None


class Verify(Request):
    for_operators = True
    name: str
    timeout: Annotated[float, Meta(ge=0, le=120)] = 10


class Confirm(Request):
    for_operators = True
    name: str
    utterance: str | None = None


class Pause(Request):
    for_operators = True
    seconds: Annotated[float, Meta(ge=0)]


class Why(Request):
    name: str


class Enroll(Request):
    name: str
    seconds: Annotated[float, Meta(ge=5, le=120)] = 20
    mode: Mode = "new"
    force: bool = False


class Record(Request):
    seconds: Annotated[float, Meta(gt=0, le=3600)]


_DECODER = msgspec.msgpack.Decoder(Verify | Confirm | Pause | Why | Enroll | Record)


class Requests:
    def __init__(self, roster: Roster, workers: Mapping[str, StreamWorker], run_id: str) -> None:
        self._roster, self._workers, self._run_id = roster, workers, run_id

    def admit(self, data: bytes, client: Client) -> Callable[[], object]:
        try:
            request = _DECODER.decode(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise GgmmError(f"the request is malformed: {error}") from error
        input_name = (request.source or "").partition("/")[0]
        if not _is_owner(client):
            if not request.for_operators:
                raise GgmmError("only the daemon's own user and root may do that")
            if not self._is_operator(client, input_name):
                raise GgmmError(f"this user is no operator of {input_name!r}; see the setting `operators`")
        if input_name not in self._workers and not (isinstance(request, Why) and request.source is None):
            raise GgmmError(f"the daemon has no input named {input_name!r}, only {sorted(self._workers)}")
        return partial(
            getattr(self, f"_{type(request).__name__.lower()}"), request, self._workers.get(input_name), client
        )

    def _is_operator(self, client: Client, input_name: str) -> bool:
        names = {str(client.uid)}
        with suppress(KeyError):
            names.add(pwd.getpwuid(client.uid).pw_name)
        return not names.isdisjoint(dict(self._roster.config.operators).get(input_name, ()))

    def _name_of(self, typed: str) -> str:
        """A program may give a `speaker_id`, which no rename and no namesake can mislead."""
        by_id = (speaker.name for speaker in self._roster.snapshot.speakers.values() if speaker.id == typed)
        return next(by_id, None) or self._roster.gallery.enrolled_name(typed)

    def _verify(self, request: Verify, worker: StreamWorker, client: Client) -> dict[str, Any]:
        assert request.source
        name, roster = self._name_of(request.name), self._roster
        since, deadline = time.monotonic() - GRACE_S, time.monotonic() + request.timeout
        answered = Heard(request.source, Spoken(Speech(), 0.0, 0.0), time.time())
        while True:
            heard = worker.recent.claim(request.source, since, min(LOOK_S, deadline - time.monotonic()))
            client.check()
            answered = heard or answered
            if (heard and heard.is_long_enough) or time.monotonic() >= deadline:  # a cough or an "er" is no answer
                break
        if name not in roster.snapshot.speakers:
            roster.refresh()  # they were enrolled just now
        rate, history = roster.config.false_accept_rate, worker.history(request.source)
        decider = Decider(roster, request.source, worker.name, rate, history, run_id=self._run_id)
        return to_map(decider.on_utterance(answered.spoken, answered.time, name))

    def _confirm(self, request: Confirm, worker: StreamWorker, client: Client) -> float:
        if not (request.utterance or _is_owner(client)):
            raise GgmmError("an operator must give the utterance's id")
        heard = _latest(worker.recent.of(request.source), request.utterance)
        seconds = confirm(
            self._roster.config,
            self._name_of(request.name),
            heard.spoken.speech,
            worker.name,
            by_owner=_is_owner(client),
        )
        self._roster.refresh()
        return seconds

    def _pause(self, request: Pause, worker: StreamWorker, client: Client) -> None:
        assert request.source
        worker.input_state.pauses.start(request.source, request.seconds)
        if request.seconds:
            worker.recent.close_claims(request.source)

    def _why(self, request: Why, worker: StreamWorker | None, client: Client) -> str:
        workers = [worker] if worker else self._workers.values()
        heard = _latest([heard for each in workers for heard in each.recent.of(request.source)], None)
        worker = self._workers[heard.source.partition("/")[0]]
        origin, history = ["--source", heard.source, "--utterance", heard.spoken.id], worker.history(heard.source)
        lines = explain(self._roster, request.name, heard.spoken.speech, worker.name, history, origin)
        return "\n".join([f"{heard.source} heard this {time.monotonic() - heard.ended:.0f} s ago.", *lines])

    def _enroll(self, request: Enroll, worker: StreamWorker, client: Client) -> dict[str, Any]:
        warnings: list[str] = []
        enroller = Enroller(self._roster.config, request.mode, warnings.append, site=worker.name, force=request.force)
        name = enroller.admit(request.name)
        with closing(self._audio(request, worker, client)) as blocks:
            client.tell(0.0)
            take = live.record(blocks, request.seconds, enroller.model.vad, lambda found_s, _: client.tell(found_s))
        enrolled = enroller.enrol(name, [take])
        advice = enroller.finish(self._roster)
        return {"name": name, "speaker_id": enrolled.speaker.id, "summary": str(enrolled)} | {
            "warnings": warnings,
            "advice": advice,
        }

    def _record(self, request: Record, worker: StreamWorker, client: Client) -> None:
        wanted = round(request.seconds * RATE)
        with closing(self._audio(request, worker, client)) as blocks:
            for block in blocks:
                client.tell(np.rint(block[:wanted] * 32768).clip(-32768, 32767).astype("<i2").tobytes())
                if (wanted := wanted - len(block)) <= 0:
                    return

    def _audio(self, request: Request, worker: StreamWorker, client: Client) -> Generator[np.ndarray, None, None]:
        assert request.source
        with worker.tapped(request.source) as tap:
            heard_at = time.monotonic()
            while not tap.has_ended:
                client.check()
                if (block := tap.read(LOOK_S)) is not None:
                    heard_at = time.monotonic()
                    yield block
                elif time.monotonic() - heard_at > NO_AUDIO_S:
                    raise GgmmError(
                        f"no audio came from {request.source!r} for {NO_AUDIO_S:g} s; see `ggmm-stream status`"
                    )


def _is_owner(client: Client) -> bool:
    return client.uid in (0, os.geteuid())


def _latest(recent: list[Heard], utterance: str | None) -> Heard:
    matching = [each for each in recent if utterance in (None, each.spoken.id)]
    if not matching:
        raise GgmmError(f"no {'such ' * bool(utterance)}utterance was heard there in the last {KEPT_S:g} s")
    return max(matching, key=lambda each: (each.is_long_enough, each.ended))
