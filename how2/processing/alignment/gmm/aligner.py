"""Align with the GMM-HMM and the phone network: find anchors, then adapt the GMM and search each passage."""

from collections.abc import Iterable
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from how2.processing.alignment.aligners import TrimmedAudio, WordAligner, widen
from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.cue_spans import cue_spans
from how2.processing.alignment.english.casual import with_casual_forms
from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.gmm import first_pass
from how2.processing.alignment.gmm.adaptation import adapt, is_narrowband, narrowband
from how2.processing.alignment.gmm.boundaries import load_network, refine, word_frames
from how2.processing.alignment.gmm.frontend import FRAME_RATE, normalise, read_cepstra
from how2.processing.alignment.gmm.mixtures import Mixtures
from how2.processing.alignment.gmm.model import STATES, AcousticModel
from how2.processing.alignment.gmm.network import FRAMES_PER_STEP, PhoneScores, load_weights
from how2.processing.alignment.gmm.omissions import with_phone_counts
from how2.processing.alignment.gmm.phone_times import PhoneTimer
from how2.processing.alignment.gmm.search import BestPath, Search, Tuning
from how2.processing.alignment.gmm.second_pass import SecondPass
from how2.processing.alignment.lexicon import Lattice
from how2.processing.alignment.multilingual.pronouncer import EspeakPronouncer
from how2.processing.alignment.phones import SILENCE, phone_ids
from how2.processing.alignment.result import AlignerOptions, ScoredWord, TimedTokens
from how2.processing.alignment.tokens import Token
from how2.processing.alignment.untranscribed import with_untranscribed
from how2.processing.alignment.windows import Windows
from how2.processing.text.language import base_language
from how2.records import Sentence

_ENGLISH = Tuning(
    gmm_weight=0.7,
    network_weight=0.8,
    llr_offset=0,
    stray_word_cost=0.15,
    edge_run_cost=45,
    anchor_tolerance=0.3,
)
# In another language the GMM is only roughly right. So it counts for less, and an offset lifts its LLRs.
_FOREIGN = Tuning(
    gmm_weight=0.5,
    network_weight=1.0,
    llr_offset=0.7,
    stray_word_cost=0.3,
    edge_run_cost=60,
    anchor_tolerance=1.0,
)
# In these languages the audio chooses the short vowels, so any text fits better and needs less of a lift.
_UNVOWELLED = dict.fromkeys(["ar", "he"], _FOREIGN._replace(llr_offset=0.3))
# A word's log-likelihood ratio (LLR) is its frames' mean of the network's, and of the GMM's with this weight.
_GMM_SCORE_WEIGHT = 0.5
# Its log odds are linear in that, and limited so that a few words can neither carry nor sink a sentence.
_EVEN_ODDS_LLR = -0.65
_LOG_ODDS_PER_NAT = 2.0
_LOG_ODDS_LIMITS = -4, 4
# Wrong words fit more easily in a telephone's band, so their LLR is lowered by this.
_TELEPHONE_LLR_PENALTY = 0.15
# Adaptation and search are repeated if the search aligns this many times the anchors' steps.
_READAPT_ABOVE_RATIO = 1.4
# Music can pass for a drawn-out word. So a word is penalised if it lasts longer than this for each phone,
_MAX_FRAMES_PER_PHONE = 15
# and this for the lengthening at a phrase's end.
_FINAL_LENGTHENING_FRAMES = 25
# The penalty on its LLR is this times the logarithm of the factor by which it is too long.
_DURATION_PENALTY = 3.0
# A word's fade is this many seconds if it ends in a stop or a fricative, which can be faint or come late,
_OBSTRUENT_FADE_SECONDS = 0.06
_OBSTRUENTS = phone_ids("P T K B D G CH JH F V TH DH S Z SH ZH")
# and up to this many more as the C0 of these steps after it rises from about 30 to 15 dB below the speech.
_NOISE_FADE_SECONDS = 0, 0.1
_NOISE_STEPS = np.arange(5, 18, 3)
_NOISE_C0 = -35, -15
# A telephone hides the faint edges of words at a pause, so their starts and ends move out by these seconds.
_TELEPHONE_MARGINS = 0.012, 0.018


