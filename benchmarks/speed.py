"""Measure speed and size beside the peers, on one thread, and print a Markdown table. docs/speed.md has the method.

    python benchmarks/speed.py [--embedding-model CAMPPLUS.onnx] [--speakers DIR] [--only ROW...] [--quick]

Needs Linux, PulseAudio, the dev extra and an idle machine. Exits with 1 if a row could not be measured.
"""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from timing import commands, live, vectors, windows
from timing.stage import FULL, QUICK, Stage

ROWS = {
    "push": windows.push,
    "identify": commands.identify,
    "paper": windows.paper_method,
    "scale": windows.scale,
    "silence": windows.silence,
    "second-opinion": windows.second_opinion,
    "latency": live.latency,
    "microphone": live.microphone,
    "day": live.day,
    "calls": live.calls,
    "enroll": commands.enroll,
    "follow": live.follow,
    "evaluate": commands.evaluate,
    "start": commands.start,
    "first-run": commands.first_run,
    "size": commands.size,
    "vectors": vectors.vectors,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embedding-model", type=Path, metavar="FILE", help="CAM++ in sherpa-onnx's format")
    parser.add_argument("--speakers", type=Path, metavar="DIR", help="<name>/<recordings>, in place of made-up voices")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to see that it runs")
    options = parser.parse_args()
    if options.embedding_model and not options.embedding_model.is_file():
        parser.error(f"there is no file {options.embedding_model}")

    rows, failed = [], []
    with tempfile.TemporaryDirectory(prefix="ggmm-") as folder:
        stage = Stage(Path(folder), QUICK if options.quick else FULL, options.speakers, options.embedding_model)
        for name in options.only:
            started = time.monotonic()
            try:
                rows.extend(ROWS[name](stage))
            except Exception:  # the other rows are still worth having
                traceback.print_exc()
                failed.append(name)
            print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)

    print("| What | ggmm-stream | Beside it | Target | Met |\n|---|---|---|---|---|")
    for row in rows:
        met = "" if row.met is None or options.quick else "yes" if row.met else "**no**"
        print(f"| {row.what} | {row.ours} | {row.beside} | {row.target} | {met} |")
    print(f"\n{machine()} {stage.description}")
    if not options.embedding_model:
        print("CAM++ and the second opinion are left out, since no --embedding-model was given.")
    if options.quick:
        print("With --quick the figures are too rough to judge.")
    sys.exit(f"could not measure: {', '.join(failed)}" if failed else 0)


def machine():
    about = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", about, re.MULTILINE)
    widest = next((f" with {unit}" for unit in ("AVX-512", "AVX2") if unit.replace("-", "").lower() in about), "")
    return (
        f"All figures are {platform.machine()}: {name[1] if name else 'a CPU'}{widest}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}."
    )


if __name__ == "__main__":
    main()
