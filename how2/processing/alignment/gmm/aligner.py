"""Align with the GMM-HMM: anchor the text, then adapt the model and search passage by passage."""

from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE
from how2.processing.alignment.base import TrimmedAudio, WordAligner
from how2.processing.alignment.english.casual import with_casual_forms
from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.gmm import first_pass
from how2.processing.alignment.gmm.adaptation import adapt, adapt_to_language
from how2.processing.alignment.gmm.boundaries import Network, fitted_network, refine, word_frames
from how2.processing.alignment.gmm.frontend import FRAME_RATE, read_cepstra
from how2.processing.alignment.gmm.graph import build_graph
from how2.processing.alignment.gmm.mixtures import Mixtures
from how2.processing.alignment.gmm.model import STATES, AcousticModel
from how2.processing.alignment.gmm.search import GARBAGE_SENONE, BestPath, Search, Tuning
from how2.processing.alignment.gmm.second_pass import SecondPass
from how2.processing.alignment.lexicon import Lattice
from how2.processing.alignment.multilingual.pronouncer import EspeakPronouncer
from how2.processing.alignment.phones import SILENCE
from how2.processing.alignment.result import AlignerOptions, TimedWord
from how2.processing.alignment.tokens import Token
from how2.processing.alignment.windows import SLACK, Passage, plan_passages, token_windows, widened
from how2.records import Sentence

# A word's fit is how many nats a frame it does better than the free phone loop: about 2 if it is spoken
# clearly, and below 0 if it is forced onto other speech.
_LOG_ODDS_PER_NAT = 2.0
_ENGLISH = Tuning(allowance=0, stray_word_cost=0.3, run_cost=38, worst_fit=-2, best_fit=2.5, slack=SLACK)
# In another language the model is only roughly right, so right words fit less well and anchors are less sure.
# The allowance makes up for that, and the lower limits keep a few lucky words from carrying a wrong sentence.
# Quiet words are easily missed, so it takes more to drop a run.
_FOREIGN = Tuning(allowance=1.2, stray_word_cost=0.7, run_cost=120, worst_fit=-3, best_fit=1.5, slack=1.5)
_WORTH_ANOTHER_SEARCH = 1.4
# Music can pass for a word that is drawn out: beyond this many frames a phone, and this many more.
_LONGEST_PHONE, _FINAL_LENGTHENING, _DRAWN_OUT_COST = 15, 25, 3.0


