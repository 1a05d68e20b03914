"""Which videos and sentences go into the dataset, and into which split."""

from pathlib import Path

import msgspec

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import read_text, write_bytes
from how2.processing.dataset import splits
from how2.processing.text.normalise import normalise
from how2.records import Member
from how2.workdir.catalog import VideoEntry


class _Assignments(msgspec.Struct):
    """Every split ever given, so that a video that comes back finds its own again."""

    weights: dict[str, float]
    splits: dict[str, str]


class Selection:
    """Collects the videos one by one, and then gives each a split or a reason for having none."""

    def __init__(self, weights: dict[str, float], best_hours: float | None) -> None:
        self._weights = weights
        self._best_hours = best_hours
        self._members: list[Member] = []
        # For the videos whose split no recipe fixes.
        self._signatures: dict[str, splits.Signature] = {}
        self._scores: dict[str, float] = {}

    def add(self, entry: VideoEntry, excluded: set[str]) -> None:
        """Note a video's kept sentences, less those whose ids are `excluded`."""
        video = entry.video
        member = Member(video_id=video.id, split=video.split)
        for each in (each for each in entry.sentences if each.kept):
            if each.sentence.id in excluded:
                member.excluded.append(each.sentence.id)
                continue
            member.sentences.append(each.sentence.id)
            if span := each.span:
                member.seconds += span[1] - span[0]
        member.seconds = round(member.seconds, 3)
        self._members.append(member)
        summary_task_only = "transcript" in video.origins and video.id not in excluded
        if not (member.sentences or summary_task_only):
            member.split, member.reason = None, "excluded" if member.excluded else "no_kept_sentences"
        elif not video.split:
            text = " ".join(each.sentence.text or "" for each in entry.sentences)
            self._signatures[video.id] = splits.signature(normalise(text).split() or [video.id])
            self._scores[video.id] = _score(entry)

    def members(self, assignments: Path) -> list[Member]:
        """Return every video that was added. The file `assignments` keeps their splits from run to run."""
        if self._best_hours:
            self._keep_best(self._best_hours * 3600)
        if self._signatures:
            assigned = self._assign(assignments)
            for member in self._members:
                if member.video_id in self._signatures:
                    member.split = assigned[member.video_id]
        return self._members

    def _keep_best(self, seconds: float) -> None:
        """Leave out the worst-aligned videos, until the rest last no more than `seconds`."""
        candidates = [member for member in self._members if member.video_id in self._scores]
        total = 0.0
        for rank, member in enumerate(sorted(candidates, key=lambda member: -self._scores[member.video_id])):
            total += member.seconds
            if rank and total > seconds:
                member.reason, member.sentences = "beyond_best_hours", []
                del self._signatures[member.video_id]

    def _assign(self, path: Path) -> dict[str, str]:
        weights = self._weights
        given: dict[str, str] = {}
        if path.exists():
            try:
                before = msgspec.json.decode(read_text(path), type=_Assignments)
            except msgspec.DecodeError as error:
                raise How2Error(f"{path} is damaged ({error}). Delete it to draw the splits anew.") from error
            if before.weights == weights:
                given = before.splits
            else:
                say("The proportions have changed, so the splits are drawn anew.")
        assigned = given | splits.assign(splits.similar_groups(self._signatures), weights, given)
        write_bytes(path, msgspec.json.encode(_Assignments(weights, assigned), order="sorted"))
        return assigned


def _score(entry: VideoEntry) -> float:
    """Return the mean score of all a video's sentences, rejected ones too, weighted by their words."""
    rows = [each.alignment for each in entry.sentences if each.alignment]
    return sum((row.score or 0) * len(row.words) for row in rows) / max(
        sum(len(row.words) for row in rows), 1
    )
