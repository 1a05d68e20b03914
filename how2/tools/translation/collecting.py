"""Collect the CSV files that workers return, and keep a table of the workers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from how2.common.errors import How2Error
from how2.common.tables import write_table
from how2.processing.translation.review import Review, Worker, read_collected, review
from how2.tools.translation.sheets import read_answers
from how2.tools.translation.store import Store
from how2.workdir.catalog import POST_EDIT


class Collected(NamedTuple):
    """What collecting some files changed."""

    # Of the answers that had not been collected before.
    verdicts: Counter[str]
    banned: dict[str, Worker]
    # Sentences accepted earlier, whose answer is now rejected or whose author is now banned.
    withdrawn: int


def collect_files(store: Store, paths: Sequence[Path]) -> Collected:
    """Add the answers in returned CSV files to the work folder, and review all answers again."""
    earlier, tasks = read_collected(store)
    if not tasks:
        raise How2Error(f"No '{store.language}' tasks were written here. Run `how2 translate tasks` first.")
    seen = set(earlier)
    returned = dict.fromkeys(answer for path in paths for answer in read_answers(path, tasks))
    fresh = [answer for answer in returned if answer not in seen]
    before = store.translations(POST_EDIT)
    result = review([*earlier, *fresh], tasks, before)
    # The answers go first: all else follows from them, so the next run completes an interrupted one.
    store.save_answers([*earlier, *fresh])
    store.save_translations(POST_EDIT, result.post_edits.values())
    _write_workers(store.workers_path, result)
    active = {answer.worker for answer in fresh}
    return Collected(
        Counter(result.verdicts[answer] for answer in fresh),
        {name: worker for name, worker in result.workers.items() if worker.failed and name in active},
        sum(result.post_edits.get(key) != row for key, row in before.items()),
    )


def _write_workers(path: Path, result: Review) -> None:
    accepted = Counter(row.author for row in result.post_edits.values())
    rows = []
    for name, worker in result.workers.items():
        counts = worker.answers, accepted[name], worker.checks, len(worker.failed)
        rows.append((name, *map(str, counts), "yes" if worker.failed else "no"))
    write_table(path, ("worker", "answers", "accepted", "checks", "failed", "banned"), rows)
