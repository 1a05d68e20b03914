"""The real networks on real voices."""

import gzip
import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from how2 import Corpus, How2Error
from how2.processing.media.audio import read_audio
from how2.processing.speakers.clustering import THRESHOLD, cluster
from how2.processing.speakers.diarization import Diarization, find_segments
from how2.processing.speakers.networks import SpeakerNetworks, find_embedding_model, find_segmentation_model
from tests.commands import rows
from tests.corpus.conftest import QUICK, command
from tests.dataset.kaldi import check_data_folder, table
from tests.runs import said_here, worked_on
from tests.speakers.tones import speakers
from tests.videos import copy_sample


@pytest.fixture(scope="module")
def model(shared):
    return str(shared / "data/models/campplus.onnx")


@pytest.mark.parametrize("name", ["./gone.onnx", "gone.onnx", "models/gone.onnx", "campplus"])
def test_a_model_that_is_not_there_is_refused_before_any_work(tmp_path, name):
    said = command("run", "--sample", "--diarize", "--speaker-model", name, "-w", tmp_path / "work", status=1)
    assert "no speaker model" in said.stderr and not (tmp_path / "work").exists()


def test_a_model_is_found_by_its_repository_and_refused_if_it_is_no_speaker_model(tmp_path):
    segmentation = find_segmentation_model()
    assert find_embedding_model(str(segmentation.parents[1])) == segmentation
    with pytest.raises(How2Error, match="frames x 80 filter banks"):
        SpeakerNetworks(str(segmentation))
    (tmp_path / "page.onnx").write_text("<html>")
    with pytest.raises(How2Error, match="cannot be read as an ONNX model"):
        SpeakerNetworks(str(tmp_path / "page.onnx"))


@pytest.mark.slow
def test_voices_are_told_apart_within_talks_and_linked_across_them(shared, model):
    networks, folders = SpeakerNetworks(model), sorted(shared.glob("data/timit/dr*"))
    truth, found, vectors, seconds = [], [], [], []
    for talk in range(8):
        said = [(talk + turn % 2) % 8 for turn in range(4)]
        parts = [read_audio(sorted(folders[each].glob("*.wav"))[2 + turn]) for turn, each in enumerate(said)]
        edges = np.cumsum([0, *map(len, parts)]) / 16_000
        spans = list(pairwise(edges))
        diarization = Diarization(list(find_segments(networks, parts, spans, edges[-1])), THRESHOLD)
        assert diarization.attribute((0, edges[-1])).speaker_changes == 3
        truth += said
        found += [len(vectors) + diarization.attribute(span).voice for span in spans]
        vectors.extend(diarization.voices.calibrated())
        seconds.extend(diarization.voices.seconds)
    assert adjusted_rand_score(truth, cluster(np.stack(vectors), np.array(seconds), THRESHOLD)[found]) >= 0.95


@pytest.mark.slow
def test_speakers_reach_every_export_and_last_through_merge_and_remove(tmp_path, model):
    # The sample has two synthetic voices, each in every other video.
    for folder, names in {"a": ["boil-an-egg", "fix-a-flat-tire"], "b": ["grow-tomatoes"]}.items():
        sources = {"sources": [str(copy_sample(tmp_path / f"{folder}-videos", names))]}
        said_here(tmp_path / folder, fetch=sources, diarize={"enabled": True, "model": model}, **QUICK)
    work = tmp_path / "a"
    [egg], [tire] = (set(speakers(work)[name]) for name in ("boil-an-egg", "fix-a-flat-tire"))
    assert egg != tire and not Corpus(work)["train"].table().overlap.any()
    (tmp_path / "names.csv").write_text(f"speaker,name\n{egg},Linda\n")
    assert not worked_on(command("run", "--speaker-table", tmp_path / "names.csv", "-w", work).stderr)

    check_data_folder(work / "dataset/kaldi/train", by_video=False)
    assert set(table(work / "dataset/kaldi/train/utt2spk").values()) == {"linda", tire}
    for name in ("lhotse", "nemo", "vtt", "recipe"):
        command("export", name, "-w", work)
    lines = gzip.decompress((work / "exports/lhotse/supervisions_train.jsonl.gz").read_bytes()).splitlines()
    assert {json.loads(line)["speaker"] for line in lines} == {"Linda", tire}
    for name in ("nemo/train_manifest.json", "vtt/train/boil-an-egg.en.vtt"):
        assert "Linda" in (work / "exports" / name).read_text()
    assert "campplus.onnx" in (work / "exports/nemo/README.md").read_text()
    assert not [
        each for each in ("Linda", tire) if each in (work / "exports/recipe/entries.jsonl").read_text()
    ]
    assert json.loads(command("stats", "--json", "-w", work).stdout)["total"]["speakers"] == 2

    both = tmp_path / "both"
    assert "diarize" not in worked_on(command("merge", tmp_path / "b", work, "-w", both).stderr)
    named = {name: set(each) for name, each in speakers(both).items()}
    assert named == {"boil-an-egg": {"Linda"}, "fix-a-flat-tire": {tire}, "grow-tomatoes": {"Linda"}}
    shutil.rmtree(work)
    command("remove", "boil-an-egg", "--yes", "-w", both)
    assert set(speakers(both)["grow-tomatoes"]) == {"Linda"} and len(rows(both, "diarization.speakers")) == 2
    assert "boil" not in (both / "state/speaker-ids.json").read_text()
    assert sorted(path.parent.name for path in both.rglob("embeddings.npy")) == [
        "fix-a-flat-tire",
        "grow-tomatoes",
    ]
