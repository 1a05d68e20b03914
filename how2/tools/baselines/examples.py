"""Select a task's examples from a work folder. They hold text and the addresses of features."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from how2.common.console import counted
from how2.common.errors import How2Error
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.official.references import Dev5References
from how2.tools.baselines.runs import Run
from how2.tools.baselines.tasks import BaselineTask, Hyperparameters
from how2.tools.scoring.references import summary_texts
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir

_FRAMES_PER_SECOND = 100
_SUMMARIES = "They come from the videos' descriptions, or from the sum_* folders of a copy of How2."
_EXTRACT = "Run `how2 extract-features`, then `how2 assemble`."


class MissingData(How2Error):
    """The corpus does not hold what a task needs."""

    def __init__(self, run: Run, what: str, remedy: str) -> None:
        super().__init__(f"This corpus has no {what}, which {run.task.title(run.multimodal)} needs. {remedy}")
        self.what = what


class TaskExample(msgspec.Struct, kw_only=True, gc=False):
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


class TaskSplit(NamedTuple):
    """The examples of one split that have all that a model needs, in order of id."""

    examples: list[TaskExample]
    # The model behind their visual features. Those of two networks cannot be mixed, even at equal width.
    visual_model: str | None
    # "1,900 of 2,022 sentences (122 lack visual features)"
    description: str


def select(
    run: Run, hparams: Hyperparameters, split: str, visual_model: str | None = None, training: bool = False
) -> TaskSplit:
    """Return the examples of a split that a run can be scored on, or with `training` learn from.

    Without `visual_model`, the split's commonest one is taken. Raises MissingData if no example is left.
    """
    workdir, task, language = run.workdir, run.task, hparams.target_language
    found = list(
        _summaries(workdir, split) if task.summarises else _sentences(workdir, task, split, language)
    )
    if not found and task.summarises:
        raise MissingData(run, f"summaries in a {split} split", _SUMMARIES)
    if not found:
        splits = sorted({str(member.split) for member in Catalog(workdir).members()})
        remedy = f"Name one with `{'--train-split' if training or split == 'train' else '--split'}`."
        raise MissingData(run, f"{split} split", f"Its splits: {', '.join(splits) or 'none'}. {remedy}")
    examples, gaps = [example for example, _ in found], []

    def keep(kept: list[TaskExample], why_not: str, lacking: str, remedy: str) -> list[TaskExample]:
        if not kept:
            raise MissingData(run, lacking, remedy)
        if len(kept) < len(examples):
            gaps.append(f"{len(examples) - len(kept):,} {why_not}")
        return kept

    machine = {example.id for example, is_machine in found if is_machine}
    is_reference = task.reads_speech and not training
    if machine and (is_reference or not hparams.machine_text):
        kept = [example for example in examples if example.id not in machine]
        has_text = any(example.target if task.reads_speech else example.text for example in kept)
        remedy = "Machine text is never a reference." if is_reference else "Train with `--machine-text`."
        lacking = f"transcripts by people in its {split} split"
        examples = keep(kept if has_text else [], "with only machine text", lacking, remedy)
    for field, what, remedy in _needs(task, run.multimodal, language):
        kept = [example for example in examples if getattr(example, field) is not None]
        lacking = f"{what} in its {split} split" + (" beside the rest" if gaps else "")
        examples = keep(kept, f"without {what}", lacking, remedy)
    if run.multimodal:
        visual_model = visual_model or Counter(each.visual_model for each in examples).most_common(1)[0][0]
        examples = keep(
            [example for example in examples if example.visual_model == visual_model],
            f"with visual features not from {visual_model}",
            f"visual features from {visual_model} in its {split} split",
            f"Its train split has those, and {split} has features from {examples[0].visual_model}.",
        )
    else:
        # Visual features that arrive later must not make a plain model's corpus look changed.
        examples = [msgspec.structs.replace(each, visual=None, visual_model=None) for each in examples]
    description = counted(len(found), "video" if task.summarises else "sentence")
    if gaps:
        description = f"{len(examples):,} of {description} ({', '.join(gaps)})"
    if used := sum(example.id in machine for example in examples):
        description += f", {used:,} of them with machine text"
    return TaskSplit(sorted(examples, key=lambda example: example.id), visual_model, description)


def _needs(task: BaselineTask, multimodal: bool, language: str) -> Iterator[tuple[str, str, str]]:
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


def _sentences(
    workdir: Workdir, task: BaselineTask, split: str, language: str
) -> Iterator[tuple[TaskExample, bool]]:
    """Yield each sentence, with whether the task would use machine text of it."""
    catalog, dev5 = Catalog(workdir), Dev5References(workdir)
    members = catalog.members()
    if split == "test" and not any(member.split == "test" for member in members):
        split = "dev5"
    for video in (catalog.assembled(member) for member in members if member.split == split):
        speech, visual = video.features.speech, video.features.visual
        for entry in video.sentences:
            sentence = entry.sentence
            published = None if task.translates else dev5.of(sentence)
            example = TaskExample(
                id=sentence.id,
                video_id=video.video.id,
                text=None if task.reads_speech else entry.text,
                target=entry.translations.get(language) if task.translates else published or entry.text,
                matrix=entry.matrix if task.reads_speech else None,
                cmvn=speech.cmvn if speech and task.reads_speech else None,
                frames=round((entry.span[1] - entry.span[0]) * _FRAMES_PER_SECOND) if entry.span else None,
                visual=visual.pooled if visual else None,
                visual_model=visual.model if visual else None,
            )
            uses_text = not (published or (task.reads_speech and task.translates))
            yield example, uses_text and sentence.origin == MACHINE


def _summaries(workdir: Workdir, split: str) -> Iterator[tuple[TaskExample, bool]]:
    """Read summaries from the dataset's files, as a copy of How2 has some for videos without sentences."""
    if not workdir.dataset.is_dir():
        workdir.require(workdir.members, "assemble")
    summaries = summary_texts(workdir, split, "desc")
    transcripts = summary_texts(workdir, split, "tran") if summaries else {}
    for video_id in transcripts | summaries:
        features = workdir.features.first(video_id)
        visual = features.visual if features else None
        example = TaskExample(
            id=video_id,
            video_id=video_id,
            text=transcripts.get(video_id),
            target=summaries.get(video_id),
            visual=visual.windows if visual else None,
            visual_model=visual.model if visual else None,
        )
        # The transcripts of How2's own summary task never hold machine text.
        spoken = workdir.sentences.of(video_id)
        yield example, any(each.origin == MACHINE and not each.fixed_times for each in spoken)
