"""Read How2's release as a recipe: each chosen video with what the copies hold of it."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from how2.common.console import say
from how2.common.errors import How2Error
from how2.processing.sources.official import tables
from how2.processing.sources.official.english import locate_english
from how2.processing.sources.official.references import Dev5References
from how2.processing.sources.official.release import Release, description
from how2.processing.sources.rebuilding.copies import Copies
from how2.processing.sources.rebuilding.discovery import Choice
from how2.processing.sources.rebuilding.format import RecipeFile, RecipeSentence, RecipeVideo
from how2.processing.sources.rebuilding.offsets import MAX_LENGTH, spell_out
from how2.processing.sources.recipe import KaldiSegment
from how2.processing.sources.videos import Holdings
from how2.workdir.folder import Workdir

# Each split's folders in the 2000h set. The small splits come first, so that --limit reads the least.
_FOLDERS_2000H = {
    "val": ("cv05", "sum_cv"),
    "dev5": ("dev5_test", "sum_devtest"),
    "train": ("tr_2000h", "sum_train"),
}
_VIDEO_ID = re.compile(r"[\w-]{11}", re.ASCII)


def read_release(
    workdir: Workdir, release: Release | None, choice: Choice, copies: Copies, video_url: str | None
) -> Iterator[tuple[RecipeVideo, Holdings]]:
    """Yield each chosen video of the 300h set, or without a `release` of the 2000h set, which has none."""
    chosen, seen = {}, set[str]()
    for split in filter(choice.may_take, _FOLDERS_2000H):
        videos = _of_300h(release, split, choice) if release else _of_2000h(copies, split, choice, seen)
        seen.update(videos)
        if taken := {name: segments for name, segments in videos.items() if choice.takes(name, split)}:
            chosen[split] = taken
    if not chosen:
        raise How2Error(_nothing_chosen("300h" if release else "2000h", choice))
    if release and "dev5" in chosen:
        Dev5References(workdir).obtain(release)
    holdings, portuguese = tables.read_holdings(chosen, release, copies, workdir.relative)
    checksums = release.subtitle_checksums() if release else {}
    for split, videos in chosen.items():
        offsets = release.offsets(split) if release else {}
        for name, segments in videos.items():
            video = to_video(name, split, segments, offsets, portuguese, checksums.get(name))
            video.url = (video_url or description().video_url).replace("{id}", name)
            yield video, holdings[name]


def to_video(
    name: str,
    split: Any,
    segments: list[KaldiSegment],
    offsets: Mapping[str, tuple[int, int]],
    portuguese: Mapping[str, str],
    subtitles_sha1: str | None,
) -> RecipeVideo:
    """Return an official video as a recipe's. Both mappings are by sentence id."""
    sentences = []
    for each in segments:
        sentence = RecipeSentence(each.id[12:], (each.start, each.end), text=locate_english(each.id, offsets))
        if 0 < len(translation := portuguese.get(each.id, "")) <= MAX_LENGTH:
            sentence.translations["pt"] = spell_out(translation)
        sentences.append(sentence)
    subtitles = RecipeFile(f"{name}.en.vtt", sha1=subtitles_sha1)
    return RecipeVideo(name, split, sentences, media=RecipeFile(name), subtitles=subtitles, offsets="cues")


def _of_300h(release: Release, split: str, choice: Choice) -> tables.Segments:
    name = f"data/{split}/segments"
    if not (lines := tables.released_table(release, name)):
        lack = (
            f"The {split} split needs the release's {name}, which no copy has and which was not downloaded."
        )
        if choice.insists_on(split):
            raise How2Error(f"{lack} Name a copy with --from, or go --online.")
        say(f"{lack} That split is left out.")
    return tables.segments_by_video(lines, name)


def _of_2000h(copies: Copies, split: str, choice: Choice, placed: Collection[str]) -> tables.Segments:
    """Return a split's videos in the copies and the id list, but for those `placed` in another split."""
    folder, summaries = _FOLDERS_2000H[split]
    videos: tables.Segments = {}
    for path in copies.like(f"{folder}_utt/segments"):
        for name, segments in tables.segments_by_video(tables.read_table(path), path).items():
            videos[name] = max(videos.get(name, []), segments, key=len)
    # Train comes last, and takes the listed videos that nothing else has placed.
    others = {name for name, given in choice.ids.items() if (given or "train") == split}
    for table in (f"{folder}_sum/text", f"{summaries}/desc.tok.txt", f"{summaries}/tran.tok.txt"):
        for path in copies.like(table):
            others.update(key for key, _ in tables.read_table(path) if _VIDEO_ID.fullmatch(key))
    return {name: videos.get(name, []) for name in sorted(videos.keys() | others) if name not in placed}


def _nothing_chosen(subset: str, choice: Choice) -> str:
    if choice.passed_over:
        return f"None of the ids in {choice.id_list} is in the chosen splits of the {subset} set."
    if subset == "300h":
        return "No split's metadata is at hand. Name a clone of the how2-dataset repository with --from."
    return (
        "The 2000h set's ids were never published, so it needs a copy (--from DIR) or an id list "
        "(--ids FILE) that covers the chosen splits."
    )
