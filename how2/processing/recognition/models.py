"""Choose a recogniser for a language, and get its files. Whisper's are converted once, for CTranslate2."""

import json
import re
from pathlib import Path

from filelock import FileLock
from langcodes import Language, tag_is_valid

from how2.common.console import say
from how2.common.errors import How2Error, missing_extra
from how2.common.files import atomic_folder, cache_folder, digest, read_text
from how2.common.hub import check_model_folder, fetch_model, loading
from how2.processing.text.language import base_language

SIZES = ("tiny", "base", "small", "medium", "large-v3", "large-v3-turbo")
PARAKEET = "parakeet"
DEFAULT_WHISPER = "small"
# The model that tells languages and music apart for a recogniser that cannot.
DEFAULT_IDENTIFIER = "base"
# The languages whose machine text is put into the script that their tag asks for.
SEVERAL_SCRIPTS = ("sr", "yue", "zh")

_PARAKEET_NAME = "nvidia/parakeet-tdt-0.6b-v3"
SHORT_NAMES = {PARAKEET: _PARAKEET_NAME} | {size: f"openai/whisper-{size}" for size in SIZES}
_PARAKEET_LANGUAGES = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"
_PARAKEET_FILES = (
    *("config.json", "model.safetensors", "generation_config.json"),
    *("processor_config.json", "tokenizer.json", "tokenizer_config.json"),
)
# The commits that were measured.
REVISIONS = {
    _PARAKEET_NAME: "541d1f99c6b0c3cd0b11a95167540bb8edefd82b",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
WHISPER_LANGUAGES = """
    af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he hi hr ht hu
    hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl ps pt
    ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo yue zh
""".split()  # noqa: SIM905
# Where Whisper's code is not the standard one.
_WHISPER_CODES = {"nb": "no", "jv": "jw", "fil": "tl"}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
# A repository also holds its weights in several other formats.
_FILES = ("config.json", "*.json", "vocabulary.txt", "model.bin", "model.safetensors", "model-*.safetensors")
_ENGLISH_ONLY_VOCABULARY_SIZE = 51_864


def default_model(language: str) -> str:
    """Return the recogniser for a new corpus: Parakeet if it can run and knows the language, else Whisper."""
    return PARAKEET if parakeet_knows(language) and not missing_extra("neural", PARAKEET) else DEFAULT_WHISPER


def recognised_as(language: str) -> str:
    """Return a tag without its region and script, unless they decide how machine text is written."""
    return language if base_language(language) in SEVERAL_SCRIPTS else language.partition("-")[0]


def parakeet_knows(language: str) -> bool:
    """Return whether a language tag names one of Parakeet's 25 languages."""
    return _base_language(language) in _PARAKEET_LANGUAGES.split()


def is_parakeet(model: str) -> bool:
    """Return whether a model is one of Parakeet's kind, by its folder's config or else by its name."""
    config = Path(model, "config.json")
    is_folder = model not in SHORT_NAMES and config.is_file()
    return PARAKEET in (read_text(config) if is_folder else Path(model).name).lower()


def needs_identifier(model: str) -> bool:
    """Return whether a model's name shows that it cannot tell languages or music. Others are tried."""
    return is_parakeet(model) or bool(re.search(r"\.en$|turbo", model))


def check_recogniser(model: str, language: str) -> None:
    """Refuse a model's name or a language that cannot work, without using the network."""
    name = model_name(model)
    whisper_language(language)
    if name == _PARAKEET_NAME and not parakeet_knows(language):
        raise How2Error(
            f"Parakeet does not know the language '{language}'. "
            f"Give `--asr-model {DEFAULT_WHISPER}` for Whisper, which does."
        )


def prepare_model(model: str, language: str = "en") -> Path:
    """Return the model's folder, or raise How2Error if it cannot be had or does not know the language."""
    if is_parakeet(model):
        return fetch_model(name := model_name(model), _PARAKEET_FILES, REVISIONS.get(name))
    code, folder = whisper_language(language), _converted(model_name(model))
    vocabulary = read_vocabulary(folder)
    if "<|startoftranscript|>" not in vocabulary:
        raise How2Error(f"The model {model} is not a Whisper model.")
    is_english_only = len(vocabulary) == _ENGLISH_ONLY_VOCABULARY_SIZE
    if f"<|{code}|>" not in vocabulary or (is_english_only and code != "en"):
        raise How2Error(
            f"The model {model} does not know the language '{language}'. "
            "Give `--asr-model large-v3-turbo`, which does."
        )
    return folder


def model_name(model: str) -> str:
    """Return the model's name on the model hub, or its folder as an absolute path."""
    if model in SHORT_NAMES:
        return SHORT_NAMES[model]
    check_model_folder(model)
    if Path(model).is_dir():
        return str(Path(model).resolve())
    if not _HUB_NAME.fullmatch(model):
        raise How2Error(
            f"`--asr-model` is {PARAKEET}, Whisper in a size ({', '.join(SIZES)}), a name on the model hub "
            f"such as openai/whisper-base.en, or a folder. {model!r} is none of these."
        )
    return model


def whisper_language(code: str) -> str:
    """Return Whisper's code for a language tag: `pt` for `pt-BR`, `no` for `nb`."""
    language = _base_language(code)
    language = _WHISPER_CODES.get(language, language)
    if language not in WHISPER_LANGUAGES:
        raise How2Error(
            f"Whisper does not know the language '{code}', so its videos need subtitles or a transcript."
        )
    return language


def read_vocabulary(folder: Path) -> list[str]:
    """Return the tokens of a model in CTranslate2's format, in the order of their ids."""
    if (folder / "vocabulary.txt").is_file():
        return read_text(folder / "vocabulary.txt").removesuffix("\n").split("\n")
    with loading(str(folder)):
        return json.loads(read_text(folder / "vocabulary.json"))


def _base_language(code: str) -> str:
    return str(Language.get(code).prefer_macrolanguage().language) if tag_is_valid(code) else ""


def _converted(name: str) -> Path:
    key = name.replace("/", "--")
    if Path(name).is_dir():
        # A checkpoint that is trained further in place is converted again.
        files = sorted({path for pattern in _FILES for path in Path(name).glob(pattern)})
        state = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        key = f"folder-{digest(json.dumps(state).encode())}"
    target = cache_folder() / "whisper" / key
    if target.is_dir():
        return target
    source = fetch_model(name, _FILES, REVISIONS.get(name))
    if (source / "model.bin").is_file():
        return source
    from how2.processing.recognition.conversion import convert_checkpoint

    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.is_dir():
            say(f"Converting the speech recognition model {name}. This is done once.")
            with atomic_folder(target) as partial, loading(name, _FILES):
                convert_checkpoint(source, partial)
    return target
