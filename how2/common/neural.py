"""Choose a device, and load models from the model hub or a folder.

Importing this module imports no torch. Call `require_extra("neural", ...)` before its functions.
"""

import errno
import logging
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from how2.common.console import say
from how2.common.errors import How2Error

if TYPE_CHECKING:
    import torch

_HUB_TIMEOUT_SECONDS = 8
_MESSAGE_WIDTH = 240


@cache
def choose_device(name: str = "auto") -> "torch.device":
    """Return the device for `auto`, `cpu`, `cuda` or `cuda:N`, and say once if `auto` passes over a GPU."""
    import torch

    if name == "cpu":
        return torch.device(name)
    # torch has its own long warnings about an old GPU or driver.
    with warnings.catch_warnings(action="ignore"):
        gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
        capabilities = [torch.cuda.get_device_capability(gpu) for gpu in gpus]
        device, note = resolve_device(name, capabilities, torch.cuda.get_arch_list())
    if note:
        say(note)
    return torch.device(device)


def resolve_device(
    name: str, capabilities: Sequence[tuple[int, int]], architectures: Sequence[str]
) -> tuple[str, str | None]:
    """Return the device to use, and a note for the user if `auto` falls back from a GPU on the CPU.

    `capabilities` has each visible GPU's compute capability, and `architectures` is what torch was built for,
    such as `sm_80` or `compute_90`. Naming a GPU that is absent or cannot run that build raises How2Error.
    """
    usable = [gpu for gpu, capability in enumerate(capabilities) if _can_run(capability, architectures)]
    if name == "auto" and usable:
        return f"cuda:{usable[0]}" if usable[0] else "cuda", None
    if name == "cpu" or (name == "auto" and not capabilities):
        return "cpu", None
    gpu = int(name.partition(":")[2] or 0)
    if gpu in usable:
        return name, None
    if gpu >= len(capabilities):
        found = f"only cuda:0 to cuda:{len(capabilities) - 1}" if capabilities else "no GPU"
        raise How2Error(f"The device is set to {name}, but torch finds {found}. Set it to `auto` or `cpu`.")
    major, minor = capabilities[gpu]
    problem = (
        f"the installed torch cannot run on this GPU, whose compute capability is {major}.{minor}. It was "
        f"built for {', '.join(architectures)}. To use the GPU, install a build of torch that supports it."
    )
    if name != "auto":
        raise How2Error(f"The device is set to {name}, but {problem} Or set the device to `cpu`.")
    return "cpu", f"Using the CPU, because {problem}"


def _can_run(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Return whether a GPU can run one of a build's binaries (`sm_XY`) or compile its PTX (`compute_XY`)."""

    def fits(kind: str, major: str, minor: str, suffix: str) -> bool:
        target = int(major), int(minor)
        if suffix == "a":  # Such code is for one architecture alone.
            return capability == target
        return capability >= target and (capability[0] == target[0] or (kind == "compute" and not suffix))

    targets = re.findall(r"(sm|compute)_(\d+)(\d)([af]?)", " ".join(architectures))
    # A ROCm build names its targets in another way, and is trusted.
    return not targets or any(fits(*target) for target in targets)


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Return whether the hardware computes in bfloat16. Emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def load_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """Return `kind.from_pretrained(name)` for any transformers model, tokenizer or config class.

    It prints nothing, runs no code from the model's repository, and fails with a short How2Error.
    """
    with loading(name) as offline:
        return kind.from_pretrained(name, local_files_only=offline, trust_remote_code=False, **options)


def load_model(kind: Any, name: str, unused: tuple[str, ...] = (), **options: Any) -> Any:
    """Return a float32 model in evaluation mode, or refuse it if transformers filled in random weights.

    Weights whose names contain a string in `unused` may be absent.
    """
    return load_partial_model(kind, name, unused, **options)[0]


def load_partial_model(
    kind: Any, name: str, unused: tuple[str, ...], **options: Any
) -> tuple[Any, list[str]]:
    """Return what `load_model` does, and the names of the unused weights that were absent."""
    model, report = load_pretrained(kind, name, output_loading_info=True, **options)
    missing = sorted(key for key in report["missing_keys"] if not any(part in key for part in unused))
    if missing:
        raise How2Error(f"The model {name} is not a whole {type(model).__name__}: it lacks {missing[0]}.")
    return model.float().eval(), sorted(report["missing_keys"])


@contextmanager
def loading(name: str) -> Iterator[bool]:
    """Silence the libraries and shorten their errors, and yield whether only local files may be used."""
    check_model_folder(name)
    with quiet():
        problem = None if Path(name).is_dir() else _hub_problem(name)
        try:
            yield problem is not None
        except How2Error:
            raise
        # The loaders raise anything from KeyError to their own types for a damaged model.
        except Exception as error:
            if full_disk := _full_disk(error):
                raise full_disk from None
            raise How2Error(f"Cannot load the model {name}: {problem or first_sentence(error)}") from error


def check_model_folder(name: str) -> None:
    """Refuse a name that is plainly a path, but not that of a model's folder. This needs no torch."""
    path = Path(name)
    if path.is_file():
        raise How2Error(f"The model {name} is a file. Give the folder that holds its config.json.")
    if path.is_dir() and not (path / "config.json").is_file():
        raise How2Error(f"The model folder {name} has no config.json.")
    if not path.exists() and (path.is_absolute() or name.startswith((".", "~")) or len(path.parts) > 2):
        raise How2Error(f"There is no model folder {name}.")


def check_model(name: str) -> None:
    """Refuse a model that is neither a folder, nor downloaded before, nor on the hub. This loads no torch."""
    check_model_folder(name)
    if Path(name).is_dir():
        return
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):
        if isinstance(try_to_load_from_cache(name, "config.json"), str):
            return
    if problem := _hub_problem(name):
        raise How2Error(f"Cannot load the model {name}: {problem}")


@contextmanager
def quiet() -> Iterator[None]:
    """Suppress the warnings, logs and progress bars of torch, transformers and the hub's client."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        # Whoever uses transformers has imported it, and the others should not wait for it.
        if (
            transformers := sys.modules.get("transformers")
        ) and transformers.logging.is_progress_bar_enabled():
            transformers.logging.disable_progress_bar()
            stack.callback(transformers.logging.enable_progress_bar)
        yield


def first_sentence(error: Exception) -> str:
    """Return the first sentence of a library's message, which often runs to a page."""
    line = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return f"{line[:_MESSAGE_WIDTH].rstrip('.')}."


@cache
def _hub_problem(name: str) -> str | None:
    """Return why the hub cannot serve a model. One request tells, where the loaders retry for minutes."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=_HUB_TIMEOUT_SECONDS)
    except errors.HFValidationError:
        return "it is neither a folder nor a name that the model hub allows."
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            return "no folder has that name, and the model hub has no such model or wants a token (HF_TOKEN)."
        return (
            "the model hub cannot be reached, and the model has not been downloaded before. "
            "Connect, or give a folder that holds it."
        )
    return None


def _full_disk(error: BaseException | None) -> OSError | None:
    """Return the full-disk error, if any, that the loaders have wrapped in an error of their own."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error
        error = error.__cause__
    return None
