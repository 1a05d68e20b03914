"""From voices to the corpus's speakers: their ids, names and tables, and all that shows them."""

import json
import re
import shutil
import wave

import numpy as np
import pytest

from how2 import Corpus, How2Error
from how2.pipeline.config import Arguments, open_stages
from how2.pipeline.run import run
from how2.pipeline.status import next_command, stage_statuses
from how2.runner.stage import Options
from how2.workdir.folder import Workdir
from tests.commands import reasons, rows
from tests.corpus.conftest import command
from tests.dataset.kaldi import table
from tests.export.exports import change
from tests.runs import worked_on
from tests.speakers.tones import diarize, speakers, tone, write_corpus

pytestmark = pytest.mark.usefixtures("tones")
TALKS = {"one": ["a", "b", "a"], "two": ["b", "c"], "three": ["c", "a"]}


@pytest.fixture
def work(tmp_path, tones):
    diarize(write_corpus(tmp_path / "work", TALKS))
    return tmp_path / "work"


def ids(work):
    found = speakers(work)
    return {"a": found["one"][0], "b": found["one"][1], "c": found["two"][1]}


def as_people(**names):
    return {video: [names[each] for each in people] for video, people in TALKS.items()}


def with_table(work, text, name="names.csv", **sections):
    (work.parent / name).write_text(text, "utf-8")
    return diarize(work, speakers={"tables": [str(work.parent / name)]}, **sections)


def test_one_voice_has_one_id_which_stays_when_videos_are_added(work):
    given = ids(work)
    assert speakers(work) == as_people(**given) and len(set(given.values())) == 3
    write_corpus(work, TALKS | {"aaa": ["d", "c", "c", "c", "c"]})
    assert worked_on(diarize(work)) == {"diarize": 1}
    found = speakers(work)
    assert found.pop("aaa")[1] == given["c"] and found == as_people(**given)
    assert speakers(work)["aaa"][0] not in given.values()


def test_a_video_that_is_diarized_anew_or_comes_back_keeps_its_ids(work):
    given = ids(work)
    diarize(write_corpus(work, {"three": TALKS["three"]}))
    assert speakers(work) == {"three": [given["c"], given["a"]]}
    command("clean", "--yes", "-w", work)
    assert worked_on(diarize(write_corpus(work, TALKS))) == {"diarize": 2}
    assert speakers(work) == as_people(**given)
    assert worked_on(diarize(work, diarize={"model": "another"})) == {"diarize": 3}
    assert speakers(work) == as_people(**given)


def test_a_second_voice_in_a_sentence_is_measured_and_can_be_kept_out(tmp_path):
    diarize(work := write_corpus(tmp_path, {"talk": ["a", "b", "ab", "b+a", "-"]}))
    found = Corpus(work)["train"].table()
    assert list(found.speaker[2:4]) == list(found.speaker[:2]) and found.speaker.isna().tolist()[3:] == [0, 1]
    assert list(found.overlap[:4]) == pytest.approx([0, 0, 1, 1], abs=0.03)
    assert list(found.speaker_changes[:4]) == [0, 0, 1, 0]
    keep = f"overlap == 0 and speaker_changes == 0 and speaker == '{found.speaker[1]}'"
    assert not worked_on(diarize(work, assemble={"keep": keep}))
    assert [each.id for each in Corpus(work)["train"]] == ["talk_1"]


def test_a_speakers_own_channel_has_no_overlap(tmp_path):
    work = write_corpus(tmp_path, {"call": ["a", "b"]})
    with wave.open(str(work / "media/call.wav"), "wb") as file:
        file.setparams((2, 2, 16_000, 0, "NONE", ""))
        file.writeframes(np.stack([tone(each, 120_000) for each in "ab"], axis=1).astype(np.int16).tobytes())
    for channel in (0, 1):
        change(Workdir(work).alignments, f"call_{channel}", audio_channel=channel)
    diarize(work)
    found = Corpus(work)["train"].table()
    assert found.speaker.nunique() == 2 and list(found.overlap) == [0, 0]


def test_a_video_without_a_voice_is_flagged_and_keeps_its_labels(tmp_path):
    diarize(work := write_corpus(tmp_path, {"quiet": ["-=Ann"], "talk": ["a"]}))
    assert reasons(work) == {"quiet": "no_voice"} and speakers(work)["quiet"] == ["Ann"]


def test_a_voice_takes_its_name_from_any_video_but_no_role_is_a_name(tmp_path):
    videos = {"one": ["a=Host", "b=Ann Lee"], "two": ["b=Speaker 1", "c=Host"], "three": ["b=ANN LEE", "a"]}
    diarize(work := write_corpus(tmp_path, videos))
    found = speakers(work)
    assert [found["one"][1], found["two"][0], found["three"][0]] == ["Ann Lee"] * 3
    assert found["one"][0] == found["three"][1] != found["two"][1] and "Host" not in str(found)


