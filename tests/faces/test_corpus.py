"""`--faces` in a whole run: the columns, the mouths, the export and the report."""

import shutil
import wave
from io import BytesIO

import av
import cv2
import numpy as np
import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from how2 import Corpus, How2Error
from how2.common import errors
from how2.records import Word
from how2.tools.export.avsr import split_at_pauses
from how2.workdir.folder import Workdir
from tests.commands import how2
from tests.export.exports import export
from tests.faces.conftest import TEXT
from tests.faces.drawn import LEFT, RIGHT, Face, draw, opening
from tests.report.pages import write_report
from tests.runs import run_here, said_here, worked_on

pytestmark = pytest.mark.slow

SHOWN = ["plain", "turned", "wide"]


def examples(work):
    return {each.id: each for split in Corpus(work).values() for each in split}


def drawn_mouths(example, face):
    """The mouths that go with a sentence's sound, cut straight from the drawing."""
    times = example.start + np.arange(round((example.end - example.start) * 25)) / 25
    x, y = int(face.mouth.real), int(face.mouth.imag)
    return np.array(
        [draw([face._replace(opening=opening(t))])[y - 48 : y + 48, x - 48 : x + 48, 0] for t in times]
    )


def read_as_auto_avsr(root, spm="spm/unigram/unigram5000_units.txt"):
    """Each clip's frames, samples and text, by the steps of Auto-AVSR's AVDataset and TextTransform."""
    pieces = ["<blank>", *(line.split()[0] for line in (root / spm).read_text("utf-8").splitlines())]
    clips = {}
    for line in (line for file in root.glob("labels/*.csv") for line in file.read_text("utf-8").splitlines()):
        dataset, name, length, ids = line.split(",")
        path = root / dataset / name
        with av.open(str(path)) as video, wave.open(str(path.with_suffix(".wav"))) as sound:
            frames = np.array([each.to_ndarray(format="rgb24") for each in video.decode(video=0)])
            assert frames.shape == (int(length), 96, 96, 3) and video.streams.video[0].average_rate == 25
            assert (sound.getframerate(), sound.getnframes()) == (16_000, 640 * len(frames))
            samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
        text = "".join(pieces[int(each)] for each in ids.split()).replace("▁", " ").strip()
        clips[path.stem] = frames, samples, text
    return clips


@pytest.mark.parametrize("video", SHOWN)
def test_each_sentence_gets_its_speakers_box_as_shown_and_a_mouth_in_step(work, video):
    for number, face in enumerate([Face(LEFT, 0), Face(RIGHT, 0, 1)]):
        example = examples(work)[f"{video}_{number}"]
        columns, mouths, wanted = example.columns, example.mouth(), drawn_mouths(example, face)
        assert columns["speaker_visible"] is True and columns["visible_share"] == 1
        assert columns["face_box"] == pytest.approx([face.mouth.real - 56, 30, 112, 156], abs=2)
        assert columns["av_offset"] == pytest.approx(0.2, abs=0.04)
        assert mouths.shape == wanted.shape and mouths.dtype == np.uint8
        assert np.abs(mouths.astype(int) - wanted).mean() < 5
        darkness = [each[:, 40:66, 30:66].mean(axis=(1, 2)) for each in (mouths, wanted)]
        assert np.corrcoef(darkness)[0, 1] > 0.8


def test_a_voice_over_and_sound_alone_have_no_face(work):
    found = examples(work)
    over = found["over_0"].columns
    assert over["speaker_visible"] is False and over["face_box"] is over["av_offset"] is None
    assert over["lip_sync"] < found["plain_0"].columns["lip_sync"]
    assert found["sound_0"].columns["speaker_visible"] is None
    for name in ("over_0", "over_1", "sound_0"):
        with pytest.raises(How2Error, match="no speaker is visible"):
            found[name].mouth()


def test_turning_it_off_and_on_computes_nothing_and_keep_reads_its_columns(work, tmp_path):
    copy = shutil.copytree(work, tmp_path / "work")
    assert worked_on(said_here(copy, faces={"enabled": False})) == {}
    assert "speaker_visible" not in examples(copy)["plain_0"].columns
    assert "`how2 run --faces`" in export("avsr", Workdir(copy), status=1).stderr
    assert worked_on(said_here(copy, faces={"enabled": True}, assemble={"keep": "speaker_visible"})) == {}
    assert {each.video_id for each in examples(copy).values()} == set(SHOWN)
    assert examples(copy)["plain_0"].mouth().any()


def test_the_export_is_what_auto_avsr_reads(work, tmp_path):
    said = export("avsr", Workdir(work), "--out", tmp_path).stderr
    clips, found = read_as_auto_avsr(tmp_path), examples(work)
    assert sorted(clips) == [f"{video}_{number}" for video in SHOWN for number in (0, 1)]
    assert "Left out 4 sentences" in said and "--spm-model" in said
    for name, (frames, samples, text) in clips.items():
        assert np.abs(frames[..., 1].astype(int) - found[name].mouth()).mean() < 3
        assert np.corrcoef(samples[:16_000:2], found[name].audio()[:8000])[0, 1] > 0.9
        assert text == found[name].text.upper().rstrip(".")
    assert (tmp_path / "how2/how2_text_seg16s/plain/plain_0.txt").read_text() == clips["plain_0"][2]


