"""A rebuilt corpus has only the sound and the splits that its recipe was published with."""

import json
import shutil

import numpy as np
import pysubs2
import pytest
from scipy.io import wavfile
from scipy.signal import resample_poly

from how2 import Corpus, How2Error
from how2.processing.media.audio import read_audio
from how2.processing.sources.rebuilding.envelopes import Envelope, encode_envelope, measure_levels
from how2.tools.verify.findings import as_text
from how2.workdir.folder import Workdir
from tests.commands import how2, reasons, rows
from tests.export.exports import export
from tests.recipes.conftest import verify
from tests.runs import run_here
from tests.videos import SAMPLE, vtt, write_times

RATE = 16_000


def edit_entries(recipe, edit):
    entries = [json.loads(line) for line in (recipe / "entries.jsonl").read_text().splitlines()]
    edit({entry["id"]: entry for entry in entries})
    (recipe / "entries.jsonl").write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))


@pytest.fixture(params=["with envelopes", "without"])
def recipe(request, published, tmp_path):
    """The recipe as it is written today, and with only the fields that version 1 began with."""
    folder = shutil.copytree(published.whole, tmp_path / "recipe")
    if request.param == "without":
        edit_entries(
            folder, lambda videos: [each.pop("envelope") for v in videos.values() for each in v["sentences"]]
        )
        header = json.loads((folder / "recipe.json").read_text())
        del header["entries"]
        (folder / "recipe.json").write_text(json.dumps(header))
    return folder


def replaced_end(samples, sentences):
    start = round(sentences[4].start * RATE)
    samples[start:] = read_audio(SAMPLE / "tune-a-guitar.mp4")[RATE:][: len(samples) - start]
    return samples


def muted_word(samples, sentences):
    word = sentences[2].words[-1]
    samples[round(word.start * RATE) : round(word.end * RATE)] = 0
    return samples


def cut_words(samples, sentences):
    words = sentences[5].words
    return np.delete(samples, slice(round(words[-4].start * RATE), round(words[-2].start * RATE)))


def short_cut_in_a_pause(samples, sentences):
    return np.delete(samples, slice(round(sentences[3].end * RATE), round((sentences[3].end + 0.1) * RATE)))


def quiet_telephone(samples, sentences):
    return (resample_poly(resample_poly(samples, 1, 2), 2, 1) / 4).astype(np.int16)


@pytest.mark.parametrize(
    ("alter", "absent"),
    [
        (replaced_end, [4, 5]),
        (muted_word, [2]),
        (cut_words, [5]),
        (short_cut_in_a_pause, [4, 5]),
        (quiet_telephone, []),
    ],
)
def test_only_sentences_with_the_recipes_sound_get_a_clip_and_a_score(
    published, copy, rebuild, recipe, alter, absent
):
    samples = alter(read_audio(copy / "egg.mp4"), list(Corpus(published.work)["train"]))
    (copy / "egg.mp4").unlink()
    wavfile.write(copy / "egg.wav", RATE, np.pad(samples, (0, 2 * RATE)))
    work, absent = rebuild(copy, recipe), [f"egg_{number}" for number in absent]
    clips = {row["id"] for row in rows(work, "clips")}
    assert [each.id for each in Corpus(work)["train"] if each.id not in clips] == absent
    assert [each.id for each in Corpus(work)["train"] if each.score is None] == absent
    findings = verify(work)
    assert findings.absent.get("egg", []) == absent and all(name in as_text(findings) for name in absent)
    assert findings.splits["train"].held["audio"].sentences == 6 - len(absent)
    assert reasons(work) == ({"egg": "sentences_cut_out"} if absent else {})


def test_a_whole_copy_takes_the_place_of_an_altered_one(published, copy, rebuild):
    samples = read_audio(copy / "egg.mp4")
    (copy / "egg.mp4").unlink()
    wavfile.write(copy / "egg.wav", RATE, muted_word(samples.copy(), list(Corpus(published.work)["train"])))
    assert verify(rebuild(copy)).absent == {"egg": ["egg_2"]}
    (copy / "later").mkdir()
    wavfile.write(copy / "later/egg.wav", RATE, samples)
    assert verify(rebuild(copy)).absent == {}