class Decoding(NamedTuple):
    """What the search found in a recording."""

    cepstra: np.ndarray
    network: PhoneScores
    # For each step, whether it has a sound that is not speech.
    is_noise: np.ndarray
    by_telephone: bool
    # The tokens that can be read, with their lattices. The paths number them.
    words: list[tuple[Token, Lattice]]
    paths: list[BestPath]


class GmmAligner(WordAligner):
    """The default aligner. Benchmarks give it another `network` for word edges."""

    def __init__(self, options: AlignerOptions) -> None:
        super().__init__(options)
        self._model, self.network = AcousticModel(), load_network(options.refine_edges)
        self._phone_network = load_weights()
        lexicon = Path(options.lexicon) if options.lexicon else None
        self._foreign = not self.english
        self._tuning = (
            _UNVOWELLED.get(base_language(options.language), _FOREIGN) if self._foreign else _ENGLISH
        )
        self._pronouncer = (
            EspeakPronouncer(options.language, lexicon) if self._foreign else Pronouncer(lexicon)
        )
        self.split = self._pronouncer.split

    def time_words(self, audio: TrimmedAudio, sentences: list[Sentence], tokens: list[Token]) -> TimedTokens:
        """Return the tokens that count, with the times of those that lie on the best paths."""
        decoding = self.decode(audio, sentences, tokens)
        readable, lattices = [token for token, _ in decoding.words], [each for _, each in decoding.words]
        timer = PhoneTimer(readable, lattices, self.network, decoding.cepstra, self._foreign)
        found = dict(word for path in decoding.paths for word in timer.add(path, self._words(path, decoding)))
        found = with_untranscribed(found, decoding.network.is_speech)
        found = with_phone_counts(found, readable, decoding.paths, decoding.network)
        # In English, a word that cannot be read is a stray sign. Elsewhere it is speech that goes unchecked.
        read_sentences = {token.sentence for token in readable}
        counted = [each for each in tokens if each.sentence in read_sentences] if self._foreign else readable
        return dict.fromkeys(counted) | found

    def decode(self, audio: TrimmedAudio, sentences: list[Sentence], tokens: list[Token]) -> Decoding:
        """Return each passage's best path through the tokens that can be read."""
        offered = zip(tokens, self._pronouncer.lattices(tokens), strict=True)
        words = [(token, lattice) for token, lattice in offered if lattice]
        tokens, lattices = [token for token, _ in words], [lattice for _, lattice in words]
        model, tuning = self._model, self._tuning
        cepstra = read_cepstra(audio, floored=self._foreign)
        network = PhoneScores(self._phone_network, cepstra)
        is_speech = np.repeat(network.is_speech, FRAMES_PER_STEP)
        by_telephone = is_narrowband(cepstra, is_speech)
        mixtures = narrowband(model.mixtures) if by_telephone else model.mixtures
        is_silent = normalise(cepstra, is_speech, model.mixtures.mean_cepstrum(SILENCE * STATES + 1))
        spans, anchors = cue_spans(sentences, tokens, first_pass.anchors(network, lattices), audio.start)
        steps = network.steps
        extent = audio.start, steps / STEP_RATE, tuning.anchor_tolerance
        passages = list(Windows(sentences, tokens, anchors, *extent).passages())
        labels = first_pass.senones(anchors, steps)
        # Reduced forms blur the edges of read words, so at first only a call gets them.
        first_words = self._with_casual_forms(words) if by_telephone else words
        searches = (Search(model, tuning, first_words, spans, passage) for passage in passages)
        paths = [_first_search(search, mixtures, cepstra, network, labels) for search in searches]
        second = SecondPass(mixtures, cepstra, paths, np.array([each.sentence for each in tokens], int))
        if second.to_realign.any() and second.can_adapt:
            sure = [anchor for anchor in anchors if not second.to_realign[anchor.token]]
            windows = Windows(sentences, tokens, sure, *extent)
            second.renormalise(windows.likeliest)
            casual = self._with_casual_forms(words)
            for number, (passage, path) in enumerate(zip(passages, paths, strict=True)):
                if second.to_realign[passage.tokens].any():
                    part = second.part_to_realign(windows.widen(passage), path)
                    search = Search(model, tuning, casual, spans, part)
                    paths[number] = second.merged(path, search.run(second.models(path), cepstra, network))
        is_noise = ~network.is_speech & ~is_silent[::FRAMES_PER_STEP][:steps]
        return Decoding(cepstra, network, is_noise, by_telephone, words, paths)

    def _with_casual_forms(self, words: list[tuple[Token, Lattice]]) -> list[tuple[Token, Lattice]]:
        return words if self._foreign else [(token, with_casual_forms(token, each)) for token, each in words]

    def _words(self, path: BestPath, decoding: Decoding) -> Iterable[tuple[int, ScoredWord]]:
        tokens, firsts, ends = word_frames(path)
        edges, places = np.unique([firsts, ends], return_inverse=True)
        frames = path.start + refine(self.network, path, decoding.cepstra, edges)
        times = frames[places.reshape(2, -1)] / FRAME_RATE
        if decoding.by_telephone:
            limits = path.start / FRAME_RATE, (path.start + len(path.tokens)) / FRAME_RATE
            times = widen(times, limits, *_TELEPHONE_MARGINS)
        sums = np.append(0, (path.network_llr + _GMM_SCORE_WEIGHT * path.llr).cumsum(dtype=np.float64))
        phones = (path.progress[ends - 1] - path.progress[firsts]) // STATES + 1
        longest = _MAX_FRAMES_PER_PHONE * phones + _FINAL_LENGTHENING_FRAMES
        drawn_out = np.log((ends - firsts) / longest).clip(0)
        llr = (sums[ends] - sums[firsts]) / (ends - firsts) - _DURATION_PENALTY * drawn_out
        llr -= _TELEPHONE_LLR_PENALTY * decoding.by_telephone
        log_odds = np.clip(_LOG_ODDS_PER_NAT * (llr - _EVEN_ODDS_LLR), *_LOG_ODDS_LIMITS)
        columns = np.vstack([times, log_odds, _fades(path, decoding, ends)])
        return zip(tokens.tolist(), starmap(ScoredWord, columns.T.tolist()), strict=True)


