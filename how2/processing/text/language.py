"""Language identification catches text that is not in the corpus's language."""

from collections import Counter
from functools import cache
from typing import Any

from how2.common.errors import Unusable

_FEWEST_LETTERS = 40
_PASSAGE_LENGTH = 300
_PASSAGES = 12
# Languages that the identifier mistakes for one another.
_CONFUSABLE = [
    {"no", "nb", "nn", "da"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"pt", "gl"},
    {"es", "an", "gl", "ext"},
    {"zh", "yue", "wuu"},
    {"ar", "ary", "arz"},
    {"en", "pcm"},
]


def check_language(text: str, expected: str) -> None:
    """Raise `Unusable` if the text is surely not in the expected language."""
    if found := foreign_language(text, expected):
        raise Unusable("wrong_language", f"The subtitles seem to be in '{found}', not in '{expected}'.")


def foreign_language(text: str, expected: str) -> str | None:
    """Return the language that nearly all of the text is surely in, or None if it may be the expected."""
    if sum(map(str.isalpha, text)) < _FEWEST_LETTERS:
        return None
    identifier = _identifier()
    if expected not in identifier.nb_classes:
        return None
    accepted = {expected}.union(*(group for group in _CONFUSABLE if expected in group))
    passages = _passages(text.lower())
    foreign: Counter[str] = Counter()
    for passage in passages:
        ranking = identifier.rank(passage)
        best, certainty = ranking[0]
        if sum(share for language, share in ranking if language in accepted) < certainty / 100:
            foreign[best] += 1
    return foreign.most_common(1)[0][0] if foreign.total() >= 0.8 * len(passages) else None


def _passages(text: str) -> list[str]:
    """Return samples from all over the text, so that a foreign greeting or song does not decide."""
    count = min(_PASSAGES, max(1, len(text) // _PASSAGE_LENGTH))
    step = len(text) // count
    return [text[index * step :][: min(step, 2 * _PASSAGE_LENGTH)] for index in range(count)]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow to load

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
