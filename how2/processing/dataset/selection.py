"""Which videos and sentences go into the dataset, and into which split."""

import math
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from how2.common.console import counted, first_few, say, say_ids
from how2.common.errors import How2Error
from how2.common.files import read_text, write_bytes
from how2.processing.dataset import groups, splits
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.text.normalise import normalise
from how2.records import Member
from how2.workdir.catalog import VideoEntry

# How fast people speak, for the length of a text that has no sound.
_CHARACTERS_PER_SECOND = 15
# A speaker who has this share of the videos of some similar voices is taken to be all of them.
_LECTURER_SHARE = 0.9


class _Assignments(msgspec.Struct):
    """Every split ever given, so that a video that comes back finds its own again."""

    weights: dict[str, float]
    splits: dict[str, str]
    # The splits under other proportions, which hold again when those return.
    earlier: list["_Assignments"] = []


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

    def __init__(self, rules: Rules, language: str) -> None:
        self._rules, self._language = rules, language
        self._members: list[Member] = []
        # For all videos but those of a recipe that has the corpus to itself.
        self._signatures: dict[str, splits.Signature] = {}
        self._scores: dict[str, float] = {}
        self._machine: set[str] = set()
        self._seconds: dict[str, float] = {}
        # The labels that have to stay within a split.
        self._labels: dict[str, set[str]] = {}
        # The videos of each label that stays within a split if it can, by its kind, the weightiest first.
        self._shared: dict[str, dict[str, list[str]]] = {
            kind: defaultdict(list) for kind in ("speaker", "text", "voice", "channel")
        }
        # Those of the labels that would leave val or test empty.
        self._too_wide: list[str] = []

    def add(self, entry: VideoEntry, excluded: Set[str], filtered: Set[str]) -> Member:
        """Return a video's member, without the sentences that are `excluded`, or `filtered` by `--keep`."""
        video = entry.video
        member = Member(video_id=video.id, split=video.split)
        for each in (each for each in entry.sentences if each.kept):
            if each.sentence.id in excluded or each.sentence.id in filtered:
                member.excluded.append(each.sentence.id)
                continue
            member.sentences.append(each.sentence.id)
            if span := each.span:
                member.seconds += span[1] - span[0]
        member.filtered = [name for name in member.excluded if name not in excluded]
        member.seconds = round(member.seconds, 3)
        self._members.append(member)
        summary_task_only = "transcript" in video.origins and video.id not in excluded
        if not (member.sentences or summary_task_only):
            member.split, member.reason = None, "excluded" if member.excluded else "no_kept_sentences"
            member.reason = "fails_keep" if member.filtered else member.reason
        elif not video.split or video.id in self._rules.fixed:
            text = " ".join(each.sentence.text or "" for each in entry.sentences)
            words = normalise(text, language=self._language).split()
            self._signatures[video.id] = splits.signature(words or [video.id])
            self._scores[video.id] = _score(entry)
            self._seconds[video.id] = member.seconds or len(text) / _CHARACTERS_PER_SECOND
            if any(each.sentence.origin == MACHINE for each in entry.sentences):
                self._machine.add(video.id)
            by = self._rules.group_by or {}
            self._labels[video.id] = (
                groups.labels(entry, by) if isinstance(by, str) else {*by.get(video.id, ())}
            )
            for kind in ("speaker", "voice", "channel"):
                for label in groups.labels(entry, kind):
                    self._shared[kind][label].append(video.id)
        return member

    def members(self, assignments: Path) -> list[Member]:
        """Return every video that was added. The file `assignments` keeps their splits from run to run."""
        if self._rules.best_hours:
            self._keep_best(self._rules.best_hours * 3600)
        if drawn := [member for member in self._members if member.video_id in self._signatures]:
            assigned = self._assign(assignments)
            for member in drawn:
                member.split = assigned[member.video_id]
            self._note_leaks(drawn)
        return self._members

    def _keep_best(self, seconds: float) -> None:
        """Leave out the worst-aligned videos, until the rest last no more than `seconds`."""
        candidates = [member for member in self._members if member.video_id in self._scores]
        total = 0.0
        for rank, member in enumerate(sorted(candidates, key=lambda member: -self._scores[member.video_id])):
            total += member.seconds
            if rank and total > seconds:
                member.split, member.reason, member.sentences = None, "beyond_best_hours", []
                del self._signatures[member.video_id]

    def _assign(self, path: Path) -> dict[str, str]:
        rules, labels = self._rules, {video_id: self._labels[video_id] for video_id in self._signatures}
        if rules.group_by and (alone := sum(not each for each in labels.values())):
            what = rules.group_by if isinstance(rules.group_by, str) else "group"
            say(f"No {what} is known for {counted(alone, 'video')}, so each is split on its own.")
        similar = splits.similar_groups(self._signatures)
        self._shared["text"] = {f"the text of {group[0]}": group for group in similar}
        own, others = self._read_assignments(path)
        given = own | rules.fixed
        linked = self._linked(splits.linked_groups(labels), given) or similar
        if linked is not similar and (rules.group_by or len(labels) >= splits.MIN_VIDEOS_TO_EVALUATE):
            given |= splits.assign_by_hours(linked, rules.weights, given, self._seconds, self._machine)
        else:
            # Machine text may have to make way in val and test, but not against the user's table.
            given |= splits.assign(linked, rules.weights, given, self._machine - rules.fixed.keys())
        if message := splits.why_no_evaluation(linked, given, rules.weights, bool(rules.group_by)):
            say(message)
        write_bytes(path, msgspec.json.encode(_Assignments(rules.weights, given, others), order="sorted"))
        return given

    def _linked(self, own: list[list[str]], given: dict[str, str]) -> list[list[str]] | None:
        """Return the user's `own` groups joined by what videos share, or None if only texts join any."""
        rules, fewest = self._rules, splits.groups_needed(self._rules.weights)
        if rules.group_by == "video":
            return None
        links = self._links(*self._shared)
        _, too_wide = splits.join_groups(own, links, given, fewest)
        # A lecturer's stray sentences, under ids of their own, must not pass for other people to test on.
        strays = [len(links[label]) for label in too_wide if label in self._shared["voice"]]
        most = _LECTURER_SHARE * min(strays, default=math.inf)
        lecturers = [each for each in links if each in self._shared["speaker"] and len(links[each]) >= most]
        links = {label: videos for label, videos in links.items() if label not in lecturers}
        linked, too_wide = splits.join_groups(own, links, given, fewest)
        self._too_wide = [*lecturers, *too_wide]
        by_people = links.keys() - too_wide - self._shared["text"].keys()
        return linked if rules.group_by or by_people else None

    def _links(self, *kinds: str) -> dict[str, list[str]]:
        """Return the drawn videos of each label that several have. Within a kind, the fewest come first."""
        links: dict[str, list[str]] = {}
        for kind in kinds:
            drawn = {
                label: [each for each in videos if each in self._signatures]
                for label, videos in self._shared[kind].items()
            }
            ordered = sorted(drawn.items(), key=lambda item: (len(item[1]), item[0]))
            links.update((label, videos) for label, videos in ordered if len(videos) > 1)
        return links

    def _read_assignments(self, path: Path) -> tuple[dict[str, str], list[_Assignments]]:
        """Return the splits that were given under today's proportions, and the record of all others."""
        if self._rules.resplit or not path.exists():
            return {}, []
        last = _last_assignments(path)
        records = [_Assignments(last.weights, last.splits), *last.earlier]
        own = next((each for each in records if each.weights == self._rules.weights), None)
        if own is None:
            say("The proportions have changed, so the splits are drawn anew.")
        return own.splits if own else {}, [each for each in records if each is not own]

    def _note_leaks(self, members: list[Member]) -> None:
        """Record in each member what it shares with another split, and say so."""
        labels = {name: set(self._labels[name]) for name in self._signatures}
        for label, videos in self._links(*self._shared).items():
            for video_id in videos:
                labels[video_id].add(label)
        found: dict[str, set[str | None]] = defaultdict(set)
        for member in members:
            for label in labels[member.video_id]:
                found[label].add(member.split)
        for member in members:
            member.leaks = sorted(label for label in labels[member.video_id] if len(found[label]) > 1)
        leaks = sorted(label for label, each in found.items() if len(each) > 1)
        say_ids("In more than one split", "leak", leaks)
        if unavoidable := sorted(set(leaks).intersection(self._too_wide)):
            say(f"Keeping these whole would leave nothing for val or test: {first_few(unavoidable, 3)}.")
        if len(unavoidable) < len(leaks) and self._rules.group_by != "video":
            say("Videos keep the splits that they have been given. `--resplit` draws them anew.")


def read_assignments(path: Path) -> dict[str, str]:
    """Return the split that each video was last given, whether or not it is in the dataset now."""
    return _last_assignments(path).splits if path.exists() else {}


def write_assignments(path: Path, weights: dict[str, float], given: dict[str, str]) -> None:
    """Record the splits that videos have before a work folder's first `assemble`."""
    write_bytes(path, msgspec.json.encode(_Assignments(weights, given), order="sorted"))


def _last_assignments(path: Path) -> _Assignments:
    try:
        return msgspec.json.decode(read_text(path), type=_Assignments)
    except msgspec.DecodeError as error:
        raise How2Error(f"{path} is damaged ({error}). `--resplit` draws the splits anew.") from error


def _score(entry: VideoEntry) -> float:
    """Return the mean score of all a video's sentences, rejected ones too, weighted by their words."""
    rows = [each.alignment for each in entry.sentences if each.alignment]
    words = sum(len(row.words) for row in rows)
    return sum((row.score or 0) * len(row.words) for row in rows) / max(words, 1)
