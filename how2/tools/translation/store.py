"""Choose the target language, and list what is left to translate into it."""

from functools import cached_property

import langcodes

from how2.common.errors import How2Error
from how2.pipeline import config
from how2.processing.translation.tracks import ALL
from how2.records import Translation
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir
from how2.workdir.translations import DRAFT, SentenceKey, TranslationFiles, target_languages, translation

DEFAULT_LANGUAGE = "pt"


class Backlog:
    """The sentences that lack a person's translation, except those that are set aside or left out."""

    def __init__(self, workdir: Workdir, language: str) -> None:
        # In the corpus's order, each with the path of its clip if it has one.
        self.clips: dict[SentenceKey, str | None] = {}
        # Every sentence's video and text by its id, whether it waits or not.
        self.keys: dict[str, SentenceKey] = {}
        # The subtitles' translations that were too doubtful to keep, which serve as drafts.
        self.doubtful: dict[SentenceKey, Translation] = {}
        members, any_kept = list(workdir.members), False
        left_out = {member.video_id for member in members if member.split is None}
        excluded = {sentence for member in members for sentence in member.excluded}
        for entry in (each for video in Catalog(workdir) for each in video.sentences):
            sentence, clip = entry.sentence, entry.clip
            if not entry.text:
                continue
            key = self.keys[sentence.id] = sentence.video_id, entry.text
            any_kept |= entry.kept
            in_dataset = entry.kept and sentence.video_id not in left_out and sentence.id not in excluded
            if in_dataset and language not in entry.translations:
                self.clips.setdefault(key, (clip.video or clip.audio) if clip else None)
                if pair := sentence.pairs.get(language):
                    self.doubtful[key] = translation(key, pair.text, DRAFT, "subtitles")
        if not any_kept:
            workdir.require(workdir.alignments, "align")
            raise How2Error(f"{workdir.root} has no kept sentence with text. `how2 status` says why.")


class Store(TranslationFiles):
    """The files of the language that a command names, or else of the one that is in use."""

    def __init__(self, workdir: Workdir, language: str | None = None) -> None:
        settings = config.load(workdir)
        # A language that subtitles were asked for in keeps the spelling that it has in the dataset.
        paired = {_standard(code): code for code in settings.fetch.translation_codes if code != ALL}
        chosen = _standard(language) if language else _language_in_use(workdir, list(paired))
        super().__init__(workdir, paired.get(chosen, chosen))
        self.source_language = settings.language
        if self.language == self.source_language:
            raise How2Error(f"The corpus is already in '{self.language}'. Name another language with --to.")

    @cached_property
    def backlog(self) -> Backlog:
        """The sentences that wait for translation into this language, read once."""
        return Backlog(self.workdir, self.language)


def _standard(language: str) -> str:
    if not langcodes.tag_is_valid(language) or not langcodes.Language.get(language).language:
        raise How2Error(f"'{language}' is not a language code such as pt, de or pt-BR.")
    return langcodes.standardize_tag(language)


def _language_in_use(workdir: Workdir, paired: list[str]) -> str:
    languages = target_languages(workdir) or paired
    if len(languages) > 1:
        raise How2Error(f"This corpus is being translated into {', '.join(languages)}. Choose one with --to.")
    return languages[0] if languages else DEFAULT_LANGUAGE