@pytest.mark.parametrize(("gain", "is_whole"), [(1, True), (0.5, True), (0, False)])
def test_a_faint_word_may_be_quieter_in_a_copy_but_not_muted(published, copy, gain, is_whole):
    sentence = next(iter(Corpus(published.work)["train"]))
    samples, word = read_audio(copy / "egg.mp4").astype(float), sentence.words[-1]
    faint = slice(round(word.start * RATE), round(sentence.end * RATE))
    samples[faint] *= 10 ** (-28 / 20)
    spelling = encode_envelope(measure_levels([samples]), sentence.start, sentence.end)
    samples[faint] *= gain
    assert Envelope(spelling, sentence.start).compare(measure_levels([samples]), 0) == (True, is_whole)


def test_envelopes_prove_a_copy_without_any_text_and_without_the_aligner(copy, rebuild, monkeypatch):
    monkeypatch.setattr("how2.processing.audio_matching.copies._load_aligner", None)
    wavfile.write(copy / "unnamed.wav", RATE, np.pad(read_audio(copy / "egg.mp4"), (RATE, 0)))
    for path in copy.glob("egg.*"):
        path.unlink()
    work = rebuild(copy)
    assert (
        rows(work, "videos")[0]["time_shift"] == 1 and verify(work).splits["train"].held["audio"].share == 1
    )


def test_a_video_that_was_moved_to_another_split_fails_verification(published, copy, rebuild, recipe):
    edit_entries(recipe, lambda videos: videos["wall"].update(split="train"))
    work = rebuild(copy, recipe)
    printed = how2("verify", "-w", work, status=1).stdout
    assert "data/test/id" in printed and "altered" in printed
    assert verify(rebuild(copy, published.whole)).ok and len(Corpus(work)["test"]) == 5


@pytest.mark.parametrize(
    ("edit", "ok"),
    [
        (lambda video: video["sentences"][0].update(score=1), False),
        (lambda video: video["sentences"].pop(), False),
        (lambda video: video.update(url="https://example.org/mended.mp4"), True),
    ],
)
def test_any_change_but_a_mended_link_fails_verification_even_of_a_part(published, tmp_path, edit, ok):
    recipe, work = shutil.copytree(published.whole, tmp_path / "recipe"), tmp_path / "work"
    edit_entries(recipe, lambda videos: edit(videos["wall"]))
    run_here(
        work,
        fetch={
            "recipe": str(recipe),
            "copies": [str(published.videos)],
            "splits": ["train"],
            "offline": True,
        },
    )
    assert verify(work).ok == ok


def test_a_second_recipe_is_refused_and_the_first_may_move(published, copy, rebuild, tmp_path):
    work = rebuild(copy)
    run_here(work, speech={"compress": True})
    before = write_times(work / "features")
    (texts := tmp_path / "texts").mkdir()
    (texts / "egg.vtt").write_text(vtt("Another corpus."))
    run_here(tmp_path / "other", fetch={"sources": [str(texts)]})
    export("recipe", Workdir(tmp_path / "other"))
    with pytest.raises(How2Error, match="different recipe"):
        rebuild(copy, tmp_path / "other/exports/recipe")
    assert len(run_here(work)) == 11
    rebuild(copy, shutil.copytree(published.whole, tmp_path / "moved"))
    assert write_times(work / "features") == before and verify(work).ok


def test_translations_count_against_those_that_the_recipe_has_and_a_loss_is_flagged(copy, rebuild):
    (copy / "egg.de.vtt").write_text(
        (copy / "egg.de.vtt").read_text("utf-8").replace("Topf", "Kessel"), "utf-8"
    )
    work = rebuild(copy)
    splits = verify(work).splits
    held = splits["train"].held["text_de"]
    assert (
        held.share == held.sentences / (held.sentences + 1) and splits["test"].held["text_de"].share is None
    )
    assert reasons(work) == {"egg": "no_translation"}


def test_subtitles_converted_to_subrip_keep_real_japanese_and_chinese_translations(shared, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    (converted := tmp_path / "converted").mkdir()
    for name in ("vZeGnkrKZWBQ.en", "vZeGnkrKZWBQ.ja-JP", "vZeGnkrKZWBQ.zh-CN"):
        path = shutil.copy(shared / f"data/lessons/{name}.vtt", videos)
        pysubs2.load(path).save(converted / f"{name}.srt")
    first, second = tmp_path / "first", tmp_path / "second"
    run_here(first, fetch={"sources": [str(videos)], "translations": "all"})
    export("recipe", Workdir(first))
    run_here(second, fetch={"recipe": str(first / "exports/recipe"), "copies": [str(converted)]})
    ours, theirs = ([each.translations for each in Corpus(work)["train"]] for work in (second, first))
    assert ours == theirs and {"ja-JP", "zh-CN"} <= {code for each in ours for code in each}
    assert not reasons(second)
