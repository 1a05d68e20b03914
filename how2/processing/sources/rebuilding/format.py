"""The records of a recipe, and reading its files as a stranger's: with limits, and trusting no name in them.

How2's release is read into the same records.
"""

import codecs
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from how2.common.errors import How2Error
from how2.processing.sources.ids import safe_name
from how2.processing.sources.rebuilding.offsets import Offset, RecipeText
from how2.processing.sources.recipe import KaldiSegment, spelled
from how2.records import recording_id

VERSION = 1
HEADER, ENTRIES = "recipe.json", "entries.jsonl"
MAX_VIDEOS = 200_000
MAX_BYTES = 2 * 10**9
MAX_LINE_BYTES = 20 * 10**6
_MAX_SENTENCE_SECONDS = 600
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")

Seconds = Annotated[float, Meta(ge=0, le=24 * 3600)]
# Seconds as Kaldi's `segments` spells them, where that is not the shortest way.
SpelledSeconds = Annotated[str, Meta(pattern=r"^[0-9]{1,5}(\.[0-9]*)?\Z")]
Language = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}\Z")]
SplitName = Literal["train", "val", "dev5", "test", "held"]
Origin = Literal["transcript", "machine"] | None
Share = Annotated[float, Meta(ge=0, le=1)]
Decoded = TypeVar("Decoded")


class RecipeFile(Struct, frozen=True, omit_defaults=True):
    """A file by its name without any folder, its size in bytes and its SHA-256."""

    name: str
    size: int = 0
    # Without one, as for all of How2, a file is taken on its name alone.
    sha256: str | None = None
    # What How2's release gives for its subtitles.
    sha1: str | None = None


class RecipeSentence(Struct, omit_defaults=True):
    """A sentence of the dataset. It has no text if that was its publisher's own and was left out."""

    # Its id without the video's. How2 joins sentences 3 and 4 as "3_4".
    number: Annotated[int, Meta(ge=0, le=10**6)] | Annotated[str, Meta(pattern=r"^[0-9][0-9_]{0,200}\Z")]
    span: tuple[Seconds | SpelledSeconds, Seconds | SpelledSeconds] | None = None
    score: Share | None = None
    text: RecipeText | None = None
    # Each word's first and past-last character in the text, its start and its end.
    words: list[tuple[Offset, Offset, Seconds | None, Seconds | None]] = []
    origin: Origin = None
    confidence: Share | None = None
    speaker: RecipeText | None = None
    # From the video's subtitles in each language, and from its publisher.
    translations: dict[Language, RecipeText] = {}
    post_edits: dict[Language, RecipeText] = {}
    # Its sound's energy envelope, as envelopes.py spells it: two characters a frame.
    envelope: Annotated[str, Meta(pattern=r"^[0-9a-zA-Z]+\Z", max_length=60_000)] | None = None
    # The one channel that its clip holds, from 0.
    audio_channel: Annotated[int, Meta(ge=0, lt=26)] | None = None

    @property
    def times(self) -> tuple[float, float] | None:
        """Its start and its end, in seconds."""
        return (float(self.span[0]), float(self.span[1])) if self.span else None


class RecipeVideo(Struct, omit_defaults=True):
    """A line of entries.jsonl."""

    id: str
    split: SplitName
    sentences: list[RecipeSentence]
    url: Annotated[str, Meta(pattern=r"^(?i:https?)://[^\s/]+\S*\Z", max_length=2000)] | None = None
    media: RecipeFile | None = None
    duration: Seconds | None = None
    audio_track: int | None = None
    # Its subtitles or transcript, and by language those of its translators.
    subtitles: RecipeFile | None = None
    translations: dict[Language, RecipeFile] = {}
    automatic_subtitles: bool = False
    # What its sentences' offsets index: the subtitle file's own characters, or as in How2 its cues' text.
    offsets: Literal["file", "cues"] = "file"

    def id_of(self, sentence: RecipeSentence) -> str:
        """Return the id of one of its sentences."""
        return f"{self.id}_{sentence.number}"

    def spans(self) -> dict[str, tuple[float, float]]:
        """Return the start and the end in seconds of each sentence that has times, by its id."""
        return {self.id_of(each): each.times for each in self.sentences if each.times}

    def segments(self) -> list[KaldiSegment]:
        """Return its lines of Kaldi's `segments`, in the order spoken."""
        return [
            KaldiSegment(self.id_of(each), spelled(each.span[0]), spelled(each.span[1]), each.audio_channel)
            for each in self.sentences
            if each.span
        ]


class RecipeSplit(Struct):
    """The size of one split, and how many of its sentences have text in each language."""

    videos: Annotated[int, Meta(ge=1, le=MAX_VIDEOS)]
    sentences: Annotated[int, Meta(ge=0, le=10**9)]
    hours: float
    texts: dict[Language, int]


class Header(Struct):
    """The content of recipe.json."""

    version: int
    language: Language
    splits: dict[SplitName, RecipeSplit]
    # The SHA-1 of the dataset's lists and texts, by their paths in it.
    checksums: dict[Annotated[str, Meta(pattern=r"^data/[a-z5]+/(id|segments|text(\.[\w-]+){1,2})\Z")], str]
    settings: dict[str, dict[str, Any]]
    # The `RecipeReader.checksum` of entries.jsonl.
    entries: str | None = None

    @property
    def videos(self) -> int:
        """The number of videos in all splits."""
        return sum(each.videos for each in self.splits.values())


