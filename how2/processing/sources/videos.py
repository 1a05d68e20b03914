"""A video as its source lists it, and how its parts are gathered into its row of videos.jsonl."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from how2.common.errors import Flag, How2Error, Unusable
from how2.processing.media.probe import MediaInfo, probe
from how2.processing.media.tracks import extract_subtitles
from how2.processing.sources import names
from how2.processing.sources.details import Details, check_license, read_details
from how2.processing.sources.online.download import TRANSLATIONS, Download, Request
from how2.processing.sources.online.refusals import Refusal, Refused
from how2.processing.sources.recipe import Candidates
from how2.processing.text.language import second_language
from how2.processing.text.subtitles import read_subtitles
from how2.processing.text.transcripts import is_transcript
from how2.processing.translation.tracks import choose_tracks
from how2.records import Video
from how2.workdir.folder import Workdir


class SourceVideo(Struct, kw_only=True, omit_defaults=True):
    """A video that `fetch` is to get, and every place where a part of it may be found."""

    # The id that it would like. `ids.assign` may have to give it another.
    name: str
    # Files, the most promising first.
    media: list[str] = []
    subtitles: list[str] = []
    foreign_subtitles: list[str] = []
    # Text files of its name, for a video that has no subtitles. They may hold anything.
    transcripts: list[str] = []
    description: str | None = None
    info: str | None = None
    url: str | None = None
    # What the site answered when `url` was listed.
    refusal: Refusal | None = None
    # The fields below are set only for the videos of a recipe.
    archive_url: str | None = None
    split: str | None = None
    # The fingerprints in existing work folders hold this field under its other name.
    candidates: Candidates | None = field(default=None, name="leads")
    # Its line in a published recipe, and whether `media` is the very file that this names.
    published: bytes | None = None
    is_exact: bool = False

    def files(self) -> list[str]:
        """Return the path of every local file that belongs to the video."""
        sidecars = [path for path in (self.description, self.info) if path]
        features = self.candidates.files() if self.candidates else []
        return self.media + self.subtitles + self.foreign_subtitles + self.transcripts + sidecars + features

    def with_paths(self, rewrite: Callable[[str], str]) -> "SourceVideo":
        """Return the same video with each of its paths rewritten."""
        return replace(
            self,
            media=list(map(rewrite, self.media)),
            subtitles=list(map(rewrite, self.subtitles)),
            foreign_subtitles=list(map(rewrite, self.foreign_subtitles)),
            transcripts=list(map(rewrite, self.transcripts)),
            description=self.description and rewrite(self.description),
            info=self.info and rewrite(self.info),
        )


class VideoBuilder:
    """Gathers a video's media, subtitles and details into `video`, and its problems into `flags`."""

    def __init__(
        self, video_id: str, source: SourceVideo, workdir: Workdir, folder: Path, prefix: str
    ) -> None:
        """New files go to `folder`, which the manifests will call `prefix`."""
        self.folder, self._prefix = folder, prefix
        self.workdir = workdir
        self.source = source
        self.info: MediaInfo | None = None
        self.flags: list[Flag] = []
        named = _without_password(source.url) if source.url else next(iter(source.files()), None)
        self.video = Video(id=video_id, source=named, split=source.split)
        try:
            sidecars = (workdir.resolve(path) if path else None for path in (source.info, source.description))
            self.take_details(read_details(*sidecars))
        except How2Error as error:
            self.flags.append(Flag("unreadable_details", str(error)))

    def paths(self, names: Iterable[str]) -> list[Path]:
        """Return the files that some manifest paths name."""
        return [self.workdir.resolve(name) for name in names]

    def take_media(self, path: Path) -> None:
        """Use a file as the video's media, or raise `Unusable` if it has no sound."""
        if not path.exists():
            raise Unusable("missing_file", f"There is no file {path}.")
        info = probe(path)
        if not info.has_audio:
            raise Unusable("no_audio", f"{path.name} has no audio track.")
        self.info, self.video.media = info, self.workdir.relative(path)
        self.video.duration, self.video.has_picture = round(info.duration, 3), info.has_picture
        self.video.width, self.video.height, self.video.frame_rate = info.picture or (None, None, None)

    def take_subtitles(self, paths: list[Path], language: str = "en") -> None:
        """Use the first file by a creator, or else the first readable one. If none is, `segment` says why."""
        automatic = {}
        for path in paths:
            with suppress(Unusable):
                automatic[path] = read_subtitles(path, language).automatic
                if not automatic[path]:
                    break
        best = min(automatic, key=automatic.__getitem__, default=paths[0])
        self.video.subtitles, self.video.automatic_subtitles = (
            self.workdir.relative(best),
            automatic.get(best, False),
        )

    def take_details(self, details: Details | None) -> None:
        """Fill in the title, licence, summary and channel, where the video has none yet."""
        if details:
            video = self.video
            video.title, video.license = video.title or details.title, video.license or details.license
            video.summary, video.channel = (
                video.summary or details.description,
                video.channel or details.channel,
            )

    def write(self, name: str, data: bytes) -> str:
        """Write a file of the video's own, and return its path for the manifest."""
        (self.folder / name).write_bytes(data)
        return self._prefix + name


