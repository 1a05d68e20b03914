"""The `assemble` stage: split the videos into train, val, test and held, and write How2's layout."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import field
from msgspec.structs import asdict

from how2.common.console import progress
from how2.common.errors import How2Error
from how2.common.files import atomic_folder
from how2.common.settings import Count, File, NotNegative, Option, Positive, Settings
from how2.processing.dataset.selection import Selection
from how2.processing.dataset.writer import Writer
from how2.processing.decisions.store import Decisions, Exclusions
from how2.processing.translation.review import mend_translations
from how2.runner.stage import CorpusStage
from how2.workdir.catalog import Catalog
from how2.workdir.manifest import encode


class Proportions(Settings, frozen=True):
    """Each split's weight. The defaults are the paper's numbers of videos, and hold until `train` is set."""

    train: NotNegative = 13_168
    val: NotNegative = 150
    test: NotNegative = 175
    held: NotNegative = 169


class AssembleSettings(Settings, frozen=True):
    """What goes into the dataset, and how it is split."""

    proportions: Proportions = field(default_factory=Proportions)
    best_hours: Annotated[Positive | None, Option("--best-hours", "Keep the best-aligned N hours.")] = None
    # SentencePiece pieces per language.
    vocabulary: Count = 5_000
    exclude: Annotated[list[File], Option("--exclude", "Leave out the ids in this list.", adds=True)] = []


class Assemble(CorpusStage[AssembleSettings]):
    """Writes splits.jsonl and the dataset folder."""

    name = "assemble"
    settings_type = AssembleSettings
    reads = ("sentences", "alignments", "clips", "features")
    writes = "splits"
    output_folder = "dataset"

    def check(self) -> None:
        if not any(asdict(self.settings.proportions).values()):
            raise How2Error("In the settings, `assemble.proportions` gives every split a weight of 0.")

    def read_lists(self) -> None:
        self._decisions()

    def prepare(self) -> None:
        self.context.require("sentences")
        if any(video.media and not video.recipe for video in self.context.videos):
            self.context.require("alignments")
        mend_translations(self.workdir)

    def depends_on(self) -> tuple[Any, ...]:
        workdir = self.workdir
        manifests = [workdir.manifest(name).digest() for name in ("videos", *self.reads)]
        translations = sorted(map(workdir.relative, workdir.translations.glob("*.jsonl")))
        recipes = [video.recipe for video in self.context.videos if video.recipe]
        lists = map(workdir.original_or_copy, self.settings.exclude)
        files = list(map(self.context.files, [*lists, *translations, *recipes]))
        # The .scp files hold absolute paths, so the folder's place counts too.
        subset = self.context.config.fetch.subset
        return (self.version, str(workdir.root), self.language, subset, self.settings), manifests, files

    def run(self) -> None:
        workdir, settings = self.workdir, self.settings
        exclusions = Exclusions(self._decisions())
        selection = Selection(asdict(settings.proportions), settings.best_hours)
        videos = progress(Catalog(workdir), label="assemble", unit="video", total=len(self.context.videos))
        with (
            Writer(workdir, self.language, settings.vocabulary) as writer,
            atomic_folder(workdir.dataset) as folder,
        ):
            for entry in videos:
                selection.add(entry, exclusions.of(entry))
                writer.add(entry)
            exclusions.report()
            members = selection.members(workdir.state / "assignments.json")
            writer.write(members, folder)
            self.manifest.write(encode([member]) for member in members)

    def outputs(self) -> list[Path]:
        return [
            self.manifest.path,
            *sorted(path for path in self.workdir.dataset.rglob("*") if path.is_file()),
        ]

    def _decisions(self) -> Decisions:
        decisions = Decisions(self.workdir, "exclusions", self.settings.exclude)
        decisions.save()
        return decisions
