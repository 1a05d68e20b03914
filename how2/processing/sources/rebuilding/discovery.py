"""List the wanted videos of a recipe, each with the files in the copies that may be its own."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from how2.common.console import counted, first_few, say
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.processing.sources.ids import Register
from how2.processing.sources.lists import read_video_ids
from how2.processing.sources.official.release import description
from how2.processing.sources.online.network import YOUTUBE, site_of
from how2.processing.sources.rebuilding.copies import Copies
from how2.processing.sources.rebuilding.format import HEADER, RecipeReader, RecipeVideo, read_header
from how2.processing.sources.videos import Holdings, SourceVideo
from how2.workdir.folder import Workdir


class Choice:
    """Takes the videos that are asked for or already fetched, so that a narrower choice deletes nothing."""

    def __init__(self, workdir: Workdir, splits: Collection[str], limit: int, id_list: str | None) -> None:
        """No `splits`, a `limit` of 0 and no `id_list` each mean all."""
        self._splits, self._limit, self.id_list = splits, limit, id_list
        self._count = 0
        # The splits of the videos that are listed, already fetched, and offered but not taken.
        self.ids = read_video_ids(workdir.resolve(workdir.original_or_copy(id_list))) if id_list else {}
        self._fetched = {video.id: video.split for video in workdir.videos}
        self.passed_over: dict[str, str] = {}
        # The files whose checksums in the recipe do not fit its own entries.
        self.altered: list[str] = []

    def insists_on(self, split: str) -> bool:
        """Return whether a split was asked for by name, or has videos that are fetched."""
        return split in self._splits or split in self._fetched.values()

    def may_take(self, split: str) -> bool:
        """Return whether any more videos of a split could be taken."""
        return self._is_open(split) or split in self._fetched.values()

    def takes(self, video_id: str, split: str) -> bool:
        """Return whether the next video is taken."""
        is_wanted = self._is_open(split) and (not self.ids or video_id in self.ids)
        self._count += is_wanted
        if not (is_taken := is_wanted or video_id in self._fetched):
            self.passed_over[video_id] = split
        return is_taken

    def register(self, taken: Collection[str]) -> Register:
        """Return the register of these videos, and say if the list has ids that are not among them."""
        if not self._limit and (unknown := self.ids.keys() - taken):
            what = counted(len(unknown), "listed id")
            say(f"{what}, such as {min(unknown)}, are in none of the chosen splits.")
        return Register(sorted(taken), passed_over=self.passed_over, altered=self.altered)

    def _is_open(self, split: str) -> bool:
        is_asked = not self._splits or split in self._splits or "all" in self._splits
        return is_asked and not 0 < self._limit <= self._count


def read_recipe(
    workdir: Workdir, folder: Path, choice: Choice, language: str
) -> Iterator[tuple[RecipeVideo, Holdings | None]]:
    """Yield the chosen videos of a recipe's folder, and note in the choice what was altered in it."""
    header = read_header(folder)
    kept = read_header(workdir.state) if (workdir.state / HEADER).exists() else None
    # Two recipes are the same if they give the same dataset.
    if kept and kept.checksums != header.checksums:
        raise How2Error(
            f"{workdir.root} holds a different recipe from {folder}. Name another work folder with -w."
        )
    if header.language.lower() != language.lower():
        raise How2Error(f"The recipe's corpus is in '{header.language}', so --language cannot change it.")
    reader = RecipeReader(folder, header)
    yield from ((video, None) for video in reader.videos() if choice.takes(video.id, video.split))
    if len(choice.passed_over) == header.videos:
        raise How2Error(f"The recipe has no video in the chosen splits. It has: {', '.join(header.splits)}.")
    choice.altered = reader.altered()
    if choice.altered:
        say(
            f"{folder} was altered after it was published: it fails its own checksums of "
            f"{first_few(choice.altered, 3)}. `how2 verify` will fail. Get another copy of the recipe."
        )
    # `verify` needs it, even if the recipe is moved.
    if kept != header:
        write_bytes(workdir.state / HEADER, msgspec.json.encode(header))


def find_sources(
    workdir: Workdir,
    videos: Iterable[tuple[RecipeVideo, Holdings | None]],
    copies: Copies,
    mirror: str | None,
) -> dict[str, SourceVideo]:
    """Return the videos by id, with their candidate files. A `mirror` stands in for the Wayback Machine."""
    # A large recipe's sentences fit into memory only as JSON.
    chosen = [(replace(video, sentences=[]), msgspec.json.encode(video), held) for video, held in videos]
    copies.claim(video for video, _, _ in chosen)
    found = {}
    for video, entry, holdings in chosen:
        source = found[video.id] = copies.source(video).with_paths(workdir.relative)
        source.entry, source.holdings, source.archive_url = entry, holdings, archive_url(video, mirror)
    return found


def archive_url(video: RecipeVideo, mirror: str | None) -> str | None:
    """Return where the Wayback Machine may have a video. It has nothing of a private network."""
    if not video.url:
        return None
    # How2's videos are YouTube's, even where another site stands in for it.
    if mirror or video.offsets == "cues" or site_of(video.url) == YOUTUBE:
        return (mirror or description().archive_url).replace("{id}", video.id)
    is_public = re.fullmatch(r"[^:]+\.(?!local$|internal$)[a-z]{2,}", site_of(video.url).partition(":")[0])
    return f"https://web.archive.org/web/2id_/{video.url}" if is_public else None
