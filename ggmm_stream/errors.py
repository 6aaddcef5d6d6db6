"""The root of every failure that a user can put right."""


class GgmmError(Exception):
    """The message is one line: what went wrong, and what to do about it."""


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, GgmmError) else f"{type(error).__name__}: {error}"
