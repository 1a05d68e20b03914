"""Compile inner loops with Numba, and keep the machine code in Numba's own cache."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def njit(signature: str, **options: Any) -> Callable[[Function], Function]:
    """Return `numba.njit(signature, cache=True)`, made to work where the cache is unwritable or damaged.

    Numba compiles a function again only when its own file changes. Pass it any value from another file as
    an argument, or the cached code keeps the old value.
    """

    def compile_function(function: Any) -> Any:
        try:
            cached = numba.njit(cache=True, **options)(function)
            try:
                cached.compile(signature)
            except (EOFError, pickle.UnpicklingError):
                cached.recompile()  # This empties the damaged cache.
                cached.compile(signature)
        # Numba raises RuntimeError if it can write neither beside the source nor in the user's cache folder.
        except (RuntimeError, OSError):
            return numba.njit(signature, **options)(function)
        cached.disable_compile()
        return cached

    return compile_function
