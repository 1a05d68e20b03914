"""Write one split's text files and Kaldi tables, in the layout of the How2 release."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TextIO

from how2.processing.dataset.groups import person
from how2.processing.features.archives import cmvn_statistics, read_matrix, write_matrices
from how2.records import recording_id

_ONE_LINE = str.maketrans("\r\n", "  ")


class Utterance(NamedTuple):
    """One sentence's entries in the text files and in Kaldi's tables."""

    id: str
    video_id: str
    # By language.
    texts: dict[str, str]
    # By table, for those of `segments`, `text`, `feats.scp` and `wav.scp` that have it. Paths are absolute.
    entries: dict[str, str]
    speaker: str | None = None
    speaker_origin: str | None = None
    audio_channel: int | None = None


def common_tables(combinations: Counter[frozenset[str]]) -> frozenset[str]:
    """Return the tables to give Kaldi, which wants all of them to list the same sentences.

    `combinations` counts the sentences by their tables. Sound counts before text, and then numbers decide.
    """

    def rank(combination: frozenset[str]) -> tuple[bool, bool, int, list[str]]:
        covered = sum(count for other, count in combinations.items() if combination <= other)
        has_sound = bool(combination & {"wav.scp", "feats.scp"})
        return has_sound, "text" in combination, covered * len(combination), sorted(combination)

    best = max(combinations, key=rank, default=frozenset[str]())
    # Kaldi refuses segments of no recording.
    return best if "wav.scp" in best else best - {"segments"}


def restricted(utterances: Iterable[Utterance], tables: Set[str]) -> list[Utterance]:
    """Return the utterances that all the `tables` can list, with their entries in those alone."""
    complete = (each for each in utterances if tables <= each.entries.keys())
    return [each._replace(entries={table: each.entries[table] for table in tables}) for each in complete]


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

    def write_table(self, name: str, values: Mapping[str, str | None]) -> None:
        """Append a line `<key> <value>` for each key that has a value."""
        self.write(name, (f"{key} {value}" for key, value in values.items() if value))

    def write_texts(self, utterances: list[Utterance], languages: Iterable[str]) -> None:
        """Append utterances to `id`, and to the two text files of each language."""
        self.write("id", (each.id for each in utterances))
        for language in languages:
            texts = {each.id: each.texts.get(language, "").translate(_ONE_LINE) for each in utterances}
            # An empty line for a missing text keeps the file parallel to `id`.
            self.write(f"text.{language}", texts.values())
            self.write_table(f"text.id.{language}", texts)

    def write_kaldi(self, video_id: str, utterances: list[Utterance], cmvn: str | None) -> None:
        """Append one video to Kaldi's tables, as both the recording and the speaker."""
        self._write_speaker(video_id, utterances)
        self._write_recordings(utterances)
        if any("feats.scp" in each.entries for each in utterances):
            self.write_table("cmvn.scp", {video_id: cmvn})

    def write_by_speaker(self, utterances: Iterable[Utterance], address: Path) -> None:
        """Write all Kaldi's tables and CMVN statistics by the text's speakers, for use from `address`.

        Kaldi wants utterances to sort as their speakers do, so each id becomes `<speaker>-<sentence id>`.
        """
        spoken: dict[str, list[Utterance]] = defaultdict(list)
        for each in utterances:
            # Every character of a name then sorts after the hyphen.
            name = person(each.video_id, each.speaker, each.speaker_origin, each.audio_channel)
            speaker = re.sub(r"[\x00-/:-@\[-`{-\x7f\s]+", "_", name)
            spoken[speaker].append(each._replace(id=f"{speaker}-{each.id}", texts={}))
        statistics = {}
        for speaker, rows in sorted(spoken.items()):
            rows.sort(key=lambda each: each.id)
            self._write_speaker(speaker, rows)
            if matrices := [each.entries["feats.scp"] for each in rows if "feats.scp" in each.entries]:
                statistics[speaker] = cmvn_statistics(map(read_matrix, matrices))
        self._write_recordings(each for rows in spoken.values() for each in rows)
        if statistics:
            offsets = write_matrices(self._path / "cmvn.ark", statistics.items())
            self.write("cmvn.scp", (f"{name} {address / 'cmvn.ark'}:{at}" for name, at in offsets.items()))

    def _write_speaker(self, speaker: str, utterances: list[Utterance]) -> None:
        self.write_table("utt2spk", {each.id: speaker for each in utterances})
        self.write_table("spk2utt", {speaker: " ".join(each.id for each in utterances)})
        for table in ("segments", "text", "feats.scp"):
            self.write_table(table, {each.id: each.entries.get(table) for each in utterances})

    def _write_recordings(self, utterances: Iterable[Utterance]) -> None:
        paths = {
            recording_id(each.video_id, each.audio_channel): each.entries["wav.scp"]
            for each in utterances
            if "wav.scp" in each.entries
        }
        self.write_table("wav.scp", dict(sorted(paths.items())))
