"""JSON Lines files whose rows are grouped by video, read one video at a time."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from xxhash import xxh3_64

from how2.common.errors import How2Error
from how2.common.files import atomic_file, digest, write_bytes

Row = TypeVar("Row")
Part = TypeVar("Part")

# The hook turns numpy's scalars into Python's.
_encoder = msgspec.json.Encoder(enc_hook=lambda scalar: scalar.item())


class Block(msgspec.Struct, array_like=True, gc=False):
    """Where one video's rows lie in the file."""

    offset: int
    size: int
    rows: int
    digest: str
    # A digest of only the fields that later stages compute from.
    essence: str


class _Index(msgspec.Struct):
    stamp: tuple[int, int, int]
    blocks: dict[str, Block]


def encode(rows: Iterable[Any]) -> bytes:
    return _encoder.encode_lines(rows)


class Manifest(Generic[Row]):
    """A manifest and its index. The index is only a cache: it is rebuilt whenever the file has changed."""

    def __init__(
        self,
        path: Path,
        row_type: type[Row],
        index: Path,
        key: str = "video_id",
        essence: tuple[str, ...] = (),
    ) -> None:
        self.path = path
        self._index_path = index
        self._index: _Index | None = None
        self._row_type = row_type
        self._key = key
        self._essence = essence

    def exists(self) -> bool:
        return self.path.exists()

    def __iter__(self) -> Iterator[Row]:
        for _, row in self._lines(self._decoder):
            if row is not None:
                yield row

    def skim(self, part: type[Part]) -> Iterator[Part]:
        """Every row with only the fields of `part`, which is several times quicker than reading all."""
        return (row for _, row in self._lines(msgspec.json.Decoder(part)) if row is not None)

    def blocks(self) -> dict[str, Block]:
        """Each video's block, in the file's order. Empty if there is no file yet."""
        if not self.exists():
            return {}
        status = self.path.stat()
        stamp = (status.st_size, status.st_mtime_ns, status.st_ino)
        if self._index is None:
            with suppress(OSError, msgspec.DecodeError):
                self._index = msgspec.msgpack.decode(self._index_path.read_bytes(), type=_Index)
        if self._index is None or self._index.stamp != stamp:
            self._index = _Index(stamp, self._scan())
            # A read-only corpus works without the cache.
            with suppress(OSError):
                write_bytes(self._index_path, msgspec.msgpack.encode(self._index))
        return self._index.blocks

    def raw(self, video_id: str) -> bytes:
        block = self.blocks().get(video_id)
        if block is None:
            return b""
        with self.path.open("rb") as file:
            file.seek(block.offset)
            return file.read(block.size)

    def of(self, video_id: str) -> list[Row]:
        return self.decode(self.raw(video_id))

    def first(self, video_id: str) -> Row | None:
        return next(iter(self.of(video_id)), None)

    def decode(self, data: bytes) -> list[Row]:
        try:
            return self._decoder.decode_lines(data)
        except msgspec.DecodeError as error:
            raise self._damaged(str(error)) from error

    def write(self, chunks: Iterable[bytes]) -> None:
        with atomic_file(self.path) as file:
            file.writelines(chunks)

    def digest(self) -> str:
        return digest("".join(block.digest for block in self.blocks().values()).encode())

    def mend(self) -> None:
        """Drop any lines that cannot be read, and bring each video's rows together."""
        with suppress(DamagedManifest):
            self.blocks()
            return
        offsets: dict[str, list[tuple[int, int]]] = {}
        with self.path.open("rb") as file:
            offset = 0
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    offsets.setdefault(getattr(self._decoder.decode(line), self._key), []).append(
                        (offset, len(line))
                    )
                offset += len(line)
            places = (place for video in offsets.values() for place in video)
            self.write(os.pread(file.fileno(), size, offset).rstrip() + b"\n" for offset, size in places)

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Row]:
        return msgspec.json.Decoder(self._row_type)

    def _lines(self, decoder: msgspec.json.Decoder) -> Iterator[tuple[bytes, Any]]:
        if not self.exists():
            return
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    yield line, None if line.isspace() else decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise self._damaged(f"line {number}: {error}") from error

    def _scan(self) -> dict[str, Block]:
        blocks: dict[str, Block] = {}
        offset, current = 0, None
        whole, essence = xxh3_64(), xxh3_64()
        fields: list[Any] = [(self._key, str), *((name, Any, None) for name in self._essence)]
        for line, row in self._lines(msgspec.json.Decoder(msgspec.defstruct("Essence", fields))):
            if row is not None:
                video_id = getattr(row, self._key)
                if video_id != current:
                    if video_id in blocks:
                        raise self._damaged(f"the rows of {video_id} are not together")
                    current = video_id
                    block = blocks[video_id] = Block(offset, 0, 0, "", "")
                    whole.reset()
                    essence.reset()
                whole.update(line)
                essence.update(_encoder.encode(row))
                block.size = offset + len(line) - block.offset
                block.rows += 1
                block.digest, block.essence = whole.hexdigest(), essence.hexdigest()
            offset += len(line)
        return blocks

    def _damaged(self, problem: str) -> "DamagedManifest":
        return DamagedManifest(f"{self.path} is damaged ({problem}). Run `how2 run` to mend it.")


class DamagedManifest(How2Error):
    pass
