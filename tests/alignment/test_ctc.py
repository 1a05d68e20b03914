"""What only the ctc aligner does. test_faults.py puts it through the rest."""

import json
import string

import numpy as np
import pytest
import torch
import transformers

import how2
from how2.processing.alignment.aligners import check
from how2.processing.alignment.ctc.model import CtcModel
from how2.processing.alignment.ctc.search import force
from how2.processing.alignment.ctc.spelling import Speller
from how2.processing.alignment.result import AlignerOptions


@pytest.mark.parametrize(
    ("letters", "language", "written", "spelled"),
    [
        (string.ascii_uppercase + "'", "en", "“Don’t!”", "DON'T"),
        (string.ascii_lowercase + "ãç", "pt", "Atenção,", "atenção"),
        (string.ascii_lowercase, "pt", "Atenção,", "atencao"),
        (string.ascii_lowercase, "pt", "21", "vinte e um"),
        (string.ascii_lowercase, "ru", "Привет", "privet"),
        ("привет", "ru", "Привет", "привет"),
    ],
)
def test_a_word_is_spelled_in_the_models_letters(letters, language, written, spelled):
    assert Speller(set(letters), language).spell(written) == [[spelled]]


@pytest.mark.parametrize(
    ("name", "content", "fitting", "other"),
    [
        ("README.md", "---\nlanguage: pt\ntags: [audio]\n---\n# A model", "pt-BR", "en"),
        ("README.md", "---\r\nlanguage:\r\n- no\r\n- deu\r\n---\r\n", "nb", "fr"),
        (
            "vocab.json",
            json.dumps(dict.fromkeys([*string.ascii_uppercase, "'", "|", "<pad>"], 0)),
            "en-GB",
            "de",
        ),
    ],
)
def test_a_model_for_another_language_is_refused(tmp_path, name, content, fitting, other):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / name).write_bytes(content.encode())
    check(AlignerOptions(aligner="ctc", model=str(tmp_path), language=fitting))
    with pytest.raises(how2.How2Error, match=f"not for {other}"):
        check(AlignerOptions(aligner="ctc", model=str(tmp_path), language=other))


def test_the_audio_chooses_among_readings():
    columns = {"_": 0, " ": 2, "a": 3, "b": 4, "c": 5}
    emissions = np.full((14, 6), -12, np.float32)
    emissions[np.arange(14), [columns[each] for each in "c__ab_ b_ba__c"]] = emissions[:, 1] = 0
    first, second = force(emissions, [[["ab"]], [["cab", "ba", "bba"]]], columns)
    assert (first, second) == ((3, 5, 1), (7, 11, 1))


def test_a_folder_holds_a_model_of_another_frame_rate(tmp_path, talk):
    """Its weights are random, so only the shape of what it hears means anything."""
    vocabulary = {"a": 0, "b": 1, "|": 2, "[UNK]": 3, "[PAD]": 4}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    transformers.Wav2Vec2CTCTokenizer(
        str(tmp_path / "vocab.json"), unk_token="[UNK]", pad_token="[PAD]"
    ).save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.HubertConfig(
        vocab_size=5, pad_token_id=4, conv_dim=[4] * 7, conv_stride=[10, 2, 2, 2, 2, 2, 2], **sizes
    )
    torch.manual_seed(0)
    transformers.HubertForCTC(config).save_pretrained(tmp_path)
    model = CtcModel(str(tmp_path), "cpu", 1)
    assert (model.blanks, model.space, model.letters) == ([4], 2, {"a": 0, "b": 1})
    emissions = model.emissions(np.array_split(talk.samples, 7), range(5))
    assert len(emissions) == len(talk.samples) // 320
    assert np.exp(emissions[:, 2:]).sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert np.array_equal(emissions[0:100:2], emissions[1:100:2])
    assert how2.align(talk.samples, talk.texts, aligner="ctc", model=tmp_path).score < 0.1
