"""Which transcript a video gets: a file of its name, or its row in a table of many clips."""

import wave

import pytest

from how2.pipeline.config import open_context
from how2.processing.dataset.groups import person
from how2.processing.sources.discovery import Discovery
from how2.processing.sources.online.listing import Listings
from how2.workdir.folder import Workdir
from tests.commands import how2, rows
from tests.runs import worked_on
from tests.videos import vtt

ONE, TWO = '"Warm it, she said; go on.', "Add 2 eggs, then stir."
SPELLED = "Add two eggs, then stir."
LONG = "Warm the pan over a low flame and wait until the oil starts to shimmer."


def make(folder, files, seconds=0):
    """Write text files, and silent WAVs for the names that map to None."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            with wave.open(str(folder / name), "wb") as file:
                file.setparams((1, 1, 8000, 0, "NONE", ""))
                file.writeframes(b"\x80" * 8000 * seconds)
        else:
            (folder / name).write_text(text, encoding="utf-8")


@pytest.fixture
def discover(tmp_path):
    def discover(files, *sources):
        make(tmp_path / "in", files)
        workdir = Workdir(tmp_path / "work")
        discovery = Discovery(workdir, "en", Listings(tmp_path / "listings.json", None, False), ())
        found = discovery.videos([str(tmp_path / "in" / each) for each in sources or [""]], [], 0)
        return {
            key.replace("\\", "/").partition("/in/")[2]: [
                (row.speaker, row.text) for row in video.fallbacks.rows
            ]
            for key, video in found.items()
        }

    return discover


@pytest.mark.parametrize(
    ("name", "table", "speakers"),
    [
        ("metadata.csv", f"a1|{ONE}|{ONE}\nb2|{TWO}|{SPELLED}\n", [None, None]),
        ("metadata.csv", f"a1|{ONE}|\nb2|{TWO}|{SPELLED}\n", [None, None]),
        ("train.txt", f"clips/a1.wav|7|{ONE}\nclips\\B2.WAV|7|{SPELLED}\n", ["7", "7"]),
        (
            "metadata.csv",
            f'file_name,transcription\nclips/a1.wav,"""{ONE[1:]}"\nclips/b2.wav,{SPELLED}',
            [None] * 2,
        ),
        (
            "validated.tsv",
            "client_id\tpath\tsentence_id\tsentence\tup_votes\n"
            f"ff\tgone.mp3\t1\tNo.\t2\nf0\ta1.mp3\t2\t{ONE}\t2\nf1\tb2.mp3\t3\t{SPELLED}\t2\n",
            ["f0", "f1"],
        ),
        ("clips/19-198.trans.txt", f"a1 {ONE}\nb2 {SPELLED}\n", ["19", "19"]),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_each_clip_gets_its_row(discover, name, table, speakers, is_named):
    found = discover({"clips/a1.wav": None, "clips/b2.wav": None, name: table}, name if is_named else "")
    assert found == {"clips/a1.wav": [(speakers[0], ONE)], "clips/b2.wav": [(speakers[1], SPELLED)]}


def test_a_table_speaks_only_of_the_clips_below_it(discover):
    files = dict.fromkeys(["de/00.wav", "en/00.wav", "en/01.wav"])
    files |= {
        "de/all.tsv": "00.wav\tEins.\n01.wav\tZwei.",
        "en/all.tsv": "00.wav\tOne.",
        "top.tsv": "00\tWhich?",
    }
    assert discover(files) == {"de/00.wav": [(None, "Eins.")], "en/00.wav": [(None, "One.")], "en/01.wav": []}


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("labels.csv", "filename,category\nintro.wav,a dog barks"),
        ("clip_durations.tsv", "intro.wav\t5400"),
        ("invalidated.tsv", "path\tsentence\nintro.wav\tNot said."),
        ("todo.txt", "intro needs a better ending"),
        ("pairs.csv", "intro.wav,other/intro.png"),
    ],
)
def test_a_table_of_something_else_gives_no_text(discover, name, table):
    assert discover({"intro.wav": None, name: table}) == {"intro.wav": []}


