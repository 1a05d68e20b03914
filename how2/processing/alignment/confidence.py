"""From the evidence for each word to a score for each sentence."""

from collections.abc import Mapping, Sequence

import numpy as np

from how2.processing.alignment.result import Heard
from how2.processing.alignment.script import Token

# Evidence is in log odds.
_MISSING = -6.5
_UNSCRIPTED = -2.0
# It is weighed by letters, since a long word fits less often by chance.
_MOST_LETTERS = 10
_LETTERS_PER_SECOND = 14
# A sentence of a word or two proves little either way, so the words around it have a small say.
_CONTEXT_LETTERS = 4
_CONTEXT_WORDS = 40
# Amid text that is not spoken, a sentence is free to find a place where it fits by chance.
_DOUBT = 0.25


def sentence_scores(tokens: Sequence[Token], heard: Mapping[int, Heard]) -> dict[int, float]:
    """From 0 to 1, for the sentences of which a word was heard."""
    totals = np.zeros((len(tokens), 2))
    last_sentence = None
    for index, token in enumerate(tokens):
        letters = min(len(token.text), _MOST_LETTERS)
        if word := heard.get(index):
            unscripted = _LETTERS_PER_SECOND * word.unscripted if token.sentence == last_sentence else 0
            totals[index] = letters * word.evidence + unscripted * _UNSCRIPTED, letters + unscripted
            last_sentence = token.sentence
        elif not token.aside:
            totals[index] = letters * _MISSING, letters
    sums = np.vstack([[0, 0], totals.cumsum(axis=0)])
    owners = np.array([token.sentence for token in tokens])
    scores = {}
    for sentence in {tokens[index].sentence for index in heard}:
        first, end = np.searchsorted(owners, [sentence, sentence + 1])
        evidence, weight = sums[end] - sums[first]
        nearby, nearby_weight = (
            sums[min(end + _CONTEXT_WORDS, len(tokens))] - sums[max(first - _CONTEXT_WORDS, 0)]
        )
        context = nearby / nearby_weight
        log_odds = (evidence + _CONTEXT_LETTERS * context) / (weight + _CONTEXT_LETTERS) + _DOUBT * min(
            context, 0
        )
        scores[sentence] = float(1 / (1 + np.exp(-log_odds)))
    return scores
