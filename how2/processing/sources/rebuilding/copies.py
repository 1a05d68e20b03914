"""The files in the copies that `--from` names, found at any depth by their content or their names."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from how2.common.errors import Unusable
from how2.processing.media.probe import probe
from how2.processing.sources import clip_tables, folders, names
from how2.processing.sources.rebuilding.format import RecipeFile, RecipeVideo
from how2.processing.sources.videos import SourceVideo
from how2.processing.text import formats

# `<id>`, yt-dlp's `Title [<id>]`, or youtube-dl's `Title-<id>`; then perhaps a language tag.
_YOUTUBE_STEM = re.compile(r"(?:|.*\[|.*-)([\w-]{11})\]?(?:\.([^.]*))?", re.ASCII)
# A video that is found by neither content nor name is sought among so many files of nearest length.
_MAX_TRIED_BY_LENGTH = 10
# With more media files of unknown content than this, none is opened for its length.
_MAX_UNCLAIMED = 200


class Copies:
    """An index of all the files below some folders."""

    def __init__(self, roots: Iterable[Path], language: str, sha256: Callable[[str], str | None]) -> None:
        self._language, self._sha256 = language, sha256
        self._paths = [path for root in roots for path in folders.walk(str(root), skip_work_folders=False)]
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._by_youtube_id: dict[str, SourceVideo] = {}
        self._claimed: set[str] = set()
        for path in self._paths:
            self._add(path)

    def named(self, pattern: str) -> list[Path]:
        """Return the tables and archives whose whole name matches the regular expression."""
        matches = re.compile(pattern).fullmatch
        return [Path(path) for name, paths in self._by_name.items() if matches(name) for path in paths]

    def like(self, name: str) -> list[Path]:
        """Return the tables and archives with this name, and in this folder if the name has one."""
        *folder, base = name.split("/")[-2:]
        paths = self._by_ending.get((*folder, base), []) if folder else self._by_name.get(base, [])
        return list(map(Path, paths))

    def archives(self, written: str) -> list[str]:
        """Return the Kaldi archives that a table may mean by a path from another machine, or by ARK_PATH."""
        ending = tuple(written.split("/")[-2:])
        close = self._by_ending.get(ending, [])
        # Archives that share a name and differ by folder are one per video, and no others will do.
        others = [path for path in self._by_name.get(ending[-1], [])[:20] if path not in close]
        return close + others

    def claim(self, videos: Iterable[RecipeVideo]) -> None:
        """Note the files that are known to be these videos', so that none is tried for another."""
        self._claimed.update(path for video in videos for path in self._exact(video.media))

    def source(self, video: RecipeVideo) -> SourceVideo:
        """Return a video's candidate files, the most promising first."""
        media, subtitles = self._exact(video.media), self._exact(video.subtitles)
        groups = []
        # Files are worth a guess only if the recipe's checksums can tell a wrong one.
        if is_checked := any(file and file.sha256 for file in (video.media, video.subtitles)):
            stems = [names.folded(video.id), *([_stem(video.media.name)] if video.media else [])]
            groups = [group for key in (*media, *subtitles, *stems) for group in self._groups.get(key, [])]
        if named := self._by_youtube_id.get(video.id):
            named.media.sort(key=lambda path: names.MEDIA_SUFFIXES.index(Path(path).suffix.lower()))
            named.subtitles.sort(key=lambda path: formats.SUFFIXES.index(Path(path).suffix.lower()))
            groups.append(named)
        others = _unique(path for group in groups for path in group.media if path not in self._claimed)
        if video.media and is_checked and not (media or others):
            others = self._of_like_length(video.duration or 0)
        translations = [path for file in video.translations.values() for path in self._exact(file)[:1]]
        texts = [group.subtitles + group.transcripts + [*group.fallbacks.documents] for group in groups]
        rows = next((group.fallbacks.rows for group in groups if group.fallbacks.rows), ())
        source = SourceVideo(
            name=video.id,
            media=media[:1] or (others if video.media else []),
            subtitles=subtitles[:1] or _unique(*texts),
            foreign_subtitles=_unique(translations, *(group.foreign_subtitles for group in groups)),
            description=next((group.description for group in groups if group.description), None),
            info=next((group.info for group in groups if group.info), None),
            url=video.url,
            split=video.split,
            is_exact=bool(media),
        )
        return source.with_fallbacks(rows=rows) if rows and not subtitles else source

    def _add(self, path: str) -> None:
        folder, name = path.split(os.sep)[-2:]  # noqa: PTH206 - a copy can hold millions of files
        stem, kind = names.split_name(name)
        if kind in (None, "transcript"):
            self._by_name[name].append(path)
            self._by_ending[folder, name].append(path)
        elif found := _YOUTUBE_STEM.fullmatch(stem):
            video = self._by_youtube_id.setdefault(found[1], SourceVideo(name=found[1]))
            if kind == "media":
                video.media.append(path)
            elif kind != "subtitles":
                setattr(video, kind, getattr(video, kind) or path)
            elif names.preference(found[2], self._language) != names.FOREIGN:
                video.subtitles.append(path)

    def _exact(self, file: RecipeFile | None) -> list[str]:
        """Return the files with this content, whatever their names."""
        if not (file and file.sha256):
            return []
        return [path for path in self._by_size.get(file.size, []) if self._sha256(path) == file.sha256]

    def _of_like_length(self, seconds: float) -> list[str]:
        near = [path for path, own in self._unclaimed.items() if seconds / 3 < own < 3 * seconds]
        return sorted(near, key=lambda path: abs(self._unclaimed[path] - seconds))[:_MAX_TRIED_BY_LENGTH]

    @cached_property
    def _by_size(self) -> dict[int, list[str]]:
        by_size = defaultdict(list)
        for path in self._paths:
            with suppress(OSError):
                by_size[Path(path).stat().st_size].append(path)
        return by_size

    @cached_property
    def _groups(self) -> dict[str, list[SourceVideo]]:
        """Each video with the files beside it, as `fetch` pairs a user's own, under its names and paths."""
        by_key = defaultdict(list)
        groups = folders.gather(self._paths, self._language)
        clip_tables.add_rows(clip_tables.tables_among(self._paths, groups), groups, self._language)
        for group in groups.values():
            for key in _unique([names.folded(group.name)], group.files(), map(_stem, group.media)):
                by_key[key].append(group)
        return by_key

    @cached_property
    def _unclaimed(self) -> dict[str, float]:
        """The length in seconds of each media file of unknown content that has no text beside it."""
        groups = (group for each in self._groups.values() for group in each)
        lone = _unique(*(group.media for group in groups if not (group.subtitles or group.transcripts)))
        paths = [path for path in lone if path not in self._claimed]
        lengths = {}
        for path in paths if len(paths) <= _MAX_UNCLAIMED else ():
            with suppress(Unusable):
                lengths[path] = probe(Path(path)).duration
        return lengths


def _unique(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(item for each in lists for item in each))


def _stem(path: str) -> str:
    return names.folded(names.split_name(Path(path).name)[0])
