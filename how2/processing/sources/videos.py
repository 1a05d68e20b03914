"""A video as its source lists it, and how its parts are gathered into its row of videos.jsonl."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct, json
from msgspec.structs import replace

from how2.common.errors import Flag, How2Error, Unusable
from how2.processing.media.probe import MediaInfo, probe
from how2.processing.media.tracks import extract_subtitles
from how2.processing.sources import names
from how2.processing.sources.details import Details, check_license, read_details
from how2.processing.sources.online.download import TRANSLATIONS, Download, Request
from how2.processing.sources.online.refusals import Refusal, Refused
from how2.processing.text.formats import PLAIN_SUFFIXES, TABLE_ROWS
from how2.processing.text.language import foreign_language, second_language
from how2.processing.text.subtitles import read_subtitles
from how2.processing.text.transcripts import check_transcript
from how2.processing.translation.tracks import choose_tracks
from how2.records import Video
from how2.workdir.folder import Workdir

_PASSWORD = re.compile(r"(?<=://)[^/?#]*@")


class Holdings(Struct, omit_defaults=True):
    """What the tables and archives in copies of How2 claim to hold of one video."""

    # By sentence id: its English, and the origin of that.
    texts: dict[str, tuple[str, str]] = {}
    # The summary task's texts, already in word tokens.
    summary: str | None = None
    transcript: str | None = None
    # Kaldi addresses under each sentence's id, and under the video's id for its CMVN statistics.
    addresses: dict[str, list[str]] = {}
    action_features: list[str] = []
    # For each kind of text, the file that gave its first line, or "release".
    origins: dict[str, str] = {}

    def files(self) -> list[str]:
        """Return the paths of the archives and arrays."""
        archives = {address.rpartition(":")[0] for each in self.addresses.values() for address in each}
        return sorted(archives) + self.action_features


class TableRow(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a table of many clips says of one clip, or of a stretch of it in seconds."""

    text: str
    speaker: str | None = None
    start: float | None = None
    end: float | None = None


class Fallbacks(Struct, frozen=True, omit_defaults=True):
    """Where else the text of a video without subtitles may be."""

    # The files of its name in the other formats of transcripts, the most promising first.
    documents: tuple[str, ...] = ()
    # Its rows in a table of clips, and that table's name.
    rows: tuple[TableRow, ...] = ()
    table: str | None = None
    # The names of the other files with its stem, which are in another format or language.
    unread: tuple[str, ...] = ()


# A 16th field would change MessagePack's header for this, and so every fingerprint that `fetch` has stored.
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
    fallbacks: Fallbacks = Fallbacks()
    description: str | None = None
    info: str | None = None
    url: str | None = None
    # What the site answered when `url` was listed.
    refusal: Refusal | None = None
    # The fields below are set only for the videos of a recipe.
    archive_url: str | None = None
    split: str | None = None
    # Its `RecipeVideo`, as JSON.
    entry: bytes | None = None
    holdings: Holdings | None = None
    # Whether `media` is the very file that the recipe names.
    is_exact: bool = False

    @property
    def has_own_text(self) -> bool:
        """Whether subtitles or a plain text file bear its name."""
        return bool(self.subtitles or self.transcripts)

    def files(self) -> list[str]:
        """Return the path of every local file that belongs to the video."""
        sidecars = [path for path in (self.description, self.info) if path]
        features = self.holdings.files() if self.holdings else []
        texts = self.subtitles + self.foreign_subtitles + self.transcripts + [*self.fallbacks.documents]
        return self.media + texts + sidecars + features

    def with_fallbacks(self, **changes: Any) -> "SourceVideo":
        """Return the same video with some of its `Fallbacks` replaced."""
        return replace(self, fallbacks=replace(self.fallbacks, **changes))

    def with_paths(self, rewrite: Callable[[str], str]) -> "SourceVideo":
        """Return the same video with each of its paths rewritten."""
        documents = tuple(map(rewrite, self.fallbacks.documents))
        return replace(
            self.with_fallbacks(documents=documents) if documents else self,
            media=list(map(rewrite, self.media)),
            subtitles=list(map(rewrite, self.subtitles)),
            foreign_subtitles=list(map(rewrite, self.foreign_subtitles)),
            transcripts=list(map(rewrite, self.transcripts)),
            description=self.description and rewrite(self.description),
            info=self.info and rewrite(self.info),
        )


