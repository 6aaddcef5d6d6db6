"""The root of every failure that a user can put right."""


class GgmmError(Exception):
    """The message is one line: what went wrong, and what to do about it."""
