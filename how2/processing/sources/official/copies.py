"""The files in the copies that labs hold, found by their names at any depth."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from how2.processing.sources import folders, names
from how2.processing.sources.videos import SourceVideo
from how2.processing.text import formats

# `<id>`, yt-dlp's `Title [<id>]`, or youtube-dl's `Title-<id>`; then perhaps a language tag.
_VIDEO_STEM = re.compile(r"(?:|.*\[|.*-)([\w-]{11})\]?(?:\.([^.]*))?", re.ASCII)


class Copies:
    """An index of all the files below some folders."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._videos: dict[str, SourceVideo] = {}
        self._arrays: dict[str, list[str]] = defaultdict(list)
        for root in roots:
            for path in folders.walk(str(root), skip_work_folders=False):
                self._add(path)

    def named(self, pattern: str) -> list[Path]:
        """Return the files whose whole name matches the regular expression."""
        return [
            Path(path)
            for name, paths in self._by_name.items()
            if re.fullmatch(pattern, name)
            for path in paths
        ]

    def like(self, name: str) -> Iterator[Path]:
        """Yield the files that may be the release's file of this name."""
        *folder, base = name.split("/")[-2:]
        yield from map(
            Path, self._by_ending.get((*folder, base), []) if folder else self._by_name.get(base, [])
        )

    def tables_2000h(self, name: str, kind: str) -> list[Path]:
        """Return the tables in the 2000h set's folders per sentence (`utt`) or per video (`sum`)."""
        return [path for path in self.named(name) if path.parent.name.endswith(f"_{kind}")]

    def archives(self, written: str) -> list[str]:
        """Return the Kaldi archives that a table may mean by a path from another machine, or by ARK_PATH."""
        ending = tuple(written.split("/")[-2:])
        close = self._by_ending.get(ending, [])
        # Archives that share a name and differ by folder are one per video, and no others will do.
        others = [path for path in self._by_name.get(ending[-1], [])[:20] if path not in close]
        return close + others

    def video(self, video_id: str) -> SourceVideo:
        """Return a video's media, subtitles and details, the most promising files first."""
        video = self._videos.get(video_id) or SourceVideo(name=video_id)
        video.media.sort(key=lambda path: names.MEDIA_SUFFIXES.index(_suffix(path)))
        video.subtitles.sort(key=lambda path: formats.SUFFIXES.index(_suffix(path)))
        return video

    def action_features(self, video_id: str) -> list[str]:
        """Return the .npy files that are named after a video."""
        return self._arrays.get(video_id, [])

    def _add(self, path: str) -> None:
        folder, name = path.split(os.sep)[-2:]  # noqa: PTH206 - a copy can hold millions of files
        stem, kind = names.split_name(name)
        if name.endswith(".npy"):
            self._arrays[stem].append(path)
        elif kind in (None, "transcript"):
            self._by_name[name].append(path)
            self._by_ending[folder, name].append(path)
        elif found := _VIDEO_STEM.fullmatch(stem):
            video = self._videos.setdefault(found[1], SourceVideo(name=found[1]))
            if kind == "media":
                video.media.append(path)
            elif kind != "subtitles":
                setattr(video, kind, getattr(video, kind) or path)
            elif names.preference(found[2], "en") != names.FOREIGN:
                video.subtitles.append(path)


def _suffix(path: str) -> str:
    return path[path.rindex(".") :].lower()
