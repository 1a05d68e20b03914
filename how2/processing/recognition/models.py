"""Getting a Whisper model ready: downloading it, converting it, and keeping it in the cache folder."""

import json
from pathlib import Path

from filelock import FileLock

from how2.common.console import say
from how2.common.errors import How2Error, disk_is_full
from how2.common.files import atomic_folder, cache_folder, digest, read_text
from how2.common.neural import first_sentence
from how2.processing.recognition.options import RecogniserOptions, check, hub_name, whisper_language

# A repository also holds its weights in several other forms.
_FILES = ["*.json", "vocabulary.txt", "model.bin", "model.safetensors", "model-*.safetensors"]
_ENGLISH_ONLY_VOCABULARY_SIZE = 51_864
_HUB_TIMEOUT_SECONDS = 8


def prepare_model(options: RecogniserOptions) -> Path:
    """Return a folder that holds the model in CTranslate2's form. Only a model's first use needs the network.

    Raises How2Error if the model cannot be had or does not know the language.
    """
    check(options)
    name = hub_name(options.model)
    folder = _from_hub(name) if name else _from_folder(Path(options.model).resolve())
    vocabulary, language = read_vocabulary(folder), whisper_language(options.language)
    if "<|startoftranscript|>" not in vocabulary:
        raise How2Error(f"The model {options.model} is not a Whisper model.")
    is_english_only = len(vocabulary) == _ENGLISH_ONLY_VOCABULARY_SIZE
    if f"<|{language}|>" not in vocabulary or (is_english_only and language != "en"):
        raise How2Error(
            f"The model {options.model} does not know the language '{options.language}'. "
            "Give `--asr-model large-v3-turbo`, which does."
        )
    return folder


def read_vocabulary(folder: Path) -> list[str]:
    """Return the tokens of a model in CTranslate2's form, in the order of their ids."""
    if (folder / "vocabulary.txt").is_file():
        return read_text(folder / "vocabulary.txt").removesuffix("\n").split("\n")
    path = folder / "vocabulary.json"
    try:
        return json.loads(read_text(path))
    except ValueError as error:
        raise How2Error(f"{path} is damaged: {error}.") from error


def _from_hub(name: str) -> Path:
    target = cache_folder() / "whisper" / name.replace("/", "--")
    if target.is_dir():
        return target
    source = _download(name)
    return source if (source / "model.bin").is_file() else _convert(name, source, target)


def _from_folder(source: Path) -> Path:
    if (source / "model.bin").is_file():
        return source
    # A checkpoint that is trained further in place is converted again.
    files = sorted(path for pattern in _FILES for path in source.glob(pattern))
    state = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    target = cache_folder() / "whisper" / f"folder-{digest(json.dumps(state).encode())}"
    return target if target.is_dir() else _convert(str(source), source, target)


def _convert(name: str, source: Path, target: Path) -> Path:
    from how2.processing.recognition.conversion import convert_checkpoint

    if not any(source.glob("model*.safetensors")):
        raise How2Error(f"The model {name} has neither model.safetensors nor CTranslate2's model.bin.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.is_dir():
            say(f"Converting the speech recognition model {name}. This is done once.")
            with atomic_folder(target) as partial:
                convert_checkpoint(source, partial)
    return target


def _download(name: str) -> Path:
    """Return the model's folder in the cache of the hub's client, which resumes a broken download."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, snapshot_download

    try:
        # One request tells whether the hub answers, where a download would retry for minutes.
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=_HUB_TIMEOUT_SECONDS)
        say(f"Fetching the speech recognition model {name}.")
        return Path(snapshot_download(name, allow_patterns=_FILES))
    # The client's errors depend on the HTTP library of its release.
    except Exception as error:
        if isinstance(error, OSError) and disk_is_full(error):
            raise
        if folder := _downloaded_before(name):
            return folder
        raise How2Error(_download_failure(name, error)) from error


def _downloaded_before(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = (try_to_load_from_cache(name, weights) for weights in ("model.bin", "model.safetensors"))
    return next((Path(path).parent for path in paths if isinstance(path, str)), None)


def _download_failure(name: str, error: Exception) -> str:
    if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
        return f"No folder is named {name}, and the model hub has no such model or wants a token (HF_TOKEN)."
    folder = name.partition("/")[2]
    patterns = " ".join(f'--include "{pattern}"' for pattern in _FILES)
    return (
        f"Cannot download the speech recognition model {name}: {first_sentence(error)}\n"
        f"On a machine that reaches huggingface.co, run\n"
        f"  hf download {name} --local-dir {folder} {patterns}\n"
        f"Then copy that folder here and give `--asr-model {folder}`."
    )
