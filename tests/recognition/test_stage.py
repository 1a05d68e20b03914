"""`--transcribe` from the command line to the dataset, the API and the exports."""

import gzip
import json
import shutil
import tarfile

import av
import jiwer
import pyarrow.parquet
import pytest
from praatio import textgrid

from how2 import Corpus
from how2.processing.text.normalise import normalise
from how2.records import to_seconds
from how2.tools.export.exporter import export_corpus
from how2.tools.export.format import ExportRequest
from how2.workdir.folder import Workdir
from tests.commands import how2, kill_when, reasons, rows
from tests.recognition.sounds import FIRST, SECOND, THIRD, music, recording, silence, speech
from tests.runner.test_cluster import cluster  # noqa: F401
from tests.runs import run_here, said_here, worked_on
from tests.sources.test_how2_300h import assert_official, offline, verified
from tests.videos import NAMES, copy_sample, vtt, write_times

pytestmark = pytest.mark.slow


def is_close(text, *said):
    return (
        jiwer.wer(
            normalise(" ".join(each[0] for each in said), language="en"), normalise(text, language="en")
        )
        < 0.15
    )


def of(work, manifest, video_id):
    return [row for row in rows(work, manifest) if row["video_id"] == video_id]


@pytest.fixture(scope="module")
def runs(tiny, tmp_path_factory):
    """A work folder after a run without the flag and one with it, what each said, and the first's clips."""
    work = tmp_path_factory.mktemp("transcribed")
    (sources := work / "sources").mkdir()
    recording(sources, speech(THIRD), name="subtitled").with_suffix(".vtt").write_text(vtt(THIRD[0]))
    recording(sources, music(3), speech(FIRST, SECOND), name="bare")
    recording(sources, music(5), name="music")
    without = how2("run", sources, "-j", 1, "-w", work).stderr
    clips = write_times(work / "clips/subtitled")
    return work, without, how2("run", "--transcribe", "--asr-model", tiny, "-j", 1, "-w", work).stderr, clips


@pytest.fixture
def work(runs, tmp_path):
    return shutil.copytree(runs[0], tmp_path / "work")


def test_without_the_flag_the_summary_names_it(runs):
    summary = runs[1].rpartition("The dataset is in")[2]
    assert "no_subtitles: 2 videos (bare, music)" in summary and "`--transcribe`" in summary


def test_only_videos_without_text_are_transcribed_and_the_rest_are_left_alone(runs):
    work, _, _, clips = runs
    assert of(work, "transcriptions", "subtitled") == [] and write_times(work / "clips/subtitled") == clips
    assert [(row["origin"], row["confidence"]) for row in of(work, "sentences", "subtitled")] == [
        (None, None)
    ]
    first, second = of(work, "sentences", "bare")
    assert is_close(first["text"], FIRST) and is_close(second["text"], SECOND)
    assert all(row["origin"] == "machine" and 0.7 < row["confidence"] < 1 for row in (first, second))
    assert of(work, "alignments", "bare")[0]["words"][0]["start"] == pytest.approx(3.2, abs=0.15)
    assert [(row["video_id"], row["stage"], row["reason"]) for row in rows(work, "failures")] == [
        ("music", "transcribe", "no_speech")
    ]
    assert "Nothing to do" in how2("run", "-w", work).stderr


@pytest.mark.parametrize("own_text", [False, True])
def test_machine_text_goes_into_a_recipe_only_on_request(runs, tmp_path, own_text):
    export_corpus("recipe", ExportRequest(Workdir(runs[0]), tmp_path / "recipe", own_text))
    run_here(
        tmp_path / "work", fetch={"recipe": str(tmp_path / "recipe"), "copies": [str(runs[0] / "sources")]}
    )
    rebuilt, original = (
        [row["text"] for row in of(each, "sentences", "bare")] for each in (tmp_path / "work", runs[0])
    )
    assert rebuilt == (original if own_text else [None, None])
    files = [each / "dataset/data/train" for each in (tmp_path / "work", runs[0])]
    for name in ("text.id.en", "utt2origin") if own_text else ():
        assert (files[0] / name).read_text() == (files[1] / name).read_text()


