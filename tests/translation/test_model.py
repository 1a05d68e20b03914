"""T5-small is a real translator. The other families are tiny models, trained here on one sentence."""

import io
import json

import pytest
import sentencepiece

from how2.common.errors import How2Error
from how2.tools.translation.model import Translator
from tests.translation import crowd
from tests.translation.crowd import translate

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

T5 = "google-t5/t5-small"
HOUSE = {"The house is wonderful.": "Das Haus ist wunderbar.", "Thank you.": "Danke."}
TAUGHT = {"pt": "lave a parede", "de": "wasche die wand"}
SOURCE = "wash the wall"


@pytest.mark.slow
def test_a_hub_model_drafts_once_and_skips_what_it_would_truncate(tmp_path):
    workdir = crowd.corpus(tmp_path, {"house": ["and so on " * 300, *HOUSE]})
    assert "No draft for 1 sentence" in translate(workdir, "draft", "--to", "de", "--model", T5)
    rows = crowd.stored(workdir, "draft", "de")
    assert rows["The house is wonderful."]["text"] == HOUSE["The house is wonderful."]
    assert "Dank" in rows["Thank you."]["text"]
    assert [row["author"] for row in rows.values()] == [T5, T5]


def test_a_model_replaces_drafts_only_by_force(tmp_path):
    workdir = crowd.drafted_corpus(tmp_path, {"house": {"The house is wonderful.": "Alt."}}, "de")
    assert "Nothing to do" in translate(workdir, "draft", "--model", T5)
    translate(workdir, "draft", "--model", T5, "--force")
    assert [row["text"] for row in crowd.stored(workdir, "draft", "de").values()] == [
        "Das Haus ist wunderbar."
    ]


def test_drafts_made_before_an_interruption_are_kept(tmp_path, monkeypatch):
    whole = Translator.translate

    def interrupted(self, texts):
        yield next(whole(self, texts))
        raise KeyboardInterrupt

    monkeypatch.setattr(Translator, "translate", interrupted)
    workdir = crowd.corpus(tmp_path, {"house": HOUSE})
    translate(workdir, "draft", "--to", "de", "--model", T5, status=130)
    assert list(crowd.stored(workdir, "draft", "de")) == ["Thank you."]


def test_a_language_that_the_model_lacks_is_refused():
    with pytest.raises(How2Error, match=r"'pt'\. It knows de, fr, ro"):
        Translator(T5, "en", "pt")


def test_a_model_of_another_kind_is_refused(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(How2Error, match="not a translation model"):
        Translator(str(tmp_path), "en", "pt")


def vocabulary_files(folder, extra):
    model = io.BytesIO()
    sentences = iter([SOURCE, *TAUGHT.values()])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=model, model_type="word", vocab_size=12, minloglevel=2
    )
    pieces = [f"▁{word}" for text in [SOURCE, *TAUGHT.values()] for word in text.split()]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *pieces, *extra]
    (folder / "pieces.spm").write_bytes(model.getvalue())
    (folder / "vocab.json").write_text(json.dumps({token: number for number, token in enumerate(tokens)}))
    return str(folder / "pieces.spm"), str(folder / "vocab.json")


def marian(folder):
    pieces, vocabulary = vocabulary_files(folder, [">>pob<<", ">>por<<", ">>deu<<"])
    tokenizer = transformers.MarianTokenizer(pieces, pieces, vocabulary)
    batch = tokenizer([f">>por<< {SOURCE}", f">>deu<< {SOURCE}"], text_target=list(TAUGHT.values()))
    return transformers.MarianConfig, tokenizer, batch["input_ids"], batch["labels"]


def tagged_targets(config, tokenizer, codes):
    labels = []
    for code, text in zip(codes, TAUGHT.values(), strict=True):
        tokenizer.tgt_lang = code
        labels.append(tokenizer(text_target=text)["input_ids"])
    return config, tokenizer, tokenizer([SOURCE, SOURCE])["input_ids"], labels


def m2m(folder):
    pieces, vocabulary = vocabulary_files(folder, [])
    tokenizer = transformers.M2M100Tokenizer(vocabulary, pieces, src_lang="en")
    return tagged_targets(transformers.M2M100Config, tokenizer, ["pt", "de"])


def nllb(folder):
    letters = sorted(set("▁" + (SOURCE + "".join(TAUGHT.values())).replace(" ", "")))
    vocabulary = {token: number for number, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *letters])}
    tokenizer = transformers.NllbTokenizer(vocab=vocabulary, merges=[], src_lang="eng_Latn")
    config, tokenizer, inputs, labels = tagged_targets(
        transformers.M2M100Config, tokenizer, ["por_Latn", "deu_Latn"]
    )
    return config, tokenizer, inputs, [each + [-100] * (max(map(len, labels)) - len(each)) for each in labels]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("family", [marian, m2m, nllb])
def test_each_family_is_told_the_target_language_in_its_own_way(tmp_path, family):
    config, tokenizer, inputs, labels = family(tmp_path)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32, "layerdrop": 0.0}
    sides = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    width = max(len(tokenizer), *map(max, inputs + labels)) + 1
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(
        config(vocab_size=width, d_model=32, init_std=0.2, **sides, **tokens)
    ).eval()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(80):
        optimiser.zero_grad()
        model(input_ids=torch.tensor(inputs), labels=torch.tensor(labels)).loss.backward()
        optimiser.step()
    model.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")

    for language, text in TAUGHT.items():
        assert list(Translator(str(tmp_path / "model"), "en", language).translate([SOURCE])) == [(0, text)]
    if family is marian:
        prefixes = [Translator(str(tmp_path / "model"), "en", code)._prefix for code in ("pt-BR", "pt-PT")]
        assert prefixes == [">>pob<< ", ">>por<< "]
    with pytest.raises(How2Error, match="into 'vo'"):
        Translator(str(tmp_path / "model"), "en", "vo")
