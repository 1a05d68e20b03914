"""Publishing a corpus as a recipe, and rebuilding it from whatever copies there are."""

import json
import re
import shutil

import av
import numpy as np
import pytest
from av.stream import Disposition
from scipy.io import wavfile
from scipy.signal import correlate

from how2 import Corpus
from how2.common.files import write_bytes
from how2.processing.alignment.aligners import load_aligner
from how2.processing.media.audio import read_audio
from how2.records import Translation
from how2.tools.verify.findings import as_text
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode
from tests.commands import how2, reasons, rows
from tests.dataset.kaldi import check_data_folder, table
from tests.export.exports import export
from tests.media.test_tracks import add_track
from tests.recipes.conftest import CORRECTED, verify
from tests.runs import run_here
from tests.videos import SAMPLE, contents, copy_sample, vtt

RATE = 16_000


def examples(work):
    """All that a recipe passes on. Phones and spoken forms would give its text away, so it has none."""

    def described(each):
        words = [(word.text, word.start, word.end) for word in each.words]
        about = each.speaker, each.origin, each.translations, each.translation_origins
        return [each.id, each.text, each.start, each.end, each.score, words, *about]

    return {name: list(map(described, split)) for name, split in Corpus(work).items()}


def states(work):
    return {check.file.removeprefix("data/"): check.state for check in verify(work).checksums}


def test_a_recipe_holds_no_text_and_no_path_and_says_what_that_costs(published):
    assert "lack the text of 1 corrected sentence. --own-text" in published.said
    for folder in (published.recipe, published.whole):
        held = " ".join(path.read_text("utf-8") for path in folder.iterdir()).lower()
        words = [
            "spoon",
            "shell",
            "roller",
            "topf",
            "rosalind",
            "zucchini",
            str(published.work.parent).lower(),
        ]
        assert [word for word in words if word in held] == []


def test_renamed_files_give_the_same_dataset_without_segmenting_or_aligning(
    published, copy, rebuild, monkeypatch
):
    (copy / "deep").mkdir()
    for path in list(copy.glob("*.*")):
        path.rename(copy / "deep" / path.name.replace("egg", "1").replace("wall", "2"))
    for name in (
        "stages.align.label_sentences",
        "stages.segment.split_sentences",
        "processing.audio_matching.copies._load_aligner",
    ):
        monkeypatch.setattr(f"how2.{name}", None)
    work = rebuild(copy)
    assert examples(work) == examples(published.work) and not reasons(work)
    assert examples(work)["train"][0][6] == "Rosalind" and examples(work)["train"][0][8]
    assert contents(work / "clips") == contents(published.work / "clips")
    assert contents(work, skip=[each.name for each in work.iterdir() if each.name != "dataset"]) == contents(
        published.work, skip=[each.name for each in published.work.iterdir() if each.name != "dataset"]
    )
    assert set(states(work).values()) == {"match"} and (work / "account/missing/text.txt").read_text() == ""


def test_what_was_left_out_or_is_lost_is_accounted_for(published, copy, rebuild):
    (copy / "wall.mp4").unlink()
    work = rebuild(copy, published.recipe)
    assert [each.text for each in Corpus(work)["train"]][3] is None
    assert Corpus(published.work)["train"][3].text == CORRECTED
    assert reasons(work) == {"egg": "no_text", "wall": "no_media"}
    findings = verify(work)
    held = {
        split: {name: each.sentences for name, each in own.held.items()}
        for split, own in findings.splits.items()
    }
    assert (held["train"]["text"], held["train"]["audio"], held["test"]["audio"]) == (5, 6, 0)
    assert findings.ok and "recipe" in as_text(findings)
    assert (
        states(work).items()
        >= {"train/text.en": "partial", "train/text.de": "match", "test/text.en": "match"}.items()
    )
    assert re.search(r'"wall","test","audio.*no_media', (work / "account/missing.csv").read_text())
    for split in ("train", "test"):
        check_data_folder(work / "dataset/kaldi" / split)


def test_edited_subtitles_give_only_the_sentences_that_are_unchanged(published, copy, rebuild):
    text = (copy / "egg.en.vtt").read_text().replace("Kind: captions", "").replace("small pot", "big pan")
    (copy / "egg.en.vtt").write_text(text, "utf-16", newline="\r\n")
    texts, original = (
        [each.text for each in Corpus(work)["train"]] for work in (rebuild(copy), published.work)
    )
    assert [n for n, (ours, theirs) in enumerate(zip(texts, original, strict=True)) if ours != theirs] == [
        1,
        3,
    ]
    assert texts[1] is None


