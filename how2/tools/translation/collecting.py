"""Collect the CSV files that workers return, and keep a table of the workers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.common.tables import write_table
from how2.processing.translation.review import Review
from how2.tools.translation.sheets import read_answers
from how2.tools.translation.store import Store
from how2.workdir.translations import POST_EDIT, EditingTask


def collect_files(store: Store, paths: Sequence[Path]) -> list[str]:
    """Add the answers in returned CSV files, review all answers again, and return lines on what changed."""
    earlier, tasks = store.answers_and_tasks()
    if not tasks:
        raise How2Error(f"No '{store.language}' tasks were written here. Run `how2 translate tasks` first.")
    seen = set(earlier)
    returned = dict.fromkeys(answer for path in paths for answer in read_answers(path, tasks))
    fresh = [answer for answer in returned if answer not in seen]
    before = store.translations(POST_EDIT)
    review = Review([*earlier, *fresh], tasks, before)
    # The answers go first: all else follows from them, so the next run completes an interrupted one.
    store.save_answers([*earlier, *fresh])
    store.save_translations(POST_EDIT, review.post_edits.values())
    _write_workers(store.workers_path, review, tasks)
    if not fresh:
        say("Nothing new: these answers were collected before.")
    lines = []
    for name in sorted(review.banned.keys() & {answer.worker for answer in fresh}):
        task = review.banned[name][0]
        lines.append(f"Banned {name}, who left {task.planted!r} in task {task.id}.")
    for verdict, count in sorted(Counter(review.verdicts[answer] for answer in fresh).items()):
        lines.append(f"{counted(count, 'answer')} {verdict}.")
    if withdrawn := sum(review.post_edits.get(key) != row for key, row in before.items()):
        lines.append(f"{counted(withdrawn, 'earlier answer')} withdrawn: the worker is banned or rejected.")
    return lines


def _write_workers(path: Path, review: Review, tasks: Mapping[str, EditingTask]) -> None:
    answers = Counter(answer.worker for answer in review.distinct)
    checks = Counter(answer.worker for answer in review.distinct if tasks[answer.task].planted)
    rows = []
    for name in sorted(answers):
        counts = answers[name], review.accepted_counts[name], checks[name], len(review.banned.get(name, ()))
        rows.append((name, *map(str, counts), "yes" if name in review.banned else "no"))
    write_table(path, ("worker", "answers", "accepted", "checks", "failed", "banned"), rows)
