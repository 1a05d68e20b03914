"""Export WebDataset's tar shards, which hold every part of every sentence."""

import io
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from how2.tools.export.format import ALL_PARTS, SHARD_BYTES, Contents, Format, group_by_size
from how2.tools.export.items import Item, Recording

_USAGE = """\
```python
from glob import glob

import webdataset

samples = webdataset.WebDataset(sorted(glob("{split}-*.tar")), shardshuffle=False).decode()
```

Every sample has `json` (the id, text, translations, times and words) and, where the sentence has them,
`txt`, `wav`, `mp4`, `speech_features.npy`, `sentence_vector.npy` and `video_vector.npy`. Word times count
from the start of the clip. Speech features are normalised per video. Samples are in order of video: shuffle
them to train.
"""


def _write(folder: Path, split: str, recordings: Iterable[Recording], contents: Contents) -> None:
    for number, items in group_by_size(
        (item for recording in recordings for item in recording.items), SHARD_BYTES
    ):
        with tarfile.open(folder / f"{split}-{number:05}.tar", "w") as shard:
            for item in items:
                for extension, data in _files(item):
                    member = tarfile.TarInfo(f"{_key(item.id)}.{extension}")
                    member.size = len(data)
                    shard.addfile(member, io.BytesIO(data))


def _key(sentence_id: str) -> str:
    """Return the id with its dots escaped as in a URL, as WebDataset ends a key at the first dot."""
    return sentence_id.replace("%", "%25").replace(".", "%2E")


def _files(item: Item) -> Iterator[tuple[str, bytes]]:
    yield "json", msgspec.json.encode(item.record())
    if item.text is not None:
        yield "txt", item.text.encode()
    for extension, path in (("wav", item.audio_file), ("mp4", item.video_file)):
        if path:
            yield extension, path.read_bytes()
    for name, array in item.arrays().items():
        buffer = io.BytesIO()
        np.save(buffer, array)
        yield f"{name}.npy", buffer.getvalue()


FORMAT = Format("WebDataset shards", _write, _USAGE, parts=ALL_PARTS)
