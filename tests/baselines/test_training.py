import json
import subprocess
import sys
import time

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from how2.cli import main
from how2.common.errors import How2Error
from how2.pipeline.config import remember
from how2.tools.baselines.examples import select
from how2.tools.baselines.experiments import TrainOptions, train_run
from how2.workdir.manifest import encode
from tests.baselines.lessons import build_lessons, handful, run_of, tiny, write_config
from tests.corpora import Line, Talk

pytestmark = pytest.mark.usefixtures("torch")


def how2(workdir, *arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "-w", str(workdir.root)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def epochs_of(run):
    return [json.loads(line) for line in run.metrics.read_text().splitlines()]


@pytest.mark.slow
def test_a_killed_run_ends_as_an_undisturbed_one(lessons, torch, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    config = write_config(lessons, epochs=8, batch=1, dropout=0.3, save_seconds=0)
    arguments, run = ["train", "mt", "-c", config, "--device", "cpu"], run_of(lessons, "mt")
    with subprocess.Popen([sys.executable, "-m", "how2", *arguments, "-w", lessons.root]) as process:
        while not run.last.exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()

    assert "Going on from epoch" in how2(lessons, *arguments).stderr
    resumed = epochs_of(run), torch.load(run.last)["weights"]
    assert "Going on" not in how2(lessons, *arguments, "--force").stderr
    assert epochs_of(run) == resumed[0]
    torch.testing.assert_close(torch.load(run.last)["weights"], resumed[1], rtol=0, atol=0)


def test_a_run_remembers_its_config_and_can_be_lengthened(lessons):
    how2(lessons, "train", "mt", "-c", write_config(lessons))
    assert "Epoch 1:" not in how2(lessons, "train", "mt", "--epochs", 3).stderr
    assert [epoch["epoch"] for epoch in epochs_of(run_of(lessons, "mt"))] == [1, 2, 3]


def test_a_copy_without_train_learns_from_val_and_holds_some_of_it_out(tmp_path):
    heard = Talk("zheard", [Line("Zebra zone.", fields={"origin": "machine"})], "val")
    workdir = build_lessons(tmp_path, [*handful("val"), heard, *handful("dev5")])
    assert "--train-split" in how2(workdir, "train", "asr", status=1).stderr
    chosen = ["-c", write_config(workdir, epochs=1), "--train-split", "val", "--machine-text"]
    refusal = how2(workdir, "baselines", "asr", *chosen, "--split", "val", status=1).stderr
    assert "trained and scored on val" in refusal

    said = how2(workdir, "train", "asr", *chosen).stderr

    assert "5 sentences, 1 of them with machine text" in said and "Validating on 1 video" in said
    table = how2(workdir, "baselines", "asr", "--seeds", 1).stdout
    assert "multimodal asr: trained on the val split, with machine text allowed." in table
    assert "trained on this split" in how2(workdir, "decode", "asr", "--split", "val", "--beam", 1).stderr
    assert "zebra" not in (run_of(workdir, "asr").folder / "val.ref").read_text()


def test_seeds_share_one_config(lessons):
    how2(lessons, "train", "mt", "-c", write_config(lessons))
    how2(lessons, "train", "mt", "--seed", 2)
    assert run_of(lessons, "mt", seed=2).setup().hparams.width == 32
    how2(lessons, "train", "mt", "--seed", 3, "-c", write_config(lessons, width=8))
    assert "different settings" in how2(lessons, "baselines", "mt", status=1).stderr


def test_visual_features_that_come_later_keep_the_plain_model(lessons):
    features = list(lessons.features)
    lessons.features.write([encode(msgspec.structs.replace(each, visual=None) for each in features)])
    how2(lessons, "train", "asr", "-c", write_config(lessons))
    assert "no visual features" in how2(lessons, "train", "asr", "--multimodal", status=1).stderr
    lessons.features.write([encode(features)])
    assert how2(lessons, "train", "asr", "--multimodal").stderr.count("Epoch 1:") == 1


def test_a_model_outlives_its_training_state(lessons):
    run = run_of(lessons, "mt")
    train_run(run, tiny(lessons))
    run.last.unlink()
    assert "Epoch 1:" not in how2(lessons, "train", "mt").stderr
    assert how2(lessons, "decode", "mt").stdout.startswith("BLEU")


@pytest.mark.parametrize(
    ("task", "language", "translation", "reference"),
    [
        ("asr", "tr", "de", "ışık istanbul"),
        ("asr", "en", "tr", "işık i\u0307stanbul"),
        ("mt", "en", "tr", "ışık istanbul"),
    ],
)
def test_each_side_is_normalised_by_its_own_language(tmp_path, task, language, translation, reference):
    line = Line("Işık, İstanbul.", translations={translation: "Işık, İstanbul."})
    workdir = build_lessons(tmp_path, [Talk(split, [line], split) for split in ("train", "test")])
    remember(workdir, {"language": language})
    how2(workdir, "train", task, "-c", write_config(workdir, epochs=1, target_language=translation))
    how2(workdir, "decode", task, "--beam", 1)
    assert (run_of(workdir, task).folder / "test.ref").read_text("utf-8") == f"{reference} (test_0)\n"


def test_an_unknown_device_is_wrong_usage(lessons):
    assert "gpu is not auto" in how2(lessons, "train", "mt", "--device", "gpu", status=2).stderr


def test_changed_settings_or_examples_never_overwrite_a_run(lessons):
    run = run_of(lessons, "mt")
    train_run(run, tiny(lessons))
    trained = run.best.read_bytes()
    with pytest.raises(How2Error, match=r"`batch` was 8 and is now 2.*--force"):
        train_run(run, tiny(lessons, batch=2))
    with pytest.raises(How2Error, match="plain one, whose `width` is 32"):
        train_run(run_of(lessons, "mt", True), tiny(lessons, width=8))
    build_lessons(lessons.root, handful()[1:] + handful("val"))
    for changed in (run, run_of(lessons, "mt", True)):
        with pytest.raises(How2Error, match="corpus has changed"):
            train_run(changed, TrainOptions())
    assert run.best.read_bytes() == trained


@pytest.mark.parametrize("freeze", [False, True])
def test_adaptation_starts_from_the_plain_model(lessons, torch, freeze):
    run = run_of(lessons, "asr", multimodal=True)
    train_run(run, tiny(lessons, epochs=1, freeze=freeze))
    plain, adapted = (torch.load(each.best)["weights"] for each in (run.plain_run, run))
    assert adapted["encoder.shift.weight"].any()
    # One step of Adam moves a weight by the learning rate at most.
    moved = max((adapted[name] - plain[name]).abs().max().item() for name in plain)
    assert moved == pytest.approx(0 if freeze else 0.01, abs=1e-4)


def test_gradients_are_clipped_to_unit_norm(lessons, torch):
    run = run_of(lessons, "mt")
    train_run(run, tiny(lessons, epochs=1))
    moments = [each["exp_avg"].flatten() for each in torch.load(run.last)["optimiser"]["state"].values()]
    # After one step, Adam's first moment is a tenth of the gradient.
    assert torch.cat(moments).norm().item() == pytest.approx(0.1, rel=1e-3)


def test_one_run_is_trained_by_one_command(lessons):
    with run_of(lessons, "mt").locked():
        assert "Another how2 command" in how2(lessons, "train", "mt", status=1).stderr
        train_run(run_of(lessons, "mt", seed=2), tiny(lessons))


def test_long_examples_are_left_out_of_training(lessons):
    result = how2(lessons, "train", "asr", "-c", write_config(lessons, skip_over=40))
    assert "Leaving out 3 examples longer than 40 frames" in result.stderr
    result = how2(lessons, "train", "stt", "-c", write_config(lessons, skip_over=1), status=1)
    assert "Every example is longer" in result.stderr


def batches_of(run):
    from how2.tools.baselines.batches import Batches
    from how2.tools.baselines.model import EncoderDecoder
    from how2.tools.baselines.tasks import read_hparams
    from how2.tools.baselines.tokenizer import Tokenizer

    words = Tokenizer.learn(["a b c d e"], 20, whole_words=True)
    model = EncoderDecoder(run.task, read_hparams("small", run.task), words, words, None)
    return Batches(run.workdir, select(run, model.hparams, "train").examples, model)


def test_long_transcripts_and_summaries_are_cut_short(tmp_path):
    videos = [Talk("a", [Line("a " * 1000)], summary="b " * 1000, media=False)]
    batch = batches_of(run_of(build_lessons(tmp_path, videos), "sum"))[[0]]
    assert (batch.source.lengths.item(), batch.target.lengths.item()) == (300 + 1, 150 + 1)


def test_batches_hold_similar_lengths_and_every_example_once(tmp_path):
    lines = [Line("a " * (1 + number * 7 % 60), translations={"pt": "a"}) for number in range(120)]
    batches = batches_of(run_of(build_lessons(tmp_path, [Talk("a", lines, media=False)]), "mt"))
    first, second = (batches.shuffled(8, None, np.random.default_rng(seed)) for seed in (1, 2))
    assert sorted(np.concatenate(first)) == list(range(120))
    assert sum(8 * batches.lengths[batch].max() for batch in first) < 1.15 * batches.lengths.sum()
    assert set(map(frozenset, first)) != set(map(frozenset, second))


@pytest.mark.parametrize(("task", "metric"), [("asr", "wer"), ("sum", "rouge-l")])
def test_score_reads_what_decode_writes(lessons, tmp_path, task, metric):
    assert f"how2 train {task} --seed 1" in how2(lessons, "decode", task, status=1).stderr
    how2(lessons, "train", task, "-c", write_config(lessons, epochs=8))
    decoded = how2(lessons, "decode", task, "--out", tmp_path / "out").stdout
    files = ["--ref", str(run_of(lessons, task).folder / "test.ref"), "--hyp", str(tmp_path / "out")]
    assert CliRunner().invoke(main, ["score", metric, *files]).stdout == decoded


def test_damaged_files_are_named(lessons):
    run = run_of(lessons, "sum", multimodal=True)
    train_run(run, tiny(lessons))
    np.save(lessons.root / "features/test0/windows.npy", np.ones((3, 5)))
    assert "test0 have the shape (3, 5)" in how2(lessons, "decode", "sum", "--multimodal", status=1).stderr
    run.best.write_bytes(run.best.read_bytes()[:1000])
    assert "best.pt is damaged" in how2(lessons, "decode", "sum", "--multimodal", status=1).stderr


@pytest.mark.slow
def test_baselines_runs_what_the_corpus_allows(tmp_path):
    talks = [Talk(split, ["Tie it.", "Pull it hard."], split) for split in ("train", "val", "test")]
    workdir = build_lessons(tmp_path, talks)
    results = json.loads(how2(workdir, "baselines", "-c", write_config(workdir, epochs=4), "--json").stdout)
    assert [len(result["scores"]) for result in results] == [3, 3, 0, 0, 0, 0, 0, 0]
    assert results[0]["mean"] == pytest.approx(np.mean(results[0]["scores"]))
    assert len({epochs_of(run_of(workdir, "asr", seed=seed))[0]["train_loss"] for seed in (1, 2, 3)}) == 3

    again = how2(workdir, "baselines")
    assert "Epoch 1:" not in again.stderr
    rows = [line.split() for line in again.stdout.splitlines()]
    assert rows[1][:4] == ["asr", "WER", "19.4", f"{results[0]['mean']:.1f}"]
    assert "no translations into pt" in again.stdout.splitlines()[3]
    assert "mt: no translations" in how2(workdir, "baselines", "mt", status=1).stderr
