"""Numba's cache, as `how2.common.jit` uses it."""

import importlib
import os
import subprocess
import sys

import numba
import pytest

LOOP = """
from how2.common.jit import njit

@njit("(intp,)")
def double(number):
    return 2 * number
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Return a function that defines the loop anew, checks it, and says whether it came from the cache."""
    (tmp_path / "loop.py").write_text(LOOP, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))

    def run():
        double = importlib.import_module("loop").double
        del sys.modules["loop"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 100])
def test_a_loop_is_compiled_once_and_again_only_if_its_cache_is_damaged(load, tmp_path, suffix, length):
    assert [load(), load()] == [False, True]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:length])
    assert [load(), load()] == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the user's cache only on Linux")
@pytest.mark.parametrize(
    ("unwritable", "cached"), [(["__pycache__"], True), (["__pycache__", "user"], False)]
)
def test_a_loop_runs_where_its_cache_cannot_be_written(load, tmp_path, unwritable, cached):
    # Unlike a folder's permissions, a file in its place also stops root.
    for name in unwritable:
        (tmp_path / name).touch()
    assert [load(), load()] == [False, cached]


@pytest.mark.slow
def test_speech_features_are_the_same_from_a_cold_and_a_warm_cache(tmp_path):
    program = (
        "import hashlib, how2, numpy as np; from how2.processing.features.pitch import viterbi;"
        "features = how2.fbank_pitch(np.sin(np.arange(8000) ** 1.1 / 20));"
        "print(hashlib.sha1(features).hexdigest(), len(viterbi.stats.cache_hits))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()
        for _ in range(2)
    )
    assert (cold[1], warm) == ("0", [cold[0], "1"])
