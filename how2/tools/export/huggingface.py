"""Export Parquet shards with the media inside, as the Hugging Face hub stores data sets."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from how2.example import Floats
from how2.tools.export.format import SHARD_PARTS, Contents, Format, group_by_size, shards
from how2.tools.export.items import ExportItem

_USAGE = """\
```python
import os

import datasets

sentences = datasets.load_dataset(os.getcwd(), split="{split}")
```

A row is a sentence, and a part that it lacks is null. `datasets` decodes `audio` with `torchcodec`;
`sentences.cast_column("audio", datasets.Audio(decode=False))` gives the WAV bytes instead. `video` holds
MP4 bytes. If the aligner gave phones, each word has its `phones` and its `spoken` form. Their times count
from the start of the clip. Speech features are normalised per video.
"""

# A reader holds a whole row group in memory.
_ROW_GROUP_BYTES = 20_000_000
_VECTOR = pa.list_(pa.float32())
_TIMED = {"text": pa.string(), "start": pa.float64(), "end": pa.float64()}
_PRONUNCIATION = {"spoken": pa.string(), "phones": pa.list_(pa.struct(_TIMED))}
_OPTIONAL_COLUMNS = {
    "audio": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
    "video": pa.binary(),
    "speech_features": pa.list_(_VECTOR),
    "sentence_vector": _VECTOR,
    "sentence_windows": pa.list_(_VECTOR),
    "video_vector": _VECTOR,
}


def _write(folder: Path, contents: Contents) -> None:
    schema = _schema(contents)
    (folder / "data").mkdir()
    for name, shard in shards(contents):
        path = folder / "data" / f"{name}.parquet"
        # Media and features never repeat, so a dictionary of their values would only cost time.
        with path.open("wb") as file, ParquetWriter(file, schema, use_dictionary=False) as writer:
            for _, group in group_by_size(shard, _ROW_GROUP_BYTES):
                rows = [_row(item, "phones" in contents.parts) for item in group]
                writer.write_table(pa.table([_column(rows, field) for field in schema], schema=schema))


def _schema(contents: Contents) -> pa.Schema:
    """Return one schema for all splits, with no column for a part that the whole corpus lacks."""
    texts = [
        "normalised_text",
        *(f"{kind}_{code}" for code in sorted(contents.translations) for kind in ("text", "origin")),
    ]
    columns = {
        **{column.name: column.arrow_type for column in contents.columns},
        **{name: kind for name, kind in _OPTIONAL_COLUMNS.items() if name in contents.parts},
        **dict.fromkeys(texts, pa.string()),
        "words": pa.list_(pa.struct(_TIMED | _PRONUNCIATION if "phones" in contents.parts else _TIMED)),
        **dict.fromkeys(["title", "summary"], pa.string()),
    }
    columns = {name: kind for name, kind in columns.items() if contents.has(name)}
    # `datasets` would resample every clip to this rate, so clips of several rates get none.
    rate = min(contents.sample_rates) if len(contents.sample_rates) == 1 else None
    # It infers every other feature from its Arrow type.
    features = {"audio": {"_type": "Audio", "sampling_rate": rate}} if "audio" in columns else {}
    return pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def _row(item: ExportItem, with_phones: bool) -> dict[str, Any]:
    row = item.record(with_phones) | {name: read() for name, read in item.array_readers.items()}
    if item.audio_file:
        row["audio"] = {"bytes": item.audio_file.read_bytes(), "path": item.audio_file.name}
    if item.video_file:
        row["video"] = item.video_file.read_bytes()
    return row


def _column(rows: list[dict[str, Any]], field: pa.Field) -> pa.Array | pa.ChunkedArray:
    values = [row.get(field.name) for row in rows]
    if field.name in ("speech_features", "sentence_windows"):
        return pa.chunked_array([_nested_list(matrix) for matrix in values])
    return pa.array(values, field.type)


def _nested_list(matrix: Floats | None) -> pa.Array:
    """Return an array whose one item is the matrix, without making a Python object for each frame."""
    if matrix is None:
        return pa.nulls(1, pa.list_(_VECTOR))
    frames = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1]).cast(_VECTOR)
    return pa.ListArray.from_arrays([0, len(frames)], frames)


FORMAT = Format("Parquet files", _write, _USAGE, parts=SHARD_PARTS, hub_files="data/{split}-*.parquet")
