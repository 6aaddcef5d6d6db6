import json
import logging
import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import click

from ggmm_stream.cli.options import channel_option
from ggmm_stream.cli.terminal import progress_bar, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError

_MAX_JOBS = 8  # by default; each takes about 200 MB


def _page(ctx: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    """A slip must not overwrite a recording, or come to light only after the work."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the name must end in .html")
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{str(path.parent)!r} is not a folder that you can write to")
    return path


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=Path)
@click.option(
    "--split",
    "split_by",
    type=click.Choice(["recording", "time"], case_sensitive=False),
    default="recording",
    show_default=True,
    help="Test on each person's other recordings, or on the rest of their first.",
)
@click.option("--enroll-seconds", type=click.IntRange(6, 120), help="For each person.  [default: 20; 10 with --paper]")
@click.option(
    "--test-seconds", type=click.IntRange(2, 3600), default=60, show_default=True, help="At most, for each person."
)
@click.option("--paper", is_flag=True, help="Compare all the systems of the paper's Table 1.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option(
    "--report",
    metavar="OUT.html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_page,
    help="Also write a page with plots.",
)
@click.option("--jobs", type=click.IntRange(1, 256), help=f"Processes.  [default: one a core, up to {_MAX_JOBS}]")
@channel_option
@click.pass_obj
def evaluate(
    config: Config,
    folders: tuple[Path, ...],
    split_by: Literal["recording", "time"],
    enroll_seconds: int | None,
    test_seconds: int,
    paper: bool,
    as_json: bool,
    report: Path | None,
    jobs: int | None,
    channel: int | None,
) -> None:
    """Measure recognition on your own voices, laid out as DIR/<name>/<recordings>."""
    for option, wanted, module in (("--paper", paper, "sklearn"), ("--report", report, "matplotlib")):
        if wanted and not find_spec(module):
            raise GgmmError(f'{option} needs the evaluate extra; in a clone, run: pip install ".[evaluate]"')

    from ggmm_stream.evaluation.experiment import enrolled
    from ggmm_stream.evaluation.product import evaluate_product
    from ggmm_stream.evaluation.split import Split, find_people
    from ggmm_stream.evaluation.tables import as_text

    measure = evaluate_product
    if paper:
        from ggmm_stream.evaluation.comparison import compare_systems

        measure, config = compare_systems, replace(config, method="adapted", embedding_model=None)

    split = Split(split_by, enroll_seconds or (10 if paper else 20), test_seconds, channel)
    with enrolled(
        find_people(folders), config, split, jobs or min(os.cpu_count() or 1, _MAX_JOBS), progress_bar
    ) as subjects:
        figures = measure(subjects)

    for problem in figures["problems"]:
        warn(problem)
    print(json.dumps(figures, ensure_ascii=False) if as_json else as_text(figures))
    if report:
        logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it tells of its font cache on first import
        from ggmm_stream.evaluation.report import as_html

        report.write_text(as_html(figures), "utf-8", "backslashreplace")
