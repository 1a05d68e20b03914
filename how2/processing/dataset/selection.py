"""Which videos and sentences go into the dataset, and into which split."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from how2.common.console import counted, say, say_ids
from how2.common.errors import How2Error
from how2.common.files import read_text, write_bytes
from how2.processing.dataset import groups, splits
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.text.normalise import normalise
from how2.records import Member
from how2.workdir.catalog import VideoEntry

# How fast people speak, for the length of a text that has no sound.
_CHARACTERS_PER_SECOND = 15


class _Assignments(msgspec.Struct):
    """Every split ever given, so that a video that comes back finds its own again."""

    weights: dict[str, float]
    splits: dict[str, str]


@dataclass
class Rules:
    """What the user has asked of the splits."""

    weights: dict[str, float]
    best_hours: float | None = None
    # One of `groups.KINDS`, or each video's labels from a table.
    group_by: str | dict[str, set[str]] | None = None
    # The splits that a table sets outright.
    fixed: dict[str, str] = field(default_factory=dict)
    # Whether to forget the splits that videos have.
    resplit: bool = False


class Selection:
    """Collects the videos one by one, and then gives each a split or a reason for having none."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._members: list[Member] = []
        # For the videos whose split no recipe fixes.
        self._signatures: dict[str, splits.Signature] = {}
        self._scores: dict[str, float] = {}
        self._machine: set[str] = set()
        self._seconds: dict[str, float] = {}
        # The labels that have to stay within a split, and others that are only reported if they do not.
        self._labels: dict[str, set[str]] = {}
        self._watched: dict[str, set[str]] = {}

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
            self._seconds[video.id] = member.seconds or len(text) / _CHARACTERS_PER_SECOND
            if any(each.sentence.origin == MACHINE for each in entry.sentences):
                self._machine.add(video.id)
            by = self._rules.group_by or {}
            self._labels[video.id] = (
                groups.labels(entry, by) if isinstance(by, str) else {*by.get(video.id, ())}
            )
            self._watched[video.id] = groups.labels(entry, "speaker") | groups.labels(entry, "channel")

    def members(self, assignments: Path) -> list[Member]:
        """Return every video that was added. The file `assignments` keeps their splits from run to run."""
        if self._rules.best_hours:
            self._keep_best(self._rules.best_hours * 3600)
        if self._signatures:
            assigned = self._assign(assignments)
            for member in self._members:
                if member.video_id in self._signatures:
                    member.split = assigned[member.video_id]
            self._note_leaks([member for member in self._members if member.video_id in self._signatures])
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
        rules, labels = self._rules, {video_id: self._labels[video_id] for video_id in self._signatures}
        if rules.group_by and (alone := sum(not each for each in labels.values())):
            what = rules.group_by if isinstance(rules.group_by, str) else "group"
            say(f"No {what} is known for {counted(alone, 'video')}, so each is split on its own.")
        for group in splits.similar_groups(self._signatures):
            for video_id in group if len(group) > 1 else ():
                labels[video_id].add(f"the text of {group[0]}")
        linked, given = splits.linked_groups(labels), self._earlier_splits(path) | rules.fixed
        if rules.group_by:
            given |= splits.assign_by_hours(linked, rules.weights, given, self._seconds, self._machine)
        else:
            # Machine text may have to make way in val and test, but not against the user's table.
            given |= splits.assign(linked, rules.weights, given, self._machine - rules.fixed.keys())
        write_bytes(path, msgspec.json.encode(_Assignments(rules.weights, given), order="sorted"))
        return given

    def _earlier_splits(self, path: Path) -> dict[str, str]:
        if self._rules.resplit or not path.exists():
            return {}
        try:
            before = msgspec.json.decode(read_text(path), type=_Assignments)
        except msgspec.DecodeError as error:
            raise How2Error(f"{path} is damaged ({error}). `--resplit` draws the splits anew.") from error
        if before.weights != self._rules.weights:
            say("The proportions have changed, so the splits are drawn anew.")
            return {}
        return before.splits

    def _note_leaks(self, members: list[Member]) -> None:
        """Record in each member what it shares with another split, and say so."""
        labels = {
            each.video_id: self._labels[each.video_id] | self._watched[each.video_id] for each in members
        }
        found: dict[str, set[str | None]] = defaultdict(set)
        for member in members:
            for label in labels[member.video_id]:
                found[label].add(member.split)
        for member in members:
            member.leaks = sorted(label for label in labels[member.video_id] if len(found[label]) > 1)
        if leaks := sorted(label for label, each in found.items() if len(each) > 1):
            say_ids("In more than one split", "leak", leaks)
            say("Videos keep their splits. `--resplit` draws them anew; `--group-by` keeps groups whole.")


def _score(entry: VideoEntry) -> float:
    """Return the mean score of all a video's sentences, rejected ones too, weighted by their words."""
    rows = [each.alignment for each in entry.sentences if each.alignment]
    return sum((row.score or 0) * len(row.words) for row in rows) / max(
        sum(len(row.words) for row in rows), 1
    )
