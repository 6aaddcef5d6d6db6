"""Models and caches as safetensors: nested maps of numbers and arrays, with a version. Nothing is pickled."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

VERSION = 2  # raise it when the layout changes, or the meaning of a score in a way that no constant shows


def pack(tree: Any) -> bytes:
    """Dataclasses come back from `unpack` as maps of their fields."""
    return bytes(safetensors.numpy.save(dict(_leaves(tree)) | {"version": np.array(VERSION)}))


def unpack(data: bytes) -> dict[str, Any]:
    """Raise ValueError unless `pack` of this version wrote the data."""
    try:
        leaves = safetensors.numpy.load(data)
    except SafetensorError as error:
        raise ValueError("it is damaged") from error
    if leaves.pop("version", None) != VERSION:
        raise ValueError("another release made it")
    tree: dict[str, Any] = {}
    for path, array in leaves.items():
        *branches, name = path.split("/")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[name] = array if array.ndim else array.item()
    return tree


def _leaves(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, np.ndarray]]:
    if is_dataclass(tree):
        tree = {field.name: getattr(tree, field.name) for field in fields(tree)}
    if isinstance(tree, Mapping):
        for name, branch in tree.items():
            yield from _leaves(branch, (*path, name))
    else:
        yield "/".join(path), np.asarray(tree, order="C")
