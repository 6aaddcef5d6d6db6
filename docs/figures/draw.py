"""Draws the figures of docs/method.md: python draw.py WITHIN.json ACROSS.json FOLDER"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from ggmm_stream.evaluation import plots

*sources, folder = map(Path, sys.argv[1:])
within, across = (json.loads(path.read_text("utf-8")) for path in sources)
folder.mkdir(exist_ok=True)

for name, draw in (("population", plots.by_population), ("det", plots.det)):
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    for axes, title, run in zip(
        figure.subplots(1, 2), ("Within a session", "Across sessions"), (within, across), strict=True
    ):
        draw(axes, run)
        axes.set_title(f"{title}, {run['people']} speakers")
        axes.get_legend().remove()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(folder / f"{name}.png", dpi=90)

figure = Figure(figsize=(11, 2.8), layout="constrained")
for axes, bins in zip(figure.subplots(1, len(within["histograms"])), within["histograms"], strict=True):
    plots.histogram(axes, bins)
figure.savefig(folder / "histograms.png", dpi=90)
