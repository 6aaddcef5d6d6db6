"""How every numba kernel here is compiled.

A kernel calls only kernels of its own file and takes its settings as arguments, because numba's cache notices
changes to that one file alone.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# numba's array functions import all of scipy.linalg (0.2 s, 20 MB), only to learn whether np.convolve may use BLAS.
_BLAS = "scipy.linalg.cython_blas"
if _BLAS not in sys.modules:
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[_BLAS]


class _Cache(FunctionCache):
    """numba's cache, made optional: a file emptied by a power cut, or a full disk, costs only a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import its whole compiler. Finished code needs only the runtime.
        rtsys.initialize(target_context)
        load = self._load_overload  # outside the `try`: if numba renames it, that must not pass for a damaged file
        try:
            return load(sig, target_context)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # saving reads the index, which may be damaged and read-only
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Any:
    compiled: Any = numba.njit(
        function,
        nogil=True,  # the capture thread must never wait for a kernel
        error_model="numpy",  # a check for division by zero would keep loops from vectorising
        fastmath={"reassoc", "contract", "arcp", "nsz"},  # all but the flags that break NaN and infinity
    )
    with suppress(RuntimeError):  # no cache folder is writable, as on a read-only appliance
        compiled._cache = _Cache(function)
    return compiled
