"""Split the words of subtitle cues into sentences."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from how2.processing.text.cues import Cue
from how2.processing.text.language import keep_language
from how2.processing.text.punctuation import Punctuation
from how2.processing.text.vocabulary import Vocabulary, bare, vocabulary_of
from how2.processing.text.words import CueWord, join_words, spoken_words
from how2.processing.text.writing import COMMAS, is_cased, is_unspaced
from how2.records import Sentence

Words = list[CueWord]

# The longest sentence in How2's val set has 103 words.
MAX_WORDS = 150
MAX_SECONDS = 90.0

# A pause of this length separates unpunctuated phrases.
_PAUSE_SECONDS = 0.5
# A pause of this length separates even single words.
_SILENCE_SECONDS = 1.5
# After a pause of this length, a capital starts a sentence even if the last one lacks its full stop.
_LONG_SILENCE_SECONDS = 4.0
_MIN_PHRASE_WORDS = 3
# Unpunctuated text is cut to about the length of How2's sentences, which average 18 words.
_MAX_PHRASE_WORDS = 25
_MAX_PHRASE_SECONDS = 15.0
# A longer run without a comma is unpunctuated text, even if a full stop ends it.
_MAX_WORDS_WITHOUT_COMMA = 120
# The same limit for a run that lacks its capital or its full stop.
_MAX_WORDS_IN_LOWER_CASE = 60

_COMMAS = tuple(COMMAS)
_UNFINISHED = (*COMMAS, ":", ".", "-")
_BREAKS = (*COMMAS, ":", "：", "-", "—", "…", ".")


def split_sentences(
    cues: Sequence[Cue],
    max_words: int | None = None,
    max_seconds: float | None = None,
    *,
    video_id: str = "",
    language: str = "en",
    duration: float | None = None,
    origin: str | None = None,
) -> list[Sentence]:
    """Return the spoken sentences, with ids `<video_id>_<n>`, of cues that are in order of time.

    A sentence over `max_words` or `max_seconds`, or over MAX_WORDS or MAX_SECONDS, is cut into several.
    `language` is a code such as `de` or `pt-BR`. `duration` is the media's length in seconds.
    """
    vocabulary, whole = vocabulary_of(language), sentence_words(cues, language, duration)
    limits = min(max_words or MAX_WORDS, MAX_WORDS), min(max_seconds or MAX_SECONDS, MAX_SECONDS)
    pieces = (piece for sentence in whole for piece in _shorten(sentence, *limits, vocabulary))
    spoken = (piece for piece in pieces if any(char.isalnum() for word in piece for char in word.text))
    return [
        Sentence(
            id=f"{video_id}_{number}",
            video_id=video_id,
            text=join_words(piece),
            start=round(min(word.start for word in piece), 3),
            end=round(max(word.end for word in piece), 3),
            origin=origin,
            speaker=piece[0].speaker,
            incomplete=any(word.beside_omission for word in piece),
        )
        for number, piece in enumerate(spoken)
    ]


def sentence_words(cues: Sequence[Cue], language: str, duration: float | None = None) -> list[Words]:
    """Return the spoken words of each sentence, however long it is."""
    vocabulary = vocabulary_of(language)
    words = spoken_words(keep_language(cues, language), vocabulary, duration)
    punctuation = Punctuation(vocabulary, is_cased("".join(word.text for word in words)))
    return list(_Splitter(words, punctuation).split())


def _count(first: CueWord, last: CueWord) -> float:
    """Return the number of words from one to another, both included."""
    return last.position + last.size - first.position


class _Splitter:
    """This finds a text's sentences by their punctuation, or failing that by capitals and pauses."""

    def __init__(self, words: Words, punctuation: Punctuation) -> None:
        self._words = words
        self._punctuation = punctuation
        self._non_final = punctuation.vocabulary.non_final
        # A word that has a capital in the middle of a sentence, and never lacks it, is a name.
        self._names = {
            bare(word.text)
            for before, word in pairwise(words)
            if word.text.istitle() and not word.opens_cue and before.text[-1].isalpha()
        } - {bare(word.text) for word in words if word.text.islower()}
        cue_starts = [(before, word) for before, word in pairwise(words) if self._may_end_cue(before, word)]
        capitals = sum(self._opens_sentence(before, word) for before, word in cue_starts)
        full_stops = sum(word.text.endswith(".") and not word.text.endswith("..") for word in words[:-1])
        # Some subtitlers leave out every full stop, and begin each sentence in a new cue, with a capital.
        final_stop = bool(words) and words[-1].text.endswith(".")
        self._omits_stops = capitals > max(3 * full_stops + final_stop, len(cue_starts) / 4)
        # Others begin every cue with a capital, as in verse.
        self._has_lower_case_cues = any(word.opens_cue and word.text.islower() for word in words)

    def split(self) -> Iterator[Words]:
        """Yield the sentences, and the phrases of any stretch that has none."""
        words = self._words
        first = 0
        for index in range(1, len(words) + 1):
            if index < len(words) and not self._is_boundary(first, index):
                continue
            run = words[first:index]
            is_sentence = self._is_closed(first, index) and self._has_sentence_length(run)
            yield from [run] if is_sentence else self._split_at_pauses(run)
            first = index

    def _is_boundary(self, first: int, index: int) -> bool:
        """Return whether the sentence that began with word `first` ends before word `index`."""
        words, punctuation = self._words, self._punctuation
        before, word = words[index - 1], words[index]
        if word.opens_turn or word.opens_utterance:
            return True
        if is_unspaced(before.text):
            phrase = join_words(words[max(first, index - 8) : index]).rpartition(" ")[2]
            return punctuation.ends_unspaced_sentence(phrase, word.text, word.opens_cue or not word.joined)
        numbers_a_step = index - first == 1 and before.text[:-1].isdigit() and not word.opens_cue
        earlier = words[index - 2].text if index - first > 1 else ""
        if punctuation.ends_sentence(earlier, before.text, word.text):
            return not numbers_a_step
        if not self._may_end_cue(before, word):
            return False
        if self._opens_sentence(before, word):
            # A function word has no other reason for its capital, unless it begins a title: "The Hague".
            following = words[index + 1].text if index + 1 < len(words) else ""
            lacks_its_stop = (
                self._has_lower_case_cues and punctuation.is_function_word(word.text) and following.islower()
            )
            return self._omits_stops or lacks_its_stop or word.start - before.end >= _LONG_SILENCE_SECONDS
        # "I" always has a capital, but where full stops are left out it opens a sentence more often than not.
        is_i = word.text[0] == "I" and bare(word.text) == "i"
        return self._omits_stops and is_i and not punctuation.is_function_word(before.text)

    def _is_closed(self, first: int, index: int) -> bool:
        """Return whether a stop, the layout or capitals show that words `first` to `index` are a whole."""
        opening, last = self._words[first], self._words[index - 1]
        if self._omits_stops or opening.opens_utterance or self._punctuation.has_stop(last.text):
            return True
        if index == len(self._words) or opening.text.islower():
            return False
        # Cues that each open with a capital, as closing credits do, are no single sentence.
        *inner, after = (self._opens_sentence(*pair) for pair in pairwise(self._words[first : index + 1]))
        return after and not any(inner)

    def _may_end_cue(self, before: CueWord, word: CueWord) -> bool:
        return (
            word.opens_cue
            and not before.text.endswith(_UNFINISHED)
            and bare(before.text) not in self._non_final
        )

    def _opens_sentence(self, before: CueWord, word: CueWord) -> bool:
        """Return whether a cue opens with a capital, not a name's, after one that could be complete."""
        return (
            self._may_end_cue(before, word)
            and self._punctuation.is_capitalised(word.text)
            and bare(word.text) not in self._names
        )

    def _has_sentence_length(self, run: Words) -> bool:
        """Return whether a run is short enough: a stray full stop does not make a sentence."""
        commas = sum(word.text.endswith(_COMMAS) for word in run)
        is_plain = run[0].text.islower() or not self._punctuation.has_stop(run[-1].text)
        longest = _MAX_WORDS_IN_LOWER_CASE if is_plain else _MAX_WORDS_WITHOUT_COMMA
        return _count(run[0], run[-1]) <= min(longest + 40 * commas, MAX_WORDS)

    def _split_at_pauses(self, run: Words) -> Iterator[Words]:
        limits = _MAX_PHRASE_WORDS, _MAX_PHRASE_SECONDS, self._punctuation.vocabulary
        first = 0
        for index in range(1, len(run)):
            before, word = run[index - 1], run[index]
            pause = word.start - before.end
            is_phrase = _count(run[first], before) >= _MIN_PHRASE_WORDS
            # Within a cue, a pause after "the" is a hesitation.
            is_break = pause >= _PAUSE_SECONDS and (
                word.opens_cue or bare(before.text) not in self._non_final
            )
            if pause >= _SILENCE_SECONDS or (is_phrase and (is_break or self._opens_sentence(before, word))):
                yield from _shorten(run[first:index], *limits)
                first = index
        yield from _shorten(run[first:], *limits)


