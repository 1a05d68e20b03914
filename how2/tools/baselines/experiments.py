"""Train or decode one run. Whatever can be refused is refused before torch is imported."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from how2.common.console import counted, say
from how2.common.errors import How2Error, require_extra
from how2.common.files import digest, write_lines
from how2.common.neural import choose_device
from how2.processing.text.normalise import normalise
from how2.tools.baselines.examples import Example, MissingData, Selection, select
from how2.tools.baselines.recipe import PAPER, Recipe, read_recipe
from how2.tools.baselines.runs import Run, Setup, SetupChanged
from how2.tools.scoring.scores import Score, score_texts
from how2.workdir.manifest import encode

# How many train examples stand in for a missing val split.
_STAND_INS = 200
# When val is trained on, one of its videos in this many is held out for validation.
_HELD_OUT = 10
# What an adapted model takes over from the plain one.
_INHERITED = ("width", "layers", "vocabulary", "target_language", "train_split", "machine_text")


@dataclass(frozen=True)
class Options:
    """The command-line options that `how2 train` and `how2 baselines` share."""

    config: str | None = None
    epochs: int | None = None
    device: str = "auto"
    force: bool = False
    train_split: str | None = None
    machine_text: bool | None = None


def choose_recipe(run: Run, options: Options) -> Recipe:
    """Return the config that was named, else the one that this task used before, else the paper's."""
    earlier = None if options.config else run.remembered_recipe()
    recipe = earlier or read_recipe(options.config or PAPER, run.task)
    given = {name: getattr(options, name) for name in ("epochs", "train_split", "machine_text")}
    if run.task.translates and not earlier and recipe.target_language == "pt":
        # Unless a config names another, the paper's Portuguese yields to the language that most videos have.
        paired = Counter(code for video in run.workdir.videos for code in video.translations)
        if paired and "pt" not in paired and not (run.workdir.translations / "pt.jsonl").exists():
            given["target_language"] = max(
                sorted(paired), key=lambda code: (code.startswith("pt"), paired[code])
            )
    return msgspec.structs.replace(recipe, **{name: each for name, each in given.items() if each is not None})


def select_split(
    run: Run, recipe: Recipe, split: str, visual_model: str | None = None, training: bool = False
) -> Selection:
    """Return the examples of a split that a run can be scored on, or with `training` learn from."""
    return select(
        run.workdir,
        run.task,
        run.multimodal,
        split,
        recipe.target_language,
        visual_model,
        machine_text=recipe.machine_text,
        training=training,
    )


def train_run(run: Run, options: Options) -> None:
    """Train a run to its end, from wherever it stands. The plain model that it adapts is trained first."""
    recipe = choose_recipe(run, options)
    train = select_split(run, recipe, recipe.train_split, training=True)
    require_extra("neural", "the baselines")
    origin = _train_plain_run(run.plain_run, recipe, options) if run.plain_run else None
    say(f"Training {run} on the {recipe.train_split} split: {train.description}.")
    examples, validation = (_normalised(run, each) for each in _train_and_validation(run, recipe, train))
    with run.locked():
        device = choose_device(options.device)
        run.begin(
            Setup(recipe, digest(encode([examples, validation])), train.visual_model, origin), options.force
        )
        from how2.tools.baselines.training import fit

        fit(run, recipe, examples, validation, device)


def decode_run(run: Run, split: str, device: str, beam: int | None = None, out: Path | None = None) -> Score:
    """Write a split's hypotheses and references in sclite's form, and score them."""
    setup = run.setup()
    if setup is None or not run.best.exists():
        raise How2Error(f"{run.workdir.root} has no trained model for {run}. Run `{run.command}` first.")
    selection = select_split(run, setup.recipe, split, setup.visual_model)
    require_extra("neural", "the baselines")
    from how2.tools.baselines.batches import Batches
    from how2.tools.baselines.model import Model, load_checkpoint
    from how2.tools.baselines.search import hypotheses

    say(f"Decoding {selection.description} of {split} with {run}.")
    if setup.recipe.trains_on(split):
        say("The model was trained on this split, so its score says nothing of new videos.")
    examples = _normalised(run, selection.examples)
    model = Model.restore(run.task, load_checkpoint(run.best))
    batches = Batches(run.workdir, examples, model)
    outputs = hypotheses(model, batches, beam or setup.recipe.beam, choose_device(device))
    references = [example.target or "" for example in examples]
    files = {out or run.folder / f"{split}.hyp": outputs, run.folder / f"{split}.ref": references}
    for path, texts in files.items():
        write_lines(
            path, (f"{text} ({each.id})".lstrip() for text, each in zip(texts, examples, strict=True))
        )
        say(f"Wrote {path}")
    return score_texts(run.task.metric, references, outputs, [example.video_id for example in examples])


def _train_plain_run(origin: Run, recipe: Recipe, options: Options) -> str:
    """Finish the plain run, under its own settings if it has begun, and return its best model's digest."""
    earlier = origin.setup() if origin.last.exists() or origin.best.exists() else None
    for key in _INHERITED:
        if earlier and getattr(earlier.recipe, key) != getattr(recipe, key):
            raise How2Error(
                f"The multimodal model starts from the plain one, whose `{key}` is "
                f"{getattr(earlier.recipe, key)}, not {getattr(recipe, key)}. "
                f"Use the same config, or first run `{origin.command} --force` with this one."
            )
    try:
        train_run(origin, Options(device=options.device) if earlier else replace(options, force=False))
    except SetupChanged as error:
        raise How2Error(
            f"The corpus has changed since {origin} was trained. Run `{origin.command} --force`."
        ) from error
    return digest(origin.best.read_bytes())


def _train_and_validation(run: Run, recipe: Recipe, train: Selection) -> tuple[list[Example], list[Example]]:
    try:
        val = select_split(run, recipe, "val", train.visual_model)
    except MissingData as missing:
        return train.examples, _stand_ins(train, missing.what)
    if not recipe.trains_on("val"):
        say(f"Validating on {val.description}.")
        return train.examples, val.examples
    held_out = set(sorted({example.video_id for example in val.examples})[::_HELD_OUT])
    rest = [example for example in train.examples if example.video_id not in held_out]
    if not rest:
        return train.examples, _stand_ins(train, "second video in its val split")
    say(f"Validating on {counted(len(held_out), 'video')} of them, which the model does not learn from.")
    return rest, [example for example in val.examples if example.video_id in held_out]


def _stand_ins(train: Selection, lacking: str) -> list[Example]:
    examples = train.examples[:: len(train.examples) // _STAND_INS + 1]
    stand_ins = counted(len(examples), "train example")
    say(f"This corpus has no {lacking}. Validating on {stand_ins}, which cannot show overfitting.")
    return examples


def _normalised(run: Run, examples: list[Example]) -> list[Example]:
    """Return the examples in lower case without punctuation, as in the paper. Summaries stay as they are."""
    if run.task.summarises:
        return examples
    return [
        msgspec.structs.replace(
            each, text=each.text and normalise(each.text), target=normalise(each.target or "")
        )
        for each in examples
    ]
