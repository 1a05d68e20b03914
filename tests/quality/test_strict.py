"""`--quality` and `-c strict`, on the sample and on spoilt copies of it."""

import re
import shutil

import numpy as np
import pytest
from scipy import signal

from how2 import Corpus, How2Error
from how2.pipeline.config import read_config
from how2.processing.media.audio import read_audio, stream_audio
from how2.processing.media.wav import to_floats, write_wav
from how2.processing.quality.waveform import loudness
from how2.stages import crosstalk, quality
from how2.workdir.folder import Workdir
from tests.commands import rows
from tests.export.exports import exported
from tests.runs import run_here, said_here, worked_on
from tests.videos import SAMPLE

pytestmark = pytest.mark.slow
RATE = 48_000


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """The sample's first three sentences: clean, through a telephone band, under a chord, and clipped."""
    root = tmp_path_factory.mktemp("strict")
    speech = np.concatenate(list(stream_audio(SAMPLE / "boil-an-egg.mp4", rate=RATE)))[: int(14.4 * RATE)] / 2
    chord = sum(np.sin(2 * np.pi * pitch * np.arange(len(speech)) / RATE) for pitch in (262, 330, 392, 784))
    versions = {
        "clean": speech,
        "telephone": signal.resample_poly(signal.resample_poly(speech, 1, 6), 6, 1),
        "music": speech + chord * speech.std() / chord.std() * 10 ** (-7 / 20),
        "clipped": speech.clip(*np.quantile(speech, [0.01, 0.99])),
    }
    for name, samples in versions.items():
        write_wav(root / f"videos/{name}.wav", samples.astype(np.int16), RATE)
        (root / f"videos/{name}.txt").write_text(
            "Today I'm going to show you how to boil an egg. Fill a small pot with water and bring it to a "
            "boil. Lower the egg into the water with a spoon, so that the shell doesn't crack."
        )
    settings = read_config("strict")
    # The aligner must leave the spoilt sentences to the measures.
    settings["align"] = {"min_score": 0}
    run_here(root / "work", fetch={"sources": [str(root / "videos")]}, visual={"enabled": False}, **settings)
    return root / "work"


@pytest.fixture
def work(strict, tmp_path):
    return shutil.copytree(strict, tmp_path / "work")


def kept(work):
    return {example.id: example for split in Corpus(work).values() for example in split}


def test_only_clean_wide_band_sentences_are_kept(strict):
    assert sorted(kept(strict)) == ["clean_0", "clean_1", "clean_2"]
    measured = {row["id"]: row for row in rows(strict, "quality")}
    assert measured["telephone_0"]["bandwidth"] < 4_500 and measured["clean_0"]["bandwidth"] > 8_000
    assert measured["music_0"]["dnsmos_background"] < 3 and measured["clipped_0"]["clipping"] > 0.005
    columns = kept(strict)["clean_0"].columns
    assert columns["dnsmos"] > 3 and -35 < columns["loudness"] < -15 and columns["crosstalk"] == 0


def test_a_users_condition_narrows_the_configs(work):
    assert worked_on(said_here(work, assemble={"keep": "duration < 4 or bandwidth < 5000"})) == {}
    assert sorted(kept(work)) == ["clean_0", "clean_1"]
    card = (exported("nemo", Workdir(work)) / "README.md").read_text("utf-8")
    assert re.search(r"\(dnsmos_background >= .*\) and \(duration < 4 or bandwidth < 5000\)", card)
    with pytest.raises(How2Error, match="Cannot use the condition"):
        run_here(work, assemble={"keep": "True) or (True"})
    run_here(work, forget=("require",))
    assert "telephone_2" in kept(work)


def test_only_clips_that_change_are_measured_again(work, tmp_path, monkeypatch):
    measured, measure = [], quality.Quality.measure_clips

    def noting(self, inputs, clips):
        measured.extend(clip.id for clip in clips)
        return measure(self, inputs, clips)

    monkeypatch.setattr(quality.Quality, "measure_clips", noting)
    before = {row["id"]: row for row in rows(work, "quality")}
    assert worked_on(said_here(work, align={"max_duration": 4}))["quality"] == 4
    assert 0 < len(after := rows(work, "quality")) < len(before)
    assert all(row == before[row["id"]] for row in after)
    (tmp_path / "right.csv").write_text("id,text\nclean_0,Today I'm going to show you how to boil an egg!\n")
    assert "quality" not in worked_on(said_here(work, segment={"corrections": [str(tmp_path / "right.csv")]}))
    assert not {"quality", "crosstalk"} & worked_on(said_here(work, cut={"sample_rate": 24_000})).keys()
    run_here(work, forget=("max-duration",))
    assert measured == [] and rows(work, "quality") == list(before.values())


def test_the_card_says_how_many_clips_do_not_fill_their_band(work):
    run_here(work, assemble={"require": "'clean' in id or 'telephone' in id"}, cut={"sample_rate": 24_000})
    assert "In 3 of the clips" in (exported("ljspeech", Workdir(work)) / "README.md").read_text("utf-8")


def test_a_second_voice_is_found_over_the_first_or_after_it(shared):
    woman, man = (to_floats(read_audio(path)) for path in sorted(shared.glob("data/talks/clean/dr1-*.m4a")))
    woman, man = (0.05 * each[: 12 * 16_000] / each.std() for each in (woman, man))
    assert crosstalk._crosstalk(woman) == 0
    assert crosstalk._crosstalk(woman + man / 2) > 1
    assert crosstalk._crosstalk(np.concatenate([woman, man[: 5 * 16_000]])) > 1


def test_a_speakers_own_channel_is_measured_and_resampled_alone(shared, tmp_path):
    sources = {"sources": [str(shared / "data/reported/two-channel-overlap")]}
    sections = {"cut": {"sample_rate": 12_000}, "quality": {"enabled": True}, "visual": {"enabled": False}}
    run_here(tmp_path, fetch=sources, **sections)
    assert len({row["recording"] for row in rows(tmp_path, "clips")}) == 2
    for example in kept(tmp_path).values():
        assert example.sample_rate == 12_000
        assert loudness(example.audio(), 12_000) == pytest.approx(example.columns["loudness"], abs=1)


def test_turning_the_measures_off_and_on_computes_nothing(work):
    assert worked_on(said_here(work, forget=("require", "quality", "crosstalk"))) == {}
    assert len(kept(work)) == 12 and "dnsmos" not in kept(work)["clean_0"].columns
    assert worked_on(said_here(work, quality={"enabled": True}, crosstalk={"enabled": True})) == {}
    assert kept(work)["clean_0"].columns["dnsmos"] > 3