def _shorten(words: Words, max_words: float, max_seconds: float, vocabulary: Vocabulary) -> Iterator[Words]:
    """Yield pieces within the limits, cut at the best comma, pause or cue end. A single word is never cut."""
    first = 0
    while True:
        limit, earliest, latest = first + 1, words[first].start, words[first].end
        while limit < len(words) and _count(words[first], words[limit]) <= max_words:
            earliest, latest = min(earliest, words[limit].start), max(latest, words[limit].end)
            if latest - earliest > max_seconds:
                break
            limit += 1
        if limit == len(words):
            yield words[first:]
            return
        _, cut = max(
            (_cut_quality(words, first, at, limit, vocabulary), at) for at in range(first + 1, limit + 1)
        )
        yield words[first:cut]
        first = cut


def _cut_quality(words: Words, first: int, cut: int, limit: int, vocabulary: Vocabulary) -> float:
    before, word = words[cut - 1], words[cut]
    at_mark = before.text.endswith(_BREAKS)
    leaves_a_stub = min(_count(words[first], before), _count(word, words[-1])) < _MIN_PHRASE_WORDS
    return (
        2.0 * at_mark
        + 3.0 * min(max(word.start - before.end, 0.0), 1.0)
        + 1.5 * word.opens_cue
        + 0.7 * (bare(word.text) in vocabulary.conjunctions)
        + 1.0 * (cut - first) / (limit - first)
        - 1.0 * (bare(before.text) in vocabulary.non_final or bare(before.text) in vocabulary.conjunctions)
        - 3.0 * leaves_a_stub
        # Between two characters with no space, the cut may fall inside a word.
        - 4.0 * (word.joined and not word.opens_cue and not at_mark)
    )
