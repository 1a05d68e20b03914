"""Which of a video's subtitle tracks are translations, and giving their text to its sentences."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from langcodes import Language, standardize_tag, tag_is_valid

from how2.common.errors import Flag, Unusable
from how2.processing.text.language import base_language, foreign_language, keep_language
from how2.processing.text.subtitles import read_subtitles
from how2.processing.translation.pairing import pair_sentences
from how2.records import Sentence

ALL = "all"
# A language, with any script and region. A site may add a track's name, and a file's name `.sdh`.
_CODE = re.compile(r"[a-z]{2,3}\b(?:-[a-z]{4}\b)?(?:-(?:[a-z]{2}|\d{3})\b)?", re.IGNORECASE)
# So many words that are the same in both languages have not been translated.
_LONGEST_NAME = 4


def choose_tracks(tags: Iterable[str], wanted: Sequence[str], language: str) -> dict[str, str]:
    """Return the best of the tracks' `tags` for each wanted code, other than the corpus's `language`.

    `pt-BR` takes a track that is tagged `pt`, but not one tagged `pt-PT`. `all` names each by its own tag.
    """
    codes = {tag: code for tag in sorted(tags, key=len) if (code := _code_of(tag, language))}
    chosen = {}
    for name in (name for name in wanted if name != ALL):
        asked = Language.get(name)
        fitting = [tag for tag, code in codes.items() if _is_variety(Language.get(code), asked)]
        if fitting:
            chosen[name] = min(fitting, key=lambda tag: Language.get(codes[tag]) != asked)
    for tag, code in codes.items() if ALL in wanted else ():
        if code not in {codes[each] for each in chosen.values()}:
            chosen[code] = tag
    return chosen


def add_translations(
    sentences: Sequence[Sentence], tracks: Mapping[str, Path], language: str, least_confidence: float
) -> Iterator[Flag]:
    """Fill in the sentences' `pairs` and `translations`, and yield a flag for each useless track."""
    for code, path in tracks.items():
        try:
            cues = read_subtitles(path, code).cues
        except Unusable as error:
            yield Flag("unusable_translation", error.detail, error.retryable)
            continue
        if found := foreign_language(" ".join(cue.text for cue in keep_language(cues, code)), code):
            yield Flag("unusable_translation", f"{path.name} seems to be in '{found}', not in '{code}'.")
            continue
        for sentence, pair in zip(sentences, pair_sentences(sentences, cues, code), strict=True):
            is_untranslated = pair and pair.text == sentence.text and len(pair.text.split()) > _LONGEST_NAME
            if pair and pair.confidence and not is_untranslated:
                sentence.pairs[code] = pair
                if pair.confidence >= least_confidence:
                    sentence.translations[code] = pair.text
        if not any(code in sentence.pairs for sentence in sentences):
            detail = f"{path.name} does not fit the '{language}' text. It may be another video's."
            yield Flag("unusable_translation", detail)


def _code_of(tag: str, language: str) -> str | None:
    """Return a track's standard language code, or None if it is no translation by a person."""
    found, parts = _CODE.match(tag.replace("_", "-")), re.split(r"[-_.]", tag.lower())
    # YouTube calls its machine translation from English into French `fr-en`.
    if not found or {"forced", "auto", "orig"} & {*parts} or parts[1:] == [base_language(language)]:
        return None
    code = standardize_tag(found[0]) if tag_is_valid(found[0]) else None
    return (
        code
        if code and Language.get(code).language and base_language(code) != base_language(language)
        else None
    )


def _is_variety(track: Language, asked: Language) -> bool:
    if base_language(str(track)) != base_language(str(asked)):
        return False
    is_general = any(not (each.script or each.territory) for each in (track, asked))
    same_region = track.territory == asked.territory or None in (track.territory, asked.territory)
    return is_general or (same_region and track.maximize().script == asked.maximize().script)
