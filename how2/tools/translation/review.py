"""Which answers count. The verdicts depend on all answers so far, whichever file each came in."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from how2.records import Translation
from how2.tools.translation.store import Answer, Task, Wording, wording
from how2.tools.translation.words import contains
from how2.workdir.catalog import POST_EDIT

MAX_PER_WORKER = 5_000

ACCEPTED = "accepted"
BANNED = "discarded: the worker is banned"
OVER_CAP = f"not used: the worker has reached {MAX_PER_WORKER:,} sentences"
SPARE = "not used: the sentence already has accepted text"


@dataclass
class Worker:
    answers: int = 0
    # Answers to tasks with a planted word, and the tasks in which the word was left.
    checks: int = 0
    failed: list[Task] = field(default_factory=list)


@dataclass
class Review:
    post_edits: dict[Wording, Translation]
    workers: dict[str, Worker]
    verdicts: dict[Answer, str]


def review(
    answers: Sequence[Answer], tasks: Mapping[str, Task], accepted: Mapping[Wording, Translation]
) -> Review:
    """What was `accepted` stands unless its author is banned. Otherwise a sentence's first answer counts."""
    workers = _check_workers(answers, tasks)
    banned = {name for name, worker in workers.items() if worker.failed}
    post_edits = {key: row for key, row in accepted.items() if row.author not in banned}
    counts = Counter(row.author for row in post_edits.values())
    verdicts = {}
    for answer in answers:
        task = tasks[answer.task]
        standing = post_edits.get(wording(task))
        if answer.worker in banned:
            verdicts[answer] = BANNED
        elif standing:
            is_this_answer = (standing.author, standing.text) == (answer.worker, answer.text)
            verdicts[answer] = ACCEPTED if is_this_answer else SPARE
        elif counts[answer.worker] >= MAX_PER_WORKER:
            verdicts[answer] = OVER_CAP
        else:
            verdicts[answer] = ACCEPTED
            counts[answer.worker] += 1
            post_edits[wording(task)] = Translation(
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
