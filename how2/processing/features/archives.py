"""Read and write Kaldi's binary archives of matrices, and compute its CMVN statistics.

A compressed matrix starts with its minimum, range and shape. `CM2` and `CM3` then spread 16- or 8-bit codes
evenly over that range. `CM` gives each column's minimum, quartiles and maximum as 16-bit codes, and then one
byte per value, column by column, with half of the codes between the quartiles.
"""

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import How2Error

Matrix = NDArray[np.floating[Any]]

_BINARY_MARK = b"\0B"
_PLAIN_TYPES: dict[bytes, np.dtype[Any]] = {b"FM": np.dtype("<f4"), b"DM": np.dtype("<f8")}
# Kaldi writes each integer after its size in bytes.
_SHAPE = struct.Struct("<bIbI")
_COMPRESSED_KINDS = (b"CM", b"CM2", b"CM3")
_COMPRESSED_HEADER = struct.Struct("<ffII")
_KNOT_CODES = (0, 64, 192, 255)
_MAX_CODE = 65535
# Up to here the columns' headers would cost more than a second byte per value.
_MAX_ROWS_FOR_TWO_BYTES = 8
_VARIANCE_FLOOR = 1e-20


def write_matrices(path: Path, items: Iterable[tuple[str, Matrix]], compress: bool = False) -> dict[str, int]:
    """Write an archive and return each key's byte offset. Uncompressed float64 stays float64."""
    items, offsets = list(items), {}
    for key, _ in items:
        if key.split() != [key]:
            raise ValueError(f"A Kaldi key is one word, unlike {key!r}.")
    with path.open("wb") as file:
        for key, matrix in items:
            file.write(f"{key} ".encode())
            offsets[key] = file.tell()
            file.write(_BINARY_MARK)
            file.write(_compress(matrix) if compress and matrix.size else _encode_plain(matrix))
    return offsets


def _encode_plain(matrix: Matrix) -> bytes:
    kind = b"DM" if matrix.dtype == np.float64 else b"FM"
    # Kaldi refuses a matrix that has columns but no rows.
    rows, columns = matrix.shape if matrix.size else (0, 0)
    values = matrix.astype(_PLAIN_TYPES[kind], copy=False)
    return kind + b" " + _SHAPE.pack(4, rows, 4, columns) + values.tobytes()


def read_matrix(location: str) -> Matrix:
    """Return the matrix at `<archive>:<byte offset>`. Unlike in Kaldi, the location is never a command."""
    with _opened(location) as file:
        return _decode(file)


def copy_matrix(location: str, key: str, archive: BinaryIO) -> int:
    """Append a matrix to an open archive, compressed or not as it is, and return its offset there."""
    with _opened(location) as file:
        start = file.tell()
        _decode(file)
        size = file.tell() - start
        file.seek(start)
        data = file.read(size)
    archive.write(f"{key} ".encode() + data)
    return archive.tell() - size


