"""Recordings with a channel for each speaker, or with several sound tracks."""

import json
from contextlib import suppress
from functools import cache

import av
import lhotse
import numpy as np
import pytest
import soundfile

from how2.common.errors import AllSetAside
from how2.pipeline.config import Arguments
from how2.pipeline.run import run
from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.channels import label_by_channel
from how2.processing.alignment.labels import label_sentences
from how2.processing.alignment.result import AlignerOptions
from how2.processing.audio_matching.sound_tracks import track_with_speech
from how2.processing.media.audio import read_audio, stream_audio
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.records import Sentence, sound_track
from how2.runner.stage import Options
from how2.tools.export.exporter import export_corpus
from how2.tools.export.format import ExportRequest
from how2.workdir.folder import Workdir
from tests.commands import rows
from tests.runs import run_here
from tests.videos import SAMPLE

RATE = 16_000
pytestmark = pytest.mark.slow


@cache
def aligner():
    return load_aligner(AlignerOptions())


@cache
def said(name):
    """A sample video's first three sentences, each with its samples."""
    sentences = split_sentences(read_subtitles(SAMPLE / f"{name}.en.vtt").cues)
    audio = read_audio(SAMPLE / f"{name}.mp4")
    found = aligner().align([audio], sentences).sentences
    return [
        (sentence.text, audio[round(each.start * RATE) : round(each.end * RATE)] / 2**16)
        for sentence, each in zip(sentences[:3], found, strict=False)
    ]


def call():
    """Two speakers' channels, and their turns as (start, end, text, channel). Each cuts in a second early."""
    sound, turns, end = np.zeros((2, 60 * RATE)), [], 2.0
    for pair in zip(said("boil-an-egg"), said("tune-a-guitar"), strict=True):
        for channel, (text, samples) in enumerate(pair):
            start = round(max([end - 1, *(each[1] + 0.3 for each in turns if each[3] == channel)]), 3)
            sound[channel, round(start * RATE) :][: len(samples)] = samples
            turns.append((start, end := round(start + len(samples) / RATE, 3), text, channel))
    return sound[:, : round((end + 1) * RATE)], turns


