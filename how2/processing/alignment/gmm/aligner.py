"""Word times and their evidence, from what the decoder took each frame for."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from how2.processing.alignment.gmm.boundaries import Network, fitted_network, refine, word_frames
from how2.processing.alignment.gmm.cepstra import FRAME_RATE
from how2.processing.alignment.gmm.decoder import Decoder
from how2.processing.alignment.gmm.search import GARBAGE_SENONE, Trace
from how2.processing.alignment.outcome import conclude
from how2.processing.alignment.result import Aligned, AlignerOptions, Heard
from how2.processing.alignment.unpadded import Unpadded
from how2.records import Sentence

# A word's fit is how many nats a frame it does better than free phones: about 2 if it is spoken clearly, and
# below 0 if it is forced onto other speech.
_LOG_ODDS_PER_NAT = 2.0
_WORST_FIT, _BEST_FIT = -2.0, 2.5


class GmmAligner:
    def __init__(self, config: AlignerOptions, network: Network | None = None) -> None:
        """Cross-validation gives its own `network` for the word edges."""
        self._decoder = Decoder(Path(config.lexicon) if config.lexicon else None)
        self._network = network or fitted_network()
        self._padding = config.padding

    def align(self, audio: Iterable[np.ndarray], sentences: Sequence[Sentence]) -> Aligned:
        sound = Unpadded(audio)
        cepstra, tokens, traces = self._decoder.decode(sound, sentences)
        heard = {token: word for trace in traces for token, word in self._words(trace, cepstra)}
        return conclude(sentences, tokens, heard, sound, self._padding)

    def _words(self, trace: Trace, cepstra: np.ndarray) -> Iterable[tuple[int, Heard]]:
        tokens, firsts, ends = word_frames(trace)
        edges, places = np.unique([firsts, ends], return_inverse=True)
        times = (trace.start + refine(self._network, trace, cepstra, edges)) / FRAME_RATE
        fits = np.append(0, trace.fit.cumsum(dtype=np.float64))
        fit = ((fits[ends] - fits[firsts]) / (ends - firsts)).clip(_WORST_FIT, _BEST_FIT)
        unscripted = np.diff(np.cumsum(trace.senones == GARBAGE_SENONE)[firsts], prepend=0) / FRAME_RATE
        columns = np.vstack([times[places.reshape(2, -1)], _LOG_ODDS_PER_NAT * fit, unscripted])
        return zip(tokens.tolist(), map(Heard._make, columns.T.tolist()), strict=True)
