"""Machine code for this processor: emitting it, and loading it."""

import threading
from functools import cache

import llvmlite
from llvmlite import binding as llvm

_LOADING = threading.Lock()


def description() -> str:
    """Code is good only where this is the same."""
    features = llvm.get_host_cpu_features().flatten()
    return f"{llvmlite.__version__} {llvm.get_process_triple()} {features}"


def emit(module: llvm.ModuleRef) -> bytes:
    return _target().emit_object(module)


def load(code: bytes, symbol: str) -> int:
    """The address of a function in the code."""
    with _LOADING:
        _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
        _engine().finalize_object()
        return _engine().get_function_address(symbol)


@cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())


def _target() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )
