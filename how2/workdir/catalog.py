"""Everything known about one video, joined across the manifests.

A later stage's row is attached only while it still describes the earlier stage's row, so a half-updated
work folder never pairs new text with old times or old features.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec

from how2.common.errors import How2Error
from how2.records import Alignment, Clip, Features, Member, Sentence, Video, VideoSpeakers, sound_track
from how2.workdir.columns import Column, by_sentence
from how2.workdir.folder import SPEAKERS, Workdir
from how2.workdir.translations import POST_EDIT, TranslationFiles, target_languages


class SentenceEntry(msgspec.Struct):
    """A sentence, with its rows in the later manifests."""

    sentence: Sentence
    alignment: Alignment | None
    clip: Clip | None
    # The Kaldi address of its speech features.
    matrix: str | None
    # Its row in the video's per-sentence visual vectors.
    visual_row: int | None
    # Language to text by people: a recipe's, post-edited or from subtitles, and never a draft.
    translations: dict[str, str]
    # Whether it belongs in the dataset. A sentence of a video without sound has no alignment to fail.
    kept: bool
    # Its value in each of the catalog's columns, or None where it has none.
    columns: dict[str, Any] = {}
    # Its speaker in the whole corpus, if its video was diarized: a name, or the id of a voice.
    diarized_speaker: str | None = None
    # What the visual features say about it.
    shot_cuts: int | None = None
    text_match: float | None = None

    @property
    def text(self) -> str | None:
        """Its label: the text as the aligner heard it, or else as it is written."""
        return (self.alignment or self.sentence).text

    @property
    def origin(self) -> str | None:
        """Where its text came from, or None if it has none."""
        return self.sentence.origin or ("subtitles" if self.text else None)

    @property
    def speaker(self) -> str | None:
        """Who says it: its diarized speaker, or else the text's label."""
        return self.diarized_speaker or self.speaker_label

    @property
    def speaker_origin(self) -> str | None:
        """Where its speaker is from: "voice" if diarized, "table" for a table of clips, or else None."""
        return "voice" if self.diarized_speaker else self.sentence.speaker_origin

    @property
    def speaker_label(self) -> str | None:
        """The name that the text gives to whoever says it."""
        return None if self.alignment and self.alignment.name_is_spoken else self.sentence.speaker

    @property
    def translation_origins(self) -> dict[str, str]:
        """Where each translation came from: "official", "subtitles" or "post-edit"."""
        own = "official" if self.sentence.fixed_times else "subtitles"
        return {
            language: self.sentence.translation_origins.get(language, own)
            if text == self.sentence.translations.get(language)
            else POST_EDIT
            for language, text in self.translations.items()
        }

    @property
    def pair_confidences(self) -> dict[str, float]:
        """By language, the confidence of each of its translations that is a pair from subtitles."""
        pairs = self.sentence.pairs.items()
        return {code: pair.confidence for code, pair in pairs if self.translations.get(code) == pair.text}

    @property
    def span(self) -> tuple[float, float] | None:
        """Its fixed or aligned start and end in seconds. Cue times are only a hint, so they never count."""
        row = self.sentence if self.sentence.fixed_times else self.alignment
        if row is None or row.start is None or row.end is None:
            return None
        return row.start, row.end

    @property
    def start(self) -> float | None:
        """The start of its span."""
        return span[0] if (span := self.span) else None

    @property
    def end(self) -> float | None:
        """The end of its span."""
        return span[1] if (span := self.span) else None

    @property
    def duration(self) -> float | None:
        """The seconds of its span, exact to the sample but without floating-point noise."""
        return round(span[1] - span[0], 7) if (span := self.span) else None

    @property
    def audio_channel(self) -> int | None:
        """The one channel of its video's sound on which it is spoken, or None for their mix."""
        return self.alignment.audio_channel if self.alignment else None

    @property
    def unheard(self) -> int | None:
        """The number of its written words that the aligner did not hear."""
        return None if not self.alignment or self.alignment.unheard is None else len(self.alignment.unheard)


class VideoEntry(msgspec.Struct):
    """A video, with its features and its sentences."""

    video: Video
    features: Features
    sentences: list[SentenceEntry]
    speakers: VideoSpeakers | None = None

    @property
    def audio_track(self) -> int | None:
        """The stream index of the sound track that has its speech, or None for the default track."""
        return sound_track(self.video, (each.alignment for each in self.sentences if each.alignment))


def current_alignment(sentence: Sentence, row: Alignment | None) -> Alignment | None:
    """Return a row of alignments.jsonl if it was made from the sentence's present text."""
    return row if row and (row.written or row.text) == sentence.text else None


