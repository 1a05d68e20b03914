"""Check workers as the paper does: in one of every five drafts, replace a content word with a random one."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from how2.records import Translation
from how2.tools.translation.words import ContentWords, fold

ONE_IN = 5

# Words that begin alike may be forms of one word, which an honest worker could well write.
_STEM = 4
_DRAWS = 50


class Planter:
    """Plants words in drafts, the same ones on every run."""

    def __init__(self, language: str, drafts: Sequence[Translation]) -> None:
        """The words to plant are drawn from `drafts`."""
        self._content = ContentWords(language, (draft.text for draft in drafts))
        self._pool = sorted(
            {match[0].lower() for draft in drafts for match in self._content.find(draft.text)}
        )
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

    def _alter(self, draft: Translation, generator: random.Random) -> tuple[str, str] | None:
        places = self._content.find(draft.text)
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
            for word in generator.sample(self._pool, min(_DRAWS, len(self._pool))):
                if fold(word)[:_STEM] not in context:
                    return word
        return None
