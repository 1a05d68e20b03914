"""Everything known about one video, joined across the manifests.

A later stage's row is attached only while it still describes the earlier stage's row, so a half-updated
work folder never pairs new text with old times or old features.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import msgspec

from how2.common.errors import How2Error
from how2.records import Alignment, Clip, Features, Member, Sentence, Translation, Video
from how2.workdir.folder import Workdir

POST_EDIT = "post-edit"
DRAFT = "draft"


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

    @property
    def text(self) -> str | None:
        """Its label: the text as the aligner heard it, or else as it is written."""
        return (self.alignment or self.sentence).text

    @property
    def speaker(self) -> str | None:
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
    def span(self) -> tuple[float, float] | None:
        """Its fixed or aligned start and end in seconds. Cue times are only a hint, so they never count."""
        row = self.sentence if self.sentence.fixed_times else self.alignment
        if row is None or row.start is None or row.end is None:
            return None
        return row.start, row.end


class VideoEntry(msgspec.Struct):
    """A video, with its features and its sentences."""

    video: Video
    features: Features
    sentences: list[SentenceEntry]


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

    def __init__(self, workdir: Workdir) -> None:
        self.workdir = workdir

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
        return VideoEntry(entry.video, entry.features, found)

    def post_edits(self, video_id: str) -> dict[str, dict[str, str]]:
        """Return a video's accepted translations, by their source text and then by language."""
        return self._post_edits.get(video_id, {})

    @cached_property
    def _post_edits(self) -> dict[str, dict[str, dict[str, str]]]:
        edits: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for path in sorted(self.workdir.translations.glob("*.jsonl")):
            try:
                rows = msgspec.json.Decoder(Translation).decode_lines(path.read_bytes())
            except msgspec.DecodeError as error:
                raise How2Error(f"{path} is damaged: {error}.") from error
            for row in rows:
                if row.kind == POST_EDIT:
                    edits[row.video_id].setdefault(row.source, {})[path.stem] = row.text
        return dict(edits)

    def _join(self, video: Video) -> VideoEntry:
        workdir = self.workdir
        alignments = {row.id: row for row in workdir.alignments.of(video.id)}
        clips = {row.id: row for row in workdir.clips.of(video.id)}
        features = workdir.features.first(video.id) or Features(video_id=video.id)
        speech, visual = features.speech, features.visual
        visual_rows = {item: row for row, item in enumerate(visual.spans.items())} if visual else {}
        entries = []
        for sentence in workdir.sentences.of(video.id):
            alignment = current_alignment(sentence, alignments.get(sentence.id))
            kept = sentence.fixed_times or (alignment.keep if alignment else video.media is None)
            translations = all_translations(sentence, (alignment or sentence).text, self.post_edits(video.id))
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
            entries.append(entry)
        return VideoEntry(video, features, entries)
