"""Hugging Face and WebDataset, which hold all the parts of a sentence and stand alone."""

import io
import shutil
import tracemalloc
from urllib.parse import unquote

import datasets
import numpy as np
import pytest
import soundfile
import webdataset
from msgspec.structs import replace

from how2.api import Corpus
from how2.records import Word
from tests.corpora import Talk, build_corpus, talks
from tests.export.exports import change, export, exported

TRAIN = ["café_0", "knots.v2_0", "knots.v2_3", "notes_0"]


def load(folder, **options):
    return datasets.load_dataset(str(folder), **options)


def by_id(split):
    return {row["id"]: row for row in split.cast_column("audio", datasets.Audio(decode=False))}


def samples(folder, split="train"):
    shards = sorted(map(str, folder.glob(f"{split}-*.tar")))
    found = webdataset.WebDataset(shards, shardshuffle=False).decode()
    return {unquote(sample["__key__"]): sample for sample in found}


def decoded(wav):
    audio, rate = soundfile.read(io.BytesIO(wav), dtype="float32")
    assert rate == 16_000
    return audio


def test_load_dataset_finds_every_split_with_typed_audio(workdir):
    loaded = load(exported("huggingface", workdir))
    assert loaded.num_rows == {"train": 4, "val": 1, "dev5": 2}
    assert list(loaded["train"]["id"]) == TRAIN
    assert loaded["val"].features["audio"] == datasets.Audio(sampling_rate=16_000)


def test_a_row_holds_what_the_corpus_does(workdir):
    row = by_id(load(exported("huggingface", workdir), split="train"))["knots.v2_0"]
    example = Corpus(workdir.root)["train"]["knots.v2_0"]
    np.testing.assert_array_equal(decoded(row.pop("audio")["bytes"]), example.audio())
    np.testing.assert_array_equal(row.pop("speech_features"), example.features())
    np.testing.assert_array_equal(row.pop("sentence_vector"), example.sentence_vector())
    np.testing.assert_array_equal(row.pop("sentence_windows"), example.sentence_windows())
    np.testing.assert_array_equal(row.pop("video_vector"), example.video_vector())
    assert row == {
        "id": "knots.v2_0",
        "video_id": "knots.v2",
        "text": 'Tie the "bowline".',
        "origin": "subtitles",
        "confidence": None,
        "normalised_text": "tie the bowline",
        "text_pt": "Dê o nó.",
        "origin_pt": "subtitles",
        "speaker": None,
        "words": [
            {"text": "Tie", "start": 0.05, "end": 0.3},
            {"text": "the", "start": 0.35, "end": 0.6},
            {"text": '"bowline".', "start": 0.65, "end": 0.9},
        ],
        "start": 0.5,
        "end": 1.4,
        "duration": 0.9,
        "score": 0.9,
        **dict.fromkeys(["unheard", "untranscribed", "longest_pause", "shot_cuts"]),
        "title": "Knots",
        "summary": "How to tie a knot.",
    }


def test_what_a_sentence_lacks_is_null(workdir):
    change(workdir.alignments, "café_0", words=[Word("Grind", None, None)])
    loaded = load(exported("huggingface", workdir))
    train, dev5 = by_id(loaded["train"]), by_id(loaded["dev5"])
    assert {name for name, value in train["notes_0"].items() if value} == {
        *("id", "video_id", "text", "origin", "normalised_text")
    }
    assert train["café_0"]["video_vector"] is None
    assert train["café_0"]["words"] == [{"text": "Grind", "start": None, "end": None}]
    assert dev5["official_0"]["text"] is None
    assert len(decoded(dev5["official_0"]["audio"]["bytes"])) == 24_000


def test_a_corpus_of_text_has_no_media_columns(tmp_path):
    workdir = build_corpus(tmp_path / "work", [Talk("notes", ["Only text."], media=False)])
    [row] = load(exported("huggingface", workdir), split="train", streaming=True)
    assert row["text"] == "Only text."
    assert not {"audio", "video", "speech_features"} & set(row)
    assert samples(exported("webdataset", workdir))["notes_0"]["txt"] == "Only text."


def test_webdataset_groups_each_sentences_files_though_its_id_has_a_dot(workdir):
    found = samples(exported("webdataset", workdir))
    assert list(found) == [sample["json"]["id"] for sample in found.values()] == TRAIN
    sample, example = found["knots.v2_3"], Corpus(workdir.root)["train"]["knots.v2_3"]
    assert sample["txt"] == "Pull tight!"
    assert sample["json"]["words"][1] == {"text": "tight!", "start": 0.35, "end": 0.6}
    np.testing.assert_array_equal(decoded(sample["wav"]), example.audio())
    np.testing.assert_array_equal(sample["speech_features.npy"], example.features())
    np.testing.assert_array_equal(sample["sentence_windows.npy"], example.sentence_windows())
    np.testing.assert_array_equal(sample["sentence_vector.npy"], example.sentence_vector())
    np.testing.assert_array_equal(sample["video_vector.npy"], example.video_vector())
    assert {name for name in found["notes_0"] if not name.startswith("__")} == {"json", "txt"}


def test_shards_carry_video_clips_and_outlive_the_work_folder(workdir, tmp_path):
    workdir.resolve("clips/one.mp4").write_bytes(b"the clip")
    change(workdir.clips, "knots.v2_0", video="clips/one.mp4")
    for format_name in ("huggingface", "webdataset"):
        export(format_name, workdir, "--out", tmp_path / format_name)
    shutil.rmtree(workdir.root)
    rows = by_id(load(tmp_path / "huggingface", split="train"))
    assert [rows[name]["video"] for name in TRAIN] == [None, b"the clip", None, None]
    assert samples(tmp_path / "webdataset")["knots.v2_0"]["mp4"] == b"the clip"


def test_a_large_split_is_sharded_in_order(tmp_path, monkeypatch):
    workdir = build_corpus(tmp_path / "work", [Talk("long", [f"Step {n}." for n in range(30)])], clips=True)
    monkeypatch.setattr("how2.tools.export.format._SHARD_BYTES", 200_000)
    monkeypatch.setattr("how2.tools.export.huggingface._ROW_GROUP_BYTES", 50_000)
    parquet, tars = exported("huggingface", workdir), exported("webdataset", workdir)
    assert len(list(parquet.glob("data/*.parquet"))) == len(list(tars.glob("*.tar"))) == 3
    assert list(load(parquet, split="train")["id"]) == list(samples(tars)) == [f"long_{n}" for n in range(30)]


@pytest.mark.slow
def test_memory_does_not_hold_the_corpus(tmp_path):
    workdir = build_corpus(tmp_path, talks(40, sentences=10), clips=True)
    export("webdataset", workdir)
    tracemalloc.start()
    folder = exported("webdataset", workdir)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < sum(path.stat().st_size for path in folder.glob("*.tar")) / 10


@pytest.mark.parametrize("format_name", ["huggingface", "webdataset"])
def test_vectors_of_two_models_are_never_mixed(workdir, format_name):
    visual = replace(workdir.features.first("official").visual, model="another")
    change(workdir.features, "official", key="video_id", visual=visual)
    assert "mix the models another and noise" in export(format_name, workdir, status=1).stderr
