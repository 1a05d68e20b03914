"""The `assemble` stage: split the videos into train, val, test and held, and write How2's layout."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from msgspec import Struct, field
from msgspec.structs import asdict

from how2.common.console import counted, duration, listed, progress, table
from how2.common.errors import How2Error
from how2.common.settings import Count, File, NotNegative, Option, Positive, Settings, Values, WordOrFile
from how2.processing.dataset.groups import KINDS, read_groups, read_splits
from how2.processing.dataset.selection import Rules, Selection
from how2.processing.dataset.writer import Writer
from how2.processing.decisions.exclusions import Exclusions
from how2.processing.decisions.lists import KnownIds
from how2.processing.decisions.store import Decisions, known_ids
from how2.processing.translation.review import mend_translations
from how2.processing.translation.tracks import ALL
from how2.records import SPLITS, Member, Tally
from how2.runner.corpus import corpus_fingerprint
from how2.runner.stage import ALL_FIELDS, CorpusStage
from how2.stages.measure import Measure
from how2.stages.speakers import LinkSpeakers
from how2.workdir.catalog import Catalog
from how2.workdir.columns import UnknownColumn

if TYPE_CHECKING:
    from how2.processing.dataset.condition import Condition


class Proportions(Settings, frozen=True):
    """Each split's weight. The defaults are the paper's numbers of videos, and hold until `train` is set."""

    # The weight of the train split.
    train: NotNegative = 13_168
    # The weight of the val split.
    val: NotNegative = 150
    # The weight of the test split.
    test: NotNegative = 175
    # The weight of the held split.
    held: NotNegative = 169


class AssembleSettings(Settings, frozen=True):
    """What goes into the dataset, who counts as a speaker, and which videos share a split."""

    keep: Annotated[
        str | None,
        Option("--keep", 'Only sentences that pass, as in "duration < 6 and score > 0.8".', "EXPR"),
    ] = None
    # A config's own condition, which `--keep` narrows and does not replace.
    require: str | None = None
    proportions: Proportions = field(default_factory=Proportions)
    best_hours: Annotated[Positive | None, Option("--best-hours", "Keep the best-aligned N hours.")] = None
    # SentencePiece pieces per language.
    vocabulary: Count = 5_000
    exclude: Annotated[
        list[File], Option("--exclude", "Leave out the ids in this list.", adds=True, decisions="exclusions")
    ] = []
    group_by: Annotated[
        WordOrFile | None,
        Option(
            "--group-by",
            "Keep each folder, channel, speaker or table's group in one split.",
            "folder|channel|speaker|video|FILE",
        ),
    ] = None
    splits: Annotated[File | None, Option("--splits", "A table of videos and their splits.")] = None
    speakers: Annotated[
        Literal["video", "named"],
        Option("--speakers", "With named or --diarize, Kaldi also gets the speakers."),
    ] = "video"

    @property
    def condition(self) -> str:
        """What a sentence must pass: `require` and `keep` together. It is empty if neither is set."""
        parts = [text.strip() for text in (self.require, self.keep) if text and text.strip()]
        return " and ".join(parts if len(parts) < 2 else (f"({text})" for text in parts))

    @classmethod
    def implied(cls, values: Values, new: Values, before: Values) -> Values:
        """Return a share of 0 for each split that is not named, if the train split's is given."""
        given = new.get("assemble", {}).get("proportions", {})
        shares = dict.fromkeys(Proportions.__struct_fields__, 0) | given
        return {"assemble": {"proportions": shares}} if "train" in given else {}


class _Translated(Struct):
    id: str
    translations: dict[str, str] = {}


