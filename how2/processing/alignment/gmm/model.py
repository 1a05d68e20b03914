"""Load the acoustic model: its tied states (senones), their mixtures and their transitions."""

import gzip
from pathlib import Path

import numpy as np

from how2.processing.alignment.gmm.mixtures import GAUSSIANS, NUM_CEPS, STREAMS, Mixtures
from how2.processing.alignment.phones import NEAREST_ENGLISH, PHONES

# Emitting states in a phone's HMM.
STATES = 3
NOISE = PHONES.index("+NSN+")
# A phone's place in its word, as the model numbers them: FIRST + LAST is a word of one phone.
INSIDE, FIRST, LAST = 0, 1, 2

# CMU Sphinx's model as pocketsphinx 5.1.1 ships it, with its licence.
_FOLDER = Path(__file__).with_name("en-us")
_GAUSSIANS_IN_FILE = 128


def _read(name: str) -> bytes:
    return gzip.decompress((_FOLDER / f"{name}.gz").read_bytes())


def _tail(name: str, dtype: str, shape: tuple[int, ...], checksum: int = 4) -> np.ndarray:
    """Return the array that a model file holds after its header."""
    data = _read(name)
    count = int(np.prod(shape))
    offset = len(data) - checksum - count * np.dtype(dtype).itemsize
    return np.frombuffer(data, dtype, count, offset).reshape(shape)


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
    # An unseen triphone backs off to another place in the word, or else to the context-independent phone.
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
        means = merged[..., :NUM_CEPS].copy()
        variances = np.maximum(merged[..., NUM_CEPS:] - means**2, 1)
    merged_weights = np.empty((len(phones), STREAMS, GAUSSIANS), np.float32)
    for phone, senones in enumerate(by_phone):
        merged_weights[senones] = (members[phone] @ own_weights[phone]).transpose(2, 0, 1)
    return Mixtures(means, variances, merged_weights, phones)


class AcousticModel:
    """CMU Sphinx's US English model, in which a foreign phone is its nearest English one.

    Senones 0, 1 and 2 are the first phone's context-independent states, and so on for the other phones.
    """

    def __init__(self) -> None:
        self._triphones = _read_triphones("mdef")
        phones = np.empty(self._triphones.max() + 1, np.int64)
        phones[self._triphones] = np.arange(len(PHONES)).reshape(-1, 1, 1, 1)
        shape = (len(PHONES), STREAMS, _GAUSSIANS_IN_FILE, NUM_CEPS)
        levels = _tail("sendump", "u1", (STREAMS, _GAUSSIANS_IN_FILE, len(phones)), checksum=0)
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

    def senones(self, triphones: np.ndarray) -> np.ndarray:
        """Return triphones x STATES, for rows of a place in the word, a phone, and those before and after."""
        phones = np.take(NEAREST_ENGLISH, triphones[:, 1:].T)
        return self._triphones[triphones[:, 0], *phones].astype(np.int64)