def lag(clip, original):
    """By how many samples a clip is later than the original's."""
    return int(correlate(clip, original).argmax()) - len(original) + 1


@pytest.mark.parametrize(
    ("name", "shift", "absent"), [("egg", 0, []), ("egg", 2.345, []), ("other", -4.9, ["egg_0"])]
)
def test_a_reencoded_copy_is_recognised_and_its_times_are_shifted(
    published, copy, rebuild, name, shift, absent
):
    samples, step = read_audio(copy / "egg.mp4") // 2, round(shift * RATE)
    (copy / "egg.mp4").unlink()
    wavfile.write(copy / f"{name}.wav", RATE, np.pad(samples, (max(step, 0), 0))[max(-step, 0) :])
    wavfile.write(
        copy / "another talk.wav", RATE, read_audio(SAMPLE / "tune-a-guitar.mp4")[: len(samples) + step]
    )
    work = rebuild(copy)
    video = rows(work, "videos")[0]
    assert video["media"].endswith(f"{name}.wav") and video["time_shift"] == pytest.approx(shift, abs=0.005)
    assert reasons(work) == ({"egg": "sentences_cut_out"} if absent else {})
    originals = Corpus(published.work)["train"]
    assert [each.id for each in Corpus(work)["train"] if each.start is None] == absent
    ours, theirs = Corpus(work)["train"][2], originals[2]
    assert abs(lag(ours.audio(), theirs.audio())) < 80
    assert ours.words[3].start - theirs.words[3].start == pytest.approx(shift, abs=0.005)
    # Kaldi gets the recipe's own segments, and sound that fits them.
    folder = work / "dataset" / ("kaldi" if absent else "data") / "train"
    check_data_folder(folder)
    start, end = (round(float(each) * RATE) for each in table(folder / "segments")["egg_2"].split()[1:])
    assert abs(lag(wavfile.read(table(folder / "wav.scp")["egg"])[1][start:end] / 2**15, theirs.audio())) < 80
    assert set(states(work).values()) == {"match"} and list(verify(work).shifts) == ["egg"] * bool(shift)


def test_sentences_after_a_cut_get_no_wrong_clip(published, copy, rebuild):
    samples, fifth = read_audio(copy / "egg.mp4"), Corpus(published.work)["train"][4]
    (copy / "egg.mp4").unlink()
    wavfile.write(copy / "egg.wav", RATE, np.insert(samples, round(fifth.start * RATE), np.zeros(3 * RATE)))
    assert [row["id"] for row in rows(rebuild(copy), "clips")][:5] == [
        "egg_0",
        "egg_1",
        "egg_2",
        "egg_3",
        "wall_0",
    ]


def test_another_video_under_the_right_name_is_not_taken(copy, rebuild):
    shutil.copy(SAMPLE / "tune-a-guitar.mp4", copy / "egg.mp4")
    work = rebuild(copy)
    assert reasons(work) == {"egg": "timeline_mismatch"} and rows(work, "videos")[0]["media"] is None


@pytest.mark.parametrize("own_text", [False, True])
def test_text_alone_and_post_edits_are_rebuilt_in_any_script(tmp_path, own_text):
    (videos := tmp_path / "videos").mkdir()
    (videos / "面包.zh.vtt").write_text(vtt("今天我们来做", "面包。把面粉和水", "放在碗里。"), "gb18030")
    first, second = tmp_path / "first", tmp_path / "second"
    labels = run_here(first, language="zh", fetch={"sources": [str(videos)]})
    edit = Translation(
        video_id="面包", source=labels[0], text="Today we bake.", kind="post-edit", author="w1"
    )
    write_bytes(first / "translations/en.jsonl", encode([edit]))
    assert "not up to date" in export("recipe", Workdir(first), status=1).stderr
    run_here(first)
    said = export("recipe", Workdir(first), *["--own-text"] * own_text).stderr
    assert (
        ("1 post-edit" in said)
        != own_text
        == ("bake" in (first / "exports/recipe/entries.jsonl").read_text("utf-8"))
    )
    assert (
        run_here(second, fetch={"recipe": str(first / "exports/recipe"), "copies": [str(videos)]}) == labels
    )
    assert Corpus(second)["train"][0].translation_origins == ({"en": "post-edit"} if own_text else {})
    assert verify(second).ok and (examples(second) == examples(first)) == own_text


