"""`--sample-rate` changes the WAVs and what names them, and nothing else."""

import io
import json
import shutil

import lhotse
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from pyarrow import parquet

from how2 import Corpus, CustomStage
from how2.cli import main
from how2.processing.media.audio import stream_audio
from how2.processing.media.wav import read_wav, wav_rate, write_shifted, write_wav
from how2.tools.export_log import outdated_exports
from how2.tools.verify.findings import examine
from how2.workdir.folder import Workdir
from tests.commands import reasons, rows
from tests.export.exports import export, exported
from tests.runs import run_here, said_here, worked_on
from tests.videos import SAMPLE, contents, copy_sample, write_times


class Length(CustomStage):
    def process(self, examples, folder):
        return [{"id": each.id, "seconds": len(each.audio()) / 16_000} for each in examples]


@pytest.fixture(scope="module")
def at_16_khz(tmp_path_factory):
    """A corpus of a video with 22,050 Hz and a recording with 48,000 Hz, which has a tone at 11 kHz."""
    root = tmp_path_factory.mktemp("rates")
    videos = copy_sample(root / "videos", {"egg": "boil-an-egg"})
    wall = np.concatenate(list(stream_audio(SAMPLE / "paint-a-wall.mp4", rate=48_000))) // 2
    wall += (1000 * np.sin(2 * np.pi * 11_000 * np.arange(len(wall)) / 48_000)).astype(np.int16)
    write_wav(videos / "wall.wav", wall, 48_000)
    shutil.copy(SAMPLE / "paint-a-wall.en.vtt", videos / "wall.en.vtt")
    sections = {"fetch": {"sources": [str(videos)]}, "visual": {"enabled": False}}
    run_here(root / "work", cut={"clips": "copy"}, assemble={"proportions": {"train": 1}}, **sections)
    return root / "work"


@pytest.fixture
def work(at_16_khz, tmp_path):
    work = shutil.copytree(at_16_khz, tmp_path / "work")
    run_here(work)
    return work


def rates(work):
    return {each.video_id: each.sample_rate for each in Corpus(work)["train"]}


@pytest.mark.slow
def test_a_new_rate_redoes_only_the_wavs_and_undoing_it_nothing(work):
    before, features = contents(work, skip=("state", "settings.yaml")), write_times(work / "features")
    mp4s = {name: time for name, time in write_times(work / "clips").items() if name.endswith(".mp4")}
    exported("ctm", Workdir(work))
    assert worked_on(said_here(work, cut={"sample_rate": 22_050})) == {"cut": 2}
    assert mp4s and mp4s.items() <= write_times(work / "clips").items()
    assert write_times(work / "features") == features and examine(Workdir(work), work).ok
    assert len(outdated_exports(Workdir(work))) == 1
    for row in rows(work, "clips"):
        first, end = round(22_050 * row["start"]), round(22_050 * row["end"])
        whole = read_wav(work / row["recording"], first, end, 22_050)
        assert np.array_equal(read_wav(work / row["audio"], rate=22_050), whole)
    assert worked_on(said_here(work, cut={"sample_rate": 16_000})) == {}
    assert contents(work, skip=("state", "settings.yaml", "exports")) == before


@pytest.mark.slow
def test_the_clips_come_from_the_source_and_never_claim_more_than_it_has(work):
    assert "22,050 Hz, not 24,000" in said_here(work, cut={"sample_rate": 24_000})
    assert rates(work) == {"egg": 22_050, "wall": 24_000} and reasons(work) == {"egg": "low_sample_rate"}
    samples = Corpus(work)["train"]["wall_0"].audio()
    high = np.abs(np.fft.rfft(samples[:24_000]))[8_000:] / 12_000
    assert high.argmax() == 3_000 and high.max() == pytest.approx(1000 / 32768, rel=0.25)
    run_here(work, cut={"sample_rate": "source"})
    assert rates(work) == {"egg": 22_050, "wall": 48_000} and not reasons(work)