@pytest.mark.parametrize("tags", [("ger", "eng"), ("und", "und")])
def test_a_recipes_segments_are_transcribed_from_the_track_that_it_names(tiny, tmp_path, tags):
    (sources := tmp_path / "sources").mkdir()
    with av.open(str(sources / "talk.mkv"), "w") as container:
        packets = []
        for language, samples in zip(tags, [music(4), speech(FIRST)], strict=True):
            stream = container.add_stream("flac", 16_000, layout="mono")
            stream.metadata["language"] = language
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            packets += stream.encode(frame) + stream.encode(None)
        container.mux(packets)
    transcribe = {"enabled": True, "model": str(tiny)}
    run_here(tmp_path / "first", fetch={"sources": [str(sources)]}, transcribe=transcribe)
    export_corpus("recipe", ExportRequest(Workdir(tmp_path / "first"), tmp_path / "recipe", False))
    fetch = {"recipe": str(tmp_path / "recipe"), "copies": [str(sources)]}
    run_here(tmp_path / "work", fetch=fetch, transcribe=transcribe)
    [sentence] = of(tmp_path / "work", "sentences", "talk")
    assert is_close(sentence["text"] or "", FIRST)


def test_a_region_for_the_language_repeats_no_work_on_the_sound(tiny, tmp_path):
    recording(sources := copy_sample(tmp_path / "sources", NAMES[:1]), speech(FIRST), name="bare")
    work, transcribe = tmp_path / "work", {"enabled": True, "model": str(tiny)}
    before = run_here(work, fetch={"sources": [str(sources)]}, transcribe=transcribe)
    assert worked_on(said_here(work, language="en-US")).keys() == {"fetch", "segment", "text"}
    assert run_here(work) == before


def test_the_dataset_and_the_api_give_the_origin(runs):
    train = Corpus(runs[0])["train"]
    expected = {"bare_0": "machine", "bare_1": "machine", "subtitled_0": "subtitles"}
    assert {each.id: each.origin for each in train} == expected
    assert train.table().set_index("id")["origin"].to_dict() == expected
    assert train["bare_0"].confidence > 0.7 and train["subtitled_0"].confidence is None
    lines = (runs[0] / "dataset/data/train/utt2origin").read_text().splitlines()
    assert dict(map(str.split, lines)) == expected


def in_tar(folder):
    with tarfile.open(folder / "train-00000.tar") as shard:
        return [json.load(shard.extractfile(each))["origin"] for each in shard if each.name.endswith("json")]


def in_textgrids(folder):
    bare, subtitled = (textgrid.openTextgrid(path, False) for path in sorted(folder.glob("train/*")))
    return [each.label for each in bare.getTier("origin")] + ["subtitles"] * (
        "origin" not in subtitled.tierNames
    )


ORIGINS = {
    "huggingface": lambda folder: pyarrow.parquet.read_table(folder / "data")["origin"].to_pylist(),
    "webdataset": in_tar,
    "lhotse": lambda folder: [
        json.loads(line)["custom"]["origin"]
        for line in gzip.decompress((folder / "supervisions_train.jsonl.gz").read_bytes()).splitlines()
    ],
    "nemo": lambda folder: [
        json.loads(line)["origin"] for line in (folder / "train_manifest.json").read_bytes().splitlines()
    ],
    "textgrid": in_textgrids,
    "ctm": lambda folder: (folder / "train.origin").read_text().split()[4::5],
}


@pytest.mark.parametrize("name", ORIGINS)
def test_every_export_and_its_card_give_the_origin(runs, tiny, tmp_path, name):
    export_corpus(name, ExportRequest(Workdir(runs[0]), tmp_path))
    assert ORIGINS[name](tmp_path) == ["machine", "machine", "subtitles"]
    card = (tmp_path / "README.md").read_text("utf-8")
    assert "| … with origin `machine` | 2 |" in card and "| … with origin `subtitles` | 1 |" in card
    assert "not by a person" in card and tiny.name in card and str(tiny.parent) not in card