class Assemble(CorpusStage[AssembleSettings]):
    """Writes splits.jsonl and the dataset folder."""

    name = "assemble"
    settings_type = AssembleSettings
    version = 2
    shared_settings = ("language",)
    inputs = dict.fromkeys(["videos", "sentences", "alignments", "clips", "features"], ALL_FIELDS)
    writes = "splits"
    output_folder = "dataset"

    def check(self) -> None:
        if not any(asdict(self.settings.proportions).values()):
            raise How2Error("In the settings, `assemble.proportions` gives every split a weight of 0.")
        fetch = self.context.config.fetch
        if fetch.rebuilds and (self.settings.group_by or self.settings.splits):
            raise How2Error("How2 and other recipes fix their splits: drop --group-by and --splits.")
        if fetch.subset and self.settings.speakers == "named":
            raise How2Error("In How2's layout each video is one speaker: drop --speakers.")
        self._rules(KnownIds([]))
        try:
            self._condition()
        except UnknownColumn:
            # A user's stage that declares no columns has to run before its fields are known.
            # So does `fetch`, to find the languages of `--translations all`.
            is_known = all(stage.has_known_columns() for stage in self._measures())
            if is_known and ALL not in fetch.translation_codes:
                raise

    def prepare(self) -> None:
        self.context.require("sentences")
        if any(video.media and not video.recipe for video in self.context.videos):
            self.context.require("alignments")
        # A split is given for good, so it must not be drawn before the video's speakers are known.
        if self._speakers.is_behind():
            raise How2Error(f"The speakers are not up to date. Run `how2 {self._speakers.command}` first.")
        for stage in self._measures_in_condition():
            if waiting := stage.waiting():
                raise How2Error(
                    f"--keep needs the columns of {stage.name}, which lacks {counted(len(waiting), 'video')}."
                )
        mend_translations(self.workdir)

    def other_inputs(self) -> dict[str, Any]:
        workdir = self.workdir
        translations = map(workdir.relative, workdir.translation_files())
        return {
            # The .scp files hold absolute paths.
            "place": str(workdir.root),
            "post_edits": list(map(self.context.files, translations)),
            "recipes": [self.context.files(video.recipe) for video in self.context.videos if video.recipe],
            "columns": [stage.manifest.digest() for stage in self._measures_in_condition()],
            "speakers": self._speakers.enabled
            and [corpus_fingerprint(self._speakers), workdir.speakers.digest()],
        }

    def run(self, folder: Path) -> list[Member]:
        workdir, settings, condition = self.workdir, self.settings, self._condition()
        exclusions = Exclusions(self._decisions())
        selection = Selection(self._rules(known_ids(workdir)), self.language)
        catalog = Catalog(workdir, condition.columns if condition else ())
        by_speaker = settings.speakers == "named" or self._speakers.enabled
        with Writer(workdir, self.language, settings.vocabulary, by_speaker) as writer:
            for entry in progress(catalog, label="assemble", unit="video", total=len(self.context.videos)):
                kept = {each.sentence.id: each.columns for each in entry.sentences if each.kept}
                passing = compress(kept, condition.passes(list(kept.values()))) if condition else kept
                member = selection.add(entry, exclusions.of(entry), kept.keys() - set(passing))
                writer.add(entry, member)
            exclusions.report()
            members = selection.members(workdir.assignments)
            if not any(member.split for member in members) and workdir.has_dataset():
                reasons = listed(Counter(member.reason for member in members))
                raise How2Error(f"No sentence would be left in the dataset. Videos by reason: {reasons}.")
            writer.write(members, folder)
        return members

    def summary(self) -> Iterator[str]:
        """Yield a table of the splits' sizes, and the counts of what was left out and what is translated."""
        members, with_clips = list(self.workdir.members), self.workdir.clips.blocks()
        sizes: dict[str, Tally] = defaultdict(Tally)
        for each in members:
            sizes[str(each.split)].add(1, len(each.sentences), each.seconds * (each.video_id in with_clips))
        if rows := [
            (
                name,
                f"{size.videos:,}",
                f"{size.sentences:,}",
                duration(size.seconds) if size.seconds else "none",
            )
            for name in SPLITS
            if (size := sizes.get(name))
        ]:
            yield table([("split", "videos", "sentences", "speech"), *rows], "<>>>")
        if silent := sum(each.seconds for each in members if each.split and each.video_id not in with_clips):
            yield f"Sentences that span {duration(silent)} have times, but no sound."
        if filtered := sum(len(each.filtered) for each in members):
            by = self.settings.condition if self.settings.require else "--keep"
            yield f"Left out by {by}: {counted(filtered, 'sentence')}."
        if left_out := Counter(each.reason for each in members if not each.split):
            yield f"Left out of the dataset: {counted(left_out.total(), 'video')} ({listed(left_out)})."
        if wanted := self.context.config.fetch.translation_codes:
            ids = {name for each in members for name in each.sentences}
            counts = Counter(dict.fromkeys((code for code in wanted if code != ALL), 0))
            for row in self.workdir.sentences.skim(_Translated):
                counts.update(row.translations.keys() if row.id in ids else ())
            yield f"Sentences with a translation from subtitles: {listed(counts) or 'none'}."
        if rows:
            yield f"The dataset is in {self.workdir.dataset}."

    @property
    def _speakers(self) -> LinkSpeakers:
        return cast(LinkSpeakers, self.context.writers[LinkSpeakers.writes])

    def _condition(self) -> "Condition | None":
        if not (text := self.settings.condition):
            return None
        # Arrow is slow to load.
        from how2.processing.dataset.condition import Condition

        columns = self.context.catalog().columns
        if self.settings.require and (self.settings.keep or "").strip():
            # It must be whole by itself, and a fault in it is shown without the config's part.
            Condition(str(self.settings.keep), columns)
        try:
            return Condition(text, columns)
        except UnknownColumn as error:
            if not self.settings.require:
                raise
            raise UnknownColumn(f"{error}\nThe config requires it. `--forget require` drops that.") from error

    def _measures(self) -> list[Measure[Any]]:
        return [each for each in self.context.writers.values() if isinstance(each, Measure) and each.enabled]

    def _measures_in_condition(self) -> list[Measure[Any]]:
        used = (
            {column.manifest for column in condition.columns} if (condition := self._condition()) else set()
        )
        return [stage for stage in self._measures() if stage.writes in used]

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
        if workdir.merged.exists():
            # A recipe's videos keep their splits, and draw any re-upload or speaker of theirs along.
            rules.fixed |= {video.id: video.split for video in self.context.videos if video.split}
        return rules

    def _decisions(self) -> Decisions:
        decisions = Decisions(self.workdir, "exclusions", self.settings.exclude)
        decisions.save()
        return decisions
