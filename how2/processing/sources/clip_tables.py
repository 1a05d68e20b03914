"""Read the tables that hold the text of many clips: LJSpeech's, Common Voice's, LibriSpeech's and Kaldi's.

Each video gets its own rows and not the table's path, so that editing a row outdates no other video.
"""

# Paths are strings here, because a Path for each of 100,000 clips takes seconds.
# ruff: noqa: PTH113, PTH118, PTH119, PTH120

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from msgspec.structs import replace

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import decode_text
from how2.processing.sources import names
from how2.processing.sources.videos import SourceVideo, TableRow
from how2.processing.text.readers.tables import (
    MAX_ROWS_ABOVE_HEADER,
    Row,
    count_words,
    named_columns,
    split_rows,
    time_in,
)
from how2.processing.text.subtitles import code_pages
from how2.processing.text.writing import share

# Common Voice's largest table, that of English, has about 700 MB.
MAX_TABLE_BYTES = 1_000_000_000
_SUFFIXES = (".csv", ".tsv", ".psv", ".txt", ".list")
_KALDI_TEXT = "text"
# Common Voice's listeners found that these clips do not say their sentences.
_KNOWN_WRONG = "invalidated.tsv"
# So many rows show what each column holds.
_SAMPLED_ROWS = 200

_CLIP_HEADER = re.compile(
    r"(?:(?:audio|wav|video|media|clip|utt|utterance)[ _]?)?(?:file)?[ _]?(?:name|path|id)?", re.IGNORECASE
)
# LibriSpeech and LibriTTS name a table after its reader and chapter.
_READERS_TABLE = re.compile(r"(\w+?)[-_]\w+\.trans\.t(?:xt|sv)")
# Kaldi's data augmentation makes such copies of a recording, whose times are not the file's.
_ALTERED_SOUND = re.compile(r" (?:speed|tempo|trim) ")

# This returns the videos that a table's cell names.
Finder = Callable[[str], list[SourceVideo]]


def is_table(path: str) -> bool:
    """Return whether a file has a name that such a table may have."""
    return path.lower().endswith(_SUFFIXES) or os.path.basename(path) == _KALDI_TEXT


def tables_among(paths: Iterable[str], videos: Mapping[str, SourceVideo]) -> list[str]:
    """Return the files that may be such tables, less those that belong to one video."""
    tables = {path for path in paths if is_table(path) and os.path.basename(path) != _KNOWN_WRONG}
    return list(tables.difference(*(video.files() for video in videos.values())))


def add_rows(tables: Iterable[str], videos: dict[str, SourceVideo], language: str) -> None:
    """Give their rows to the videos that have no subtitles or plain transcript. The nearest table counts.

    `videos` is keyed by path, and gains the recordings that a Kaldi folder's wav.scp names.
    """
    nearest_first = sorted(tables, key=lambda path: (-path.count(os.sep), len(path), path))
    index = _ClipIndex(videos, nearest_first)
    for table in nearest_first:
        find = partial(index.find, table)
        try:
            if _is_kaldi(table):
                found = list(_kaldi_rows(Path(table).parent, find, videos, language))
            else:
                found = list(_rows(table, find, language)) if index.lacks_text else []
        except (How2Error, OSError, ValueError) as error:
            say(f"Passed over {table} as a table of clips: {str(error).rstrip('.')}.")
            continue
        name = os.path.basename(table)
        by_clip = defaultdict(list)
        for video, row in found:
            if row.text and not video.has_own_text:
                by_clip[video.media[0]].append(row)
        for path, video in {video.media[0]: video for video, _ in found}.items():
            known = video.fallbacks
            # A Kaldi recording may have segments in the folders of several splits.
            if (rows := by_clip[path]) and (not known.rows or (known.table == name and rows[0].end)):
                video.fallbacks = replace(known, rows=tuple(dict.fromkeys([*known.rows, *rows])), table=name)


