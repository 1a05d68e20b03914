"""Which files belong to a video, and what it is called."""

import random
import string

import pytest

from how2 import Corpus
from how2.processing.sources.folders import gather
from how2.processing.sources.names import video_name
from how2.processing.sources.online.choices import choose_subtitles
from how2.processing.text.subtitles import read_subtitles
from tests.commands import how2, reasons, rows
from tests.videos import NAMES, copy_sample, vtt

ZOOM = "/a/GMT20260101-100000_Recording"


@pytest.mark.parametrize(
    "label",
    [
        *("Beginner", "Masterclass", "Part_One", "Lesson-01", "Chapter12", "BluRay", "1080p60", "2024-01-31"),
        *("20240131", "S01E02", "1920x1080", "INSTRUCTION", "OfficialMix", "explanation", "Week_3_HD"),
    ],
)
def test_a_word_in_brackets_is_no_id(label):
    assert video_name(f"Lesson 1 [{label}]") == f"Lesson 1 [{label}]"


def test_a_sites_id_in_brackets_is_one():
    for name in ("jNQXAC9IVRw", "dQw4w9WgXcQ", "-6MbPBlSJDo", "76979871", "x7tgad0", "BV1xx411c7mD"):
        assert video_name(f"Title [{name}]") == name
    letters = random.Random(0)
    names = [
        "".join(letters.choices(string.ascii_letters + string.digits + "-_", k=11)) for _ in range(5_000)
    ]
    assert sum(video_name(f"Title [{name}]") == name for name in names) > 0.99 * len(names)


@pytest.mark.parametrize("media", ["_640x360.mp4", "_gallery_1280x720.mp4", ".m4a"])
@pytest.mark.parametrize("text", [".transcript.vtt", ".cc.vtt"])
def test_zooms_files_are_paired(media, text):
    [video] = gather([ZOOM + media, ZOOM + text, f"{ZOOM}newChat.txt"], "en").values()
    assert (video.media, video.subtitles, video.transcripts) == ([ZOOM + media], [ZOOM + text], [])


def test_a_text_file_is_a_transcript_only_for_media_without_subtitles():
    files = "a.mp4 a.lab a.en.txt a.fr.txt b.mp4 b.txt b.srt c.txt README.txt"
    videos = gather([f"/{name}" for name in files.split()], "en")
    assert [video.transcripts for video in videos.values()] == [["/a.en.txt", "/a.lab"], []]


@pytest.mark.parametrize(
    ("language", "keys", "chosen"),
    [
        ("he", "en iw", "iw"),
        ("iw", "he", "he"),
        ("yue", "en yue", "yue"),
        ("pt-BR", "pt pt-BR", "pt-BR"),
        ("pt-BR", "es pt", "pt"),
    ],
)
def test_a_language_is_found_under_any_of_its_codes(language, keys, chosen):
    tracks = {key: [{"url": key, "ext": "vtt"}] for key in keys.split()}
    assert choose_subtitles({"subtitles": tracks}, language, automatic=False)["url"] == chosen
    [video] = gather(["/a.mp4", f"/a.{chosen}.vtt"], language).values()
    assert video.subtitles == [f"/a.{chosen}.vtt"]


@pytest.mark.parametrize(
    ("language", "encoding", "text"),
    [
        ("ru", "cp1251", "Привет, как дела?"),
        ("pl", "cp1250", "Proszę usiąść."),
        ("ja", "cp932", "今日は料理をします。"),
        ("zh-TW", "big5", "今天我們來做飯。"),
        ("es", "cp1252", "¿Qué año?"),
    ],
)
def test_subtitles_in_their_languages_code_page(tmp_path, language, encoding, text):
    (tmp_path / "a.vtt").write_bytes(vtt(text).encode(encoding))
    assert read_subtitles(tmp_path / "a.vtt", language).cues[0].text == text


@pytest.mark.slow
def test_a_transcript_gives_the_corpus_that_subtitles_give(sample_workdir, tmp_path):
    source, work = copy_sample(tmp_path / "videos", NAMES[:2]), tmp_path / "work"
    expected = [row for row in rows(sample_workdir, "alignments") if row["video_id"] == NAMES[0]]
    subtitles = {path: path.read_text() for path in source.glob("*.vtt")}
    for path in subtitles:
        path.unlink()
    (source / f"{NAMES[0]}.txt").write_text(" ".join(row["text"] for row in expected))
    (source / f"{NAMES[1]}.txt").write_text("https://example.test/a\nhttps://example.test/b\n")
    how2("run", source, "--no-video", "--no-visual", "-w", work)
    assert reasons(work) == {NAMES[1]: "no_subtitles"}
    assert {row["origin"] for row in rows(work, "sentences")} == {"transcript"}
    for example, row in zip(Corpus(work)["train"], expected, strict=True):
        assert example.text == row["text"] and example.start == pytest.approx(row["start"], abs=0.03)
    for path, text in subtitles.items():
        path.write_text(text)
    how2("run", "-w", work)
    assert {row["origin"] for row in rows(work, "sentences")} == {None}
