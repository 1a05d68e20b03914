"""Applying people's exclusions to a video's sentences."""

from how2.common.console import say_ids
from how2.processing.decisions.store import Decisions
from how2.workdir.catalog import VideoEntry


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
        text = self._decisions.text(entry)
        for decision in decisions:
            name, found = decision.entry.id, decision.ids(text)
            excluded.update(found)
            if name == entry.video.id:
                excluded.update(each.id for each in text.sentences)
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
