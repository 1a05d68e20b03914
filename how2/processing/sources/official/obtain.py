"""Getting each part of one official video: from the copies, then YouTube, then the Wayback Machine."""

from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from how2.common.errors import Flag, How2Error, Unusable
from how2.processing.features.archives import read_matrix
from how2.processing.sources import recipe
from how2.processing.sources.online.download import ARCHIVE, Download, Request
from how2.processing.sources.recipe import Candidates, RecipeEntry
from how2.processing.sources.survivors import download_lacking
from how2.processing.sources.timeline import find_timeline
from how2.processing.sources.videos import VideoBuilder
from how2.records import Alignment
from how2.workdir.folder import Workdir


def obtain_official(
    builder: VideoBuilder, candidates: Candidates, download: Download, wayback: bool, shift_times: bool
) -> None:
    """Gather what can be had of the video, flag what cannot, and save its entry in the recipe."""
    video, source = builder.video, builder.source
    entry, damage = _with_features(candidates, video.id, builder.workdir)
    faults = _take_first_media(builder, builder.paths(builder.source.media))
    _take_best_subtitles(builder, entry, builder.paths(builder.source.subtitles))
    needs_subtitles = _lacks_english(builder, entry)
    request = Request(
        str(source.url), source.name, "en", not video.media, needs_subtitles, required=True, essential=True
    )
    refusal = download_lacking(download, request, source.archive_url if wayback else None)
    if not video.media and (media := download.media()):
        faults += _take_first_media(builder, [media])
    if needs_subtitles and (subtitles := download.subtitles()):
        _take_best_subtitles(builder, entry, [*builder.paths(builder.source.subtitles), subtitles])
    if shift_times and video.media and any(_english_origins(builder, entry)):
        _shift_to_fit(builder, entry)
    builder.take_details(download.receipt.details)
    builder.flags += filter(None, [refusal, *([] if video.media else faults), damage])
    video.origins = _origins(builder, candidates, entry, download)
    video.summary = entry.summary or video.summary
    video.recipe = builder.write("official.json", msgspec.json.encode(entry))


def _take_first_media(builder: VideoBuilder, paths: list[Path]) -> list[Flag]:
    """Use the first file that has sound, and return a flag for each one before it."""
    faults = []
    for path in paths:
        try:
            builder.take_media(path)
            break
        except Unusable as error:
            faults.append(Flag(error.reason, error.detail))
    return faults


def _take_best_subtitles(builder: VideoBuilder, entry: RecipeEntry, paths: list[Path]) -> None:
    """Use the subtitle file that gives the most sentences their official text."""

    def rank(path: Path) -> tuple[int, int]:
        rows, _ = recipe.fixed_sentences(builder.video.id, entry, path)
        return sum(row.origin == recipe.SUBTITLES for row in rows), sum(row.text is not None for row in rows)

    if paths:
        builder.take_subtitles([max(paths, key=rank)] if entry.segments else paths)


def _english_origins(builder: VideoBuilder, entry: RecipeEntry) -> list[str | None]:
    subtitles = builder.workdir.resolve(builder.video.subtitles) if builder.video.subtitles else None
    return [row.origin for row in recipe.fixed_sentences(builder.video.id, entry, subtitles)[0]]


def _lacks_english(builder: VideoBuilder, entry: RecipeEntry) -> bool:
    if not entry.segments:
        return not builder.video.subtitles
    # Without offsets, subtitles would be of no use.
    return bool(entry.offsets) and None in _english_origins(builder, entry)


def _shift_to_fit(builder: VideoBuilder, entry: RecipeEntry) -> None:
    """Note in the entry and the video by how much the speech is shifted, if it is."""
    video, resolve = builder.video, builder.workdir.resolve
    sentences, _ = recipe.fixed_sentences(
        video.id, entry, resolve(video.subtitles) if video.subtitles else None
    )
    rows = [
        Alignment(
            id=each.id,
            video_id=video.id,
            text=each.text,
            start=each.start,
            end=each.end,
            score=None,
            keep=True,
        )
        for each in sentences
    ]
    with suppress(Unusable):
        timeline = find_timeline(resolve(str(video.media)), None, video.duration or 0, rows, "en")
        if timeline and timeline.shift:
            video.time_shift, (entry.shift, entry.absent) = timeline.shift, timeline


def _origins(
    builder: VideoBuilder, candidates: Candidates, entry: RecipeEntry, download: Download
) -> dict[str, str]:
    """Return for each part its file in a copy, or a word for where else it came from."""
    video, source = builder.video, builder.source
    site = "wayback" if download.receipt.media_origin == ARCHIVE else "youtube"
    text = next(filter(None, _english_origins(builder, entry)), None)
    in_copies = {
        recipe.COPY: candidates.origins.get("english"),
        recipe.COPY_2000H: candidates.origins.get("english_2000h"),
    }
    origins = {
        "media": video.media and (video.media if video.media in source.media else site),
        "subtitles": video.subtitles
        and (video.subtitles if video.subtitles in source.subtitles else "youtube"),
        "english": in_copies.get(text or "", text),
        "portuguese": candidates.origins.get("portuguese"),
        "speech": next((address.rpartition(":")[0] for address in entry.matrices.values()), None),
        "visual": entry.action_features,
        "summary": candidates.origins.get("summary")
        or (video.summary and (source.description or source.info or site)),
        "transcript": candidates.origins.get("transcript"),
    }
    return {part: origin for part, origin in origins.items() if origin}


_SPEECH_WIDTH, _ACTION_WIDTH = 43, 2048


def _with_features(
    candidates: Candidates, video_id: str, workdir: Workdir
) -> tuple[RecipeEntry, Flag | None]:
    """Return the entry with the features that can be read whole, and a flag if others cannot."""

    def first_whole(key: str, width: int) -> str | None:
        places = candidates.addresses.get(key, [])
        return next((place for place in places if _holds(workdir.address(place), key, width)), None)

    claimed = [segment.id for segment in candidates.entry.segments if segment.id in candidates.addresses]
    matrices = {key: place for key in claimed if (place := first_whole(key, _SPEECH_WIDTH))}
    actions = next(
        (path for path in candidates.action_features if _is_action_array(workdir.address(path))), None
    )
    cmvn = first_whole(video_id, _SPEECH_WIDTH + 1) if matrices else None
    entry = replace(candidates.entry, matrices=matrices, cmvn=cmvn, action_features=actions)
    faults = []
    if len(matrices) < len(claimed):
        lacking = len(claimed) - len(matrices)
        faults.append(
            f"The speech features of {lacking} of {len(claimed)} sentences are cut short or damaged."
        )
    if candidates.action_features and not actions:
        faults.append(f"{candidates.action_features[0]} is no whole array of windows x {_ACTION_WIDTH}.")
    return entry, Flag("damaged_copy", " ".join(faults)) if faults else None


def _holds(address: str, key: str, width: int) -> bool:
    """Return whether a matrix of this width lies at a Kaldi address, with its key written before it."""
    path, _, offset = address.rpartition(":")
    label = f"{key} ".encode()
    try:
        with Path(path).open("rb") as file:
            file.seek(int(offset) - len(label))
            labelled = file.read(len(label)) == label
        matrix = read_matrix(address) if labelled else None
    except (OSError, OverflowError, ValueError, How2Error):
        return False
    return matrix is not None and matrix.shape[1] == width and len(matrix) > 0


def _is_action_array(path: str) -> bool:
    try:
        array = np.load(path, mmap_mode="r")
        return array.ndim == 2 and array.shape[1] == _ACTION_WIDTH and len(array) > 0
    except (OSError, ValueError, EOFError, AttributeError):
        return False
