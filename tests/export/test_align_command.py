"""`how2 align SOURCE --out DIR`, read back with praatio."""

import csv
import shutil
from itertools import pairwise

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from praatio.textgrid import openTextgrid

from how2.common.errors import How2Error
from how2.pipeline.config import Arguments
from how2.processing.media.audio import read_audio
from how2.processing.text.normalise import normalise
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.records import Word
from how2.runner.stage import Options
from how2.tools.align.command import align_to_textgrids
from how2.tools.align.marks import MarkedSentence
from how2.tools.align.tiers import speaker_tiers
from how2.tools.export.items import Interval
from how2.tools.export.textgrid import encode_textgrid
from how2.workdir.folder import Workdir
from tests.commands import how2, kill_when
from tests.runs import worked_on
from tests.videos import NAMES, SAMPLE, copy_sample, write_times

SENTENCES = split_sentences(read_subtitles(SAMPLE / "boil-an-egg.en.vtt").cues)[:2]
FIRST, SECOND = (sentence.text for sentence in SENTENCES)
SPOKEN = f"{FIRST} {SECOND}"
FRENCH = "Bonjour, aujourd'hui nous allons planter des tomates dans le jardin."
TRANSCRIPTS = {
    "ann/take 1.lab": SPOKEN,
    "bob/take 1.txt": f"Chapter 1\n\n{FIRST} [laughs] {SECOND[:-1]} with purple giraffes.",
    "bob/wrong.lab": "Quarterly figures disappointed every shareholder.",
    "french.lab": FRENCH,
    "talk.txt": f"ANN: {FIRST}\nBOB: {SECOND}\nANN: Marvellous juxtaposition.\nBOB: Unquestionably.",
}


def record(folder, transcripts):
    samples = read_audio(SAMPLE / "boil-an-egg.mp4")[: round(16_000 * SENTENCES[1].end)]
    for name, text in transcripts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
        soundfile.write((folder / name).with_suffix(".wav"), samples, 16_000)
    return folder


def align(source, out, workdir=None, **settings):
    flags = settings | ({"fetch": {"sources": [str(source)]}} if source else {})
    align_to_textgrids(out, workdir, Arguments(flags=flags), Options(debug=True))


def tiers(path):
    grid = openTextgrid(path, includeEmptyIntervals=False, reportingMode="error")
    assert grid.validate("error")
    return {tier.name: tier.entries for tier in grid.tiers}


def labels(tier):
    return [interval.label for interval in tier]


def words(text):
    return normalise(text, language="en").split()


def table(out):
    with (out / "alignment_analysis.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def textgrids(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.TextGrid"))


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    base = tmp_path_factory.mktemp("aligned")
    record(base / "corpus", TRANSCRIPTS)
    (base / "corpus/broken.wav").write_text("no sound")
    shutil.copy(base / "corpus/talk.wav", base / "corpus/untranscribed.wav")
    done = how2("align", "corpus", "--out", "out", "-j", 1, cwd=base, env={"HOW2_WORKDIR": "mine"})
    assert done.stdout.strip() == str(base / "out")
    return base / "out"


@pytest.fixture
def source(tmp_path):
    return record(tmp_path / "corpus", {"ann/one.lab": SPOKEN})


@pytest.mark.slow
def test_each_transcript_gets_a_textgrid_at_its_path_and_no_folder_is_left(aligned):
    assert textgrids(aligned) == sorted(f"{name[:-4]}.TextGrid" for name in TRANSCRIPTS)
    assert {path.name for path in aligned.parent.iterdir()} == {"corpus", "out"}
    assert {path.name for path in aligned.rglob("*") if path.is_dir()} == {"ann", "bob"}


@pytest.mark.slow
def test_the_tiers_are_mfas_and_phones_fill_their_words(aligned):
    found = tiers(aligned / "ann/take 1.TextGrid")
    assert list(found) == ["words", "phones"] and labels(found["words"]) == words(SPOKEN)
    assert "spn" not in labels(found["phones"]) and len(found["phones"]) > 2 * len(found["words"])
    for edge in ("start", "end"):
        assert {getattr(each, edge) for each in found["words"]} < {
            getattr(each, edge) for each in found["phones"]
        }
    found = tiers(aligned / "talk.TextGrid")
    assert [name for name in found if "doubtful" not in name] == [
        f"{speaker} - {kind}" for speaker in ("ANN", "BOB") for kind in ("words", "phones")
    ]
    assert labels(found["BOB - words"]) == [*words(SECOND), "[unquestionably]"]


