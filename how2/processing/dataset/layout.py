"""One split's folder, with the files that How2 was released in."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TextIO


class Utterance(NamedTuple):
    """One sentence's entries in Kaldi's tables and in the text files."""

    id: str
    times: tuple[str, str] | None
    # By language.
    texts: dict[str, str]
    normalised: str
    matrix: str | None
    speaker: str | None = None
    # A trimmed copy's sound lacks some of the sentences.
    is_heard: bool = True


class Recording(NamedTuple):
    """One video's entries in Kaldi's tables. Its paths are absolute."""

    id: str
    utterances: list[Utterance]
    wav: str | None
    cmvn: str | None

    def tables_of(self, utterance: Utterance) -> frozenset[str]:
        """Return the names of the Kaldi tables that can have a line for the utterance."""
        lines = {
            "segments": utterance.times,
            "text": utterance.normalised,
            "wav.scp": self.wav and utterance.times and utterance.is_heard,
            "feats.scp": utterance.matrix,
        }
        return frozenset(name for name, line in lines.items() if line)


def common_tables(combinations: Counter[frozenset[str]]) -> frozenset[str]:
    """Return the tables to give Kaldi, which wants all of them to list the same sentences.

    `combinations` counts the sentences by their tables. Sound counts before text, and then numbers decide.
    """

    def rank(combination: frozenset[str]) -> tuple[bool, bool, int, list[str]]:
        covered = sum(count for other, count in combinations.items() if combination <= other)
        return (
            bool(combination & {"wav.scp", "feats.scp"}),
            "text" in combination,
            covered * len(combination),
            sorted(combination),
        )

    best = max(combinations, key=rank)
    # Kaldi refuses segments of no recording.
    return best if "wav.scp" in best else best - {"segments"}


class Folder(ExitStack):
    """Opens each file as it gets its first line, so that an absent modality leaves none behind."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._files: dict[str, TextIO] = {}

    def write(self, name: str, lines: Iterable[str]) -> None:
        """Append lines to one file."""
        if text := "".join(f"{line}\n" for line in lines):
            if name not in self._files:
                self._path.mkdir(parents=True, exist_ok=True)
                self._files[name] = self.enter_context(
                    (self._path / name).open("w", encoding="utf-8", newline="")
                )
            self._files[name].write(text)

    def write_texts(self, recording: Recording, languages: Iterable[str]) -> None:
        """Append a video to `id`, and to the two text files of each language."""
        utterances = recording.utterances
        self.write("id", (each.id for each in utterances))
        for language in languages:
            # An empty line for a missing text keeps the file parallel to `id`.
            self.write(f"text.{language}", (each.texts.get(language, "") for each in utterances))
            written = (each for each in utterances if language in each.texts)
            self.write(f"text.id.{language}", (f"{each.id} {each.texts[language]}" for each in written))

    def write_kaldi(self, recording: Recording, tables: frozenset[str] | None) -> None:
        """Append the utterances that are in all these `tables`, or for None all of each table."""
        video = recording.id
        tables_of = {each.id: recording.tables_of(each) for each in recording.utterances}
        utterances = [each for each in recording.utterances if tables is None or tables <= tables_of[each.id]]

        def listed(table: str) -> list[Utterance]:
            return [
                each for each in utterances if table in (tables_of[each.id] if tables is None else tables)
            ]

        if not utterances:
            return
        self.write("utt2spk", (f"{each.id} {video}" for each in utterances))
        self.write("spk2utt", [" ".join([video, *(each.id for each in utterances)])])
        self.write(
            "segments", (" ".join([each.id, video, *(each.times or ())]) for each in listed("segments"))
        )
        self.write("text", (f"{each.id} {each.normalised}" for each in listed("text")))
        self.write("feats.scp", (f"{each.id} {each.matrix}" for each in listed("feats.scp")))
        self.write("cmvn.scp", [f"{video} {recording.cmvn}"] if listed("feats.scp") else [])
        self.write("wav.scp", [f"{video} {recording.wav}"] if listed("wav.scp") else [])
