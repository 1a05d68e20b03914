"""What became of every video and sentence: it is in the dataset, or it was lost for one reason."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from how2.records import Failure, Features, Member, Video
from how2.stages import COMMANDS
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry

STAGES = list(COMMANDS)
# The folders of an absolute path. A name may have spaces, but does not end where a path may start.
_FOLDERS = re.compile(r"""(?<![^\s'"`(=])(?:/|[A-Za-z]:[/\\]|\\\\)(?:(?! )[^/\\\n]+(?<![ '"`(=])[/\\]+)+""")


class Loss(NamedTuple):
    """The command at which a video or a sentence was left out, and its reason."""

    stage: str
    reason: str


EXCLUDED = Loss("assemble", "excluded")
FAILS_KEEP = Loss("assemble", "fails_keep")
WAITING = Loss("assemble", "waiting")


class VideoOutcome:
    """A video with its split or its loss, and each of its sentences with its loss if it has one."""

    def __init__(self, entry: VideoEntry, member: Member | None, failures: list[Failure]) -> None:
        member = member or Member(video_id=entry.video.id, split=None)
        assembled = set(member.sentences if member.split else ())
        kept = {each.sentence.id for each in entry.sentences if each.kept} & assembled
        self.entry = entry
        # A video of How2's summary task is in its split without any sentences.
        self.split = member.split if kept or not member.sentences else None
        self.loss: Loss | None = None
        # What the stage that set the video aside said of it.
        self.detail = ""
        if not self.split:
            self.loss = Loss("assemble", member.reason) if member.reason else WAITING
            if cause := next((failure for failure in failures if failure.set_aside), None):
                self.loss, self.detail = loss_of(cause), cause.detail
        # Failures that did not keep the video out of the dataset.
        self.flags = failures if self.loss in (None, WAITING) else []
        self._left_out = dict.fromkeys(member.excluded, EXCLUDED) | dict.fromkeys(member.filtered, FAILS_KEEP)
        self.sentences = [(e, None if e.sentence.id in kept else self._loss_of(e)) for e in entry.sentences]
        # The statistics cover the sentences in the dataset, or those on their way to it if the video is.
        wanted = WAITING if self.loss == WAITING else None
        self.counted = [each for each, loss in self.sentences if loss == wanted]

    def _loss_of(self, entry: SentenceEntry) -> Loss:
        if self.loss and STAGES.index(self.loss.stage) <= STAGES.index("align"):
            return self.loss
        if entry.alignment and not entry.kept:
            return Loss("align", entry.alignment.reason or "low_score")
        return self._left_out.get(entry.sentence.id) or self.loss or WAITING


def video_outcomes(catalog: Catalog) -> Iterator[VideoOutcome]:
    """Yield the outcome of every video that was asked for, fetched or not."""
    workdir = catalog.workdir
    members = {member.video_id: member for member in workdir.members}
    failures: dict[str, list[Failure]] = defaultdict(list)
    for failure in sorted(workdir.failures, key=lambda failure: STAGES.index(loss_of(failure).stage)):
        failures[failure.video_id].append(replace(failure, detail=without_folders(failure.detail)))
    for entry in catalog:
        yield VideoOutcome(entry, members.get(entry.video.id), failures.pop(entry.video.id, []))
    for video_id, unfetched in failures.items():
        yield VideoOutcome(VideoEntry(Video(id=video_id), Features(video_id=video_id), []), None, unfetched)


def loss_of(failure: Failure) -> Loss:
    """Return a failure's step of the funnel, and its reason. Users' own stages count as features."""
    return Loss(failure.stage if failure.stage in STAGES else "extract-features", failure.reason)


def without_folders(message: str) -> str:
    """Return a message with only the last name of each absolute path, since the page may be published."""
    return _FOLDERS.sub("", message)