@contextmanager
def _opened(location: str) -> Iterator[BinaryIO]:
    path, _, offset = location.rpartition(":")
    if not (path and offset.isdecimal()):
        raise How2Error(f"{location!r} is not of the form <archive>:<byte offset>.")
    try:
        with Path(path).open("rb") as file:
            file.seek(int(offset))
            yield file
    except OSError as error:
        raise How2Error(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise How2Error(f"There is no whole Kaldi matrix at {location}: {error}.") from error


def _decode(file: BinaryIO) -> Matrix:
    size = os.fstat(file.fileno()).st_size

    def take(count: int) -> bytes:
        if count > size - file.tell():
            raise ValueError("the archive ends too early")
        return file.read(count)

    if take(2) != _BINARY_MARK:
        raise ValueError("no binary object starts there")
    kind = take(3).rstrip()
    if kind in _PLAIN_TYPES:
        _, rows, _, columns = _SHAPE.unpack(take(_SHAPE.size))
        dtype = _PLAIN_TYPES[kind]
        return np.frombuffer(take(rows * columns * dtype.itemsize), dtype).reshape(rows, columns).copy()
    if kind not in _COMPRESSED_KINDS or (len(kind) == 3 and take(1) != b" "):
        raise ValueError("another kind of object starts there")
    return _decompress(kind, take)


def _compress(matrix: Matrix) -> bytes:
    values = matrix.astype(np.float32, copy=False)
    rows, columns = values.shape
    low = float(values.min())
    spread = float(values.max() - values.min()) or 1 + abs(low)
    header = _COMPRESSED_HEADER.pack(low, spread, rows, columns)
    scaled = (values.astype(np.float64) - low) * (_MAX_CODE / spread)
    if rows <= _MAX_ROWS_FOR_TWO_BYTES:
        return b"CM2 " + header + scaled.round().astype("<u2").tobytes()
    knots = np.sort(scaled, axis=0)[[0, rows // 4, 3 * (rows // 4), -1]].T.round()
    # Knots must rise strictly, also in a constant column.
    rise = np.arange(4)
    knots = np.minimum(np.maximum.accumulate(knots - rise, axis=1), _MAX_CODE - 3) + rise
    codes = [np.interp(column, points, _KNOT_CODES) for column, points in zip(scaled.T, knots, strict=True)]
    return b"CM " + header + knots.astype("<u2").tobytes() + np.round(codes).astype(np.uint8).tobytes()


def _decompress(kind: bytes, take: Callable[[int], bytes]) -> NDArray[np.float32]:
    """Return a compressed matrix's values. `take(n)` gives the next n bytes after its kind."""
    low, spread, rows, columns = _COMPRESSED_HEADER.unpack(take(_COMPRESSED_HEADER.size))
    if kind != b"CM":
        dtype = np.dtype("<u2" if kind == b"CM2" else "u1")
        codes = np.frombuffer(take(rows * columns * dtype.itemsize), dtype).reshape(rows, columns)
        return (low + codes * (spread / np.iinfo(dtype).max)).astype(np.float32)
    knots = low + np.frombuffer(take(8 * columns), "<u2").reshape(columns, 4) * (spread / _MAX_CODE)
    codes = np.frombuffer(take(rows * columns), np.uint8).reshape(columns, rows)
    knot_weights = np.array([np.interp(np.arange(256), _KNOT_CODES, unit) for unit in np.eye(4)])
    values_by_code = (knots @ knot_weights).astype(np.float32)
    return np.ascontiguousarray(np.take_along_axis(values_by_code, codes, axis=1).T)


def cmvn_statistics(matrices: Iterable[Matrix]) -> NDArray[np.float64]:
    """Return Kaldi's CMVN statistics, (2, features + 1), for matrices of shape (frames, features).

    Row 0 holds each column's sum and then the number of frames. Row 1 holds the sums of squares and a zero.
    """
    statistics = []
    for matrix in matrices:
        values = matrix.astype(np.float64)
        squares = np.einsum("ij,ij->j", values, values)
        statistics.append([np.append(values.sum(axis=0), len(values)), np.append(squares, 0)])
    if not statistics:
        raise ValueError("CMVN statistics need at least one matrix.")
    return np.sum(statistics, axis=0)


def apply_cmvn(matrix: Matrix, statistics: Matrix) -> NDArray[np.float32]:
    """Return the matrix with zero mean and unit variance per column, like `apply-cmvn --norm-vars=true`."""
    if statistics.shape != (2, matrix.shape[1] + 1) or statistics[0, -1] < 1:
        raise How2Error(f"These CMVN statistics do not describe frames of {matrix.shape[1]} features.")
    mean, mean_square = statistics[:, :-1].astype(np.float64) / statistics[0, -1]
    deviation = np.sqrt(np.maximum(mean_square - mean**2, _VARIANCE_FLOOR))
    return ((matrix - mean) / deviation).astype(np.float32)
