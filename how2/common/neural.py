"""Choose a device, and load transformers' and ONNX models. Importing this module imports no torch."""

import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from how2.common.console import say
from how2.common.errors import How2Error, first_sentence
from how2.common.hub import loading

if TYPE_CHECKING:
    import onnxruntime
    import torch

Loaded = TypeVar("Loaded")


def on_gpu(device: str, gpus: int, trial: Callable[[int], Loaded]) -> Loaded | None:
    """Return `trial(index)` for the GPU that a `Device` setting names, or None if the CPU is to be used.

    Only running a kernel shows that a GPU, its driver and the library's build fit each other. So `auto` tries
    the `gpus` in turn and says why it falls back on the CPU, and a named GPU that fails raises How2Error.
    """
    if device == "cpu":
        return None
    problem = None
    for index in range(gpus) if device == "auto" else [int(device.partition(":")[2] or 0)]:
        try:
            return trial(index)
        # A build of torch without CUDA raises AssertionError.
        except (RuntimeError, ValueError, AssertionError) as error:
            problem = f"cuda:{index} cannot be used: {first_sentence(error)}"
    if device != "auto":
        raise How2Error(f"The device {problem} Set the device to `auto` or `cpu`.")
    if problem:
        say(f"Using the CPU, because {problem}")
    return None


@cache
def choose_device(name: str = "auto") -> "torch.device":
    """Return torch's device for a `Device` setting."""
    import torch

    with warnings.catch_warnings(record=True, action="always") as warned:
        # With a driver that is too old, torch may count no GPU and only warn. The trial then gets the cause.
        gpus = 0 if name == "cpu" else torch.cuda.device_count() or min(len(warned), 1)
        gpu = on_gpu(name, gpus, lambda index: torch.ones(1, device=f"cuda:{index}").device)
    return gpu or torch.device("cpu")


def onnx_session(model: bytes | Path, threads: int = 1, **settings: Any) -> "onnxruntime.InferenceSession":
    """Return a session that runs a model on the CPU. The `settings` are attributes of `SessionOptions`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    for name, value in {"intra_op_num_threads": threads, **settings}.items():
        setattr(options, name, value)
    # An idle thread that spins would take its core from the work between two runs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def load_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """Return `kind.from_pretrained(name)` for a class of transformers, running none of the model's code."""
    with loading(name) as offline:
        return kind.from_pretrained(name, local_files_only=offline, trust_remote_code=False, **options)


def load_model(kind: Any, name: str, optional: tuple[str, ...] = ()) -> tuple[Any, list[str]]:
    """Return a float32 model in evaluation mode, and the names of the weights that its checkpoint lacks.

    transformers fills those in at random, so each one's name must contain a string in `optional`.
    """
    model, report = load_pretrained(kind, name, output_loading_info=True)
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not any(part in key for part in optional)]:
        raise How2Error(f"The model {name} is not a whole {type(model).__name__}: it lacks {needed[0]}.")
    return model.float().eval(), missing
