"""Every sentence, in script files that the page loads a few at a time. page/corpus.js reads them.

Sentences are numbered through the corpus. One small piece has what is needed to sort and filter them; the
others have their details, or their text alone for searching, in runs of a fixed length. They are scripts
because a page opened from disk may run those, but may not read JSON.
"""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from how2.common.errors import Unusable
from how2.common.files import digest, write_bytes
from how2.common.reasons import describe
from how2.processing.decisions.store import Decisions
from how2.runner.fingerprints import file_status, fingerprint
from how2.tools.report.outcomes import Loss, VideoOutcome, excluded_ids
from how2.tools.report.playback import needs_wav, span_to_play, write_sound
from how2.workdir.catalog import SentenceEntry
from how2.workdir.folder import Workdir

DETAILS_PER_PIECE = 200
TEXTS_PER_PIECE = 5_000
_COLUMNS = ("videos", "scores", "outcomes", "origins", "excluded", "corrected", "details", "texts")
_PIECE = re.compile(r"how2-[0-9a-f]{16}\.(js|wav)")


class Pieces:
    """Writes files that are named for their content, so the last report stays whole until it is replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._names: set[str] = set()

    def write(self, content: Any) -> str:
        """Write one piece, and return its file's name."""
        # JSON.parse is quicker than a literal, and reads a key called __proto__ as any other.
        literal = msgspec.json.encode(msgspec.json.encode(content).decode())
        script = b"how2Piece(JSON.parse(" + literal + b"));\n"
        path = self.folder / f"how2-{digest(script)}.js"
        if not (path.is_file() and path.read_bytes() == script):
            write_bytes(path, script)
        self._names.add(path.name)
        return path.name

    def write_sound(self, media: Path, track: int | None) -> str | None:
        """Write a file's sound unless an earlier report has, and return its name, if it has any."""
        path = self.folder / f"how2-{fingerprint(os.fsencode(media), file_status(str(media)), track)}.wav"
        if not path.is_file():
            try:
                write_sound(media, track, path)
            except Unusable:
                return None
        self._names.add(path.name)
        return path.name

    def remove_others(self) -> None:
        """Delete the pieces of earlier reports, and nothing else."""
        for path in self.folder.iterdir():
            if _PIECE.fullmatch(path.name) and path.name not in self._names:
                path.unlink()


class Listing:
    """Collects the sentences video by video, and writes a piece whenever one is full."""

    def __init__(
        self, workdir: Workdir, pieces: Pieces, topic_of: Mapping[str, int], exclusions: Decisions | None
    ) -> None:
        self._exclusions = exclusions
        self._workdir = workdir
        self._pieces = pieces
        self._topic_of = topic_of
        # Each sentence's outcome is a position among these.
        self.outcomes: dict[Loss | None, int] = {None: 0}
        # The number of sentences from each origin, which is again given by its position.
        self.origins: Counter[str] = Counter()
        self._index: dict[str, list[Any]] = {name: [] for name in _COLUMNS}
        self._videos: dict[str, Any] = {}
        self._details: list[Any] = []
        self._texts: list[str] = []

    def add(self, outcome: VideoOutcome) -> None:
        """List the sentences of one video."""
        if not outcome.sentences:
            return
        video, index = outcome.entry.video, self._index
        index["videos"].append([video.id, len(outcome.sentences), self._topic_of.get(video.id), video.title])
        excluded = excluded_ids(outcome, self._exclusions)
        if video.id in excluded:
            index["excluded"].append({"id": video.id, "video": video.id})
        described = _describe_video(outcome) | self._whole_media(outcome)
        for each in outcome.sentences:
            sentence, alignment = each.entry.sentence, each.entry.alignment
            if sentence.written is not None:
                row = len(index["scores"])
                index["corrected"].append(
                    {"row": row, "id": sentence.id, "text": sentence.text, "written": sentence.written}
                )
            # An official sentence whose text is lost has no origin.
            origin = sentence.origin or ("subtitles" if sentence.text else "lost")
            self.origins[origin] += 1
            index["origins"].append(list(self.origins).index(origin))
            index["scores"].append(
                None if not alignment or alignment.score is None else round(alignment.score, 3)
            )
            index["outcomes"].append(self.outcomes.setdefault(each.loss, len(self.outcomes)))
            if sentence.id in excluded:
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
                    loss and {"reason": loss.reason, "label": describe(loss.reason).explanation}
                    for loss in self.outcomes
                ],
                "originNames": list(self.origins),
                "detailsPerPiece": DETAILS_PER_PIECE,
                "textsPerPiece": TEXTS_PER_PIECE,
            }
        )

    def _whole_media(self, outcome: VideoOutcome) -> dict[str, Any]:
        """Return the files that play a sentence without a clip. A WAV goes before the source."""
        video = outcome.entry.video
        recording = next((each.clip.recording for each in outcome.entry.sentences if each.clip), None)
        sound = None
        if video.media and not recording and needs_wav(media := self._workdir.resolve(video.media)):
            sound = self._pieces.write_sound(media, video.audio_track)
        return {
            "sound": sound,
            "whole": _addresses(recording, video.media),
            "picture": _addresses(video.media)[0] if video.media and video.has_picture else None,
        }

    def _write_details(self) -> None:
        self._index["details"].append(
            self._pieces.write({"videos": self._videos, "sentences": self._details})
        )
        self._videos, self._details = {}, []

    def _write_texts(self) -> None:
        self._index["texts"].append(self._pieces.write(self._texts))
        self._texts = []


def _describe_video(outcome: VideoOutcome) -> dict[str, Any]:
    video = outcome.entry.video
    return {
        "split": outcome.split,
        "summary": video.summary,
        "automatic": video.automatic_subtitles,
        "problems": [
            detail for detail in (outcome.detail, *(flag.detail for flag in outcome.flags)) if detail
        ],
    }


def _describe(entry: SentenceEntry) -> dict[str, Any]:
    words = entry.alignment.words if entry.alignment else []
    span = span_to_play(entry)
    return {
        "id": entry.sentence.id,
        "text": entry.sentence.text,
        "written": entry.sentence.written,
        "label": entry.text,
        "unheard": " ".join(entry.alignment.unheard or []) if entry.alignment else "",
        "speaker": entry.speaker,
        "official": entry.sentence.fixed_times,
        "translations": entry.translations,
        "translationOrigins": entry.translation_origins,
        "span": span,
        "aligned": span == entry.span,
        "words": [(word.text, word.start, word.end) for word in words],
        "clips": _addresses(entry.clip.video, entry.clip.audio) if entry.clip else [],
    }


def _addresses(*paths: str | None) -> list[str]:
    """Return manifests' paths as URLs: relative to the work folder, except for a user's own files."""
    found = [Path(path) for path in paths if path]
    return [path.as_uri() if path.is_absolute() else quote(path.as_posix()) for path in found]
