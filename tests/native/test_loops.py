import os
import subprocess
import sys

import numpy as np
import pytest

from how2.native.loops import Loops
from how2.processing.features.pitch import DECIMATION, LOWPASS

FEATURES = """
from how2 import fbank_pitch
result = fbank_pitch(np.sin(np.arange(8000) ** 1.1 / 20)).tobytes()
"""
ALIGNMENT = """
from how2 import align
from how2.common.files import bundled
from how2.processing.media.audio import read_audio
result = repr(align(read_audio(bundled("sample") / "boil-an-egg.mp4")[:64_000], "boil an egg")).encode()
"""


def run(program, **variables):
    """A digest of the program's result, and whether a new process needed Numba for it."""
    start = "import hashlib, sys, numpy as np"
    end = "print(hashlib.sha1(result).hexdigest(), 'numba' in sys.modules)"
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [sys.executable, "-c", start + program + end], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    digest, compiled = done.stdout.split()
    return digest, compiled == "True"


def test_loops_are_compiled_once_and_again_only_if_their_cache_fails(tmp_path):
    digest, compiled = run(FEATURES, HOW2_CACHE=tmp_path)
    assert compiled
    assert run(FEATURES, HOW2_CACHE=tmp_path) == (digest, False)

    (search,) = tmp_path.rglob("best_path_*")
    search.write_bytes(search.read_bytes()[:500])
    assert run(FEATURES, HOW2_CACHE=tmp_path) == (digest, True)
    assert run(FEATURES, HOW2_CACHE=tmp_path) == (digest, False)

    not_a_folder = search
    assert run(FEATURES, HOW2_CACHE=not_a_folder) == (digest, True)


def test_a_second_alignment_does_not_start_numba():
    digest, _ = run(ALIGNMENT)
    assert run(ALIGNMENT) == (digest, False)


def test_each_type_and_layout_of_array_gets_code_of_its_own():
    loops, samples = Loops("how2.processing.features.signal_loops"), np.random.default_rng(0).normal(size=400)
    for given in (samples.astype(np.float32), samples, samples[::2], samples[::-1]):
        signal = np.empty(40, np.float32)
        loops.downsample(given, signal)
        assert signal == pytest.approx(np.correlate(given, LOWPASS)[::DECIMATION][:40], abs=1e-5)


def test_an_argument_that_cannot_be_packed_is_refused():
    with pytest.raises(TypeError, match="not float32"):
        Loops("how2.processing.features.signal_loops").downsample(np.float32(1), np.empty(1))
