"""The parts of one video, as they are gathered into its row."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from how2.common.errors import Flag, How2Error, Unusable
from how2.processing.sources.details import Details, read_details
from how2.processing.sources.wanted import Wanted
from how2.records import Video
from how2.workdir.folder import Workdir

if TYPE_CHECKING:
    from how2.processing.media.probe import MediaInfo


class Parts:
    def __init__(self, video_id: str, wanted: Wanted, workdir: Workdir) -> None:
        self.workdir = workdir
        self.wanted = wanted
        self.info: MediaInfo | None = None
        self.flags: list[Flag] = []
        source = _without_password(wanted.url) if wanted.url else next(iter(wanted.files()), None)
        self.video = Video(id=video_id, source=source, split=wanted.split)
        try:
            sidecars = (workdir.resolve(path) if path else None for path in (wanted.info, wanted.description))
            self.take_details(read_details(*sidecars))
        except How2Error as error:
            self.flags.append(Flag("unreadable_details", str(error)))

    def paths(self, names: Iterable[str]) -> list[Path]:
        return [self.workdir.resolve(name) for name in names]

    def take_media(self, path: Path) -> None:
        from how2.processing.media.probe import probe

        if not path.exists():
            raise Unusable("missing_file", f"There is no file {path}.")
        info = probe(path)
        if not info.has_audio:
            raise Unusable("no_audio", f"{path.name} has no audio track.")
        self.info, self.video.media = info, self.workdir.relative(path)
        self.video.duration, self.video.has_picture = round(info.duration, 3), info.has_picture

    def take_subtitles(self, paths: list[Path]) -> None:
        """The first by a creator, or else the first readable one. If none is, `segment` says why."""
        from how2.processing.text.subtitles import read_subtitles

        automatic = {}
        for path in paths:
            with suppress(Unusable):
                automatic[path] = read_subtitles(path).automatic
                if not automatic[path]:
                    break
        best = min(automatic, key=automatic.__getitem__, default=paths[0])
        self.video.subtitles, self.video.automatic_subtitles = (
            self.workdir.relative(best),
            automatic.get(best, False),
        )

    def take_details(self, details: Details | None) -> None:
        if details:
            video = self.video
            video.title, video.license = video.title or details.title, video.license or details.license
            video.summary = video.summary or details.description

    def result(self) -> tuple[list[Video], Flag | None]:
        """A video has one row of failures.jsonl per stage, so its flags are joined."""
        if not self.flags:
            return [self.video], None
        detail = " ".join(flag.detail for flag in self.flags)
        retryable = [flag for flag in self.flags if flag.retryable]
        return [self.video], Flag((retryable or self.flags)[0].reason, detail, bool(retryable))


def _without_password(url: str) -> str:
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)
