"""The fenced blocks of the README and the docs, so that tests run what readers are told to run."""

from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
READ = set()  # test_pages.py checks, at the end of a whole run, that no block was left out
SKIPPED = []  # the reason of each skipped test


class Block(NamedTuple):
    page: str
    heading: str
    language: str
    text: str


def all_blocks(page):
    """Every block of a page, with the nearest heading above it."""
    found, heading, fence, lines = [], "", None, []
    for line in (ROOT / page).read_text("utf-8").splitlines(keepends=True):
        if fence is None and line.lstrip().startswith("```"):
            fence, lines = line, []
        elif fence is None and line.startswith("#"):
            heading = line.lstrip("#").strip()
        elif fence is not None and line.strip() == "```":
            found.append(Block(page, heading, fence.strip().lstrip("`"), "".join(lines)))
            fence = None
        elif fence is not None:
            lines.append(line.removeprefix(fence[: fence.index("`")]))
    return found


def blocks(page, heading, language=None):
    """The text of the blocks directly under a heading (written without its #), of which there must be some."""
    found = [b for b in all_blocks(page) if b.heading == heading and language in (None, b.language)]
    assert found, f"{page} has no {language or 'fenced'} block under {heading!r}"
    READ.update(found)
    return [block.text for block in found]


def block_with(page, phrase):
    """The text of the one block that holds a phrase."""
    found = [block for block in all_blocks(page) if phrase in block.text]
    assert len(found) == 1, f"{page} has {len(found)} blocks with {phrase!r}"
    READ.update(found)
    return found[0].text