@pytest.mark.slow
def test_no_word_is_lost_and_none_that_is_unheard_passes_for_measured(aligned):
    found = tiers(aligned / "bob/take 1.TextGrid")
    assert labels(found["words"]) == [*words(SPOKEN), "[with]", "[purple]", "[giraffes]"]
    assert all(each.end - each.start < 0.001 for each in found["words"][-3:])
    first, second = labels(found["doubtful"])
    assert first == "left out: chapter 1" and second.endswith(
        "unheard: with purple giraffes.; left out: laughs"
    )
    found = tiers(aligned / "french.TextGrid")
    assert labels(found["words"]) == [f"[{word}]" for word in words(FRENCH)]
    assert labels(found["doubtful"]) == ["wrong_language"]
    found = tiers(aligned / "bob/wrong.TextGrid")
    assert (
        words(" ".join(labels(found["words"]))) == words(TRANSCRIPTS["bob/wrong.lab"]) and found["doubtful"]
    )


@pytest.mark.slow
def test_the_table_has_every_sentence_and_every_file(aligned):
    rows = {row["file"]: row for row in table(aligned)}
    assert [rows[name]["speaker"] for name in ("ann/take 1", "bob/take 1", "talk")] == ["ann", "bob", "BOB"]
    assert [rows[name]["status"] for name in ("ann/take 1", "broken", "untranscribed")] == [
        "ok",
        "unreadable",
        "no_subtitles",
    ]
    assert float(rows["ann/take 1"]["score"]) > 0.5 > float(rows["bob/wrong"]["score"])
    assert (rows["bob/take 1"]["unheard"], rows["french"]["begin"]) == ("with purple giraffes.", "")


@pytest.mark.parametrize("out", ["elsewhere", "corpus", "corpus/aligned"])
def test_only_what_changed_is_done_again_wherever_the_output_lies(source, tmp_path, out, capsys):
    out = tmp_path / out
    align(source, out)
    before = write_times(out / "ann")
    record(source, {"bob/two.lab": SPOKEN})
    capsys.readouterr()
    align(source, out)
    assert worked_on(capsys.readouterr().err) == {"fetch": 1, "segment": 1, "align": 1}
    assert write_times(out / "ann") == before
    (source / "ann/one.lab").write_text(FIRST)
    align(source, out)
    assert labels(tiers(out / "ann/one.TextGrid")["words"]) == words(FIRST)
    assert textgrids(out) == ["ann/one.TextGrid", "bob/two.TextGrid"]


def test_a_flag_holds_for_one_command(source, tmp_path):
    align(source, tmp_path / "out", align={"max_duration": 0.5})
    assert {row["status"] for row in table(tmp_path / "out")} == {"clip_too_long"}
    align(source, tmp_path / "out")
    assert list(tiers(tmp_path / "out/ann/one.TextGrid")) == ["words", "phones"]


