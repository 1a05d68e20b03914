"""The visual stage in whole runs: its columns, the search, and what a change of sentences costs."""

import shutil

import av
import numpy as np
import pytest

from how2 import Corpus, How2Error
from how2.pipeline.config import Arguments
from how2.pipeline.run import run
from how2.runner.stage import Options
from how2.stages import visual
from how2.workdir.folder import Workdir
from tests.commands import how2, rows
from tests.features.pictures import cosines, panning, save_resnet, save_xclip, write_video
from tests.formats.test_formats import examples, unpack
from tests.runs import run_here, said_here, worked_on
from tests.videos import SAMPLE

pytestmark = pytest.mark.slow

CUTS = [3.0, 12.0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A sample video's speech over three shots, through a tiny X-CLIP with random weights."""
    folder = tmp_path_factory.mktemp("visual")
    save_xclip(folder / "model")
    (videos := folder / "work/videos").mkdir(parents=True)
    shots = [panning(length, seed, speed=0) for seed, length in enumerate([15, 45, 70])]
    picture = write_video(folder / "picture.mkv", np.concatenate(shots), np.arange(130) / 5)
    with (
        av.open(str(picture)) as first,
        av.open(str(SAMPLE / "boil-an-egg.mp4")) as second,
        av.open(str(videos / "egg.mkv"), "w") as output,
    ):
        streams = first.streams.video[0], second.streams.audio[0]
        for stream, copy in [(each, output.add_stream_from_template(each)) for each in streams]:
            for packet in (each for each in stream.container.demux(stream) if each.size and each.pts >= 0):
                packet.stream = copy
                output.mux(packet)
    shutil.copy(SAMPLE / "boil-an-egg.en.vtt", videos / "egg.vtt")
    settings = {"cut": {"video": False}, "visual": {"model": str(folder / "model")}}
    run_here(folder / "work", fetch={"sources": [str(videos)]}, **settings)
    return folder / "work"


@pytest.fixture
def work(built, tmp_path):
    return shutil.copytree(built, tmp_path / "work")


@pytest.fixture
def calls(monkeypatch):
    """What the models are run on from now on: "frames" for a video, and each text."""
    seen, extract, encode_text = [], visual.extract, visual.Visual.encode_text
    monkeypatch.setattr(visual, "extract", lambda *given: seen.append("frames") or extract(*given))
    monkeypatch.setattr(
        visual.Visual, "encode_text", lambda stage, text: seen.append(text) or encode_text(stage, text)
    )
    return seen


def test_each_sentence_has_its_cuts_its_windows_and_its_match(built):
    found = examples(built).values()
    times = np.load(built / "features/visual/egg/times.npy")
    encode_text = visual.load_encoder(visual.VisualSettings(model=str(built.parent / "model"))).encode_text
    assert sum(each.columns["shot_cuts"] for each in found) == len(CUTS)
    for each in found:
        assert each.columns["shot_cuts"] == sum(each.start < cut < each.end for cut in CUTS)
        on_screen = (times[:, 0] < each.end) & (times[:, 1] > each.start)
        np.testing.assert_array_equal(each.sentence_windows(), each.video_windows()[on_screen])
        expected = cosines(each.sentence_vector(), encode_text(each.text))
        assert each.columns["text_match"] == pytest.approx(expected, abs=1e-4)


def test_keep_chooses_by_both_columns_and_runs_nothing(work, calls):
    table = Corpus(work)["train"].table()
    least = table.text_match.min()
    kept = run_here(work, assemble={"keep": f"text_match > {least} and shot_cuts == 0"})
    assert kept == table.text[(table.text_match > least) & (table.shot_cuts == 0)].tolist() and not calls


def test_a_search_ranks_the_clips_by_their_match_to_the_phrase(built):
    corpus = Corpus(built)
    last = corpus["train"][-1]
    found = corpus.search(last.text, count=100)
    assert len(found) == len(corpus["train"])
    assert [match for _, match in found] == sorted((match for _, match in found), reverse=True)
    assert {each.id: match for each, match in found}[last.id] == last.columns["text_match"]
    assert [each.id for each, _ in corpus["train"].search(last.text, 2)] == [each.id for each, _ in found[:2]]


def test_a_model_without_a_text_tower_has_no_match_and_no_search(work, tmp_path):
    save_resnet(tmp_path / "resnet")
    run_here(work, visual={"model": str(tmp_path / "resnet")})
    columns = examples(work)["egg_0"].columns
    assert "shot_cuts" in columns and "text_match" not in columns
    with pytest.raises(How2Error, match="has no text tower"):
        Corpus(work).search("an egg")


def test_a_correction_embeds_its_text_and_nothing_else(work, calls):
    before = examples(work)["egg_0"]
    text = before.text.replace("egg", "eggs")
    (work / "right.csv").write_text(f'id,text\negg_0,"{text}"\n')
    run_here(work, segment={"corrections": [str(work / "right.csv")]})
    assert calls == [text] and examples(work)["egg_0"].columns["text_match"] != before.columns["text_match"]


def test_thresholds_run_no_model_even_after_the_video_was_held(work, calls):
    whole = {name: each.sentence_vector() for name, each in examples(work).items()}
    durations = sorted(each.columns["duration"] for each in examples(work).values())
    for limit in (durations[1], durations[3]):
        run_here(work, visual={"enabled": False})
        said = said_here(work, align={"max_duration": limit + 0.001}, visual={"enabled": True})
        assert worked_on(said)["visual"] == 1 and 1 < len(examples(work)) < len(whole)
        for name, each in examples(work).items():
            np.testing.assert_array_equal(each.sentence_vector(), whole[name])
    assert not calls
    how2("clean", "--yes", "-w", work)
    how2("verify", "-w", work)


@pytest.mark.parametrize("cause", ["damage", "force", "media"])
def test_earlier_vectors_are_not_taken_if_they_may_be_wrong(work, calls, cause):
    changed = {"damage": "features/visual/egg/windows.npy", "media": "videos/egg.mkv"}
    if cause in changed:
        content = bytearray((work / changed[cause]).read_bytes())
        content[-1] ^= 1
        (work / changed[cause]).write_bytes(content)
    arguments = Arguments(flags={"align": {"max_duration": 3}})
    run(Workdir(work), "run", arguments, Options(debug=True, force=cause == "force"))
    assert calls.count("frames") == 1


def test_renewing_an_earlier_releases_features_adds_the_cuts_and_runs_no_model(tmp_path, calls):
    work = unpack("1-c4d3f9b", tmp_path) / "own"
    before = examples(work)["egg_0"]
    windows = before.video_windows()
    assert before.columns["shot_cuts"] is None
    assert worked_on(said_here(work, renew=True))["visual"] and not calls
    after = examples(work)["egg_0"]
    assert after.columns["shot_cuts"] == 0 and np.array_equal(after.video_windows(), windows)
    assert rows(work, "features")[0]["visual"]["windows"].startswith("features/visual/")