@dataclass
class VideoBuilder:
    """Gathers a video's media, subtitles and details into `video`, and its problems into `flags`."""

    video_id: str
    source: SourceVideo
    workdir: Workdir
    # Where new files go, and what the manifests will call that folder.
    folder: Path
    prefix: str
    download: Download
    language: str

    def __post_init__(self) -> None:
        self.info: MediaInfo | None = None
        self.flags: list[Flag] = []
        source = self.source
        url = source.url and _PASSWORD.sub("", source.url, count=1)
        self.video = Video(
            id=self.video_id, source=url or next(iter(source.files()), None), split=source.split
        )
        try:
            self.take_details(read_details(self.workdir.root, source.info, source.description))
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

    def take_subtitles(self, paths: list[Path]) -> None:
        """Use the first file by a creator, or else the first readable one. If none is, `segment` says why."""
        automatic = {}
        for path in paths:
            with suppress(Unusable):
                automatic[path] = read_subtitles(path, self.language).automatic
                if not automatic[path]:
                    break
        best = min(automatic, key=automatic.__getitem__, default=paths[0])
        self.video.subtitles = self.workdir.relative(best)
        self.video.automatic_subtitles = automatic.get(best, False)

    def take_details(self, details: Details | None) -> None:
        """Fill in the title, licence, summary and channel, where the video has none yet."""
        if details:
            video = self.video
            video.title, video.license = video.title or details.title, video.license or details.license
            video.summary = video.summary or details.description
            video.channel = video.channel or details.channel

    def write(self, name: str, data: bytes) -> str:
        """Write a file of the video's own, and return its path for the manifest."""
        (self.folder / name).write_bytes(data)
        return self.prefix + name

    def write_rows(self) -> str:
        """Write the video's rows of a table as its transcript, and return its path for the manifest."""
        return self.write(TABLE_ROWS, json.encode(self.source.fallbacks.rows))


