"""How every numba kernel here is compiled.

A kernel calls only kernels of its own file and takes its settings as arguments, because numba's cache notices
changes to that one file alone.
"""

from collections.abc import Callable
from typing import Any

import numba

_OPTIONS = {
    "nogil": True,  # the capture thread must never wait for a kernel
    "error_model": "numpy",  # a check for division by zero would keep loops from vectorising
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},  # all but the flags that break NaN and infinity
}


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable, as on a read-only appliance
        return numba.njit(**_OPTIONS)(function)