def test_subtitles_that_turn_up_replace_machine_text(work):
    (work / "sources/bare.vtt").write_text(vtt("[music]", FIRST[0], SECOND[0]))
    how2("run", "-j", 1, "-w", work)
    assert [(each.text, each.origin) for each in Corpus(work)["train"]] == [
        (each[0], "subtitles") for each in (FIRST, SECOND, THIRD)
    ]
    assert of(work, "transcriptions", "bare") == [] and not (work / "dataset/data/train/utt2origin").exists()


def test_limits_and_thresholds_change_without_whisper(work):
    confidences = [row["confidence"] for row in of(work, "sentences", "bare")]
    said = how2("align", "--min-confidence", sum(confidences) / 2, "-w", work).stderr
    assert "judged anew" in said and " done" not in said
    assert [row["reason"] for row in of(work, "alignments", "bare")] == [
        None if each == max(confidences) else "doubtful_text" for each in confidences
    ]
    how2("align", "--min-confidence", 1, "-w", work)
    assert reasons(work)["bare"] == "doubtful_text" and of(work, "alignments", "subtitled")[0]["keep"]
    how2("segment", "--max-words", 7, "-j", 1, "-w", work)
    assert len(of(work, "sentences", "bare")) == 4
    assert "nothing to do" in how2("transcribe", "-w", work).stderr


def test_the_aligner_drops_an_invented_sentence_however_sure_whisper_is(work):
    (bare,) = of(work, "transcriptions", "bare")
    words = enumerate(["Thanks", "for", "watching."])
    bare["passages"].insert(0, [[f" {word}", 1 + n / 2, 1.5 + n / 2, [1.0]] for n, word in words])
    (work / "manifests/transcriptions.jsonl").write_text(json.dumps(bare))
    for command in ("segment", "align"):
        how2(command, "-j", 1, "-w", work)
    assert [row["keep"] for row in of(work, "alignments", "bare")] == [False, True, True]


def test_a_corrected_sentence_is_kept_whatever_whispers_confidence_was(work):
    (work / "right.tsv").write_text("id\ttext\nbare_0\tToday I am going to show you how to boil an egg.\n")
    how2("segment", "--corrections", work / "right.tsv", "-j", 1, "-w", work)
    how2("align", "--min-confidence", 1, "-j", 1, "-w", work)
    assert [row["keep"] for row in of(work, "alignments", "bare")] == [True, False]


def test_a_run_goes_on_though_the_only_video_without_text_has_no_speech(work):
    (work / "sources/bare.wav").unlink()
    how2("run", "-j", 1, "-w", work)
    assert [each.id for each in Corpus(work)["train"]] == ["subtitled_0"]
    assert "Every video" in how2("transcribe", "--retry-failed", "-j", 1, "-w", work, status=1).stderr


def test_a_wrong_model_name_is_refused_and_not_remembered(work):
    settings = (work / "settings.yaml").read_bytes()
    assert "a size (tiny" in how2("run", "--asr-model", "smal", "-w", work, status=1).stderr
    assert (work / "settings.yaml").read_bytes() == settings


def test_a_killed_run_is_finished_on_dask(cluster, tiny, tmp_path):  # noqa: F811
    (sources := tmp_path / "sources").mkdir()
    said, work = {"a": FIRST, "b": SECOND, "c": THIRD}, tmp_path / "work"
    for name, each in said.items():
        recording(sources, speech(each), name=name)
    how2("fetch", sources, "-j", 1, "-w", work)
    assert "turned off" in how2("transcribe", "-w", work).stderr
    journal, arguments = work / "state/transcribe.journal", ["--transcribe", "--asr-model", tiny, "-w", work]
    assert kill_when(lambda: journal.exists() and journal.stat().st_size, "transcribe", "-j", 1, *arguments)
    assert "2 videos done" in how2("transcribe", "--scheduler", cluster[0], "-w", work).stderr
    texts = {
        row["video_id"]: "".join(word[0] for word in row["passages"][0])
        for row in rows(work, "transcriptions")
    }
    assert all(is_close(texts[name], each) for name, each in said.items())


