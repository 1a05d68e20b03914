"""Decide which of the workers' answers count. That depends on all answers so far, from any file."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.processing.translation.words import contains
from how2.records import Translation
from how2.workdir.folder import Workdir
from how2.workdir.translations import (
    POST_EDIT,
    Answer,
    EditingTask,
    SentenceKey,
    TranslationFiles,
    sentence_key,
    translation,
)

MAX_PER_WORKER = 5_000

ACCEPTED = "accepted"
BANNED = "discarded: the worker is banned"
REJECTED = "discarded: rejected on the platform"
OVER_CAP = f"not used: the worker has reached {MAX_PER_WORKER:,} sentences"
DUPLICATE = "not used: the sentence already has accepted text"


class Review:
    """The verdicts. Accepted text stays unless rejected or banned, and otherwise the first answer counts."""

    def __init__(
        self,
        answers: Sequence[Answer],
        tasks: Mapping[str, EditingTask],
        accepted: Mapping[SentenceKey, Translation],
    ) -> None:
        # An answer comes again when its status changes, and then the latest status counts.
        status = {replace(a, rejected=None): a.rejected for a in answers if a.rejected is not None}
        self._rejected = {(sentence_key(tasks[a.task]), a.worker, a.text) for a in status if status[a]}
        self.distinct = list(dict.fromkeys(replace(answer, rejected=None) for answer in answers))
        # The tasks in which each banned worker left the planted word.
        self.banned: dict[str, list[EditingTask]] = {}
        for answer in self.distinct:
            task = tasks[answer.task]
            if task.planted and contains(answer.text, task.planted):
                self.banned.setdefault(answer.worker, []).append(task)
        self.post_edits = {
            key: row
            for key, row in accepted.items()
            if row.author not in self.banned and (key, row.author, row.text) not in self._rejected
        }
        self.accepted_counts = Counter(row.author for row in self.post_edits.values())
        self.verdicts = {answer: self._judge(answer, tasks[answer.task]) for answer in answers}

    def _judge(self, answer: Answer, task: EditingTask) -> str:
        """Return an answer's verdict, and add its text to the post-edits if it is accepted."""
        key = sentence_key(task)
        if answer.worker in self.banned:
            return BANNED
        if (key, answer.worker, answer.text) in self._rejected:
            return REJECTED
        if existing := self.post_edits.get(key):
            return ACCEPTED if (existing.author, existing.text) == (answer.worker, answer.text) else DUPLICATE
        if self.accepted_counts[answer.worker] >= MAX_PER_WORKER:
            return OVER_CAP
        self.accepted_counts[answer.worker] += 1
        self.post_edits[key] = translation(key, answer.text, POST_EDIT, answer.worker)
        return ACCEPTED


def mend_translations(workdir: Workdir) -> None:
    """Restore from the workers' answers any accepted text that a language's translations have lost."""
    for path in sorted(workdir.translations.glob("*/answers.jsonl")):
        files = TranslationFiles(workdir, path.parent.name)
        try:
            answers, tasks = files.answers_and_tasks()
        except How2Error as error:
            say(f"Cannot check that {files.translations_path.name} has all the accepted text. {error}")
            continue
        if moved_to := files.set_aside_unreadable():
            say(f"{files.translations_path} was damaged. Its unreadable lines are now in {moved_to}.")
        before = files.translations(POST_EDIT)
        after = Review(answers, tasks, before).post_edits
        if after != before:
            files.save_translations(POST_EDIT, after.values())
        if restored := len(after.keys() - before.keys()):
            say(
                f"Restored {counted(restored, 'accepted translation')} to {files.translations_path} from the "
                "workers' answers. `how2 translate draft` makes any lost drafts again."
            )
