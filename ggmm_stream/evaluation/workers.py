"""Spreads work over the cores. Threads would spend much of it waiting for the interpreter's lock."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

from ggmm_stream.errors import GgmmError

# From a title and a unit, a bar to call with (done, total).
Progress = Callable[[str, str], AbstractContextManager[Callable[[float, float], None]]]


@dataclass(frozen=True)
class Workers:
    pool: ProcessPoolExecutor
    progress: Progress

    def map(self, title: str, unit: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        # Workers start here and inherit the mask, so that Ctrl-C reaches only this process.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            futures = [self.pool.submit(function, item) for item in items]
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with self.progress(title, unit) as bar:
            bar(0, len(items))
            for done, future in enumerate(as_completed(futures), 1):
                future.result()  # a failure ends the run at once
                bar(done, len(items))
        return [future.result() for future in futures]


@contextmanager
def start_workers(jobs: int, progress: Progress) -> Iterator[Workers]:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # or each worker's k-means would take every core
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        try:
            yield Workers(pool, progress)
        except BrokenExecutor as error:
            raise GgmmError("a worker was killed, perhaps for lack of memory; try --jobs 1") from error
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _follow_parent() -> None:
    def end_with(sentinel: int) -> None:
        wait([sentinel])
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=end_with, args=[parent.sentinel], daemon=True).start()
