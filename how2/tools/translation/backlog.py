"""The sentences that still lack a translation by a person."""

from typing import NamedTuple

from how2.common.errors import How2Error
from how2.tools.translation.store import Store, Wording
from how2.workdir.catalog import Catalog


class Backlog(NamedTuple):
    # In the corpus's order, each with the path of its clip if it has one.
    clips: dict[Wording, str | None]
    # Every sentence's wording by its id, whether it waits or not.
    wordings: dict[str, Wording]


def read_backlog(store: Store) -> Backlog:
    """What was set aside or left out of the dataset is not worth a worker's pay."""
    workdir = store.workdir
    members = list(workdir.members)
    left_out = {member.video_id for member in members if member.split is None}
    excluded = {sentence for member in members for sentence in member.excluded}
    backlog, any_kept = Backlog({}, {}), False
    for video in Catalog(workdir):
        for entry in video.sentences:
            sentence, clip = entry.sentence, entry.clip
            if not sentence.text:
                continue
            wording = backlog.wordings[sentence.id] = sentence.video_id, sentence.text
            any_kept |= entry.kept
            in_dataset = entry.kept and sentence.video_id not in left_out and sentence.id not in excluded
            if in_dataset and store.language not in entry.translations:
                backlog.clips.setdefault(wording, (clip.video or clip.audio) if clip else None)
    if not any_kept:
        workdir.require(workdir.alignments, "align")
        raise How2Error(f"{workdir.root} has no kept sentence with text. `how2 status` says why.")
    return backlog
