"""Progress bars and warnings on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ggmm_stream.text import printable


def warn(text: str) -> None:
    print(f"Warning: {printable(text)}", file=sys.stderr)


def complain(text: str) -> None:
    """Report a failure after which the command carries on."""
    for line in text.splitlines():
        print(f"Error: {printable(line)}", file=sys.stderr)


@contextmanager
def progress_bar(title: str, unit: str) -> Iterator[Callable[[float, float], None]]:
    """Give a function of (done, total). The bar appears at its first call, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress

    bar = Progress(
        title,
        BarColumn(),
        "{task.completed:.0f} of {task.total:.0f} " + unit,
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results may be on their way to a file
    )
    with ExitStack() as stack:

        def update(done: float, total: float) -> None:
            if not bar.task_ids:
                bar.add_task(title, total=total)
                stack.enter_context(bar)
            bar.update(bar.task_ids[0], completed=min(done, total), total=total)

        yield update
