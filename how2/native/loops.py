"""Calling loops from a cache of their machine code.

Even with its own cache, Numba takes about as long to start as half an hour of speech takes to process.
"""

import ctypes
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from how2.common.files import cache_folder, digest, write_bytes
from how2.native import machine

_DIGEST_BYTES = 8
# As Numba calls a function: it takes places for the result and for an exception, and returns a status.
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)


class Loops:
    """The `loop` functions of a module, as attributes. The module is imported only to compile them."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._entries: dict[tuple[str, Any], Any] = {}

    def __getattr__(self, name: str) -> Callable[..., None]:
        return partial(self._call, name)

    def _call(self, name: str, *arguments: Any) -> None:
        key = name, _kind(arguments)
        if key not in self._entries:
            symbol = f"{name}_{digest(repr((self._module, key)).encode())}"
            self._entries[key] = _Entry(self._address(name, arguments, symbol))
        outcome = ctypes.c_void_p()
        if self._entries[key](ctypes.byref(outcome), ctypes.byref(outcome), _packed(arguments)) > 0:
            raise RuntimeError(f"{self._module}.{name} raised an exception.")

    def _address(self, name: str, arguments: tuple[Any, ...], symbol: str) -> int:
        path = cache_folder() / "native" / _fingerprint(self._module.split(".")[2]) / symbol
        if code := _read(path):
            return machine.load(code, symbol)
        from how2.native.compiling import compile_for

        code, address = compile_for(getattr(import_module(self._module), name), arguments, symbol)
        if code is None:
            return address
        # Without a cache, only the start is slower.
        with suppress(OSError):
            write_bytes(path, xxhash.xxh3_64_digest(code) + code)
        return machine.load(code, symbol)


@cache
def _fingerprint(package: str) -> str:
    """Of the processor, this package and the loops' own, whose constants they have compiled in."""
    here = Path(__file__).parent
    paths = [*here.glob("*.py"), *(here.parent / "processing" / package).rglob("*.py")]
    return digest(b"".join(path.read_bytes() for path in sorted(paths)) + machine.description().encode())


def _kind(value: Any) -> Any:
    """Arguments of one kind can share their machine code."""
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "any"
        return value.dtype.str, value.ndim, layout
    if isinstance(value, tuple):
        return tuple(map(_kind, value))
    if type(value) not in (int, float):
        raise TypeError(f"A loop takes arrays, ints, floats and tuples of them, not {type(value).__name__}.")
    return type(value).__name__


def _packed(value: Any) -> bytes:
    """The value as Numba lays it out in memory."""
    if isinstance(value, np.ndarray):
        # The zeros stand for the owners of its memory, which a loop has no use for.
        words = 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        return struct.pack(f"{len(words)}n", *words)
    if isinstance(value, tuple):
        return b"".join(map(_packed, value))
    return struct.pack("n" if isinstance(value, int) else "d", value)


def _read(path: Path) -> bytes | None:
    """None unless the file is whole: LLVM would abort the process on a damaged one."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    check, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return code if check == xxhash.xxh3_64_digest(code) else None
