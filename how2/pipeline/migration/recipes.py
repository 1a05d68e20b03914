"""Bring the file that holds a video's entry in a recipe from work folder format 1 to format 2.

The entry of a recipe's video has kept its shape. That of one of How2's videos held the offsets and the
copies' texts, from which each stage cut the sentences anew. It now holds the sentences.
"""

from pathlib import Path

import msgspec

from how2.common.files import digest, write_bytes
from how2.processing.sources.official.reading import to_video
from how2.processing.sources.rebuilding.texts import Texts
from how2.processing.sources.recipe import CHANGED_SUBTITLES, COPY, COPY_2000H, SUBTITLES, RecipeEntry
from how2.records import Video
from how2.workdir.folder import Workdir


class _How2Texts(msgspec.Struct):
    """The fields that today's entry lacks."""

    offsets: dict[str, tuple[int, int]] = {}
    subtitles_sha1: str | None = None
    english: dict[str, str] = {}
    english_2000h: dict[str, str] = {}
    portuguese: dict[str, str] = {}
    # The rewritten file keeps this, so that a migration that was killed can be repeated.
    format_1_hash: str | None = None


def upgrade_entry(workdir: Workdir, video: Video, copy: Path | None = None) -> str | None:
    """Rewrite an entry whose shape has changed, in place or as a `copy`, and return its hash in format 1."""
    path = workdir.resolve(str(video.recipe))
    data = path.read_bytes()
    entry, old = (msgspec.json.decode(data, type=RecipeEntry), msgspec.json.decode(data, type=_How2Texts))
    if entry.sentences or not entry.segments:
        return old.format_1_hash
    new = _cut(workdir, video, entry, old)
    entry.sentences, entry.text_fault, entry.translated = new.sentences, new.text_fault, new.translated
    fields = msgspec.to_builtins(entry) | {"format_1_hash": digest(data)}
    write_bytes(copy or path, msgspec.json.encode(fields))
    return digest(data)


def _cut(workdir: Workdir, video: Video, entry: RecipeEntry, old: _How2Texts) -> RecipeEntry:
    recipe = to_video(video.id, video.split, entry.segments, old.offsets, old.portuguese, old.subtitles_sha1)
    tables = {COPY_2000H: old.english_2000h, COPY: old.english}
    copied = {name: (text, origin) for origin, table in tables.items() for name, text in table.items()}
    path = workdir.resolve(video.subtitles) if video.subtitles else None
    if path and not path.is_file():
        # The copy may be on a disk that is not mounted. What was cut from it must not be lost.
        for row in workdir.sentences.of(video.id):
            if row.text and row.origin in (SUBTITLES, CHANGED_SUBTITLES):
                copied[row.id] = row.text, row.origin
    texts = Texts(recipe, "en", copied)
    if path:
        texts.read(path, str(video.subtitles))
    return texts.entry()
