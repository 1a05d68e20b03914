"""Align with the GMM-HMM: anchor the text, then adapt the model and search passage by passage."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE, find_anchors
from how2.processing.alignment.base import TrimmedAudio, WordAligner
from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.gmm import first_pass
from how2.processing.alignment.gmm.adaptation import adapt
from how2.processing.alignment.gmm.boundaries import Network, fitted_network, refine, word_frames
from how2.processing.alignment.gmm.frontend import FRAME_RATE, read_cepstra
from how2.processing.alignment.gmm.graph import Graph, build_graph
from how2.processing.alignment.gmm.model import STATES, AcousticModel
from how2.processing.alignment.gmm.search import GARBAGE_SENONE, BestPath, Search
from how2.processing.alignment.lexicon import SILENCE
from how2.processing.alignment.result import AlignerOptions, TimedWord
from how2.processing.alignment.tokens import Token, readable_tokens
from how2.processing.alignment.windows import Passage, plan_passages
from how2.records import Sentence

# A word's fit is how many nats a frame it does better than the free phone loop: about 2 if it is spoken
# clearly, and below 0 if it is forced onto other speech.
_LOG_ODDS_PER_NAT = 2.0
_WORST_FIT, _BEST_FIT = -2.0, 2.5
_WORTH_ANOTHER_SEARCH = 1.4


class GmmAligner(WordAligner):
    """The default aligner. Cross-validation gives it another `network` for the word edges."""

    def __init__(self, options: AlignerOptions, network: Network | None = None) -> None:
        super().__init__(options)
        self._model = AcousticModel()
        self._pronouncer = Pronouncer(Path(options.lexicon) if options.lexicon else None)
        self._network = network or fitted_network()

    def time_words(
        self, audio: TrimmedAudio, sentences: Sequence[Sentence]
    ) -> tuple[list[Token], dict[int, TimedWord]]:
        """Return the tokens, and the times of those that lie on the best paths."""
        cepstra, tokens, paths = self.decode(audio, sentences)
        return tokens, dict(word for path in paths for word in self._words(path, cepstra))

    def decode(
        self, audio: TrimmedAudio, sentences: Sequence[Sentence]
    ) -> tuple[np.ndarray, list[Token], Iterator[BestPath]]:
        """Return the cepstra, the tokens that can be read out, and each passage's best path."""
        mixtures = self._model.mixtures
        cepstra = read_cepstra(audio, mixtures.centre(SILENCE * STATES + 1))
        tokens, lattices = readable_tokens(sentences, self._pronouncer.lattice)
        spellings = [first_pass.spelling(lattice) for lattice in lattices]
        steps = len(cepstra) // first_pass.STEP
        anchors = find_anchors(partial(first_pass.gains, mixtures, cepstra), steps, spellings)
        passages = plan_passages(sentences, tokens, anchors, audio.start, steps / STEP_RATE)
        labels = first_pass.senones(anchors, steps)

        def search(passage: Passage) -> BestPath:
            members = passage.tokens
            graph = build_graph([tokens[each] for each in members], [lattices[each] for each in members])
            found = self._search(graph, passage, cepstra, labels)
            return found._replace(tokens=np.append(members, -1)[found.tokens])

        return cepstra, tokens, map(search, passages)

    def _search(self, graph: Graph, passage: Passage, cepstra: np.ndarray, labels: np.ndarray) -> BestPath:
        """Return the best path with the model adapted to the anchors, whose senones are the `labels`."""
        earliest, latest = (np.round(each * STEP_RATE).astype(int) * first_pass.STEP for each in passage[1:])
        first, end = earliest[0] // first_pass.STEP, latest[-1] // first_pass.STEP
        features, anchored = first_pass.features(cepstra, first, end), labels[first:end]
        search = Search(self._model, graph, earliest, latest)
        path = search.run(adapt(self._model.mixtures, features, anchored), cepstra)
        found = np.where(path.tokens >= 0, path.senones, -1)[:: first_pass.STEP]
        # In heavy noise few words are anchored, and the model has more to learn from the search itself.
        if np.sum(found >= 0) > _WORTH_ANOTHER_SEARCH * np.sum(anchored >= 0):
            path = search.run(adapt(self._model.mixtures, features, found), cepstra)
        return path

    def _words(self, path: BestPath, cepstra: np.ndarray) -> Iterable[tuple[int, TimedWord]]:
        tokens, firsts, ends = word_frames(path)
        edges, places = np.unique([firsts, ends], return_inverse=True)
        times = (path.start + refine(self._network, path, cepstra, edges)) / FRAME_RATE
        fits = np.append(0, path.fit.cumsum(dtype=np.float64))
        fit = ((fits[ends] - fits[firsts]) / (ends - firsts)).clip(_WORST_FIT, _BEST_FIT)
        untranscribed = np.diff(np.cumsum(path.senones == GARBAGE_SENONE)[firsts], prepend=0) / FRAME_RATE
        columns = np.vstack([times[places.reshape(2, -1)], _LOG_ODDS_PER_NAT * fit, untranscribed])
        return zip(tokens.tolist(), map(TimedWord._make, columns.T.tolist()), strict=True)