@dataclass
class OwnVideoBuilder(VideoBuilder):
    """Gathers one of a user's own videos, if it has one of the `licenses`, with the `translations` it has."""

    licenses: list[str]
    translations: list[str]

    def obtain(self) -> list[Video | Flag]:
        """Get the video from disk or from its site, and return its row and its flags."""
        video, source, download, language = self.video, self.source, self.download, self.language
        media, subtitles = self.paths(source.media), self.paths(source.subtitles)
        if source.refusal:
            raise source.refusal.error()
        if source.url:
            try:
                download.complete(Request(source.url, source.name, language, subtitles=not subtitles))
            except Refused as refused:
                raise refused.refusal.error() from refused
            self.take_details(download.receipt.details)
            media = list(filter(None, [download.media()]))
            subtitles = subtitles or list(filter(None, [download.subtitles()]))
        check_license(video.license, self.licenses)
        if media:
            self.take_media(media[0])
        tracks = self.info.subtitle_tracks if self.info and not subtitles else []
        track = min(tracks, key=lambda track: names.preference(track.language, language), default=None)
        is_foreign = track and names.preference(track.language, language) == names.FOREIGN
        if not subtitles and (is_foreign or not track) and (transcript := self._find_transcript()):
            video.subtitles = transcript
        elif track:
            video.subtitles = self.write("embedded.srt", extract_subtitles(media[0], track.index).encode())
        # A file's name may be wrong about its language. `segment` goes by the text.
        elif subtitles := subtitles or self.paths(source.foreign_subtitles):
            self.take_subtitles(subtitles)
            video.automatic_subtitles |= download.receipt.automatic and subtitles == [download.subtitles()]
        if self.info:
            first, *video.other_tracks = _sound_tracks(self.info, language)
            video.audio_track = None if first == self.info.audio_tracks[0][0] else first
        if self.translations:
            self._obtain_translations(self.translations)
        return [video, *self.flags]

    def _find_transcript(self) -> str | None:
        """Return the best transcript that holds speech, or else note why each file was passed over."""
        fallbacks, video = self.source.fallbacks, self.video
        candidates = {name: self.workdir.resolve(name) for name in self.source.transcripts}
        if (fallbacks.rows or fallbacks.documents) and not self._has_misnamed_subtitles():
            candidates |= {self.write_rows(): self.folder / TABLE_ROWS} if fallbacks.rows else {}
            candidates |= {name: self.workdir.resolve(name) for name in fallbacks.documents}
        causes, automatic = [], []
        for name, path in candidates.items():
            try:
                if not check_transcript(path, self.language, video.duration).automatic:
                    return name
                automatic.append(name)
            except Unusable as error:
                # A plain text that cannot be read was meant as the transcript, and `segment` says so.
                if error.reason != "not_a_transcript" and path.suffix.lower() in PLAIN_SUFFIXES:
                    return name
                causes.append(error.detail.replace(TABLE_ROWS, f"Its row in {fallbacks.table}"))
        if automatic:
            video.automatic_subtitles = True
            return automatic[0]
        video.passed_over = causes + [
            f"{name} is in another format or language." for name in fallbacks.unread
        ]
        return None

    def _has_misnamed_subtitles(self) -> bool:
        """Return whether subtitles named for another language, as `talk.hi.srt`, are in the corpus's."""
        with suppress(Unusable):
            for path in self.paths(self.source.foreign_subtitles[:1]):
                text = " ".join(cue.text for cue in read_subtitles(path, self.language).cues)
                return not foreign_language(text, self.language)
        return False

    def _obtain_translations(self, wanted: list[str]) -> None:
        """Find the tracks in the `wanted` languages. Of several for one language, the last found counts."""
        video, source, workdir, language = self.video, self.source, self.workdir, self.language
        with suppress(Unusable):
            cues = read_subtitles(workdir.resolve(video.subtitles), language).cues if video.subtitles else []
            if bilingual := second_language(cues, language):
                for code in choose_tracks(bilingual[:1], wanted, language):
                    video.translations[code] = str(video.subtitles)
        inside = reversed(self.info.subtitle_tracks) if self.info else []
        streams = {track.language or "": track.index for track in inside}
        for code, tag in choose_tracks(streams, wanted, language).items():
            text = extract_subtitles(workdir.resolve(str(video.media)), streams[tag])
            video.translations[code] = self.write(f"embedded.{code}.srt", text.encode())
        if source.url:
            try:
                parts: Any = {"media": False, "subtitles": False, "origin": TRANSLATIONS}
                self.download.complete(
                    Request(source.url, source.name, language, translations=wanted, **parts)
                )
            except Refused as refused:
                error = refused.refusal.error()
                self.flags.append(
                    Flag(error.reason, f"For its translations: {error.detail}", error.retryable)
                )
        files = {tag: workdir.relative(path) for tag, path in self.download.translations().items()}
        for path in reversed(source.foreign_subtitles):
            if path != video.subtitles and not _is_automatic(workdir.resolve(path)):
                files[names.tag_of(Path(path).name)] = path
        for code, tag in choose_tracks(files, wanted, language).items():
            video.translations[code] = files[tag]


def _sound_tracks(info: MediaInfo, language: str) -> list[int]:
    """Return the stream indexes of the tracks that may have the speech, first those tagged as `language`."""
    tags = {index: None if tag == "und" else tag for index, tag in info.audio_tracks}
    tagged = [index for index, tag in tags.items() if tag and names.is_language(tag, language)]
    # A recorder may give every track a tag that is wrong.
    return tagged + [index for index, tag in tags.items() if not (tag and tagged)]


def _is_automatic(path: Path) -> bool:
    """Return whether a file has the form of a site's automatic captions, as its machine translations do."""
    with suppress(Unusable):
        return read_subtitles(path).automatic
    return False
