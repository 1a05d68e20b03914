"""What a whole corpus would hold, by How2's release or by a published recipe."""

from typing import NamedTuple

from how2.pipeline.config import Config
from how2.processing.sources.official.release import Size, description
from how2.processing.sources.published.format import read_header
from how2.workdir.folder import Workdir


class Expected(NamedTuple):
    """The sizes and checksums that a work folder is held against."""

    language: str
    # The account's name for the text in each language.
    texts: dict[str, str]
    sizes: dict[str, Size]
    # By split and language, how many sentences have text, where that is not all.
    counts: dict[str, dict[str, int]]
    # The SHA-1 of files in the dataset, by their paths.
    checksums: dict[str, str]


def read_expected(workdir: Workdir, settings: Config) -> Expected | None:
    """Return what is expected of a work folder, or None if its corpus is not a rebuilt one."""
    if subset := settings.fetch.subset:
        checksums = description().rebuilt if subset == "300h" else {}
        return Expected(
            "en", {"en": "english", "pt": "portuguese"}, description().table_1[subset], {}, checksums
        )
    if not settings.fetch.recipe:
        return None
    header = read_header(workdir.state)
    codes = sorted({code for each in header.splits.values() for code in each.texts} - {header.language})
    return Expected(
        header.language,
        {header.language: "text"} | {code: f"text_{code}" for code in codes},
        {name: Size(each.videos, each.hours, each.sentences) for name, each in header.splits.items()},
        {name: each.texts for name, each in header.splits.items()},
        header.checksums,
    )