class GmmAligner(WordAligner):
    """The default aligner. Benchmarks give it another `network` for word edges, or another `pronouncer`."""

    def __init__(
        self,
        options: AlignerOptions,
        network: Network | None = None,
        pronouncer: EspeakPronouncer | None = None,
    ) -> None:
        super().__init__(options)
        self._model = AcousticModel()
        self._network = network or fitted_network()
        lexicon = Path(options.lexicon) if options.lexicon else None
        self._foreign = pronouncer is not None or not self.english
        self._tuning = _FOREIGN if self._foreign else _ENGLISH
        self._pronouncer = pronouncer or (
            EspeakPronouncer(options.language, lexicon) if self._foreign else Pronouncer(lexicon)
        )
        self.split = self._pronouncer.split

    def time_words(
        self, audio: TrimmedAudio, sentences: Sequence[Sentence], tokens: list[Token]
    ) -> tuple[list[Token], dict[int, TimedWord]]:
        """Return the tokens that count, and the times of those that lie on the best paths."""
        cepstra, tokens, paths = self.decode(audio, sentences, tokens)
        return tokens, dict(word for path in paths for word in self._words(path, cepstra))

    def decode(
        self, audio: TrimmedAudio, sentences: Sequence[Sentence], tokens: Sequence[Token]
    ) -> tuple[np.ndarray, list[Token], list[BestPath]]:
        """Return the cepstra, the tokens that count for the score, and each passage's best path."""
        counted, numbers, lattices = self._pronounce(tokens)
        tokens, model = [counted[number] for number in numbers], self._model
        silence = model.mixtures.centre(SILENCE * STATES + 1)
        if self._foreign:
            cepstra = read_cepstra(audio, silence, model.mixtures.spread())
            model, anchors = adapt_to_language(model, cepstra, lattices)
        else:
            cepstra = read_cepstra(audio, silence)
            anchors = first_pass.anchors(model, cepstra, lattices)
        steps = len(cepstra) // first_pass.STEP
        extent = audio.start, steps / STEP_RATE, self._tuning.slack
        passages = list(plan_passages(sentences, tokens, anchors, *extent))
        labels = first_pass.senones(anchors, steps)
        paths = [
            _first_search(self._search(model, each, tokens, lattices), model.mixtures, cepstra, labels)
            for each in passages
        ]
        paths = [_renumbered(path, passage.tokens) for path, passage in zip(paths, passages, strict=True)]
        second = SecondPass(model.mixtures, cepstra, paths, np.array([each.sentence for each in tokens], int))
        # In another language, the model has already been adapted to the recording.
        if second.doubtful.any() and second.can_learn and not self._foreign:
            sure = [anchor for anchor in anchors if not second.doubtful[anchor.token]]
            earliest, likeliest, latest = token_windows(sentences, tokens, sure, *extent)
            second.normalise_lost(likeliest)
            lattices = list(map(with_casual_forms, tokens, lattices))
            for number, passage in enumerate(passages):
                if second.doubtful[passage.tokens].any():
                    part = second.around_doubt(widened(passage, earliest, latest), paths[number])
                    search = self._search(model, part, tokens, lattices)
                    path = _renumbered(search.run(second.models(paths[number]), cepstra), part.tokens)
                    paths[number] = second.merged(paths[number], path)
        return cepstra, counted, [_renumbered(path, numbers) for path in paths]

    def _pronounce(self, tokens: Sequence[Token]) -> tuple[list[Token], np.ndarray, list[Lattice]]:
        """Return the tokens that count, the numbers of those among them that can be read, and their lattices.

        In English, a word that cannot be read is a stray sign. Elsewhere it is speech that cannot be checked.
        """
        lattices = self._pronouncer.lattices(tokens)
        readable = {token.sentence for token in compress(tokens, lattices)}
        counts = [
            bool(lattice) or (self._foreign and token.sentence in readable)
            for token, lattice in zip(tokens, lattices, strict=True)
        ]
        numbers = np.flatnonzero([*map(bool, compress(lattices, counts))])
        return list(compress(tokens, counts)), numbers, list(filter(None, lattices))

    def _search(
        self, model: AcousticModel, passage: Passage, tokens: Sequence[Token], lattices: Sequence[Lattice]
    ) -> Search:
        graph = build_graph(
            [tokens[each] for each in passage.tokens],
            [lattices[each] for each in passage.tokens],
            self._tuning.run_cost,
        )
        earliest, latest = (np.round(each * STEP_RATE).astype(int) * first_pass.STEP for each in passage[1:])
        return Search(model, graph, earliest, latest, self._tuning)

    def _words(self, path: BestPath, cepstra: np.ndarray) -> Iterable[tuple[int, TimedWord]]:
        tokens, firsts, ends = word_frames(path)
        edges, places = np.unique([firsts, ends], return_inverse=True)
        times = (path.start + refine(self._network, path, cepstra, edges)) / FRAME_RATE
        fits = np.append(0, path.fit.cumsum(dtype=np.float64))
        phones = (path.progress[ends - 1] - path.progress[firsts]) // STATES + 1
        drawn_out = np.log((ends - firsts) / (_LONGEST_PHONE * phones + _FINAL_LENGTHENING)).clip(0)
        fit = (fits[ends] - fits[firsts]) / (ends - firsts) - _DRAWN_OUT_COST * drawn_out
        fit = fit.clip(self._tuning.worst_fit, self._tuning.best_fit)
        untranscribed = np.diff(np.cumsum(path.senones == GARBAGE_SENONE)[firsts], prepend=0) / FRAME_RATE
        columns = np.vstack([times[places.reshape(2, -1)], _LOG_ODDS_PER_NAT * fit, untranscribed])
        return zip(tokens.tolist(), map(TimedWord._make, columns.T.tolist()), strict=True)


def _first_search(search: Search, mixtures: Mixtures, cepstra: np.ndarray, labels: np.ndarray) -> BestPath:
    """Return the best path with the model adapted to the anchors, whose senones are the `labels`."""
    first, end = search.start // first_pass.STEP, search.end // first_pass.STEP
    features, anchored = first_pass.features(cepstra, first, end), labels[first:end]

    def run(senones: np.ndarray) -> BestPath:
        adapted = adapt(mixtures, features, senones)
        return search.run(lambda block: adapted, cepstra)

    path = run(anchored)
    found = np.where(path.tokens >= 0, path.senones, -1)[:: first_pass.STEP]
    # In heavy noise few words are anchored, and the model has more to learn from the search itself.
    return run(found) if np.sum(found >= 0) > _WORTH_ANOTHER_SEARCH * np.sum(anchored >= 0) else path


def _renumbered(path: BestPath, numbers: np.ndarray) -> BestPath:
    return path._replace(tokens=np.append(numbers, -1)[path.tokens])
