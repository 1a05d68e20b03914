"""What people decide stays with its speech, through the changes of a project's weeks."""

import shutil

import pytest

from how2 import Corpus
from how2.processing.decisions.corrections import corrections_of, rejected_after_correction
from how2.processing.decisions.store import Decisions
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir
from tests.commands import how2, reasons, rows
from tests.corpora import Line, Talk, build_corpus
from tests.runs import run_here
from tests.videos import copy_sample, vtt

LINES = ["Take a long rope.", "Make a small loop, and hold it in your hand.", "Pull the end through."]
HEADER = "# Marked bad in a how2 report.\n## Saved {}\n"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "talk.en.vtt").write_text(vtt(*LINES))
    run_here(tmp_path / "work", fetch={"sources": [str(tmp_path / "talk.en.vtt")]})
    return tmp_path / "work"


def saved(work, name, text):
    (work.parent / name).write_text(text)
    return [str(work.parent / name)]


def test_an_exclusion_stays_on_its_speech_or_says_that_it_cannot(work, capsys):
    assert run_here(work, assemble={"exclude": saved(work, "bad.txt", "talk_1 talk_9\nsoup")}) == LINES[::2]
    assert "Unknown: 2 excluded ids: soup, talk_9." in capsys.readouterr().err
    saved(work, "talk.en.vtt", vtt("Hello.", *LINES))
    assert run_here(work) == ["Hello.", *LINES[::2]]
    assert "talk_1 is now talk_2" in capsys.readouterr().err
    assert run_here(work, segment={"max_words": 6}) == ["Hello.", *LINES[::2]]
    saved(work, "talk.en.vtt", vtt("Hello.", *LINES[::2]))
    assert run_here(work) == ["Hello.", *LINES[::2]]
    assert (
        f"any more, as the text has changed: 1 excluded sentence: talk_1 ({LINES[1]!r})"
        in capsys.readouterr().err
    )


def test_a_list_is_read_before_the_same_command_numbers_the_sentences_anew(work):
    saved(work, "talk.en.vtt", vtt("Hello.", *LINES))
    assert run_here(work, assemble={"exclude": saved(work, "bad.txt", "talk_0")}) == ["Hello.", *LINES[1:]]
    saved(work, "bad.txt", "talk_0\ntalk_3")
    assert run_here(work) == ["Hello.", LINES[1]]
    saved(work, "bad.txt", "talk_3")
    assert run_here(work) == ["Hello.", *LINES[:2]]


def test_a_list_that_is_moved_or_deleted_goes_on_holding(work, capsys):
    [path] = saved(work, "bad.txt", "talk_0")
    run_here(work, assemble={"exclude": [path]})
    moved = shutil.move(path, work.parent / "elsewhere.txt")
    saved(work, "talk.en.vtt", vtt("Hello.", *LINES))
    assert run_here(work) == ["Hello.", *LINES[1:]] and "its copy is used" in capsys.readouterr().err
    assert run_here(work, forget=(path,), assemble={"exclude": [str(moved)]}) == ["Hello.", *LINES[1:]]
    assert run_here(work, forget=(str(moved),)) == ["Hello.", *LINES]


def test_moving_a_list_does_not_make_its_rows_newer(work):
    correct(work, "a.csv", "talk_0,One.")
    run_here(work, assemble={"exclude": saved(work, "a.txt", f"{HEADER.format(1)}# {LINES[2]}\ntalk_2\n")})
    correct(work, "b.csv", "talk_0,Two.")
    run_here(work, assemble={"exclude": saved(work, "b.txt", f"{HEADER.format(2)}## Keep talk_2 {LINES[2]}")})
    table, marks = (str(shutil.move(work.parent / n, work.parent / f"old {n}")) for n in ("a.csv", "a.txt"))
    texts = run_here(work, segment={"corrections": [table]}, assemble={"exclude": [marks]})
    assert texts == ["Two.", *LINES[1:]]


