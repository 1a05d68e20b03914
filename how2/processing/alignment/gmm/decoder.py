"""From samples and text to what each frame is: anchor the text, then search it passage by passage."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE, find_anchors
from how2.processing.alignment.english.lexicon import SILENCE
from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.gmm import sketch
from how2.processing.alignment.gmm.adaptation import adapt
from how2.processing.alignment.gmm.graph import Graph, build_graph
from how2.processing.alignment.gmm.model import STATES, AcousticModel
from how2.processing.alignment.gmm.normalise import read_cepstra
from how2.processing.alignment.gmm.search import Search, Trace
from how2.processing.alignment.script import Token, readable_tokens
from how2.processing.alignment.unpadded import Unpadded
from how2.processing.alignment.windows import Passage, plan_passages
from how2.records import Sentence

_WORTH_ANOTHER_SEARCH = 1.4


class Decoding(NamedTuple):
    cepstra: np.ndarray
    # Those that can be read out.
    tokens: list[Token]
    traces: Iterator[Trace]


class Decoder:
    def __init__(self, lexicon: Path | None = None) -> None:
        self._model = AcousticModel()
        self._pronouncer = Pronouncer(lexicon)

    def decode(self, audio: Unpadded, sentences: Sequence[Sentence]) -> Decoding:
        mixtures = self._model.mixtures
        cepstra = read_cepstra(audio, mixtures.centre(SILENCE * STATES + 1))
        tokens, lattices = readable_tokens(sentences, self._pronouncer.lattice)
        spellings = [sketch.spelling(lattice) for lattice in lattices]
        steps = len(cepstra) // sketch.STEP
        anchors = find_anchors(partial(sketch.gains, mixtures, cepstra), steps, spellings)
        passages = plan_passages(sentences, tokens, anchors, audio.start, steps / STEP_RATE)
        labels = sketch.senones(anchors, steps)

        def trace(passage: Passage) -> Trace:
            members = passage.tokens
            graph = build_graph([tokens[each] for each in members], [lattices[each] for each in members])
            found = self._search(graph, passage, cepstra, labels)
            return found._replace(tokens=np.append(members, -1)[found.tokens])

        return Decoding(cepstra, tokens, map(trace, passages))

    def _search(self, graph: Graph, passage: Passage, cepstra: np.ndarray, labels: np.ndarray) -> Trace:
        """With the model adapted to the anchors, whose senones are the `labels`."""
        earliest, latest = (np.round(each * STEP_RATE).astype(int) * sketch.STEP for each in passage[1:])
        first, end = earliest[0] // sketch.STEP, latest[-1] // sketch.STEP
        features, anchored = sketch.features(cepstra, first, end), labels[first:end]
        search = Search(self._model, graph, earliest, latest)
        trace = search.run(adapt(self._model.mixtures, features, anchored), cepstra)
        found = np.where(trace.tokens >= 0, trace.senones, -1)[:: sketch.STEP]
        # In heavy noise few words are anchored, and the model has more to learn from the search itself.
        if np.sum(found >= 0) > _WORTH_ANOTHER_SEARCH * np.sum(anchored >= 0):
            trace = search.run(adapt(self._model.mixtures, features, found), cepstra)
        return trace
