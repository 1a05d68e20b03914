"""Identify a text's language, to catch the wrong one and to separate bilingual subtitles."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

from langcodes import Language

from how2.common.errors import Unusable
from how2.processing.text.cues import Cue

_MIN_LETTERS = 40
_PASSAGE_CHARS = 300
_MAX_PASSAGES = 12
# A language is ruled out when another is this many times as probable.
_RULE_OUT_ODDS = 100
# The identifier and the word lists know these languages by other codes.
_ALIASES = {"nb": "no", "fil": "tl"}
# The identifier mistakes these for a standard language, which is the one to name to a user.
_VARIETIES = {"ary": "ar", "arz": "ar", "ext": "es", "hbo": "he", "pcm": "en", "uzs": "uz", "wuu": "zh"}
# The identifier mistakes these for one another.
_CONFUSABLE = [
    {"no", "nn", "da"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"pt", "gl"},
    {"es", "an", "gl"},
    {"zh", "yue"},
    {"el", "grc"},
]


@cache
def base_language(code: str) -> str:
    """Return the language of a code without its region or script: `pt-BR` gives `pt`, and `iw` gives `he`."""
    try:
        language = Language.get(code).prefer_macrolanguage().language or code
    except ValueError:
        language = re.split("[-_]", code.lower())[0]
    return _ALIASES.get(language, language)


def check_language(text: str, expected: str) -> None:
    """Raise `Unusable` if the text is surely not in the expected language."""
    if found := foreign_language(text, expected):
        raise Unusable(
            "wrong_language",
            f"The text seems to be in '{found}', not in '{expected}'. "
            f"If that is the language spoken, give `--language {found}`.",
        )


def foreign_language(text: str, expected: str) -> str | None:
    """Return the language that nearly all of the text is surely in, or None if it may be the expected."""
    if sum(map(str.isalpha, text)) < _MIN_LETTERS:
        return None
    passages = _passages(text)
    found = Counter(filter(None, (_surely_other(passage, expected) for passage in passages)))
    return found.most_common(1)[0][0] if found.total() >= 0.8 * len(passages) else None


def second_language(cues: Sequence[Cue], language: str) -> tuple[str, bool] | None:
    """Return the other language of bilingual subtitles and whether it is on top, or None for any others.

    Subtitles are bilingual if most screens have a top line in one language and a bottom line in another.
    """
    shown = [lines for _, lines in _screens(cues)]
    pairs = [(lines[0], lines[-1]) for lines in shown if len(lines) > 1]
    if len(pairs) < 2 or 2 * len(pairs) <= len(shown):
        return None
    top, bottom = (_surely_other(" ".join(side)[:5000], language) for side in zip(*pairs, strict=True))
    other = top or bottom
    if other is None or (top and bottom):
        return None
    # A lesson that quotes a few foreign phrases is not bilingual.
    sample = [_compare(pair[0] if top else pair[1], language, other) for pair in pairs[:100]]
    return (other, bool(top)) if sum(theirs > ours for ours, theirs in sample) > 0.6 * len(sample) else None


def keep_language(cues: Sequence[Cue], language: str) -> Sequence[Cue]:
    """Return bilingual subtitles without their other language's lines, and any others as they are."""
    if not (found := second_language(cues, language)):
        return cues
    other, top = found

    def is_wanted(line: str, number: int, count: int) -> bool:
        ours, theirs = _compare(line, language, other)
        if max(ours, theirs) > _RULE_OUT_ODDS * min(ours, theirs):
            return ours > theirs
        return count == 1 or (2 * number + 1 > count if top else 2 * number + 1 < count)

    kept = []
    for screen, lines in _screens(cues):
        wanted = [line for number, line in enumerate(lines) if is_wanted(line, number, len(lines))]
        if wanted:
            kept.append(screen[0]._replace(text="\n".join(wanted), word_times=()))
    return kept


def _screens(cues: Sequence[Cue]) -> list[tuple[list[Cue], list[str]]]:
    """Return the cues that are shown together, and their lines."""
    screens = [list(group) for _, group in groupby(cues, lambda cue: (cue.start, cue.end))]
    return [(screen, [line for cue in screen for line in cue.text.split("\n")]) for screen in screens]


def _compare(line: str, language: str, other: str) -> tuple[float, float]:
    shares = language_probabilities(line)
    return _share(shares, language), _share(shares, other)


def _passages(text: str) -> list[str]:
    """Return samples from all over the text, so that a foreign greeting or song does not decide."""
    count = min(_MAX_PASSAGES, max(1, len(text) // _PASSAGE_CHARS))
    step = len(text) // count
    return [text[index * step :][: min(step, 2 * _PASSAGE_CHARS)] for index in range(count)]


def _surely_other(text: str, expected: str) -> str | None:
    """Return the text's most probable language, if that rules out the expected one."""
    shares = language_probabilities(text)
    [(best, probability)] = shares.most_common(1)
    # "zxx" is the code for text in no language at all.
    is_comparable = base_language(expected) in shares and best != "zxx"
    return best if is_comparable and probability > _RULE_OUT_ODDS * _share(shares, expected) else None


def _share(shares: Counter[str], code: str) -> float:
    """Return the probability of a language together with those that are mistaken for it."""
    language = base_language(code)
    return sum(shares[each] for each in {language}.union(*(near for near in _CONFUSABLE if language in near)))


def language_probabilities(text: str) -> Counter[str]:
    """Return the probability that a text is in each language, by its code."""
    shares: Counter[str] = Counter()
    for language, probability in _identifier().rank(text.lower()):
        shares[_VARIETIES.get(language, language)] += probability
    return shares


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow to load

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