def test_a_later_download_of_the_reports_list_lifts_what_was_unmarked(work):
    marked = f"# {LINES[0]}\ntalk_0\n"
    assert run_here(work, assemble={"exclude": saved(work, "a.txt", HEADER.format(1) + marked)}) == LINES[1:]
    second = saved(work, "b.txt", f"{HEADER.format(2)}## Keep talk_0 {LINES[0]}\n")
    assert run_here(work, assemble={"exclude": second}) == LINES
    saved(work, "b.txt", f"{HEADER.format(3)}# {LINES[2]}\ntalk_2\n")
    assert run_here(work) == LINES[:2]
    saved(work, "a.txt", HEADER.format(4) + marked)
    assert run_here(work) == [LINES[1]]


def test_a_correction_stays_on_its_speech_or_flags_the_video(work, capsys):
    right = "Make a big loop, and hold it in one hand."
    table = saved(work, "fixes.csv", f'id,text\ntalk_1,"{right}"\nsoup_0,Stir.')
    assert run_here(work, segment={"corrections": table}) == [LINES[0], right, LINES[2]]
    assert "Unknown: 1 corrected id: soup_0" in capsys.readouterr().err
    assert [row["written"] for row in rows(work, "sentences")] == [None, LINES[1], None]
    saved(work, "talk.en.vtt", vtt("Hello.", *LINES))
    assert " ".join(run_here(work, segment={"max_words": 6})) == f"Hello. {LINES[0]} {right} {LINES[2]}"
    saved(work, "talk.en.vtt", vtt(*LINES[::2]))
    assert run_here(work) == LINES[::2] and reasons(work) == {"talk": "correction_not_found"}


@pytest.mark.slow
def test_a_corrected_sentence_is_aligned_again_and_the_subtitles_are_untouched(tmp_path):
    subtitles = copy_sample(tmp_path / "videos", ["boil-an-egg"]) / "boil-an-egg.en.vtt"
    subtitles.write_text(wrong := subtitles.read_text().replace("Today", "Subscribe and today"))
    (tmp_path / "fixes.txt").write_text("boil-an-egg_0 Today I'm going to show you how to boil an egg.")
    flags = ["--corrections", tmp_path / "fixes.txt", "--no-video", "--no-visual", "-w", tmp_path / "work"]
    how2("run", tmp_path / "videos", *flags)
    first = Corpus(tmp_path / "work")["train"][0]
    assert first.words[0].text == "Today" and all(word.start is not None for word in first.words)
    assert (
        subtitles.read_text() == wrong and "Subscribe" in rows(tmp_path / "work", "sentences")[0]["written"]
    )
    assert "Nothing to do" in how2("run", *flags).stderr


def correct(work, name, text):
    return run_here(work, segment={"corrections": saved(work, name, text)})


def test_in_repeated_lessons_every_correction_and_exclusion_finds_its_own_sentence(work):
    lessons = LINES * 4
    saved(work, "talk.en.vtt", vtt(*lessons))
    run_here(work)
    expected = [f"{line[:-1]} now {n}." if n % 2 else line for n, line in enumerate(lessons)]
    table = "".join(f"talk_{n}\t{expected[n]}\n" for n in range(1, 12, 2))
    assert correct(work, "fixes.csv", table) == expected
    del expected[6]
    assert run_here(work, assemble={"exclude": saved(work, "bad.txt", "talk_6")}) == expected
    saved(work, "talk.en.vtt", vtt("Hello.", *lessons))
    assert " ".join(run_here(work, segment={"max_words": 6})) == " ".join(["Hello.", *expected])


def test_the_latest_correction_wins_whatever_its_file_is_called(work):
    for name, text in [
        ("a", "One."),
        ("b", "Two."),
        ("a", "Three."),
        ("b", "Four."),
        ("a", "One."),
        ("c", "Two."),
    ]:
        assert correct(work, f"{name}.csv", f"talk_0,{text}")[0] == text
    assert correct(work, "a.csv", "talk_0,One.\ntalk_2,Pull.") == ["Two.", LINES[1], "Pull."]


