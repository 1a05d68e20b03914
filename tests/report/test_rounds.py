"""Rounds of checking in the browser and applying the downloads, on a talk that repeats itself."""

import random
import shlex

import pytest

from tests.commands import how2, rows
from tests.report.pages import write_report
from tests.runs import run_here
from tests.videos import vtt

pytestmark = pytest.mark.slow

LESSON = ["Take a long rope in your hand.", "Hello?", "Hello?", "Pull the end through the loop."]
LINES = LESSON * 3


class Checker:
    """Someone with a work folder, and its report in a browser."""

    def __init__(self, folder, visit):
        self.folder, self.work, self._visit = folder, folder / "my work", visit
        self.subtitles(LINES)
        self.run(fetch={"sources": [str(folder / "talk.en.vtt")]})
        self.look()

    def subtitles(self, lines):
        (self.folder / "talk.en.vtt").write_text(vtt(*lines))

    def run(self, **sections):
        return run_here(self.work, **sections)

    def look(self):
        self.report = self._visit(write_report(self.work))

    def correct(self, number, text):
        self.report.correct(f"talk_{number}", text)

    def restore(self, number):
        self.report.search(f"talk_{number}")
        self.report.click("Edit text")
        self.report.click("Restore")

    def toggle(self, number):
        self.report.search(f"talk_{number}")
        self.report.click("Bad sentence")

    def apply(self, name):
        """Download the corrections to a .csv or the marks to a .txt, and run."""
        self.report.save(
            "Download corrections" if name.endswith(".csv") else "Download marks", self.folder / name
        )
        return self.give(name)

    def give(self, name, text=None):
        if text:
            (self.folder / name).write_text(text)
        paths = [str(self.folder / name)]
        return self.run(
            **{"segment": {"corrections": paths}} if ".csv" in name else {"assemble": {"exclude": paths}}
        )


@pytest.fixture
def checker(tmp_path, visit):
    return Checker(tmp_path, visit)


def talk(changes):
    """The talk with some lines changed, and without those that are None."""
    return [text for number, line in enumerate(LINES) if (text := changes.get(number, line))]


def test_later_downloads_leave_a_corrected_sentences_repeats_alone(checker):
    checker.correct(6, "Hi?")
    assert checker.apply("corrections.csv") == talk({6: "Hi?"})
    checker.look()
    checker.correct(0, "Take a cord.")
    assert checker.apply("corrections (1).csv") == talk({6: "Hi?", 0: "Take a cord."})
    checker.correct(6, "Hey?")
    assert checker.apply("corrections.csv") == talk({6: "Hey?", 0: "Take a cord."})
    checker.correct(9, "Oh?")
    checker.toggle(9)
    checker.apply("corrections (2).csv")
    assert checker.apply("exclude.txt") == talk({6: "Hey?", 0: "Take a cord.", 9: None})


def test_a_restored_sentence_stays_restored(checker):
    checker.correct(2, "Hi?")
    checker.apply("first.csv")
    checker.look()
    checker.restore(2)
    assert checker.apply("later.csv") == LINES
    checker.look()
    assert checker.report.page.locator("#list-corrected").is_hidden()
    checker.correct(0, "Take a cord.")
    assert checker.apply("later.csv") == talk({0: "Take a cord."})
    # Without a new report in between, and to the text of the first round.
    checker.correct(2, "Hi?")
    checker.restore(0)
    assert checker.apply("last.csv") == talk({2: "Hi?"})


def test_an_old_decision_in_a_new_download_does_not_overrule_a_later_list(checker, capsys):
    checker.give("first.txt", "talk_2")
    checker.look()
    checker.toggle(2)
    checker.correct(5, "Hi?")
    checker.apply("exclude.txt")
    assert checker.apply("corrections.csv") == talk({5: "Hi?"})
    checker.give("typed.txt", "talk_2")
    checker.give("typed.csv", "talk_5,Hey?")
    checker.toggle(0)
    checker.apply("corrections (1).csv")
    assert checker.apply("exclude (1).txt") == talk({0: None, 2: None, 5: "Hey?"})
    assert "Overruled by a later decision: 1 row: talk_5." in capsys.readouterr().err
    checker.look()
    checker.report.click("Marked bad")
    assert checker.report.listed() == ["talk_0", "talk_2"]


