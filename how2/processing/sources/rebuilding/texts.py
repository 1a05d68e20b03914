"""Cut a recipe's texts out of subtitle files, and keep the most trusted version of each."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from how2.common.errors import Unusable
from how2.processing.sources import names
from how2.processing.sources.official.english import checked_transcript
from how2.processing.sources.rebuilding.format import RecipeSentence, RecipeVideo
from how2.processing.sources.rebuilding.offsets import RecipeText, flatten, restore, search
from how2.processing.sources.recipe import CHANGED_SUBTITLES, ORIGINS, SUBTITLES, RecipeEntry
from how2.processing.text.formats import TRANSCRIPT_SUFFIXES
from how2.processing.text.language import keep_language
from how2.processing.text.subtitles import read_limited, read_subtitles
from how2.processing.text.transcripts import read_cues
from how2.processing.text.vocabulary import vocabulary_of
from how2.processing.text.words import join_words, spoken_words
from how2.processing.translation.phrases import join_phrases, split_phrases
from how2.records import Alignment, Sentence, Word


class Texts:
    """The texts of one video that have been found so far."""

    def __init__(self, video: RecipeVideo, language: str, copied: Mapping[str, tuple[str, str]]) -> None:
        """`copied` has, by sentence id, the text in a copy's tables and its origin."""
        self._video, self._language, self._copied = video, language, copied
        self._wanted: dict[str, list[RecipeText]] = {language: []}
        for sentence in video.sentences:
            self._wanted[language] += filter(None, [sentence.text, sentence.speaker])
            for code, text in (sentence.translations | sentence.post_edits).items():
                self._wanted.setdefault(code, []).append(text)
        # What the recipe spells out needs no file.
        texts = (text for each in self._wanted.values() for text in each)
        self._found = {text: own for text in texts if (own := restore(text, ""))}
        # For How2, whose texts have no checksums: the origin of those found, and why a file gave none.
        self._origin: str | None = None
        self._fault: tuple[str, str] | None = None
        # By language, the file that gave its texts.
        self.files: dict[str, str] = {}

    def lacking(self) -> dict[str, int]:
        """Return how many texts the right subtitles would add, for each language that lacks any."""
        copied = {each.text for each in self._video.sentences if self._video.id_of(each) in self._copied}
        counts = {
            code: sum(text not in self._found and text not in copied for text in texts)
            for code, texts in self._wanted.items()
        }
        return {code: count for code, count in counts.items() if count}

    def read(self, path: Path, name: str) -> None:
        """Take from a file what it has of any language's texts. The manifests call it `name`."""
        if self._video.offsets == "cues":
            self._cut_english(path, name)
            return
        for code, texts in self._wanted.items():
            lacking = [text for text in texts if text not in self._found]
            if lacking and (found := _texts_in(path, lacking, code)):
                self._found |= found
                self.files.setdefault(code, name)

    def entry(self) -> RecipeEntry:
        """Return the video's rows, each with the best text that there is for it."""
        entry = RecipeEntry(list(map(self._sentence, self._video.sentences)), self._video.segments())
        entry.text_fault = self._fault or entry.text_fault
        entry.translated = {code: len(each) for code, each in self._wanted.items() if code != self._language}
        return entry

    def alignments(self) -> list[Alignment]:
        """Return each sentence's times, with the recipe's score and word times if it has them."""
        rows = []
        for each in self._video.sentences:
            row = self._sentence(each)
            shared = {name: getattr(row, name) for name in ("id", "video_id", "text", "start", "end")}
            words = [Word(row.text[a:b], start, end) for a, b, start, end in each.words if row.text]
            shared["audio_channel"] = each.audio_channel
            rows.append(Alignment(**shared, score=each.score, keep=True, fixed_times=True, words=words))
        return rows

    def _cut_english(self, path: Path, name: str) -> None:
        """Cut How2's English from the official subtitles, or else from the first that the offsets fit."""
        if self._origin == SUBTITLES or not self._video.sentences:
            return
        try:
            source, is_original = checked_transcript(path, self._video)
        except Unusable as error:
            self._fault = self._fault or (error.reason, error.detail)
            return
        if is_original or not self._origin:
            self._origin, self.files[self._language] = SUBTITLES if is_original else CHANGED_SUBTITLES, name
            self._found |= {text: text.cut(source) for text in self._wanted[self._language]}

    def _sentence(self, sentence: RecipeSentence) -> Sentence:
        video, name, found = self._video, self._video.id_of(sentence), self._found
        versions = [(found[sentence.text], self._origin)] if sentence.text in found else []
        versions += filter(None, [self._copied.get(name)])
        text, origin = min(versions, key=lambda each: (None, *ORIGINS).index(each[1]), default=(None, None))
        wanted = sentence.translations | sentence.post_edits
        translations = {code: found[each] for code, each in wanted.items() if each in found}
        kinds = dict.fromkeys(video.translations, "subtitles")
        kinds |= dict.fromkeys(sentence.post_edits, "post-edit")
        start, end = sentence.times or (None, None)
        return Sentence(
            id=name,
            video_id=video.id,
            text=text,
            start=start,
            end=end,
            fixed_times=True,
            origin=origin or sentence.origin if text else None,
            confidence=sentence.confidence if text else None,
            speaker=found.get(sentence.speaker) if sentence.speaker else None,
            translations=translations,
            translation_origins={code: kinds[code] for code in translations if code in kinds},
        )


def _texts_in(path: Path, texts: list[RecipeText], language: str) -> dict[RecipeText, str]:
    """Return the texts that a file has: at their offsets, or else anywhere among its words."""
    found = {}
    with suppress(Unusable):
        source = flatten(read_limited(path, language))
        found = {text: own for text in texts if (own := restore(text, source))}
        lacking = [text for text in texts if text not in found]
        if lacking and names.preference(names.tag_of(path.name), language) != names.FOREIGN:
            found |= search(lacking, _running_text(path, language))
    return found


def _running_text(path: Path, language: str) -> str:
    """Return a file's spoken words as one text, its cues as they stand, its speakers and its phrases."""
    vocabulary = vocabulary_of(language)
    if path.suffix.lower() in TRANSCRIPT_SUFFIXES:
        cues = read_cues(path, language).cues
    else:
        cues = read_subtitles(path, language).cues
    words = spoken_words(keep_language(cues, language), vocabulary, None)
    texts = [join_words(words), *(cue.text for cue in cues), *{word.speaker or "" for word in words}]
    texts.append(join_phrases(split_phrases(cues, language)))
    # A recipe's text may hold what the reader takes out of a transcript's cues.
    texts += [read_limited(path, language)] * (path.suffix.lower() in TRANSCRIPT_SUFFIXES)
    return " ".join(" ".join(texts).split())
