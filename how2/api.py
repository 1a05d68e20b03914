"""Reading an assembled corpus: its splits, and their sentences."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, cast, overload

from how2.common.errors import How2Error
from how2.example import Example
from how2.pipeline.config import open_catalog, open_context
from how2.processing.features.pooling import cosine
from how2.records import Member
from how2.stages.visual import Visual
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir

if TYPE_CHECKING:
    import pandas


class Split(Sequence[Example]):
    """A split's sentences, by video and then in order of speech. It can be a torch map-style dataset."""

    def __init__(self, catalog: Catalog, name: str, members: list[Member]) -> None:
        self.name = name
        self._catalog = catalog
        self._members = members
        self._firsts = [0, *accumulate(len(member.sentences) for member in members)]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __iter__(self) -> Iterator[Example]:
        for member in self._members:
            yield from self._examples(member)

    @overload
    def __getitem__(self, key: int | str) -> Example: ...
    @overload
    def __getitem__(self, key: slice) -> list[Example]: ...
    def __getitem__(self, key: int | str | slice) -> Example | list[Example]:
        """Return a sentence by its position or its id, or a list of them by a slice."""
        if isinstance(key, slice):
            return [self[position] for position in range(len(self))[key]]
        position = self._positions[key] if isinstance(key, str) else range(len(self))[key]
        number = bisect_right(self._firsts, position) - 1
        return self._examples(self._members[number])[position - self._firsts[number]]

    def where(self, condition: str) -> "Split":
        """Return the sentences that pass a condition on the columns, such as `duration < 6`."""
        # Arrow is slow to load.
        from how2.pipeline.table import select

        members = select(open_context(self._catalog.workdir), self._members, condition)
        return Split(self._catalog, self.name, members)

    def search(self, phrase: str, count: int = 10) -> list[tuple[Example, float]]:
        """Return the sentences whose pictures best show a phrase, best first, each with its `text_match`."""
        return _search(self._catalog.workdir, self, phrase, count)

    def table(self) -> "pandas.DataFrame":
        """Return a row per sentence: every column, and `text_<language>` for each translation."""
        import pandas

        rows = [
            example.columns | {f"text_{language}": text for language, text in example.translations.items()}
            for example in self
        ]
        return pandas.DataFrame(rows, columns=None if rows else list(self._catalog.columns))

    @cached_property
    def _positions(self) -> dict[str, int]:
        ids = (sentence for member in self._members for sentence in member.sentences)
        return {sentence: position for position, sentence in enumerate(ids)}

    def _examples(self, member: Member) -> list[Example]:
        video = self._catalog.assembled(member)
        return [Example(self._catalog.workdir, video, entry) for entry in video.sentences]


class Corpus(Mapping[str, Split]):
    """The splits of a work folder on which `how2 assemble` has run. `test` also finds How2's `dev5`."""

    def __init__(self, workdir: str | Path) -> None:
        self._workdir = Workdir(workdir)
        catalog = open_catalog(self._workdir)
        members: dict[str, list[Member]] = {}
        for member in catalog.members():
            members.setdefault(str(member.split), []).append(member)
        self._splits = {name: Split(catalog, name, each) for name, each in sorted(members.items())}

    def __getitem__(self, name: str) -> Split:
        found = "dev5" if name == "test" and "test" not in self._splits else name
        if found not in self._splits:
            raise KeyError(f"There is no {name} split. This corpus has: {', '.join(self._splits)}.")
        return self._splits[found]

    def __iter__(self) -> Iterator[str]:
        return iter(self._splits)

    def __len__(self) -> int:
        return len(self._splits)

    def search(self, phrase: str, count: int = 10) -> list[tuple[Example, float]]:
        """Return what `Split.search` does, from all the splits."""
        return _search(self._workdir, chain.from_iterable(self.values()), phrase, count)


def _search(
    workdir: Workdir, examples: Iterable[Example], phrase: str, count: int
) -> list[tuple[Example, float]]:
    if not phrase.strip():
        raise How2Error("There is no phrase to search for.")
    wanted = cast(Visual, open_context(workdir).writers[Visual.writes]).encode_text(phrase)
    pictured = (each for each in examples if each.columns.get("text_match") is not None)
    scored = ((each, cosine(each.sentence_vector(), wanted)) for each in pictured)
    return heapq.nlargest(count, scored, key=lambda each: each[1])
