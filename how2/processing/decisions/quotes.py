"""Finding a sentence again after its video's text has been edited, or split in other places.

Texts are compared by their letters and digits alone, so that case, punctuation and spaces do not matter.
Repeats of a sentence are told apart by their context, then by their order, and then by their times.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate

import regex
from msgspec import Struct
from rapidfuzz.fuzz import partial_ratio_alignment

from how2.records import Sentence

# A start and an end in seconds.
Span = tuple[float, float]
# The start and the end of a slice of a video's letters.
Place = tuple[int, int]

# How many letters on each side of a sentence are its context.
_CONTEXT_LETTERS = 16
# A longer text is searched through an index of its n-grams, or many corrections would take quadratic time.
_INDEX_ABOVE_LETTERS = 20_000
_NGRAM_LETTERS = 8
# The least similarity, in percent, of an edited sentence to its quote.
_MIN_SIMILARITY = 75


class Quote(Struct, frozen=True, omit_defaults=True):
    """What a sentence said, and where, at the time when someone named it by its id."""

    text: str
    # Its context, padded with spaces at the ends of the video.
    before: str = ""
    after: str = ""
    # Whether its letters occurred only once, even counting parts of other sentences.
    unique: bool = True
    # Where it was aligned, and the video's duration in seconds.
    span: Span | None = None
    duration: float | None = None
    # Where its subtitles put it.
    cues: Span | None = None
    # (2, 3) for the second of the three times that the video said it.
    occurrence: tuple[int, int] = (1, 1)
    # Whether a repeat had the same context.
    ambiguous: bool = False


def letters(text: str) -> str:
    """Return a text's letters and digits, in lower case."""
    return regex.sub(r"[^\p{L}\p{M}\p{N}]+", "", text.casefold())


