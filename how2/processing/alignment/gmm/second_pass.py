"""Choose the sentences that the first Viterbi search aligned badly, and adapt the model to realign them.

The model is adapted to the whole recording (MLLR and MAP), then to the passage (MLLR), and then to the noise
near each block of frames (vector Taylor series). A model that is adapted to a sentence's own frames confirms
any text, so adaptation is cross-validated: each block is scored by a model adapted to the other folds alone.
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
from how2.processing.alignment.gmm.network import FRAMES_PER_STEP
from how2.processing.alignment.gmm.search import BLOCK_FRAMES, BestPath
from how2.processing.alignment.windows import Passage

_FOLDS = 3
_BLOCK_STEPS = BLOCK_FRAMES // FRAMES_PER_STEP
# Thresholds on a sentence's log-likelihood ratio against the phone loop, in nats per frame.
_KEEP_FIRST_PASS_ABOVE = 1.8
_REALIGN_BELOW = 0.4
_RENORMALISE_BELOW = 0.0
_USE_FOR_ADAPTATION_ABOVE = -0.5
# A sentence is also renormalised and realigned if less than this share of its words was found,
_MIN_FOUND_WORD_SHARE = 0.75
# or if two of its words are further apart than this.
_MAX_WORD_GAP_FRAMES = 150
# With less aligned speech than this, adaptation does harm, so there is no second pass.
_MIN_ADAPTATION_STEPS = 400
# A block's noise is estimated from this many of the nearest steps between words.
_NOISE_STEPS = 75
# Noise whose C0 is this far below the speech's, about 30 dB, is not compensated.
_NEGLIGIBLE_NOISE_BELOW_C0 = 35.0
# A sentence's cepstral mean is estimated within this margin of its expected time,
_CMN_MARGIN_SECONDS = 0.5
# from this share of the frames there with the highest C0.
_CMN_LOUDEST_SHARE = 0.4
# The recording's mean is a prior on it, with the weight of this many frames.
_CMN_PRIOR_FRAMES = 15


class SecondPass:
    """Prepares the second search from the first one's paths. `owners` gives each token's sentence."""

    def __init__(
        self, mixtures: Mixtures, cepstra: np.ndarray, paths: Sequence[BestPath], owners: np.ndarray
    ) -> None:
        self._mixtures, self._cepstra, self._owners = mixtures, cepstra, owners
        count = len(cepstra) // FRAMES_PER_STEP * FRAMES_PER_STEP
        tokens, senones, llrs = np.full(count, -1), np.full(count, -1), np.zeros(count)
        for path in paths:
            own = slice(path.start, path.start + len(path.tokens))
            tokens[own], senones[own], llrs[own] = path.tokens, path.senones, path.llr
        frames = np.flatnonzero(tokens >= 0)
        sentences, is_found = owners[tokens[frames]], np.isin(np.arange(len(owners)), tokens)
        size = owners.max(initial=-1) + 1
        llr, share = _means(llrs[frames], sentences, size), _means(is_found, owners, size)
        renormalise = (llr < _RENORMALISE_BELOW) | (share < _MIN_FOUND_WORD_SHARE)
        after_gap = (np.diff(frames) > _MAX_WORD_GAP_FRAMES) & (np.diff(sentences) == 0)
        renormalise[sentences[1:][after_gap]] = True
        self._to_renormalise = np.unique(owners[renormalise[owners]])
        # For each token, whether to search for it again.
        self.to_realign = (renormalise | (llr < _REALIGN_BELOW))[owners] | ~is_found
        keeps = ~self.to_realign & (llr >= _KEEP_FIRST_PASS_ABOVE)[owners]
        self._keeps_first_pass = np.append(keeps, False)[tokens]
        usable, labels = frames[llr[sentences] >= _USE_FOR_ADAPTATION_ABOVE], np.full(count, -1)
        labels[usable] = senones[usable]
        self._senones, self._is_pause = labels[::FRAMES_PER_STEP], tokens[::FRAMES_PER_STEP] < 0
        self._folds = np.arange(len(self._senones)) // _BLOCK_STEPS % _FOLDS
        self.can_adapt = np.count_nonzero(self._senones >= 0) >= _MIN_ADAPTATION_STEPS

    def renormalise(self, times: np.ndarray) -> None:
        """Redo cepstral mean normalisation (CMN) in place around the worst sentences.

        `times` is each token's expected time in seconds. The front end's mean spans many seconds, and so does
        not suit a new voice or one amid loud music.
        """
        speech = self._speech_cepstra()
        usual = speech[speech[:, 0] >= np.median(speech[:, 0])].mean(axis=0)
        for first, end in np.searchsorted(self._owners, np.add.outer(self._to_renormalise, [0, 1])):
            start = round(FRAME_RATE * (times[first] - _CMN_MARGIN_SECONDS))
            stop = round(FRAME_RATE * (times[end - 1] + _CMN_MARGIN_SECONDS))
            frames = np.arange(max(start, 0), min(stop, len(self._keeps_first_pass)))
            frames = frames[~self._keeps_first_pass[frames]]
            by_c0 = np.argsort(-self._cepstra[frames, 0], kind="stable")
            loud = self._cepstra[frames[by_c0[: round(_CMN_LOUDEST_SHARE * len(frames))]]]
            self._cepstra[frames] -= (loud - usual).sum(axis=0) / (len(loud) + _CMN_PRIOR_FRAMES)

    def part_to_realign(self, passage: Passage, path: BestPath) -> Passage:
        """Return the part of a passage that holds its sentences to realign, and one more at either end."""
        sentences = np.unique(self._owners[passage.tokens], return_inverse=True)[1]
        first, last = sentences[self.to_realign[passage.tokens]][[0, -1]]
        own = (first - 1 <= sentences) & (sentences <= last + 1)
        # It takes all the room that the other sentences leave on the first path.
        before, after = (
            path.start + np.flatnonzero(np.isin(path.tokens, passage.tokens[others]))
            for others in (sentences < first - 1, sentences > last + 1)
        )
        floor = (before.max(initial=path.start - 1) + 1) // FRAMES_PER_STEP / STEP_RATE
        ceiling = math.ceil(after.min(initial=path.start + len(path.tokens)) / FRAMES_PER_STEP) / STEP_RATE
        return Passage(passage.tokens[own], *(each[own].clip(floor, ceiling) for each in passage[1:]))

    def models(self, path: BestPath) -> Callable[[int], Mixtures]:
        """Return a function from a block's index to its adapted Gaussians, for the passage of this path."""
        first, end = path.start // FRAMES_PER_STEP, (path.start + len(path.tokens)) // FRAMES_PER_STEP
        features = first_pass.features(self._cepstra, first, end)
        senones, is_pause, folds = (each[first:end] for each in (self._senones, self._is_pause, self._folds))
        adapted = [
            adapt(model, features[..., used], senones[used])
            for fold, model in enumerate(self._recording_models)
            for used in [is_pause | ((senones >= 0) & (folds != fold))]
        ]
        pauses = np.flatnonzero(is_pause)

        def of_block(block: int) -> Mixtures:
            model, start = adapted[block % _FOLDS], block * _BLOCK_STEPS - first
            if len(pauses) < _NOISE_STEPS:
                return model
            nearest = pauses[np.argsort(abs(pauses - start - _BLOCK_STEPS / 2), kind="stable")[:_NOISE_STEPS]]
            noise = features[..., nearest]
            if np.median(noise[0, 0]) < self._speech_c0 - _NEGLIGIBLE_NOISE_BELOW_C0:
                return model
            own = features[..., max(start, 0) : start + _BLOCK_STEPS].copy()
            # Noise is compensated only if that raises the likelihood, which is taken without the text.
            return max(model, add_noise(model, noise), key=lambda each: _log_likelihood(each, own))

        return of_block

    def merged(self, first: BestPath, second: BestPath) -> BestPath:
        """Return a passage's first path with the second one put in its place, as far as that reaches.

        A sentence with a high log-likelihood ratio keeps its first alignment, unless another has moved into
        its frames. The first model was adapted to that very sentence, and so places its edges better.
        """
        before = second.start - first.start
        margins = before, len(first.tokens) - before - len(second.tokens)
        keeps = np.pad(np.zeros(len(second.tokens), bool), margins, constant_values=True)
        second = BestPath(first.start, *(np.pad(each, margins, constant_values=-1) for each in second[1:]))
        owners = np.append(self._owners, -1)[np.stack([first.tokens, second.tokens])]
        for sentence in np.unique(owners[0, self._keeps_first_pass[first.start :][: len(keeps)]]):
            start, last = np.flatnonzero((owners == sentence).any(axis=0))[[0, -1]]
            keeps[start : last + 1] |= np.isin(owners[:, start : last + 1], [sentence, -1]).all()
        merged = {
            name: np.where(keeps, getattr(first, name), getattr(second, name)) for name in first._fields[1:]
        }
        # Where the paths meet, the count of states must again be a whole number of phones.
        steps, meet = np.diff(merged["progress"], prepend=0), np.diff(keeps, prepend=keeps[0])
        steps[meet] = (steps[meet] - 1) % STATES + 1
        return BestPath(first.start, **merged | {"progress": steps.cumsum()})

    def _speech_cepstra(self) -> np.ndarray:
        return self._cepstra[np.flatnonzero(self._senones >= 0) * FRAMES_PER_STEP]

    @cached_property
    def _speech_c0(self) -> float:
        return float(np.median(self._speech_cepstra()[:, 0]))

    @cached_property
    def _recording_models(self) -> list[Mixtures]:
        return [
            adapt_to_recording(
                self._mixtures, self._cepstra, np.where(self._folds == fold, -1, self._senones)
            )
            for fold in range(_FOLDS)
        ]


def _means(values: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(groups, values, size) / np.bincount(groups, minlength=size).clip(1)


def _log_likelihood(mixtures: Mixtures, features: np.ndarray) -> float:
    """Return the frames' log-likelihood, each under its likeliest context-independent senone."""
    return float(mixtures.score(features, np.arange(len(mixtures.means) * STATES)).max(axis=0).sum())
