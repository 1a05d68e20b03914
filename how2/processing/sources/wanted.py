"""A video that `fetch` is to get, and every place where a part of it may be found."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from how2.processing.sources.official.dossier import Leads
from how2.processing.sources.online.refusals import Refusal


class Wanted(Struct, kw_only=True, omit_defaults=True):
    # The id that it would like. `ids.assign` may have to give it another.
    name: str
    # Files, the most promising first.
    media: list[str] = []
    subtitles: list[str] = []
    foreign_subtitles: list[str] = []
    description: str | None = None
    info: str | None = None
    url: str | None = None
    # What the site answered when `url` was listed.
    refusal: Refusal | None = None
    # The fields below are set only for videos of the official How2.
    archive_url: str | None = None
    split: str | None = None
    leads: Leads | None = None

    def files(self) -> list[str]:
        sidecars = [path for path in (self.description, self.info) if path]
        features = self.leads.files() if self.leads else []
        return self.media + self.subtitles + self.foreign_subtitles + sidecars + features

    def with_paths(self, rewrite: Callable[[str], str]) -> "Wanted":
        return replace(
            self,
            media=list(map(rewrite, self.media)),
            subtitles=list(map(rewrite, self.subtitles)),
            foreign_subtitles=list(map(rewrite, self.foreign_subtitles)),
            description=self.description and rewrite(self.description),
            info=self.info and rewrite(self.info),
        )