def read_header(folder: Path) -> Header:
    """Return a recipe's header, or raise an error that says why it cannot be used."""
    data = _checked(folder, HEADER, MAX_LINE_BYTES).read_bytes()
    version = _decode(data, dict, folder / HEADER).get("version")
    if isinstance(version, int) and version != VERSION:
        raise How2Error(
            f"{folder} is a recipe of version {version}, and this how2 reads {VERSION}. Upgrade how2."
        )
    header = _decode(data, Header, folder / HEADER)
    if header.videos > MAX_VIDEOS:
        raise How2Error(f"{folder} has more than the limit of {MAX_VIDEOS:,} videos.")
    return header


class RecipeReader:
    """Reads a recipe's entries once, and works out the checksums that follow from them alone."""

    def __init__(self, folder: Path, header: Header) -> None:
        self._path, self._header = _checked(folder, ENTRIES, MAX_BYTES), header
        self._digests: list[bytes] = []
        # By the path of a table in the dataset, each video's lines under its sort key.
        self._tables: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def videos(self) -> Iterator[RecipeVideo]:
        """Yield each video, and raise an error at the first that is unsafe or makes no sense."""
        path, header, ids = self._path, self._header, set()
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                where = f"{path}, line {number}"
                if len(line) > MAX_LINE_BYTES or number > 2 * MAX_VIDEOS:
                    raise How2Error(f"{where}, is past the limit of a line's length or their number.")
                if line.isspace():
                    continue
                video = _decode(line, RecipeVideo, f"{where},")
                if problem := "is listed twice" if video.id.casefold() in ids else _problem(video, header):
                    raise How2Error(f"{where}: the video {video.id[:80]!r} {problem}.")
                ids.add(video.id.casefold())
                if len(ids) > header.videos:
                    break
                self._add(video, _decode(line, dict, f"{where},"))
                yield video
        if len(ids) != header.videos:
            stated = f"the {header.videos:,} videos that {HEADER} states"
            raise How2Error(f"{path} does not list {stated}. Get another copy.")

    def checksum(self) -> str:
        """Return the SHA-256 of the entries that were read, whatever their order."""
        return hashlib.sha256(b"".join(sorted(self._digests))).hexdigest()

    def altered(self) -> list[str]:
        """Return the files whose checksums in the header do not fit the entries that were read."""
        altered = [ENTRIES] if self._header.entries not in (None, self.checksum()) else []
        for name, checksum in self._header.checksums.items():
            table = "".join(text for _, text in sorted(self._tables[name]))
            if name.endswith(("/id", "/segments")) and hashlib.sha1(table.encode()).hexdigest() != checksum:
                altered.append(name)
        return altered

    def _add(self, video: RecipeVideo, fields: dict[str, Any]) -> None:
        # Neither the line's layout counts nor its URL, so that a dead link can be mended.
        canonical = msgspec.json.encode(fields | {"url": None}, order="sorted")
        self._digests.append(hashlib.sha256(canonical).digest())
        ids = [f"{name}\n" for name in map(video.id_of, video.sentences)]
        segments = [
            f"{each.id} {recording_id(video.id, each.audio_channel)} {each.start} {each.end}\n"
            for each in video.segments()
        ]
        for name, lines in {"id": ids, "segments": segments}.items():
            self._tables[f"data/{video.split}/{name}"].append((f"{video.id}_", "".join(sorted(lines))))


def _problem(video: RecipeVideo, header: Header) -> str | None:
    """Return what is wrong with an entry that has the right types, or None."""
    sentences, split = video.sentences, header.splits.get(video.split)
    languages = {code for each in sentences for code in (*each.translations, *each.post_edits)}
    files = filter(None, [video.media, video.subtitles, *video.translations.values()])
    if video.id != safe_name(video.id, most_bytes=200):
        return "has an id that is no plain file name"
    if not split or not languages <= split.texts.keys() - {header.language}:
        return f"is in a split or a language that {HEADER} lacks"
    if not 0 < len({str(each.number) for each in sentences}) == len(sentences):
        return "has no sentence, or two of one number"
    if video.offsets != "file" or not all(file.sha256 for file in files):
        return "lacks a checksum"
    for each in sentences:
        start, end = each.times or (0, 0)
        texts = filter(
            None, [each.text, each.speaker, *each.translations.values(), *each.post_edits.values()]
        )
        if each.span and not 0 < end - start <= _MAX_SENTENCE_SECONDS:
            return f"has a sentence that is empty or over {_MAX_SENTENCE_SECONDS} s"
        if each.envelope and (len(each.envelope) % 2 or len(each.envelope) > 100 * (end - start)):
            return "has an envelope that does not fit its sentence"
        if sum(max(last - first, 1) for first, last, *_ in each.words) > (
            each.text.length if each.text else 0
        ):
            return "has more words than text"
        if any(_CONTROL.search(part) for text in texts for part in text.parts if isinstance(part, str)):
            return "has a control character in its text"
    for channel in {each.audio_channel for each in sentences}:
        spans = sorted(each.times for each in sentences if each.times and each.audio_channel == channel)
        if any(one[1] > other[0] + 0.001 for one, other in pairwise(spans)):
            return "has sentences that overlap"
    return None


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
    """Return a part of a recipe, or raise an error that says `where` it is not valid."""
    try:
        return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise How2Error(f"{where} is not valid in a recipe: {str(error)[:300]}.") from error
