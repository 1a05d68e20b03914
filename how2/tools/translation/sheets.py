"""Read a returned CSV, as a crowd platform or a spreadsheet saved it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.common.tables import read_table, unguarded
from how2.processing.translation.words import tidy
from how2.workdir.translations import Answer, EditingTask

# The last three are Mechanical Turk's.
_OPTIONAL = ("sentence", "draft", "status", "reject", "approve")
# Platforms return the empty columns that they were sent beside their own, so their names come first.
_ALIASES = {
    "task": ["task", "input.task", "task id"],
    "sentence": ["input.sentence"],
    "draft": ["input.draft"],
    "translation": ["answer.translation", "output.translation", "post-edit", "translation"],
    "worker": ["worker id", "assignment.worker id", "annotator", "worker"],
    "status": ["assignment status"],
}
# What is left of a cell that a spreadsheet took for a formula.
_ERROR_VALUE = re.compile(r"#[A-Z/0]+[?!]|#N/A|Err:\d+")


class SheetRow(NamedTuple):
    """A row's answer, with the sentence and draft that came back beside it."""

    answer: Answer
    sentence: str
    draft: str

    def edits_draft(self, tasks: Mapping[str, EditingTask]) -> bool:
        """Return whether someone typed into the `draft` column."""
        task = tasks.get(self.answer.task)
        return task is not None and self.draft not in ("", task.shown)


def read_sheet(path: Path) -> list[SheetRow]:
    """Return a file's rows without checking them against the tasks."""
    rows = []
    for cells in read_table(path, ("task", "translation", "worker"), _OPTIONAL, _ALIASES):
        cell = {column: tidy(unguarded(text)) for column, text in cells.items()}
        text = "" if _ERROR_VALUE.fullmatch(cell["translation"]) else cell["translation"]
        answer = Answer(cell["task"].lower(), _worker(cell["worker"]), text, _is_rejected(cell))
        rows.append(SheetRow(answer, cell["sentence"], cell["draft"]))
    return rows


def read_answers(path: Path, tasks: Mapping[str, EditingTask]) -> list[Answer]:
    """Return a file's answers to known tasks, and refuse a file that may have been damaged as a whole."""
    rows = read_sheet(path)
    known = [row for row in rows if row.answer.task in tasks]
    if not known:
        raise How2Error(f"{path} has no task of this work folder and language in its `task` column.")
    answered = [row for row in known if row.answer.text]
    if not answered:
        raise How2Error(f"The `translation` column of {path} is empty. The edited text belongs there.")
    _check_rows(path, answered, tasks)
    _check_encoding(path, answered, tasks)
    if unknown := [row.answer.task for row in rows if row.answer.task not in tasks]:
        say(
            f"{path}: skipped {counted(len(unknown), 'row')} of an unknown task, such as {unknown[0][:40]!r}."
        )
    if unanswered := len(known) - len(answered):
        say(f"{path}: skipped {counted(unanswered, 'row')} without a translation.")
    return [row.answer for row in answered]


def _is_rejected(cell: Mapping[str, str]) -> bool | None:
    """Return the requester's verdict on a row, or None if there is none yet. `Reject` holds the reason."""
    marked = {name for name in ("reject", "approve") if cell[name].lower() not in ("", "0", "false", "no")}
    status = cell["status"].lower()
    if "reject" in marked or (status == "rejected" and not marked):
        return True
    return False if marked or status == "approved" else None


def _worker(name: str) -> str:
    """Return one name for `Ana` and `ana`, and for `007`, `7` and `7.0`, so that a ban and the cap hold."""
    return re.sub(r"\A0*(\d+)(?:[.,]0+)?\Z", r"\1", name.casefold())


def _check_rows(path: Path, rows: list[SheetRow], tasks: Mapping[str, EditingTask]) -> None:
    sources = {task.source for task in tasks.values()}
    for row in rows:
        task = tasks[row.answer.task]
        if not row.answer.worker:
            raise How2Error(f"In {path}, task {task.id} has a translation but no `worker`. Fill that in.")
        if re.fullmatch(r"\d[.,]\d+e\+\d+", row.answer.worker):
            raise How2Error(
                f"In {path}, a spreadsheet has rounded a worker's id to {row.answer.worker.upper()}. "
                "Collect the platform's own file."
            )
        if row.sentence != task.source and row.sentence in sources:
            raise How2Error(
                f"In {path}, task {task.id} stands beside another task's sentence. "
                "Was one column sorted without the others?"
            )


def _check_encoding(path: Path, rows: list[SheetRow], tasks: Mapping[str, EditingTask]) -> None:
    """Refuse a file whose drafts, which are known, came back garbled by a wrong code page."""
    pairs = [(tasks[row.answer.task].shown, row.draft) for row in rows if row.draft]
    pairs = [(sent, returned) for sent, returned in pairs if not sent.isascii()]
    garbled = [(sent, back) for sent, back in pairs if sent != back and _ascii(sent) == _ascii(back)]
    if len(garbled) * 2 > len(pairs):
        sent, returned = garbled[0]
        raise How2Error(
            f"{path} was saved in an encoding that garbles letters: {sent[:60]!r} came back as "
            f"{returned[:60]!r}. Save it as CSV UTF-8."
        )


def _ascii(text: str) -> str:
    return re.sub(r"[^!-~]|\?", "", text)
