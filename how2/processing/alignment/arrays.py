"""Align audio that is already in memory, in one call."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from how2.common.errors import How2Error
from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.phones import PhoneSet, in_phone_set
from how2.processing.alignment.result import Aligned, AlignerOptions
from how2.records import SAMPLE_RATE, Sentence

_DEFAULTS = AlignerOptions()
_kept_aligner = lru_cache(maxsize=2)(load_aligner)
_SAMPLE_RATES = range(1_000, 768_001)
# Lossy decoders overshoot 1 a little.
_MAX_FLOAT_AMPLITUDE = 8


def align(
    samples: ArrayLike,
    text: str | Sequence[str | tuple[str, float, float]],
    sample_rate: int = SAMPLE_RATE,
    *,
    aligner: Literal["gmm", "ctc"] = "gmm",
    language: str = "en",
    lexicon: str | Path | None = None,
    model: str | Path = _DEFAULTS.model,
    phone_set: PhoneSet = "arpabet",
    refine_edges: bool = True,
) -> Aligned:
    """Find when each written word of `text` is spoken.

    `samples` is one channel of int16, or of floats from -1 to 1. `text` is one sentence, or a list of them in
    spoken order, where each may be a `(text, start, end)` with rough times in seconds. `language` is a
    code such as `de` or `pt-BR`. `lexicon` is a file of pronunciations for the gmm aligner, and `model` a hub
    name or a folder for the ctc aligner. Only the gmm aligner gives phones: English ones are in the
    `phone_set`, and other languages' in IPA. Without `refine_edges` it does not load its edge network, which
    was fitted on non-commercial data.

        for word in how2.align(samples, "Preheat the oven to 350°F.").words:
            print(word.text, word.start, word.end)

    A word that is not found has None for its times. Raises How2Error for input that cannot be aligned.
    """
    if phone_set not in get_args(PhoneSet):
        raise How2Error(f"The `phone_set` is {' or '.join(get_args(PhoneSet))}, not {phone_set!r}.")
    sentences = [_sentence(each) for each in ([text] if isinstance(text, str) else text)]
    options = AlignerOptions(
        aligner=aligner.lower(),
        language=language.lower(),
        model=str(model),
        lexicon=str(lexicon) if lexicon else None,
        refine_edges=refine_edges,
    )
    # A lexicon may be edited between calls, so an aligner that has one is not kept.
    load = load_aligner if lexicon else _kept_aligner
    loaded = load(options)
    aligned = loaded.align([_recording(np.asarray(samples), sample_rate)], sentences)
    for sentence in aligned.sentences if loaded.english else ():
        sentence.words = in_phone_set(sentence.words, phone_set)
    return aligned


def _recording(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the samples as 16 kHz int16."""
    if samples.ndim not in (1, 2) or samples.size not in samples.shape:
        raise How2Error(f"Alignment needs one channel of samples, not an array of shape {samples.shape}.")
    if sample_rate not in _SAMPLE_RATES:
        raise How2Error(
            f"The sample rate must be a whole number of Hz from 1,000 to 768,000, not {sample_rate!r}."
        )
    signal = samples.ravel()
    if signal.dtype.kind == "f" and np.abs(signal).max(initial=0) <= _MAX_FLOAT_AMPLITUDE:
        signal = signal.astype(np.float32) * 2**15
    elif signal.dtype != np.int16:
        raise How2Error(
            f"Samples must be int16, or floats from -1 to 1. These {signal.dtype} samples are neither."
        )
    if sample_rate != SAMPLE_RATE:
        from scipy.signal import resample_poly

        signal = resample_poly(signal.astype(np.float32), SAMPLE_RATE, int(sample_rate))
    return signal.round().clip(-(2**15), 2**15 - 1).astype(np.int16)


def _sentence(sentence: str | tuple[str, float, float]) -> Sentence:
    with suppress(TypeError, ValueError):
        if isinstance(sentence, str):
            return Sentence(id="", video_id="", text=sentence)
        text, start, end = sentence
        if isinstance(text, str):
            return Sentence(id="", video_id="", text=text, start=float(start), end=float(end))
    raise How2Error(f"A sentence is a string, or (text, start, end) with times in seconds, not {sentence!r}.")
