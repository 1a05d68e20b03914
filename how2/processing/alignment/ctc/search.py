"""Force-align one sentence within a window of CTC log posteriors that may hold other speech too."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torchaudio.functional import forced_align

from how2.processing.alignment.ctc.spelling import Spelling

# The columns of the emissions. ANYTHING is a wildcard: the likeliest output of each step.
BLANK, ANYTHING, SPACE, FIRST_LETTER = range(4)

# Costs in nats per step.
_BLANK_IN_WORD_COST = 0.3
_PAUSE_COST = 0.1
_UNTRANSCRIBED_COST = 3.0
# Nats for each letter of a reading. The wildcard costs nothing, so the shortest reading would otherwise win.
_LETTER_BONUS = 1.0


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
    table[:, BLANK] -= _BLANK_IN_WORD_COST
    chosen = [[slot[0] for slot in spelling] for spelling in spellings]
    best = _viterbi(table, chosen, columns)
    for spelling, own in zip(spellings, chosen, strict=True):
        for index, slot in enumerate(spelling):
            for reading in slot[1:]:
                kept, own[index] = own[index], reading
                if (attempt := _viterbi(table, chosen, columns))[0] > best[0]:
                    best = attempt
                else:
                    own[index] = kept
    return best[1]


def _viterbi(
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
    return float(scores.sum()) + _LETTER_BONUS * len(targets), words
