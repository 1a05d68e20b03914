"""The folder for ESPnet, against what its How2 recipe and Kaldi check."""

import kaldiio
import numpy as np
import pytest

from how2 import Corpus
from how2.workdir.folder import Workdir
from tests.corpora import Line, Talk, build_corpus
from tests.dataset.kaldi import check_data_folder, table
from tests.export.exports import export
from tests.runs import run_here


def check_espnet(folder, splits, languages):
    assert sorted(path.name for path in (folder / "data").iterdir()) == sorted(splits)
    assert list((folder / "features/fbank_pitch_181506").glob("*.ark"))
    for data in (folder / "data").iterdir():
        ids = (data / "id").read_text().split()
        for name in ("utt2spk", "segments", "feats.scp", *(f"text.id.{each}" for each in languages)):
            assert list(table(data / name)) == ids, name
        assert list(table(data / "cmvn.scp")) == list(table(data / "spk2utt"))
        assert all(place.startswith(str(folder)) for place in table(data / "feats.scp").values())


@pytest.fixture
def translated(tmp_path):
    lines = [Line(f"Step {n}.", translations={"de": f"Schritt {n}."} if n else {}) for n in range(12)]
    return build_corpus(
        tmp_path / "work", [Talk(split, lines, split) for split in ("train", "val", "test")], features=True
    )


def test_a_new_corpus_gets_the_releases_names_and_its_own_features(translated):
    done, folder = export("espnet", translated), translated.root / "exports/espnet"
    assert "Left out 3 sentences without" in done.stderr and "translation into de" in done.stderr
    check_espnet(folder, ["train", "val", "dev5"], ["en", "pt"])
    check_data_folder(folder / "data/dev5")
    assert table(folder / "data/dev5/text.id.pt")["test_10"] == "Schritt 10."
    matrices = kaldiio.load_scp(str(folder / "data/dev5/feats.scp"))
    np.testing.assert_array_equal(
        matrices["test_3"], Corpus(translated.root)["test"]["test_3"].features(False)
    )
    assert kaldiio.load_scp(str(folder / "data/dev5/cmvn.scp"))["test"].shape == (2, 44)


def test_without_a_translation_every_sentence_goes_in(translated):
    assert "--to takes: de, none" in export("espnet", translated, "--to", "fr", status=1).stderr
    export("espnet", translated, "--to", "none")
    assert len(table(translated.root / "exports/espnet/data/val/text.id.en")) == 12
    assert not list(translated.root.rglob("text.id.pt"))


def test_a_copy_of_how2_that_has_only_features_suits_espnet_and_kaldi(shared, tmp_path):
    segments = (shared / "data/how2-release/reproduce/300h/data/val/segments").read_text().splitlines()
    ids = [line.split()[0] for line in segments if line[:11] == segments[0][:11]]
    (tmp_path / "copy").mkdir()
    matrices = {
        name: np.full((20, 43), n, np.float32) + np.eye(20, 43, dtype=np.float32)
        for n, name in enumerate(ids)
    }
    kaldiio.save_ark(
        str(tmp_path / "copy/a.ark"), matrices, scp=str(tmp_path / "copy/feats.scp"), compression_method=2
    )
    copies = [
        str(each) for each in (shared / "data/how2-release", shared / "data/how2-copy", tmp_path / "copy")
    ]
    work = tmp_path / "work"
    run_here(work, fetch={"subset": "300h", "splits": ["val"], "limit": 1, "offline": True, "copies": copies})
    check_data_folder(work / "dataset/kaldi/val")
    assert (
        list(table(work / "dataset/kaldi/val/feats.scp"))
        == list(table(work / "dataset/data/val/segments"))
        == ids
    )

    assert "has nothing in train or dev5" in export("espnet", Workdir(work)).stderr
    check_espnet(work / "exports/espnet", ["val"], ["en", "pt"])
    ours, theirs = (
        kaldiio.load_scp(str(each / "feats.scp"))
        for each in (work / "exports/espnet/data/val", tmp_path / "copy")
    )
    np.testing.assert_array_equal(ours[ids[2]], theirs[ids[2]])
