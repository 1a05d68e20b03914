"""The figures of `how2 stats`: the size of each split, each column's spread, and the disk that is taken."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow
from msgspec import Struct
from pyarrow import compute

from how2.common.console import counted, disk_size, listed, say, table
from how2.pipeline.config import open_stages
from how2.pipeline.summary import held_kinds
from how2.pipeline.table import DOWNLOADS, LANGUAGES, PERSON, WORDS, SentenceTable
from how2.processing.dataset.condition import Condition
from how2.records import SPLITS
from how2.runner.corpus import has_current_inputs
from how2.runner.fingerprints import folder_size
from how2.runner.stage import BaseStage, CorpusStage
from how2.workdir.columns import Column
from how2.workdir.folder import Workdir

# The folders that are measured as a whole. The stages' own are measured video by video.
_FOLDERS = ("dataset", "manifests", "exports", "report", "baselines", "copies", "release", "sample", "merged")
_QUANTILES = {"min": 0, "5%": 0.05, "median": 0.5, "95%": 0.95, "max": 1}
_VALUES_SHOWN = 5
# Nearly every sentence has a value of its own in these.
_WITHOUT_SPREAD = ("id", "video_id", "text")


class SplitSize(Struct):
    """The size of one split, or of all."""

    videos: int
    sentences: int
    hours: float
    # Those that the text or `--diarize` tells apart.
    speakers: int
    # Of the normalised text: all words, and the different ones.
    words: int
    vocabulary: int
    # The sentences that have text in each language.
    languages: dict[str, int]


class ColumnSpread(Struct, omit_defaults=True):
    """How a column's values are spread over the sentences that have one."""

    unit: str
    sentences: int
    # For numbers.
    mean: float | None = None
    quantiles: dict[str, float] = {}
    # For text and truth values: how many different ones there are, and the sentences of the most common.
    distinct: int | None = None
    most_common: dict[str, int] = {}


class CorpusStats(Struct):
    """The result of `how2 stats`, whose `--json` prints these fields. All but `dataset` follow `where`."""

    where: str | None
    dataset: SplitSize
    total: SplitSize
    splits: dict[str, SplitSize]
    columns: dict[str, ColumnSpread]
    # In bytes, by kind: what is in use, and what `how2 clean` would free.
    disk: dict[str, int]
    held: dict[str, int]


class _Listed(Struct):
    split: str | None
    sentences: list[str] = []


def measure(workdir: Workdir, where: str | None = None) -> CorpusStats:
    """Return the figures of the assembled dataset, or of its sentences that pass the condition `where`."""
    stages = open_stages(workdir)
    context = stages[0].context
    condition = None if where is None else Condition(where, context.catalog().columns)
    corpus, language = SentenceTable(context), context.config.language
    if isinstance(last := stages[-1], CorpusStage) and not has_current_inputs(last):
        say("The dataset is out of date, so these figures may not be its own. Run `how2 run`.")
    sentences = corpus.sentences
    splits = _splits(workdir, sentences["id"])
    dataset = chosen = compute.is_valid(splits)
    total = whole = _size(sentences, dataset, language)
    if condition:
        chosen = compute.and_(dataset, condition.mask(sentences))
        total = _size(sentences, chosen, language)
    present = compute.unique(splits).to_pylist()
    by_split = {
        name: _size(sentences, compute.and_kleene(chosen, compute.equal(splits, name)), language)
        for name in SPLITS
        if name in present
    }
    spreads = {
        name: _spread(column, sentences[name].filter(chosen).drop_null())
        for name, column in corpus.columns.items()
        if name not in _WITHOUT_SPREAD
    }
    held = {kind: each.size for kind, each in held_kinds(stages).items()}
    return CorpusStats(where, whole, total, by_split, spreads, _disk(stages, corpus), held)


