"""Guess pronunciations and stress with the two networks that scripts/train_g2p.py trains on CMUdict.

The grapheme-to-phoneme network reads a word from left to right and gives each letter a sound: no phone, one
or two. The other gives each vowel its stress, from the phones and vowels around it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from how2.processing.alignment.phones import NEAREST_ENGLISH, PHONES, VOWELS, Pronunciation, labelled

WEIGHTS = Path(__file__).with_name("g2p.npz")
STRESS_WEIGHTS = Path(__file__).with_name("stress.npz")
LETTERS = " 'abcdefghijklmnopqrstuvwxyz"
# The network sees this many letters on either side.
CONTEXT_LETTERS = 5
# It also sees the sounds that it chose for this many letters before.
HISTORY = 3
LETTER_INPUTS = (2 * CONTEXT_LETTERS + 1) * len(LETTERS)
# The stress network sees this many phones and vowels on either side, and this many phones at the word's end.
_STRESS_CONTEXT = 4
STRESS_INPUTS = (5 * _STRESS_CONTEXT + 2) * len(PHONES)

_BEAM_SIZE = 4
_MAX_GUESSES = 3
# A guess this many nats less likely than the best is not worth offering.
_MAX_NATS_BELOW_BEST = 2.5


def letter_ids(word: str) -> np.ndarray:
    """Return each letter's place in LETTERS."""
    return np.array([LETTERS.index(letter) for letter in word])


def letter_inputs(word: str) -> np.ndarray:
    """Return the embedding rows of the letters around each letter, as letters x window."""
    padding, width = " " * CONTEXT_LETTERS, 2 * CONTEXT_LETTERS + 1
    return sliding_window_view(letter_ids(padding + word + padding), width) + np.arange(width) * len(LETTERS)


def history_inputs(histories: np.ndarray, sounds: int) -> np.ndarray:
    """Return the embedding rows of the sounds chosen before, as histories x HISTORY."""
    return LETTER_INPUTS + histories + np.arange(HISTORY) * sounds


def stress_inputs(phones: Pronunciation) -> np.ndarray:
    """Return the embedding rows of what surrounds each vowel of a word that has one, as vowels x inputs."""
    english, margin = [NEAREST_ENGLISH[phone] for phone in phones], [0] * _STRESS_CONTEXT
    places = [place for place, phone in enumerate(english) if phone in VOWELS]
    padded, vowels = margin + english + margin, margin + [english[place] for place in places] + margin
    width, ending = 2 * _STRESS_CONTEXT + 1, (margin + english)[-_STRESS_CONTEXT:]
    rows = np.array([padded[place:][:width] + vowels[n:][:width] + ending for n, place in enumerate(places)])
    return rows + np.arange(rows.shape[1]) * len(PHONES)


@cache
def _network(weights: Path) -> dict[str, np.ndarray]:
    with np.load(weights) as arrays:
        return {
            name: array if name == "sounds" else array.astype(np.float32) for name, array in arrays.items()
        }


def _log_probabilities(network: dict[str, np.ndarray], embedded: np.ndarray) -> np.ndarray:
    """Return rows x classes, given each row's sum of embeddings."""
    layer = np.maximum(embedded, 0) @ network["hidden"] + network["hidden_bias"]
    logits = np.maximum(layer, 0) @ network["output"] + network["output_bias"]
    logits -= logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def with_stress(phones: Pronunciation) -> Pronunciation:
    """Return the phones with guessed stress marks, of which exactly one is primary if there is a vowel."""
    if VOWELS.isdisjoint(phones):
        return phones
    network = _network(STRESS_WEIGHTS)
    scores = _log_probabilities(network, network["embedding"][stress_inputs(phones)].sum(axis=1))
    marks = np.where(scores[:, 2] > scores[:, 0], "2", "0")
    marks[np.argmax(scores[:, 1] - scores[:, ::2].max(axis=1))] = "1"
    stresses = iter(marks.tolist())
    return tuple(labelled(int(phone), next(stresses)) if phone in VOWELS else phone for phone in phones)


def guess_pronunciations(word: str) -> list[Pronunciation]:
    """Return the likeliest pronunciations of a word spelled with LETTERS, best first, without stress."""
    network = _network(WEIGHTS)
    embedding, sounds = network["embedding"], network["sounds"]
    beam, scores = np.zeros((1, HISTORY), np.int64), np.zeros(1)
    for letters in embedding[letter_inputs(word)].sum(axis=1):
        layer = letters + embedding[history_inputs(beam[:, -HISTORY:], len(sounds))].sum(axis=1)
        totals = (scores[:, None] + _log_probabilities(network, layer)).ravel()
        best = np.argsort(-totals, kind="stable")[:_BEAM_SIZE]
        beam, scores = np.column_stack([beam[best // len(sounds)], best % len(sounds)]), totals[best]
    likely = beam[scores > scores[0] - _MAX_NATS_BELOW_BEST, HISTORY:]
    guesses = (tuple(map(labelled, filter(None, sounds[labels].ravel().tolist()))) for labels in likely)
    return [guess for guess in dict.fromkeys(guesses) if guess][:_MAX_GUESSES]
