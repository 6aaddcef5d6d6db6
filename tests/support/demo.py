"""What the demo must show."""

import re
from itertools import groupby


def check_demo(output):
    rows = re.findall(r"(?m)^ *[\d.]+  (\w+) +(\S+) +\S+ +\S+   (.+)$", output)
    named = [(speaker, truth) for status, speaker, truth in rows if status == "identified"]
    assert [speaker for speaker, _ in groupby(speaker for speaker, _ in named)] == ["ann", "ben", "ann"], output
    assert all(speaker in truth for speaker, truth in named), output
    assert any(status == "unknown" and "a stranger" in truth for status, _, truth in rows), output
