"""The work folder's record of which speech each entry of each list is about, and of when it was decided.

The latest decision counts. A row keeps its time for as long as it stays as it is, and a new row has the time
that the report gave it, or else that of its first reading.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from how2.common.console import say_ids
from how2.common.errors import How2Error
from how2.common.files import digest, write_bytes
from how2.processing.decisions.lists import (
    KnownIds,
    ListEntry,
    read_corrections,
    read_exclusions,
    read_speakers,
)
from how2.processing.decisions.quotes import Quote, VideoText
from how2.processing.sources.ids import read_register
from how2.workdir.catalog import Catalog, VideoEntry
from how2.workdir.folder import Workdir

_READERS = {"exclusions": read_exclusions, "corrections": read_corrections, "speakers": read_speakers}


class Decision(Struct, eq=False, omit_defaults=True):
    """An entry of a list, and what it was found to be about."""

    entry: ListEntry
    # Names the version of its list in which it was first read. Two lists may mean two sentences by one id.
    list_id: str
    # None for an id that is of no known video.
    video_id: str | None = None
    # None for a whole video, for a sentence with fixed times, and until there is a sentence with that id.
    quote: Quote | None = None
    # Whether a later decision has lifted this exclusion.
    lifted: bool = False
    # In milliseconds since 1970: the time that the report gave it, or else when it was first read.
    decided: int = 0

    def ids(self, text: VideoText) -> list[str]:
        """Return the ids that its sentences have now, or the id of the video that it names."""
        if self.quote:
            return text.find(self.quote)
        name = self.entry.id
        return [name] if name == self.video_id or name in text.numbers else []


class _ListVersion(Struct, eq=False):
    """A list with one content. It stays when it is out of use, so that it means the same if it comes back."""

    path: str
    content_hash: str
    decisions: list[Decision]
    in_use: bool = True
    # When it was forgotten or overwritten, in milliseconds since 1970.
    retired: int = 0

    @property
    def entries(self) -> list[ListEntry]:
        return [each.entry for each in self.decisions]


def known_ids(workdir: Workdir) -> KnownIds:
    """Return the ids of a work folder's videos, including those that are away."""
    return KnownIds([*workdir.videos.blocks(), *read_register(workdir).ids.values()])