def test_a_label_that_runs_on_in_the_text_does_not_name_the_next_voice(tmp_path):
    videos = {
        "one": ["a=Ann", "b=Ann", "a=Ann"],
        "two": ["c=Cy", "d=Di", "c=Di", "d=Di"],
        "same": ["e=Ed", "e=Flo"],
    }
    diarize(work := write_corpus(tmp_path, videos))
    found = speakers(work)
    assert found["one"][::2] == ["Ann", "Ann"] and found["one"][1].startswith("spk")
    assert (found["two"], found["same"]) == (["Cy", "Di", "Cy", "Di"], ["Ed", "Flo"])


@pytest.mark.parametrize(
    "text",
    [
        "speaker,name\n{a},Ann Lee\n{b},\n",
        '\ufeffOld name;New name;Note\r\n"{A}";Ann  Lee;checked\r\n',
        "# Who is who\n{a}\tAnn Lee\n",
        "id,name\n{a},Ann Lee\n",
        "speaker,name\n{a},Anne\nanne,Ann Lee\n",
        "id,speaker\none_0,Ann Lee\nONE_2,Ann Lee\nthree_1,Ann Lee\n",
    ],
)
def test_a_table_renames_however_it_is_saved(work, text):
    given = ids(work)
    said = with_table(work, text.format(**given, A=given["a"].upper()))
    assert speakers(work) == as_people(**given | {"a": "Ann Lee"})
    assert not worked_on(said) and "not in the corpus" not in said


def test_a_table_joins_parts_and_can_be_taken_back(work):
    given = ids(work)
    rows_ = "{b},,{c}\n{c},,Host\n{a},three,Zed\n,one_2,{c}\nnobody,,X\n{b},three,Y\n,one_9,Z\n".format(
        **given
    )
    said = with_table(work, f"speaker,id,name\n{rows_}")
    assert speakers(work) == {
        "one": [given["a"], "Host", "Host"],
        "two": ["Host"] * 2,
        "three": ["Host", "Zed"],
    }
    assert f"3 rows: nobody, one_9, {given['b']} in three." in said and "Overruled" not in said
    assert set(table(work / "dataset/kaldi/train/spk2utt")) == {given["a"], "host", "zed"}
    diarize(work, forget=(str(work.parent / "names.csv"),))
    assert speakers(work) == as_people(**given)


def test_names_can_be_swapped_and_the_later_table_counts(tmp_path):
    diarize(work := write_corpus(tmp_path / "work", {"one": ["a=Ann", "b=Bob"], "two": ["a"]}))
    with_table(work, "Ann,Bob\nBob,Ann\n", "z.csv")
    assert speakers(work) == {"one": ["Bob", "Ann"], "two": ["Bob"]}
    with_table(work, "Ann,Cy\nBob,Di\n", "a.csv")
    assert speakers(work) == {"one": ["Cy", "Di"], "two": ["Cy"]}


def test_a_table_outlasts_its_file_new_videos_clean_and_a_worse_model(work):
    given = ids(work)
    with_table(work, "{a},Ann\n{b},Bob\ntwo_1,Cy\n".format(**given))
    (work.parent / "names.csv").unlink()
    diarize(write_corpus(work, TALKS | {"four": ["b"]}))
    named = {
        "one": ["Ann", "Bob", "Ann"],
        "two": ["Bob", "Cy"],
        "three": [given["c"], "Ann"],
        "four": ["Bob"],
    }
    assert speakers(work) == named
    diarize(work, diarize={"model": "another"}, speakers={"threshold": 0.6})
    command("clean", "--yes", "-w", work)
    assert speakers(work) == named


def test_a_new_model_links_anew_all_but_those_whom_people_have_named(tmp_path):
    diarize(work := write_corpus(tmp_path / "work", {each: [each] * (2 + (each == "c")) for each in "abcd"}))
    before = speakers(work)
    with_table(work, f"{before['a'][0]},Ann\n{before['b'][0]},Bob\n")
    diarize(work, diarize={"model": "deaf-ab"})
    assert speakers(work) == before | {"a": ["Ann"] * 2, "b": ["Bob"] * 2}
    diarize(work, diarize={"model": "deaf-cd"})
    assert speakers(work)["d"] == before["c"][:2]