def test_a_transcript_and_a_text_track_are_found_again(tmp_path):
    videos = copy_sample(tmp_path / "videos", {"egg": "boil-an-egg"})
    (videos / "egg.en.vtt").unlink()
    (videos / "egg.txt").write_text(
        "Today I'm going to show you how\nto boil an egg. Fill a small pot with water."
    )
    with (
        av.open(str(SAMPLE / "paint-a-wall.mp4")) as media,
        av.open(str(SAMPLE / "paint-a-wall.en.vtt")) as text,
        av.open(str(videos / "wall.mkv"), "w") as output,
    ):
        sound, packets = output.add_stream_from_template(media.streams.audio[0]), []
        for packet in (each for each in media.demux(audio=0) if each.size):
            packet.stream = sound
            packets.append(packet)
        lines = [each for each in text.demux() if each.size]
        packets += add_track(output, text.streams[0], lines, "eng", Disposition.default)
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    first, second = tmp_path / "first", tmp_path / "second"
    settings = {"cut": {"video": False}, "visual": {"enabled": False}}
    labels = run_here(first, fetch={"sources": [str(videos)]}, **settings)
    export("recipe", Workdir(first))
    assert (
        run_here(second, fetch={"recipe": str(first / "exports/recipe"), "copies": [str(videos)]}) == labels
    )
    assert examples(second) == examples(first) and Corpus(second)["train"]["egg_0"].origin == "transcript"
    assert rows(second, "videos")[1]["subtitles"].startswith("fetched/wall/embedded")


def test_a_rebuilt_corpus_is_not_published_again(copy, rebuild):
    assert "Pass that on" in export("recipe", Workdir(rebuild(copy)), status=1).stderr


@pytest.mark.slow
def test_videos_come_from_their_site_or_the_archive_and_no_secret_is_published(site, tmp_path):
    urls = [site.video("egg") + "?token=sesame", site.video("wall", "paint-a-wall")]
    first, second = tmp_path / "first", tmp_path / "second"
    site.how2("run", *urls, "--no-video", "--no-visual", "-w", first)
    recipe = how2("export", "recipe", "-w", first).stdout.strip()
    assert not any(b"sesame" in path.read_bytes() for path in (first / "exports/recipe").iterdir())
    site.refuse("wall", "This video has been removed by the uploader")
    site.video("wall", "paint-a-wall", subtitles=None, at="archive")
    (mirror := tmp_path / "mirror.yaml").write_text(f"fetch: {{archive_url: '{site.root}/archive/{{id}}'}}")
    site.how2("run", "--recipe", recipe, "-c", mirror, "--allow-private-urls", "-w", second)
    assert contents(second / "clips") == contents(first / "clips") and reasons(second) == {"wall": "no_text"}
    held = json.loads(how2("verify", "--json", "-w", second).stdout)["splits"]["train"]["held"]
    assert (held["audio"]["videos"], held["text"]["videos"]) == (2, 1)
    assert "Nothing to do" in site.how2("run", "-w", second).stderr


@pytest.mark.parametrize("refine_edges", [True, False])
def test_how2s_times_are_shifted_only_on_request_and_its_files_stay(
    published, tmp_path, monkeypatch, refine_edges
):
    name, spoken = "abcdefghijk", list(Corpus(published.work)["test"])
    (folder := tmp_path / "copy/cv05_utt").mkdir(parents=True)
    segments = "".join(
        f"{name}_{n} {name} {each.start:.2f} {each.end:.2f}\n" for n, each in enumerate(spoken)
    )
    (folder / "segments").write_text(segments)
    (folder / "text").write_text("".join(f"{name}_{n} {each.text}\n" for n, each in enumerate(spoken)))
    wavfile.write(
        folder.parent / f"{name}.wav", RATE, np.pad(read_audio(published.videos / "wall.mp4"), (4 * RATE, 0))
    )
    work = tmp_path / "work"
    if not refine_edges:
        # Without the edge network's file, any attempt to load it fails.
        monkeypatch.setattr("how2.processing.alignment.gmm.boundaries.WEIGHTS", tmp_path / "absent.npz")
        monkeypatch.setattr("how2.processing.audio_matching.copies._load_aligner", load_aligner)
    fetch = {"subset": "2000h", "copies": [str(folder.parent)], "offline": True}
    run_here(work, fetch=fetch, align={"refine_edges": refine_edges})
    assert reasons(work) == {name: "timeline_mismatch"}
    run_here(work, fetch={"shift_times": True})
    assert not reasons(work) and verify(work).shifts == {name: pytest.approx(4, abs=0.02)}
    assert abs(lag(Corpus(work)["val"][1].audio(), spoken[1].audio())) < 400
    assert (work / "dataset/data/val/segments").read_text() == segments