class _ClipIndex:
    """This finds clips by name below a table's folder, or below the nearest folder above it that has any."""

    def __init__(self, videos: Mapping[str, SourceVideo], tables: list[str]) -> None:
        clips = [video for video in videos.values() if video.media] if tables else []
        self.lacks_text = not all(video.has_own_text for video in clips)
        above = {
            folder: list(_upwards(folder)) for folder in {os.path.dirname(each.media[0]) for each in clips}
        }
        holders = {folder for folders in above.values() for folder in folders}
        self._scopes = {
            table: next((each for each in _upwards(os.path.dirname(table)) if each in holders), None)
            for table in tables
        }
        scopes = set(self._scopes.values())
        self._clips: dict[tuple[str | None, str], list[SourceVideo]] = defaultdict(list)
        for video in clips:
            *_, parent, stem = _without_suffix(video.media[0]).split("/")
            for scope in scopes.intersection(above[os.path.dirname(video.media[0])]):
                self._clips[scope, stem].append(video)
                self._clips[scope, f"{parent}/{stem}"].append(video)

    def find(self, table: str, cell: str) -> list[SourceVideo]:
        """Return the clip that a name or a path means, in each of its formats, unless that is in doubt."""
        path, scope = _without_suffix(cell), self._scopes[table]
        *folders, stem = path.split("/")
        found = self._clips.get((scope, "/".join([*folders[-1:], stem]))) or self._clips.get(
            (scope, stem), []
        )
        if len(found) > 1 and folders:
            found = [each for each in found if _without_suffix(each.media[0]).endswith(path.lstrip("."))]
        is_one_clip = len(found) == 1 or len({os.path.dirname(each.media[0]) for each in found}) == 1
        return found if is_one_clip else []


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    yield from map(str, Path(folder).parents)


def _without_suffix(path: str) -> str:
    """Return a path with forward slashes, in lower case, and without a media suffix."""
    path = names.folded(path.replace("\\", "/"))
    return path.rpartition(".")[0] if path.endswith(names.MEDIA_SUFFIXES) else path


def _read(path: Path, language: str) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_TABLE_BYTES // 10**9} GB")
    return decode_text(path.read_bytes(), path.name, code_pages(language))


def _rows(table: str, find: Finder, language: str) -> Iterator[tuple[SourceVideo, TableRow]]:
    """Yield each clip that a table names, with its row. A file of anything else yields nothing."""
    text = _read(Path(table), language)
    # LibriSpeech has only a space after the name, and its text may have commas.
    for rows in (partial(split_rows, text), partial(_spaced_rows, text)):
        if sample := list(
            islice((row for row in rows() if len(row) > 1 and any(map(find, row))), _SAMPLED_ROWS)
        ):
            break
    else:
        return
    columns = list(zip_longest(*sample, fillvalue=""))
    key = max(range(len(columns)), key=lambda at: sum(len(cell) for cell in set(columns[at]) if find(cell)))
    headers = (row for row in islice(rows(), MAX_ROWS_ABOVE_HEADER) if len(row) > key and not find(row[key]))
    header = next((row for row in headers if _is_header(row, key)), None)
    kinds = named_columns(header) if header else _inferred_columns(columns, key)
    if kinds.get("text", key) == key:
        return
    reader = found[1] if (found := _READERS_TABLE.fullmatch(os.path.basename(table))) else None
    for row in rows():
        for video in find(row[key]) if len(row) > key else ():
            cells = defaultdict(str, {kind: row[at] for kind, at in kinds.items() if at < len(row)})
            start, end = time_in(cells["start"]), time_in(cells["end"])
            times = () if start is None or end is None else (start, end)
            yield video, TableRow(cells["text"] or cells["written"], cells["speaker"] or reader, *times)


def _is_header(row: Row, key: int) -> bool:
    is_known = "text" in named_columns(row) and not any(map(str.isdigit, row[key]))
    return is_known or bool(row[key] and _CLIP_HEADER.fullmatch(row[key]))


def _spaced_rows(text: str) -> Iterator[Row]:
    """Yield each line's first word and its rest, if the first words are ids and not the start of prose."""
    lines = [line for line in text.split("\n") if line.strip()]
    if share(re.match(r"\s*\S*[\d_]", line) for line in lines[:_SAMPLED_ROWS]) >= 0.9:
        yield from (line.strip().split(None, 1) for line in lines)


