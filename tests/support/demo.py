"""What the demo must show."""

import re
from itertools import groupby


def check_demo(output):
    rows = re.findall(r"(?m)^ *[\d.]+  (window|utterance|is it ben\?) +(\w+) +(\S+) +\S+ +\S+   (.+)$", output)
    for kind in ("window", "utterance"):
        answers = [(speaker, truth) for question, _, speaker, truth in rows if question == kind]
        assert [name for name, _ in groupby(name for name, _ in answers if name != "-")] == ["ann", "ben", "ann"], (
            output
        )
        assert all(name in truth for name, truth in answers if name != "-"), output
        assert ("-", "a stranger") in answers, output
    claims = [(status, truth) for question, status, _, truth in rows if question == "is it ben?"]
    assert claims == [("identified", "ben"), ("unknown", "a stranger")], output
