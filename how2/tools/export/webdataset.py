"""Export WebDataset's tar shards, which hold every part of every sentence."""

import io
import tarfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from how2.tools.export.format import SHARD_PARTS, Contents, Format, shards
from how2.tools.export.items import ExportItem

_USAGE = """\
```python
from glob import glob

import webdataset

samples = webdataset.WebDataset(sorted(glob("{split}-*.tar")), shardshuffle=False).decode()
```

Every sample has `json` (the columns, translations and words) and, where the sentence has them,
`txt`, `wav`, `mp4`, `speech_features.npy`, `sentence_vector.npy`, `sentence_windows.npy` and
`video_vector.npy`. If the aligner gave phones, each word has its `phones` and its `spoken` form. Their times
count from the start of the clip. Speech features are normalised per video. Samples are in order of video:
shuffle them to train.
"""


def _write(folder: Path, contents: Contents) -> None:
    for name, items in shards(contents):
        with tarfile.open(folder / f"{name}.tar", "w") as shard:
            for item in items:
                # WebDataset ends a key at the first dot, so an id's dots are escaped as in a URL.
                key = item.id.replace("%", "%25").replace(".", "%2E")
                for extension, data in _files(item, "phones" in contents.parts):
                    member = tarfile.TarInfo(f"{key}.{extension}")
                    member.size = len(data)
                    shard.addfile(member, io.BytesIO(data))


def _files(item: ExportItem, with_phones: bool) -> Iterator[tuple[str, bytes]]:
    yield "json", msgspec.json.encode(item.record(with_phones))
    if item.text is not None:
        yield "txt", item.text.encode()
    for extension, path in (("wav", item.audio_file), ("mp4", item.video_file)):
        if path:
            yield extension, path.read_bytes()
    for name, read in item.array_readers.items():
        buffer = io.BytesIO()
        np.save(buffer, read())
        yield f"{name}.npy", buffer.getvalue()


FORMAT = Format("WebDataset shards", _write, _USAGE, parts=SHARD_PARTS)