def _inferred_columns(columns: list[tuple[str, ...]], key: int) -> dict[str, int]:
    """Return the columns of the text and the speaker in a table without a header."""
    sizes = {
        at: sum(map(len, set(column)))
        for at, column in enumerate(columns)
        if at != key and share(map(_may_be_speech, filter(None, column))) >= 0.5
    }
    if not sizes:
        return {}
    written, *later = (at for at, size in sizes.items() if 2 * size >= max(sizes.values()))
    # LJSpeech has the text twice, and the second spells its numbers and abbreviations out.
    words = {word for cell in columns[written] for word in cell.split()}
    spoken = (
        at for at in later if share(word in words for cell in columns[at] for word in cell.split()) > 0.3
    )
    kinds = {"written": written, "text": next(spoken, written)}
    for at, column in enumerate(columns):
        recurs = len(set(column)) < len(column) or len(column) <= 3
        is_name = all(count_words(cell) <= 3 and not re.fullmatch(r"\d*[.,]\d+|", cell) for cell in column)
        if at not in (key, written, *later) and recurs and is_name and not any(map(_is_place, column)):
            kinds.setdefault("speaker", at)
    return kinds


def _may_be_speech(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not _is_place(cell)


def _is_place(cell: str) -> bool:
    return bool(names.split_name(cell)[1]) or (" " not in cell and "/" in cell)


def _is_kaldi(table: str) -> bool:
    folder, name = os.path.split(table)
    return name == _KALDI_TEXT and any(
        os.path.isfile(os.path.join(folder, each)) for each in ("wav.scp", "utt2spk")
    )


def _kaldi_rows(
    folder: Path, find: Finder, videos: dict[str, SourceVideo], language: str
) -> Iterator[tuple[SourceVideo, TableRow]]:
    """Yield each utterance of a Kaldi data folder, with its recording."""

    def read(name: str) -> dict[str, str]:
        lines = _read(folder / name, language).split("\n") if (folder / name).is_file() else []
        return {fields[0]: "".join(fields[1:]) for line in lines if (fields := line.strip().split(None, 1))}

    texts, sounds, speakers, segments = map(read, (_KALDI_TEXT, "wav.scp", "utt2spk", "segments"))
    bases, recordings = list(_upwards(str(folder))), {}
    for utterance, text in texts.items():
        recording, *span = segments.get(utterance, utterance).split() or [utterance]
        if recording not in recordings:
            recordings[recording] = _recording(recording, sounds.get(recording), bases, find, videos)
        times = [time for time in map(time_in, span[:2]) if time is not None]
        # Kaldi's convention for an unknown speaker is the utterance's own id.
        speaker = speakers.get(utterance) if speakers.get(utterance) != utterance else None
        yield from ((video, TableRow(text, speaker, *times)) for video in recordings[recording])


def _recording(
    name: str, entry: str | None, bases: list[str], find: Finder, videos: dict[str, SourceVideo]
) -> list[SourceVideo]:
    """Return the video of an entry of wav.scp, which may be a command. That is searched, and never run."""
    if not entry:
        return find(name)
    if entry.endswith("|"):
        words = map("".join, re.findall(r"\"([^\"]*)\"|'([^']*)'|([^\s|<]+)", entry))
        files = [word for word in words if word.lower().endswith((*names.MEDIA_SUFFIXES, ".sph"))]
        if not files or _ALTERED_SOUND.search(entry):
            return []
        entry = files[0]
    # A relative path starts at the recipe's folder, which is somewhere above.
    places = (os.path.normpath(os.path.join(base, entry)) for base in bases)
    path = next(filter(os.path.exists, places), None)
    if path is None and (moved := find(entry)):
        return moved
    path = path or os.path.normpath(os.path.join(bases[0], entry))
    return [videos.setdefault(path, SourceVideo(name=name, media=[path]))]
