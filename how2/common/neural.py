"""What all neural parts share: choosing a device, and loading from the model hub or a folder.

Importing this module imports no torch. Call `require_extra("neural", ...)` before its functions.
"""

import errno
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from how2.common.errors import How2Error

if TYPE_CHECKING:
    import torch

_HUB_TIMEOUT_SECONDS = 8
_MESSAGE_WIDTH = 240


def choose_device(name: str = "auto") -> "torch.device":
    """`cpu`, `cuda` or `cuda:N`. `auto` is CUDA where there is a GPU."""
    import torch

    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    device = torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
    if device.type == "cuda" and (device.index or 0) >= gpus:
        found = f"only cuda:0 to cuda:{gpus - 1}" if gpus else "no GPU"
        raise How2Error(f"The device is set to {name}, but torch finds {found}. Set it to `auto` or `cpu`.")
    return device


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Whether the hardware computes in bfloat16. Where torch only emulates it, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def load_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained(name)` for any transformers model, tokenizer or config class.

    It prints nothing, runs no code from the model's repository, and fails with a short How2Error.
    """
    with loading(name) as offline:
        return kind.from_pretrained(name, local_files_only=offline, trust_remote_code=False, **options)


def load_model(kind: Any, name: str, unused: tuple[str, ...] = (), **options: Any) -> Any:
    """A float32 model in evaluation mode, refused if transformers had to fill in random weights.

    Weights whose names contain a string in `unused` may be absent.
    """
    return load_partial_model(kind, name, unused, **options)[0]


def load_partial_model(
    kind: Any, name: str, unused: tuple[str, ...], **options: Any
) -> tuple[Any, list[str]]:
    """As `load_model`, with the names of the unused weights that were absent."""
    model, report = load_pretrained(kind, name, output_loading_info=True, **options)
    missing = sorted(key for key in report["missing_keys"] if not any(part in key for part in unused))
    if missing:
        raise How2Error(f"The model {name} is not a whole {type(model).__name__}: it lacks {missing[0]}.")
    return model.float().eval(), sorted(report["missing_keys"])


@contextmanager
def loading(name: str) -> Iterator[bool]:
    """Silence the libraries and shorten their errors. Yields whether only local files may be used."""
    check_model_folder(name)
    with quiet():
        obstacle = None if Path(name).is_dir() else _hub_obstacle(name)
        try:
            yield obstacle is not None
        except How2Error:
            raise
        # The loaders raise anything from KeyError to their own types for a damaged model.
        except Exception as error:
            if full_disk := _full_disk(error):
                raise full_disk from None
            raise How2Error(f"Cannot load the model {name}: {obstacle or first_sentence(error)}") from error


def check_model_folder(name: str) -> None:
    """Refuse a name that is plainly a path, yet not of a folder that holds a model. Imports nothing."""
    path = Path(name)
    if path.is_file():
        raise How2Error(f"The model {name} is a file. Give the folder that holds its config.json.")
    if path.is_dir() and not (path / "config.json").is_file():
        raise How2Error(f"The model folder {name} has no config.json.")
    if not path.exists() and (path.is_absolute() or name.startswith((".", "~")) or len(path.parts) > 2):
        raise How2Error(f"There is no model folder {name}.")


@contextmanager
def quiet() -> Iterator[None]:
    """No warnings, logs or progress bars from torch, transformers or the hub's client."""
    from transformers.utils import logging as transformers_logging

    had_bars, level = transformers_logging.is_progress_bar_enabled(), logging.root.manager.disable
    with warnings.catch_warnings(action="ignore"):
        transformers_logging.disable_progress_bar()
        logging.disable(logging.ERROR)
        try:
            yield
        finally:
            logging.disable(level)
            if had_bars:
                transformers_logging.enable_progress_bar()


def first_sentence(error: Exception) -> str:
    """The start of a library's message, which often runs to a page."""
    line = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return f"{line[:_MESSAGE_WIDTH].rstrip('.')}."


@cache
def _hub_obstacle(name: str) -> str | None:
    """Why the hub cannot serve a model. One request tells, where the loaders retry for minutes."""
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
    """A full disk, which the loaders wrap in errors of their own."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error
        error = error.__cause__
    return None
