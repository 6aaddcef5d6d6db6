"""Models as msgpack: nested maps of numbers, text and arrays. Nothing is pickled."""

from dataclasses import fields, is_dataclass
from typing import Any

import msgpack
import numpy as np


def pack(value: Any) -> bytes:
    """Dataclasses come back from `unpack` as maps of their fields."""
    return bytes(msgpack.packb(value, default=_plain))


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, object_hook=_array_or_map)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, np.generic):
        return value.item()
    return {"dtype": value.dtype.str, "shape": value.shape, "bytes": value.tobytes()}


def _array_or_map(entries: dict[str, Any]) -> Any:
    if "dtype" in entries:
        return np.frombuffer(bytearray(entries["bytes"]), entries["dtype"]).reshape(entries["shape"])
    return entries
