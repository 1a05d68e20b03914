"""The Kaldi-style tables in the release and in copies, with a key, a space and a value on each line.

Each key starts with its video's id, which has 11 characters.
"""

import bz2
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.processing.sources.official.release import Release, description, sha1
from how2.processing.sources.rebuilding.copies import Copies
from how2.processing.sources.recipe import COPY, COPY_2000H, KaldiSegment
from how2.processing.sources.videos import Holdings

# A table's keys and values.
Lines = Iterable[tuple[str, str]]
# By video id, its segments in the order spoken.
Segments = dict[str, list[KaldiSegment]]

_LINE = re.compile(r"^(\S+)[ \t](.*\S.*)$", re.MULTILINE)
_SEGMENT = re.compile(r"([\w-]{11})\s+(\d{1,5}(?:\.\d*)?)\s+(\d{1,5}(?:\.\d*)?)\s*", re.ASCII)
_SENTENCE_ID = re.compile(r"[\w-]{11}(_\d+)+", re.ASCII)


def released_table(release: Release, name: str) -> list[tuple[str, str]]:
    """Return the lines of one of the release's tables, or none if it is nowhere to be had."""
    data = release.read(name) or b""
    return _LINE.findall((bz2.decompress(data) if name.endswith(".bz2") else data).decode(errors="replace"))


def read_table(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the lines of a copy's table, or none if it is damaged, so that the rest is still used."""
    try:
        if path.name not in ("text.en", "text.pt"):
            yield from ((line[1], line[2]) for line in _LINE.finditer(read_text(path)))
            return
        # These have no keys of their own, and follow the `id` file line by line.
        ids = read_text(path.with_name("id")).split() if path.with_name("id").exists() else []
        lines = read_text(path).removesuffix("\n").split("\n")
        if len(ids) == len(lines):
            yield from ((key, line) for key, line in zip(ids, lines, strict=True) if line.strip())
        else:
            say(f"{path} is not used: it needs an `id` file of as many lines beside it.")
    except How2Error as error:
        say(f"{error} It is not used.")


def segments_by_video(lines: Lines, source: object) -> Segments:
    """Return the segments in a `segments` table, which messages call `source`."""
    videos: Segments = defaultdict(list)
    for sentence_id, value in lines:
        found = _SEGMENT.fullmatch(value)
        if found and _SENTENCE_ID.fullmatch(sentence_id) and sentence_id.startswith(found[1]):
            videos[found[1]].append(KaldiSegment(sentence_id, found[2], found[3]))
        else:
            say(f"Skipped a line of {source} that is no How2 segment: {f'{sentence_id} {value}'[:80]!r}")
    for segments in videos.values():
        segments.sort(key=lambda segment: [int(number) for number in segment.id[12:].split("_")])
    return dict(sorted(videos.items()))


def read_holdings(
    chosen: Mapping[str, Segments], release: Release | None, copies: Copies, relative: Callable[[str], str]
) -> tuple[dict[str, Holdings], dict[str, str]]:
    """Return what the copies hold of each video in the `chosen` splits, and the Portuguese by sentence id.

    Only the 300h set has a `release`. Paths are named as `relative` rewrites them.
    """
    videos = {name: Holdings() for each in chosen.values() for name in each}
    segments = {each.id: each for split in chosen.values() for own in split.values() for each in own}
    in_2000h = _same_in_2000h(copies, segments) if release else segments

    def merge(kind: str, keys: Container[str], paths: list[Path], released: Lines = ()) -> dict[str, str]:
        """Return each key's value in the first table that has one, and note each video's first table."""
        values: dict[str, str] = {}
        tables = {"release": released} | {relative(str(path)): read_table(path) for path in paths}
        for origin, lines in tables.items():
            for key, value in lines:
                if key in keys:
                    values.setdefault(key, value)
                    videos[key[:11]].origins.setdefault(kind, origin)
        return values

    # The 300h set's checksums do not vouch for the 2000h set's wording, so a copy of the 300h set wins.
    kind = COPY_2000H if release else COPY
    english, portuguese = {kind: merge(kind, in_2000h, _of_2000h(copies, "text", "utt"))}, {}
    if release:
        english[COPY] = merge(COPY, segments, _sentence_tables(copies, "en"))
        released = released_table(release, "translations.pt.bz2")
        portuguese = merge("portuguese", segments, _sentence_tables(copies, "pt"), released)
    for kind, texts in english.items():
        for key, text in texts.items():
            videos[key[:11]].texts[key] = text, kind
    summaries = merge("summary", videos, copies.named(r"desc\.tok\.txt") + _of_2000h(copies, "text", "sum"))
    transcripts = merge("transcript", videos, copies.named(r"tran\.tok\.txt"))
    for name, holdings in videos.items():
        holdings.summary, holdings.transcript = summaries.get(name), transcripts.get(name)
        holdings.action_features = [relative(str(path)) for path in copies.like(f"{name}.npy")]
    if copies.named(r".*\.ark"):
        scp_300h = _feature_tables_300h(release, copies, sorted(chosen)) if release else []
        scp_2000h = copies.named(r"all_utts_asr\.scp") + _of_2000h(copies, r"feats\.scp", "utt")
        for key, address in chain(
            _addresses(scp_300h, copies, segments.keys() | videos.keys()),
            _addresses(map(read_table, scp_2000h), copies, in_2000h),
        ):
            if (place := relative(address)) not in videos[key[:11]].addresses.setdefault(key, []):
                videos[key[:11]].addresses[key].append(place)
    return videos, portuguese


def _of_2000h(copies: Copies, name: str, kind: str) -> list[Path]:
    """Return the tables in the 2000h set's folders per sentence (`utt`) or per video (`sum`)."""
    return [path for path in copies.named(name) if path.parent.name.endswith(f"_{kind}")]


def _same_in_2000h(copies: Copies, segments: Mapping[str, KaldiSegment]) -> set[str]:
    """Return the ids that name the same sentence in both sets, which is where their times agree."""
    tables = (segments_by_video(read_table(path), path) for path in _of_2000h(copies, "segments", "utt"))
    theirs = (each for table in tables for own in table.values() for each in own)
    return {each.id for each in theirs if each.id in segments and each.span == segments[each.id].span}


def _sentence_tables(copies: Copies, language: str) -> list[Path]:
    """Return the 300h set's text files in a language, those with an official checksum first."""
    official = [each for name, each in description().rebuilt.items() if name.endswith(f".{language}")]
    paths = copies.named(rf"text\.id\.{language}") + copies.named(rf"text\.{language}")
    return sorted(paths, key=lambda path: sha1(path) not in official)


def _feature_tables_300h(release: Release, copies: Copies, splits: list[str]) -> Iterator[Lines]:
    """Yield the copies' .scp tables of the 300h set, and the release's if a copy has its archives."""
    paths = copies.named(r"(feats|cmvn.*|raw_fbank_pitch.*)\.scp")
    yield from (read_table(path) for path in paths if not path.parent.name.endswith(("_utt", "_sum")))
    if copies.named(r".*_181506\b.*\.ark"):
        for split in splits:
            yield from (released_table(release, f"data/{split}/{name}.scp") for name in ("feats", "cmvn"))


def _addresses(tables: Iterable[Lines], copies: Copies, keys: Container[str]) -> Lines:
    """Yield each key with every Kaldi address within the copies that these .scp tables may mean."""
    archives = cache(copies.archives)
    for key, value in chain.from_iterable(tables):
        written, _, offset = value.strip().rpartition(":")
        if key in keys and offset.isdecimal():
            yield from ((key, f"{archive}:{offset}") for archive in archives(written))