def all_translations(
    sentence: Sentence, label: str | None, post_edits: dict[str, dict[str, str]]
) -> dict[str, str]:
    """Return a sentence's translations. A recipe's go before a post-edit, and that before a subtitle."""
    edited = post_edits.get(sentence.text or "", {}) | post_edits.get(label or "", {})
    return edited | sentence.translations if sentence.fixed_times else sentence.translations | edited


class Catalog:
    """Reads a work folder's videos one at a time, by id or in order."""

    def __init__(self, workdir: Workdir, columns: Sequence[Column] = ()) -> None:
        self.workdir = workdir
        self.columns = {column.name: column for column in columns}

    def __iter__(self) -> Iterator[VideoEntry]:
        """Return every fetched video with all of its sentences, kept or not."""
        return (self._join(video) for video in self.workdir.videos)

    def __getitem__(self, video_id: str) -> VideoEntry:
        video = self.workdir.videos.first(video_id)
        if video is None:
            raise KeyError(video_id)
        return self._join(video)

    def members(self) -> list[Member]:
        """Return the videos that `assemble` put into a split."""
        self.workdir.require(self.workdir.members, "assemble")
        return [member for member in self.workdir.members if member.split is not None]

    def assembled(self, member: Member) -> VideoEntry:
        """Return a member's video with only the sentences that are in the dataset."""
        wanted = set(member.sentences)
        entry = self[member.video_id] if member.video_id in self.workdir.videos.blocks() else None
        found = (
            [each for each in entry.sentences if each.kept and each.sentence.id in wanted] if entry else []
        )
        if entry is None or len(found) != len(wanted):
            raise How2Error(f"{member.video_id} has changed since the dataset was assembled. Run `how2 run`.")
        return VideoEntry(entry.video, entry.features, found, entry.speakers)

    def post_edits(self, video_id: str) -> dict[str, dict[str, str]]:
        """Return a video's accepted translations, by their source text and then by language."""
        return self._post_edits.get(video_id, {})

    @cached_property
    def _post_edits(self) -> dict[str, dict[str, dict[str, str]]]:
        edits: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for language in target_languages(self.workdir):
            for row in TranslationFiles(self.workdir, language).translations(POST_EDIT).values():
                edits[row.video_id].setdefault(row.source, {})[language] = row.text
        return dict(edits)

    def _join(self, video: Video) -> VideoEntry:
        names = {"sentences", "alignments", "clips", "features", SPEAKERS}
        names.update(column.manifest for column in self.columns.values() if column.manifest)
        rows = {name: self.workdir.manifest(name).of(video.id) for name in names}
        return join(video, rows, self.post_edits(video.id), self.columns.values())


def join(
    video: Video,
    rows: Mapping[str, list[Any]],
    post_edits: dict[str, dict[str, str]],
    columns: Collection[Column],
) -> VideoEntry:
    """Return a video's entry with these `columns`, given its `rows` by the name of their manifest."""
    alignments: dict[str, Alignment] = {row.id: row for row in rows.get("alignments", ())}
    clips: dict[str, Clip] = {row.id: row for row in rows.get("clips", ())}
    features = next(iter(rows.get("features", ())), None) or Features(video_id=video.id)
    speech, visual = features.speech, features.visual
    visual_rows = {item: row for row, item in enumerate(visual.spans.items())} if visual else {}
    measured = {name: by_sentence(rows[name]) for name in {each.manifest for each in columns} if name}
    speakers: VideoSpeakers | None = next(iter(rows.get(SPEAKERS, ())), None)
    entries = []
    for sentence in rows["sentences"]:
        alignment = current_alignment(sentence, alignments.get(sentence.id))
        kept = sentence.fixed_times or (alignment.keep if alignment else video.media is None)
        translations = all_translations(sentence, (alignment or sentence).text, post_edits)
        entry = SentenceEntry(sentence, alignment, None, None, None, translations, kept)
        span = entry.span if kept else None
        clip = clips.get(sentence.id)
        if clip and (clip.start, clip.end) == span:
            entry.clip = clip
        if speech and (
            speech.imported or (entry.clip and speech.clips.get(sentence.id) == entry.clip.checksum)
        ):
            entry.matrix = speech.matrices.get(sentence.id)
        if span:
            entry.visual_row = visual_rows.get((sentence.id, span))
        if visual and entry.visual_row is not None:
            entry.shot_cuts = visual.shot_cuts.get(sentence.id)
            entry.text_match = visual.text_match.get(sentence.id)
        if speakers and (spoken := speakers.sentences.get(sentence.id)) and spoken[:2] == entry.span:
            entry.diarized_speaker = spoken[2]
        for column in columns:
            source = measured[column.manifest].get(sentence.id) if column.manifest else entry
            entry.columns[column.name] = column.value(source)
        entries.append(entry)
    return VideoEntry(video, features, entries, speakers)