class Decisions:
    """A work folder's exclusions, its corrections, or what its speakers are to be called."""

    def __init__(
        self,
        workdir: Workdir,
        kind: Literal["exclusions", "corrections", "speakers"],
        paths: Sequence[str] | None = None,
    ) -> None:
        """Load what was saved. Then read the lists at `paths`, if given, and tie each new entry."""
        self._workdir, self._kind = workdir, kind
        self._path = workdir.decisions / f"{kind}.json"
        self._saved = self._path.read_bytes() if self._path.exists() else b"[]"
        try:
            self._versions = msgspec.json.decode(self._saved, type=list[_ListVersion])
        except msgspec.DecodeError as error:
            remedy = "Restore it, or delete it to read the lists' ids as the sentences are numbered now"
            raise How2Error(f"{self._path} is damaged ({error}). {remedy}.") from error
        self._text = cache(lambda video_id: self.text(Catalog(workdir)[video_id]))
        self._ids = cache(self._find)
        self._overruled: list[str] = []
        if paths is not None:
            self._read_all(paths)
        self._by_video = _by_video(self._in_use())

    @property
    def videos(self) -> list[str]:
        """The ids of the videos that the lists in use are about."""
        return sorted(filter(None, self._by_video))

    def text(self, entry: VideoEntry) -> VideoText:
        """Return a video's sentences. Corrections go without aligned times, as they do in `segment`."""
        spans = [each.span for each in entry.sentences] if self._kind != "corrections" else []
        return VideoText([each.sentence for each in entry.sentences], spans, entry.video.duration)

    def of(self, video_id: str | None) -> list[Decision]:
        """Return a video's decisions in force, the latest last, or for None those of unknown videos."""
        return [each for each in self._by_video.get(video_id, []) if not (each.lifted or each.entry.keep)]

    def latest(self, entry: VideoEntry) -> dict[str, Decision]:
        """Return the decision that counts for each id. One that lifts counts where no exclusion is left."""
        if not (decisions := self._by_video.get(entry.video.id)):
            return {}
        text, keeps = self.text(entry), [each for each in decisions if each.entry.keep]
        return {name: each for each in (*keeps, *self.of(entry.video.id)) for name in each.ids(text)}

    def save(self) -> None:
        """Write the ties, which has to be done before the sentences change."""
        if (data := msgspec.json.format(msgspec.json.encode(self._versions))) != self._saved:
            write_bytes(self._path, data)
            say_ids("Overruled by a later decision", "row", self._overruled)

    def delete(self, video_ids: Set[str]) -> None:
        """Delete the decisions about these videos, in every version of every list."""
        for version in self._versions:
            version.decisions = [each for each in version.decisions if each.video_id not in video_ids]
        if self._versions:
            self.save()

    def take_over(self, other: "Decisions", new_ids: Mapping[str, str]) -> list[str]:
        """Add another work folder's decisions about the videos in `new_ids`, with their ties.

        Return the names of their lists. Those have no files, as the ids in a file would be read anew.
        """
        names, present = [], {each.entry for each in _decisions(self._versions)}
        for version in other._in_use():
            decisions = []
            for each in version.decisions:
                if old := each.video_id in new_ids and each.video_id:
                    entry = each.entry._replace(id=new_ids[old] + each.entry.id.removeprefix(old))
                    decisions += [replace(each, entry=entry, video_id=new_ids[old])] * (entry not in present)
                elif not each.entry.id and each.entry not in present:
                    # It is about a speaker of the whole corpus.
                    decisions.append(each)
            if decisions:
                names.append(f"merged/{len(self._versions) + 1}-{Path(version.path).name}")
                self._versions.append(_ListVersion(names[-1], version.content_hash, decisions))
        return names

    def _in_use(self) -> list[_ListVersion]:
        return [each for each in self._versions if each.in_use]

    def _read_all(self, paths: Sequence[str]) -> None:
        known = known_ids(self._workdir) if paths else KnownIds([])
        before = _decisions(self._versions)
        weighed = {each for each in before if each.video_id}
        # Whatever the clocks say, what is read now comes after all that was read before.
        now = max([time.time_ns() // 1_000_000, *(each.decided + 1 for each in before)])
        for version in self._in_use():
            if version.path not in paths:
                version.in_use, version.retired = False, now
        for number, path in enumerate(paths):
            for decision in self._read(path, known, now + number).decisions:
                self._tie(decision, known)
        # Decisions of the same time count in the order in which their lists are named.
        self._versions.sort(key=lambda each: paths.index(each.path) if each.in_use else -1)
        self._weigh([each for each in _decisions(self._in_use()) if each.video_id and each not in weighed])

    def _read(self, path: str, known: KnownIds, now: int) -> _ListVersion:
        """Return a list's version in use, which is a new one if the list has changed."""
        file = self._workdir.resolve(self._workdir.original_or_copy(path))
        last = next((each for each in self._in_use() if each.path == path), _ListVersion(path, "", []))
        # A list that was merged in has no file, and one that names a removed video has no copy.
        if last.content_hash and not file.exists():
            return last
        removed = self._workdir.removed.blocks()
        entries = [
            each for each in _READERS[self._kind](file, known) if known.video_of(each.id) not in removed
        ]
        content_hash = digest(file.read_bytes())
        # The same content reads otherwise once the videos' ids are known.
        if (last.content_hash, last.entries) == (content_hash, entries):
            return last
        last.in_use, last.retired = False, now
        same = self._same_content(content_hash)
        earlier = [last, same] if same and same is not last else [last]
        made_again = self._decided_while_away(same) if same else set(filter(_is_undated_mark, last.decisions))
        typed_over = self._typed_over(entries)
        list_id = digest(f"{content_hash} {len(self._versions)}".encode())
        version = _ListVersion(path, content_hash, [])
        for entry, old in zip(entries, _paired(entries, _decisions(earlier)), strict=True):
            decision = replace(old, entry=entry) if old else Decision(entry, list_id)
            if not old or old.entry != entry or old in made_again:
                decision.decided = now if entry.decided is None or entry in typed_over else entry.decided
                decision.lifted = False
            version.decisions.append(decision)
        # An earlier version stays only while it has rows that the new one lacks.
        needless = [each for each in earlier if not each.in_use and set(each.entries) <= set(entries)]
        self._versions = [*(each for each in self._versions if each not in needless), version]
        return version

    def _same_content(self, content_hash: str) -> _ListVersion | None:
        """Return the last list with this content that was forgotten, overwritten or moved."""
        for each in reversed(self._versions):
            is_there = each.in_use and self._workdir.resolve(each.path).exists()
            if each.content_hash == content_hash and not is_there:
                return each
        return None

    def _decided_while_away(self, version: _ListVersion) -> set[Decision]:
        """Return a returning list's undated rows whose sentences were decided on since it went out of use."""
        if version.in_use:
            return set()
        others = self._sharing([each for each in self._versions if each is not version])
        undated = (each for each in version.decisions if each.entry.decided is None)
        return {each for each in undated if any(other.decided >= version.retired for other in others(each))}

    def _typed_over(self, entries: list[ListEntry]) -> set[ListEntry]:
        """Return the rows that were read before with another text, and so may still have that text's time."""
        seen = {each.entry for each in _decisions(self._versions)}
        without_text = {each._replace(correction=None) for each in seen}
        return {each for each in set(entries) - seen if each._replace(correction=None) in without_text}

    def _weigh(self, changed: list[Decision]) -> None:
        """Lift the exclusions that were unmarked later, and note which decisions a later one overrules."""
        everything, in_use = self._sharing(self._versions), self._sharing(self._in_use())
        for decision in changed:
            for other in everything(decision):
                earlier, later = sorted([decision, other], key=lambda each: each.decided)
                if later.entry.keep and earlier.decided < later.decided:
                    earlier.lifted = True
            winner = [decision, *in_use(decision)][-1].entry
            if (winner.correction, winner.keep) != (decision.entry.correction, decision.entry.keep):
                self._overruled.append(decision.entry.id)

    def _tie(self, decision: Decision, known: KnownIds) -> None:
        entry = decision.entry
        video_id = decision.video_id = decision.video_id or known.video_of(entry.id)
        if not decision.quote and video_id != entry.id and video_id in self._workdir.videos.blocks():
            text = self._text(video_id)
            # A recipe's ids never change, and its text may be lost.
            if text.sentences and not text.sentences[0].fixed_times:
                decision.quote = text.quote(entry.id, entry.quoted, entry.occurrence)

    def _sharing(self, versions: list[_ListVersion]) -> Callable[[Decision], list[Decision]]:
        """Return a function from a decision to those of `versions` on the same speech, the latest last."""
        by_video = _by_video(versions)

        @cache
        def positions(video_id: str | None) -> dict[str, list[int]]:
            found = defaultdict(list)
            for position, decision in enumerate(by_video[video_id]):
                for name in self._ids(decision):
                    found[name].append(position)
            return found

        def sharing(decision: Decision) -> list[Decision]:
            found = {each for name in self._ids(decision) for each in positions(decision.video_id)[name]}
            return [by_video[decision.video_id][position] for position in sorted(found)]

        return sharing

    def _find(self, decision: Decision) -> set[str]:
        if self._kind == "speakers" and decision.entry.quoted:
            # Two rows may name different speakers of one video.
            return {f"{decision.entry.id} {decision.entry.quoted.casefold()}"}
        if decision.quote and decision.video_id in self._workdir.videos.blocks():
            return set(decision.ids(self._text(decision.video_id)))
        return {decision.entry.id}


def _decisions(versions: Iterable[_ListVersion]) -> list[Decision]:
    return [each for version in versions for each in version.decisions]


def _by_video(versions: Iterable[_ListVersion]) -> dict[str | None, list[Decision]]:
    """Return each video's decisions, the latest last. Of two in one list, that is the lower row."""
    found = defaultdict(list)
    for decision in sorted(_decisions(versions), key=lambda each: each.decided):
        found[decision.video_id].append(decision)
    return found


def _paired(entries: list[ListEntry], earlier: list[Decision]) -> list[Decision | None]:
    """Return the earlier decision of each entry: the same row's, or else one that names the same sentence."""
    found: list[Decision | None] = [None] * len(entries)
    for key in (tuple, _subject):
        taken, free = set(found), defaultdict(list)
        for decision in (each for each in earlier if each not in taken):
            free[key(decision.entry)].append(decision)
        for number, entry in enumerate(entries):
            if not found[number] and free[key(entry)]:
                found[number] = free[key(entry)].pop(0)
    return found


def _subject(entry: ListEntry) -> ListEntry:
    return entry._replace(correction=None, decided=None)


def _is_undated_mark(decision: Decision) -> bool:
    """Return whether it is a mark of the report that has no time, and so is as recent as its file."""
    entry = decision.entry
    return bool(entry.quoted) and not (entry.correction or entry.keep or entry.decided is not None)
