"""Kaldi's lossy matrix formats.

Each starts with the matrix's minimum, range and shape. `CM2` and `CM3` then spread 16- or 8-bit codes evenly
over that range. `CM` gives each column's minimum, quartiles and maximum as 16-bit codes, and then one byte
per value, column by column, with half of the codes between the quartiles.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

KINDS = (b"CM", b"CM2", b"CM3")

_HEADER = struct.Struct("<ffII")
_KNOT_CODES = (0, 64, 192, 255)
_MAX_CODE = 65535
# Up to here the columns' headers would cost more than a second byte per value.
_MAX_ROWS_FOR_TWO_BYTES = 8


def compress(matrix: NDArray[np.floating[Any]]) -> bytes:
    values = matrix.astype(np.float32, copy=False)
    rows, columns = values.shape
    low = float(values.min())
    spread = float(values.max() - values.min()) or 1 + abs(low)
    header = _HEADER.pack(low, spread, rows, columns)
    scaled = (values.astype(np.float64) - low) * (_MAX_CODE / spread)
    if rows <= _MAX_ROWS_FOR_TWO_BYTES:
        return b"CM2 " + header + scaled.round().astype("<u2").tobytes()
    knots = np.sort(scaled, axis=0)[[0, rows // 4, 3 * (rows // 4), -1]].T.round()
    # Knots must rise strictly, also in a constant column.
    rise = np.arange(4)
    knots = np.minimum(np.maximum.accumulate(knots - rise, axis=1), _MAX_CODE - 3) + rise
    codes = [np.interp(column, points, _KNOT_CODES) for column, points in zip(scaled.T, knots, strict=True)]
    return b"CM " + header + knots.astype("<u2").tobytes() + np.round(codes).astype(np.uint8).tobytes()


def decompress(kind: bytes, take: Callable[[int], bytes]) -> NDArray[np.float32]:
    """`take(n)` gives the next n bytes after the kind."""
    low, spread, rows, columns = _HEADER.unpack(take(_HEADER.size))
    if kind != b"CM":
        dtype = np.dtype("<u2" if kind == b"CM2" else "u1")
        codes = np.frombuffer(take(rows * columns * dtype.itemsize), dtype).reshape(rows, columns)
        return (low + codes * (spread / np.iinfo(dtype).max)).astype(np.float32)
    knots = low + np.frombuffer(take(8 * columns), "<u2").reshape(columns, 4) * (spread / _MAX_CODE)
    codes = np.frombuffer(take(rows * columns), np.uint8).reshape(columns, rows)
    knot_weights = np.array([np.interp(np.arange(256), _KNOT_CODES, unit) for unit in np.eye(4)])
    values_by_code = (knots @ knot_weights).astype(np.float32)
    return np.ascontiguousarray(np.take_along_axis(values_by_code, codes, axis=1).T)
