"""Compiling loops that need nothing of Numba at run time.

A loop takes arrays, ints, floats and tuples of them. It allocates nothing, and writes its results into
arrays that it is given. No index is checked.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import types
from numba.core.datamodel.registry import default_manager

from how2.common.errors import How2Error
from how2.native import machine

_STANDALONE: dict[str, Any] = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}
# The order in which `loops` packs them.
_ARRAY_FIELDS = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")

# An address is good only while its function lives.
_compiled: list[Any] = []


def loop(*fastmath: str) -> Callable[[Callable[..., None]], Any]:
    """Marks a function for `Loops`, to be compiled with these of LLVM's fast-math flags."""
    return numba.njit(fastmath=set(fastmath), **_STANDALONE)


def compile_for(function: Any, arguments: tuple[Any, ...], symbol: str) -> tuple[bytes | None, int]:
    """The code of a function `symbol` that takes the packed arguments, and its address in this process.

    There is no code if this version of Numba has left a call into its runtime.
    """
    if tuple(default_manager[types.float32[:]]._fields) != _ARRAY_FIELDS:
        raise How2Error(f"how2 cannot work with Numba {numba.__version__}. Upgrade how2.")
    signature = types.void(types.CPointer(numba.typeof(arguments)))
    entry = numba.njit(signature, **_STANDALONE)(lambda packed: function(*packed[0]))
    _compiled.append(entry)
    compiled: Any = entry.overloads[signature.args]
    name = compiled.fndesc.mangled_name
    address = compiled.library.get_pointer_to_function(name)
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    for each in (*module.functions, *module.global_variables):
        if each.name == name:
            each.name = symbol
        elif not each.is_declaration:
            each.linkage = "internal"
        elif not each.name.startswith("llvm."):
            return None, address
    return machine.emit(module), address
