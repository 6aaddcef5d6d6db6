"""Clocks, and the rows of the table."""

import resource
import statistics
import time
from dataclasses import dataclass

from support.command import ggmm


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    beside: str = ""
    target: str = ""
    met: bool | None = None


def ms(seconds):
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f} ms"


def race(what, ours_s, peer, peer_s, wanted=None):
    """Compare two costs of one window. A peer that is missing has no cost."""
    if peer_s is None:
        return Row(what, ms(ours_s))
    lead = peer_s / ours_s
    row = (what, f"{ms(ours_s)}, {lead:.1f} times faster", f"{peer}: {ms(peer_s)}")
    return Row(*row, f"{wanted} times", lead >= wanted) if wanted else Row(*row)


def within(what, seconds, limit_s):
    return Row(what, f"{seconds:.2f} s", "", f"{limit_s} s", seconds <= limit_s)


def seconds_of(work, repeats=1, clock=time.process_time):
    """The median cost of `work`, by default in CPU time."""
    costs = []
    for _ in range(repeats):
        started = clock()
        work()
        costs.append(clock() - started)
    return statistics.median(costs)


def command_cpu(*args, repeats=1, **options):
    """The CPU time of a whole command, with the processes that it starts."""

    def clock():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    return seconds_of(lambda: ggmm(*args, **options), repeats, clock)


def process_cpu(pid):
    """A live process's CPU time, from Linux's clock for it. /proc would round it to 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)
