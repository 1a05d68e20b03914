"""Each video's media, subtitles and description are found, downloaded if need be, and checked."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from how2.common.errors import How2Error
from how2.processing.sources import ids
from how2.processing.sources.discovery import Discovery
from how2.processing.sources.official.discovery import discover_official
from how2.processing.sources.official.obtain import obtain_official
from how2.processing.sources.online.download import Download
from how2.processing.sources.online.listing import Listings
from how2.processing.sources.online.network import Network
from how2.processing.sources.own import obtain_own
from how2.processing.sources.parts import Parts
from how2.processing.sources.register import Register, read_register, write_register
from how2.processing.sources.wanted import Wanted
from how2.records import Video
from how2.runner.stage import Output, Stage
from how2.workdir.manifest import Manifest


class Fetch(Stage[tuple[str, Wanted]]):
    name = command = "fetch"
    files = "fetched"

    @property
    def manifest(self) -> Manifest[Video]:
        return self.workdir.videos

    def prepare(self) -> None:
        self._network.start_run()
        before = read_register(self.workdir)
        if self.config.fetch.subset:
            videos, passed_over = discover_official(self.workdir, self._network, self.context.files)
            register = Register(sorted(videos), {}, passed_over)
        else:
            videos, register = self._discover_own(before)
        self._wanted = {video_id: videos[video_id] for video_id in register.wanted}
        if register != before:
            write_register(self.workdir, register)

    def settings(self) -> Any:
        return self.config.language, self.config.fetch.licenses

    def inputs(self) -> Iterator[tuple[str, Any]]:
        config = self.config.fetch
        online = config.offline, config.automatic_subtitles, config.wayback
        for video_id, wanted in self._wanted.items():
            yield (
                video_id,
                (wanted, list(map(self.context.files, wanted.files())), online if wanted.url else None),
            )

    def intact(self, video_id: str) -> bool:
        return not self._wanted[video_id].url or self._download(video_id).is_intact()

    def in_turn(self, video_ids: list[str]) -> list[str]:
        # No length is known yet.
        return video_ids

    def time_limit(self, video_id: str) -> float | None:
        # A download may sit out hours of pauses. Its sockets have their own time limit.
        return (
            None
            if self._wanted[video_id].url and not self.config.fetch.offline
            else self.config.timeout or 1800
        )

    def task(self, video_id: str) -> tuple[str, Wanted]:
        return video_id, self._wanted[video_id]

    def work(self, task: tuple[str, Wanted], folder: Path, threads: int) -> Output:
        video_id, wanted = task
        parts, download = Parts(video_id, wanted, self.workdir), self._download(video_id)
        if wanted.leads:
            obtain_official(parts, wanted.leads, download, self.config.fetch, folder, self.path(video_id, ""))
        else:
            obtain_own(parts, download, self.config, folder, self.path(video_id, ""))
        return parts.result()

    @cached_property
    def _network(self) -> Network:
        return Network(self.workdir.state / "pace", self.config.fetch, self.context.options.ytdlp_flags)

    def _download(self, video_id: str) -> Download:
        return Download(
            self.workdir.root / "downloads" / video_id, self._network, self.context.options.retry_failed
        )

    def _discover_own(self, before: Register) -> tuple[dict[str, Wanted], Register]:
        options = self.context.options
        listings = Listings(self.workdir.state / "listings.json", self._network, options.retry_failed)
        try:
            found = Discovery(self.workdir, self.config, listings, options.named).videos()
        finally:
            listings.save()
        if not found:
            raise How2Error("The sources hold no video.")
        # A limit never takes out a video that is already in.
        within_limit = set(islice(found, self.config.fetch.limit or None))
        found = {key: video for key, video in found.items() if key in within_limit or key in before.ids}
        # An id stays taken for as long as downloads lie under it.
        downloads = self.workdir.root / "downloads"
        kept = {key: each for key, each in before.ids.items() if key in found or (downloads / each).exists()}
        given = ids.assign({key: video.name for key, video in found.items()}, kept)
        videos = {given[key]: video for key, video in found.items()}
        return videos, Register(sorted(videos), given)
