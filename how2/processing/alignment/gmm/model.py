"""Load the acoustic model: its tied states (senones), their mixtures and their transitions."""

import gzip
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from how2.processing.alignment.gmm.mixtures import GAUSSIANS, STREAMS, TERMS, Mixtures
from how2.processing.alignment.phones import ENGLISH_NEIGHBOURS, NEAREST_ENGLISH, PHONES

STATES = 3
NOISE = PHONES.index("+NSN+")
# A phone's place in its word, as the model numbers them: FIRST + LAST is a word of one phone.
INSIDE, FIRST, LAST = 0, 1, 2

# CMU Sphinx's model as pocketsphinx 5.1.1 ships it, with its licence.
_FOLDER = Path(__file__).with_name("en-us")
_CODEBOOK = 128


def _read(name: str) -> bytes:
    return gzip.decompress((_FOLDER / f"{name}.gz").read_bytes())


def _tail(name: str, dtype: str, shape: tuple[int, ...], checksum: int = 4) -> np.ndarray:
    """Return the array that a model file holds after its header."""
    data = _read(name)
    count = int(np.prod(shape))
    return np.frombuffer(data, dtype, count, len(data) - checksum - count * np.dtype(dtype).itemsize).reshape(
        shape
    )


def _read_triphones(name: str) -> np.ndarray:
    """Return the senones by place in the word, phone, phone before, phone after and state."""
    data = _read(name)
    header = 12 + int.from_bytes(data[8:12], "little")
    phones, count, _, _, _, _, sequences, *_ = np.frombuffer(data, "<i4", 10, header).tolist()
    senones_at = len(data) - sequences * STATES * 2
    senones = np.frombuffer(data, "<i2", offset=senones_at).reshape(sequences, STATES)
    row = np.dtype([("sequence", "<i4"), ("transitions", "<i4"), ("key", "u1", 4)])
    rows = np.frombuffer(data, row, count, senones_at - 4 - count * row.itemsize)[phones:]
    place, phone, before, after = rows["key"].T
    table = np.empty((4, phones, phones, phones, STATES), np.int16)
    # A triphone that was not trained stands in from another place in the word, or else has no context.
    table[:] = np.arange(phones * STATES).reshape(phones, 1, 1, STATES)
    for other in (INSIDE, FIRST, LAST, FIRST + LAST):
        chosen = place == other
        table[:, phone[chosen], before[chosen], after[chosen]] = senones[rows["sequence"][chosen]]
    table[place, phone, before, after] = senones[rows["sequence"]]
    return table


def _merge_codebooks(
    means: np.ndarray, variances: np.ndarray, weights: np.ndarray, phones: np.ndarray
) -> Mixtures:
    """Shrink each codebook to GAUSSIANS by k-means: a quarter of the work, and word edges are no worse.

    The weights come as stream x Gaussian x senone.
    """
    by_phone = [np.flatnonzero(phones == phone) for phone in range(len(means))]
    own_weights = [weights.take(senones, axis=2) for senones in by_phone]
    mass = np.array([each.mean(axis=-1) for each in own_weights])
    moments = np.concatenate([means, variances + means**2], axis=-1)
    heaviest = np.argsort(-mass, axis=-1, kind="stable")[..., :GAUSSIANS, None]
    means, variances = (np.take_along_axis(each, heaviest, axis=2) for each in (means, variances))
    for _ in range(4):
        terms = np.concatenate([-2 * means / variances, 1 / variances], axis=-1)
        distances = moments @ terms.swapaxes(-1, -2)
        distances += (np.log(variances) + means**2 / variances).sum(axis=-1)[:, :, None]
        members = (distances.argmin(axis=-1)[:, :, None] == np.arange(GAUSSIANS)[:, None]).astype(np.float32)
        shares = members * mass[:, :, None]
        merged = shares @ moments / np.maximum(shares.sum(axis=-1, keepdims=True), 1e-20)
        means = merged[..., :TERMS].copy()
        variances = np.maximum(merged[..., TERMS:] - means**2, 1)
    merged_weights = np.empty((len(phones), STREAMS, GAUSSIANS), np.float32)
    for phone, senones in enumerate(by_phone):
        merged_weights[senones] = (members[phone] @ own_weights[phone]).transpose(2, 0, 1)
    return Mixtures(means, variances, merged_weights, phones)


