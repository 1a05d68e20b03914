"""JSON Lines files whose rows are grouped by video, read one video at a time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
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
    # The content hash of only those fields that later stages compute from.
    content_hash: str
    # The hash of the fields that few videos have, or None if no row has any.
    optional_hash: str | None = None


class _Index(msgspec.Struct):
    stamp: tuple[int, int, int]
    blocks: dict[str, Block]


def encode(rows: Iterable[Any]) -> bytes:
    """Return rows as JSON Lines."""
    return _encoder.encode_lines(rows)


class Manifest(Generic[Row]):
    """A manifest and its index. The index is only a cache: it is rebuilt whenever the file has changed."""

    def __init__(
        self,
        path: Path,
        row_type: type[Row],
        index: Path,
        key: str = "video_id",
        hashed: tuple[str, ...] = (),
        optional: tuple[str, ...] = (),
    ) -> None:
        """`key` is the field that names a row's video. `hashed` and `optional` list those in each hash."""
        self.path = path
        self._index_path = index
        self._index: _Index | None = None
        self._row_type = row_type
        self._key = key
        self._hashed, self._optional = hashed, optional

    def like(self, path: Path) -> "Manifest[Row]":
        """Return a manifest of the same kind of rows in another file."""
        index = self._index_path.with_stem(path.stem)
        return Manifest(path, self._row_type, index, self._key, self._hashed, self._optional)

    def exists(self) -> bool:
        """Return whether the file has been written."""
        return self.path.exists()

    def __iter__(self) -> Iterator[Row]:
        for _, row in self._lines(self._decoder):
            if row is not None:
                yield row

    def skim(self, part: type[Part]) -> Iterator[Part]:
        """Return every row with only the fields of `part`, which is several times quicker."""
        return (row for _, row in self._lines(msgspec.json.Decoder(part)) if row is not None)

    def blocks(self) -> dict[str, Block]:
        """Return each video's block, in the file's order. There are none if there is no file yet."""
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
        """Return a video's lines as they stand in the file."""
        block = self.blocks().get(video_id)
        if block is None:
            return b""
        with self.path.open("rb") as file:
            file.seek(block.offset)
            return file.read(block.size)

    def of(self, video_id: str) -> list[Row]:
        """Return a video's rows."""
        return self.decode(self.raw(video_id))

    def first(self, video_id: str) -> Row | None:
        """Return a video's first row, or None if it has none."""
        return next(iter(self.of(video_id)), None)

    def decode(self, data: bytes) -> list[Row]:
        """Return the rows in some of the file's lines."""
        try:
            return self._decoder.decode_lines(data)
        except msgspec.DecodeError as error:
            raise self._damaged(str(error)) from error

    def write(self, chunks: Iterable[bytes]) -> None:
        """Replace the file with these lines, all at once."""
        with atomic_file(self.path) as file:
            file.writelines(chunks)

    def digest(self) -> str:
        """Return the content hash of all the rows."""
        return digest("".join(block.digest for block in self.blocks().values()).encode())

    def mend(self) -> None:
        """Drop any lines that cannot be read, and bring each video's rows together."""
        with suppress(DamagedManifest):
            self.blocks()
            return
        offsets: dict[str, list[int]] = {}
        # Windows replaces a file only after it is closed, so the new one is opened first.
        with atomic_file(self.path) as mended, self.path.open("rb") as file:
            offset = 0
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    self._decoder.decode(line)
                    offsets.setdefault(self._hashed_decoder.decode(line).video_id, []).append(offset)
                offset += len(line)
            for offset in chain.from_iterable(offsets.values()):
                file.seek(offset)
                mended.write(file.readline().rstrip() + b"\n")

    @cached_property
    def _hashed_decoder(self) -> msgspec.json.Decoder[Any]:
        fields: list[Any] = [("video_id", str), *((name, Any, None) for name in self._hashed)]
        fields += [(name, Any, msgspec.UNSET) for name in self._optional]
        return msgspec.json.Decoder(msgspec.defstruct("Hashed", fields, rename={"video_id": self._key}))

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
        whole, hashed = xxh3_64(), xxh3_64()
        for line, row in self._lines(self._hashed_decoder):
            if row is not None:
                video_id = row.video_id
                if video_id != current:
                    if video_id in blocks:
                        raise self._damaged(f"the rows of {video_id} are not together")
                    current = video_id
                    block = blocks[video_id] = Block(offset, 0, 0, "", "")
                    whole.reset()
                    hashed.reset()
                whole.update(line)
                for name in self._optional:
                    if value := getattr(row, name):
                        block.optional_hash = digest(
                            _encoder.encode([block.optional_hash, block.rows, value])
                        )
                    setattr(row, name, msgspec.UNSET)
                hashed.update(_encoder.encode(row))
                block.size = offset + len(line) - block.offset
                block.rows += 1
                block.digest, block.content_hash = whole.hexdigest(), hashed.hexdigest()
            offset += len(line)
        return blocks

    def _damaged(self, problem: str) -> "DamagedManifest":
        return DamagedManifest(f"{self.path} is damaged ({problem}). Run `how2 run` to mend it.")


class DamagedManifest(How2Error):
    """A manifest has a line that cannot be read, or a video whose rows are apart."""