def music(length):
    """Chords that change twice a second."""
    pitches = np.repeat(np.random.default_rng(0).uniform(200, 900, (3, length // 8000 + 1)), 8000, axis=1)
    return 0.02 * np.sin(2 * np.pi * pitches[:, :length].cumsum(axis=1) / RATE).sum(axis=0)


def labelled(path, sound, texts):
    """The rows for a recording's untimed sentences, and the channels on which the aligner was run."""
    soundfile.write(path, np.transpose(sound), RATE)
    passes = []

    def label(sentences, channel):
        passes.append(channel)
        return label_sentences(aligner, stream_audio(path, channel=channel), sentences)

    sentences = [Sentence(id=str(number), video_id="", text=text) for number, text in enumerate(texts)]
    return label_by_channel(label, sentences, path, None), passes


@pytest.mark.parametrize(
    "mixing",
    [[[1, 0], [0, 1]], [[1, 0.25], [0.25, 1]], [[1, 0.1], [-0.03, -0.3]], [[1, 0], [0, 1], [0, 0]]],
    ids=["apart", "crosstalk", "one side quiet and inverted", "a third channel unused"],
)
def test_turns_that_overlap_are_found_whole_without_names_or_times(tmp_path, mixing):
    sound, turns = call()
    found, _ = labelled(tmp_path / "call.wav", np.array(mixing) @ sound, [text for _, _, text, _ in turns])
    assert [(row.text, row.audio_channel) for row in found] == [turn[2:] for turn in turns]
    assert min(row.score for row in found) > 0.5
    assert np.allclose([(row.start, row.end) for row in found], [turn[:2] for turn in turns], atol=0.15)


@pytest.mark.parametrize("gains", [(1, 1), (1, 0.2), (0, 1), (1, -1)], ids=str)
def test_ordinary_stereo_is_aligned_once_as_a_mix(tmp_path, gains):
    text, samples = said("boil-an-egg")[0]
    [row], passes = labelled(tmp_path / "talk.flac", np.outer(gains, samples), [text])
    assert (passes, row.audio_channel, row.text) == ([None], None, text) and row.score > 0.5


def test_speech_in_the_centre_stays_a_mix_though_the_music_changes_sides(tmp_path):
    text, samples = said("boil-an-egg")[0]
    tune, rest = 3 * music(RATE), np.zeros(RATE)
    sound = [np.concatenate([tune, samples, rest]), np.concatenate([rest, samples, tune])]
    [row], passes = labelled(tmp_path / "film.wav", sound, [text])
    assert 1 in passes and row.audio_channel is None


def test_speech_beside_music_is_taken_alone(tmp_path):
    sound, turns = call()
    texts = [text for _, _, text, channel in turns if channel == 1]
    found, _ = labelled(tmp_path / "talk.wav", [music(sound.shape[1]), sound[1]], texts)
    assert [(row.text, row.audio_channel) for row in found] == [(text, 1) for text in texts]


def test_a_sentence_that_runs_from_one_speaker_to_the_next_is_found_in_the_mix(tmp_path):
    (one, first), (other, second) = said("boil-an-egg")[0], said("tune-a-guitar")[0]
    sound = [np.append(first, 0 * second), np.append(0 * first, second)]
    [row], _ = labelled(tmp_path / "call.wav", sound, [f"{one} {other}"])
    assert (row.text, row.audio_channel) == (f"{one} {other}", None)


def test_clips_tables_exports_and_a_recipe_hold_each_speakers_channel(tmp_path):
    (sound, turns), source, work = call(), tmp_path / "calls", tmp_path / "work"
    source.mkdir()
    soundfile.write(source / "call.flac", sound.T, RATE)
    lines = [
        f"call {'AB'[side]} {['ann', 'bob'][side]} {start} {end} {text}" for start, end, text, side in turns
    ]
    (source / "call.stm").write_text("\n".join(lines))
    assert run_here(work, fetch={"sources": [str(source)]}, visual={"enabled": False}) == [
        t[2] for t in turns
    ]
    for name in ("lhotse", "ctm", "recipe"):
        export_corpus(name, ExportRequest(Workdir(work), tmp_path / name))
    stereo, data = soundfile.read(source / "call.flac")[0], work / "dataset/data/train"
    recordings = dict(line.split() for line in (data / "wav.scp").read_text().splitlines())
    segments = [line.split() for line in (data / "segments").read_text().splitlines()]
    cuts = lhotse.load_manifest(tmp_path / "lhotse/cuts_train.jsonl.gz")
    for clip, segment, cut, (*_, side) in zip(rows(work, "clips"), segments, cuts, turns, strict=True):
        span = slice(*(round(RATE * float(time)) for time in segment[2:]))
        assert np.array_equal(soundfile.read(work / clip["audio"])[0], stereo[span, side])
        assert np.array_equal(soundfile.read(recordings[segment[1]])[0][span], stereo[span, side])
        assert np.array_equal(cut.load_audio()[0], stereo[span, side])
    assert list(recordings) == ["call-A", "call-B"]
    assert {line.split()[1] for line in (tmp_path / "ctm/train.ctm").read_text().splitlines()} == {"1", "2"}

    # A copy that is later by a second, and so has to be known by its envelopes.
    soundfile.write(source / "call.flac", np.vstack([np.zeros((RATE, 2)), stereo]), RATE)
    rebuilt, fetch = tmp_path / "rebuilt", {"recipe": str(tmp_path / "recipe"), "copies": [str(source)]}
    run_here(rebuilt, fetch=fetch, visual={"enabled": False})
    assert [row["checksum"] for row in rows(rebuilt, "clips")] == [
        row["checksum"] for row in rows(work, "clips")
    ]
    assert (rebuilt / "dataset/data/train/segments").read_bytes() == (data / "segments").read_bytes()
    assert json.loads((rebuilt / "state/register.json").read_text())["altered"] == []


@pytest.mark.parametrize(
    ("tracks", "has_text", "expected"),
    [
        ([("silence", None), ("egg", None)], True, 1),
        ([("music", "eng"), ("egg", "eng")], True, 1),
        ([("other speech", None), ("egg", None)], True, 1),
        ([("silence", "eng"), ("egg", "und")], True, 1),
        ([("egg", None), ("egg", None)], True, None),
        ([("silence", "eng"), ("egg", "ger")], True, None),
        ([("music", None), ("silence", None), ("egg", None)], False, 2),
        ([("silence", None), ("music", None)], False, None),
    ],
    ids=str,
)
def test_the_track_with_the_speech_is_chosen(tmp_path, tracks, has_text, expected):
    workdir = Workdir(tmp_path / "work")
    media = screen_recording(tmp_path / "videos", tracks, has_text)
    arguments = Arguments(flags={"fetch": {"sources": [str(media)]}})
    # Where the tags name a silent track, the video is set aside.
    with suppress(AllSetAside):
        run(workdir, "run", arguments, Options(debug=True), last="align" if has_text else "fetch")
    [video] = workdir.videos
    chosen = sound_track(video, workdir.alignments) if has_text else track_with_speech(video, media)
    assert chosen == expected


def test_every_later_stage_and_a_recipe_take_the_track_that_was_aligned(tmp_path):
    media = screen_recording(tmp_path / "videos", [("other speech", None), ("egg", None)], True)
    alone = screen_recording(tmp_path / "alone", [("egg", None)], True)
    for name, source in {"two": media, "one": alone}.items():
        run_here(tmp_path / name, fetch={"sources": [str(source)]}, quality={"enabled": True})
    assert [(row["audio_track"], row["other_tracks"]) for row in rows(tmp_path / "two", "videos")] == [
        (None, [1])
    ]
    assert rows(tmp_path / "two", "quality") == rows(tmp_path / "one", "quality")
    export_corpus("recipe", ExportRequest(Workdir(tmp_path / "two"), tmp_path / "recipe"))
    run_here(tmp_path / "rebuilt", fetch={"recipe": str(tmp_path / "recipe"), "copies": [str(media.parent)]})
    one, two, rebuilt = (rows(tmp_path / name, "clips") for name in ("one", "two", "rebuilt"))
    assert one and one == two == rebuilt


def screen_recording(folder, tracks, has_text):
    folder.mkdir()
    (text, egg), (_, other) = said("boil-an-egg")[0], said("tune-a-guitar")[0]
    sounds = {"egg": egg, "other speech": other, "music": music(len(egg)), "silence": 0 * egg}
    with av.open(str(media := folder / "screen.mkv"), "w") as container:
        packets = []
        for name, tag in tracks:
            stream = container.add_stream("flac", RATE, layout="mono")
            stream.metadata.update({"language": tag} if tag else {})
            frame = av.AudioFrame.from_ndarray((2**15 * sounds[name][None]).astype(np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            packets += stream.encode(frame) + stream.encode(None)
        container.mux(packets)
    if has_text:
        (folder / "screen.txt").write_text(text)
    return media


@pytest.mark.parametrize("case", ["two-channel-overlap", "speech-on-second-track"])
def test_the_reported_cases(shared, tmp_path, case):
    expected = json.loads((shared / "data/reported/expected.json").read_text("utf-8"))[case]["sentences"]
    arguments = Arguments(flags={"fetch": {"sources": [str(shared / "data/reported" / case)]}})
    run(Workdir(tmp_path), "run", arguments, Options(debug=True), last="align")
    kept = [row for row in rows(tmp_path, "alignments") if row["keep"]]
    assert [row["text"] for row in kept] == [text for _, _, text in expected]
    assert np.allclose(
        [(row["start"], row["end"]) for row in kept], [each[:2] for each in expected], atol=0.25
    )


def test_the_sides_of_a_call_are_two_speakers_though_the_text_names_none(tmp_path):
    (sound, turns), source, work = call(), tmp_path / "calls", tmp_path / "work"
    source.mkdir()
    soundfile.write(source / "call.flac", sound.T, RATE)
    (source / "call.txt").write_text("\n".join(text for _, _, text, _ in turns))
    run_here(work, fetch={"sources": [str(source)]})
    export_corpus("lhotse", ExportRequest(Workdir(work), tmp_path / "lhotse"))
    cuts = lhotse.load_manifest(tmp_path / "lhotse/cuts_train.jsonl.gz")
    assert [cut.supervisions[0].speaker for cut in cuts] == [f"call-{'AB'[side]}" for *_, side in turns]
