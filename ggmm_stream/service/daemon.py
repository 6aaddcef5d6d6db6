"""The daemon. Each input has a thread that captures and one that scores; this one watches over them."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError, describe
from ggmm_stream.messages import Health, State
from ggmm_stream.service.control import ControlSocket
from ggmm_stream.service.health import Vitals
from ggmm_stream.service.publisher import Publisher
from ggmm_stream.service.systemd import notify
from ggmm_stream.sources.base import InputState, Source
from ggmm_stream.sources.capture import keep_capturing

if TYPE_CHECKING:
    from ggmm_stream.service.reloader import GalleryReloader
    from ggmm_stream.service.worker import StreamWorker

HEALTH_S = 2.0
HUNG_S = 10.0  # once one window has taken this long, systemd's watchdog is no longer fed
BUILD_GRACE_US = 90_000_000  # how long systemd is asked to wait after each model that is built

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, config: Config, sources: Mapping[str, Source]) -> None:
        self._config, self._sources = config, sources
        self._wake: SimpleQueue[None] = SimpleQueue()  # unlike an Event, safe in a signal handler
        changed = partial(self._wake.put, None)
        self._inputs = {
            name: Vitals(InputState(name, source.live, changed), changed) for name, source in sources.items()
        }
        self._health_seq = {name: count() for name in sources}
        self._told: dict[str, tuple[State, str]] = {name: each.state() for name, each in self._inputs.items()}
        self._reloader: GalleryReloader | None = None
        self._workers: dict[str, StreamWorker] = {}
        self._stopping = threading.Event()
        self._stop_requested = False
        self._failure: Exception | None = None

    def run(self) -> None:
        """Return after `stop`, or when every input has ended."""
        with Publisher(self._config) as self._publisher:
            self._control = ControlSocket(path) if (path := self._config.control_path) else None
            self._spawn("gallery", self._start)
            try:
                self._watch()
            finally:
                self._shut_down()
        if self._failure:
            raise self._failure
        if faults := [each.end_fault for each in self._inputs.values() if each.end_fault]:
            raise GgmmError("; ".join(faults))

    def stop(self) -> None:
        """Safe in any thread and in a signal handler."""
        self._stop_requested = True
        self._wake.put(None)

    def _start(self) -> None:
        # Imported here, so that the sockets are open and signals are heeded while numba loads.
        from ggmm_stream.service.reloader import GalleryReloader
        from ggmm_stream.service.requests import Requests
        from ggmm_stream.service.worker import StreamWorker

        self._reloader = GalleryReloader(self._config, self._building)
        roster, publisher = self._reloader.roster, self._publisher
        self._workers = {name: StreamWorker(vitals, roster, publisher) for name, vitals in self._inputs.items()}
        if self._control:
            requests = Requests(roster, self._workers, publisher.run_id)
            self._spawn("control", partial(self._control.serve, requests.admit, self._stopping))
        for name, vitals in self._inputs.items():
            self._spawn(f"worker {name}", partial(self._work, self._workers[name].run, vitals))
            self._spawn(f"capture {name}", partial(self._capture, self._sources[name], vitals))
        notify("READY=1", "STATUS=listening")
        log.info("publishing on %s", ", ".join(self._config.publish))
        self._reloader.follow(self._stopping)

    def _building(self, done: int, total: int) -> None:
        if not self._reloader:
            notify(f"EXTEND_TIMEOUT_USEC={BUILD_GRACE_US}", f"STATUS=building model {done} of {total}")

    def _capture(self, source: Source, vitals: Vitals) -> None:
        input_state = vitals.input_state
        try:
            keep_capturing(source, input_state)
        except Exception as error:
            vitals.end_fault = describe(error)
        if input_state.own_stream and not input_state.stopping.is_set():
            input_state.own_stream.close()
        input_state.due.put(None)

    def _work(self, run: Callable[[], None], vitals: Vitals) -> None:
        run()
        vitals.ended = True
        self._wake.put(None)

    def _watch(self) -> None:
        due = time.monotonic() + HEALTH_S
        while True:
            with suppress(Empty):
                self._wake.get(timeout=max(0.0, due - time.monotonic()))
            if self._stop_requested or all(each.ended for each in self._inputs.values()):
                return
            on_time = time.monotonic() >= due
            if on_time:
                self._publisher.keep_reachable()
            for name in self._inputs:
                if (state := self._state(name)) != self._told[name] or on_time:
                    self._report(name, *state)
            if on_time:
                due = time.monotonic() + HEALTH_S
                self._publisher.follow_keys()
                for worker in self._workers.values():
                    worker.recent.forget_the_old()
                if all(each.busy_s < HUNG_S for each in self._inputs.values()):
                    notify("WATCHDOG=1")

    def _state(self, name: str) -> tuple[State, str]:
        """An input that hears is still not well if nobody can be named. The reloader's problems say why."""
        state, detail = self._inputs[name].state()
        if state == "ok" and self._reloader and self._reloader.names_nobody(name):
            return "down", "nobody can be named"
        return state, detail

    def _shut_down(self) -> None:
        """Waits for no thread: one may be stuck in a driver, and none holds anything to save."""
        notify("STOPPING=1")
        self._stopping.set()
        if self._control:
            self._control.release()
        for name, vitals in self._inputs.items():
            detail = vitals.state()[1] if vitals.ended else "the daemon has stopped"
            vitals.input_state.stopping.set()
            self._report(name, "ended", detail)

    def _report(self, name: str, state: State, detail: str) -> None:
        vitals, reloader = self._inputs[name], self._reloader
        self._told[name] = (state, detail)
        vitals.log_sparingly(state, detail)
        site = reloader and reloader.roster.site(name)
        notes = [*reloader.problems(), site.fault, site.notice] if reloader and site else []
        health = Health(
            run_id=self._publisher.run_id,
            seq=next(self._health_seq[name]),
            source=name,
            time=time.time(),
            state=state,
            detail="; ".join(filter(None, [detail, vitals.input_state.warning, *notes])),
            level_db=vitals.level_db,
            dropped_s=round(vitals.input_state.dropped_s, 3),
            speakers=len(reloader.roster) if reloader else 0,
            paused_s=round(vitals.input_state.pauses.total_s, 3),
            advice=reloader.advice(name) if reloader else "",
        )
        self._publisher.send(health)

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        """A thread that dies takes the daemon with it: better restarted than deaf."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._failure = error
                self.stop()

        threading.Thread(target=guarded, name=name, daemon=True).start()
