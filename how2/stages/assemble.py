"""The `assemble` stage: split the videos into train, val, test and held, and write How2's layout."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import field
from msgspec.structs import asdict

from how2.common.console import progress
from how2.common.errors import How2Error
from how2.common.files import atomic_folder
from how2.common.settings import Count, File, NotNegative, Option, Positive, Settings, WordOrFile
from how2.processing.dataset.groups import KINDS, read_groups, read_splits
from how2.processing.dataset.selection import Rules, Selection
from how2.processing.dataset.writer import Writer
from how2.processing.decisions.lists import KnownIds
from how2.processing.decisions.store import Decisions, Exclusions, known_ids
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


# A class of its own, because the fingerprints in existing work folders hold exactly these fields.
class Contents(Settings, frozen=True):
    """What goes into the dataset, and in which proportions."""

    proportions: Proportions = field(default_factory=Proportions)
    best_hours: Annotated[Positive | None, Option("--best-hours", "Keep the best-aligned N hours.")] = None
    # SentencePiece pieces per language.
    vocabulary: Count = 5_000
    exclude: Annotated[list[File], Option("--exclude", "Leave out the ids in this list.", adds=True)] = []


class AssembleSettings(Contents, frozen=True):
    """These also say who counts as a speaker, and which videos share a split."""

    group_by: Annotated[
        WordOrFile | None, Option("--group-by", "Keep each in one split.", "folder|channel|speaker|FILE")
    ] = None
    splits: Annotated[File | None, Option("--splits", "A table of videos and their splits.")] = None
    speakers: Annotated[
        Literal["video", "named"], Option("--speakers", "With named, Kaldi also gets the text's speakers.")
    ] = "video"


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
        if self.context.config.fetch.subset and any(self._grouping()):
            raise How2Error(
                "How2's splits and speakers are official: drop --group-by, --splits and --speakers."
            )
        if self.context.config.fetch.recipe and (self.settings.group_by or self.settings.splits):
            raise How2Error("A recipe fixes its splits: drop --group-by and --splits.")
        self._rules(KnownIds([]))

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
        tables = [
            each for each in (self.settings.group_by, self.settings.splits) if each and each not in KINDS
        ]
        lists = map(workdir.original_or_copy, [*self.settings.exclude, *tables])
        files = list(map(self.context.files, [*lists, *translations, *recipes]))
        # The .scp files hold absolute paths, so the folder's place counts too.
        subset = self.context.config.fetch.subset
        contents = Contents(**{name: getattr(self.settings, name) for name in Contents.__struct_fields__})
        settings = self.version, str(workdir.root), self.language, subset, contents
        return (*settings, *filter(None, self._grouping())), manifests, files

    def run(self) -> None:
        workdir, settings = self.workdir, self.settings
        exclusions = Exclusions(self._decisions())
        selection = Selection(self._rules(known_ids(workdir)))
        videos = progress(Catalog(workdir), label="assemble", unit="video", total=len(self.context.videos))
        with (
            Writer(workdir, self.language, settings.vocabulary, settings.speakers == "named") as writer,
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

    def _grouping(self) -> tuple[Any, ...]:
        return self.settings.group_by, self.settings.splits, self.settings.speakers == "named"

    def _rules(self, known: KnownIds) -> Rules:
        settings, workdir = self.settings, self.workdir
        rules = Rules(asdict(settings.proportions), settings.best_hours, resplit=self.options.resplit)
        if settings.group_by is None or settings.group_by in KINDS:
            rules.group_by = settings.group_by
        elif (table := workdir.resolve(workdir.original_or_copy(settings.group_by))).is_file():
            rules.group_by = read_groups(table, known)
        else:
            raise How2Error(f"--group-by takes {', '.join(KINDS)} or a file, and not {settings.group_by!r}.")
        if settings.splits:
            rules.fixed = read_splits(workdir.resolve(workdir.original_or_copy(settings.splits)), known)
        return rules

    def _decisions(self) -> Decisions:
        decisions = Decisions(self.workdir, "exclusions", self.settings.exclude)
        decisions.save()
        return decisions
