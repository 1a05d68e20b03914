"""Export Parquet shards with the media inside, as the Hugging Face hub stores data sets."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow.parquet import ParquetWriter

from how2.records import SAMPLE_RATE
from how2.tools.export.format import ALL_PARTS, SHARD_BYTES, Contents, Format, group_by_size
from how2.tools.export.items import SENTENCE_FIELDS, Item, Recording

_USAGE = """\
```python
import os

import datasets

sentences = datasets.load_dataset(os.getcwd(), split="{split}")
```

A row is a sentence, and a part that it lacks is null. `datasets` decodes `audio` with `torchcodec`;
`sentences.cast_column("audio", datasets.Audio(decode=False))` gives the WAV bytes instead. `video` holds
MP4 bytes. Word times count from the start of the clip. Speech features are normalised per video.
"""

# A reader holds a whole row group in memory.
_ROW_GROUP_BYTES = 20_000_000
_VECTOR = pa.list_(pa.float32())
_OPTIONAL_COLUMNS = {
    "audio": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
    "video": pa.binary(),
    "speech_features": pa.list_(_VECTOR),
    "sentence_vector": _VECTOR,
    "video_vector": _VECTOR,
}


def _write(folder: Path, split: str, recordings: Iterable[Recording], contents: Contents) -> None:
    schema = _schema(contents)
    (folder / "data").mkdir(exist_ok=True)
    for number, shard in group_by_size(
        (item for recording in recordings for item in recording.items), SHARD_BYTES
    ):
        path = folder / "data" / f"{split}-{number:05}.parquet"
        # Media and features never repeat, so a dictionary of their values would only cost time.
        with path.open("wb") as file, ParquetWriter(file, schema, use_dictionary=False) as writer:
            for _, group in group_by_size(shard, _ROW_GROUP_BYTES):
                writer.write_table(_table([_row(item) for item in group], schema))


def _schema(contents: Contents) -> pa.Schema:
    """Return one schema for all splits, with no column for a part that the whole corpus lacks."""
    texts = [
        "normalised_text",
        *(f"{kind}_{code}" for code in sorted(contents.translations) for kind in ("text", "origin")),
    ]
    columns = {
        **{name: pa.from_numpy_dtype(kind) for name, kind in SENTENCE_FIELDS.items()},
        **{name: kind for name, kind in _OPTIONAL_COLUMNS.items() if name in contents.parts},
        **dict.fromkeys(texts, pa.string()),
        "words": pa.list_(pa.struct({"text": pa.string(), "start": pa.float64(), "end": pa.float64()})),
        **dict.fromkeys(["start", "end", "score"], pa.float64()),
        **dict.fromkeys(["title", "summary"], pa.string()),
    }
    # `datasets` infers every other feature from its Arrow type.
    features = {"audio": {"_type": "Audio", "sampling_rate": SAMPLE_RATE}} if "audio" in columns else {}
    return pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def _row(item: Item) -> dict[str, Any]:
    row = item.record() | item.arrays()
    if item.audio_file:
        row["audio"] = {"bytes": item.audio_file.read_bytes(), "path": item.audio_file.name}
    if item.video_file:
        row["video"] = item.video_file.read_bytes()
    return row


def _table(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    columns = []
    for column in schema:
        values = [row.get(column.name) for row in rows]
        columns.append(
            _matrices(values) if column.name == "speech_features" else pa.array(values, column.type)
        )
    return pa.Table.from_arrays(columns, schema=schema)


def _matrices(matrices: Sequence[NDArray[np.float32] | None]) -> pa.ChunkedArray:
    """Return matrices as nested Arrow lists, without making a Python object for each frame."""
    chunks = []
    for matrix in matrices:
        if matrix is None:
            chunks.append(pa.nulls(1, pa.list_(_VECTOR)))
        else:
            frames, width = matrix.shape
            rows = pa.ListArray.from_arrays(np.arange(frames + 1, dtype=np.int32) * width, matrix.ravel())
            chunks.append(pa.ListArray.from_arrays([0, frames], rows))
    return pa.chunked_array(chunks)


FORMAT = Format("Parquet files", _write, _USAGE, parts=ALL_PARTS, hub_files="data/{split}-*.parquet")