@pytest.mark.slow
def test_missing_mp4s_and_new_video_settings_are_not_taken_over(work):
    (work / "clips/egg/egg_0.mp4").unlink()
    run_here(work, cut={"sample_rate": 8_000})
    assert (work / "clips/egg/egg_0.mp4").exists() and wav_rate(work / "clips/egg/egg_0.wav") == 8_000
    run_here(work, cut={"sample_rate": 12_000, "video": False})
    assert not list(work.glob("clips/*/*.mp4"))


@pytest.mark.slow
def test_a_users_stage_hears_16_khz(work, tmp_path):
    (tmp_path / "own.yaml").write_text(f"stages: {{length: {{class: {__name__}.Length}}}}")
    command = ["run", "--debug", "-c", tmp_path / "own.yaml", "--sample-rate", "SOURCE", "-w", work]
    assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
    table = Corpus(work)["train"].table()
    assert table.seconds.tolist() == pytest.approx(table.duration.tolist()) and rates(work)["wall"] == 48_000
    assert worked_on(said_here(work, cut={"sample_rate": 22_050})) == {"cut": 2}


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "feature"), [(22_050, 22_050), ("source", None)])
def test_every_export_is_right_about_the_rate(work, rate, feature):
    run_here(work, cut={"sample_rate": rate})
    workdir, examples = Workdir(work), {each.id: each for each in Corpus(work)["train"]}
    for cut in lhotse.load_manifest(exported("lhotse", workdir) / "cuts_train.jsonl.gz"):
        assert cut.sampling_rate == examples[cut.id].sample_rate
        assert np.array_equal(cut.load_audio()[0], examples[cut.id].audio())
    for row in map(json.loads, (exported("nemo", workdir) / "train_manifest.json").read_text().splitlines()):
        assert row["duration"] == pytest.approx(examples[row["id"]].columns["duration"], abs=1e-4)
    folder = exported("huggingface", workdir)
    table = parquet.read_table(folder / "data/train-00000.parquet")
    declared = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]["audio"]
    assert declared["sampling_rate"] == feature
    assert soundfile.info(io.BytesIO(table["audio"][-1]["bytes"].as_py())).samplerate == (feature or 48_000)
    said = "at 22,050 Hz." if feature else "48,000 Hz ("
    assert said in (folder / "README.md").read_text("utf-8")
    for data in (work / "dataset/data/train", exported("espnet", workdir) / "data/train"):
        paths = dict(line.split(maxsplit=1) for line in (data / "wav.scp").read_text().splitlines())
        assert {name: soundfile.info(path).samplerate for name, path in paths.items()} == rates(work)


@pytest.mark.slow
def test_a_recipe_rebuilds_the_rate_and_the_same_features(at_16_khz, work, tmp_path):
    entries = (exported("recipe", Workdir(work)) / "entries.jsonl").read_bytes()
    run_here(work, cut={"sample_rate": 22_050})
    export("recipe", Workdir(work), "--out", tmp_path / "recipe")
    assert (tmp_path / "recipe/entries.jsonl").read_bytes() == entries
    rebuilt, copies = tmp_path / "rebuilt", [str(at_16_khz.parent / "videos")]
    run_here(rebuilt, fetch={"recipe": str(tmp_path / "recipe"), "copies": copies, "offline": True})
    findings = examine(Workdir(rebuilt), tmp_path / "account")
    assert findings.ok and {each.state for each in findings.checksums} == {"match"}
    assert rates(rebuilt) == {"egg": 22_050, "wall": 22_050}
    assert contents(rebuilt / "features/speech") == contents(at_16_khz / "features/speech")


@pytest.mark.parametrize("rate", ["24", "0", "24kHz", "1000000"])
def test_a_rate_that_is_none_is_wrong_usage(tmp_path, rate):
    result = CliRunner().invoke(
        main, ["run", "--sample", "--sample-rate", rate, "-w", str(tmp_path / "work")]
    )
    assert result.exit_code == 2 and "--sample-rate" in result.stderr


def test_a_shifted_recording_keeps_its_rate(tmp_path):
    write_wav(tmp_path / "whole.wav", np.ones(24_000, np.int16), 24_000)
    write_shifted(tmp_path / "whole.wav", tmp_path / "shifted.wav", 0.5)
    assert read_wav(tmp_path / "shifted.wav", rate=24_000).tolist() == [0] * 12_000 + [1] * 24_000