@pytest.mark.parametrize("new_report", [False, True])
def test_notes_keep_to_their_repeat_when_its_id_goes_to_another(checker, new_report):
    checker.correct(6, "Hi?")
    checker.toggle(2)
    checker.subtitles(["Welcome.", *LINES])
    checker.run()
    if new_report:
        checker.look()
    checker.apply("corrections.csv")
    assert checker.apply("exclude.txt") == ["Welcome.", *talk({6: "Hi?", 2: None})]


@pytest.mark.parametrize("seed", [0])
def test_after_any_rounds_the_latest_decisions_hold(checker, seed):
    rng, texts, bad = random.Random(seed), {}, set()
    for round_number in range(12):
        number, name = rng.choice([1, 2, 6, 7]), rng.choice(["a", "b", "c"])
        action = rng.choice(["correct", "correct", "restore", "toggle", "type"])
        if action == "toggle":
            checker.toggle(number)
            bad ^= {number}
            found = checker.apply(f"{name}.txt")
        elif action == "type":
            texts[number] = rng.choice(["Hi?", "Hey?", "Yo?"])
            found = checker.give(f"{round_number}.csv", f"talk_{number},{texts[number]}")
            checker.look()
        elif action == "restore" and texts.pop(number, None):
            checker.restore(number)
            found = checker.apply(f"{name}.csv")
        else:
            texts[number] = rng.choice(["Hi?", "Hey?"])
            checker.correct(number, texts[number])
            found = checker.apply(f"{name}.csv")
        assert found == talk(texts | dict.fromkeys(bad))
        if rng.random() < 0.5:
            checker.look()


@pytest.mark.parametrize("button", ["Save", "Cancel", "Restore"])
def test_a_double_click_in_the_editor_presses_nothing_else(checker, button):
    report = checker.report
    report.search("talk_1")
    report.click("Edit text")
    report.page.get_by_role("button", name=button).dblclick()

    assert report.text("#mark-count") == "0" and report.listed()[0] == "talk_1"
    assert report.page.locator("#editor").is_hidden() and "with “talk_1”" in report.text("#status")


def test_the_pages_commands_work_as_they_stand(checker):
    checker.correct(6, "Hi?")
    checker.toggle(0)
    checker.report.save("Download corrections", checker.folder / "corrections.csv")
    marks = checker.report.save("Download marks", checker.folder / "exclude.txt")
    commands = checker.report.page.locator("#check .command").all_text_contents()

    for command in commands:
        how2(*shlex.split(command)[1:], cwd=checker.folder)

    assert checker.run() == talk({6: "Hi?", 0: None})
    assert marks.read_text().splitlines()[0].endswith(commands[0])


def test_the_second_hello_of_a_real_call(shared, tmp_path, visit):
    work, flags = tmp_path / "work", ["--no-visual", "--no-video", "-j", 1]
    how2("run", shared / "data/conversation", *flags, "-w", work)
    first, second, *_, last = rows(work, "sentences")
    for name, row, text in [
        ("a.csv", second, "Hello!"),
        ("b.csv", last, "Subscribe to my channel for more."),
    ]:
        report = visit(write_report(work))
        report.correct(row["id"], text)
        said = how2("run", "--corrections", report.save("Download corrections", tmp_path / name), "-w", work)

    assert [first["text"], second["text"]] == ["Hello?", "Hello?"]
    assert [row["text"] for row in rows(work, "sentences")[:2]] == ["Hello?", "Hello!"]
    assert f"Corrected, and rejected: 1 sentence: {last['id']} (" in said.stderr
