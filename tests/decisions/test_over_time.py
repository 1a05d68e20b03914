"""What people decide stays with its speech, through the changes of a project's weeks."""

import shutil

import pytest

from how2 import Corpus
from tests.commands import how2, reasons, rows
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
