"""The kept sentences as one Arrow table, so that a million can be counted or filtered in a second.

It is a cache in state/cache/, with a row per video. Only the videos whose rows or files have changed are
read again.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow
from msgspec.structs import replace
from pyarrow import compute, ipc
from xxhash import xxh3_64_intdigest

from how2.common.errors import How2Error
from how2.common.files import atomic_file, digest
from how2.processing.dataset.condition import Condition
from how2.processing.dataset.groups import person
from how2.processing.text.normalise import normalise
from how2.processing.text.writing import words_to_count
from how2.records import SPLITS, Member
from how2.runner.fingerprints import file_status, fingerprint, folder_size
from how2.runner.plan import output_hashes
from how2.runner.stage import Context, Stage
from how2.workdir.catalog import SentenceEntry

_VIDEOS_PER_BATCH = 1_000
# The kind of file that lies in downloads/<video>/, beside the stages' kinds of result.
DOWNLOADS = "downloads"
# The fields beside the columns, whose names have no spaces: hashes of the normalised text's words, the
# languages of the translations, and the speaker's id in the whole corpus.
WORDS, LANGUAGES, PERSON = "word hashes", "translated into", "speaker id"


class SentenceTable:
    """A work folder's kept sentences, with every column and their words and translations."""

    def __init__(self, context: Context) -> None:
        self._context, self._workdir, self._catalog = context, context.workdir, context.catalog()
        self._stages = [each for each in context.writers.values() if isinstance(each, Stage)]
        self.columns = self._catalog.columns
        sentence = {
            **{name: column.arrow_type for name, column in self.columns.items()},
            WORDS: pyarrow.list_(pyarrow.uint64()),
            LANGUAGES: pyarrow.list_(pyarrow.string()),
            PERSON: pyarrow.string(),
        }
        kinds = [DOWNLOADS, *(each.results for each in self._stages if each.output_folder)]
        self._schema = pyarrow.schema(
            {
                "key": pyarrow.string(),
                "bytes": pyarrow.struct(dict.fromkeys(kinds, pyarrow.int64())),
                "sentences": pyarrow.list_(pyarrow.struct(sentence)),
            }
        )
        self._videos = self._read()

    @cached_property
    def sentences(self) -> pyarrow.Table:
        """A row per kept sentence."""
        return pyarrow.Table.from_struct_array(compute.list_flatten(self._videos["sentences"]))

    def bytes_by_kind(self) -> dict[str, int]:
        """Return the size of the videos' downloads and of each kind of result that is in use."""
        sizes = pyarrow.Table.from_struct_array(self._videos["bytes"])
        return {kind: compute.sum(sizes[kind]).as_py() or 0 for kind in sizes.column_names}

    def _read(self) -> pyarrow.Table:
        path, keys, batches = self._workdir.cache / "sentences.arrow", self._keys(), []
        wanted, is_changed = pyarrow.array(keys, pyarrow.string()), False
        with suppress(OSError, pyarrow.ArrowInvalid), path.open("rb") as file:
            if (reader := ipc.open_stream(file)).schema == self._schema:
                batches = list(reader)
        cached = pyarrow.Table.from_batches(batches, self._schema)
        if not compute.all(is_current := compute.is_in(cached["key"], wanted), min_count=0).as_py():
            cached, is_changed = cached.filter(is_current), True
        missing = wanted.filter(compute.invert(compute.is_in(wanted, cached["key"]))).to_pylist()
        rows = (self._row(key, keys[key]) for key in missing)
        table = pyarrow.Table.from_batches([*cached.to_batches(), *self._batches(rows)], self._schema)
        if (missing or is_changed) and self._workdir.state.exists():
            # A read-only corpus works without the cache.
            with suppress(OSError), atomic_file(path) as new, ipc.new_stream(new, self._schema) as writer:
                writer.write_table(table)
        return table

    def _keys(self) -> dict[str, str]:
        """Return each video's id under a hash of all that its row is made from."""
        workdir, stages = self._workdir, [*self._context.writers.values()][:-1]
        shared = fingerprint(
            self._context.config.language,
            repr(self.columns),
            [file_status(str(path)) for path in workdir.translation_files()],
        )
        videos = workdir.videos.blocks()
        rows = [stage.manifest.hashes() for stage in stages]
        hashes = [
            [each.get(name, "") for name in videos] for each in [*rows, *map(output_hashes, stages)] if each
        ]
        return {
            digest(" ".join([shared, *parts]).encode()): video_id
            for video_id, *parts in zip(videos, *hashes, strict=True)
        }

    def _batches(self, rows: Iterator[dict[str, Any]]) -> Iterator[pyarrow.RecordBatch]:
        while some := list(islice(rows, _VIDEOS_PER_BATCH)):
            yield pyarrow.RecordBatch.from_pylist(some, self._schema)

    def _row(self, key: str, video_id: str) -> dict[str, Any]:
        sizes = {DOWNLOADS: folder_size(self._workdir.downloads / video_id)}
        for stage in self._stages:
            if stage.output_folder and video_id in stage.manifest.blocks():
                size = folder_size(self._workdir.address(stage.path(video_id)))
                sizes[stage.results] = sizes.get(stage.results, 0) + size
        sentences = [self._sentence(each) for each in self._catalog[video_id].sentences if each.kept]
        return {"key": key, "bytes": sizes, "sentences": sentences}

    def _sentence(self, entry: SentenceEntry) -> dict[str, Any]:
        words = words_to_count(normalise(entry.text or "", language=self._context.config.language))
        hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, words)), np.uint64)
        speaker = entry.speaker and person(entry.sentence.video_id, entry.speaker, entry.speaker_origin)
        return entry.columns | {WORDS: hashes, LANGUAGES: list(entry.translations), PERSON: speaker}


def select(
    context: Context, members: list[Member], where: str | None = None, splits: Collection[str] = ()
) -> list[Member]:
    """Return the members of these `splits`, or of all, each with only the sentences that pass `where`."""
    if splits:
        present = {str(member.split) for member in members}
        wanted = {split_called(name, present) for name in splits}
        members = [member for member in members if member.split in wanted]
    if where is None:
        return members
    condition = Condition(where, context.catalog().columns)
    table = SentenceTable(context).sentences
    passing = set(table["id"].filter(condition.mask(table)).to_pylist())
    chosen = (
        replace(each, sentences=[name for name in each.sentences if name in passing]) for each in members
    )
    return [member for member in chosen if member.sentences]


def split_called(name: str, present: Collection[str]) -> str:
    """Return the split that a name means in a corpus. `test` also finds How2's `dev5`."""
    found = name.strip().lower()
    found = "dev5" if found == "test" and "test" not in present else found
    if found not in present:
        names = ", ".join(split for split in SPLITS if split in present)
        raise How2Error(f"There is no {name} split. This corpus has: {names}.")
    return found
