import base64
import shutil

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from how2.processing.media.clips import Encoding, cut_clips
from how2.tools.report.playback import needs_wav
from how2.workdir.manifest import encode
from tests.corpora import WORD_SECONDS, Line, Talk, build_corpus
from tests.media.films import Film
from tests.report.pages import write_report

WORDS = ["Tie", "the", "rope", "around", "both", "posts."]
# The second sentence lies after 0.5 s of silence, the first sentence and another 0.5 s.
SECOND_START = 1 + len(WORDS) * WORD_SECONDS

# Gives a clip's length, and for each frame of 25 a second the pixels that spell its number.
SEEK_EACH_FRAME = """async (data) => {
  const video = Object.assign(document.createElement("video"), { src: `data:video/mp4;base64,${data}` });
  const after = (event) => new Promise((done) => video.addEventListener(event, done, { once: true }));
  await new Promise((done) => document.body.appendChild(video).requestVideoFrameCallback(done));
  const canvas = new OffscreenCanvas(128, 72).getContext("2d", { willReadFrequently: true }), rows = [];
  for (let frame = 0; frame < 103; frame++) {
    const shown = new Promise((done) => video.requestVideoFrameCallback(done));
    video.currentTime = (frame + 0.5) / 25;
    await Promise.all([after("seeked"), shown]);
    canvas.drawImage(video, 0, 0);
    rows.push([...Array(8).keys()].map((bit) => canvas.getImageData(16 * bit + 8, 54, 1, 1).data[0]));
  }
  return [video.duration, rows];
}"""


def knots(root, **options):
    lines = [Line(" ".join(WORDS), translations={"pt": "Amarre a corda."}), Line(" ".join(WORDS), score=0.1)]
    return build_corpus(root, [Talk("knots", lines, summary="How to tie a rope.", **options)], clips=True)


def assert_in_time(lit, file, start=0.0):
    """A busy machine may skip a word, but must never light one outside its time."""
    places = [WORDS.index(word) for word, *_ in lit]
    assert len(places) > 1
    assert places == sorted(set(places))
    for place, (_, time, name) in zip(places, lit, strict=True):
        assert time - start == pytest.approx(place * WORD_SECONDS + 0.175, abs=0.15)
        assert name == file


@pytest.mark.slow
def test_words_light_up_in_time_beside_the_translation_and_summary(tmp_path, visit):
    report = visit(write_report(knots(tmp_path).root))

    assert_in_time(report.hear(lambda: report.click("Play")), "knots_0.wav")
    assert report.text("#translations").split("\n") == ["PORTUGUESE (SUBTITLES)", "Amarre a corda."]
    assert "How to tie a rope." in report.text("#about")


@pytest.mark.slow
def test_a_click_plays_one_word_alone(tmp_path, visit):
    report = visit(write_report(knots(tmp_path).root))

    ((word, time, _),) = report.hear(report.page.locator("#words button", has_text="around").click)

    assert word == "around"
    assert 0.94 <= time < 1.2
    assert report.page.evaluate("media.played.start(0)") == pytest.approx(0.95, abs=0.01)


@pytest.mark.slow
def test_a_sentence_without_a_clip_plays_from_the_whole_video(tmp_path, visit):
    report = visit(write_report(knots(tmp_path).root))
    report.click("Set aside")

    assert_in_time(report.hear(lambda: report.click("Play")), "knots.wav", SECOND_START)


@pytest.mark.slow
def test_a_sentence_that_was_not_found_plays_from_its_corrected_cue_times(tmp_path, visit):
    workdir = knots(tmp_path)
    kept, lost = workdir.alignments
    lost = replace(lost, start=None, end=None, words=[], reason="not_found", cue_offset=-2, cue_drift=0.1)
    workdir.alignments.write([encode([kept, lost])])
    report = visit(write_report(tmp_path))
    report.click("Set aside")

    report.click("Play")

    report.page.wait_for_function("media.played.length")
    assert report.page.evaluate("media.played.start(0)") == pytest.approx(SECOND_START * 1.1 - 2, abs=0.01)
    assert report.text("#times") == "0:01.1 – 0:03.1 by the subtitles"