def test_a_bad_table_is_refused_and_not_remembered(work):
    before = (work / "settings.yaml").read_text()
    with pytest.raises(How2Error, match="header speaker,name"):
        with_table(work, "one,two,three\n")
    with pytest.raises(How2Error, match="--diarize"):
        with_table(work, "Ann,Bob\n", diarize={"enabled": False})
    assert (work / "settings.yaml").read_text() == before


def test_no_split_is_drawn_before_the_speakers_are_known(work):
    with_table(work, "Ann,Bob\n")
    (work.parent / "names.csv").write_text(f"{ids(work)['a']},Ann\n")
    assert next_command(stage_statuses(open_stages(Workdir(work)))[-1:])
    for step in (lambda: None, lambda: write_corpus(work, TALKS | {"four": ["a"]})):
        step()
        with pytest.raises(How2Error, match="speakers are not up to date"):
            run(Workdir(work), "assemble", Arguments(), Options())
        diarize(work)


def test_turning_it_off_and_on_computes_nothing(work):
    given = speakers(work)
    diarize(work, diarize={"enabled": False})
    assert speakers(work)["one"] == [None] * 3 and "overlap" not in Corpus(work)["train"][0].columns
    assert not (work / "dataset/kaldi/train/utt2spk").exists()
    assert not worked_on(diarize(work)) and speakers(work) == given


def test_a_voice_stays_in_one_split(tmp_path):
    diarize(work := write_corpus(tmp_path, {f"{person}{n}": [person] for person in "abcd" for n in "123"}))
    pairs = {(row["video_id"][0], row["split"]) for row in rows(work, "splits")}
    assert len(pairs) == 4 and {split for _, split in pairs} == {"train", "val", "test"}


def test_a_voice_with_two_names_keeps_both_and_stays_in_one_split(tmp_path):
    videos = {f"{person}{n}": [f"{person}=Person {person * 2}{n * 2}"] for person in "abc" for n in "xyz"}
    diarize(work := write_corpus(tmp_path, videos))
    assert len({speaker for each in speakers(work).values() for speaker in each}) == 9
    assert len({(row["video_id"][0], row["split"]) for row in rows(work, "splits")}) == 3


def turns(work, *flags):
    command("export", "rttm", *flags, "-w", work)
    lines = [line.split(" ") for line in (work / "exports/rttm/train.rttm").read_text().splitlines()]
    assert {(each[0], each[2], *each[5:7], *each[8:]) for each in lines} == {("SPEAKER", "1", *["<NA>"] * 4)}
    return [(each[1], round(float(each[3]), 1), round(float(each[4]), 1), each[7]) for each in lines]


def test_rttm_has_the_turns_as_the_table_leaves_them(tmp_path):
    diarize(work := write_corpus(tmp_path / "work", {"talk": ["a=Ann Lee", "a=Ann Lee", "b=Bob", "b+a=Bob"]}))
    bob = [("talk", 7.5, 6.5, "Bob"), ("talk", 11.0, 1.0, "Ann_Lee")]
    assert turns(work) == [("talk", 0.5, 6.5, "Ann_Lee"), *bob]
    with_table(work, "talk_1,Cy\n")
    assert turns(work) == [("talk", 0.5, 3.5, "Ann_Lee"), ("talk", 4.0, 3.0, "Cy"), *bob]
    assert turns(work, "--where", "speaker == 'Cy'") == [("talk", 4.0, 3.0, "Cy")]
    diarize(work, diarize={"enabled": False})
    assert [each[1:] for each in turns(work)[1:3]] == [(4.0, 3.0, "Ann_Lee"), (7.5, 3.0, "Bob")]


def test_embeddings_are_exported_only_when_asked_for(work):
    turns(work)
    assert not list(work.glob("exports/rttm/*embeddings*"))
    turns(work, "--embeddings")
    found = list(map(json.loads, (work / "exports/rttm/train.embeddings.jsonl").read_text().splitlines()))
    assert {each["speaker"] for each in found} == set(ids(work).values()) and len(
        found[0]["embedding"]
    ) == 192
    assert "identify people" in (work / "exports/rttm/README.md").read_text()
    command("export", "ctm", "--embeddings", "-w", work, status=2)


def test_a_damaged_register_or_embedding_is_named(work):
    shutil.copy(work / "state/speaker-ids.json", work.parent)
    (work / "state/speaker-ids.json").write_text("{")
    with pytest.raises(How2Error, match=re.escape("speaker-ids.json is damaged")):
        diarize(work, speakers={"threshold": 0.6})
    shutil.copy(work.parent / "speaker-ids.json", work / "state")
    given = speakers(work)
    (work / "stages/diarize/one/embeddings.npy").unlink()
    assert worked_on(diarize(work)) == {"diarize": 1} and speakers(work) == given
