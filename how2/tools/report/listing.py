"""Every sentence, in pieces that the page loads as it needs them. page/corpus.js reads them.

Sentences are numbered through the corpus. One small piece, the index, has each sentence's outcome and names
the other pieces. Those hold the sentences' details, their text for searching, or one column's values.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from how2.common.reasons import describe
from how2.processing.decisions.quotes import VideoText
from how2.processing.decisions.store import Decisions
from how2.tools.report.faces import describe_face
from how2.tools.report.outcomes import EXCLUDED, WAITING, Loss, VideoOutcome
from how2.tools.report.pieces import Pieces, Series
from how2.tools.report.playback import needs_wav, span_to_play
from how2.tools.report.thresholds import Judgement, Thresholds
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry

DETAILS_PER_PIECE = 200
TEXTS_PER_PIECE = 5_000
VALUES_PER_PIECE = 25_000
_INDEX_KEYS = ("videos", "outcomes", "marks", "corrections", "details")
# What was decided, and when, by the id of the sentence or the video. page/saved.js starts from these.
_Notes = dict[str, dict[str, Any]]


class Listing:
    """Collects the sentences video by video, and writes a piece whenever one is full."""

    def __init__(
        self,
        catalog: Catalog,
        pieces: Pieces,
        topic_of: Mapping[str, int],
        thresholds: Thresholds,
        url_of: Callable[[Path], str],
    ) -> None:
        self._workdir = catalog.workdir
        self._exclusions = Decisions(self._workdir, "exclusions")
        self._corrections = Decisions(self._workdir, "corrections")
        self._pieces = pieces
        self._topic_of = topic_of
        self._thresholds = thresholds
        self._url_of = url_of
        # Each sentence's outcome is a position among these.
        self.outcomes: dict[Loss | None, int] = {None: 0}
        # The number of sentences from each origin.
        self.origins: Counter[str] = Counter()
        self._index: dict[str, list[Any]] = {name: [] for name in _INDEX_KEYS}
        self._columns = {name: Series(pieces, VALUES_PER_PIECE) for name in catalog.columns}
        self._texts = Series(pieces, TEXTS_PER_PIECE)
        self._videos: dict[str, Any] = {}
        self._details: list[Any] = []
        # Each sentence that was set aside, with its place in their list.
        self._set_aside: dict[int, tuple[float, float]] = {}

    def add(self, outcome: VideoOutcome) -> None:
        """List the sentences of one video."""
        if not outcome.sentences:
            return
        video, index = outcome.entry.video, self._index
        index["videos"].append([video.id, len(outcome.sentences), self._topic_of.get(video.id), video.title])
        text = VideoText([each.sentence for each in outcome.entry.sentences])
        notes = {"marks": self._marks(outcome), "corrections": self._right_texts(outcome.entry)}
        if mark := notes["marks"].get(video.id):
            index["marks"].append({"id": video.id, "video": video.id} | mark)
        described = self._describe_video(outcome)
        for number, (entry, loss) in enumerate(outcome.sentences):
            sentence, row = entry.sentence, len(index["outcomes"])
            nth, count = text.occurrence(number)
            subject = {"id": sentence.id, "text": sentence.text, "written": sentence.written}
            subject["occurrence"] = f"{nth} of {count}" if count > 1 else None
            for kind, by_id in notes.items():
                if note := by_id.get(sentence.id):
                    index[kind].append(subject | {"video": video.id, "row": row} | note)
            # An official sentence whose text is lost has no origin.
            self.origins[entry.origin or "lost"] += 1
            index["outcomes"].append(self.outcomes.setdefault(loss, len(self.outcomes)))
            judged = self._thresholds.judge(entry, loss)
            if loss not in (None, WAITING):
                self._set_aside[row] = _distance_from_kept(entry, judged)
            for name, value in entry.columns.items():
                self._columns[name].append(value)
            self._texts.append(_searchable(entry))
            self._videos[video.id] = described
            face = describe_face(self._workdir, entry)
            self._details.append(subject | self._describe(entry) | face | {"judged": judged})
            if len(self._details) == DETAILS_PER_PIECE:
                self._write_details()

    def finish(self) -> str:
        """Write what is left, and return the name of the index."""
        if self._details:
            self._write_details()
        rest = {
            "losses": [
                loss and {"reason": loss.reason, "label": describe(loss.reason).explanation}
                for loss in self.outcomes
            ],
            "setAside": self._pieces.write(sorted(self._set_aside, key=self._set_aside.__getitem__)),
            "columns": [series.finish() for series in self._columns.values()],
            "texts": self._texts.finish(),
            "detailsPerPiece": DETAILS_PER_PIECE,
            "textsPerPiece": TEXTS_PER_PIECE,
        }
        return self._pieces.write(self._index | rest)

    def _write_details(self) -> None:
        piece = {"videos": self._videos, "sentences": self._details}
        self._index["details"].append(self._pieces.write(piece))
        self._videos, self._details = {}, []

    def _marks(self, outcome: VideoOutcome) -> _Notes:
        """Return which of a video's sentences, or the video itself, are excluded or were unmarked."""
        if latest := self._exclusions.latest(outcome.entry):
            return {name: {"lifted": d.entry.keep, "decided": d.decided} for name, d in latest.items()}
        # Where no decision is recorded, the manifests stand in.
        if outcome.loss == EXCLUDED:
            return {outcome.entry.video.id: {"decided": 0}}
        return {each.sentence.id: {"decided": 0} for each, loss in outcome.sentences if loss == EXCLUDED}

    def _right_texts(self, entry: VideoEntry) -> _Notes:
        """Return the right text of each sentence that was corrected, or whose source text was restored."""
        sentences = [each.sentence for each in entry.sentences]
        notes = {each.id: {"right": each.text, "decided": 0} for each in sentences if each.written}
        if latest := self._corrections.latest(entry):
            decisions = self._corrections.of(entry.video.id)
            pairs = [(each.quote, str(each.entry.correction)) for each in decisions if each.quote]
            texts, lost = self._corrections.text(entry).corrected(pairs)
            for sentence, right in zip(sentences, texts, strict=True):
                if right and (decision := latest.get(sentence.id)) and decision.quote not in lost:
                    notes[sentence.id] = {"right": right, "decided": decision.decided}
        return notes

    def _describe_video(self, outcome: VideoOutcome) -> dict[str, Any]:
        video, sentences = outcome.entry.video, outcome.entry.sentences
        mixed = (each for each in sentences if each.audio_channel is None)
        recording = next((each.clip.recording for each in mixed if each.clip), None)
        sound = self._workdir.resolve(recording) if recording else None
        source = None
        # The words of an official sentence may be spoken outside its clip.
        clips_suffice = all(each.clip and not each.sentence.fixed_times for each in sentences)
        if video.media and not (clips_suffice and sound and sound.is_file()):
            source = self._workdir.resolve(video.media)
            if not sound and needs_wav(source):
                sound = self._pieces.write_sound(source, outcome.entry.audio_track)
            if not source.is_relative_to(self._workdir.root):
                source = self._pieces.link(source)
        return {
            "split": outcome.split,
            "summary": video.summary,
            "automatic": video.automatic_subtitles,
            "problems": list(filter(None, [outcome.detail, *(flag.detail for flag in outcome.flags)])),
            # The files that play a sentence without a clip, the best first.
            "whole": [self._url_of(path) for path in (sound, source) if path],
            "picture": self._url_of(source) if source and video.has_picture else None,
        }

    def _describe(self, entry: SentenceEntry) -> dict[str, Any]:
        words = entry.alignment.words if entry.alignment else []
        clips = (entry.clip.video, entry.clip.audio) if entry.clip else ()
        span = span_to_play(entry)
        return {
            "label": entry.text,
            "unheard": " ".join(entry.alignment.unheard or []) if entry.alignment else "",
            "values": list(entry.columns.values()),
            "official": entry.sentence.fixed_times,
            "translations": entry.translations,
            "translationOrigins": entry.translation_origins,
            "span": span,
            "aligned": span == entry.span,
            "words": [(word.text, word.start, word.end) for word in words],
            # Relative to the work folder.
            "clips": [quote(path) for path in clips if path],
        }


def _searchable(entry: SentenceEntry) -> str:
    """Return a line each for a sentence's id, its text, its speaker and its translations."""
    texts = filter(None, dict.fromkeys([entry.sentence.text, entry.text]))
    own = " ".join(" ".join(texts).split())
    return "\n".join([entry.sentence.id, own, entry.speaker or "", *entry.translations.values()])


def _distance_from_kept(entry: SentenceEntry, judged: list[Judgement]) -> tuple[float, float]:
    """Return a key that sorts by how narrowly a threshold was missed, and the other sentences by score."""
    shortfall = 0 if entry.kept else max((each.shortfall for each in judged), default=0)
    score = entry.alignment.score if entry.alignment else None
    return shortfall or math.inf, -(score or 0)
