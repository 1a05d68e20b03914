"""Translators' subtitles, from where they lie to the dataset and the workers' tasks."""

import json
import shutil

import pytest
import yaml
from av.stream import Disposition

from how2 import Corpus
from how2.common.errors import How2Error
from how2.processing.media.probe import probe
from how2.processing.media.tracks import extract_subtitles
from how2.processing.translation import encoder, tracks
from how2.workdir.folder import Workdir
from tests.commands import how2, reasons, rows
from tests.export.exports import exported
from tests.media.test_tracks import Film, with_tracks
from tests.runs import run_here, said_here, worked_on
from tests.translation import crowd
from tests.videos import vtt

EN = [
    "Today we are going to make some bread.",
    "Mix the flour and the water in a bowl.",
    "Knead the dough well.",
]
PT = ["Hoje nós vamos fazer um pouco de pão.", "Misture a farinha e a água numa tigela.", "Sove bem a massa."]
DE = [
    "Heute wollen wir ein Brot backen.",
    "Mische das Mehl und das Wasser in einer Schüssel.",
    "Knete den Teig gut.",
]


def run(tmp_path, files, codes, **sections):
    (tmp_path / "videos").mkdir(exist_ok=True)
    for name, lines in files.items():
        (tmp_path / "videos" / name).write_text(vtt(*lines))
    run_here(
        tmp_path / "work", fetch={"sources": [str(tmp_path / "videos")], "translations": codes}, **sections
    )
    return tmp_path / "work"


def test_a_track_reaches_the_dataset_the_api_and_the_exports(tmp_path):
    work = run(tmp_path, {"talk.en.vtt": EN, "talk.pt.vtt": PT, "talk.de.vtt": DE}, "pt-BR, ja")
    assert (work / "dataset/data/train/text.pt-BR").read_text().splitlines() == PT
    assert sorted(path.name for path in work.glob("dataset/spm/*.model")) == ["en.model", "pt-BR.model"]
    assert "talk_2 sove bem a massa\n" in (work / "features/text/talk/pt-BR.txt").read_text()
    first = Corpus(work)["train"][0]
    assert (first.translations, first.translation_origins) == ({"pt-BR": PT[0]}, {"pt-BR": "subtitles"})
    card = yaml.safe_load((exported("huggingface", Workdir(work)) / "README.md").read_text().split("---")[1])
    assert (card["language"], card["language_bcp47"]) == (["en", "pt"], ["pt-BR"])
    assert Corpus(run(tmp_path, {}, "ALL"))["train"][2].translations == {"pt": PT[2], "de": DE[2]}
    assert Corpus(run(tmp_path, {}, "none"))["train"][2].translations == {}


@pytest.mark.parametrize(("codes", "counts"), [("ja, pt-BR", "pt-BR 3, ja 0"), ("all", "pt 3")])
def test_a_run_says_which_languages_it_found(tmp_path, capsys, codes, counts):
    run(tmp_path, {"talk.en.vtt": EN, "talk.pt.vtt": PT}, codes)
    assert f"Sentences with a translation from subtitles: {counts}." in capsys.readouterr().err


@pytest.mark.parametrize("codes", ["pt", "all"])
def test_a_bilingual_file_serves_as_two_tracks(tmp_path, codes):
    work = run(tmp_path, {"talk.vtt": map("\n".join, zip(PT, EN, strict=True))}, codes)
    assert [(each.text, each.translations["pt"]) for each in Corpus(work)["train"]] == [
        *zip(EN, PT, strict=True)
    ]


@pytest.mark.parametrize("lines", [EN, DE, []])
def test_a_track_in_the_wrong_language_or_with_no_text_flags_its_video(tmp_path, lines):
    work = run(tmp_path, {"talk.en.vtt": EN, "talk.pt.vtt": lines}, "pt")
    assert reasons(work) == {"talk": "unusable_translation"} and not list(work.glob("dataset/data/*/text.pt"))


@pytest.mark.parametrize(
    ("codes", "complaint"), [("portuguese", "codes such as"), ("../x", "codes"), ("en-GB", "already")]
)
def test_what_is_no_other_language_is_refused(tmp_path, codes, complaint):
    with pytest.raises(How2Error, match=complaint):
        run(tmp_path, {"talk.en.vtt": EN}, codes)


def test_a_doubtful_pair_is_a_draft_and_its_post_edit_goes_before_it(tmp_path):
    work = run(
        tmp_path,
        {"talk.en.vtt": EN, "talk.pt.vtt": [*PT[:2], "Sove."]},
        "pt-BR",
        segment={"min_pair_confidence": 1},
    )
    doubtful = {
        row["text"]: row["pairs"]["pt-BR"]["text"]
        for row in rows(work, "sentences")
        if not row["translations"]
    }
    tasks = crowd.issue(Workdir(work))
    assert doubtful and [row["sentence"] for row in tasks] == list(doubtful)
    crowd.collect(Workdir(work), [tasks[0] | {"translation": "Revisto!", "worker": "ana"}])
    run_here(work, segment={"min_pair_confidence": 0.5})
    [edited] = (each for each in Corpus(work)["train"] if each.text == tasks[0]["sentence"])
    assert (edited.translations, edited.translation_origins) == (
        {"pt-BR": "Revisto!"},
        {"pt-BR": "post-edit"},
    )
    assert f"{edited.id} revisto\n" in (work / "features/text/talk/pt-BR.txt").read_text()


@pytest.fixture
def offline(monkeypatch):
    """No model is in the cache, and none can be downloaded, until the patch is undone."""

    def refuse(name, *_):
        raise How2Error(f"Cannot load the model {name}: the model hub cannot be reached.")

    encoder.load_encoder.cache_clear()
    monkeypatch.setattr(encoder, "fetch_model", refuse)
    return monkeypatch


