"""Get a model's files from the Hugging Face hub or from a user's folder. Nothing here imports torch."""

import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from how2.common.console import say
from how2.common.errors import How2Error, disk_is_full, first_sentence

_CONFIG = "config.json"
_HUB_TIMEOUT_SECONDS = 8


def fetch_model(name: str, files: Sequence[str], revision: str | None = None) -> Path:
    """Return the folder that holds a model's `files`: the user's own, or a snapshot in the hub's cache.

    The first of `files` must exist; the others may be absent, or glob patterns. `revision` is a commit.
    """
    from huggingface_hub import snapshot_download

    check_model_folder(name, files[0])
    if Path(name).is_dir():
        return Path(name)
    if all(cached := [_cached(name, file, revision) for file in files]):
        return Path(str(cached[0]).removesuffix(str(Path(files[0]))))
    with loading(name, files) as offline:
        if not offline:
            say(f"Fetching the model {name}.")
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=[*files], local_files_only=offline)
        )


def find_onnx_model(name: str, what: str) -> Path:
    """Return the file of a model given as a path, as `owner/model` or as `owner/model/file.onnx`.

    Messages call it `what`, such as "face model".
    """
    path = Path(name)
    if path.is_file():
        return path
    if path.is_dir():
        return path / _only_model(name, what, _onnx_files(path))
    owner, *rest = name.split("/", 2)
    if path.is_absolute() or name.startswith((".", "~")) or not rest or rest[0].endswith(".onnx"):
        raise How2Error(f"There is no {what} {name}. Give an ONNX file, or a name on the model hub.")
    file = rest[1] if len(rest) > 1 else _only_model(name, what, _models_on_hub(name))
    return fetch_model(f"{owner}/{rest[0]}", [file]) / file


@contextmanager
def loading(name: str, files: Sequence[str] = ()) -> Iterator[bool]:
    """Yield whether only local files may be used, silence the libraries, and shorten their errors.

    If the hub cannot be reached, the error gives the command that downloads `files`, or all, elsewhere.
    """
    check_model_folder(name, *files[:1])
    with quiet():
        problem = None if Path(name).is_dir() else _hub_problem(name, *files)
        try:
            yield problem is not None
        except How2Error:
            raise
        # The loaders raise anything from KeyError to their own types for a damaged model.
        except Exception as error:
            cause: BaseException | None = error
            while cause is not None:
                if isinstance(cause, OSError) and disk_is_full(cause):
                    raise cause from None
                cause = cause.__cause__
            raise How2Error(f"Cannot load the model {name}: {problem or first_sentence(error)}") from error


def check_model_folder(name: str, required: str = _CONFIG) -> None:
    """Refuse a name that is plainly a path, but not that of a folder with the `required` file."""
    path = Path(name)
    if path.is_file():
        raise How2Error(f"The model {name} is a file. Give the folder that holds its {required}.")
    if path.is_dir() and not (path / required).is_file():
        raise How2Error(f"The model folder {name} has no {required}.")
    if not path.exists() and (path.is_absolute() or name.startswith((".", "~")) or len(path.parts) > 2):
        raise How2Error(f"There is no model folder {name}.")


def check_model(name: str) -> None:
    """Refuse a model that is neither a folder, nor downloaded before, nor on the hub."""
    check_model_folder(name)
    if not (Path(name).is_dir() or _cached(name, _CONFIG)) and (problem := _hub_problem(name)):
        raise How2Error(f"Cannot load the model {name}: {problem}")


@contextmanager
def quiet() -> Iterator[None]:
    """Suppress the warnings and logs of torch, transformers and the hub's client, and transformers' bars."""
    with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        # Importing transformers takes seconds, so it is silenced only where it is in use.
        transformers = sys.modules.get("transformers")
        if transformers and transformers.logging.is_progress_bar_enabled():
            transformers.logging.disable_progress_bar()
            stack.callback(transformers.logging.enable_progress_bar)
        yield


def _onnx_files(folder: Path) -> list[str]:
    return [each.relative_to(folder).as_posix() for each in folder.rglob("*.onnx")]


def _models_on_hub(name: str) -> list[str]:
    """Return the ONNX files of a repository: those that were downloaded, or else all."""
    from huggingface_hub import list_repo_files, snapshot_download

    with suppress(OSError, ValueError):
        if found := _onnx_files(
            Path(snapshot_download(name, local_files_only=True, allow_patterns="*.onnx"))
        ):
            return found
    with loading(name, [".gitattributes"]):
        return [each for each in list_repo_files(name) if each.endswith(".onnx")]


def _only_model(name: str, what: str, files: list[str]) -> str:
    # Quantised copies lie beside a model.onnx.
    files = [each for each in files if Path(each).name == "model.onnx"] or files
    if len(files) != 1:
        remedy = f" Name one, as in {name}/{min(files)}." if files else ""
        raise How2Error(f"The {what} {name} has {len(files)} ONNX files.{remedy}")
    return files[0]


def _cached(name: str, file: str, revision: str | None = None) -> str | None:
    """Return the path of a model's file in the hub's cache, or None if it has not been downloaded."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):
        if isinstance(path := try_to_load_from_cache(name, file, revision=revision), str):
            return path
    return None


@cache
def _hub_problem(name: str, *files: str) -> str | None:
    """Return why the hub cannot serve a model. One request tells, where a download retries for minutes."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, files[0] if files else _CONFIG), timeout=_HUB_TIMEOUT_SECONDS)
    except errors.HFValidationError:
        return "it is neither a folder nor a name that the model hub allows."
    # The client's other errors depend on the HTTP library of its release.
    except Exception as error:
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            return "no folder has that name, and the model hub has no such model or wants a token (HF_TOKEN)."
        included = "".join(f' --include "{file}"' for file in files)
        return (
            "the model hub cannot be reached, and the model has not been downloaded in full. Connect, or "
            f"run this on a machine that reaches huggingface.co:\n"
            f"  hf download {name} --local-dir {Path(name).name}{included}\n"
            "Then copy that folder here and give it as the model."
        )
    return None
