"""`listen` on a terminal: finished turns scroll by, above a live row for each source."""

import time
from dataclasses import dataclass

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from ggmm_stream.cli.listen_lines import clock, score, who
from ggmm_stream.client import Event, Notice, Subscriber
from ggmm_stream.messages import Decision, Health, Utterance
from ggmm_stream.text import printable

REDRAW_S = 0.2
NAME_CELLS = 15
BAR_CELLS = 12  # a third of them up to the threshold
STYLES = {"identified": "bold green", "unknown": "yellow", "too_short": "cyan", "no_speech": "dim"}


@dataclass
class Spell:
    """Decisions in a row that say the same of one turn."""

    start_s: float
    last: Decision

    @property
    def duration(self) -> str:
        seconds = round(self.last.end_s - self.start_s)
        return f"{seconds} s" if seconds < 120 else f"{seconds // 60} min" if seconds < 6000 else f"{seconds // 3600} h"


class Board:
    def __init__(self, subscriber: Subscriber, console: Console) -> None:
        self._subscriber, self._console = subscriber, console
        self._spells: dict[str, Spell] = {}
        self._inputs: set[str] = set()
        self._source_cells = 0
        self._trouble = Text(printable(f"waiting for the daemon at {subscriber.endpoint}"), "dim")

    def add(self, event: Event) -> None:
        if isinstance(event, Utterance):
            self._show_utterance(event)
        elif isinstance(event, Decision):
            self._add_decision(event)
        elif isinstance(event, Health):
            self._inputs.add(event.source)
        elif event.kind in ("dead", "clock", "no_input"):
            self._trouble = Text(printable(event.detail), "red")
        elif event.kind != "alive":
            self._note(event)

    def draw(self) -> Group:
        for source in [source for source in self._spells if self._subscriber.latest(source) is None]:
            self._finish(source)  # a stale name must not stay on the screen
        healths = {name: health for name, health in self._subscriber.health().items() if name in self._inputs}
        spells = [spell for _, spell in sorted(self._spells.items())]
        rows = [self._row(spell, _bar(spell.last), Text(score(spell.last))) for spell in spells]
        if len(rows) > (room := self._console.height // 2):
            rows[room:] = [Text(f"and {len(rows) - room} more", "dim")]
        footer = [_footer(health) for _, health in sorted(healths.items())] or [self._trouble]
        return Group(Text(), *rows, *footer)

    def _add_decision(self, decision: Decision) -> None:
        spell = self._spells.get(decision.source)
        if spell and not _continues(spell.last, decision):
            self._finish(decision.source)
        self._spells.setdefault(decision.source, Spell(decision.start_s, decision)).last = decision

    def _show_utterance(self, utterance: Utterance) -> None:
        if utterance.status != "too_short":
            why = Text(printable(f"{utterance.reason or score(utterance)}; a whole utterance"), "dim")
            self._print(Spell(utterance.start_s, utterance), why)

    def _finish(self, source: str) -> None:
        spell = self._spells.pop(source)
        if spell.last.status in ("identified", "unknown"):
            self._print(spell, Text(printable(spell.last.reason or score(spell.last)), "dim"))

    def _print(self, spell: Spell, why: Text) -> None:
        began = Text(clock(spell.last.time - (spell.last.end_s - spell.start_s)) + "  ", "dim")
        self._console.print(Text.assemble(began, self._row(spell, why)))

    def _row(self, spell: Spell, *rest: Text) -> Text:
        """What matters most comes first, since a narrow terminal cuts the end."""
        source, name = _label(spell.last.source), Text(printable(who(spell.last)), STYLES[spell.last.status])
        self._source_cells = max(self._source_cells, source.cell_len)
        source.pad_right(self._source_cells - source.cell_len)
        name.pad_right(max(0, NAME_CELLS - name.cell_len))
        return Text("  ", no_wrap=True, overflow="ellipsis").join((source, name, Text(spell.duration.rjust(6)), *rest))

    def _note(self, notice: Notice) -> None:
        self._console.print(Text(printable(f"{clock(time.time())}  {notice.detail}"), "magenta"))


def watch(subscriber: Subscriber) -> None:
    console = Console(highlight=False)
    board = Board(subscriber, console)
    with Live(console=console, auto_refresh=False) as live:
        while True:
            live.update(board.draw(), refresh=True)
            event = subscriber.receive(timeout=1.0)
            redraw_at = time.monotonic() + REDRAW_S
            while event:
                board.add(event)
                left = redraw_at - time.monotonic()
                event = subscriber.receive(left) if left > 0 else None


def _continues(before: Decision, now: Decision) -> bool:
    """The start of a turn, before there is enough speech for a name, belongs to whoever it turns out to be."""
    if before.run_id != now.run_id or "no_speech" in (before.status, now.status):
        return (before.run_id, before.status) == (now.run_id, now.status)
    return before.turn == now.turn and before.speaker in (None, now.speaker)


def _label(source: str) -> Text:
    name, slash, call = source.partition("/")
    return Text(printable(name + slash + call[:8]), "bold")


def _bar(decision: Decision) -> Text:
    """The score, with a mark at the threshold."""
    if decision.score is None or not decision.threshold or decision.threshold < 0:
        return Text()
    mark = BAR_CELLS // 3
    filled = int(min(BAR_CELLS, max(0, mark * decision.score / decision.threshold)))
    cells, style = "█" * filled + "·" * (BAR_CELLS - filled), STYLES[decision.status]
    return Text.assemble((cells[:mark], style), "│", (cells[mark:], style))


def _footer(health: Health) -> Text:
    facts = [health.state, f"{health.speakers} enrolled"]
    if health.level_db is not None:
        facts.append(f"level {health.level_db:.0f} dB")
    if health.dropped_s:
        facts.append(f"{health.dropped_s:.0f} s dropped")
    style = "dim" if health.state in ("ok", "ended") else "red"
    return Text(printable(f"{health.source} is {', '.join(facts)}{health.detail and ': '}{health.detail}"), style)
