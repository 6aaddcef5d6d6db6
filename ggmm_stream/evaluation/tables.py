"""The figures as words and tables, for the terminal and the page alike."""

from dataclasses import dataclass

import rich.table
from rich.console import Console

from ggmm_stream.evaluation.measures import Figures
from ggmm_stream.evaluation.split import VISIT_S

PUBLISHED_BY_POPULATION = {20: 97.2, 40: 97.8, 60: 97.8, 80: 97.8, 100: 97.8}  # the paper's Table 2
MAX_CONFUSIONS = 15
WELL_KNOWN = 90  # per cent


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    n_text_columns: int = 1  # the rest hold numbers

    def __str__(self) -> str:
        grid = rich.table.Table(box=None, padding=(0, 0, 0, 2))
        for place, heading in enumerate(self.header):
            grid.add_column(heading, justify="left" if place < self.n_text_columns else "right")
        for row in self.rows:
            grid.add_row(*row)
        console = Console(width=1000, color_system=None, markup=False, emoji=False)
        with console.capture() as capture:
            console.print(grid)
        return "\n".join([self.title, *(line.rstrip() for line in capture.get().splitlines())])


def as_text(figures: Figures) -> str:
    tables = [table_1(figures), table_2(figures)] if "systems" in figures else [headline(figures)]
    return "\n\n".join([protocol(figures), *map(str, tables), *advice(figures)])


def protocol(figures: Figures) -> str:
    split = figures["split"]
    source = "other recordings" if split["by"] == "recording" else "the rest of the same recording"
    return (
        f"{figures['people']} people, each enrolled on up to {split['enrolment_s']} s and tested on {source}.\n"
        f"Clips of 2 s: {figures['clips']} with speech, {figures['clips_without_speech']} left out for having none."
    )


def advice(figures: Figures) -> list[str]:
    lines = []
    if figures["split"]["by"] == "time":
        lines.append("Within one recording the room and microphone never change. Expect less on another day.")
    if strangers := figures.get("strangers_named"):
        allowed = figures["false_accept_rate"]
        if strangers["low"] > allowed:
            lines.append(f"More than {allowed:g}% of strangers are named. Run `ggmm-stream calibrate` at this site.")
        elif strangers["high"] > allowed:
            lines.append(f"These visits are too few to show that at most {allowed:g}% of strangers are named.")
        lines += _for_members(figures)
    return lines


def _for_members(figures: Figures) -> list[str]:
    visits, phrases, claims = (
        figures[key]["percent"] or 0 for key in ("members_known", "phrases_known", "claims_accepted")
    )
    if phrases >= WELL_KNOWN:
        return ["One phrase is enough here, with no claim."]
    lines = []
    if claims > phrases:
        lines.append(f"Ask for a name first and use `verify`: it takes {claims:.0f}% of phrases, not {phrases:.0f}%.")
    if visits > claims:
        lines.append(f"Let people say more than a phrase: {visits:.0f}% are known within {VISIT_S} s.")
    if claims < WELL_KNOWN:
        lines.append("Enrol people through the input that will hear them, and on two days; or use the second opinion.")
    if weak := [p["name"] for p in figures["by_person"] if p["known"]["of"] and not p["known"]["count"]]:
        lines.append(f"Never known, so give them more speech with `enroll --add`: {', '.join(weak[:MAX_CONFUSIONS])}.")
    return lines


def headline(figures: Figures) -> Table:
    return Table(
        f"Method: {figures['method']}, set to name at most {figures['false_accept_rate']:g}% of strangers",
        ["", "%", "95% interval", "Count"],
        [
            ["Clips in which the speaker scores best", *_cells(figures["accuracy"])],
            ["Equal error rate of clips", f"{figures['equal_error_rate']:.1f}", "", ""],
            ["Members known in a visit", *_cells(figures["members_known"])],
            ["Members given another's name", *_cells(figures["members_misnamed"])],
            ["Strangers named in a visit", *_cells(figures["strangers_named"])],
            ["Members known from one phrase", *_cells(figures["phrases_known"])],
            ["Strangers named from one phrase", *_cells(figures["phrases_of_strangers"])],
            ["True claims accepted", *_cells(figures["claims_accepted"])],
            ["False claims accepted", *_cells(figures["false_claims_accepted"])],
        ],
        f"Clips are scored with everyone enrolled. A visit lasts up to {VISIT_S} s and is heard twice: with the "
        "speaker's half of the people enrolled, and as a stranger's with the other half. So is a phrase of 2.5 s.",
    )


def confusions(figures: Figures) -> Table:
    pairs = figures["confusions"]
    return Table(
        "Who is confused with whom",
        ["Speaker", "Taken for", "Clips"],
        [[pair["speaker"], pair["taken_for"], str(pair["clips"])] for pair in pairs[:MAX_CONFUSIONS]],
        f"The commonest {min(len(pairs), MAX_CONFUSIONS)} of {len(pairs)} pairs. The wrong person scored best, "
        "which by itself gives no name."
        if pairs
        else "Nobody: the speaker scored best in every clip.",
        n_text_columns=2,
    )


def by_person(figures: Figures) -> Table:
    people = sorted(figures["by_person"], key=lambda person: person["accuracy"]["percent"] or 0)
    return Table(
        "Each person",
        ["Name", "Clips scored best", "Visits known", "Visits named as a stranger"],
        [[p["name"], *(_count(p[key]) for key in ("accuracy", "known", "named_as_stranger"))] for p in people],
        "The least well recognised come first.",
    )


def table_1(figures: Figures) -> Table:
    return Table(
        "Table 1: per cent correct",
        ["System", "Paper", "Here", "95% interval", "Lead over Gaussian", "EER"],
        [
            [
                system["title"],
                str(system["published"] or ""),
                *_cells(system["accuracy"])[:2],
                "" if system["key"] == "gaussian" else _lead(**system["lead_over_gaussian"]),
                f"{system['equal_error_rate']:.1f}",
            ]
            for system in figures["systems"]
        ],
        "The paper's figures come from its own recordings, which are not public. A lead is in points, on the same "
        "clips, and its interval resamples people. EER is the equal error rate.",
    )


def table_2(figures: Figures) -> Table:
    curves = {system["key"]: system["by_population"] for system in figures["systems"]}
    return Table(
        "Table 2: per cent correct by population",
        ["People", "Paper", "GG mixture", "Gaussian", "Adapted"],
        [
            [str(row[0]["people"]), str(PUBLISHED_BY_POPULATION.get(row[0]["people"], ""))]
            + [f"{point['percent']:.1f}" for point in row]
            for row in zip(curves["paper"], curves["gaussian"], curves["adapted"], strict=True)
        ],
        "Each figure here is the mean over all groups of that size.",
        n_text_columns=0,
    )


def _cells(rate: Figures) -> list[str]:
    share = "" if rate["percent"] is None else f"{rate['percent']:.1f}"
    return [share, f"{rate['low']:.1f} to {rate['high']:.1f}", _count(rate)]


def _count(rate: Figures) -> str:
    return f"{rate['count']} of {rate['of']}"


def _lead(points: float, low: float, high: float) -> str:
    return f"{points:+.1f} ({low:+.1f} to {high:+.1f})"
