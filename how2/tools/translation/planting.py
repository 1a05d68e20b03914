"""Check workers as the paper does: in one of every five drafts, replace a content word with a random one."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex
import stopwordsiso

from how2.processing.translation.words import IS_UNSPACED, LETTER, fold
from how2.records import Translation

# One draft in this many gets a planted word.
ONE_IN = 5

# Words that share this many first letters may be forms of one word, which an honest worker could write.
_STEM_LETTERS = 4
# How many words are drawn in search of one that is unrelated to the draft.
_MAX_DRAWS = 50
# Where a script has no spaces, a run of characters of a typical word's length stands in for a word.
_WORD = regex.compile(
    rf"(?V1)(?<!{LETTER}|[\d'’-]){LETTER}+(?!{LETTER}|[\d'’-])"
    r"|\p{Han}{2}|[\p{Katakana}ー]{3,}|(?:(?=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\X){4}"
)
_MIN_CONTENT_LETTERS = 4
# Without a list of stop words, the most frequent of every so many words of the vocabulary counts as one.
_WORDS_PER_STOP_WORD = 50
_MAX_STOP_WORDS = 300


class Planter:
    """Plants words in drafts, the same ones on every run."""

    def __init__(self, language: str, drafts: Sequence[Translation]) -> None:
        """The words to plant are drawn from `drafts`."""
        self._stop_words = set(map(fold, stopwordsiso.stopwords(language.partition("-")[0])))
        if not self._stop_words:
            counts = Counter(word for draft in drafts for word in _WORD.findall(fold(draft.text)))
            common = counts.most_common(min(len(counts) // _WORDS_PER_STOP_WORD, _MAX_STOP_WORDS))
            self._stop_words = {word for word, _ in common}
        self._pool = sorted({match[0].lower() for draft in drafts for match in self._content_words(draft)})
        videos: dict[str, list[str]] = defaultdict(list)
        for draft in drafts:
            videos[draft.video_id] += draft.source, draft.text
        self._video_text = lru_cache(ONE_IN)(lambda video_id: fold(" ".join(videos[video_id])))

    def plant(self, drafts: Sequence[Translation]) -> Iterator[tuple[str, str | None]]:
        """Yield, for each draft, the text to show and the word that was planted in it, if any."""
        for first in range(0, len(drafts), ONE_IN):
            group = drafts[first : first + ONE_IN]
            # A rerun makes the same choice. A worker cannot, never having seen all of these texts.
            generator = random.Random("\n".join(draft.text for draft in group))
            shown: list[tuple[str, str | None]] = [(draft.text, None) for draft in group]
            for index in generator.sample(range(len(group)), len(group)):
                if altered := self._alter(group[index], generator):
                    shown[index] = altered
                    break
            yield from shown

    def _content_words(self, draft: Translation) -> Iterator[regex.Match[str]]:
        """Yield a match for each word of a draft that is neither short nor a stop word."""
        for match in _WORD.finditer(draft.text):
            word = fold(match[0])
            is_long = len(word) >= _MIN_CONTENT_LETTERS or IS_UNSPACED.match(word)
            if is_long and word not in self._stop_words:
                yield match

    def _alter(self, draft: Translation, generator: random.Random) -> tuple[str, str] | None:
        places = list(self._content_words(draft))
        word = self._unrelated_word(draft, generator) if places else None
        if word is None:
            return None
        place = generator.choice(places)
        # The word must not give itself away by its case.
        if place[0].isupper():
            word = word.upper()
        elif place[0].istitle():
            word = word.capitalize()
        return draft.text[: place.start()] + word + draft.text[place.end() :], word

    def _unrelated_word(self, draft: Translation, generator: random.Random) -> str | None:
        """Return a word absent from the draft's video or, if the corpus is too small, from the sentence."""
        sentence = fold(f"{draft.source} {draft.text} ")
        for context in (sentence + self._video_text(draft.video_id), sentence):
            for word in generator.sample(self._pool, min(_MAX_DRAWS, len(self._pool))):
                if fold(word)[:_STEM_LETTERS] not in context:
                    return word
        return None