@pytest.mark.parametrize("sources", [["data/train"], ["data/train/text"], [""], ["audio", "data/train"]])
def test_a_kaldi_folder_brings_its_recordings(discover, tmp_path, sources):
    files = {
        "audio/x/call.wav": None,
        "audio/y/call.wav": None,
        "data/train/wav.scp": f"r1 audio/x/call.wav\nr2 sox '{tmp_path}/in/audio/y/call.wav' - |\n",
        "data/train/segments": "u1 r1 0.5 2\nu2 r1 2.5 4\nu3 r2 0 -1\n",
        "data/train/text": "u1 WARM THE PAN\nu2 ADD THE OIL\nu3 STIR\n",
        "data/train/utt2spk": "u1 ana\nu2 bo\nu3 u3\n",
    }
    assert discover(files, *sources) == {
        "audio/x/call.wav": [("ana", "WARM THE PAN"), ("bo", "ADD THE OIL")],
        "audio/y/call.wav": [(None, "STIR")],
    }


@pytest.mark.slow
def test_editing_a_row_redoes_only_its_clip(tmp_path):
    source, work = tmp_path / "in", tmp_path / "work"
    make(source, {"wavs/a1.wav": None, "wavs/b2.wav": None, "metadata.csv": f"a1|19|{LONG}\nb2|19|{TWO}"}, 2)
    how2("fetch", source, "-w", work, "-j", 1)
    how2("segment", "-w", work, "-j", 1)
    make(source, {"metadata.csv": f"b2|19|Stir it well.\na1|19|{LONG}"})
    assert worked_on(how2("fetch", "-w", work, "-j", 1).stderr) == {"fetch": 1}
    assert worked_on(how2("segment", "-w", work, "-j", 1).stderr) == {"segment": 1}
    found = rows(work, "sentences")
    assert [row["text"] for row in found] == [LONG, "Stir it well."]
    assert {person(row["video_id"], row["speaker"], row["speaker_origin"]) for row in found} == {"19"}


@pytest.mark.slow
def test_the_order_of_preference_and_the_files_that_are_passed_over(tmp_path):
    other = "Speak of something else for long enough that it is no mere note."
    whisper = f'{{"segments": [{{"start": 0, "end": 5, "text": "{other}"}}]}}'
    files = {
        "subtitled.vtt": vtt(LONG),
        "plain.txt": LONG,
        "misnamed.hi.vtt": vtt(LONG),
        "written.md": LONG,
        **{
            f"{stem}.json": whisper
            for stem in ("subtitled", "plain", "misnamed", "written", "heard", "listed")
        },
        "plain.md": other,
        "noted.txt": "Redo the intro.",
        "noted.md": LONG,
        "all.csv": f"listed|{LONG}\nplain|{other}\ntitled|How to fry onions",
        "note.txt": "Redo the intro.",
        "odd.pdf": "%PDF",
        "odd.fr.txt": "Bonjour.",
        "odd.csv": "x,y\n1,2",
        "odd.info.json": "{}",
    }
    stems = ["subtitled", "plain", "misnamed", "written", "heard", "listed", "noted", "note", "odd", "titled"]
    make(tmp_path / "in", files | {f"{stem}.wav": None for stem in stems}, seconds=30)
    how2("fetch", tmp_path / "in", "-w", tmp_path / "work", "-j", 1)
    said = how2("segment", "-w", tmp_path / "work", "-j", 1).stderr
    texts = {row["video_id"]: row["text"] for row in rows(tmp_path / "work", "sentences")}
    assert texts == dict.fromkeys(stems[:7], LONG) | {"heard": other}
    assert [row["id"] for row in rows(tmp_path / "work", "videos") if row["automatic_subtitles"]] == ["heard"]
    for cause in (
        "note.txt looks like a note",
        "odd.pdf is in",
        "odd.fr.txt is in",
        "odd.csv is not",
        "row in all.csv",
    ):
        assert cause in said


@pytest.mark.slow
def test_a_file_that_is_passed_over_is_named_when_its_video_is_transcribed(tmp_path):
    make(tmp_path / "in", {"talk.wav": None, "talk.rtf": LONG, "alone.wav": None}, seconds=1)
    how2("fetch", tmp_path / "in", "--transcribe", "-w", tmp_path / "work", "-j", 1)
    heading, *named = open_context(Workdir(tmp_path / "work")).writers["sentences"].summary()
    assert heading.endswith("1 video.") and named == ["  talk: talk.rtf is in another format or language."]
