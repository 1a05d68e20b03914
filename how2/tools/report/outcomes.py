"""What became of every video and sentence: it is in the dataset, or it was lost for one reason."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from how2.processing.decisions.store import Decisions, video_text
from how2.records import Failure, Features, Member, Video
from how2.stages import COMMANDS
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

STAGES = list(COMMANDS)


class Loss(NamedTuple):
    """The command at which a video or a sentence was left out, and its reason."""

    stage: str
    reason: str


LOW_SCORE = Loss("align", "low_score")
EXCLUDED = Loss("assemble", "excluded")
WAITING = Loss("assemble", "waiting")


class SentenceOutcome(Struct):
    """A sentence, and why it is not in the dataset if it is not."""

    entry: SentenceEntry
    loss: Loss | None


class VideoOutcome(Struct):
    """A video with its split or its loss, and the outcome of each of its sentences."""

    entry: VideoEntry
    split: str | None
    loss: Loss | None
    # What the stage that set the video aside said of it.
    detail: str
    sentences: list[SentenceOutcome]
    # Failures that did not keep the video out of the dataset.
    flags: list[Failure]

    @property
    def kept(self) -> list[SentenceEntry]:
        """The sentences that are in the dataset."""
        return [sentence.entry for sentence in self.sentences if sentence.loss is None]

    @property
    def counted(self) -> list[SentenceEntry]:
        """The sentences that the statistics cover: those in the dataset, or on their way if the video is."""
        wanted = WAITING if self.loss == WAITING else None
        return [sentence.entry for sentence in self.sentences if sentence.loss == wanted]


def video_outcomes(workdir: Workdir) -> Iterator[VideoOutcome]:
    """Yield the outcome of every video that was asked for, fetched or not."""
    members = {member.video_id: member for member in workdir.members}
    failures: dict[str, list[Failure]] = defaultdict(list)
    for failure in sorted(workdir.failures, key=lambda failure: STAGES.index(stage_of(failure))):
        failures[failure.video_id].append(failure)
    for entry in Catalog(workdir):
        yield _outcome(entry, members.get(entry.video.id), failures.pop(entry.video.id, []))
    for video_id, unfetched in failures.items():
        yield _outcome(VideoEntry(Video(id=video_id), Features(video_id=video_id), []), None, unfetched)


def excluded_ids(outcome: VideoOutcome, exclusions: Decisions | None) -> set[str]:
    """Return the ids of a video's excluded sentences, or its own id if a list names the video itself."""
    video_id = outcome.entry.video.id
    if outcome.loss != EXCLUDED:
        return {each.entry.sentence.id for each in outcome.sentences if each.loss == EXCLUDED}
    # splits.jsonl gives the same reason to a video whose sentences were excluded one by one.
    text, ids = video_text(outcome.entry), set()
    for decision in exclusions.of(video_id) if exclusions else ():
        ids.update([video_id] if decision.entry.id == video_id else decision.sentences(text))
    return ids or {video_id}


def stage_of(failure: Failure) -> str:
    """Return the step of the funnel that a failure belongs to. Users' own stages count as features."""
    return failure.stage if failure.stage in STAGES else "extract-features"


def _outcome(entry: VideoEntry, member: Member | None, failures: list[Failure]) -> VideoOutcome:
    member = member or Member(video_id=entry.video.id, split=None)
    assembled = set(member.sentences if member.split else ())
    kept = {each.sentence.id for each in entry.sentences if each.kept} & assembled
    # A video of How2's summary task is in its split without any sentences.
    split = member.split if kept or not member.sentences else None
    cause = None if split else next((failure for failure in failures if failure.set_aside), None)
    if cause:
        loss = Loss(stage_of(cause), cause.reason)
    elif split:
        loss = None
    else:
        loss = Loss("assemble", member.reason) if member.reason else WAITING
    excluded = set(member.excluded)
    sentences = [
        SentenceOutcome(each, None if each.sentence.id in kept else _sentence_loss(each, loss, excluded))
        for each in entry.sentences
    ]
    detail = cause.detail if cause else ""
    return VideoOutcome(entry, split, loss, detail, sentences, failures if loss in (None, WAITING) else [])


def _sentence_loss(entry: SentenceEntry, video_loss: Loss | None, excluded: set[str]) -> Loss:
    if video_loss and STAGES.index(video_loss.stage) <= STAGES.index("align"):
        return video_loss
    if entry.alignment and not entry.kept:
        return Loss("align", entry.alignment.reason) if entry.alignment.reason else LOW_SCORE
    if entry.sentence.id in excluded:
        return EXCLUDED
    return video_loss or WAITING


def aligned_seconds(entry: SentenceEntry) -> float:
    """Return the length of a sentence's clip, or 0 if it has no times."""
    span = entry.span
    return span[1] - span[0] if span else 0.0


def best_span(entry: SentenceEntry) -> tuple[float, float] | None:
    """Return where a sentence was found or, failing that, where its subtitles put it."""
    start, end = entry.sentence.start, entry.sentence.end
    return entry.span or (None if start is None or end is None else (start, end))
