"""Find anchors in a CTC model's posteriors, then force-align each sentence within its own window."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import compress, groupby, pairwise

import numpy as np

from how2.processing.alignment.aligners import TrimmedAudio, WordAligner, widen
from how2.processing.alignment.anchors import STEP_RATE, find_anchors
from how2.processing.alignment.ctc.model import CtcModel
from how2.processing.alignment.ctc.search import ANYTHING, BLANK, FIRST_LETTER, SPACE, force
from how2.processing.alignment.ctc.spelling import Speller, Spelling
from how2.processing.alignment.result import AlignerOptions, ScoredWord, TimedTokens
from how2.processing.alignment.tokens import Token, with_neighbours
from how2.processing.alignment.untranscribed import with_untranscribed
from how2.processing.alignment.windows import Passage, Windows
from how2.records import Sentence

# Thresholds on the mean posterior of letters, which is about 1 for clear speech and 0.2 by chance.
_EVEN_ODDS_POSTERIOR = 0.55
_MIN_SENTENCE_POSTERIOR = 0.35
_MIN_WORD_POSTERIOR = 0.1
_LOG_ODDS_PER_POSTERIOR = 10.0
# Shorter words are misrecognised too often to be dropped for a low posterior.
_SHORT_WORD_STEPS = 6
# Letters that are further apart than this have a pause between them.
_MAX_LETTER_STEPS = 10
# In the anchor search, a letter earns this many nats times its posterior.
_LETTER_BONUS = 3.0
# The floor on its log posterior there.
_MIN_LOG_POSTERIOR = -4.0
# CTC emits a letter in the middle of its sound, so a word reaches this far beyond its letters.
_LEAD_SECONDS = 0.05
_TAIL_SECONDS = 0.04


class CtcAligner(WordAligner):
    """An aligner for any Hugging Face CTC model that emits letters."""

    def __init__(self, options: AlignerOptions) -> None:
        super().__init__(options)
        self._model = CtcModel(options.model, options.device, options.threads)
        self._speller = Speller(self._model.letters, options.language)

    def time_words(self, audio: TrimmedAudio, sentences: list[Sentence], tokens: list[Token]) -> TimedTokens:
        """Return the tokens, and the times of those whose letters are likely enough."""
        spellings = [self._speller.spell(*words) for words in with_neighbours([each.text for each in tokens])]
        tokens, spellings = list(compress(tokens, spellings)), list(filter(None, spellings))
        letters = sorted({letter for each in spellings for slot in each for letter in "".join(slot)} - {" "})
        columns = {letter: column for column, letter in enumerate(letters, FIRST_LETTER)}
        outputs = [self._model.space, *(self._model.letters[each] for each in letters)]
        emissions = self._model.emissions(audio, outputs)
        duration = len(emissions) / STEP_RATE
        likeliest = ["".join(slot[0] for slot in each) or max(each[0]) for each in spellings]
        units = [[columns[letter] for letter in word if letter != " "] for word in likeliest]
        anchors = find_anchors(partial(_anchor_scores, emissions), len(emissions), units)
        passages = Windows(sentences, tokens, anchors, audio.start, duration).passages()
        words = list(zip(tokens, spellings, strict=True))
        timed = dict(word for each in passages for word in _force_passage(emissions, each, words, columns))
        return dict.fromkeys(tokens) | with_untranscribed(_widened(timed, duration), _is_speech(emissions))


def _anchor_scores(emissions: np.ndarray, start: int, end: int) -> np.ndarray:
    """Return steps x letters of scores in nats. A letter may last through the blanks and spaces after it."""
    posteriors = np.exp(emissions[start:end])
    lasting = posteriors + posteriors[:, [BLANK]] + posteriors[:, [SPACE]]
    return np.log(lasting.clip(np.exp(_MIN_LOG_POSTERIOR), 1), dtype=np.float32) + _LETTER_BONUS * posteriors


def _force_passage(
    emissions: np.ndarray, passage: Passage, words: list[tuple[Token, Spelling]], columns: Mapping[str, int]
) -> Iterator[tuple[Token, ScoredWord]]:
    floor = 0
    for _, group in groupby(zip(*passage, strict=True), lambda member: words[member[0]][0].sentence):
        numbers, earliest, latest = zip(*group, strict=True)
        start = max(floor, round(earliest[0] * STEP_RATE))
        window = emissions[start : round(latest[-1] * STEP_RATE)]
        own = dict(words[number] for number in numbers)
        # An empty reading lets an optional word go unsaid.
        spellings = [[["", *slot] if token.optional else slot for slot in own[token]] for token in own]
        forced = zip(own, force(window, spellings, columns), strict=True)
        found = {token: word for token, word in forced if word}
        if not found or np.mean([word.probability for word in found.values()]) < _MIN_SENTENCE_POSTERIOR:
            continue
        for token, (first, end, probability) in found.items():
            if probability >= _MIN_WORD_POSTERIOR or (end - first < _SHORT_WORD_STEPS and not token.optional):
                log_odds = _LOG_ODDS_PER_POSTERIOR * (probability - _EVEN_ODDS_POSTERIOR)
                yield token, ScoredWord((start + first) / STEP_RATE, (start + end) / STEP_RATE, log_odds)
                floor = start + end


def _is_speech(emissions: np.ndarray) -> np.ndarray:
    """Return for each step whether the model emits a letter there, or close before and after it."""
    letters = np.flatnonzero(emissions[:, ANYTHING] > emissions[:, [BLANK, SPACE]].max(axis=1))
    is_speech = np.zeros(len(emissions), bool)
    for letter, following in pairwise(letters):
        is_speech[letter : following if following - letter <= _MAX_LETTER_STEPS else letter + 1] = True
    return is_speech


def _widened(timed: Mapping[Token, ScoredWord], duration: float) -> dict[Token, ScoredWord]:
    """Return the words with their margins."""
    times = np.array([word[:2] for word in timed.values()]).reshape(-1, 2).T
    edges = zip(
        timed.items(), *widen(times, (0, duration), _LEAD_SECONDS, _TAIL_SECONDS).tolist(), strict=True
    )
    return {token: word._replace(start=start, end=end) for (token, word), start, end in edges}
