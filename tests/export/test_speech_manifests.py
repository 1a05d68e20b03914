"""Lhotse and NeMo, which name the audio where it lies."""

import json

import lhotse
import numpy as np
import pytest
import soundfile
from lhotse.dataset import K2SpeechRecognitionDataset
from lhotse.dataset.input_strategies import OnTheFlyFeatures
from lhotse.dataset.speech_translation import K2Speech2TextTranslationDataset
from lhotse.qa import validate, validate_recordings_and_supervisions

from how2.api import Corpus
from how2.processing.media.wav import read_wav, write_wav
from tests.corpora import Line, Talk, build_corpus
from tests.export.exports import export, exported


def manifest(folder, kind, split="train"):
    return lhotse.load_manifest(folder / f"{kind}_{split}.jsonl.gz")


@pytest.mark.parametrize("split", ["train", "dev5"])
def test_lhotse_validates_the_manifests_and_reads_the_clips_samples(workdir, split):
    folder = exported("lhotse", workdir)
    cuts = manifest(folder, "cuts", split)
    recordings, supervisions = manifest(folder, "recordings", split), manifest(folder, "supervisions", split)
    validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    validate(cuts, read_data=True)
    assert len(cuts) == len(supervisions) == {"train": 3, "dev5": 2}[split]
    for cut in cuts:
        np.testing.assert_array_equal(cut.load_audio()[0], Corpus(workdir.root)[split][cut.id].audio())


def test_the_cuts_are_those_that_lhotse_would_make(workdir):
    folder = exported("lhotse", workdir)
    whole = lhotse.CutSet.from_manifests(manifest(folder, "recordings"), manifest(folder, "supervisions"))
    theirs = whole.trim_to_supervisions().to_eager()
    assert [cut.to_dict() for cut in manifest(folder, "cuts")] == [cut.to_dict() for cut in theirs]


def test_lhotse_finds_words_and_translations(workdir):
    cuts = manifest(exported("lhotse", workdir), "cuts")
    first, last = cuts["knots.v2_0"].supervisions[0], cuts["knots.v2_3"]
    assert (first.text, first.normalised_text) == ('Tie the "bowline".', "tie the bowline")
    assert (first.speaker, first.language, first.translated_text) == ("knots.v2", "en", {"pt": "Dê o nó."})
    words = [(cut.supervisions[0].text, cut.start, cut.duration) for cut in last.trim_to_alignments("word")]
    assert words == [("Pull", pytest.approx(4.15), 0.25), ("tight!", pytest.approx(4.45), 0.25)]


def test_a_lhotse_dataset_makes_a_batch(workdir):
    cuts = manifest(exported("lhotse", workdir), "cuts")
    batch = K2SpeechRecognitionDataset(input_strategy=OnTheFlyFeatures(lhotse.Fbank()))[cuts]
    assert batch["inputs"].shape == (3, 90, 80)
    assert ["Pull", "tight!"] in batch["supervisions"]["word"]


def test_a_translation_dataset_takes_sentences_that_have_no_translation(workdir):
    cuts = manifest(exported("lhotse", workdir), "cuts")
    batch = K2Speech2TextTranslationDataset(input_strategy=OnTheFlyFeatures(lhotse.Fbank()))[cuts]
    assert sorted(batch["supervisions"]["tgt_text"]["pt"]) == ["", "", "Dê o nó."]


def test_a_name_is_one_speaker_in_all_videos_and_a_numbered_label_is_not(tmp_path):
    said = {"a": ["Speaker 2", "Ann Lee", "Sprecher 1", None], "b": ["Speaker 2", "ANN LEE", "SPEAKER_00"]}
    videos = [Talk(key, [Line("Yes.", fields={"speaker": name}) for name in said[key]]) for key in said]
    found = manifest(exported("lhotse", build_corpus(tmp_path, videos, clips=True)), "supervisions")
    assert [each.speaker for each in found] == [
        *("a speaker 2", "Ann Lee", "a sprecher 1", "a"),
        *("b speaker 2", "Ann Lee", "b speaker_00"),
    ]


def test_a_supervision_ends_with_its_recording(workdir):
    recording = workdir.resolve(workdir.clips.first("official").recording)
    write_wav(recording, read_wav(recording)[:48_000])
    cuts = manifest(exported("lhotse", workdir), "cuts", "dev5")
    validate(cuts, read_data=True)
    assert cuts["official_1"].end == 3.0


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_nemo_rows_name_clips_of_the_stated_length(workdir):
    train = rows(exported("nemo", workdir) / "train_manifest.json")
    assert [row["text"] for row in train] == ["Grind the beans.", 'Tie the "bowline".', "Pull tight!"]
    assert [row["duration"] for row in train] == [0.9, 0.9, 0.6]
    for row in train:
        assert soundfile.info(row["audio_filepath"]).duration == row["duration"]
        # NeMo would seek to an `offset` within the clip.
        assert "offset" not in row
    assert train[2]["words"] == [
        {"text": "Pull", "start": 0.05, "end": 0.3},
        {"text": "tight!", "start": 0.35, "end": 0.6},
    ]


def test_nemo_is_never_given_a_clip_without_text_to_train_on(workdir):
    folder = exported("nemo", workdir)
    assert [row["id"] for row in rows(folder / "dev5_manifest.json")] == ["official_1"]
    assert [row["id"] for row in rows(folder / "dev5_untranscribed.json")] == ["official_0"]


@pytest.mark.parametrize("format_name", ["lhotse", "nemo"])
def test_sentences_without_audio_are_counted_and_their_split_has_no_file(workdir, format_name):
    assert "Left out 2 sentences without audio." in export(format_name, workdir).stderr
    assert not list((workdir.root / "exports" / format_name).glob("*val*"))
