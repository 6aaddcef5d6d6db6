"""The kernels' cache saves time, and its loss or damage costs nothing else."""

import inspect
import os
import sys

import numba
import pytest
from numba.core import caching
from numba.core.runtime import rtsys
from support.command import run

PROGRAM = """
import sys
import numpy as np
from ggmm_stream.jit import kernel

@kernel
def doubled(values):
    return (values * 2).sum()

print(doubled(np.arange(3)), "loaded" if doubled.stats.cache_hits else "compiled")
print("numba.np.polynomial.polynomial_core" in sys.modules, "scipy.linalg" in sys.modules)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    return lambda: run(sys.executable, tmp_path / "program.py", env=env).stdout.splitlines()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_spoilt_by_a_power_cut_is_made_again(start, tmp_path, suffix):
    assert start() == ["6 compiled", "True False"]
    [file] = (tmp_path / "__pycache__").glob(f"*.{suffix}")
    for spoilt in (b"", bytes(file.stat().st_size)):
        file.write_bytes(spoilt)
        assert start()[0] == "6 compiled"
    assert start() == ["6 loaded", "False False"]  # with neither the compiler's imports nor SciPy's


def test_kernels_run_with_no_writable_cache_folder(start, tmp_path):
    for name in ("__pycache__", "cache"):  # a file in a folder's place stops even root
        (tmp_path / name).touch()
    assert [start()[0], start()[0]] == ["6 compiled"] * 2


def test_kernels_run_when_the_cache_can_be_neither_read_nor_replaced(start, tmp_path):
    start()
    [index] = (tmp_path / "__pycache__").glob("*.nbi")
    index.unlink()
    index.mkdir()
    assert start()[0] == "6 compiled"


def test_numba_still_has_the_private_names_that_the_cache_rests_on():
    """If this fails, mend jit.py before raising numba's version in pyproject.toml."""
    compiled = numba.njit(lambda: 1)
    assert isinstance(compiled._cache, caching.NullCache)
    assert list(inspect.signature(caching.FunctionCache._load_overload).parameters) == ["self", "sig", "target_context"]
    assert callable(rtsys.initialize)
