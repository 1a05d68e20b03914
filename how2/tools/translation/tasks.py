"""Write the CSV that goes to a crowd platform. The list of planted words stays in the work folder."""

import hashlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.common.tables import write_table
from how2.records import Translation
from how2.tools.translation.planting import Planter
from how2.tools.translation.sheets import read_sheet
from how2.tools.translation.store import Store
from how2.workdir.translations import DRAFT, EditingTask, sentence_key


def write_tasks(store: Store, path: Path, limit: int | None, clip_url: str | None) -> None:
    """Write the first `limit` waiting sentences that have a draft to a CSV file."""
    backlog = store.backlog
    drafts = backlog.doubtful | store.translations(DRAFT)
    ready = [drafts[waiting] for waiting in backlog.clips if waiting in drafts]
    if not ready:
        raise How2Error(
            f"No waiting sentence has a '{store.language}' draft. Run `how2 translate draft` first."
        )
    _refuse_to_overwrite_work(store, path)
    chosen = ready[:limit]
    planted = Planter(store.language, list(drafts.values())).plant(chosen)
    tasks = [_task(store.language, draft, *shown) for draft, shown in zip(chosen, planted, strict=True)]
    clips = [backlog.clips[sentence_key(task)] for task in tasks]
    # The key goes first: a CSV without one could never be collected.
    store.add_tasks(tasks)
    rows = (
        (task.id, task.source, task.shown, _address(clip, clip_url), "", "")
        for task, clip in zip(tasks, clips, strict=True)
    )
    write_table(path, ("task", "sentence", "draft", "clip", "translation", "worker"), rows)
    if without_draft := len(backlog.clips) - len(ready):
        say(f"Left out {counted(without_draft, 'sentence')} without a draft.")
    if None in clips:
        say(f"No clip for {counted(clips.count(None), 'task')}: no media, or `how2 cut` has not run.")
    checks = sum(task.planted is not None for task in tasks)
    say(
        f"Wrote {counted(len(tasks), 'task')}, {checks:,} with a planted word. Have the columns "
        "`translation` and `worker` filled in, then run `how2 translate collect FILE`."
    )


def _task(language: str, draft: Translation, shown: str, planted: str | None) -> EditingTask:
    # Hashing the clean draft gives a new id to a task whose key differs, and tells a worker nothing.
    identity = "\n".join([language, draft.video_id, draft.source, draft.text, shown])
    # The letter keeps a spreadsheet from reading the id as a number.
    task_id = f"t{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    return EditingTask(id=task_id, video_id=draft.video_id, source=draft.source, shown=shown, planted=planted)


def _address(clip: str | None, clip_url: str | None) -> str:
    return f"{clip_url.rstrip('/')}/{quote(clip)}" if clip and clip_url else clip or ""


def _refuse_to_overwrite_work(store: Store, path: Path) -> None:
    """Raise if the file holds uncollected text, as people often fill in the CSV in place."""
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(How2Error):
        tasks, collected = store.tasks(), set(store.answers())
        if all(
            row.answer in collected if row.answer.text else not row.edits_draft(tasks)
            for row in read_sheet(path)
        ):
            return
    raise How2Error(
        f"{path} holds text that has not been collected. Collect it, or name another file with --out."
    )
