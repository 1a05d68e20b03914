"""Force one sentence onto a window of emissions that may hold other speech too."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torchaudio.functional import forced_align

from how2.processing.alignment.ctc.spelling import Spelling

# The columns of the emissions. Letters follow.
BLANK, ANYTHING, SPACE, FIRST_LETTER = range(4)

# Nats a step: for a blank inside a word, and for a pause and for untranscribed speech between two words.
_BLANK_COST, _PAUSE_COST, _UNTRANSCRIBED_COST = 0.3, 0.1, 3.0
# The wildcard is free, so a reading has to be paid for what it explains.
_LETTER_CREDIT = 1.0


class ForcedWord(NamedTuple):
    """One written word: its steps, and the mean probability of its letters."""

    start: int
    end: int
    probability: float


def force(
    emissions: np.ndarray, spellings: Sequence[Spelling], columns: Mapping[str, int]
) -> list[ForcedWord | None]:
    """Return each word's place, or None. The audio chooses among the readings, one slot at a time."""
    # The wildcard on either side of the sentence needs a step of its own.
    table = np.pad(emissions, ((1, 1), (0, 0)), constant_values=-1e4)
    table[[0, -1], ANYTHING] = 0
    between = np.maximum(table[:, BLANK] - _PAUSE_COST, table[:, ANYTHING] - _UNTRANSCRIBED_COST)
    table[:, SPACE] = np.maximum(table[:, SPACE], between)
    table[:, BLANK] -= _BLANK_COST
    chosen = [[slot[0] for slot in spelling] for spelling in spellings]
    best = _attempt(table, chosen, columns)
    for spelling, own in zip(spellings, chosen, strict=True):
        for index, slot in enumerate(spelling):
            for reading in slot[1:]:
                kept, own[index] = own[index], reading
                if (attempt := _attempt(table, chosen, columns))[0] > best[0]:
                    best = attempt
                else:
                    own[index] = kept
    return best[1]


def _attempt(
    table: np.ndarray, readings: Sequence[Sequence[str]], columns: Mapping[str, int]
) -> tuple[float, list[ForcedWord | None]]:
    targets, bounds = [ANYTHING], []
    for slots in readings:
        letters = [columns.get(letter, SPACE) for letter in " ".join(filter(None, slots))]
        targets += [SPACE] if letters and len(targets) > 1 else []
        bounds.append(slice(len(targets), len(targets) + len(letters)))
        targets += letters
    targets.append(ANYTHING)
    # A doubled letter needs a blank in between.
    if len(targets) + sum(a == b for a, b in pairwise(targets)) > len(table):
        return -np.inf, [None] * len(readings)
    found = forced_align(torch.from_numpy(table)[None], torch.tensor([targets]), blank=BLANK)
    labels, scores = (each[0].numpy() for each in found)
    changes = np.diff(labels, prepend=BLANK, append=BLANK) != 0
    starts, lasts = (np.flatnonzero(side & (labels != BLANK)) for side in (changes[:-1], changes[1:]))
    peaks = np.exp(np.maximum.reduceat(np.where(labels != BLANK, scores, -np.inf), starts))
    is_letter = labels[starts] >= FIRST_LETTER
    words = [
        ForcedWord(int(starts[own][0]) - 1, int(lasts[own][-1]), float(peaks[own][is_letter[own]].mean()))
        if is_letter[own].any()
        else None
        for own in bounds
    ]
    return float(scores.sum()) + _LETTER_CREDIT * len(targets), words
