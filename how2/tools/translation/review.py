"""Collect workers' answers and decide which count. That depends on all answers so far, from any file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from how2.common.errors import How2Error
from how2.common.tables import write_table
from how2.records import Translation
from how2.tools.translation.sheets import read_answers
from how2.tools.translation.store import Answer, SentenceKey, Store, Task, sentence_key
from how2.tools.translation.words import contains
from how2.workdir.catalog import POST_EDIT

MAX_PER_WORKER = 5_000

ACCEPTED = "accepted"
BANNED = "discarded: the worker is banned"
OVER_CAP = f"not used: the worker has reached {MAX_PER_WORKER:,} sentences"
DUPLICATE = "not used: the sentence already has accepted text"


@dataclass
class Worker:
    """One worker's numbers of answers and checks."""

    answers: int = 0
    # Answers to tasks with a planted word, and the tasks in which the word was left.
    checks: int = 0
    failed: list[Task] = field(default_factory=list)


@dataclass
class Review:
    """The accepted translations, each worker's record and each answer's verdict."""

    post_edits: dict[SentenceKey, Translation]
    workers: dict[str, Worker]
    verdicts: dict[Answer, str]


def review(
    answers: Sequence[Answer], tasks: Mapping[str, Task], accepted: Mapping[SentenceKey, Translation]
) -> Review:
    """Return the verdicts. Accepted text stays unless its author is banned; else the first answer counts."""
    workers = _check_workers(answers, tasks)
    banned = {name for name, worker in workers.items() if worker.failed}
    post_edits = {key: row for key, row in accepted.items() if row.author not in banned}
    counts = Counter(row.author for row in post_edits.values())
    verdicts = {}
    for answer in answers:
        task = tasks[answer.task]
        existing = post_edits.get(sentence_key(task))
        if answer.worker in banned:
            verdicts[answer] = BANNED
        elif existing:
            is_this_answer = (existing.author, existing.text) == (answer.worker, answer.text)
            verdicts[answer] = ACCEPTED if is_this_answer else DUPLICATE
        elif counts[answer.worker] >= MAX_PER_WORKER:
            verdicts[answer] = OVER_CAP
        else:
            verdicts[answer] = ACCEPTED
            counts[answer.worker] += 1
            post_edits[sentence_key(task)] = Translation(
                video_id=task.video_id,
                source=task.source,
                text=answer.text,
                kind=POST_EDIT,
                author=answer.worker,
            )
    return Review(post_edits, workers, verdicts)


def _check_workers(answers: Sequence[Answer], tasks: Mapping[str, Task]) -> dict[str, Worker]:
    workers: dict[str, Worker] = defaultdict(Worker)
    for answer in answers:
        worker, task = workers[answer.worker], tasks[answer.task]
        worker.answers += 1
        if task.planted:
            worker.checks += 1
            if contains(answer.text, task.planted):
                worker.failed.append(task)
    return dict(sorted(workers.items()))


class Collected(NamedTuple):
    """What collecting some files changed."""

    # Of the answers that had not been collected before.
    verdicts: Counter[str]
    banned: dict[str, Worker]
    # Sentences accepted earlier, whose author is now banned.
    withdrawn: int


def collect_files(store: Store, paths: Sequence[Path]) -> Collected:
    """Add the answers in returned CSV files to the work folder, and review all answers again."""
    tasks, earlier = store.tasks(), store.answers()
    if not tasks:
        raise How2Error(f"No '{store.language}' tasks were written here. Run `how2 translate tasks` first.")
    if orphan := next((answer for answer in earlier if answer.task not in tasks), None):
        raise How2Error(f"{store.tasks_path} has lost task {orphan.task}. Restore it from a backup.")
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
