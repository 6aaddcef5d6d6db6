"""One HTML page that needs no other file, no script and no network."""

import base64
import io
from collections.abc import Callable
from html import escape
from importlib import resources
from string import Template

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ggmm_stream.evaluation import plots, tables
from ggmm_stream.evaluation.measures import Figures


def as_html(figures: Figures) -> str:
    parts = [_paragraph(tables.protocol(figures)), *(_paragraph(line, "advice") for line in tables.advice(figures))]
    parts += _comparison(figures) if "systems" in figures else _product(figures)
    if figures["problems"]:
        parts += ["<h2>Problems</h2>", *map(_paragraph, figures["problems"])]
    page = Template(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    return page.substitute(body="\n".join(parts))


def _product(figures: Figures) -> list[str]:
    return [
        _table(tables.headline(figures)),
        _grid(
            _plot("Detection error trade-off", plots.det, figures),
            _plot("Score distributions", plots.scores, figures),
            _plot("Accuracy by population", plots.by_population, figures),
            _plot("Accuracy by test length", plots.by_length, figures),
        ),
        _table(tables.confusions(figures)),
        _table(tables.by_person(figures)),
    ]


def _comparison(figures: Figures) -> list[str]:
    return [
        _table(tables.table_1(figures)),
        _table(tables.table_2(figures)),
        _grid(
            _plot("Figure 1: accuracy by population", plots.by_population, figures),
            _plot("Detection error trade-off", plots.det, figures),
            *(_plot(f"Distribution of {bins['feature']}", plots.histogram, bins) for bins in figures["histograms"]),
        ),
    ]


def _paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def _table(table: tables.Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        kinds = ["text"] * table.n_text_columns + ["number"] * (len(cells) - table.n_text_columns)
        marked = (f'<{tag} class="{k}"><bdi>{escape(c)}</bdi></{tag}>' for k, c in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(marked)}</tr>\n"

    rows = row(table.header, "th") + "".join(row(cells, "td") for cells in table.rows)
    body = f'<div class="wide"><table>{rows}</table></div>' if table.rows else ""
    return f"<h2>{escape(table.title)}</h2>{body}{_paragraph(table.note, 'note')}"


def _grid(*cells: str) -> str:
    return f'<div class="grid">{"".join(cells)}</div>'


def _plot(title: str, draw: Callable[[Axes, Figures], None], figures: Figures) -> str:
    figure, svg = Figure(figsize=(4.8, 3.6), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot(), figures)
    figure.savefig(svg, format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return f'<section><h2>{escape(title)}</h2><img alt="{escape(title)}" src="{source}"></section>'