@pytest.mark.slow
@pytest.mark.parametrize("was_cut", [True, False])
def test_a_source_with_ac3_audio_plays_with_sound_and_picture(tmp_path, visit, was_cut):
    workdir = knots(tmp_path)
    film = Film(audio="ac3", sample_rate=48_000).write(tmp_path / "film")
    workdir.videos.write([encode(replace(video, media=str(film)) for video in workdir.videos)])
    if not was_cut:
        workdir.clips.path.unlink()
    report = visit(write_report(tmp_path))
    report.click("Set aside")

    report.click("Play")

    report.page.wait_for_function(f"media.played.length && picture.currentTime > {SECOND_START}")
    assert report.page.evaluate("media.webkitAudioDecodedByteCount") > 0
    assert report.page.locator("#picture").is_visible()


@pytest.mark.parametrize(
    ("suffix", "codec", "needed"),
    [
        (".mp4", "aac", False),
        (".mp3", "libmp3lame", False),
        (".mkv", "ac3", True),
        (".avi", "libmp3lame", True),
    ],
)
def test_only_sound_that_a_browser_may_not_play_is_converted(tmp_path, suffix, codec, needed):
    assert needs_wav(Film(suffix, video=None, audio=codec).write(tmp_path / "film")) == needed


@pytest.mark.slow
def test_the_spoken_word_stays_on_a_phones_screen(tmp_path, visit):
    report = visit(write_report(knots(tmp_path).root))
    report.page.set_viewport_size({"width": 360, "height": 480})
    last_word = report.page.locator("#words button").last
    expect(last_word).not_to_be_in_viewport()

    report.hear(lambda: report.press("p"))

    expect(last_word).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_a_word_outside_its_official_clip_plays_from_the_whole_video(tmp_path, visit):
    workdir = knots(tmp_path, official=True)
    rows = list(workdir.alignments)
    rows[0].words[-1].start, rows[0].words[-1].end = 3.0, 3.5
    workdir.alignments.write([encode(rows)])
    report = visit(write_report(tmp_path))
    report.search("knots_0")

    ((word, time, name),) = report.hear(report.page.locator("#words button").last.click)

    assert (word, name) == ("posts.", "knots.wav")
    assert 2.99 <= time < 3.5


@pytest.mark.slow
def test_the_keyboard_alone_plays_a_sentence_and_a_word(tmp_path, visit):
    report = visit(write_report(knots(tmp_path).root))

    assert_in_time(report.hear(lambda: report.press("p")), "knots_0.wav")
    report.press("/", "Enter", "Tab", "Tab", "ArrowRight", "ArrowRight")
    assert {word for word, *_ in report.hear(lambda: report.press("Enter"))} == {"rope"}


@pytest.mark.slow
def test_it_plays_from_another_folder_and_after_both_have_moved(tmp_path, visit):
    workdir = knots(tmp_path / "first" / "100% wörk #1?")
    write_report(workdir.root, "--out", tmp_path / "first" / "my pages" / "knots.html")
    (tmp_path / "first").rename(tmp_path / "second")
    report = visit(tmp_path / "second" / "my pages" / "knots.html")

    assert_in_time(report.hear(lambda: report.click("Play")), "knots_0.wav")


def test_missing_media_is_said_to_be_missing(tmp_path, visit):
    page = write_report(knots(tmp_path).root)
    for folder in ("clips", "media", "recordings"):
        shutil.rmtree(tmp_path / folder)
    report = visit(page)

    report.page.wait_for_selector("#screen", state="hidden")
    assert "The media is missing" in report.text("#media-note")


@pytest.mark.parametrize("kind", ["encode", "copy"])
def test_chromium_shows_each_frame_of_a_clip_at_its_time(browser, tmp_path, kind):
    source = Film(x264="keyint=30:scenecut=0:bframes=3:b-adapt=0").write(tmp_path / "film")
    clip = cut_clips(source, {"clip": (0.8, 4.92)}, tmp_path, tmp_path / "all.wav", Encoding(clips=kind))[
        "clip"
    ]
    with browser.new_page() as page:
        seconds, pixels = page.evaluate(SEEK_EACH_FRAME, base64.b64encode(clip.video.read_bytes()).decode())
    numbers = [sum((level > 127) << bit for bit, level in enumerate(row)) for row in pixels]
    assert numbers == list(range(20, 123)) and seconds == pytest.approx(4.12, abs=0.002)