def test_what_people_wrote_or_edited_is_never_replaced(source, tmp_path, capsys):
    out = tmp_path / "out"
    align(source, out)
    grid = openTextgrid(out / "ann/one.TextGrid", includeEmptyIntervals=False)
    grid.renameTier("words", "checked")
    grid.save(str(out / "ann/one.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    record(source, {"ann/one.lab": FIRST, "ann/two.lab": SPOKEN})
    for name in ("ann/two.TextGrid", "alignment_analysis.csv"):
        (out / name).write_text("MFA's")
    before = {path: path.read_bytes() for path in out.rglob("[!.]*.*")}
    align(source, out)
    assert len(before) == 3 and all(path.read_bytes() == content for path, content in before.items())
    assert "2 TextGrids (ann/one.TextGrid, ann/two.TextGrid)" in capsys.readouterr().err
    assert (out / "alignment_analysis_2.csv").exists()


def test_a_transcript_that_is_a_textgrid_stays_beside_its_alignment(source):
    (source / "ann/one.lab").unlink()
    turns = {
        name: [Interval(each.start, each.end, each.text)] for name, each in zip("XY", SENTENCES, strict=True)
    }
    (source / "ann/one.TextGrid").write_bytes(transcript := encode_textgrid(turns, SENTENCES[1].end))
    for _ in range(2):
        align(source, source)
    assert textgrids(source) == ["ann/one.TextGrid", "ann/one_aligned.TextGrid"]
    assert (source / "ann/one.TextGrid").read_bytes() == transcript
    found = tiers(source / "ann/one_aligned.TextGrid")
    assert list(found) == ["X - words", "X - phones", "Y - words", "Y - phones"]
    assert labels(found["Y - words"]) == words(SECOND)


def test_recordings_of_one_stem_get_a_textgrid_each(source, tmp_path):
    soundfile.write(source / "ann/one.flac", *soundfile.read(source / "ann/one.wav"))
    align(source, tmp_path / "out")
    assert textgrids(tmp_path / "out") == ["ann/one.TextGrid", "ann/one.wav.TextGrid"]


def test_a_work_folder_is_kept_if_it_is_named(source, tmp_path):
    workdir, other = Workdir(tmp_path / "work"), record(tmp_path / "more", {"two.lab": SPOKEN})
    align(source, tmp_path / "first", workdir)
    align(other / "two.wav", tmp_path / "second", workdir)
    align(None, tmp_path / "both", workdir)
    assert textgrids(tmp_path / "second") == ["two.TextGrid"]
    assert textgrids(tmp_path / "both") == ["corpus/ann/one.TextGrid", "more/two.TextGrid"]
    assert len(workdir.alignments.blocks()) == 2 and not workdir.clips.exists()


def test_a_command_that_fails_says_why_and_leaves_nothing_needless(source, tmp_path):
    with pytest.raises(How2Error, match="min-duration"):
        align(source, tmp_path / "out", align={"min_duration": 2, "max_duration": 1})
    assert not (tmp_path / "out").exists()
    (source / "ann/one.lab").write_text(FRENCH, "utf-8")
    with pytest.raises(How2Error, match="Every video"):
        align(source, tmp_path / "out")
    assert textgrids(tmp_path / "out") == ["ann/one.TextGrid"]


def test_a_damaged_record_of_earlier_commands_costs_only_time(source, tmp_path):
    align(source, tmp_path / "out")
    (tmp_path / "out/.how2-align.zip").write_bytes(b"PK")
    (source / "ann/one.lab").write_text(FIRST)
    align(source, tmp_path / "out")
    assert labels(tiers(tmp_path / "out/ann/one.TextGrid")["words"]) == words(FIRST)


@pytest.mark.slow
def test_a_source_and_out_need_each_other(source):
    assert "needs --out" in how2("align", source, status=2).stderr
    assert "needs a SOURCE" in how2("align", "--out", source, status=2).stderr


@pytest.mark.slow
def test_it_goes_on_after_a_kill(tmp_path, capsys):
    source, out = copy_sample(tmp_path / "corpus"), tmp_path / "out"
    journal = out / ".how2-align/state/align.journal"
    assert kill_when(
        lambda: journal.exists() and journal.stat().st_size, "align", source, "--out", out, "-j", 1
    )
    align(source, out)
    assert worked_on(capsys.readouterr().err).keys() <= {"align"}
    assert textgrids(out) == [f"{name}.TextGrid" for name in NAMES]
    assert not any(path.is_dir() for path in out.iterdir())


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 1)), min_size=1, max_size=30))
def test_unheard_words_find_room_and_hardly_move_the_others(tmp_path_factory, kinds):
    given_words, clock = [], 0.0
    for number, (is_heard, pause) in enumerate(kinds):
        times = (clock + pause, clock := clock + pause + 0.25) if is_heard else (None, None)
        given_words.append(Word(f"w{number}", *times))
    path, duration = tmp_path_factory.getbasetemp() / "room.TextGrid", clock or 0.001
    path.write_bytes(
        encode_textgrid(speaker_tiers([MarkedSentence("", given_words, None)], duration, "en"), duration)
    )
    found = tiers(path)["words"]
    assert all(one.end <= other.start for one, other in pairwise(found))
    for word, interval in zip(given_words, found, strict=True):
        assert interval.label == (f"[{word.text}]" if word.start is None else word.text)
        assert word.start is None or interval[:2] == pytest.approx((word.start, word.end), abs=0.0031)
