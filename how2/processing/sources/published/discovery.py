"""Find, for each video of a recipe, the files in the copies that may be its own."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from how2.common.errors import Unusable
from how2.processing.media.probe import probe
from how2.processing.sources import folders, names
from how2.processing.sources.official.release import description
from how2.processing.sources.online.network import YOUTUBE, site_of
from how2.processing.sources.published.format import File, PublishedVideo
from how2.processing.sources.videos import SourceVideo

# A video that is found by neither content nor name is sought among this many other files of nearest length,
# unless there are more than this many.
_MOST_TRIED, _MOST_UNCLAIMED = 10, 200


class CopyIndex:
    """The files below some folders, by their sizes and by their names."""

    def __init__(self, roots: Sequence[Path], language: str, sha256: Callable[[str], str | None]) -> None:
        paths = [path for root in roots for path in folders.walk(str(root), skip_work_folders=False)]
        self._sha256 = sha256
        self._by_size: dict[int, list[str]] = defaultdict(list)
        for path in paths:
            with suppress(OSError):
                self._by_size[Path(path).stat().st_size].append(path)
        # Each group is a video with what lies beside it, as `how2 fetch` would pair them.
        self._groups = list(folders.gather(paths, language).values())
        self._by_key: dict[str, list[SourceVideo]] = defaultdict(list)
        for group in self._groups:
            for key in {names.folded(group.name), *group.files(), *map(_stem, group.media)}:
                self._by_key[key].append(group)
        self._claimed: set[str] = set()

    def claim(self, videos: Iterable[PublishedVideo]) -> None:
        """Note the media files that are known to be some video's, so that no other takes them."""
        self._claimed.update(path for video in videos for path in self.exact(video.media))

    def exact(self, file: File | None) -> list[str]:
        """Return the files with this content, whatever their names."""
        return (
            [path for path in self._by_size.get(file.size, []) if self._sha256(path) == file.sha256]
            if file
            else []
        )

    def source(self, video: PublishedVideo) -> SourceVideo:
        """Return a video's candidate files, the most promising first."""
        media, subtitles = self.exact(video.media), self.exact(video.subtitles)
        keys = [
            *media,
            *subtitles,
            names.folded(video.id),
            *([_stem(video.media.name)] if video.media else []),
        ]
        groups = [group for key in dict.fromkeys(keys) for group in self._by_key.get(key, [])]
        translations = [path for file in video.translations.values() for path in self.exact(file)[:1]]
        others = [path for group in groups for path in group.media if path not in self._claimed]
        if video.media and not (media or others):
            others = self._of_like_length(video.duration or 0)
        return SourceVideo(
            name=video.id,
            media=media[:1] or list(dict.fromkeys(others)) * bool(video.media),
            subtitles=subtitles[:1]
            or list(dict.fromkeys(path for group in groups for path in group.subtitles + group.transcripts)),
            foreign_subtitles=list(
                dict.fromkeys(translations + [path for group in groups for path in group.foreign_subtitles])
            ),
            description=next((group.description for group in groups if group.description), None),
            info=next((group.info for group in groups if group.info), None),
            url=video.url,
            split=video.split,
            is_exact=bool(media),
        )

    def _of_like_length(self, seconds: float) -> list[str]:
        near = [path for path, own in self._unclaimed.items() if seconds / 3 < own < 3 * seconds]
        return sorted(near, key=lambda path: abs(self._unclaimed[path] - seconds))[:_MOST_TRIED]

    @cached_property
    def _unclaimed(self) -> dict[str, float]:
        """The length in seconds of each media file of unknown content that has no text beside it."""
        lone = (group for group in self._groups if not (group.subtitles or group.transcripts))
        paths = [path for group in lone for path in group.media if path not in self._claimed]
        lengths = {}
        for path in paths if len(paths) <= _MOST_UNCLAIMED else ():
            with suppress(Unusable):
                lengths[path] = probe(Path(path)).duration
        return lengths


def choose(
    entries: Iterable[tuple[PublishedVideo, bytes]],
    splits: Collection[str],
    limit: int,
    held: Collection[str],
) -> tuple[list[tuple[PublishedVideo, bytes]], dict[str, str]]:
    """Return the entries that are asked for or `held`, without their sentences, and the others' splits."""
    chosen, passed_over, count = [], {}, 0
    for video, line in entries:
        is_wanted = (not splits or not {video.split, "all"}.isdisjoint(splits)) and not 0 < limit <= count
        count += is_wanted
        if is_wanted or video.id in held:
            chosen.append((replace(video, sentences=[]), line))
        else:
            passed_over[video.id] = str(video.split)
    return chosen, passed_over


def archive_url(video: PublishedVideo, mirror: str | None) -> str | None:
    """Return where the Wayback Machine may have a video. It has nothing of a private network."""
    if not video.url:
        return None
    if mirror or site_of(video.url) == YOUTUBE:
        return (mirror or description().archive_url).replace("{id}", video.id)
    is_public = re.fullmatch(r"[^:]+\.(?!local$|internal$)[a-z]{2,}", site_of(video.url).partition(":")[0])
    return f"https://web.archive.org/web/2id_/{video.url}" if is_public else None


def _stem(path: str) -> str:
    return names.folded(names.split_name(Path(path).name)[0])
