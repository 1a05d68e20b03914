import re
from pathlib import Path

import kaldiio
import numpy as np
import pytest

import how2
from tests.corpora import Talk, build_corpus

DOCS = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_examples_in_the_docs_run(sample_workdir, tmp_path, monkeypatch):
    (tmp_path / "how2-work").symlink_to(sample_workdir)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["example"].text


def test_the_public_names_are_the_documented_ones():
    documented = set(re.findall(r"`how2\.(\w+)", (DOCS / "docs/python.md").read_text()))
    assert documented == set(how2.__all__) and all(getattr(how2, name) for name in how2.__all__)


@pytest.mark.slow
def test_an_example_holds_what_the_dataset_holds(sample_workdir):
    train = how2.Corpus(sample_workdir)["train"]
    folder = sample_workdir / "dataset/data/train"
    assert sorted(example.id for example in train) == (folder / "id").read_text().split()
    example = train[-1]
    assert train[example.id].id == train[-1:][0].id == train.table()["id"].iloc[-1] == example.id
    assert [word.text for word in example.words] == example.text.split()
    assert len(example.audio()) == round(example.end * 16_000) - round(example.start * 16_000)
    assert np.array_equal(
        example.features(normalised=False), kaldiio.load_scp(str(folder / "feats.scp"))[example.id]
    )
    frames = np.concatenate([each.features() for each in train if each.video_id == example.video_id])
    assert np.allclose(frames.mean(axis=0), 0, atol=1e-3) and np.allclose(frames.std(axis=0), 1, atol=1e-3)
    assert example.sentence_vector().shape == example.video_vector().shape == (2048,)
    assert np.allclose(example.video_windows().mean(axis=0), example.video_vector(), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_split_feeds_a_dataloader_with_workers(tmp_path, method):
    from torch.utils.data import DataLoader

    train = how2.Corpus(build_corpus(tmp_path, 8, features=True, width=4).root)["train"]
    batches = DataLoader(
        train, 3, shuffle=True, timeout=300, num_workers=2, collate_fn=list, multiprocessing_context=method
    )
    seen = {example.id: len(example.features()) for batch in batches for example in batch}
    assert seen == {example.id: len(example.features()) for example in train}


def test_what_is_lacking_is_named(tmp_path):
    with pytest.raises(how2.How2Error, match="how2 fetch"):
        how2.Corpus(tmp_path)
    corpus = how2.Corpus(build_corpus(tmp_path, [Talk("knots", ["Tie it."], media=False)]).root)
    with pytest.raises(KeyError, match="This corpus has: train"):
        corpus["val"]
    with pytest.raises(how2.How2Error, match="knots_0 has no audio"):
        corpus["train"][0].audio()
