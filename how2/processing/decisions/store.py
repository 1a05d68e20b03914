"""The work folder's record of which speech each entry of each list is about."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Literal

import msgspec
from msgspec import Struct

from how2.common.console import say_ids
from how2.common.errors import How2Error
from how2.common.files import digest, write_bytes
from how2.processing.decisions.lists import Entry, KnownIds, read_corrections, read_exclusions
from how2.processing.decisions.quotes import Quote, VideoText
from how2.processing.sources.ids import read_register
from how2.workdir.catalog import Catalog, VideoEntry
from how2.workdir.folder import Workdir

Kind = Literal["exclusions", "corrections"]

_READERS = {"exclusions": read_exclusions, "corrections": read_corrections}


class Decision(Struct, omit_defaults=True):
    """An entry of a list, and what it was found to be about."""

    entry: Entry
    # Its list's content hash when it was first read. Two lists may mean two sentences by one id.
    list_id: str
    # None for an id that is of no known video.
    video_id: str | None = None
    # None for a whole video, for a sentence with fixed times, and until there is a sentence with that id.
    quote: Quote | None = None
    # Whether a later list has lifted this exclusion.
    lifted: bool = False

    def sentences(self, text: VideoText) -> list[str]:
        """Return the ids that the sentences in question have now."""
        if self.quote:
            return text.find(self.quote)
        return [each.id for each in text.sentences if self.entry.id in (each.id, each.video_id)]


class _List(Struct):
    path: str
    content_hash: str
    decisions: list[Decision]
    # A list that is forgotten stays here, so that it means the same if it is given again.
    in_use: bool = True


def known_ids(workdir: Workdir) -> KnownIds:
    """Return the ids of a work folder's videos, including those that are away."""
    return KnownIds([*workdir.videos.blocks(), *read_register(workdir).ids.values()])


def video_text(entry: VideoEntry) -> VideoText:
    """Return a video's sentences with their aligned times."""
    sentences = entry.sentences
    return VideoText(
        [each.sentence for each in sentences], [each.span for each in sentences], entry.video.duration
    )


class Decisions:
    """The exclusions or the corrections in the lists that a setting names."""

    def __init__(self, workdir: Workdir, kind: Kind, paths: Sequence[str]) -> None:
        """Read the lists, and tie each new entry to the sentence that has its id now."""
        self._workdir, self._kind = workdir, kind
        self._path = workdir.decisions / f"{kind}.json"
        self._saved = self._path.read_bytes() if self._path.exists() else b"[]"
        self._text = cache(lambda video_id: video_text(Catalog(workdir)[video_id]))
        try:
            self._all = msgspec.json.decode(self._saved, type=list[_List])
        except msgspec.DecodeError as error:
            remedy = "Restore it, or delete it to read the lists' ids as the sentences are numbered now"
            raise How2Error(f"{self._path} is damaged ({error}). {remedy}.") from error
        self._known = known_ids(workdir) if paths else KnownIds([])
        in_use = [self._read(path, paths) for path in paths]
        for each in self._all:
            each.in_use = any(each is other for other in in_use)
        self._by_video: dict[str | None, list[Decision]] = defaultdict(list)
        for each in in_use:
            for decision in each.decisions:
                if not (decision.lifted or decision.entry.keep):
                    self._by_video[decision.video_id].append(decision)

    def of(self, video_id: str | None) -> list[Decision]:
        """Return a video's decisions in the order given, or for None those whose ids are of no video."""
        return self._by_video.get(video_id, [])

    def save(self) -> None:
        """Write the ties, which has to be done before the sentences change."""
        if (data := msgspec.json.format(msgspec.json.encode(self._all))) != self._saved:
            write_bytes(self._path, data)

    def _read(self, path: str, paths: Sequence[str]) -> _List:
        file = self._workdir.resolve(self._workdir.original_or_copy(path))
        entries, content_hash = _READERS[self._kind](file, self._known), digest(file.read_bytes())
        record = self._record(path, content_hash, paths)
        is_edited, record.path, record.content_hash = record.content_hash != content_hash, path, content_hash
        # An entry that stays in an edited list stays with its speech, even if its right text has changed.
        before = defaultdict(list)
        for decision in record.decisions:
            before[decision.entry._replace(correction=None)].append(decision)
        record.decisions = []
        for entry in entries:
            same = before[entry._replace(correction=None)]
            decision = same.pop(0) if same else Decision(entry, content_hash)
            is_new, decision.entry = decision.video_id is None, entry
            # The report lists a sentence again only if it was marked again.
            decision.lifted &= not (is_edited and entry.quoted)
            self._tie(decision)
            if entry.keep and (is_new or is_edited):
                self._lift(decision, record)
            record.decisions.append(decision)
        return record

    def _record(self, path: str, content_hash: str, paths: Sequence[str]) -> _List:
        """Return the record of a list: its own, that of the same list before it was moved, or a new one."""
        if own := next((each for each in self._all if each.in_use and each.path == path), None):
            return own
        moved = [
            each
            for each in reversed(self._all)
            if each.content_hash == content_hash
            and not (each.in_use and each.path in paths and self._workdir.resolve(each.path).exists())
        ]
        decisions = [msgspec.structs.replace(each) for each in moved[0].decisions] if moved else []
        self._all.append(_List(path, content_hash, decisions))
        return self._all[-1]

    def _tie(self, decision: Decision) -> None:
        entry = decision.entry
        video_id = decision.video_id = decision.video_id or self._known.video_of(entry.id)
        if not decision.quote and video_id != entry.id and video_id in self._workdir.videos.blocks():
            text = self._text(video_id)
            # A recipe's ids never change, and its text may be lost.
            if text.sentences and not text.sentences[0].fixed_times:
                decision.quote = text.quote(entry.id, entry.quoted)

    def _lift(self, keep: Decision, own: _List) -> None:
        """Lift the other lists' exclusions of the sentence or the video that someone has unmarked."""
        others = (each for record in self._all if record is not own for each in record.decisions)
        for other in (each for each in others if each.video_id == keep.video_id):
            if keep.video_id in (keep.entry.id, other.entry.id):
                other.lifted |= keep.entry.id == other.entry.id
            elif keep.video_id in self._workdir.videos.blocks():
                text = self._text(keep.video_id)
                other.lifted |= not set(keep.sentences(text)).isdisjoint(other.sentences(text))


class Exclusions:
    """Gives each video's excluded sentences, and notes the entries that fit none."""

    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions
        self._unknown = [each.entry.id for each in decisions.of(None)]
        self._lost: list[str] = []
        self._moved: list[str] = []

    def of(self, entry: VideoEntry) -> set[str]:
        """Return the ids of a video's excluded sentences, and its own id if all of it is excluded."""
        excluded: set[str] = set()
        if not (decisions := self._decisions.of(entry.video.id)):
            return excluded
        text = video_text(entry)
        for decision in decisions:
            name, found = decision.entry.id, decision.sentences(text)
            excluded.update(found)
            if name == entry.video.id:
                excluded.add(name)
            elif not found and decision.quote:
                self._lost.append(f"{name} ({decision.quote.text!r})")
            elif not found:
                self._unknown.append(name)
            elif found != [name]:
                self._moved.append(f"{name} is now {' and '.join(found)}")
        return excluded

    def report(self) -> None:
        """Say which entries exclude nothing, and which have followed their speech to other ids."""
        say_ids("Unknown", "excluded id", self._unknown)
        say_ids("Cannot be found any more, as the text has changed", "excluded sentence", self._lost)
        say_ids("Numbered anew, and still left out", "excluded sentence", self._moved)