def test_a_row_of_the_reports_table_that_is_typed_over_is_a_new_decision(work):
    table = f"id,text,was,occurrence,decided\ntalk_0,{{}},{LINES[0]},,2020-03-01T09:30:00.000Z"
    correct(work, "download.csv", table.format("One."))
    correct(work, "typed.csv", "talk_0,Two.")
    assert correct(work, "again.csv", table.format("One."))[0] == "Two."
    assert correct(work, "saved as.csv", table.format("Three."))[0] == "Three."


@pytest.mark.parametrize("how", ["empty", "forget"])
def test_taking_a_list_away_and_bringing_it_back_changes_nothing(work, how):
    def given():
        decisions = Decisions(Workdir(work), "corrections")
        return [(each, each.quote) for each in corrections_of(decisions, "talk")]

    table = "talk_0,One.\ntalk_2,Pull."
    correct(work, "a.csv", table)
    correct(work, "b.csv", "talk_0,Two.")
    saved(work, "talk.en.vtt", vtt("Hello.", *LINES))
    texts, before = run_here(work), given()
    away = (
        correct(work, "a.csv", "") if how == "empty" else run_here(work, forget=(str(work.parent / "a.csv"),))
    )
    assert away == ["Hello.", "Two.", *LINES[1:]]
    assert correct(work, "a.csv", table) == texts == ["Hello.", "Two.", LINES[1], "Pull."]
    assert given() == before


def test_an_emptied_list_can_be_had_back_from_the_work_folder(work):
    correct(work, "a.csv", "talk_0,One.")
    assert correct(work, "a.csv", "") == LINES
    [copy] = work.glob("decisions/lists/earlier/*a.csv")
    assert correct(work, "a.csv", copy.read_text())[0] == "One."


def test_a_correction_is_found_where_segment_put_it_wherever_the_aligner_puts_its_repeats(tmp_path):
    workdir = build_corpus(tmp_path / "work", [Talk("talk", LINES * 3)])
    decisions = Decisions(workdir, "corrections", saved(workdir.root, "a.csv", "talk_4,Loop."))
    entry = Catalog(workdir)["talk"]
    # One repeat is gone from the text, and another is aligned where the corrected one was.
    entry.sentences[7].alignment, entry.sentences[4].alignment = entry.sentences[4].alignment, None
    del entry.sentences[1]
    assert list(decisions.latest(entry)) == ["talk_4"]


def test_a_list_that_comes_back_wins_over_what_was_decided_while_it_was_away(work):
    correct(work, "a.csv", "talk_0,One.")
    run_here(work, forget=(str(work.parent / "a.csv"),))
    correct(work, "b.csv", "talk_0,Two.")
    assert correct(work, "a.csv", "talk_0,One.")[0] == "One."


def test_a_run_names_the_rejected_sentences_that_were_corrected_or_are_next_to_one(tmp_path):
    corrected = {"fields": {"written": "Was."}}
    lines = [
        Line("Far.", 0.1, "low_score"),
        "Fine.",
        Line("Near.", 0.1, "not_found"),
        Line("Good.", **corrected),
    ]
    workdir = build_corpus(tmp_path, [Talk("talk", [*lines, Line("Bad.", 0.1, "low_score", **corrected)])])
    assert rejected_after_correction(workdir) == ""
    Decisions(workdir, "corrections", saved(tmp_path / "work", "a.csv", "talk_3,Good.\ntalk_4,Bad.")).save()
    assert rejected_after_correction(workdir).splitlines()[:2] == [
        "Corrected, and rejected: 1 sentence: talk_4 (low_score).",
        "Rejected beside a correction: 1 sentence: talk_2 (not_found).",
    ]
