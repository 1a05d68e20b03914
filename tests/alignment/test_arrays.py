import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import resample_poly

import how2
from tests.alignment.checks import clip, silence, times


def test_floats_at_another_rate_give_the_same_times(talk):
    samples = clip(talk, 0, 5.5)
    floats = resample_poly(samples / 2**15, 441, 160)[:, None]
    expected = times(how2.align(samples, talk.texts[0]))
    assert times(how2.align(floats, talk.texts[0], 44_100)) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"samples": np.zeros((100, 2))}, r"one channel.*\(100, 2\)"),
        ({"samples": "talk.wav"}, "one channel"),
        ({"samples": np.zeros(100, np.int32)}, "int16, or floats"),
        ({"samples": np.full(100, 3000.0)}, "floats from -1 to 1"),
        ({"samples": np.full(100, np.nan)}, "floats from -1 to 1"),
        ({"sample_rate": 44.1}, "sample rate"),
        ({"text": [("Hello", 1)]}, r"\(text, start, end\)"),
        ({"language": "zu"}, "cannot read the language 'zu'"),
        ({"aligner": "ctc", "language": "pt"}, "is for the language en, not for pt"),
        ({"aligner": "hmm"}, "hmm"),
        ({"lexicon": "absent.txt"}, "Cannot read absent.txt"),
        ({"aligner": "ctc", "lexicon": "words.txt"}, "letters, not phones"),
        ({"aligner": "ctc", "model": "./absent"}, "no model folder"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, cause):
    with pytest.raises(how2.How2Error, match=cause):
        how2.align(**{"samples": silence(1), "text": "Hello."} | changes)


def test_checking_options_loads_no_numerical_library():
    code = (
        "import sys; from how2.processing.alignment import aligners, result;"
        "aligners.check(result.AlignerOptions()); print({'numba', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