def _without_password(url: str) -> str:
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def obtain_own(
    builder: VideoBuilder, download: Download, language: str, licenses: list[str], translations: Sequence[str]
) -> None:
    """Get one of a user's own videos, from disk or from its site, with the `translations` that it has."""
    source = builder.source
    media, subtitles = builder.paths(source.media), builder.paths(source.subtitles)
    if source.refusal:
        raise source.refusal.error()
    if source.url:
        try:
            download.complete(Request(source.url, source.name, language, subtitles=not subtitles))
        except Refused as refused:
            raise refused.refusal.error() from refused
        builder.take_details(download.receipt.details)
        media = list(filter(None, [download.media()]))
        subtitles = subtitles or list(filter(None, [download.subtitles()]))
    check_license(builder.video.license, licenses)
    if media:
        builder.take_media(media[0])
    sounds = builder.info.audio_tracks if builder.info else []
    spoken = [index for index, tag in sounds if tag and names.is_language(tag, language)]
    if spoken and spoken[0] != sounds[0][0]:
        builder.video.audio_track = spoken[0]
    tracks = builder.info.subtitle_tracks if builder.info and not subtitles else []
    track = min(tracks, key=lambda track: names.preference(track.language, language), default=None)
    is_foreign = track and names.preference(track.language, language) == names.FOREIGN
    transcripts = [path for path in builder.paths(source.transcripts) if is_transcript(path, language)]
    if transcripts and not subtitles and (is_foreign or not track):
        builder.video.subtitles = builder.workdir.relative(transcripts[0])
    elif track:
        text = extract_subtitles(media[0], track.index)
        builder.video.subtitles = builder.write("embedded.srt", text.encode())
    # A file's name may be wrong about its language. `segment` goes by the text.
    elif subtitles := subtitles or builder.paths(source.foreign_subtitles):
        builder.take_subtitles(subtitles, language)
        builder.video.automatic_subtitles |= download.receipt.automatic and subtitles == [
            download.subtitles()
        ]
    if translations:
        _obtain_translations(builder, download, language, translations)


def _obtain_translations(
    builder: VideoBuilder, download: Download, language: str, wanted: Sequence[str]
) -> None:
    """Find a video's tracks in the `wanted` languages. Of several for one language, the last found counts."""
    video, source, workdir = builder.video, builder.source, builder.workdir
    with suppress(Unusable):
        cues = read_subtitles(workdir.resolve(video.subtitles), language).cues if video.subtitles else []
        if bilingual := second_language(cues, language):
            video.translations = dict.fromkeys(
                choose_tracks(bilingual[:1], wanted, language), str(video.subtitles)
            )
    inside = reversed(builder.info.subtitle_tracks) if builder.info else []
    streams = {track.language or "": track.index for track in inside}
    for code, tag in choose_tracks(streams, wanted, language).items():
        text = extract_subtitles(workdir.resolve(str(video.media)), streams[tag])
        video.translations[code] = builder.write(f"embedded.{code}.srt", text.encode())
    if source.url:
        try:
            parts: Any = {"media": False, "subtitles": False, "origin": TRANSLATIONS, "translations": wanted}
            download.complete(Request(source.url, source.name, language, **parts))
        except Refused as refused:
            error = refused.refusal.error()
            builder.flags.append(Flag(error.reason, f"For its translations: {error.detail}", error.retryable))
    files = {tag: workdir.relative(path) for tag, path in download.translations().items()}
    for path in reversed(source.foreign_subtitles):
        if path != video.subtitles and not _is_automatic(workdir, path):
            files[names.tag_of(Path(path).name)] = path
    video.translations |= {code: files[tag] for code, tag in choose_tracks(files, wanted, language).items()}


def _is_automatic(workdir: Workdir, path: str) -> bool:
    """Return whether a file has the form of a site's automatic captions, as its machine translations do."""
    with suppress(Unusable):
        return read_subtitles(workdir.resolve(path)).automatic
    return False
