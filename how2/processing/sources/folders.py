"""Find the videos in folders, each with the subtitles, transcripts and metadata that belong to it."""

# Paths are strings here, because a Path for each of 160,000 files takes seconds.
# ruff: noqa: PTH118

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from how2.common.console import say
from how2.common.errors import How2Error
from how2.processing.sources import names, written
from how2.processing.sources.videos import SourceVideo
from how2.processing.text import formats
from how2.workdir.folder import MARKER

# The file in which `how2 export` lists what it wrote into a folder.
EXPORT_MARKER = ".how2-export.json"
# The links and the sound that `how2 report` writes beside its page.
_REPORT_MEDIA = re.compile(r"how2-[0-9a-f]{16}\.\w+")


def walk(root: str, skip_work_folders: bool = True) -> Iterator[str]:
    """Yield every visible file below `root`, in a fixed order. Links are followed, but not in circles.

    `skip_work_folders` leaves out the work folders and the exports that lie within `root`.
    """
    seen = set()
    for folder, subfolders, files in os.walk(root, onerror=_refuse, followlinks=True):
        real = os.path.realpath(folder)
        is_output = folder != root and (MARKER in files or EXPORT_MARKER in files)
        if real in seen or (skip_work_folders and is_output):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if _is_visible(folder, name))
        own = set(files).difference(written.written_in(Path(folder)) if written.LOG in files else ())
        yield from (os.path.join(folder, name) for name in sorted(own) if _is_visible(folder, name))


def files_in(folder: Path) -> list[str]:
    """Return the visible entries of one folder, sorted."""
    own = set(folder.iterdir()) - {folder / name for name in written.written_in(folder)}
    return sorted(str(path) for path in own if _is_visible(str(folder), path.name))


def gather(paths: Iterable[str], language: str) -> dict[str, SourceVideo]:
    """Return the videos among these files, each under its media's path. Subtitles alone count as a video."""
    videos: dict[str, SourceVideo] = {}
    by_stem: dict[str, dict[str, list[SourceVideo]]] = defaultdict(lambda: defaultdict(list))
    sidecars, unread = [], []
    for path in paths:
        folder, name = os.path.split(path)
        stem, kind = names.split_name(name)
        if kind == "media":
            video = videos[path] = SourceVideo(name=names.video_name(stem), media=[path])
            # `talk.mp4.srt` goes with `talk.mp4` too.
            for spelling in {stem, name, names.shared_stem(stem)}:
                by_stem[names.folded(spelling)][folder].append(video)
        elif kind:
            sidecars.append((kind != "subtitles", path, folder, stem, kind))
        else:
            unread.append(path)
    ranks: dict[str, tuple[int, ...]] = {}
    for _, path, folder, stem, kind in sorted(sidecars):
        owners, tag = _owners(by_stem, folder, stem, language)
        if not owners and names.shared_stem(stem) != stem:
            owners, tag = _owners(by_stem, folder, names.shared_stem(stem), language)
        if not owners and kind == "subtitles":
            base, tag = _untagged(stem)
            owners = [videos.setdefault(os.path.join(folder, base), SourceVideo(name=names.video_name(base)))]
            by_stem[names.folded(base)][folder] = owners
        rank, suffix = names.preference(tag, language), path[path.rindex(".") :].lower()
        for video in owners:
            if kind == "subtitles":
                ranks[path] = rank, formats.SUFFIXES.index(suffix), len(path)
                found = video.foreign_subtitles if rank == names.FOREIGN else video.subtitles
                found.append(path)
                found.sort(key=ranks.__getitem__)
            elif kind != "transcript":
                setattr(video, kind, path)
            elif video.media and not video.subtitles and rank != names.FOREIGN:
                if suffix in formats.PLAIN_SUFFIXES:
                    video.transcripts.insert(len(video.transcripts) if rank else 0, path)
                else:
                    is_elsewhere = os.path.split(video.media[0])[0] != folder
                    ranks[path] = rank, is_elsewhere, formats.DOCUMENT_SUFFIXES.index(suffix)
                    documents = sorted([*video.fallbacks.documents, path], key=ranks.__getitem__)
                    video.fallbacks = replace(video.fallbacks, documents=tuple(documents))
        if kind == "transcript" and (rank == names.FOREIGN or not owners):
            unread.append(path)
    for folder, name in map(os.path.split, sorted(unread)):
        for video in _namesakes(by_stem, folder, name):
            if not video.has_own_text:
                video.fallbacks = replace(video.fallbacks, unread=(*video.fallbacks.unread, name))
    return videos


def _namesakes(by_stem: dict[str, dict[str, list[SourceVideo]]], folder: str, name: str) -> list[SourceVideo]:
    """Return the videos in a folder whose stem a file's name has before a dot."""
    stems = (names.folded(name[: dot.start()]) for dot in reversed(list(re.finditer(r"\.", name))))
    return next((by_stem[stem][folder] for stem in stems if folder in by_stem.get(stem, ())), [])


def _owners(
    by_stem: dict[str, dict[str, list[SourceVideo]]], folder: str, stem: str, language: str
) -> tuple[list[SourceVideo], str]:
    """Return the videos that a sidecar lies beside, or the only one elsewhere, and its language tag."""
    elsewhere: tuple[list[SourceVideo], str] = [], ""
    for base, tag in names.readings(stem, language):
        folders = by_stem.get(names.folded(base), {})
        if folder in folders:
            return folders[folder], tag
        if len(folders) == 1 and not elsewhere[0]:
            [(other, owners)] = folders.items()
            if owners[0].media and not any(os.path.split(path)[0] == other for path in owners[0].subtitles):
                elsewhere = owners, tag
    return elsewhere


def _untagged(stem: str) -> tuple[str, str]:
    """Return the video's stem and the language tag of subtitles with no media. `how_to` is not Tongan."""
    sure = [
        (base, tag)
        for base, tag in names.readings(stem)
        if not tag or stem[len(base)] == "." or names.language_of(tag) == "en"
    ]
    return sure[-1]


def _is_visible(folder: str, name: str) -> bool:
    if name.startswith(".") or name == "__MACOSX" or _REPORT_MEDIA.fullmatch(name):
        return False
    try:
        name.encode()
    except UnicodeEncodeError:
        say(f"Skipped {name!a} in {folder}: its name is not UTF-8. Rename it.")
        return False
    return True


def _refuse(error: OSError) -> None:
    raise How2Error(f"Cannot read {error.filename}: {error.strerror}.")