def _fades(path: BestPath, decoding: Decoding, ends: np.ndarray) -> np.ndarray:
    """Return the seconds for which the words that end at these frames of a path may go on unnoticed."""
    steps = np.add.outer((path.start + ends) // FRAMES_PER_STEP, _NOISE_STEPS).clip(
        0, decoding.network.steps - 1
    )
    levels = np.where(decoding.is_noise[steps], decoding.cepstra[steps * FRAMES_PER_STEP, 0], _NOISE_C0[0])
    noise = levels.mean(axis=1)
    is_obstruent = np.isin(path.phones[ends - 1], _OBSTRUENTS)
    return _OBSTRUENT_FADE_SECONDS * is_obstruent + np.interp(noise, _NOISE_C0, _NOISE_FADE_SECONDS)


def _first_search(
    search: Search, mixtures: Mixtures, cepstra: np.ndarray, network: PhoneScores, labels: np.ndarray
) -> BestPath:
    """Return the Viterbi path after MLLR adaptation to the anchors, whose senones are the `labels`."""
    first, end = search.start // FRAMES_PER_STEP, search.end // FRAMES_PER_STEP
    features, anchored = first_pass.features(cepstra, first, end), labels[first:end]

    def run(senones: np.ndarray) -> BestPath:
        # Speech without a senone is left out, or the noise model would learn it.
        used = (senones >= 0) | ~network.is_speech[first:end]
        adapted = adapt(mixtures, features[..., used], senones[used])
        return search.run(lambda block: adapted, cepstra, network)

    path = run(anchored)
    found = np.where(path.tokens >= 0, path.senones, -1)[::FRAMES_PER_STEP]
    # In heavy noise few words are anchored, so the search itself gives more data for adaptation.
    return run(found) if np.sum(found >= 0) > _READAPT_ABOVE_RATIO * np.sum(anchored >= 0) else path