def as_text(stats: CorpusStats) -> str:
    """Return the figures as `how2 stats` prints them."""
    parts = []
    if stats.where is not None:
        kept, whole = stats.total, stats.dataset
        parts.append(
            f"{stats.where} would keep {kept.sentences:,} of {counted(whole.sentences, 'sentence')}, and "
            f"{kept.hours:,.3f} of {whole.hours:,.3f} hours. `how2 run --keep` makes that the dataset."
        )
    rows: list[Sequence[object]] = [("split", *SplitSize.__struct_fields__)]
    for name, size in (stats.splits | {"all": stats.total}).items():
        *numbers, languages = msgspec.structs.astuple(size)
        shown = (f"{each:,.3f}" if isinstance(each, float) else f"{each:,}" for each in numbers)
        rows.append((name, *shown, listed(languages)))
    parts.append(table(rows, "<>>>>>><"))
    if numeric := [
        (name, f"{each.sentences:,}", *(f"{value:,.2f}" for value in each.quantiles.values()), each.unit)
        for name, each in stats.columns.items()
        if each.quantiles
    ]:
        parts.append(table([("column", "sentences", *_QUANTILES, "unit"), *numeric], "<>>>>>><"))
    if others := [
        (name, f"{each.sentences:,}", f"{each.distinct:,}", listed(each.most_common))
        for name, each in stats.columns.items()
        if each.distinct
    ]:
        parts.append(table([("column", "sentences", "values", "most common"), *others], "<>><"))
    disk = [
        (kind, *(disk_size(sizes[kind]) if kind in sizes else "" for sizes in (stats.disk, stats.held)))
        for kind in stats.disk | stats.held
    ]
    totals = ("all", disk_size(sum(stats.disk.values())), disk_size(sum(stats.held.values())))
    parts.append(table([("disk", "in use", "`how2 clean` would free"), *disk, totals], "<>>"))
    return "\n\n".join(parts)


def _splits(workdir: Workdir, ids: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    """Return the split of each of these sentences, or null for one that is not in the dataset."""
    members = [each for each in workdir.members.skim(_Listed) if each.split]
    listed_ids = pyarrow.array([each.sentences for each in members], pyarrow.list_(pyarrow.string()))
    splits = pyarrow.array([each.split for each in members], pyarrow.string())
    member = compute.list_parent_indices(listed_ids).take(compute.index_in(ids, listed_ids.flatten()))
    return splits.take(member)


def _size(sentences: pyarrow.Table, chosen: pyarrow.ChunkedArray, language: str) -> SplitSize:
    rows = sentences.select(["video_id", "duration", PERSON, WORDS, LANGUAGES]).filter(chosen)
    words = compute.list_flatten(rows[WORDS])
    with_text = compute.sum(compute.greater(compute.list_value_length(rows[WORDS]), 0)).as_py()
    languages = {language: with_text} | _counts(compute.list_flatten(rows[LANGUAGES]))
    return SplitSize(
        videos=compute.count_distinct(rows["video_id"]).as_py(),
        sentences=len(rows),
        hours=(compute.sum(rows["duration"]).as_py() or 0) / 3600,
        speakers=compute.count_distinct(rows[PERSON]).as_py(),
        words=len(words),
        vocabulary=compute.count_distinct(words).as_py(),
        languages={code: count for code, count in languages.items() if count},
    )


def _spread(column: Column, values: pyarrow.ChunkedArray) -> ColumnSpread:
    spread = ColumnSpread(column.unit, len(values))
    if len(values) and column.type in (int, float):
        spread.mean = compute.mean(values).as_py()
        quantiles = compute.quantile(values, list(_QUANTILES.values())).to_pylist()
        spread.quantiles = dict(zip(_QUANTILES, quantiles, strict=True))
    elif column.type in (str, bool):
        spread.distinct = compute.count_distinct(values).as_py()
        spread.most_common = _counts(values, _VALUES_SHOWN)
    return spread


def _counts(values: pyarrow.ChunkedArray, most: int | None = None) -> dict[str, int]:
    """Return how often each value occurs, for the `most` common ones or for all."""
    counts = compute.value_counts(values).sort("descending", by="counts")[:most]
    return {str(each["values"]): each["counts"] for each in counts.to_pylist()}


def _disk(stages: Sequence[BaseStage[Any]], corpus: SentenceTable) -> dict[str, int]:
    workdir, sizes = stages[0].workdir, corpus.bytes_by_kind()
    # A video that is set aside, or whose source was forgotten, keeps its download.
    fetched = workdir.videos.blocks()
    sizes[DOWNLOADS] += sum(
        folder_size(each) for each in workdir.downloads.glob("*") if each.name not in fetched
    )
    sizes |= {name: folder_size(workdir.root / name) for name in _FOLDERS}
    sizes["state"] = sum(folder_size(each) for each in workdir.state.glob("*") if each.suffix != ".held")
    return {kind: size for kind, size in sizes.items() if size}