@pytest.mark.parametrize("codes", ["pt-BR", "all"])
def test_confidence_is_a_column_to_keep_sentences_by(tmp_path, codes):
    files = {"talk.en.vtt": EN, "talk.pt-BR.vtt": PT, "plain.en.vtt": ["This one has no translation."]}
    work = run(tmp_path, files, codes, assemble={"keep": "pair_confidence_pt_BR > 0.9"})
    table = Corpus(work)["train"].table()
    assert list(table["text_pt-BR"]) == PT and all(0.9 < each <= 1 for each in table["pair_confidence_pt_BR"])


def test_another_threshold_pairs_nothing_again_and_keeps_the_flags(tmp_path, monkeypatch):
    files = {"talk.en.vtt": EN, "talk.pt.vtt": [*PT[:2], "Sove."], "talk.de.vtt": []}
    work = run(tmp_path, files, "pt,de", segment={"min_pair_confidence": 1})
    assert Corpus(work)["train"][2].columns["pair_confidence_pt"] is None
    monkeypatch.delattr(tracks, "pair_sentences")
    assert "segment" not in worked_on(said_here(work, segment={"min_pair_confidence": 0}))
    assert Corpus(work)["train"][2].translations == {"pt": "Sove."}
    assert reasons(work) == {"talk": "unusable_translation"}


def test_without_the_hub_safe_pairs_are_kept_until_the_model_comes(tmp_path, capsys, offline):
    work = run(tmp_path, {"talk.en.vtt": EN, "talk.pt.vtt": PT}, "pt")
    assert "only the safest pairs are kept" in capsys.readouterr().err
    assert [each.translations["pt"] for each in Corpus(work)["train"]] == PT
    assert worked_on(said_here(work)) == {}
    offline.undo()
    said = said_here(work)
    assert "paired again" in said and "safest" not in said and worked_on(said)["segment"] == 1


@pytest.mark.parametrize(
    ("other", "reason"),
    [("vN8dKtrrCZ7U", "unconfirmed_translation"), ("vSGC8UAz12Q4", "unusable_translation")],
)
def test_without_the_model_a_doubtful_track_is_not_called_another_videos(shared, tmp_path, other, reason):
    (tmp_path / "videos").mkdir()
    shutil.copy(shared / "data/lessons/vN8dKtrrCZ7U.en.vtt", tmp_path / "videos/talk.en.vtt")
    shutil.copy(shared / f"data/lessons/{other}.zh-CN.vtt", tmp_path / "videos/talk.zh.vtt")
    assert reasons(run(tmp_path, {}, "zh", segment={"pairing_model": "none"})) == {"talk": reason}


def test_the_models_pairs_are_not_replaced_when_it_goes(tmp_path, request):
    work = run(tmp_path, {"talk.en.vtt": EN, "talk.pt.vtt": PT}, "pt")
    request.getfixturevalue("offline")
    assert worked_on(said_here(work)) == {}
    with pytest.raises(How2Error, match="--pairing-model none"):
        run(tmp_path, {"more.en.vtt": EN, "more.pt.vtt": PT}, "pt")
    assert worked_on(said_here(work, segment={"pairing_model": "none"}))["segment"] == 2


@pytest.mark.parametrize("codes", ["none", "sw"])
def test_the_model_is_not_asked_for_without_a_track_in_its_languages(tmp_path, capsys, offline, codes):
    swahili = [
        "Leo tutatengeneza mkate kidogo.",
        "Changanya unga na maji katika bakuli.",
        "Kanda unga vizuri.",
    ]
    work = run(tmp_path, {"talk.en.vtt": EN, "talk.sw.vtt": swahili}, codes)
    assert "model" not in capsys.readouterr().err.replace(str(tmp_path), "")
    assert [each.translations.get("sw") for each in Corpus(work)["train"]] == (
        swahili if codes == "sw" else [None] * 3
    )


@pytest.mark.slow
def test_a_containers_tracks(tmp_path):
    streams = [("eng", Disposition.default), ("ger", Disposition.default)]
    media = with_tracks(Film(".mkv"), tmp_path, "srt", streams)
    how2("fetch", media, "--translations", "all", "-w", tmp_path / "work")
    [video] = rows(tmp_path / "work", "videos")
    assert list(video["translations"]) == ["de"]
    assert (tmp_path / "work" / video["translations"]["de"]).read_text() == extract_subtitles(
        media, probe(media).subtitle_tracks[1].index
    )


@pytest.mark.slow
def test_a_sites_tracks_are_downloaded_but_never_its_machine_translations(site, tmp_path):
    def offered(**texts):
        return {
            tag: [{"url": site.serve(f"/text/{tag}", vtt(*each).encode()), "ext": "vtt"}]
            for tag, each in texts.items()
        }

    url, work = site.video("talk", channel_id="UC1"), tmp_path / "work"
    page = json.loads(site.pages["/watch/talk"])
    site.serve(
        "/watch/talk", page | {"subtitles": offered(en=EN, pt=PT), "automatic_captions": offered(de=DE)}
    )
    site.how2("fetch", url, "--auto-subs", "-w", work)
    site.how2("fetch", "--translations", "de,pt-BR", "-w", work)
    how2("segment", "-w", work)
    assert [row["translations"] for row in rows(work, "sentences")] == [{"pt-BR": text} for text in PT]
    assert rows(work, "videos")[0]["channel"] == "UC1"
    asked = len(site.log)
    site.how2("fetch", "--translations", "all", "-w", work)
    assert len(site.log) == asked and not site.requests("/text/de") and len(site.requests("/media/")) == 1
