import os
import subprocess
import sys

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


def test_a_second_alignment_does_not_start_numba():
    digest, _ = run(ALIGNMENT)
    assert run(ALIGNMENT) == (digest, False)
