"""Everything that the release and the copies hold, sorted by video."""

import bz2
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from how2.processing.sources.official import tables
from how2.processing.sources.official.copies import Copies
from how2.processing.sources.official.release import Release
from how2.processing.sources.official.tables import Merged
from how2.processing.sources.recipe import Candidates, RecipeEntry, Segment
from how2.processing.sources.videos import SourceVideo

Value = TypeVar("Value")


class Placement(NamedTuple):
    """A video's official split, and its segments."""

    split: str
    segments: list[Segment]


class Collector:
    """Reads the release's and the copies' tables once, for all the `chosen` videos."""

    def __init__(self, subset: str, release: Release, copies: Copies, chosen: dict[str, Placement]) -> None:
        self._release = release
        self._copies = copies
        self._chosen = chosen
        self._is_300h = subset == "300h"
        self._splits = sorted({place.split for place in chosen.values()})
        self._segments = {segment.id: segment for place in chosen.values() for segment in place.segments}
        self._shared_with_2000h = self._same_in_2000h() if self._is_300h else self._segments.keys()

    def videos(self, relative: Callable[[str], str]) -> Iterator[SourceVideo]:
        """Yield each video with its entry and its candidate files, whose paths `relative` rewrites."""
        copies = self._copies
        texts, addresses = self._texts(), _by_video(self._addresses())
        offsets = _by_video(self._offsets())
        checksums = self._release.subtitle_checksums() if self._is_300h else {}
        for video_id, place in self._chosen.items():
            found = {kind: merged.by_video.get(video_id, {}) for kind, merged in texts.items()}
            entry = RecipeEntry(
                segments=place.segments,
                offsets=offsets[video_id],
                subtitles_sha1=checksums.get(video_id),
                english=found["english"],
                english_2000h=found["english_2000h"],
                portuguese=found["portuguese"],
                summary=found["summary"].get(video_id),
                transcript=found["transcript"].get(video_id),
            )
            candidates = Candidates(
                entry,
                {key: list(map(relative, places)) for key, places in addresses[video_id].items()},
                list(map(relative, copies.action_features(video_id))),
                {kind: relative(texts[kind].origins[video_id]) for kind in texts if found[kind]},
            )
            yield replace(
                copies.video(video_id).with_paths(relative),
                split=place.split,
                candidates=candidates,
            )

    def _texts(self) -> dict[str, Merged]:
        copies = self._copies
        english, portuguese = Merged(self._segments), Merged(self._segments)
        wording_2000h = Merged(self._shared_with_2000h)
        (wording_2000h if self._is_300h else english).add_files(copies.tables_2000h("text", "utt"))
        if self._is_300h:
            if released := self._release.read("translations.pt.bz2"):
                portuguese.add(tables.pairs(bz2.decompress(released).decode()), "release")
            portuguese.add_files(tables.sentence_tables(copies, "pt"))
            english.add_files(tables.sentence_tables(copies, "en"))
        return {
            "english": english,
            "english_2000h": wording_2000h,
            "portuguese": portuguese,
            "summary": Merged(
                self._chosen, copies.named(r"desc\.tok\.txt") + copies.tables_2000h("text", "sum")
            ),
            "transcript": Merged(self._chosen, copies.named(r"tran\.tok\.txt")),
        }

    def _offsets(self) -> dict[str, tuple[int, int]]:
        splits = self._splits if self._is_300h else []
        return {key: span for split in splits for key, span in self._release.offsets(split).items()}

    def _addresses(self) -> dict[str, list[str]]:
        """Return the Kaldi addresses at which the copies may hold each sentence's features."""
        copies = self._copies
        if not copies.named(r".*\.ark"):
            return {}
        found = tables.addresses(self._tables_300h(), copies, self._segments.keys() | self._chosen.keys())
        others = copies.named(r"all_utts_asr\.scp") + copies.tables_2000h(r"feats\.scp", "utt")
        for key, places in tables.addresses(
            map(tables.text_of, others), copies, self._shared_with_2000h
        ).items():
            found[key] += places
        return {key: places for key, places in found.items() if places}

    def _tables_300h(self) -> Iterator[str]:
        if not self._is_300h:
            return
        paths = self._copies.named(r"(feats|cmvn.*|raw_fbank_pitch.*)\.scp")
        yield from (tables.text_of(path) for path in paths if not path.parent.name.endswith(("_utt", "_sum")))
        if self._copies.named(r".*_181506\b.*\.ark"):
            names = (f"data/{split}/{table}.scp" for split in self._splits for table in ("feats", "cmvn"))
            yield from ((self._release.read(name) or b"").decode(errors="replace") for name in names)

    def _same_in_2000h(self) -> set[str]:
        """Return the ids that name the same sentence in both sets, which is where their times agree."""
        same: set[str] = set()
        for path in self._copies.tables_2000h("segments", "utt"):
            for segments in tables.segments_by_video(tables.text_of(path), str(path)).values():
                known = (each for each in segments if each.id in self._segments)
                same.update(each.id for each in known if each.span == self._segments[each.id].span)
        return same


def _by_video(values: Mapping[str, Value]) -> dict[str, dict[str, Value]]:
    videos: dict[str, dict[str, Value]] = defaultdict(dict)
    for key, value in values.items():
        videos[key[:11]][key] = value
    return videos
