"""Anchor the text among the emitted letters, then force each sentence onto its own window."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import compress, groupby

import numpy as np

from how2.processing.alignment.anchors import STEP_RATE, find_anchors
from how2.processing.alignment.base import TrimmedAudio, WordAligner
from how2.processing.alignment.ctc.model import CtcModel
from how2.processing.alignment.ctc.search import ANYTHING, BLANK, FIRST_LETTER, SPACE, force
from how2.processing.alignment.ctc.spelling import Speller, Spelling
from how2.processing.alignment.result import AlignerOptions, TimedWord
from how2.processing.alignment.tokens import Token, with_neighbours
from how2.processing.alignment.windows import Passage, plan_passages
from how2.records import Sentence

# The mean probability of a word's letters: about 1 if it is spoken clearly, and 0.2 by chance.
_EVEN_ODDS = 0.55
_LOG_ODDS_PER_PROBABILITY = 10.0
_LEAST_FOR_A_SENTENCE = 0.35
_LEAST_FOR_A_WORD = 0.1
# Shorter words are misrecognised too often to be dropped for it.
_DOUBTFUL_STEPS = 6
# Letters that are further apart than this have a pause between them.
_LETTER_STEPS = 5
# For anchors, in nats: a letter that is emitted, and the most that a wrong one costs.
_LETTER_GAIN, _LETTER_LOSS = 3.0, -4.0
# In seconds. A model names a letter in the middle of its sound, so words reach beyond their letters.
_LEAD, _TAIL = 0.05, 0.04


class CtcAligner(WordAligner):
    """An aligner for any Hugging Face CTC model that emits letters."""

    def __init__(self, options: AlignerOptions) -> None:
        super().__init__(options)
        self._model = CtcModel(options.model, options.device, options.threads)
        self._speller = Speller(self._model.letters, options.language)

    def time_words(
        self, audio: TrimmedAudio, sentences: Sequence[Sentence], tokens: list[Token]
    ) -> tuple[list[Token], dict[int, TimedWord]]:
        """Return the tokens, and the times of those whose letters are likely enough."""
        spellings = [self._speller.spell(*words) for words in with_neighbours([each.text for each in tokens])]
        tokens, spellings = list(compress(tokens, spellings)), list(filter(None, spellings))
        letters = sorted({letter for each in spellings for slot in each for letter in "".join(slot)} - {" "})
        columns = {letter: column for column, letter in enumerate(letters, FIRST_LETTER)}
        emissions = self._model.emissions(
            audio, [self._model.space, *(self._model.letters[each] for each in letters)]
        )
        duration = len(emissions) / STEP_RATE
        likeliest = ["".join(slot[0] for slot in each) or max(each[0]) for each in spellings]
        units = [[columns[letter] for letter in word if letter != " "] for word in likeliest]
        anchors = find_anchors(partial(_gains, emissions), len(emissions), units)
        passages = plan_passages(sentences, tokens, anchors, audio.start, duration)
        timed = dict(
            word for each in passages for word in _force_passage(emissions, each, tokens, spellings, columns)
        )
        return tokens, _widened(dict(_with_untranscribed(timed, emissions)), duration)


def _gains(emissions: np.ndarray, start: int, end: int) -> np.ndarray:
    """Return the gains for the anchor search. A letter may last through the blanks and spaces after it."""
    chances = np.exp(emissions[start:end])
    lasting = chances + chances[:, [BLANK]] + chances[:, [SPACE]]
    return np.log(lasting.clip(np.exp(_LETTER_LOSS), 1), dtype=np.float32) + _LETTER_GAIN * chances


def _force_passage(
    emissions: np.ndarray,
    passage: Passage,
    tokens: Sequence[Token],
    spellings: Sequence[Spelling],
    columns: Mapping[str, int],
) -> Iterator[tuple[int, TimedWord]]:
    floor = 0
    for _, group in groupby(zip(*passage, strict=True), lambda member: tokens[member[0]].sentence):
        members, earliest, latest = zip(*group, strict=True)
        start = max(floor, round(earliest[0] * STEP_RATE))
        window = emissions[start : round(latest[-1] * STEP_RATE)]
        forced = zip(
            members,
            force(
                window,
                [
                    _optional(spellings[each]) if tokens[each].optional else spellings[each]
                    for each in members
                ],
                columns,
            ),
            strict=True,
        )
        words = {int(member): word for member, word in forced if word}
        if not words or np.mean([word.probability for word in words.values()]) < _LEAST_FOR_A_SENTENCE:
            continue
        for member, (first, end, probability) in words.items():
            if probability >= _LEAST_FOR_A_WORD or (
                end - first < _DOUBTFUL_STEPS and not tokens[member].optional
            ):
                evidence = _LOG_ODDS_PER_PROBABILITY * (probability - _EVEN_ODDS)
                yield member, TimedWord((start + first) / STEP_RATE, (start + end) / STEP_RATE, evidence)
                floor = start + end


def _with_untranscribed(
    timed: Mapping[int, TimedWord], emissions: np.ndarray
) -> Iterator[tuple[int, TimedWord]]:
    """Yield the words, each with the seconds in which the model emits letters since the word before."""
    is_letter, end = emissions[:, ANYTHING] > emissions[:, [BLANK, SPACE]].max(axis=1), 0
    for token, word in timed.items():
        steps = np.flatnonzero(is_letter[end : round(word.start * STEP_RATE)])
        # One stray letter is no word.
        yield (
            token,
            word._replace(untranscribed=float(np.diff(steps).clip(0, _LETTER_STEPS).sum()) / STEP_RATE),
        )
        end = round(word.end * STEP_RATE)


def _optional(spelling: Spelling) -> Spelling:
    return [["", *slot] for slot in spelling]


def _widened(timed: Mapping[int, TimedWord], duration: float) -> dict[int, TimedWord]:
    """Return the words with their margins. Neighbours that would overlap share the time between them."""
    starts = np.array([*(word.start for word in timed.values()), duration])
    ends = np.array([0, *(word.end for word in timed.values())])
    shares = np.minimum((starts - ends) / (_LEAD + _TAIL), 1)
    new_ends = ends + _TAIL * shares
    new_starts = np.maximum(starts - _LEAD * shares, new_ends)
    return {
        token: word._replace(start=start, end=end)
        for (token, word), start, end in zip(
            timed.items(), new_starts.tolist(), new_ends[1:].tolist(), strict=False
        )
    }