class VideoText:
    """One video's sentences, as their source wrote them, with their aligned times if they have any."""

    def __init__(
        self, sentences: Sequence[Sentence], spans: Sequence[Span | None] = (), duration: float | None = None
    ) -> None:
        self.sentences = sentences
        self._spans = spans or [None] * len(sentences)
        self._cues = [None if s.start is None or s.end is None else (s.start, s.end) for s in sentences]
        self._duration = duration
        self._texts = [sentence.written or sentence.text or "" for sentence in sentences]
        self._pieces = list(map(letters, self._texts))
        self._letters = "".join(self._pieces)
        self._starts = [0, *accumulate(map(len, self._pieces))]
        self._boundaries = set(self._starts)
        self.numbers = {sentence.id: number for number, sentence in enumerate(sentences)}
        # The positions of the sentences with the same letters: as written, and as corrected.
        self._written: dict[str, list[int]] = defaultdict(list)
        self._corrected: dict[str, list[int]] = defaultdict(list)
        for number, sentence in enumerate(sentences):
            self._written[self._pieces[number]].append(number)
            if sentence.written:
                self._corrected[letters(sentence.text or "")].append(number)

    def occurrence(self, number: int) -> tuple[int, int]:
        """Return (2, 3) if the sentence at a position is the second of three times that its words occur."""
        repeats = self._repeats(self._pieces[number])
        return bisect_left(repeats, self._place(number)) + 1, max(len(repeats), 1)

    def quote(
        self, sentence_id: str, seen: str | None = None, occurrence: tuple[int, int] | None = None
    ) -> Quote | None:
        """Return the quote of a sentence, or None if there is none with that id.

        The text that the person has `seen`, and which `occurrence` of it, count for more than the id.
        """
        numbers = [self.numbers[sentence_id]] if sentence_id in self.numbers else []
        if seen:
            wanted = letters(seen)
            alike = self._written[wanted]
            if occurrence and occurrence[1] > 1:
                alike = [n for n in alike if self.occurrence(n) == occurrence]
            else:
                alike = alike + self._corrected[wanted]
            numbers = [n for n in numbers if n in alike] or list(set(alike))
            if len(numbers) != 1:
                return Quote(seen, occurrence=occurrence or (1, 1))
        if not numbers:
            return None
        [number] = numbers
        context, places = self._context(self._place(number)), self._places(self._pieces[number])
        return Quote(
            self._texts[number],
            *context,
            unique=len(places) == 1,
            span=self._spans[number],
            duration=self._duration,
            cues=self._cues[number],
            occurrence=self.occurrence(number),
            ambiguous=sum(self._context(place) == context for place in places) > 1,
        )

    def find(self, quote: Quote) -> list[str]:
        """Return the ids of the sentences that now hold any of the quoted speech."""
        if place := self._exact(quote) or self._edited(quote):
            return [self.sentences[n].id for n in self._numbers(place)]
        return [each.id for n, each in enumerate(self.sentences) if self._is_aligned_at(quote, n)]

    def corrected(self, corrections: Sequence[tuple[Quote, str]]) -> tuple[list[str], list[Quote]]:
        """Return each sentence's text with quotes replaced by their right texts, and the quotes not found.

        Of two corrections of the same words, the later one counts.
        """
        written = [(n, word) for n, text in enumerate(self._texts) for word in text.split()]
        starts = [0, *accumulate(len(letters(word)) for _, word in written)]
        boundaries = set(starts)
        # What stands in the place of each written word.
        words: dict[int, list[str]] = {}
        lost = []
        for quote, right in corrections:
            place = self._exact(quote)
            if place and boundaries.issuperset(place):
                within = range(bisect_left(starts, place[0]), bisect_right(starts, place[1]) - 1)
                old = [at for at in within if written[at][0] in self._numbers(place)]
                words |= zip(old, _shared_out([written[at][1] for at in old], right.split()), strict=True)
            # Otherwise the source itself has been mended.
            elif letters(right) not in self._letters:
                lost.append(quote)
        texts: list[list[str]] = [[] for _ in self._texts]
        for at, (number, word) in enumerate(written):
            texts[number] += words.get(at, [word])
        return [" ".join(each) for each in texts], lost

    def _exact(self, quote: Quote) -> Place | None:
        """Return where the quote's very letters are now, or None rather than a repeat of them."""
        wanted, (nth, count) = letters(quote.text), quote.occurrence
        places, repeats = self._places(wanted), self._repeats(wanted)
        in_context = [place for place in places if self._sides(quote, place) == 2]
        if len(in_context) == 1 and not quote.ambiguous:
            return in_context[0]
        if len(repeats) == count > 1:
            return repeats[nth - 1]
        places.sort(key=lambda place: (-self._sides(quote, place), self._distance(quote, place)))
        if aligned := [p for p in places if any(self._is_aligned_at(quote, n) for n in self._numbers(p))]:
            return aligned[0]
        if quote.ambiguous or (count > 1 and len(repeats) < count):
            # The one that was meant may be gone, and only its time can tell.
            cued = (p for p in places if any(_overlap(quote.cues, self._cues[n]) for n in self._numbers(p)))
            return next((place for place in cued if self._sides(quote, place)), None)
        if places and self._sides(quote, places[0]):
            return places[0]
        # A sentence that was moved has another context.
        return repeats[0] if quote.unique and count == len(places) == len(repeats) == 1 else None

    def _edited(self, quote: Quote) -> Place | None:
        """Return the place of similar text that has the quote's aligned time, or its context."""
        found = partial_ratio_alignment(letters(quote.text), self._letters, score_cutoff=_MIN_SIMILARITY)
        if not found:
            return None
        # Its ends are uncertain, and must not take in a neighbour.
        margin = (found.dest_end - found.dest_start) // 4
        if not (numbers := self._numbers((found.dest_start + margin, found.dest_end - margin))):
            return None
        place = self._starts[numbers[0]], self._starts[numbers[-1] + 1]
        # With one side alone, it may be the next of several similar sentences.
        has_context = self._sides(quote, place) == 2 and not quote.ambiguous
        return place if has_context or any(self._is_aligned_at(quote, n) for n in numbers) else None

    def _sides(self, quote: Quote, place: Place) -> int:
        """Return on how many sides a place has the quote's context."""
        before, after = self._context(place)
        return (before == quote.before) + (after == quote.after)

    def _distance(self, quote: Quote, place: Place) -> float:
        """Return the seconds between the quote and a place's cues, or 0 if either has no times."""
        then, now = quote.cues or quote.span, self._cues[self._numbers(place)[0]]
        return abs(then[0] - now[0]) if then and now else 0

    def _is_aligned_at(self, quote: Quote, number: int) -> bool:
        return quote.duration == self._duration and _overlap(quote.span, self._spans[number])

    def _places(self, wanted: str) -> list[Place]:
        if len(self._letters) > _INDEX_ABOVE_LETTERS and len(wanted) >= _NGRAM_LETTERS:
            ngrams = (wanted[at : at + _NGRAM_LETTERS] for at in range(len(wanted) - _NGRAM_LETTERS + 1))
            offset, rarest = min(enumerate(ngrams), key=lambda each: len(self._index.get(each[1], ())))
            starts = (at - offset for at in self._index.get(rarest, ()) if at >= offset)
            return [(at, at + len(wanted)) for at in starts if self._letters.startswith(wanted, at)]
        places, start = [], -1
        while wanted and (start := self._letters.find(wanted, start + 1)) >= 0:
            places.append((start, start + len(wanted)))
        return places

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        """The places of each n-gram of the video's letters."""
        index = defaultdict(list)
        for at in range(len(self._letters)):
            index[self._letters[at : at + _NGRAM_LETTERS]].append(at)
        return index

    def _repeats(self, wanted: str) -> list[Place]:
        """Return the places of a sentence's letters. Short ones count only as whole sentences."""
        is_long = len(wanted) >= _CONTEXT_LETTERS
        return [place for place in self._places(wanted) if is_long or self._boundaries.issuperset(place)]

    def _place(self, number: int) -> Place:
        return self._starts[number], self._starts[number + 1]

    def _context(self, place: Place) -> tuple[str, str]:
        before = self._letters[max(place[0] - _CONTEXT_LETTERS, 0) : place[0]]
        after = self._letters[place[1] : place[1] + _CONTEXT_LETTERS]
        return before.rjust(_CONTEXT_LETTERS), after.ljust(_CONTEXT_LETTERS)

    def _numbers(self, place: Place) -> range:
        """Return the positions of the sentences that overlap a place."""
        return range(bisect_right(self._starts, place[0]) - 1, bisect_left(self._starts, place[1]))


def _overlap(first: Span | None, second: Span | None) -> bool:
    """Return whether two spans share more than half of the shorter."""
    if not (first and second):
        return False
    shared = min(first[1], second[1]) - max(first[0], second[0])
    return 2 * shared > min(first[1] - first[0], second[1] - second[0])


def _shared_out(old: list[str], new: list[str]) -> list[list[str]]:
    """Return the new words that stand in the place of each old one, to follow a sentence's split."""
    shares: list[list[str]] = [[] for _ in old]
    matcher = SequenceMatcher(None, list(map(letters, old)), list(map(letters, new)), autojunk=False)
    for _, first, end, new_first, new_end in matcher.get_opcodes():
        for offset, word in enumerate(new[new_first:new_end]):
            shares[max(min(first + offset, end - 1), 0)].append(word)
    return shares
