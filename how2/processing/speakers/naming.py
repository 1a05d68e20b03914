"""Name the speakers: from the labels in each video's text, and then from people's tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from how2.processing.dataset.groups import folded
from how2.processing.decisions.store import Decision
from how2.processing.speakers.diarization import Attribution
from how2.records import Voice

# A sentence's voice counts for more than its label if it speaks alone this long, and for most of the time.
_MIN_SOLO_SECONDS = 1.0
_MAX_OVERLAP_PER_SOLO_SECOND = 0.3


class LabelledSentence(NamedTuple):
    """A sentence's speaker label in the text, and who is heard in it."""

    label: str | None
    # Whether the label is a person's name, and not a role such as "Host".
    is_name: bool
    heard: Attribution | None


class SaidBy(NamedTuple):
    """The voice that a sentence is put down to, and its own name if the text gives it another."""

    voice: int | None
    name: str | None


def read_labels(sentences: Sequence[LabelledSentence]) -> tuple[dict[int, str], list[SaidBy]]:
    """Return the names of a video's voices, and who says each of its sentences.

    A label holds in the text until the next, even where others go on without one. So it is believed of the
    sentence that it opens, and of those after it until another voice is clearly heard.
    """
    runs = [list(run) for _, run in groupby(sentences, lambda each: folded(each.label or ""))]
    votes: Counter[tuple[str, int]] = Counter()
    clear: set[tuple[str, int]] = set()
    for label, _, heard in (run[0] for run in runs):
        if label and heard:
            votes[folded(label), heard.voice] += round(1000 * heard.solo) + 1
            clear.update([(folded(label), heard.voice)] if _is_clear(heard) else [])
    spellings = {folded(label): label for label, is_name, _ in reversed(sentences) if label and is_name}
    voice_of: dict[str, int] = {}
    names: dict[int, str] = {}
    for (label, voice), _ in votes.most_common():
        is_meant = voice_of.setdefault(label, voice) == voice or (label, voice) in clear
        if is_meant and label in spellings:
            names.setdefault(voice, spellings[label])

    found = []
    for run in runs:
        label, opening = folded(run[0].label or ""), run[0].heard
        own, holds = {voice_of.get(label), opening.voice if opening else None}, bool(label)
        for number, (_, _, heard) in enumerate(run):
            said_by = heard.voice if heard else None
            if number and label and _is_clear(heard):
                holds = said_by in own or (label, said_by) in clear
            if holds and not _is_clear(heard):
                said_by = voice_of.get(label, said_by)
            is_named = holds and label in spellings
            is_own_name = is_named and (said_by is None or names.get(said_by) != spellings[label])
            found.append(SaidBy(said_by, spellings[label] if is_own_name else None))
    return names, found


def _is_clear(heard: Attribution | None) -> bool:
    return bool(heard and heard.solo >= max(_MIN_SOLO_SECONDS, heard.overlap / _MAX_OVERLAP_PER_SOLO_SECOND))


class SpeakerNames:
    """What each speaker is called in the corpus."""

    def __init__(self, voices: Sequence[Voice], ids: Sequence[str], renamings: Iterable[Decision]) -> None:
        """Take the voices with their `ids`, and the rows of people's tables that are about whole speakers."""
        votes: Counter[tuple[str, str]] = Counter()
        for voice, speaker in zip(voices, ids, strict=True):
            votes.update({(speaker, voice.name): voice.seconds} if voice.name else {})
        # An id takes the name that most of its speech has, and a name its commonest spelling.
        self._from_text: dict[str, str] = {}
        self._spellings = {speaker: speaker for speaker in ids}
        for (speaker, name), _ in sorted(votes.items(), key=lambda item: (item[0][1].isupper(), -item[1])):
            self._spellings.setdefault(folded(name), name)
            self._from_text.setdefault(speaker, name)
        self._from_tables = {folded(str(each.entry.quoted)): str(each.entry.correction) for each in renamings}
        self._known = {*self._spellings, *map(folded, self._from_tables.values())}

    def of_voice(self, speaker: str, name: str | None) -> str:
        """Return the speaker of a voice that has this id, and this name in its own video's text."""
        name = name or self._from_text.get(speaker, speaker)
        return self.resolved(speaker if speaker in self._from_tables else name)

    def resolved(self, speaker: str) -> str:
        """Return what an id or a name stands for, following one renaming to the next."""
        chain = [speaker]
        self._known.add(folded(speaker))
        while following := self._from_tables.get(key := folded(chain[-1])) or self._from_text.get(key):
            if folded(following) == key:
                return following
            if folded(following) in (keys := list(map(folded, chain))):
                # Names that are swapped lead back to themselves.
                return chain[keys.index(folded(following)) + 1]
            chain.append(following)
        return self._spellings.setdefault(key, chain[-1])

    def unknown(self) -> list[str]:
        """Return the speakers that the tables rename, and that nobody is called."""
        return [each for each in self._from_tables if each not in self._known]
