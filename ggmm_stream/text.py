"""Users' text, made safe to print."""

import re

_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out line breaks, escape codes and changes of direction, so that text cannot steer a terminal."""
    return _STEERING.sub(lambda control: repr(control[0])[1:-1], text)


def clock(seconds: float) -> str:
    """Return a place in a recording, such as 1:04.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
