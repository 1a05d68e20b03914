"""Which of a video's subtitle tracks are translations, and giving their text to its sentences."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from langcodes import Language, standardize_tag, tag_is_valid
from msgspec.structs import replace

from how2.common.errors import Flag, Unusable
from how2.processing.text.language import base_language, foreign_language
from how2.processing.text.subtitles import read_subtitles
from how2.processing.translation.encoder import NO_MODEL, Vectors, is_supported, load_encoder
from how2.processing.translation.pairing import pair_sentences
from how2.processing.translation.phrases import Phrase, join_phrases, split_phrases
from how2.records import Sentence

ALL = "all"
# A language, with any script and region. A site may add a track's name, and a file's name `.sdh`.
_CODE = re.compile(r"[a-z]{2,3}\b(?:-[a-z]{4}\b)?(?:-(?:[a-z]{2}|\d{3})\b)?", re.IGNORECASE)
# A longer text that is the same in both languages is untranslated, and no name.
_MAX_NAME_WORDS = 4
# A track that ends this close to the last sentence is probably the video's own.
_SAME_END_SECONDS = 1.0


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


def add_pairs(
    sentences: Sequence[Sentence], tracks: Mapping[str, Path], language: str, model: str
) -> Iterator[Flag]:
    """Fill in the sentences' `pairs`, and yield a flag for each useless track. `model` may be `NO_MODEL`."""

    # The sentences are embedded once for all the tracks.
    @lru_cache(maxsize=2)
    def encode(texts: tuple[str, ...]) -> list[Vectors]:
        return load_encoder(model)(texts)

    for code, path in tracks.items():
        try:
            phrases = _read_track(path, code)
        except Unusable as error:
            yield Flag("unusable_translation", error.detail, error.retryable)
            continue
        by_meaning = model != NO_MODEL and is_supported(language, code)
        pairs = pair_sentences(sentences, phrases, encode if by_meaning else None)
        for sentence, pair in zip(sentences, pairs, strict=True):
            is_untranslated = pair and pair.text == sentence.text and len(pair.text.split()) > _MAX_NAME_WORDS
            if pair and pair.confidence and not is_untranslated:
                sentence.pairs[code] = pair
        if any(code in sentence.pairs for sentence in sentences):
            continue
        end = sentences[-1].end
        if not by_meaning and (end is None or abs(phrases[-1].end - end) < _SAME_END_SECONDS):
            yield Flag(
                "unconfirmed_translation", f"No pair from {path.name} is safe without the pairing model."
            )
        else:
            detail = f"{path.name} does not fit the '{language}' text. It may be another video's."
            yield Flag("unusable_translation", detail)


def with_sure_translations(sentence: Sentence, min_confidence: float) -> Sentence:
    """Return a sentence whose translations are those of its pairs that are sure enough."""
    sure = {code: pair.text for code, pair in sentence.pairs.items() if pair.confidence >= min_confidence}
    # A recipe's sentence has translations without pairs.
    return replace(sentence, translations=sure) if sentence.pairs else sentence


def _read_track(path: Path, code: str) -> list[Phrase]:
    """Return a track's phrases, unless it has none or they are in another language than its `code` says."""
    phrases = split_phrases(read_subtitles(path, code).cues, code)
    if not phrases:
        raise Unusable("empty_subtitles", f"{path.name} holds no spoken words.")
    if found := foreign_language(join_phrases(phrases), code):
        raise Unusable("wrong_language", f"{path.name} seems to be in '{found}', not in '{code}'.")
    return phrases


def _code_of(tag: str, language: str) -> str | None:
    """Return a track's standard language code, or None if it is no translation by a person."""
    found, parts = _CODE.match(tag.replace("_", "-")), re.split(r"[-_.]", tag.lower())
    # YouTube calls its machine translation from English into French `fr-en`.
    if not found or {"forced", "auto", "orig"} & {*parts} or parts[1:] == [base_language(language)]:
        return None
    code = standardize_tag(found[0]) if tag_is_valid(found[0]) else "und"
    return code if Language.get(code).language and base_language(code) != base_language(language) else None


def _is_variety(track: Language, asked: Language) -> bool:
    if base_language(str(track)) != base_language(str(asked)):
        return False
    is_general = any(not (each.script or each.territory) for each in (track, asked))
    same_region = track.territory == asked.territory or None in (track.territory, asked.territory)
    return is_general or (same_region and track.maximize().script == asked.maximize().script)
