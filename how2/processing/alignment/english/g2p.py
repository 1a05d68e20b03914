"""Guess pronunciations with the grapheme-to-phoneme network that scripts/train_g2p.py trains.

It reads a word from left to right and gives each letter a sound: no phone, one or two.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from how2.processing.alignment.phones import Pronunciation

WEIGHTS = Path(__file__).with_name("g2p.npz")
LETTERS = " 'abcdefghijklmnopqrstuvwxyz"
# The network sees this many letters on either side, and the sounds of this many letters before.
REACH = 5
HISTORY = 3
LETTER_INPUTS = (2 * REACH + 1) * len(LETTERS)

_BEAM = 4
_GUESSES = 3
# A guess this many nats less likely than the best is not worth offering.
_MARGIN = 2.5


def letter_ids(word: str) -> np.ndarray:
    """Return each letter's place in LETTERS."""
    return np.array([LETTERS.index(letter) for letter in word])


def letter_inputs(word: str) -> np.ndarray:
    """Return the embedding rows of the letters around each letter, as letters x (2 * REACH + 1)."""
    windows = sliding_window_view(letter_ids(" " * REACH + word + " " * REACH), 2 * REACH + 1)
    return windows + np.arange(2 * REACH + 1) * len(LETTERS)


def history_inputs(histories: np.ndarray, sounds: int) -> np.ndarray:
    """Return the embedding rows of the sounds chosen before, as histories x HISTORY."""
    return LETTER_INPUTS + histories + np.arange(HISTORY) * sounds


@cache
def _network() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as arrays:
        return {
            name: array if name == "sounds" else array.astype(np.float32) for name, array in arrays.items()
        }


def guess_pronunciations(word: str) -> list[Pronunciation]:
    """Return the likeliest pronunciations of a word spelled with LETTERS, best first."""
    network = _network()
    embedding, sounds = network["embedding"], network["sounds"]
    beam, scores = np.zeros((1, HISTORY), np.int64), np.zeros(1)
    for letters in embedding[letter_inputs(word)].sum(axis=1):
        layer = letters + embedding[history_inputs(beam[:, -HISTORY:], len(sounds))].sum(axis=1)
        layer = np.maximum(layer, 0) @ network["hidden"] + network["hidden_bias"]
        logits = np.maximum(layer, 0) @ network["output"] + network["output_bias"]
        logits -= logits.max(axis=1, keepdims=True)
        totals = (scores[:, None] + logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))).ravel()
        best = np.argsort(-totals, kind="stable")[:_BEAM]
        beam, scores = np.column_stack([beam[best // len(sounds)], best % len(sounds)]), totals[best]
    likely = beam[scores > scores[0] - _MARGIN, HISTORY:]
    guesses = (tuple(phone for phone in sounds[labels].ravel().tolist() if phone) for labels in likely)
    return [guess for guess in dict.fromkeys(guesses) if guess][:_GUESSES]
