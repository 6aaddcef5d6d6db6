"""Each plot is drawn from the figures that --json prints, on axes that the caller lays out."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from ggmm_stream.evaluation.measures import Figures
from ggmm_stream.evaluation.tables import PUBLISHED_BY_POPULATION
from ggmm_stream.mixture.density import deviation_per_scale

BLUE, ORANGE, GREEN, PINK, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#666666"  # apart for all eyes
DRAWN = {"single": GREY, "tied": PINK, "gaussian": GREEN, "paper": ORANGE, "adapted": BLUE}  # others would overlap
DET_TICKS = np.array([0.1, 0.5, 2, 5, 10, 20, 40])
DET_RANGE = np.array([0.05, 50])


def det(axes: Axes, figures: Figures) -> None:
    for label, colour, system in _curves(figures):
        axes.plot(_deviates(system["det"]["false_alarm"]), _deviates(system["det"]["miss"]), color=colour, label=label)
    limits = _deviates(DET_RANGE)
    axes.plot(limits, limits, color="#bbbbbb", linewidth=0.8, linestyle=":")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_deviates(DET_TICKS), [f"{tick:g}" for tick in DET_TICKS])
    if "threshold" in figures:  # on the edge, if it lies beyond
        point = np.clip([figures["threshold"]["false_alarm"], figures["threshold"]["miss"]], *DET_RANGE)
        axes.plot(*_deviates(point), "ko", clip_on=False, label="The threshold")
    axes.legend(fontsize="small")
    if "systems" not in figures and not figures["equal_error_rate"]:
        axes.text(0.5, 0.5, "One threshold makes no errors", transform=axes.transAxes, ha="center")
    _label(axes, "Wrong people accepted (%)", "Speakers missed (%)", xlim=limits, ylim=limits)


def by_population(axes: Axes, figures: Figures) -> None:
    for label, colour, system in _curves(figures):
        people, percents = ([point[key] for point in system["by_population"]] for key in ("people", "percent"))
        axes.plot(people, percents, "o-", color=colour, label=label, markersize=3)
    if "systems" in figures:
        axes.plot(*zip(*PUBLISHED_BY_POPULATION.items(), strict=True), "k--", label="As published, on its own data")
        axes.legend(fontsize="small")
    axes.locator_params(axis="x", integer=True)
    _label(axes, "People enrolled", "Correct (%)", xlim=(0, None), ylim=(None, min(axes.get_ylim()[1], 100.5)))


def by_length(axes: Axes, figures: Figures) -> None:
    seconds, percents, low, high = (
        np.array([point[key] for point in figures["by_length"]]) for key in ("seconds", "percent", "low", "high")
    )
    axes.errorbar(seconds, percents, [percents - low, high - percents], fmt="o-", color=BLUE, markersize=3, capsize=3)
    _label(axes, "Seconds of speech heard", "Correct (%)", xticks=seconds, ylim=(None, min(axes.get_ylim()[1], 100.5)))


def scores(axes: Axes, figures: Figures) -> None:
    bins = figures["scores"]
    for key, label, colour in (("others", "Everyone else", ORANGE), ("own", "The speaker", BLUE)):
        axes.stairs(
            100 * np.divide(bins[key], sum(bins[key])), bins["edges"], fill=True, alpha=0.6, color=colour, label=label
        )
    axes.axvline(figures["threshold"]["score"], color="black", linestyle="--", label="The threshold")
    axes.legend(fontsize="small")
    _label(axes, "Score of a 2 s clip", "Share of scores (%)")


def histogram(axes: Axes, bins: Figures) -> None:
    x, shape = np.linspace(bins["edges"][0], bins["edges"][-1], 301), np.array(bins["shape"])
    axes.stairs(bins["density"], bins["edges"], fill=True, color="#cccccc")
    axes.plot(x, stats.norm.pdf(x), color=GREEN, linestyle="--", label="Gaussian")
    axes.plot(x, stats.gennorm.pdf(x, shape, scale=1 / deviation_per_scale(shape)), color=ORANGE, label=f"GG, {shape}")
    axes.legend(fontsize="small", loc="upper center", ncols=2, columnspacing=1, handlelength=1.5)
    _label(axes, f"{bins['feature']} (deviations)", "Density", xlim=(-4, 4), ylim=(0, 1.35 * max(bins["density"])))


def _curves(figures: Figures) -> list[tuple[str, str, Figures]]:
    if "systems" not in figures:
        return [("", BLUE, figures)]
    return [(system["title"], DRAWN[system["key"]], system) for system in figures["systems"] if system["key"] in DRAWN]


def _deviates(percents: np.ndarray) -> np.ndarray:
    return stats.norm.ppf(np.clip(np.divide(percents, 100), 1e-6, 1 - 1e-6))


def _label(axes: Axes, x: str, y: str, **settings: object) -> None:
    axes.set(xlabel=x, ylabel=y, axisbelow=True, **settings)
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)