class AcousticModel:
    """CMU Sphinx's US English model, to which foreign phones can be added.

    Senones 0, 1 and 2 are the first phone's states out of any context, and so on for the other phones.
    """

    def __init__(self) -> None:
        self._triphones = _read_triphones("mdef")
        phones = np.empty(self._triphones.max() + 1, np.int64)
        phones[self._triphones] = np.arange(len(PHONES)).reshape(-1, 1, 1, 1)
        shape = (len(PHONES), STREAMS, _CODEBOOK, TERMS)
        levels = _tail("sendump", "u1", (STREAMS, _CODEBOOK, len(phones)), checksum=0)
        self.mixtures = _merge_codebooks(
            _tail("means", "<f4", shape),
            # A few Gaussians collapsed in training onto digital silence.
            np.maximum(_tail("variances", "<f4", shape), 1),
            (1.0001 ** (-1024.0 * np.arange(256))).astype(np.float32)[levels],
            phones,
        )
        counts = _tail("transition_matrices", "<f4", (len(PHONES), STATES, STATES + 1))
        stay = np.diagonal(counts, axis1=1, axis2=2) / counts.sum(axis=2)
        # Phone x state x (stay, leave).
        self.transitions = np.log(np.stack([stay, 1 - stay], axis=-1)).astype(np.float32)
        plain = self.mixtures.weights[: len(PHONES) * STATES].reshape(len(PHONES), STATES, STREAMS, -1)
        shares = (plain.sum(axis=1) / plain.sum(axis=(1, 3))[..., None])[..., None]
        # Each phone's mean features, as phone x stream x term.
        self._centres = (shares * self.mixtures.means).sum(axis=2)
        # For each phone's number, the place of its HMM in this model.
        self.hmms = np.array(NEAREST_ENGLISH)
        # For each HMM, its own senone in place of each of the English ones.
        self._own_senones = np.tile(np.arange(len(phones)), (len(PHONES), 1))

    def senones(self, triphones: np.ndarray) -> np.ndarray:
        """Return triphones x STATES, for rows of a place in the word, a phone, and those before and after."""
        english = self._triphones[triphones[:, 0], *np.take(NEAREST_ENGLISH, triphones[:, 1:].T)]
        return self._own_senones[self.hmms[triphones[:, 1], None], english]

    def with_phones(self, foreign: Sequence[int]) -> "AcousticModel":
        """Return the model with an HMM for each foreign phone, made from those of its English neighbours."""
        old, model = self.mixtures, copy(self)
        sources = np.array([*range(len(PHONES)), *(NEAREST_ENGLISH[phone] for phone in foreign)])
        hmms, senones = np.nonzero(sources[:, None] == old.phones)
        plain_first = np.argsort(senones >= len(PHONES) * STATES, kind="stable")
        hmms, senones = hmms[plain_first], senones[plain_first]
        means, centres = old.means[sources], self._centres
        for hmm, phone in enumerate(foreign, len(PHONES)):
            neighbours = centres[ENGLISH_NEIGHBOURS[phone]]
            means[hmm] += (neighbours.mean(axis=0) - neighbours[0])[:, None]
        model.mixtures = Mixtures(means, old.variances[sources], old.weights[senones], hmms)
        model.transitions = self.transitions[sources]
        model.hmms = self.hmms.copy()
        model.hmms[list(foreign)] = range(len(PHONES), len(sources))
        model._own_senones = np.zeros((len(sources), len(old.phones)), np.int64)
        model._own_senones[hmms, senones] = range(len(senones))
        return model
