"""The `fetch` stage: find each video's media, subtitles and description, and download what is online."""

import re
import shutil
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from langcodes import tag_is_valid
from msgspec import Meta, convert

from how2.common.console import counted, first_few, say
from how2.common.errors import Flag, How2Error
from how2.common.files import atomic_folder, bundled
from how2.common.settings import (
    Count,
    File,
    FileOrFolder,
    NotNegative,
    Option,
    Positive,
    Settings,
    Source,
    Values,
    merge,
)
from how2.processing.alignment.result import AlignerOptions
from how2.processing.sources import ids
from how2.processing.sources.online.listing import Listings
from how2.processing.sources.online.network import DownloadOptions, Network
from how2.processing.text.language import base_language
from how2.processing.translation.tracks import ALL
from how2.records import Video
from how2.runner.stage import Context, Inputs, SourceStage
from how2.stages.recipe_settings import recipe_settings

# PyAV and requests are slow to load, and every command imports every stage for its settings.
if TYPE_CHECKING:
    from how2.processing.sources.online.download import Download
    from how2.processing.sources.videos import SourceVideo

# The bundled sample's folder within a work folder.
SAMPLE = "sample"

_OfficialSplit = Literal["train", "val", "dev5", "test", "held", "all"]
_Found = tuple[dict[str, "SourceVideo"], ids.Register]


class FetchSettings(Settings, frozen=True):
    """Where the videos come from, and how they are downloaded."""

    # The folders, files, URLs and lists of videos.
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
    # The most lines that the picture of a later download may have.
    max_height: Count = 360
    # By default, YouTube and the Wayback Machine get their own limits, and other sites no pause.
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
    # A mirror of How2's release, in place of the address in metadata/release.yaml.
    release_url: str | None = None
    # The same for How2's videos.
    video_url: str | None = None
    # The same for the Wayback Machine.
    archive_url: str | None = None
    # Whether to ask the Wayback Machine for videos of How2 or a recipe that are gone.
    wayback: bool = True
    # Whether to download videos that have no subtitles. It follows `--transcribe`.
    without_subtitles: bool = False

    @classmethod
    def implied(cls, values: Values, new: Values, before: Values) -> Values:
        """Return a new recipe's settings, or the sources without the sample once there are others."""
        now, given, was = (
            convert(each.get("fetch", {}), cls, strict=False) for each in (values, new, before)
        )
        if was.subset and was.subset != now.subset:
            raise How2Error(f"The work folder holds the {was.subset} set. Name another with -w.")
        found: Values = {}
        # A work folder has one recipe for good, so another path is that recipe in a new place, or is refused.
        if given.recipe and not was.recipe:
            found = merge(recipe_settings(Path(given.recipe)), new)
        if given.has_sources and SAMPLE in set(now.sources) - set(given.sources):
            say("The sample makes way for the new sources, so that no synthetic speech gets into the corpus.")
            found = merge(found, {"fetch": {"sources": [each for each in now.sources if each != SAMPLE]}})
        return found

    @property
    def has_sources(self) -> bool:
        """Whether there is anything to fetch."""
        return bool(self.sources or self.searches or self.rebuilds)

    @property
    def rebuilds(self) -> bool:
        """Whether the videos are those of a recipe, which may be How2's release."""
        return bool(self.subset or self.recipe)

    @property
    def translation_codes(self) -> list[str]:
        """The languages of `translations`, as they were typed."""
        text = self.translations if isinstance(self.translations, str) else " ".join(self.translations)
        codes = [ALL if code.lower() == ALL else code for code in re.findall(r"[^\s,;]+", text)]
        return [code for code in dict.fromkeys(codes) if code.lower() != "none"]


