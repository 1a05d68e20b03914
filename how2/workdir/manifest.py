"""JSON Lines files whose rows are grouped by video, read one video at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter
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


def encode(rows: Iterable[Any]) -> bytes:
    """Return rows as JSON Lines."""
    return _encoder.encode_lines(rows)


class Manifest(Generic[Row]):
    """A manifest and its indexes, which are only a cache and are rebuilt whenever the file has changed."""

    def __init__(self, path: Path, row_type: type[Row], cache: Path, key: str = "video_id") -> None:
        """Open the file at `path`, whose indexes go into the folder `cache`. `key` names a row's video."""
        self.path = path
        self._cache = cache
        self._indexes: dict[str, tuple[Any, Any]] = {}
        self._row_type = row_type
        self._key = key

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

    def index(self, name: str, kind: Any, scan: Callable[[], dict[str, Part]]) -> dict[str, Part]:
        """Return what `scan` finds in the file, calling it only if the file has changed since it last did."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return {}
        stamp = (status.st_size, status.st_mtime_ns, status.st_ino)
        if name in self._indexes and self._indexes[name][0] == stamp:
            return self._indexes[name][1]
        path, saved = self._cache / f"{self.path.stem}.{name}.index", None
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            saved = msgspec.msgpack.decode(path.read_bytes(), type=tuple[tuple[int, ...], dict[str, kind]])
        if saved is None or saved[0] != stamp:
            saved = stamp, scan()
            # A read-only corpus works without the cache.
            with suppress(OSError):
                write_bytes(path, msgspec.msgpack.encode(saved))
        self._indexes[name] = saved
        return saved[1]

    def blocks(self) -> dict[str, Block]:
        """Return each video's block, in the file's order. There are none if there is no file yet."""
        return self.index("blocks", Block, self._scan)

    def hashes(self, fields: Sequence[str] = ()) -> dict[str, str]:
        """Return for each video the hash of these fields of its rows, or with none given of all its bytes.

        A field that has its default is left out, so a row hashes alike with and without it.
        """
        if not fields:
            return {video_id: block.digest for video_id, block in self.blocks().items()}

        def scan() -> dict[str, str]:
            videos = groupby(self.skim(self._with_only(fields)), attrgetter("video_id"))
            return {video_id: digest(encode(rows)) for video_id, rows in videos}

        return self.index(digest(" ".join(fields).encode()), str, scan)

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

    def delete(self, video_ids: Set[str]) -> None:
        """Take these videos' rows out of the file."""
        if not video_ids.isdisjoint(blocks := self.blocks()):
            self.write(self.raw(video_id) for video_id in blocks if video_id not in video_ids)

    def digest(self) -> str:
        """Return the content hash of all the rows."""
        return digest("".join(block.digest for block in self.blocks().values()).encode())

    def mend(self) -> None:
        """Drop any lines that cannot be read, and bring each video's rows together."""
        with suppress(DamagedManifest):
            self.blocks()
            return
        offsets: dict[str, list[int]] = {}
        keys = msgspec.json.Decoder(self._with_only(()))
        # Windows replaces a file only after it is closed, so the new one is opened first.
        with atomic_file(self.path) as mended, self.path.open("rb") as file:
            offset = 0
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    self._decoder.decode(line)
                    offsets.setdefault(keys.decode(line).video_id, []).append(offset)
                offset += len(line)
            for offset in chain.from_iterable(offsets.values()):
                file.seek(offset)
                mended.write(file.readline().rstrip() + b"\n")

    def _with_only(self, names: Sequence[str]) -> Any:
        """Return a type of row that has the video's id and these fields."""
        kind: Any = self._row_type
        declared = {} if kind is dict else {each.name: each for each in msgspec.structs.fields(kind)}
        fields: list[Any] = [("video_id", str, msgspec.field(name=self._key))]
        for name in sorted(names):
            each = declared.get(name)
            if each is None or each.required:
                fields.append((name, Any, None))
            else:
                default: Any = {"default": each.default, "default_factory": each.default_factory}
                fields.append((name, Any, msgspec.field(name=each.encode_name, **default)))
        return msgspec.defstruct("Part", fields, omit_defaults=True)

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
        offset, current, hashed = 0, None, xxh3_64()
        for line, row in self._lines(msgspec.json.Decoder(self._with_only(()))):
            if row is not None:
                if row.video_id != current:
                    if (current := row.video_id) in blocks:
                        raise self._damaged(f"the rows of {current} are not together")
                    block = blocks[current] = Block(offset, 0, 0, "")
                    hashed.reset()
                hashed.update(line)
                block.size, block.digest = offset + len(line) - block.offset, hashed.hexdigest()
                block.rows += 1
            offset += len(line)
        return blocks

    def _damaged(self, problem: str) -> "DamagedManifest":
        return DamagedManifest(f"{self.path} is damaged ({problem}). Run `how2 run` to mend it.")


class DamagedManifest(How2Error):
    """A manifest has a line that cannot be read, or a video whose rows are apart."""
