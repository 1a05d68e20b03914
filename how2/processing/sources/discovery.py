"""Find the videos in the sources that a user names."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from how2.common.errors import How2Error
from how2.processing.sources import clip_tables, folders, lists, names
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
        searched = (self._online(f"ytsearch{results}:{query}", query in self._named) for query in searches)
        videos: dict[str, SourceVideo] = {}
        try:
            for key, video in chain(*map(self._in_source, sources), *searched):
                known = videos.setdefault(key, video)
                # A clip and its table may be in two sources.
                if video.fallbacks.rows and not (known.fallbacks.rows or known.has_own_text):
                    videos[key] = known.with_fallbacks(rows=video.fallbacks.rows, table=video.fallbacks.table)
                elif known.fallbacks.rows and video.has_own_text:
                    videos[key] = video
        finally:
            self._listings.save()
        if not videos:
            raise How2Error("The sources hold no video.")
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
        is_list = path.is_file() and (
            path.suffix.lower() in lists.SUFFIXES or clip_tables.is_table(str(path))
        )
        relative = self._workdir.relative
        for key, video in (self._in_list(path, anew) if is_list else self._local(str(path))).items():
            yield key if video.url else relative(key), video.with_paths(relative)

    def _in_list(self, path: Path, anew: bool) -> dict[str, SourceVideo]:
        """Return the videos of a list, or the clips of a table, with any text that it has for them."""
        try:
            items = lists.read_sources(path)
        except How2Error:
            if clips := self._clips_of(path):
                return clips
            raise
        videos: dict[str, SourceVideo] = {}
        for source, subtitles, transcript in items:
            found = self._online(source, anew) if lists.as_url(source) else self._local(source).items()
            for key, video in found:
                named = replace(video, subtitles=[subtitles] if subtitles else video.subtitles)
                if transcript and not named.subtitles:
                    named = named.with_fallbacks(documents=(transcript, *video.fallbacks.documents))
                videos.setdefault(key, named)
        clip_tables.add_rows([str(path)], videos, self._language)
        return videos

    def _clips_of(self, table: Path) -> dict[str, SourceVideo]:
        """Return the clips that a table names without their folder, such as `wavs` or `clips`, beside it."""
        paths = folders.files_in(table.parent)
        for folder in [each for each in map(Path, paths) if each.is_dir() and not (each / MARKER).exists()]:
            with suppress(OSError):
                paths += folders.files_in(folder)
        videos = folders.gather(
            [each for each in paths if names.split_name(each)[1] == "media"], self._language
        )
        clip_tables.add_rows([str(table)], videos, self._language)
        return {key: video for key, video in videos.items() if video.fallbacks.rows}

    def _online(self, url: str, anew: bool) -> Found:
        for entry in self._listings.entries(url, anew):
            yield entry.key, SourceVideo(name=entry.id, url=entry.url, refusal=entry.refusal)

    def _local(self, path: str) -> dict[str, SourceVideo]:
        if not Path(path).is_dir():
            return dict([self._file(path)])
        paths = list(self._files_below(Path(path)))
        videos = folders.gather(paths, self._language)
        clip_tables.add_rows(clip_tables.tables_among(paths, videos), videos, self._language)
        if not videos:
            raise How2Error(f"{path} holds no video, audio or subtitle file.")
        return videos

    def _files_below(self, folder: Path) -> Iterator[str]:
        """Return a folder's files. Nothing that how2 wrote may be taken for a video or its subtitles."""
        if folder == self._workdir.root:
            outputs = (*OUTPUTS, "exports", "report", "stages", "state")
            made = tuple(f"{folder / name}{os.sep}" for name in outputs)
            return (path for path in folders.walk(str(folder)) if not path.startswith(made))
        within = [each.parent for each in (folder, *folder.parents) if each.name == "clips"]
        if work := next((each for each in (folder, *within) if (each / MARKER).exists()), None):
            raise How2Error(f"{work} is a how2 work folder, not a source. To go on with it, use `-w {work}`.")
        if (marker := folder / folders.EXPORT_MARKER).exists():
            raise How2Error(
                f"{folder} is an export of how2, whose text may be a machine's, not a source. "
                f"To read it all the same, delete {marker}."
            )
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
            for path in video.media + video.subtitles + video.foreign_subtitles + [*video.fallbacks.documents]
        }
