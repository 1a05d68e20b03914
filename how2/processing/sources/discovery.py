"""Finding the videos in the sources that a user names."""

import os
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from how2.common.errors import How2Error
from how2.processing.sources import folders, lists, names
from how2.processing.sources.online.listing import Listings
from how2.processing.sources.videos import SourceVideo
from how2.workdir.folder import MARKER, OUTPUTS, Workdir

Found = Iterator[tuple[str, SourceVideo]]


class Discovery:
    """Lists folders, files, lists, playlists and searches."""

    def __init__(self, workdir: Workdir, language: str, listings: Listings, named: Collection[str]) -> None:
        """Playlists within the `named` sources are listed anew."""
        self._workdir = workdir
        self._language = language
        self._listings = listings
        self._named = named
        self._videos_beside = cache(self._index_folder)

    def videos(self, sources: list[str], searches: list[str], results: int) -> dict[str, SourceVideo]:
        """Return every video once, in the order found, under a key that tells it from all others."""
        videos: dict[str, SourceVideo] = {}
        for source in sources:
            for key, video in self._in_source(source):
                videos.setdefault(key, video)
        for query in searches:
            for key, video in self._online(f"ytsearch{results}:{query}", query in self._named):
                videos.setdefault(key, video)
        return videos

    def _in_source(self, source: str) -> Found:
        anew = source in self._named
        if lists.as_url(source):
            yield from self._online(source, anew)
            return
        path = self._workdir.resolve(source)
        if not path.exists():
            # It may be an unmounted disk, and then the dataset is better left as it is.
            raise How2Error(f"The source {path} is gone. Bring it back, or drop it with `--forget {path}`.")
        is_list = path.is_file() and path.suffix.lower() in lists.SUFFIXES
        for item in lists.read_sources(path) if is_list else [lists.Item(str(path))]:
            found = self._online(item.source, anew) if lists.as_url(item.source) else self._local(item.source)
            for key, video in found:
                paired = replace(video, subtitles=[item.subtitles]) if item.subtitles else video
                yield key, paired.with_paths(self._workdir.relative)

    def _online(self, url: str, anew: bool) -> Found:
        for entry in self._listings.entries(url, anew):
            yield entry.key, SourceVideo(name=entry.id, url=entry.url, refusal=entry.refusal)

    def _local(self, path: str) -> Found:
        if Path(path).is_dir():
            videos = folders.gather(self._files_below(Path(path)), self._language)
            if not videos:
                raise How2Error(f"{path} holds no video, audio or subtitle file.")
        else:
            videos = dict([self._file(path)])
        return ((self._workdir.relative(key), video) for key, video in videos.items())

    def _files_below(self, folder: Path) -> Iterator[str]:
        """Return a folder's files. The clips in a work folder must not be taken for videos."""
        if folder == self._workdir.root:
            made = tuple(f"{folder / name}{os.sep}" for name in (*OUTPUTS, "exports", "report", "stages"))
            return (path for path in folders.walk(str(folder)) if not path.startswith(made))
        within = [each.parent for each in (folder, *folder.parents) if each.name == "clips"]
        if work := next((each for each in (folder, *within) if (each / MARKER).exists()), None):
            raise How2Error(f"{work} is a how2 work folder, not a source. To go on with it, use `-w {work}`.")
        return folders.walk(str(folder))

    def _file(self, path: str) -> tuple[str, SourceVideo]:
        """Return the key and the video of a file that was named alone, with the files that lie beside it."""
        stem, kind = names.split_name(Path(path).name)
        beside = self._videos_beside(Path(path).parent) if Path(path).exists() else {}
        if path in beside:
            key, video = beside[path]
            others = [each for each in video.foreign_subtitles if each != path]
            named = replace(video, subtitles=[path], foreign_subtitles=others)
            return key, named if kind == "subtitles" else video
        if kind == "subtitles":
            return path, SourceVideo(name=names.video_name(stem), subtitles=[path])
        # Media of an unusual kind pairs as an MP4 of its name would.
        alias = f"{Path(path).with_suffix('')}.mp4"
        others = folders.files_in(Path(path).parent) if Path(path).exists() else []
        return path, replace(folders.gather({*others, alias}, self._language)[alias], media=[path])

    def _index_folder(self, folder: Path) -> dict[str, tuple[str, SourceVideo]]:
        videos = folders.gather(folders.files_in(folder), self._language)
        return {
            path: (key, video)
            for key, video in reversed(videos.items())
            for path in video.media + video.subtitles + video.foreign_subtitles
        }
