"""Which official videos are wanted, in which split and with which segments."""

from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.processing.sources.lists import read_video_ids
from how2.processing.sources.official import tables
from how2.processing.sources.official.candidates import Collector, Placement
from how2.processing.sources.official.copies import Copies
from how2.processing.sources.official.references import Dev5References
from how2.processing.sources.official.release import Release, description
from how2.processing.sources.online.network import Network
from how2.processing.sources.recipe import Segment
from how2.processing.sources.unpack import as_folder
from how2.processing.sources.videos import SourceVideo
from how2.workdir.folder import Workdir

# The small splits come first, so that --limit needs the least metadata.
_SPLITS = ("val", "dev5", "train")
_FOLDERS_2000H = {
    "val": ("cv05", "sum_cv"),
    "dev5": ("dev5_test", "sum_devtest"),
    "train": ("tr_2000h", "sum_train"),
}


class ReleaseOptions(Struct, frozen=True):
    """Which part of How2 is wanted, and where its files are. docs/settings.md explains each option."""

    subset: str
    splits: list[str]
    limit: int
    ids: str | None
    copies: list[str]
    release_url: str | None
    video_url: str | None
    archive_url: str | None


def discover_official(
    workdir: Workdir, options: ReleaseOptions, network: Network, file_hash: Callable[[str], str | None]
) -> tuple[dict[str, SourceVideo], dict[str, str]]:
    """Return the wanted videos by id, and the split of each video that was passed over."""
    copies = Copies([as_folder(copy, workdir, file_hash) for copy in options.copies])
    known = description()
    url = None if network.options.offline else options.release_url or known.release_url
    release = Release(workdir.root / "release", copies.like, url, network.proxy())
    ids = read_video_ids(workdir.resolve(workdir.original_or_copy(options.ids))) if options.ids else {}
    held = {video.id: video.split for video in workdir.videos}
    chosen, passed_over = _choose(options, release, copies, ids, held)
    if options.subset == "300h" and any(each.split == "dev5" for each in chosen.values()):
        Dev5References(workdir).obtain(release)
    videos = {
        video.name: video
        for video in Collector(options.subset, release, copies, chosen).videos(workdir.relative)
    }
    for video_id, video in videos.items():
        video.url = (options.video_url or known.video_url).replace("{id}", video_id)
        video.archive_url = (options.archive_url or known.archive_url).replace("{id}", video_id)
    return videos, passed_over


def _choose(
    options: ReleaseOptions,
    release: Release,
    copies: Copies,
    ids: dict[str, str | None],
    held: dict[str, str | None],
) -> tuple[dict[str, Placement], dict[str, str]]:
    """Return the videos that are asked for or already `held`, and the splits of the rest.

    A narrower choice therefore deletes nothing.
    """
    named = {"dev5" if split == "test" else split for split in options.splits}
    asked = set(_SPLITS) if "all" in named or not named else named
    chosen: dict[str, Placement] = {}
    passed_over: dict[str, str] = {}
    count = 0
    for split in _SPLITS:
        if (split not in asked or 0 < options.limit <= count) and split not in held.values():
            continue
        if options.subset == "300h":
            videos = _videos_300h(release, split, required=split in named or split in held.values())
        else:
            videos = _videos_2000h(copies, split, ids, known=chosen.keys() | passed_over.keys())
        for video_id, segments in videos.items():
            wanted = split in asked and not 0 < options.limit <= count and (not ids or video_id in ids)
            count += wanted
            if wanted or video_id in held:
                chosen[video_id] = Placement(split, segments)
            else:
                passed_over[video_id] = split
    if not chosen:
        raise How2Error(_nothing_chosen(options, passed_over))
    if not options.limit and (unknown := ids.keys() - chosen.keys()):
        say(
            f"{counted(len(unknown), 'listed id')}, such as {min(unknown)}, are in none of the chosen splits."
        )
    return chosen, passed_over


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


def _nothing_chosen(options: ReleaseOptions, passed_over: dict[str, str]) -> str:
    if passed_over:
        return f"None of the ids in {options.ids} is in the chosen splits of the {options.subset} set."
    if options.subset == "300h":
        return "No split's metadata is at hand. Name a clone of the how2-dataset repository with --from."
    return (
        "The 2000h set's ids were never published, so it needs a copy (--from DIR) or an id list "
        "(--ids FILE) that covers the chosen splits."
    )
