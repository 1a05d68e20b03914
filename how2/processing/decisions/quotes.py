"""Finding a sentence again after its video's text has been edited, or split in other places.

Texts are compared by their letters and digits alone, so that case, punctuation and spaces do not matter.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

import regex
from msgspec import Struct
from rapidfuzz.fuzz import partial_ratio_alignment

from how2.records import Sentence

Span = tuple[float, float]
# The first and the past-last of some letters in a video's text.
Place = tuple[int, int]

# The letters before and after a sentence that tell it from a repeat.
_CONTEXT = 16
# The percentage of its letters that an edited sentence has in common with its quote.
_SIMILAR = 75


class Quote(Struct, omit_defaults=True):
    """What a sentence said, and where, at the time when someone named it by its id."""

    text: str
    # The letters around it, padded with spaces at the ends of the video.
    before: str = ""
    after: str = ""
    # Whether the video said it only once.
    unique: bool = True
    # Where it was aligned, in a video of this duration. Both are in seconds.
    span: Span | None = None
    duration: float | None = None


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
        self._duration = duration
        self._texts = [sentence.written or sentence.text or "" for sentence in sentences]
        pieces = list(map(letters, self._texts))
        self._letters = "".join(pieces)
        self._starts = [0, *accumulate(map(len, pieces))]

    def quote(self, sentence_id: str, seen: str | None = None) -> Quote | None:
        """Return the quote of a sentence, or None if there is none with that id.

        If the text that the person has `seen` is known, it counts for more than the id.
        """
        numbers = [n for n, each in enumerate(self.sentences) if each.id == sentence_id]
        if seen:
            alike = [n for n, each in enumerate(self.sentences) if letters(each.text or "") == letters(seen)]
            numbers = [n for n in numbers if n in alike] or alike
            if len(numbers) != 1:
                return Quote(seen)
        if not numbers:
            return None
        number = numbers[0]
        place = self._starts[number], self._starts[number + 1]
        unique = len(list(self._occurrences(letters(self._texts[number])))) == 1
        return Quote(self._texts[number], *self._context(place), unique, self._spans[number], self._duration)

    def find(self, quote: Quote) -> list[str]:
        """Return the ids of the sentences that now hold any of the quoted speech."""
        place = self._exact(quote) or self._edited(quote)
        numbers = self._numbers(place) if place else range(len(self.sentences))
        return [self.sentences[n].id for n in numbers if place or self._same_time(quote, n)]

    def corrected(self, corrections: Sequence[tuple[Quote, str]]) -> tuple[list[str], list[Quote]]:
        """Return each sentence's text with quotes replaced by their right texts, and the quotes not found.

        Of two corrections of the same words, the later one counts.
        """
        written = [(n, word) for n, text in enumerate(self._texts) for word in text.split()]
        starts = [0, *accumulate(len(letters(word)) for _, word in written)]
        # What stands in the place of each written word.
        words: dict[int, list[str]] = {}
        lost = []
        for quote, right in reversed(corrections):
            place = self._exact(quote)
            if not (place and {*place} <= {*starts}):
                # The source may have been mended since.
                lost += [quote] if letters(right) not in self._letters else []
                continue
            numbers = self._numbers(place)
            old = [
                at
                for at, (number, _) in enumerate(written)
                if number in numbers and place[0] <= starts[at] and starts[at + 1] <= place[1]
            ]
            shares = _shared_out([written[at][1] for at in old], right.split())
            words = dict(zip(old, shares, strict=True)) | words
        texts: list[list[str]] = [[] for _ in self._texts]
        for at, (number, word) in enumerate(written):
            texts[number] += words.get(at, [word])
        return [" ".join(each) for each in texts], lost

    def _exact(self, quote: Quote) -> Place | None:
        places = list(self._occurrences(letters(quote.text)))
        best = max(places, key=lambda place: self._evidence(quote, place), default=None)
        if best is None or any(self._evidence(quote, best)):
            return best
        # A sentence that was moved has other neighbours. A short one could be a part of any other.
        is_distinct = best[1] - best[0] >= _CONTEXT or {*best} <= {*self._starts}
        return best if quote.unique and len(places) == 1 and is_distinct else None

    def _edited(self, quote: Quote) -> Place | None:
        wanted = letters(quote.text)
        found = partial_ratio_alignment(wanted, self._letters, score_cutoff=_SIMILAR)
        if not found:
            return None
        # Its ends are uncertain, and must not take in a neighbour.
        margin = (found.dest_end - found.dest_start) // 4
        numbers = self._numbers((found.dest_start + margin, found.dest_end - margin))
        place = (self._starts[numbers[0]], self._starts[numbers[-1] + 1]) if numbers else None
        same_time, neighbours = self._evidence(quote, place) if place else (False, 0)
        # With one neighbour alone, it may be the next of several similar sentences.
        return place if same_time or neighbours == 2 else None

    def _evidence(self, quote: Quote, place: Place) -> tuple[bool, int]:
        """Return whether a place is spoken at the quote's time, and on how many sides its context fits."""
        before, after = self._context(place)
        same_time = any(self._same_time(quote, number) for number in self._numbers(place))
        return same_time, (before == quote.before) + (after == quote.after)

    def _same_time(self, quote: Quote, number: int) -> bool:
        span = self._spans[number]
        if not (span and quote.span and quote.duration == self._duration):
            return False
        shared = min(span[1], quote.span[1]) - max(span[0], quote.span[0])
        return 2 * shared > min(span[1] - span[0], quote.span[1] - quote.span[0])

    def _occurrences(self, wanted: str) -> Iterator[Place]:
        start = -1
        while wanted and (start := self._letters.find(wanted, start + 1)) >= 0:
            yield start, start + len(wanted)

    def _context(self, place: Place) -> tuple[str, str]:
        before = self._letters[max(place[0] - _CONTEXT, 0) : place[0]]
        return before.rjust(_CONTEXT), self._letters[place[1] : place[1] + _CONTEXT].ljust(_CONTEXT)

    def _numbers(self, place: Place) -> list[int]:
        """Return the positions of the sentences that overlap a place."""
        starts = self._starts
        return [n for n in range(len(self.sentences)) if starts[n] < place[1] and place[0] < starts[n + 1]]


def _shared_out(old: list[str], new: list[str]) -> list[list[str]]:
    """Return the new words that stand in the place of each old one, to follow a sentence's split."""
    shares: list[list[str]] = [[] for _ in old]
    matcher = SequenceMatcher(None, list(map(letters, old)), list(map(letters, new)), autojunk=False)
    for _, first, end, new_first, new_end in matcher.get_opcodes():
        for offset, word in enumerate(new[new_first:new_end]):
            shares[max(min(first + offset, end - 1), 0)].append(word)
    return shares
