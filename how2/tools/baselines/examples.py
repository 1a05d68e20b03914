"""Select a task's examples from a work folder. They hold text and the addresses of features."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from how2.common.console import counted
from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.records import VisualFeatures
from how2.tools.baselines.tasks import Task
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir

FRAMES_PER_SECOND = 100

_SUMMARY_FOLDERS = {"train": "sum_train", "val": "sum_cv", "test": "sum_devtest", "dev5": "sum_devtest"}
_SUMMARIES = "They come from the videos' descriptions, or from the sum_* folders of a copy of How2."
_EXTRACT = "Run `how2 extract-features`, then `how2 assemble`."


class MissingData(How2Error):
    """The corpus does not hold what a task needs."""

    def __init__(self, task: str, what: str, remedy: str) -> None:
        super().__init__(f"This corpus has no {what}, which {task} needs. {remedy}")
        self.what = what


class Example(msgspec.Struct, kw_only=True, gc=False):
    """A sentence, or for summaries a video. Paths and addresses are as the manifests give them."""

    id: str
    video_id: str
    text: str | None = None
    target: str | None = None
    matrix: str | None = None
    cmvn: str | None = None
    # Estimated from its times, so that no archive is opened to sort the examples.
    frames: int | None = None
    visual: str | None = None
    visual_model: str | None = None


@dataclass(frozen=True)
class Selection:
    """The examples of one split that have all that a model needs, in order of id."""

    examples: list[Example]
    # The model behind their visual features. Those of two networks cannot be mixed, even at equal width.
    visual_model: str | None
    # "1,900 of 2,022 sentences (122 lack visual features)"
    description: str


def select(
    workdir: Workdir, task: Task, multimodal: bool, split: str, language: str, visual_model: str | None = None
) -> Selection:
    """Return the examples of a split that have all that a task needs, or raise MissingData.

    `language` is that of the translations. Without `visual_model`, the split's commonest one is taken.
    """
    title, noun = task.title(multimodal), "video" if task.summarises else "sentence"
    examples = list(
        _summaries(workdir, split) if task.summarises else _sentences(workdir, task, split, language)
    )
    if not examples and task.summarises:
        raise MissingData(title, f"summaries in a {split} split", _SUMMARIES)
    if not examples:
        splits = sorted({str(member.split) for member in Catalog(workdir).members()})
        remedy = "Add videos for it with `how2 run`." if split == "train" else "Name one with `--split`."
        raise MissingData(title, f"{split} split", f"Its splits: {', '.join(splits) or 'none'}. {remedy}")
    total = len(examples)
    gaps: list[str] = []
    for field, what, remedy in _needs(task, multimodal, language):
        having = [example for example in examples if getattr(example, field) is not None]
        if not having:
            raise MissingData(
                title, f"{what} in its {split} split" + (" beside the rest" if gaps else ""), remedy
            )
        if len(having) < len(examples):
            gaps.append(f"{len(examples) - len(having):,} without {what}")
        examples = having
    if multimodal:
        visual_model = visual_model or Counter(each.visual_model for each in examples).most_common(1)[0][0]
        alike = [example for example in examples if example.visual_model == visual_model]
        if not alike:
            remedy = f"Its train split has those, and {split} has features from {examples[0].visual_model}."
            raise MissingData(title, f"visual features from {visual_model} in its {split} split", remedy)
        if len(alike) < len(examples):
            gaps.append(f"{len(examples) - len(alike):,} with visual features not from {visual_model}")
        examples = alike
    else:
        # Visual features that arrive later must not make a plain model's corpus look changed.
        examples = [msgspec.structs.replace(each, visual=None, visual_model=None) for each in examples]
    description = (
        f"{len(examples):,} of {counted(total, noun)} ({', '.join(gaps)})" if gaps else counted(total, noun)
    )
    return Selection(sorted(examples, key=lambda example: example.id), visual_model, description)


def _needs(task: Task, multimodal: bool, language: str) -> Iterator[tuple[str, str, str]]:
    """Yield each field that must be set, its name in messages, and how to get it."""
    transcripts = ("transcripts", "They come from the videos' subtitles.")
    yield ("matrix", "speech features", _EXTRACT) if task.reads_speech else ("text", *transcripts)
    if task.translates:
        remedy = "See `how2 translate`, or set `target_language` in the config."
        yield "target", f"translations into {language}", remedy
    elif task.summarises:
        yield "target", "summaries", _SUMMARIES
    else:
        yield "target", *transcripts
    if multimodal:
        yield "visual", "visual features", _EXTRACT


def _sentences(workdir: Workdir, task: Task, split: str, language: str) -> Iterator[Example]:
    catalog = Catalog(workdir)
    members = catalog.members()
    if split == "test" and not any(member.split == "test" for member in members):
        split = "dev5"
    for video in (catalog.assembled(member) for member in members if member.split == split):
        speech, visual = video.features.speech, video.features.visual
        for entry in video.sentences:
            yield Example(
                id=entry.sentence.id,
                video_id=video.video.id,
                text=None if task.reads_speech else entry.sentence.text,
                target=entry.translations.get(language) if task.translates else entry.sentence.text,
                matrix=entry.matrix if task.reads_speech else None,
                cmvn=speech.cmvn if speech and task.reads_speech else None,
                frames=round((entry.span[1] - entry.span[0]) * FRAMES_PER_SECOND) if entry.span else None,
                visual=visual.pooled if visual else None,
                visual_model=visual.model if visual else None,
            )


def _summaries(workdir: Workdir, split: str) -> Iterator[Example]:
    """Read summaries from the dataset's files, as a copy of How2 has some for videos without sentences."""
    if not workdir.dataset.is_dir():
        workdir.require(workdir.members, "assemble")
    if split not in _SUMMARY_FOLDERS:
        return
    folder = workdir.dataset / _SUMMARY_FOLDERS[split]
    summaries = _texts(folder / "desc.tok.txt")
    transcripts = _texts(folder / "tran.tok.txt") if summaries else {}
    for video_id in transcripts | summaries:
        visual = _visual(workdir, video_id)
        yield Example(
            id=video_id,
            video_id=video_id,
            text=transcripts.get(video_id),
            target=summaries.get(video_id),
            visual=visual.windows if visual else None,
            visual_model=visual.model if visual else None,
        )


def _visual(workdir: Workdir, video_id: str) -> VisualFeatures | None:
    features = workdir.features.first(video_id)
    return features.visual if features else None


def _texts(path: Path) -> dict[str, str]:
    lines = read_text(path).split("\n") if path.exists() else []
    return dict(fields for line in lines if len(fields := line.split(maxsplit=1)) == 2)