def test_machine_text_stays_out_of_val_and_test(tiny, tmp_path):
    sources = copy_sample(tmp_path / "sources", NAMES[1:3])
    for number, said in enumerate((FIRST, SECOND, THIRD)):
        recording(sources, speech(said), name=f"bare{number}")
    work = tmp_path / "work"
    how2("fetch", sources, "-j", 1, "-w", work)
    for command in (
        ["transcribe", "--transcribe", "--asr-model", tiny],
        ["segment"],
        ["align"],
        ["assemble"],
    ):
        how2(*command, "-j", 1, "-w", work)
    origins = {name: {each.origin for each in split} for name, split in Corpus(work).items()}
    assert origins == {"train": {"machine"}, "val": {"subtitles"}, "test": {"subtitles"}}


def test_downloads_take_videos_without_subtitles_only_under_the_flag(site, tmp_path):
    work = tmp_path / "work"
    site.how2("fetch", site.video("made"), site.video("bare", subtitles=None), "-j", 1, "-w", work)
    assert reasons(work) == {"bare": "no_subtitles"} and not site.requests("/media/bare")
    site.how2("fetch", "--transcribe", "-j", 1, "-w", work)
    bare = rows(work, "videos")[0]
    assert reasons(work) == {} and (work / bare["media"]).is_file() and bare["subtitles"] is None
    asked = len(site.log)
    site.how2("fetch", "--force", "-j", 1, "-w", work)
    assert len(site.log) == asked and len(site.requests("/watch/made")) == 1

    site.video("bare")
    site.how2("fetch", "--force", "--retry-failed", "-j", 1, "-w", work)
    assert rows(work, "videos")[0]["subtitles"] and len(site.requests("/media/bare")) == 1


def test_official_segments_get_machine_text_apart_from_the_official_files(shared, tiny, tmp_path):
    release, copy, work = shared / "data/how2-release", tmp_path / "copy", tmp_path / "work"
    segments = [line.split() for line in (release / "reproduce/300h/data/val/segments").open()]
    video = segments[0][1]
    own = sorted((float(start), float(end), name) for name, each, start, end in segments if each == video)
    # A copy lacks the English of two segments, and the video has speech in the first of them alone.
    (start, _, spoken), (_, end, silent) = [each for each in own if each[1] - each[0] > 4][:2]
    shutil.copytree(shared / "data/how2-copy/data", copy / "data", ignore=shutil.ignore_patterns("text.en"))
    english = copy / "data/val/text.id.en"
    whole = english.read_bytes()
    lacking = tuple(f"{name} ".encode() for name in (spoken, silent))
    english.write_bytes(b"".join(line for line in whole.splitlines(True) if not line.startswith(lacking)))
    audio = speech(FIRST)
    recording(copy, silence(start), audio, silence(end - start - to_seconds(len(audio))), name=video)

    how2("run", *offline(release, copy), "-j", 1, "-w", work)
    val = work / "dataset/data/val"
    before = {path.name: path.read_bytes() for path in val.iterdir()}
    how2("run", "--transcribe", "--asr-model", tiny, "-j", 1, "-w", work)
    after = {path.name: path.read_bytes() for path in val.iterdir()}
    name, text = after.pop("text.id.machine.en").decode().split(" ", 1)
    assert after == before and name == spoken and is_close(text, FIRST)
    assert Corpus(work)["val"][spoken].origin == "machine" and Corpus(work)["val"][silent].origin is None
    findings, states = verified(work)
    held = findings["splits"]["val"]["held"]
    assert (held["english"]["sentences"], held["machine_english"]["sentences"]) == (2020, 1)
    assert (states["text.id.en"], states["text.id.pt"], states["segments"]) == ("partial", "match", "match")

    english.write_bytes(whole)
    how2("run", "-j", 1, "-w", work)
    assert_official(work, release, ["text.id.en"])
    assert not (val / "text.id.machine.en").exists()
