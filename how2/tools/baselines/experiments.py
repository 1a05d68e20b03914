"""Train or decode one run. Whatever can be refused is refused before torch is imported."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from how2.common.console import counted, say
from how2.common.errors import How2Error, require_extra
from how2.common.files import digest, write_lines
from how2.common.neural import choose_device
from how2.pipeline import config
from how2.processing.text.normalise import normalise
from how2.tools.baselines.examples import MissingData, TaskExample, TaskSplit, select
from how2.tools.baselines.runs import Run, Setup, SetupChanged
from how2.tools.baselines.tasks import PAPER, Hyperparameters, read_hparams
from how2.tools.scoring.scores import Score, score_texts
from how2.workdir.manifest import encode

# How many train examples stand in for a missing val split.
_MAX_STAND_IN_EXAMPLES = 200
# When val is trained on, one of its videos in this many is held out for validation.
_HOLD_OUT_EVERY = 10
# The hyperparameters that an adapted model must share with the plain one.
_INHERITED = ("width", "layers", "vocabulary", "target_language", "train_split", "machine_text")


@dataclass(frozen=True)
class TrainOptions:
    """The command-line options that `how2 train` and `how2 baselines` share."""

    config: str | None = None
    epochs: int | None = None
    device: str = "auto"
    force: bool = False
    train_split: str | None = None
    machine_text: bool | None = None


def choose_hparams(run: Run, options: TrainOptions) -> Hyperparameters:
    """Return the config that was named, else the one that this task used before, else the paper's."""
    earlier = None if options.config else run.remembered_hparams()
    hparams = earlier or read_hparams(options.config or PAPER, run.task)
    given = {name: getattr(options, name) for name in ("epochs", "train_split", "machine_text")}
    if run.task.translates and not earlier and hparams.target_language == "pt":
        # Unless a config names another, the paper's Portuguese yields to the language that most videos have.
        paired = Counter(code for video in run.workdir.videos for code in video.translations)
        if paired and "pt" not in paired and not (run.workdir.translations / "pt.jsonl").exists():
            given["target_language"] = max(
                sorted(paired), key=lambda code: (code.startswith("pt"), paired[code])
            )
    return msgspec.structs.replace(
        hparams, **{name: each for name, each in given.items() if each is not None}
    )


def train_run(run: Run, options: TrainOptions) -> None:
    """Train a run to its end, from wherever it stands. The plain model that it adapts is trained first."""
    hparams = choose_hparams(run, options)
    train = select(run, hparams, hparams.train_split, training=True)
    require_extra("neural", "the baselines")
    origin = _train_plain_run(run.plain_run, hparams, options) if run.plain_run else None
    say(f"Training {run} on the {hparams.train_split} split: {train.description}.")
    examples, validation = _train_and_validation(run, hparams, train)
    examples, validation = _normalised(run, hparams, examples), _normalised(run, hparams, validation)
    setup = Setup(hparams, digest(encode([examples, validation])), train.visual_model, origin)
    with run.locked():
        device = choose_device(options.device)
        run.begin(setup, options.force)
        if run.best.exists() and run.metrics.exists() and not run.last.exists():
            say(f"{run.last} is gone, so training cannot go on. Keeping best.pt; `--force` starts again.")
            return
        from how2.tools.baselines.training import Trainer

        Trainer(run, hparams, examples, device).fit(validation)


def decode_run(run: Run, split: str, device: str, beam: int | None = None, out: Path | None = None) -> Score:
    """Write a split's hypotheses and references in sclite's form, and score them."""
    setup = run.setup()
    if setup is None or not run.best.exists():
        raise How2Error(f"{run.workdir.root} has no trained model for {run}. Run `{run.command}` first.")
    selection = select(run, setup.hparams, split, setup.visual_model)
    require_extra("neural", "the baselines")
    from how2.tools.baselines.batches import Batches
    from how2.tools.baselines.model import EncoderDecoder, load_checkpoint
    from how2.tools.baselines.search import hypotheses

    say(f"Decoding {selection.description} of {split} with {run}.")
    if setup.hparams.trains_on(split):
        say("The model was trained on this split, so its score says nothing of new videos.")
    examples = _normalised(run, setup.hparams, selection.examples)
    model = EncoderDecoder.restore(run.task, setup.hparams, load_checkpoint(run.best))
    batches = Batches(run.workdir, examples, model)
    outputs = hypotheses(model, batches, beam or setup.hparams.beam, choose_device(device))
    references = [example.target or "" for example in examples]
    files = {out or run.folder / f"{split}.hyp": outputs, run.folder / f"{split}.ref": references}
    for path, texts in files.items():
        write_lines(
            path, (f"{text} ({each.id})".lstrip() for text, each in zip(texts, examples, strict=True))
        )
        say(f"Wrote {path}")
    return score_texts(run.task.metric, references, outputs, [example.video_id for example in examples])


def _train_plain_run(origin: Run, hparams: Hyperparameters, options: TrainOptions) -> str:
    """Finish the plain run, under its own settings if it has begun, and return its best model's digest."""
    earlier = origin.setup() if origin.last.exists() or origin.best.exists() else None
    for key in _INHERITED:
        if earlier and getattr(earlier.hparams, key) != getattr(hparams, key):
            raise How2Error(
                f"The multimodal model starts from the plain one, whose `{key}` is "
                f"{getattr(earlier.hparams, key)}, not {getattr(hparams, key)}. "
                f"Use the same config, or first run `{origin.command} --force` with this one."
            )
    try:
        train_run(origin, TrainOptions(device=options.device) if earlier else replace(options, force=False))
    except SetupChanged as error:
        raise How2Error(
            f"The corpus has changed since {origin} was trained. Run `{origin.command} --force`."
        ) from error
    return digest(origin.best.read_bytes())


def _train_and_validation(
    run: Run, hparams: Hyperparameters, train: TaskSplit
) -> tuple[list[TaskExample], list[TaskExample]]:
    try:
        val = select(run, hparams, "val", train.visual_model)
    except MissingData as missing:
        return train.examples, _stand_ins(train, missing.what)
    if not hparams.trains_on("val"):
        say(f"Validating on {val.description}.")
        return train.examples, val.examples
    held_out = set(sorted({example.video_id for example in val.examples})[::_HOLD_OUT_EVERY])
    rest = [example for example in train.examples if example.video_id not in held_out]
    if not rest:
        return train.examples, _stand_ins(train, "second video in its val split")
    say(f"Validating on {counted(len(held_out), 'video')} of them, which the model does not learn from.")
    return rest, [example for example in val.examples if example.video_id in held_out]


def _stand_ins(train: TaskSplit, lacking: str) -> list[TaskExample]:
    examples = train.examples[:: len(train.examples) // _MAX_STAND_IN_EXAMPLES + 1]
    stand_ins = counted(len(examples), "train example")
    say(f"This corpus has no {lacking}. Validating on {stand_ins}, which cannot show overfitting.")
    return examples


def _normalised(run: Run, hparams: Hyperparameters, examples: list[TaskExample]) -> list[TaskExample]:
    """Return the examples in lower case without punctuation, as in the paper. Summaries stay as they are."""
    if run.task.summarises:
        return examples
    source = config.load(run.workdir).language
    target = hparams.target_language if run.task.translates else source
    return [
        msgspec.structs.replace(
            each,
            text=each.text and normalise(each.text, language=source),
            target=normalise(each.target or "", language=target),
        )
        for each in examples
    ]
