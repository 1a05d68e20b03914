"""Find the sentences that the first search leaves in doubt, and make better models for a second one.

Those models have learnt the recording's accent, and know the noise at each point. A model that is adapted to
a sentence's own frames comes to confirm any text. So the recording's blocks are dealt into folds, and each
block is scored by a model that was adapted to the speech in the other folds alone.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.gmm import first_pass
from how2.processing.alignment.gmm.adaptation import adapt, adapt_to_recording, add_noise
from how2.processing.alignment.gmm.frontend import FRAME_RATE
from how2.processing.alignment.gmm.mixtures import Mixtures
from how2.processing.alignment.gmm.model import STATES
from how2.processing.alignment.gmm.search import BLOCK, BestPath
from how2.processing.alignment.windows import Passage

_FOLDS = 3
_BLOCK_STEPS = BLOCK // first_pass.STEP
# A sentence's mean fit, in nats a frame. Below these it is unclear, in doubt, lost, and no teacher.
_CLEAR, _SURE, _FOUND, _LIKELY = 1.8, 0.8, 0.0, -0.5
# It is also lost with a smaller share of its words, or with a gap of more frames between two of them.
_FOUND_SHARE, _LONGEST_GAP = 0.75, 150
# In steps: the least speech that a model can learn from, and the pauses that show a block's noise.
_LEAST_SPEECH, _NOISE_STEPS = 50, 75
# Noise that is this far below the speech in the first cepstral term, about 30 dB, masks none of it.
_FAINT_NOISE = 35.0
# A lost sentence's voice is sought in its loudest frames, within this many seconds of its likely place.
_MARGIN, _LOUD_SHARE = 0.5, 0.4
# The recording's usual voice counts for this many of those frames.
_PRIOR_FRAMES = 15


class SecondPass:
    """What the first search found in a whole recording. `owners` gives each token's sentence."""

    def __init__(
        self, mixtures: Mixtures, cepstra: np.ndarray, paths: Sequence[BestPath], owners: np.ndarray
    ) -> None:
        self._mixtures, self._cepstra, self._owners = mixtures, cepstra, owners
        count = len(cepstra) // first_pass.STEP * first_pass.STEP
        tokens, senones, fits = np.full(count, -1), np.full(count, -1), np.zeros(count)
        for path in paths:
            own = slice(path.start, path.start + len(path.tokens))
            tokens[own], senones[own], fits[own] = path.tokens, path.senones, path.fit
        frames = np.flatnonzero(tokens >= 0)
        sentences, is_found = owners[tokens[frames]], np.isin(np.arange(len(owners)), tokens)
        size = owners.max(initial=-1) + 1
        fit, share = _means(fits[frames], sentences, size), _means(is_found, owners, size)
        is_lost = (fit < _FOUND) | (share < _FOUND_SHARE)
        is_lost[sentences[1:][(np.diff(frames) > _LONGEST_GAP) & (np.diff(sentences) == 0)]] = True
        self._lost = np.unique(owners[is_lost[owners]])
        # For each token, whether to search for it again.
        self.doubtful = (is_lost | (fit < _SURE))[owners] | ~is_found
        self._is_clear = np.append(~self.doubtful & (fit >= _CLEAR)[owners], False)[tokens]
        likely, taught = frames[fit[sentences] >= _LIKELY], np.full(count, -1)
        taught[likely] = senones[likely]
        self._senones, self._is_pause = taught[:: first_pass.STEP], tokens[:: first_pass.STEP] < 0
        self._folds = np.arange(len(self._senones)) // _BLOCK_STEPS % _FOLDS

    @property
    def can_learn(self) -> bool:
        """Whether enough speech was found to adapt a model to."""
        return bool(np.count_nonzero(self._senones >= 0) >= _LEAST_SPEECH)

    def normalise_lost(self, times: np.ndarray) -> None:
        """Normalise in place the cepstra's mean around each lost sentence, given each token's likely time.

        The first mean spans many seconds, and so does not suit a new voice or one amid loud music.
        """
        speech = self._speech()
        usual = speech[speech[:, 0] >= np.median(speech[:, 0])].mean(axis=0)
        for first, end in np.searchsorted(self._owners, np.add.outer(self._lost, [0, 1])):
            start, stop = (
                round(FRAME_RATE * each) for each in (times[first] - _MARGIN, times[end - 1] + _MARGIN)
            )
            frames = np.arange(max(start, 0), min(stop, len(self._is_clear)))
            frames = frames[~self._is_clear[frames]]
            loud = frames[
                np.argsort(-self._cepstra[frames, 0], kind="stable")[: round(_LOUD_SHARE * len(frames))]
            ]
            self._cepstra[frames] -= (self._cepstra[loud] - usual).sum(axis=0) / (len(loud) + _PRIOR_FRAMES)

    def around_doubt(self, passage: Passage, path: BestPath) -> Passage:
        """Return the part of a passage that holds its doubtful sentences, and a sure one at either end."""
        sentences = np.unique(self._owners[passage.tokens], return_inverse=True)[1]
        first, last = sentences[self.doubtful[passage.tokens]][[0, -1]]
        own = (first - 1 <= sentences) & (sentences <= last + 1)
        # It takes all the room that the other sentences leave on the first path.
        before, after = (
            path.start + np.flatnonzero(np.isin(path.tokens, passage.tokens[others]))
            for others in (sentences < first - 1, sentences > last + 1)
        )
        floor = (before.max(initial=path.start - 1) + 1) // first_pass.STEP / STEP_RATE
        ceiling = math.ceil(after.min(initial=path.start + len(path.tokens)) / first_pass.STEP) / STEP_RATE
        return Passage(passage.tokens[own], *(each[own].clip(floor, ceiling) for each in passage[1:]))

    def models(self, path: BestPath) -> Callable[[int], Mixtures]:
        """Return what gives each block's model, for the passage that has this first path."""
        first, end = path.start // first_pass.STEP, (path.start + len(path.tokens)) // first_pass.STEP
        features = first_pass.features(self._cepstra, first, end)
        senones, is_pause, folds = (each[first:end] for each in (self._senones, self._is_pause, self._folds))
        adapted = [
            adapt(model, features[..., used], senones[used])
            for fold, model in enumerate(self._of_recording)
            for used in [is_pause | ((senones >= 0) & (folds != fold))]
        ]
        pauses = np.flatnonzero(is_pause)

        def of_block(block: int) -> Mixtures:
            model, start = adapted[block % _FOLDS], block * _BLOCK_STEPS - first
            if len(pauses) < _NOISE_STEPS:
                return model
            nearest = pauses[np.argsort(abs(pauses - start - _BLOCK_STEPS / 2), kind="stable")[:_NOISE_STEPS]]
            noise = features[..., nearest]
            if np.median(noise[0, 0]) < self._speech_level - _FAINT_NOISE:
                return model
            own = features[..., max(start, 0) : start + _BLOCK_STEPS].copy()
            # The sound alone chooses between the two, whatever the text.
            return max(model, add_noise(model, noise), key=lambda each: _likelihood(each, own))

        return of_block

    def merged(self, first: BestPath, second: BestPath) -> BestPath:
        """Return a passage's first path with the second one put in its place, as far as that reaches.

        A clear sentence that no other has moved into stays as it was. The first model was adapted to that
        very sentence, and so places its edges better.
        """
        before = second.start - first.start
        margins = before, len(first.tokens) - before - len(second.tokens)
        keeps = np.pad(np.zeros(len(second.tokens), bool), margins, constant_values=True)
        second = BestPath(first.start, *(np.pad(each, margins, constant_values=-1) for each in second[1:]))
        owners = np.append(self._owners, -1)[np.stack([first.tokens, second.tokens])]
        for sentence in np.unique(owners[0, self._is_clear[first.start :][: len(keeps)]]):
            start, last = np.flatnonzero((owners == sentence).any(axis=0))[[0, -1]]
            keeps[start : last + 1] |= np.isin(owners[:, start : last + 1], [sentence, -1]).all()
        merged = {
            name: np.where(keeps, getattr(first, name), getattr(second, name)) for name in first._fields[1:]
        }
        # Where the paths meet, the count of states must again be a whole number of phones.
        steps, meet = np.diff(merged["progress"], prepend=0), np.diff(keeps, prepend=keeps[0])
        steps[meet] = (steps[meet] - 1) % STATES + 1
        return BestPath(first.start, **merged | {"progress": steps.cumsum()})

    def _speech(self) -> np.ndarray:
        return self._cepstra[np.flatnonzero(self._senones >= 0) * first_pass.STEP]

    @cached_property
    def _speech_level(self) -> float:
        return float(np.median(self._speech()[:, 0]))

    @cached_property
    def _of_recording(self) -> list[Mixtures]:
        return [
            adapt_to_recording(
                self._mixtures, self._cepstra, np.where(self._folds == fold, -1, self._senones)
            )
            for fold in range(_FOLDS)
        ]


def _means(values: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(groups, values, size) / np.bincount(groups, minlength=size).clip(1)


def _likelihood(mixtures: Mixtures, features: np.ndarray) -> float:
    """Return the frames' log likelihood, each under the state of any phone that fits it best."""
    return float(mixtures.score(features, np.arange(len(mixtures.means) * STATES)).max(axis=0).sum())