class Fetch(SourceStage[FetchSettings]):
    """Writes videos.jsonl. It works from the sources, which `prepare` lists."""

    name = "fetch"
    settings_type = FetchSettings
    version = 4
    # The others choose the videos or say how to download them, and count through `other_inputs` if at all.
    ignored_settings = tuple({*FetchSettings.__struct_fields__} - {"licenses", "shift_times"})
    shared_settings = ("language",)
    writes = "videos"
    output_folder = "fetched"
    results = "details of videos"
    nothing_to_do = (
        "There is nothing to fetch. Name a folder, file or URL, or use --sample, --search, --subset or "
        "--recipe."
    )

    def __init__(self, context: Context, command: str, settings: FetchSettings) -> None:
        super().__init__(context, command, settings)
        self.enabled = settings.has_sources or self.workdir.merged.exists()
        # What `prepare` finds, by the videos' ids.
        self.sources: dict[str, SourceVideo] = {}
        # The rows that `how2 merge` brought in and no source gives. They are taken as they are.
        self._merged: dict[str, Video] = {}

    def check(self) -> None:
        settings = self.settings
        has_own = settings.sources or settings.searches or self.workdir.merged.exists()
        if sum(map(bool, [settings.subset, settings.recipe, has_own])) > 1:
            what = "A recipe" if settings.recipe else "The official How2"
            raise How2Error(f"{what} and other videos cannot share a work folder. Name another with -w.")
        for flag, value in {"--split": settings.splits, "--from": settings.copies}.items():
            if value and not settings.rebuilds:
                raise How2Error(f"{flag} is for rebuilding a corpus, and needs --subset or --recipe.")
        if not settings.subset and (settings.ids or (settings.shift_times and not settings.recipe)):
            flag = "--ids" if settings.ids else "--shift-times"
            raise How2Error(f"{flag} is for the official How2, and needs --subset.")
        if settings.subset and "held" in settings.splits:
            raise How2Error("How2's held split was never published.")
        if settings.rebuilds and settings.translation_codes:
            raise How2Error(
                "How2 and other recipes have their own translations, so --translations adds none."
            )
        for code in set(settings.translation_codes) - {ALL}:
            if not (re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]+)*", code) and tag_is_valid(code)):
                raise How2Error(
                    f"--translations takes language codes such as pt-BR,ja, or all, not {code!r}."
                )
            if base_language(code) == base_language(self.language):
                raise How2Error(f"The corpus is already in '{self.language}', so '{code}' is no translation.")

    def prepare(self) -> None:
        self._network.start_run()
        if SAMPLE in self.settings.sources and not (self.workdir.root / SAMPLE).exists():
            # A copy keeps the corpus whole when how2 is upgraded or installed elsewhere.
            with atomic_folder(self.workdir.root / SAMPLE) as folder:
                shutil.copytree(bundled("sample"), folder, dirs_exist_ok=True)
        before = ids.read_register(self.workdir)
        found, register = self._discover_recipe() if self.settings.rebuilds else self._discover_own(before)
        removed = found.keys() & self.workdir.removed.blocks()
        register.wanted = [video_id for video_id in register.wanted if video_id not in removed]
        register.passed_over |= {name: split for name in sorted(removed) if (split := found[name].split)}
        self.sources = {video_id: found[video_id] for video_id in register.wanted}
        urls = {video_id: source.url for video_id, source in self.sources.items() if source.url}
        self.damaged = {
            video_id for video_id, url in urls.items() if self._download(video_id).needs_work(url)
        }
        if register != before:
            ids.write_register(self.workdir, register)

    def video_ids(self) -> list[str]:
        return ids.read_register(self.workdir).wanted

    def other_inputs(self, video: Video) -> dict[str, Any]:
        source, settings = self.sources[video.id], self.settings
        how = settings.offline, settings.automatic_subtitles, settings.wayback, settings.without_subtitles
        return {
            "source": source,
            "merged": self._merged.get(video.id),
            "files": list(map(self.context.files, source.files())),
            "download": source.url and how,
            "translations": settings.translation_codes,
            # A copy of a recipe's video may be checked by aligning. False adds nothing to the fingerprint.
            "unrefined": bool(source.entry) and not self.context.config.align.refine_edges,
        }

    def summary(self) -> Iterator[str]:
        if removed := [*self.workdir.removed.blocks()]:
            yield f"Removed, and left out: {counted(len(removed), 'video')} ({first_few(removed, 3)})."

    def time_limit(self, video: Video) -> float | None:
        # A download may sit out hours of pauses. Its sockets have their own time limit.
        downloads = self.sources[video.id].url and not self.settings.offline
        return None if downloads else self.context.config.timeout or 1800

    def process(self, inputs: Inputs, folder: Path) -> list[Video | Flag]:
        from how2.processing.sources.videos import OwnVideoBuilder

        name, source, settings = inputs.video.id, inputs["source"], self.settings
        if inputs["merged"]:
            return [inputs["merged"]]
        common = name, source, self.workdir, folder, self.path(name), self._download(name), self.language
        if source.entry:
            # These load SciPy, which takes a second.
            from how2.processing.audio_matching.copies import fit_by_aligning
            from how2.processing.sources.rebuilding.obtain import Rebuilder

            # Whether a copy fits decides whether to download, so this cannot wait for `align`.
            options = AlignerOptions(language=self.language, refine_edges=not inputs["unrefined"])
            fit = partial(fit_by_aligning, options=options)
            return Rebuilder(*common, settings.shift_times, settings.wayback, fit).obtain()
        return OwnVideoBuilder(*common, settings.licenses, settings.translation_codes).obtain()

    @cached_property
    def _network(self) -> Network:
        options = convert(self.settings, DownloadOptions, from_attributes=True)
        public_only = bool(self.settings.recipe) and not self.options.allow_private_urls
        return Network(self.workdir.state / "pace", options, self.options.ytdlp_flags, public_only)

    def _download(self, video_id: str) -> "Download":
        from how2.processing.sources.online.download import Download

        return Download(self.workdir.downloads / video_id, self._network, self.options.retry_failed)

    def _discover_recipe(self) -> _Found:
        """Return the recipe's videos by id, each with its candidate files, and the register."""
        from how2.processing.sources.official.reading import read_release
        from how2.processing.sources.official.release import Release, description
        from how2.processing.sources.rebuilding.copies import Copies
        from how2.processing.sources.rebuilding.discovery import Choice, find_sources, read_recipe
        from how2.processing.sources.rebuilding.unpack import as_folder

        settings, workdir, files = self.settings, self.workdir, self.context.files
        splits = ["dev5" if settings.subset and each == "test" else each for each in settings.splits]
        choice = Choice(workdir, splits, settings.limit, settings.ids)
        folders = [as_folder(each, workdir, files) for each in settings.copies]
        copies = Copies(folders, self.language, files.sha256)
        if settings.recipe:
            videos = read_recipe(workdir, workdir.resolve(settings.recipe), choice, self.language)
        else:
            url = None if settings.offline else settings.release_url or description().release_url
            release = Release(workdir.root / "release", copies.like, url, self._network.proxy())
            is_300h = settings.subset == "300h"
            videos = read_release(workdir, release if is_300h else None, choice, copies, settings.video_url)
        found = find_sources(workdir, videos, copies, settings.archive_url)
        return found, choice.register(found)

    def _discover_own(self, before: ids.Register) -> _Found:
        """Return the videos in the user's sources by id, and the register with their ids."""
        from how2.processing.sources.discovery import Discovery
        from how2.processing.sources.videos import SourceVideo

        settings, workdir = self.settings, self.workdir
        listings = Listings(workdir.state / "listings.json", self._network, self.options.retry_failed)
        # The playlists and searches that this command names are listed again.
        typed = self.options.given.get(self.name, {})
        named = (*typed.get("sources", ()), *typed.get("searches", ()))
        discovery = Discovery(workdir, self.language, listings, named)
        sources = settings.sources, settings.searches, settings.search_results
        found = discovery.videos(*sources) if settings.has_sources else {}
        # Subtitles whose media is away would pass for new videos without sound.
        gone = before.ids.keys() - found.keys()
        away = {ids.key_name(key) for key in gone if (workdir.root / "clips" / before.ids[key]).exists()}
        for key in found.keys() - before.ids.keys():
            if not (found[key].media or found[key].url) and ids.key_name(key) in away:
                del found[key]
        contents = {key: self.context.files(next(iter(video.files()), None)) for key, video in found.items()}
        known = ids.follow_moves(before, contents)
        if SAMPLE not in settings.sources:
            # The sample's ids are free for the user's own videos.
            known = {key: known[key] for key in known if key in found or not key.startswith(f"{SAMPLE}/")}
        # A removed video may come back under another name, or from a source of a folder that was merged.
        removed = {each for row in workdir.removed for each in (row.key, row.content) if each}
        found = {key: found[key] for key in found if key in known or removed.isdisjoint([key, contents[key]])}
        # A limit never takes out a video that is already in.
        within_limit = set(islice(found, settings.limit or None))
        found = {key: video for key, video in found.items() if key in within_limit or key in known}
        files = {key: paths[0] for key, video in found.items() if not video.url and (paths := video.files())}
        given = ids.assign(ids.with_folders({key: video.name for key, video in found.items()}, files), known)
        videos = {given[key]: video for key, video in found.items()}
        self._merged = {row.id: row for row in workdir.merged if row.id not in videos}
        videos |= {name: SourceVideo(name=name) for name in self._merged}
        hashes = {key: content for key in given if (content := contents.get(key) or before.contents.get(key))}
        return videos, ids.Register(sorted(videos), given, contents=hashes)
