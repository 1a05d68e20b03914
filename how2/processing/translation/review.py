"""Decide which of the workers' answers count. That depends on all answers so far, from any file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.processing.translation.store import Answer, SentenceKey, Task, TranslationFiles, sentence_key
from how2.processing.translation.words import contains
from how2.records import Translation
from how2.workdir.catalog import POST_EDIT
from how2.workdir.folder import Workdir

MAX_PER_WORKER = 5_000

ACCEPTED = "accepted"
BANNED = "discarded: the worker is banned"
REJECTED = "discarded: rejected on the platform"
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
    """Return the verdicts. Accepted text stays unless rejected or banned; else the first answer counts."""
    # An answer comes again when its status changes, and then the latest status counts.
    status = {replace(each, rejected=None): each.rejected for each in answers if each.rejected is not None}
    rejected = {(sentence_key(tasks[each.task]), each.worker, each.text) for each in status if status[each]}
    workers = _check_workers(list(dict.fromkeys(replace(each, rejected=None) for each in answers)), tasks)
    banned = {name for name, worker in workers.items() if worker.failed}
    post_edits = {
        key: row
        for key, row in accepted.items()
        if row.author not in banned and (key, row.author, row.text) not in rejected
    }
    counts = Counter(row.author for row in post_edits.values())
    verdicts = {}
    for answer in answers:
        task = tasks[answer.task]
        existing = post_edits.get(sentence_key(task))
        if answer.worker in banned:
            verdicts[answer] = BANNED
        elif (sentence_key(task), answer.worker, answer.text) in rejected:
            verdicts[answer] = REJECTED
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


def read_collected(files: TranslationFiles) -> tuple[list[Answer], dict[str, Task]]:
    """Return the answers so far and the tasks by id, unless an answer's task has been lost."""
    answers, tasks = files.answers(), files.tasks()
    if orphan := next((answer for answer in answers if answer.task not in tasks), None):
        raise How2Error(f"{files.tasks_path} has lost task {orphan.task}. Restore it from a backup.")
    return answers, tasks


def mend_translations(workdir: Workdir) -> None:
    """Restore from the workers' answers any accepted text that a language's translations have lost."""
    for path in sorted(workdir.translations.glob("*/answers.jsonl")):
        files = TranslationFiles(workdir, path.parent.name)
        try:
            answers, tasks = read_collected(files)
        except How2Error as error:
            say(f"Cannot check that {files.translations_path.name} has all the accepted text. {error}")
            continue
        if moved_to := files.set_aside_unreadable():
            say(f"{files.translations_path} was damaged. Its unreadable lines are now in {moved_to}.")
        before = files.translations(POST_EDIT)
        after = review(answers, tasks, before).post_edits
        if after != before:
            files.save_translations(POST_EDIT, after.values())
        if restored := len(after.keys() - before.keys()):
            say(
                f"Restored {counted(restored, 'accepted translation')} to {files.translations_path} from the "
                "workers' answers. `how2 translate draft` makes any lost drafts again."
            )
