"""Text and CSV files that list videos, by path, URL or YouTube id."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from how2.common.errors import How2Error
from how2.common.tables import read_rows, unguarded
from how2.processing.sources.names import split_name

SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".xls", ".xlsx", ".ods")

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|ytsearch\w*:|ytarchive:", re.IGNORECASE)
_URL_WITHOUT_SCHEME = re.compile(r"www\.[\w.-]+/|(m\.)?youtube\.com/|youtu\.be/", re.IGNORECASE)
_SOURCE_HEADER = re.compile(r"(video|media|audio)?[ _]?(url|link|path|file|filename|source)?", re.IGNORECASE)
_YOUTUBE_ID = re.compile(
    r"(?:.*(?:[?&]v=|youtu\.be/|/shorts/|/embed/))?([\w-]{11})(?:(?:_\d+)*|[?&#].*)", re.ASCII
)
_ID_HEADER = re.compile(r"((video|youtube|yt|sentence)[ _]?)?(ids?|url|link)|video", re.IGNORECASE)
_SPLIT_NAMES = {
    "train": "train",
    "val": "val",
    "cv": "val",
    "dev5": "dev5",
    "test": "dev5",
    "devtest": "dev5",
}


class Item(NamedTuple):
    """A row of a list: a URL or a path, and perhaps a subtitle file or a transcript for it."""

    source: str
    subtitles: str | None = None
    transcript: str | None = None


def as_url(text: str) -> str | None:
    """Return a text as a URL that yt-dlp takes, or None if it is none."""
    if _URL.match(text):
        return text
    return f"https://{text}" if _URL_WITHOUT_SCHEME.match(text) else None


def read_sources(path: Path) -> list[Item]:
    """Return the URLs and paths in a list."""
    items: list[Item] = []
    column = 0
    for cells in _rows(path):
        places = [_place(cell, path.parent) for cell in cells]
        if any(places):
            found = [place for place in places[column:] + places[:column] if place]
            subtitles = [
                place for place in found if not as_url(place) and split_name(place)[1] == "subtitles"
            ]
            source = next((place for place in found if place not in subtitles), None)
            transcripts = (place for place in found if place != source and _is_transcript(place))
            texts = next(iter(subtitles), None), next(transcripts, None)
            items.append(Item(source, *texts) if source else Item(subtitles[0]))
        elif items:
            raise How2Error(f"In {path}, `{', '.join(cells)}` is neither a URL nor a file or folder.")
        else:
            column = next((n for n, cell in enumerate(cells) if cell and _SOURCE_HEADER.fullmatch(cell)), 0)
    if not any(as_url(item.source) or Path(item.source).exists() for item in items):
        raise How2Error(f"{path} lists no URL, and no file or folder that exists.")
    return items


def read_video_ids(path: Path) -> dict[str, str | None]:
    """Return each YouTube id in a list of ids, URLs or How2 sentence ids, with its row's split."""
    rows = [cells[0].split() if len(cells) == 1 else cells for cells in _rows(path)]
    # A word in a title or header, such as "description", can have the shape of an id.
    header: list[str] = []
    column = first = 0
    for number, cells in enumerate(rows[:5]):
        # Under a header, a row with an id in its place is data, even if another cell says "video".
        if len(cells) == len(header) > column and _YOUTUBE_ID.fullmatch(cells[column]):
            break
        if named := [n for n, cell in enumerate(cells) if _ID_HEADER.fullmatch(cell)]:
            header, column, first = cells, named[0], number + 1
    ids: dict[str, str | None] = {}
    for cells in rows[first:]:
        found = next(filter(None, map(_YOUTUBE_ID.fullmatch, cells[column:] + cells[:column])), None)
        if found:
            ids[found[1]] = next(filter(None, (_SPLIT_NAMES.get(cell.lower()) for cell in cells)), None)
        elif ids or header or "#NAME?" in cells:
            raise How2Error(
                f"In {path}, `{' '.join(cells)}` holds no YouTube id of 11 characters. "
                "A spreadsheet turns an id that starts with a dash into #NAME?."
            )
    if not ids:
        raise How2Error(f"{path} lists no YouTube id.")
    return ids


def _is_transcript(place: str) -> bool:
    return not as_url(place) and split_name(place)[1] == "transcript"


def _rows(path: Path) -> list[list[str]]:
    rows = ([unguarded(cell) for cell in cells] for cells in read_rows(path))
    return [cells for cells in rows if not cells[0].startswith("#") or cells[0] == "#NAME?"]


def _place(cell: str, folder: Path) -> str | None:
    """Return the URL or absolute path in a cell. A missing media file counts, so that it is reported."""
    if not cell or (url := as_url(cell)):
        return url if cell else None
    path = os.path.normpath(folder / Path(cell.replace("\\", "/")).expanduser())
    return path if split_name(cell)[1] in ("media", "subtitles") or os.path.lexists(path) else None
