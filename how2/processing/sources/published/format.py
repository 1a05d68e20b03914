"""The files of a recipe, and reading them as a stranger's: with limits, and trusting no name in them."""

import codecs
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from how2.common.errors import How2Error
from how2.processing.sources.ids import safe_name
from how2.processing.sources.published.offsets import Offset, Text

VERSION = 1
HEADER, ENTRIES = "recipe.json", "entries.jsonl"
MAX_VIDEOS, MAX_BYTES, MAX_LINE_BYTES = 200_000, 2 * 10**9, 20 * 10**6
_MAX_SENTENCE_SECONDS = 600

Seconds = Annotated[float, Meta(ge=0, le=24 * 3600)]
Language = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}\Z")]
SplitName = Literal["train", "val", "test", "held"]
Origin = Literal["transcript", "machine"] | None
Share = Annotated[float, Meta(ge=0, le=1)]
Decoded = TypeVar("Decoded")


class File(Struct, frozen=True):
    """A file by its name without any folder, its size in bytes and its SHA-256."""

    name: str
    size: int
    sha256: str


class PublishedSentence(Struct, omit_defaults=True):
    """A sentence of the dataset. It has no text if that was its publisher's own and was left out."""

    number: Annotated[int, Meta(ge=0, le=10**6)]
    span: tuple[Seconds, Seconds] | None = None
    score: Share | None = None
    text: Text | None = None
    # Each word's first and past-last character in the text, its start and its end.
    words: list[tuple[Offset, Offset, Seconds | None, Seconds | None]] = []
    origin: Origin = None
    confidence: Share | None = None
    speaker: Text | None = None
    # From the video's subtitles in each language, and from its publisher.
    translations: dict[Language, Text] = {}
    post_edits: dict[Language, Text] = {}


class PublishedVideo(Struct, omit_defaults=True):
    """A line of entries.jsonl."""

    id: str
    split: SplitName
    sentences: list[PublishedSentence]
    url: Annotated[str, Meta(pattern=r"^(?i:https?)://[^\s/]+\S*\Z", max_length=2000)] | None = None
    media: File | None = None
    duration: Seconds | None = None
    audio_track: int | None = None
    # Its subtitles or transcript, and by language those of its translators.
    subtitles: File | None = None
    translations: dict[Language, File] = {}
    automatic_subtitles: bool = False


class SplitSize(Struct):
    """The size of one split, and how many of its sentences have text in each language."""

    videos: Annotated[int, Meta(ge=1, le=MAX_VIDEOS)]
    sentences: Annotated[int, Meta(ge=0, le=10**9)]
    hours: float
    texts: dict[Language, int]


class Header(Struct):
    """The content of recipe.json."""

    version: int
    language: Language
    splits: dict[SplitName, SplitSize]
    # The SHA-1 of the dataset's lists and texts, by their paths in it.
    checksums: dict[Annotated[str, Meta(pattern=r"^data/[a-z]+/(id|segments|text(\.[\w-]+){1,2})\Z")], str]
    settings: dict[str, dict[str, Any]]


class _Version(Struct):
    version: int


def read_header(folder: Path) -> Header:
    """Return a recipe's header, or raise an error that says why it cannot be used."""
    data = _checked(folder, HEADER, MAX_LINE_BYTES).read_bytes()
    if (version := _decode(data, _Version, folder / HEADER).version) != VERSION:
        raise How2Error(
            f"{folder} is a recipe of version {version}, and this how2 reads {VERSION}. Upgrade how2."
        )
    header = _decode(data, Header, folder / HEADER)
    if sum(each.videos for each in header.splits.values()) > MAX_VIDEOS:
        raise How2Error(f"{folder} has more than the limit of {MAX_VIDEOS:,} videos.")
    return header


def read_entries(folder: Path, header: Header) -> Iterator[tuple[PublishedVideo, bytes]]:
    """Yield each video with its line, and raise an error at the first that is unsafe or makes no sense."""
    path, ids = _checked(folder, ENTRIES, MAX_BYTES), set()
    expected = sum(each.videos for each in header.splits.values())
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES or number > 2 * MAX_VIDEOS:
                raise How2Error(
                    f"{path}, line {number}, is past the limit of a line's length or their number."
                )
            if line.isspace():
                continue
            video = _decode(line, PublishedVideo, f"{path}, line {number},")
            if problem := "is listed twice" if video.id.casefold() in ids else _problem(video, header):
                raise How2Error(f"{path}, line {number}: the video {video.id[:80]!r} {problem}.")
            ids.add(video.id.casefold())
            if len(ids) > expected:
                break
            yield video, line.strip().removeprefix(codecs.BOM_UTF8)
    if len(ids) != expected:
        raise How2Error(
            f"{path} does not list the {expected:,} videos that {HEADER} states. Get another copy."
        )


def _problem(video: PublishedVideo, header: Header) -> str | None:
    spans = [each.span for each in video.sentences if each.span]
    texts = (
        text
        for each in video.sentences
        for text in (each.text, each.speaker, *each.translations.values(), *each.post_edits.values())
    )
    literals = "".join(part for text in texts if text for part in text.parts if isinstance(part, str))
    languages = {code for each in video.sentences for code in (*each.translations, *each.post_edits)}
    problems = {
        "has an id that is no plain file name": video.id != safe_name(video.id, most_bytes=200),
        f"is in a split or a language that {HEADER} lacks": (
            video.split not in header.splits
            or not languages <= header.splits[video.split].texts.keys() - {header.language}
        ),
        "has no sentence, or two of one number": not 0
        < len({each.number for each in video.sentences})
        == len(video.sentences),
        f"has a sentence that is empty or over {_MAX_SENTENCE_SECONDS} s": not all(
            0 < end - start <= _MAX_SENTENCE_SECONDS for start, end in spans
        ),
        "has sentences that overlap": any(
            one[1] > other[0] + 0.001 for one, other in pairwise(sorted(spans))
        ),
        "has more words than text": any(
            sum(max(last - first, 1) for first, last, *_ in each.words)
            > (each.text.length if each.text else 0)
            for each in video.sentences
        ),
        "has a control character in its text": re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", literals),
    }
    return next((problem for problem, is_so in problems.items() if is_so), None)


def _checked(folder: Path, name: str, most_bytes: int) -> Path:
    path = folder / name
    if not path.is_file():
        raise How2Error(f"{folder} is no recipe: it has no file {name}. Name the folder that holds it.")
    if not path.resolve().is_relative_to(folder.resolve()):
        raise How2Error(f"{path} is a link to a file outside the recipe. Copy the file itself there.")
    if path.stat().st_size > most_bytes:
        raise How2Error(f"{path} is over the limit of {most_bytes // 10**6:,} MB.")
    return path


def _decode(data: bytes, kind: type[Decoded], where: object) -> Decoded:
    try:
        return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise How2Error(f"{where} is not valid in a recipe: {str(error)[:300]}.") from error
