"""Which videos an official set has, in which split, and with which segments."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.config import FetchConfig
from how2.processing.sources.official import tables
from how2.processing.sources.official.copies import Copies
from how2.processing.sources.official.dossier import Segment
from how2.processing.sources.official.release import Release

# The small splits come first, so that --limit needs the least metadata.
_SPLITS = ("val", "dev5", "train")
_FOLDERS_2000H = {
    "val": ("cv05", "sum_cv"),
    "dev5": ("dev5_test", "sum_devtest"),
    "train": ("tr_2000h", "sum_train"),
}


class Place(NamedTuple):
    split: str
    segments: list[Segment]


class Roster(NamedTuple):
    chosen: dict[str, Place]
    # The split of each video that was seen and not asked for.
    passed_over: dict[str, str]


def choose(
    config: FetchConfig,
    release: Release,
    copies: Copies,
    ids: dict[str, str | None],
    held: dict[str, str | None],
) -> Roster:
    """The videos that the settings ask for, and those already `held`: a narrower choice deletes nothing."""
    named = {"dev5" if split == "test" else split for split in config.splits}
    asked = set(_SPLITS) if "all" in named or not named else named
    roster, count = Roster({}, {}), 0
    for split in _SPLITS:
        if (split not in asked or 0 < config.limit <= count) and split not in held.values():
            continue
        if config.subset == "300h":
            videos = _videos_300h(release, split, required=split in named or split in held.values())
        else:
            videos = _videos_2000h(copies, split, ids, known=roster.chosen.keys() | roster.passed_over.keys())
        for video_id, segments in videos.items():
            wanted = split in asked and not 0 < config.limit <= count and (not ids or video_id in ids)
            count += wanted
            if wanted or video_id in held:
                roster.chosen[video_id] = Place(split, segments)
            else:
                roster.passed_over[video_id] = split
    if not roster.chosen:
        raise How2Error(_nothing_chosen(config, roster))
    if not config.limit and (unknown := ids.keys() - roster.chosen.keys()):
        say(
            f"{counted(len(unknown), 'listed id')}, such as {min(unknown)}, are in none of the chosen splits."
        )
    return roster


def tables_2000h(copies: Copies, name: str, kind: str) -> list[Path]:
    """The tables in the 2000h set's folders per sentence (`utt`) or per video (`sum`)."""
    return [path for path in copies.named(name) if path.parent.name.endswith(f"_{kind}")]


def _videos_300h(release: Release, split: str, required: bool) -> dict[str, list[Segment]]:
    name = f"data/{split}/segments"
    data = release.read(name)
    if data is None:
        problem = (
            f"The {split} split needs the release's {name}, which no copy has and which was not downloaded."
        )
        if required:
            raise How2Error(f"{problem} Name a copy with --from, or go --online.")
        say(f"{problem} That split is left out.")
        return {}
    return tables.segments_by_video(data.decode(), name)


def _videos_2000h(
    copies: Copies, split: str, ids: dict[str, str | None], known: Collection[str]
) -> dict[str, list[Segment]]:
    release_folder, summary_folder = _FOLDERS_2000H[split]
    videos: dict[str, list[Segment]] = {}
    for path in copies.like(f"{release_folder}_utt/segments"):
        for video_id, segments in tables.segments_by_video(tables.text_of(path), str(path)).items():
            videos[video_id] = max(videos.get(video_id, []), segments, key=len)
    summarised = (
        f"{release_folder}_sum/text",
        f"{summary_folder}/desc.tok.txt",
        f"{summary_folder}/tran.tok.txt",
    )
    # Train comes last, and takes the listed videos that nothing else has placed.
    listed = (video_id for video_id, given in ids.items() if (given or "train") == split)
    for video_id in (*_keys(copies, summarised), *listed):
        videos.setdefault(video_id, [])
    return {video_id: videos[video_id] for video_id in sorted(videos) if video_id not in known}


def _keys(copies: Copies, names: tuple[str, ...]) -> Iterator[str]:
    paths = (path for name in names for path in copies.like(name))
    keys = (key for path in paths for key, _ in tables.pairs(tables.text_of(path)))
    return filter(tables.VIDEO_ID.fullmatch, keys)


def _nothing_chosen(config: FetchConfig, roster: Roster) -> str:
    if roster.passed_over:
        return f"None of the ids in {config.ids} is in the chosen splits of the {config.subset} set."
    if config.subset == "300h":
        return "No split's metadata is at hand. Name a clone of the how2-dataset repository with --from."
    return (
        "The 2000h set's ids were never published, so it needs a copy (--from DIR) or an id list "
        "(--ids FILE) that covers the chosen splits."
    )
