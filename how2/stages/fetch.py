"""The `fetch` stage: find each video's media, subtitles and description, and download what is online."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from langcodes import tag_is_valid
from msgspec import Meta, convert

from how2.common.errors import Flag, How2Error
from how2.common.files import write_bytes
from how2.common.settings import Count, File, FileOrFolder, NotNegative, Option, Positive, Settings, Source
from how2.processing.sources import ids
from how2.processing.sources.online.listing import Listings
from how2.processing.sources.online.network import DownloadOptions, Network
from how2.processing.sources.published.format import HEADER, read_entries, read_header
from how2.processing.text.language import base_language
from how2.processing.translation.tracks import ALL
from how2.records import Video
from how2.runner.stage import Stage

# PyAV and requests are slow to load, and every command imports every stage for its settings.
if TYPE_CHECKING:
    from how2.processing.sources.online.download import Download
    from how2.processing.sources.videos import SourceVideo

# The bundled sample's folder within a work folder.
SAMPLE = "sample"

_OfficialSplit = Literal["train", "val", "dev5", "test", "held", "all"]


class FetchSettings(Settings, frozen=True):
    """Where the videos come from, and how they are downloaded."""

    sources: Annotated[list[Source], Option("SOURCE", adds=True)] = []
    searches: Annotated[
        list[str], Option("--search", "Add the videos that YouTube finds.", "WORDS", adds=True)
    ] = []
    search_results: Annotated[Count, Option("--search-results", "Videos per search.")] = 20
    automatic_subtitles: Annotated[
        bool, Option("--auto-subs/--no-auto-subs", "Download automatic subtitles if need be.")
    ] = False
    translations: Annotated[
        str | list[str],
        Option("--translations", "Other subtitles to pair: pt-BR,ja or all or none.", "CODES"),
    ] = ""
    licenses: Annotated[list[str], Option("--license", "Keep only this licence, such as cc.", "WORDS")] = []
    max_height: Count = 360
    # None is YouTube's limits for YouTube, the Wayback Machine's for it, and no pause for other sites.
    pace: Annotated[NotNegative | None, Option("--pace", "Seconds between downloads.", "SECONDS")] = None
    # The seconds of the first pause after a rate limit that names no time. Each refusal in a row doubles it.
    backoff: Positive = 60.0
    limit: Annotated[int, Meta(ge=0), Option("--limit", "Take the first N videos; 0 is all.")] = 0
    offline: Annotated[bool, Option("--offline/--online", "Use only what is on disk.")] = False
    subset: Annotated[Literal["300h", "2000h"] | None, Option("--subset", "Rebuild the official How2.")] = (
        None
    )
    recipe: Annotated[
        FileOrFolder | None, Option("--recipe", "Rebuild the corpus of this recipe.", "DIR")
    ] = None
    shift_times: Annotated[
        bool, Option("--shift-times/--no-shift-times", "Fit How2's times to trimmed or padded videos.")
    ] = False
    splits: Annotated[list[_OfficialSplit], Option("--split", "Only this split; How2's test is dev5.")] = []
    copies: Annotated[
        list[FileOrFolder], Option("--from", "A folder or tar archive with some of the corpus.", adds=True)
    ] = []
    ids: Annotated[File | None, Option("--ids", "Only the official videos in this list.")] = None
    # Mirrors, in place of the addresses in metadata/release.yaml.
    release_url: str | None = None
    video_url: str | None = None
    archive_url: str | None = None
    wayback: bool = True

    @property
    def has_sources(self) -> bool:
        """Whether there is anything to fetch."""
        return bool(self.sources or self.searches or self.subset or self.recipe)

    @property
    def translation_codes(self) -> list[str]:
        """The languages of `translations`, as they were typed."""
        text = self.translations if isinstance(self.translations, str) else " ".join(self.translations)
        codes = [ALL if code.lower() == ALL else code for code in re.findall(r"[^\s,;]+", text)]
        return [code for code in dict.fromkeys(codes) if code.lower() != "none"]


class Fetch(Stage[FetchSettings]):
    """Writes videos.jsonl. It works from the sources, which `prepare` lists."""

    name = "fetch"
    settings_type = FetchSettings
    writes = "videos"
    output_folder = "fetched"

    def __getstate__(self) -> dict[str, Any]:
        # Its options come from the config, which a worker does not have.
        return super().__getstate__() | {"_network": self._network}

    def check(self) -> None:
        settings = self.settings
        if sum(map(bool, [settings.subset, settings.recipe, settings.sources or settings.searches])) > 1:
            what = "A recipe" if settings.recipe else "The official How2"
            raise How2Error(f"{what} and other videos cannot share a work folder. Name another with -w.")
        for flag, value in {"--split": settings.splits, "--from": settings.copies}.items():
            if value and not (settings.subset or settings.recipe):
                raise How2Error(f"{flag} is for rebuilding a corpus, and needs --subset or --recipe.")
        for flag, given in {
            "--ids": settings.ids,
            "--shift-times": settings.shift_times and not settings.recipe,
        }.items():
            if given and not settings.subset:
                raise How2Error(f"{flag} is for the official How2, and needs --subset.")
        if settings.subset and "held" in settings.splits:
            raise How2Error("How2's held split was never published.")
        if settings.subset and settings.translation_codes:
            raise How2Error("How2's translations are its official Portuguese, so --translations adds none.")
        if settings.recipe and settings.translation_codes:
            raise How2Error("A recipe has its own translations, so --translations adds none.")
        for code in set(settings.translation_codes) - {ALL}:
            if not (re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]+)*", code) and tag_is_valid(code)):
                raise How2Error(
                    f"--translations takes language codes such as pt-BR,ja, or all, not {code!r}."
                )
            if base_language(code) == base_language(self.language):
                raise How2Error(f"The corpus is already in '{self.language}', so '{code}' is no translation.")

    def prepare(self) -> None:
        self._network.start_run()
        before = ids.read_register(self.workdir)
        if self.settings.subset:
            from how2.processing.sources.official.discovery import ReleaseOptions, discover_official

            options = convert(self.settings, ReleaseOptions, from_attributes=True)
            found, passed_over = discover_official(self.workdir, options, self._network, self.context.files)
            register = ids.Register(sorted(found), {}, passed_over)
        elif self.settings.recipe:
            found, register = self._discover_published(self.workdir.resolve(self.settings.recipe))
        else:
            found, register = self._discover_own(before)
        self._sources = {video_id: found[video_id] for video_id in register.wanted}
        online = (video_id for video_id, source in self._sources.items() if source.url)
        self.damaged = {video_id for video_id in online if not self._download(video_id).is_intact()}
        if register != before:
            ids.write_register(self.workdir, register)

    def videos(self) -> list[Video]:
        return [Video(id=video_id) for video_id in self._sources]

    def settings_used(self) -> Any:
        return self.language, self.settings.licenses

    def depends_on(self, video: Video) -> Any:
        source, settings = self._sources[video.id], self.settings
        online = (settings.offline, settings.automatic_subtitles, settings.wayback) if source.url else None
        inputs = source, list(map(self.context.files, source.files())), online
        # Each of these is left out while it does not apply, so that it redoes no other video.
        takes_any = (
            source.url
            and not (source.candidates or source.published)
            and self._network.options.without_subtitles
        )
        needs_channel = source.info and self.context.config.assemble.group_by == "channel"
        more = [takes_any and "without subtitles", needs_channel and "channel", settings.translation_codes]
        return *inputs, *filter(None, [*more, settings.shift_times and "shift"])

    def time_limit(self, video: Video) -> float | None:
        # A download may sit out hours of pauses. Its sockets have their own time limit.
        downloads = self._sources[video.id].url and not self.settings.offline
        return None if downloads else self.context.config.timeout or 1800

    def load(self, video: Video) -> tuple[str, "SourceVideo"]:
        return video.id, self._sources[video.id]

    def is_away(self, video_id: str) -> bool:
        return video_id not in self.context.discarded

    def process(self, rows: tuple[str, "SourceVideo"], folder: Path) -> Iterator[Video | Flag]:
        from how2.processing.sources.official.obtain import obtain_official
        from how2.processing.sources.published.obtain import Rebuilder
        from how2.processing.sources.videos import VideoBuilder, obtain_own

        video_id, source = rows
        builder = VideoBuilder(video_id, source, self.workdir, folder, self.path(video_id))
        if source.candidates:
            options = self.settings.wayback, self.settings.shift_times
            obtain_official(builder, source.candidates, self._download(video_id), *options)
        elif source.published:
            Rebuilder(builder, self._download(video_id), self.language).obtain(self.settings.wayback)
        else:
            wanted = self.settings.licenses, self.settings.translation_codes
            obtain_own(builder, self._download(video_id), self.language, *wanted)
        yield builder.video
        yield from builder.flags

    @cached_property
    def _network(self) -> Network:
        options = convert(self.settings, DownloadOptions, from_attributes=True)
        options = replace(options, without_subtitles=self.context.config.transcribe.enabled)
        return Network(self.workdir.state / "pace", options, self.options.ytdlp_flags)

    def _download(self, video_id: str) -> "Download":
        from how2.processing.sources.online.download import Download

        return Download(self.workdir.root / "downloads" / video_id, self._network, self.options.retry_failed)

    def _discover_published(self, folder: Path) -> tuple[dict[str, "SourceVideo"], ids.Register]:
        """Return a recipe's videos by id, each with its candidate files, and the register."""
        from how2.processing.sources.published.discovery import CopyIndex, archive_url, choose
        from how2.processing.sources.unpack import as_folder

        settings, workdir, files = self.settings, self.workdir, self.context.files
        header = read_header(folder)
        if header.language.lower() != self.language.lower():
            raise How2Error(f"The recipe's corpus is in '{header.language}', so --language cannot change it.")
        chosen, passed_over = choose(
            read_entries(folder, header), settings.splits, settings.limit, workdir.videos.blocks()
        )
        if not chosen:
            raise How2Error(
                f"The recipe has no video in the chosen splits. It has: {', '.join(header.splits)}."
            )
        index = CopyIndex(
            [as_folder(copy, workdir, files) for copy in settings.copies], self.language, files.sha256
        )
        index.claim(video for video, _ in chosen)
        found = {}
        for video, line in chosen:
            source = found[video.id] = index.source(video).with_paths(workdir.relative)
            source.published, source.archive_url = line, archive_url(video, settings.archive_url)
        # `verify` needs it, even if the recipe is moved.
        if not (kept := workdir.state / HEADER).exists() or read_header(workdir.state) != header:
            write_bytes(kept, msgspec.json.encode(header))
        return found, ids.Register(sorted(found), {}, passed_over)

    def _discover_own(self, before: ids.Register) -> tuple[dict[str, "SourceVideo"], ids.Register]:
        """Return the videos in the user's sources by id, and the register with their ids."""
        from how2.processing.sources.discovery import Discovery

        settings = self.settings
        listings = Listings(self.workdir.state / "listings.json", self._network, self.options.retry_failed)
        try:
            discovery = Discovery(self.workdir, self.language, listings, self.options.named)
            found = discovery.videos(settings.sources, settings.searches, settings.search_results)
        finally:
            listings.save()
        if not found:
            raise How2Error("The sources hold no video.")
        found = self._without_leftovers(found, before)
        contents = {key: self.context.files(next(iter(video.files()), None)) for key, video in found.items()}
        known = ids.follow_moves(before, contents)
        if SAMPLE not in settings.sources:
            sample = [key for key in known if key.startswith(f"{SAMPLE}/") and key not in found]
            self.context.discarded = {known.pop(key) for key in sample}
        # A limit never takes out a video that is already in.
        within_limit = set(islice(found, settings.limit or None))
        found = {key: video for key, video in found.items() if key in within_limit or key in known}
        given = ids.assign({key: video.name for key, video in found.items()}, known)
        videos = {given[key]: video for key, video in found.items()}
        hashes = {key: content for key in given if (content := contents.get(key) or before.contents.get(key))}
        return videos, ids.Register(sorted(videos), given, contents=hashes)

    def _without_leftovers(
        self, found: dict[str, "SourceVideo"], before: ids.Register
    ) -> dict[str, "SourceVideo"]:
        """Drop the subtitles whose media is away, which would otherwise pass for new videos without sound."""
        away = {
            ids.key_name(key)
            for key, video_id in before.ids.items()
            if key not in found and (self.workdir.root / "clips" / video_id).exists()
        }
        return {
            key: video
            for key, video in found.items()
            if not away or video.media or video.url or key in before.ids or ids.key_name(key) not in away
        }