def test_the_ids_are_those_of_a_given_tokenizers_table(work, tmp_path):
    model, writer = tmp_path / "mine.model", BytesIO()
    options = {"vocab_size": 60, "hard_vocab_limit": False, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=iter([TEXT.upper()]), model_writer=writer, **options)
    model.write_bytes(writer.getvalue())
    arguments = "--out", tmp_path / "out", "--spm-model", model, "--where", "video_id == 'plain'"
    assert "mine_units.txt" in export("avsr", Workdir(work), *arguments, status=1).stderr
    pieces = sorted(set(SentencePieceProcessor(str(model)).encode_as_pieces(TEXT.upper())), reverse=True)
    table = tmp_path / "mine_units.txt"
    table.write_text("".join(f"{each} {n}\n" for n, each in enumerate(["<unk>", *pieces], 1)), "utf-8")
    export("avsr", Workdir(work), *arguments)
    assert read_as_auto_avsr(tmp_path / "out", table)["plain_0"][2] == TEXT.upper().partition(".")[0]


def test_a_long_sentence_is_cut_in_its_pauses_to_16_seconds():
    words = [Word(str(n), 100 + n, 100.9 + n - 0.54 * (n in (1, 17, 28))) for n in range(40)]
    segments = list(split_at_pauses(words, 100, slice(0, 1000)))
    assert [word for each in segments for word in each.words] == words
    edges = [0, *(each.frames.stop for each in segments)]
    assert [each.frames.start for each in segments] == edges[:-1] and max(np.diff(edges)) <= 400
    assert {442, 717, 1000} <= {*edges} and 42 not in edges
    assert not list(split_at_pauses([Word("untimed", None, None)], 0, slice(0, 401)))


def test_the_report_draws_the_box_and_the_mouth(work, visit, tmp_path):
    report = visit(write_report(work, "--out", tmp_path))
    report.search("plain_1")
    report.press("Enter")
    page = report.page
    page.evaluate("document.getElementById('media').currentTime = 1")
    page.wait_for_function("document.getElementById('media').readyState >= 2")
    page.wait_for_selector("#mouth")
    video, box = (page.locator(name).bounding_box() for name in ("#media", "#face-box"))
    zoom = video["height"] / 192
    left = video["x"] + (video["width"] - 320 * zoom) / 2
    found = np.divide([box["x"] - left, box["y"] - video["y"], box["width"], box["height"]], zoom)
    assert found == pytest.approx([184, 30, 112, 156], abs=3)
    shot = cv2.imdecode(np.frombuffer(page.locator("#mouth").screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    wanted = draw([Face(RIGHT, 0.5, 1)])[92:188, 192:288, 0]
    assert np.corrcoef(cv2.resize(shot, (96, 96))[5:-5, 5:-5].ravel(), wanted[5:-5, 5:-5].ravel())[0, 1] > 0.7
    report.search("over_0")
    report.press("Enter")
    assert page.locator("#face-box").is_hidden() and page.locator("#mouth").is_hidden()


@pytest.mark.parametrize(
    ("name", "message"), [("gone.onnx", "no face model"), ("text.onnx", "must be YuNet")]
)
def test_a_model_that_cannot_be_used_is_refused_before_any_work(tmp_path, name, message):
    (tmp_path / "text.onnx").write_text("<html>Sign in</html>")
    said = how2("run", "--sample", "--faces", "--face-model", tmp_path / name, "-w", tmp_path / "w", status=1)
    assert message in said.stderr and not (tmp_path / "w").exists()


def test_the_extra_is_named_before_any_work(tmp_path, model, monkeypatch):
    monkeypatch.setitem(errors._EXTRA_MODULES, "faces", ("no_such_module",))
    with pytest.raises(How2Error, match=r"\[faces\]"):
        run_here(
            tmp_path / "w", fetch={"sources": [str(tmp_path)]}, faces={"enabled": True, "model": str(model)}
        )
    assert not (tmp_path / "w").exists()


def test_yunet_finds_real_people_speaking_in_step(shared, tmp_path):
    model = {"enabled": True, "model": str(shared / "data/models/yunet.onnx")}
    sources = {"sources": [str(shared / "data/faces")]}
    run_here(tmp_path, fetch=sources, visual={"enabled": False}, cut={"video": False}, faces=model)
    found = [each.columns for each in examples(tmp_path).values()]
    assert len(found) == 5 and all(
        each["speaker_visible"] and abs(each["av_offset"]) <= 0.04 for each in found
    )
