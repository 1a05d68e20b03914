import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.processing.translation.words import contains
from how2.records import Translation
from how2.tools.translation.planting import Planter
from tests.translation import crowd
from tests.translation.crowd import DRAFTS, translate

FUNCTION_WORDS = {"a", "o", "os", "com", "uma", "um", "por", "na", "da", "de", "pelo", "outra"}


def as_drafts(texts, video_id="video"):
    return [Translation(video_id=video_id, source="", text=text, kind="draft", author="") for text in texts]


def test_one_of_every_five_drafts_has_a_content_word_replaced_by_a_stranger(tmp_path):
    rows = crowd.issue(crowd.drafted_corpus(tmp_path))
    assert [row["sentence"] for row in rows] == list(DRAFTS)
    altered = [number for number, row in enumerate(rows) if row["draft"] != DRAFTS[row["sentence"]]]
    assert [number // 5 for number in altered] == [0, 1, 2]
    for row in (rows[number] for number in altered):
        clean, shown = (re.findall(r"\w+", text) for text in (DRAFTS[row["sentence"]], row["draft"]))
        [(old, new)] = [pair for pair in zip(clean, shown, strict=True) if pair[0] != pair[1]]
        assert not {old.lower(), new.lower()} & FUNCTION_WORDS
        assert new.lower() not in DRAFTS[row["sentence"]].lower()
        assert new.istitle() == old.istitle()


def test_the_csv_holds_no_key(tmp_path):
    rows = crowd.issue(crowd.drafted_corpus(tmp_path))
    assert list(rows[0]) == ["task", "sentence", "draft", "clip", "translation", "worker"]
    assert all(re.fullmatch("t[0-9a-f]{16}", row["task"]) for row in rows)
    assert {row["translation"] + row["worker"] for row in rows} == {""}


def test_a_rerun_writes_the_same_file_and_key(tmp_path):
    workdir = crowd.drafted_corpus(tmp_path)
    first = crowd.issue(workdir), crowd.snapshot(workdir)
    assert (crowd.issue(workdir), crowd.snapshot(workdir)) == first


def test_clips_are_paths_or_addresses(tmp_path):
    workdir = crowd.drafted_corpus(tmp_path, {"pão#1": crowd.LESSONS["egg"]}, clips=True)
    assert (workdir.root / crowd.issue(workdir)[0]["clip"]).is_file()
    [row] = crowd.issue(workdir, "--limit", 1, "--clip-url", "https://example.org/how2/")
    assert row["clip"] == "https://example.org/how2/clips/p%C3%A3o%231/p%C3%A3o%231_0.wav"


def test_no_cell_can_run_as_a_formula_and_the_text_survives(tmp_path):
    lesson = {"=1+1 is a sum.": "=1+1 é", "-5 is cold.": "-5 é", "@home": "+1 é"}
    workdir = crowd.drafted_corpus(tmp_path, {"sums": lesson})
    rows = crowd.issue(workdir)
    crowd.collect(workdir, crowd.copied(rows, "=cmd"))
    assert crowd.in_dataset(workdir) == lesson
    rows += crowd.load(workdir.translations / "pt" / "workers.csv")
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize("column", ["translation", "draft"])
def test_a_csv_that_was_filled_in_where_it_lies_is_not_overwritten(tmp_path, column):
    workdir = crowd.drafted_corpus(tmp_path)
    rows = crowd.issue(workdir)
    rows[0] |= {column: "Horas de trabalho.", "worker": "ana"}
    path = crowd.save(tmp_path / "tasks.csv", rows)
    assert "has not been collected" in translate(workdir, "tasks", "--out", path, status=1)
    assert crowd.load(path) == rows


def test_a_collected_csv_gives_way_to_the_next(tmp_path):
    workdir = crowd.drafted_corpus(tmp_path)
    rows = crowd.issue(workdir)
    translate(
        workdir, "collect", crowd.save(tmp_path / "tasks.csv", crowd.edited(rows[:4], "ana") + rows[4:])
    )
    assert [row["sentence"] for row in crowd.issue(workdir)] == list(DRAFTS)[4:]


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("ru", ["Налейте воду в кастрюлю.", "Покрасьте стену кистью."]),
        ("hi", ["बर्तन में पानी भरें।", "दीवार पर रंग लगाइए।"]),
        ("ar", ["املأ الوعاء بالماء.", "ادهن الجدار بالفرشاة."]),
        ("ko", ["냄비에 물을 채우세요.", "벽을 붓으로 칠하세요."]),
        ("zh", ["把锅装满水。", "用刷子粉刷墙壁。"]),
        ("ja", ["ポットに熱湯を入れます。", "ブラシで壁面を塗ります。"]),
        ("th", ["เติมน้ำลงในหม้อ", "ทาสีผนังด้วยแปรง"]),
        ("cy", ["Llenwch y sosban â dŵr.", "Paentiwch y wal gyda brwsh."]),
    ],
)
def test_words_are_planted_and_found_in_any_script(language, texts):
    drafts = as_drafts(texts)
    [(shown, word)] = Planter(language, drafts).plant(drafts[:1])
    assert word.lower() in texts[1].lower()
    assert contains(shown, word)
    assert not contains(texts[0], word)


def test_a_planted_word_comes_from_outside_the_video():
    own = as_drafts([f"Misture {word}." for word in ["farinha", "manteiga", "açúcar", "leite"]] * 25)
    planted = {word for _, word in Planter("pt", own + as_drafts(["Violão."], "other")).plant(own)}
    assert {word.lower() for word in planted - {None}} == {"violão"}


@given(st.lists(st.sampled_from([*DRAFTS.values(), "É.", "1, 2, 3"]), min_size=1, max_size=30))
def test_every_group_that_can_hold_a_planted_word_holds_one(texts):
    planter = Planter("pt", as_drafts(DRAFTS.values(), "other"))
    shown = list(planter.plant(as_drafts(texts)))
    for first in range(0, len(texts), 5):
        planted = [word for _, word in shown[first : first + 5] if word]
        assert len(planted) == any(text in DRAFTS.values() for text in texts[first : first + 5])
    for clean, (text, word) in zip(texts, shown, strict=True):
        assert (contains(text, word) and not contains(clean, word)) if word else text == clean


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("O LENÇOL.", True),
        ("um lencol", True),
        ("(lenc\u0327ol)", True),
        ("lençol-branco", True),
        ("lençolzinho", False),
    ],
)
def test_a_word_is_found_whole_in_any_case_and_accents(text, found):
    assert contains(text, "lençol") == found
