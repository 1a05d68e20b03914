"""Kaldi's binary archives of matrices, and its statistics for mean and variance normalisation."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import How2Error
from how2.processing.features import compression

Matrix = NDArray[np.floating[Any]]

_BINARY_MARK = b"\0B"
_PLAIN_TYPES: dict[bytes, np.dtype[Any]] = {b"FM": np.dtype("<f4"), b"DM": np.dtype("<f8")}
# Kaldi writes each integer after its size in bytes.
_SHAPE = struct.Struct("<bIbI")
_VARIANCE_FLOOR = 1e-20


def write_matrices(path: Path, items: Iterable[tuple[str, Matrix]], compress: bool = False) -> dict[str, int]:
    """Returns each key's byte offset, as an .scp file gives it. Uncompressed float64 stays float64."""
    items, offsets = list(items), {}
    for key, _ in items:
        if key.split() != [key]:
            raise ValueError(f"A Kaldi key is one word, unlike {key!r}.")
    with path.open("wb") as file:
        for key, matrix in items:
            file.write(f"{key} ".encode())
            offsets[key] = file.tell()
            file.write(_BINARY_MARK)
            file.write(compression.compress(matrix) if compress and matrix.size else _encode_plain(matrix))
    return offsets


def _encode_plain(matrix: Matrix) -> bytes:
    kind = b"DM" if matrix.dtype == np.float64 else b"FM"
    # Kaldi refuses a matrix that has columns but no rows.
    rows, columns = matrix.shape if matrix.size else (0, 0)
    values = matrix.astype(_PLAIN_TYPES[kind], copy=False)
    return kind + b" " + _SHAPE.pack(4, rows, 4, columns) + values.tobytes()


def read_matrix(location: str) -> Matrix:
    """The matrix at `<archive>:<byte offset>`. Unlike in Kaldi, the location is never a command."""
    path, _, offset = location.rpartition(":")
    if not (path and offset.isdecimal()):
        raise How2Error(f"{location!r} is not of the form <archive>:<byte offset>.")
    try:
        with Path(path).open("rb") as file:
            file.seek(int(offset))
            return _decode(file)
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
    if kind not in compression.KINDS or (len(kind) == 3 and take(1) != b" "):
        raise ValueError("another kind of object starts there")
    return compression.decompress(kind, take)


def cmvn_statistics(matrices: Iterable[Matrix]) -> NDArray[np.float64]:
    """Row 0 holds each column's sum and then the number of frames; row 1 the sums of squares and a zero."""
    statistics = []
    for matrix in matrices:
        values = matrix.astype(np.float64)
        squares = np.einsum("ij,ij->j", values, values)
        statistics.append([np.append(values.sum(axis=0), len(values)), np.append(squares, 0)])
    if not statistics:
        raise ValueError("CMVN statistics need at least one matrix.")
    return np.sum(statistics, axis=0)


def apply_cmvn(matrix: Matrix, statistics: Matrix) -> NDArray[np.float32]:
    """Zero mean and unit variance per column, as from `apply-cmvn --norm-vars=true`."""
    if statistics.shape != (2, matrix.shape[1] + 1) or statistics[0, -1] < 1:
        raise How2Error(f"These CMVN statistics do not describe frames of {matrix.shape[1]} features.")
    mean, mean_square = statistics[:, :-1].astype(np.float64) / statistics[0, -1]
    deviation = np.sqrt(np.maximum(mean_square - mean**2, _VARIANCE_FLOOR))
    return ((matrix - mean) / deviation).astype(np.float32)
