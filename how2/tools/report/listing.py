"""Every sentence, laid out for the page to load a little at a time. page/corpus.js reads it.

Sentences are numbered through the corpus. One small piece has what is needed to sort and filter them;
the others have their details, or their text alone for searching, in runs of a fixed length.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from how2.tools.report.fates import EXCLUDED, Loss, VideoFate, best_span
from how2.tools.report.pieces import Pieces
from how2.tools.report.reasons import label
from how2.workdir.catalog import SentenceEntry

DETAILS_PER_PIECE = 200
TEXTS_PER_PIECE = 5_000


class Listing:
    def __init__(self, pieces: Pieces, topic_of: Mapping[str, int]) -> None:
        self._pieces = pieces
        self._topic_of = topic_of
        # Each sentence's fate is a position among these.
        self.fates: dict[Loss | None, int] = {None: 0}
        self._index: dict[str, list[Any]] = {
            name: [] for name in ("videos", "scores", "fates", "excluded", "details", "texts")
        }
        self._videos: dict[str, Any] = {}
        self._details: list[Any] = []
        self._texts: list[str] = []

    def add(self, fate: VideoFate) -> None:
        if not fate.sentences:
            return
        video, index = fate.entry.video, self._index
        index["videos"].append([video.id, len(fate.sentences), self._topic_of.get(video.id), video.title])
        if fate.loss == EXCLUDED:
            index["excluded"].append({"id": video.id, "video": video.id})
        described = _describe_video(fate)
        for each in fate.sentences:
            sentence, alignment = each.entry.sentence, each.entry.alignment
            index["scores"].append(
                None if not alignment or alignment.score is None else round(alignment.score, 3)
            )
            index["fates"].append(self.fates.setdefault(each.loss, len(self.fates)))
            if each.loss == EXCLUDED != fate.loss:
                index["excluded"].append({"id": sentence.id, "video": video.id, "text": sentence.text})
            self._videos[video.id] = described
            self._details.append(_describe(each.entry))
            self._texts.append(
                "\n".join([sentence.id, sentence.text or "", *each.entry.translations.values()])
            )
            if len(self._details) == DETAILS_PER_PIECE:
                self._write_details()
            if len(self._texts) == TEXTS_PER_PIECE:
                self._write_texts()

    def finish(self) -> str:
        """Write what is left, and return the name of the piece that names all the others."""
        if self._details:
            self._write_details()
        if self._texts:
            self._write_texts()
        return self._pieces.write(
            self._index
            | {
                "losses": [
                    loss and {"reason": loss.reason, "label": label(loss.reason)} for loss in self.fates
                ],
                "detailsPerPiece": DETAILS_PER_PIECE,
                "textsPerPiece": TEXTS_PER_PIECE,
            }
        )

    def _write_details(self) -> None:
        self._index["details"].append(
            self._pieces.write({"videos": self._videos, "sentences": self._details})
        )
        self._videos, self._details = {}, []

    def _write_texts(self) -> None:
        self._index["texts"].append(self._pieces.write(self._texts))
        self._texts = []


def _describe_video(fate: VideoFate) -> dict[str, Any]:
    video = fate.entry.video
    recording = next((each.clip.recording for each in fate.entry.sentences if each.clip), None)
    return {
        "split": fate.split,
        "summary": video.summary,
        "automatic": video.automatic_subtitles,
        "problems": [detail for detail in (fate.detail, *(flag.detail for flag in fate.flags)) if detail],
        "whole": _addresses(video.media, recording),
    }


def _describe(entry: SentenceEntry) -> dict[str, Any]:
    words = entry.alignment.words if entry.alignment else []
    return {
        "id": entry.sentence.id,
        "text": entry.sentence.text,
        "translations": entry.translations,
        "span": best_span(entry),
        "aligned": entry.span is not None,
        "words": [(word.text, word.start, word.end) for word in words],
        "clips": _addresses(entry.clip.video, entry.clip.audio) if entry.clip else [],
    }


def _addresses(*paths: str | None) -> list[str]:
    """Manifests' paths as URLs: relative to the work folder, except for a user's own files."""
    found = [Path(path) for path in paths if path]
    return [path.as_uri() if path.is_absolute() else quote(path.as_posix()) for path in found]
