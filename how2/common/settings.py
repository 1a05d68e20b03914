"""How settings are declared, and how they are read from YAML and checked."""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args

import msgspec
import yaml
from msgspec import Meta, inspect

from how2.common.errors import How2Error
from how2.common.files import bundled, read_text

Positive = Annotated[float, Meta(gt=0)]
NotNegative = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(gt=0)]
Device = Annotated[str, Meta(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
# In a config file, a relative path is read from that file's folder.
File = Annotated[str, Meta(title="file")]
# The work folder keeps a copy of every `File`, and of none of these two.
LargeFile = Annotated[str, Meta(title="large file")]
FileOrFolder = Annotated[str, Meta(title="path")]
# These are a fixed word, a name on the model hub and a URL, unless a file or folder is called that.
WordOrFile = Annotated[str, Meta(title="word or file")]
Model = Annotated[str, Meta(title="model")]
Source = Annotated[str, Meta(title="source")]

# Settings as YAML holds them: nested dictionaries, with only the keys that were given.
Values = dict[str, Any]
Typed = TypeVar("Typed", bound=msgspec.Struct)


class Settings(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A section of the config. Each field is a setting, with its type and its default."""

    @classmethod
    def implied(cls, values: Values, new: Values, before: Values) -> Values:
        """Return the settings, of any section, that follow from this section's.

        `values` are all the settings: the `new` ones of a command, laid over those from `before` it.
        """
        return {}


class Option(NamedTuple):
    """An annotation that gives a setting a flag on the command line."""

    flag: str
    help: str = ""
    metavar: str | None = None
    # Whether the items of a list are added to the remembered ones, instead of replacing them.
    adds: bool = False
    # For people's lists of sentences: the kind of decision that they hold.
    decisions: Literal["exclusions", "corrections", "speakers"] | None = None


def options_of(section: type[Settings]) -> list[tuple[inspect.Field, Option]]:
    """Return the settings of a section that have a flag, each with its type and default."""
    described = inspect.type_info(section)
    assert isinstance(described, inspect.StructType)
    return [
        (field, extra)
        for field, declared in zip(described.fields, msgspec.structs.fields(section), strict=True)
        for extra in get_args(declared.type)
        if isinstance(extra, Option)
    ]


def item_type(kind: inspect.Type) -> inspect.Type:
    """Return the type of a setting's value, or of its items if it is a list, leaving None aside."""
    match kind:
        case inspect.UnionType(types=(first, *_)) | inspect.ListType(item_type=first):
            return item_type(first)
    return kind


def path_kind(kind: inspect.Type) -> str | None:
    """Return the title that a setting's type has above if it may name a file, and else None."""
    item = item_type(kind)
    return (item.extra_json_schema or {}).get("title") if isinstance(item, inspect.Metadata) else None


def path_kinds(section: type[Settings]) -> dict[str, str]:
    """Return the `path_kind` of each of a section's settings that may name a file."""
    described = inspect.type_info(section)
    assert isinstance(described, inspect.StructType)
    return {field.name: kind for field in described.fields if (kind := path_kind(field.type))}


def find_config(name: str, folder: str = "") -> Path:
    """Return the config file at a path, or the bundled one of that name in `configs/<folder>`."""
    configs = bundled("configs") / folder
    for path in (Path(name).expanduser(), configs / f"{name}.yaml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in configs.glob("*.yaml")))
    raise How2Error(f"There is no config file {name}. The bundled configs are: {names}.")


def read_yaml(path: Path) -> Values:
    """Return the settings in a user's YAML file, unchecked."""
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str | bytes, path: Path) -> Values:
    """Return the settings in the text of the YAML file at `path`, unchecked."""
    try:
        content = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise How2Error(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict | None):
        raise How2Error(f"{path} should hold `key: value` settings.")
    return content or {}


def merge(base: Values, update: Values) -> Values:
    """Return `base` with the values of `update` in place of its own, section by section."""
    merged = dict(base)
    for key, value in update.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def convert(values: Values, kind: type[Typed], source: str) -> Typed:
    """Return typed settings, or raise an error that names the key at fault and its `source`."""
    try:
        return msgspec.convert(checked(values, kind, source), kind, strict=False)
    except msgspec.ValidationError as error:
        problem = re.sub(r"(.*) - at `\$\.(.*)`", r"`\2`: \1", str(error))
        raise How2Error(f"In {source}, {problem}.") from error


def checked(values: Values, kind: type[msgspec.Struct], source: str, prefix: str = "") -> Values:
    """Return the settings with their keys spelled as declared, or raise an error for an unknown key.

    `Min-Score` becomes `min_score`, and an empty section is dropped.
    """
    fields = {each.encode_name: each.type for each in msgspec.structs.fields(kind)}
    result = {}
    for written, value in values.items():
        key = str(written).strip().lower().replace("-", "_")
        if key not in fields:
            close = difflib.get_close_matches(key, fields, n=1)
            hint = f"Did you mean `{prefix}{close[0]}`?" if close else f"Known here: {', '.join(fields)}."
            raise How2Error(f"In {source}, `{prefix}{written}` is not a setting. {hint}")
        if isinstance(fields[key], type) and issubclass(fields[key], msgspec.Struct):
            if value is None:
                continue
            if isinstance(value, dict):
                value = checked(value, fields[key], source, f"{prefix}{key}.")
        result[key] = _tidied(value, inspect.type_info(fields[key]))
    return result


def with_absolute_paths(value: Any, kind: inspect.Type, folder: Path) -> Any:
    """Return checked settings with every relative path in them read from `folder`."""
    match kind, value:
        case inspect.StructType(fields=fields), dict():
            types = {each.encode_name: each.type for each in fields}
            return {key: with_absolute_paths(item, types[key], folder) for key, item in value.items()}
        case _, list():
            return [with_absolute_paths(item, item_type(kind), folder) for item in value]
        case _, str() if found := path_kind(kind):
            path = folder / Path(value).expanduser()
            exists = path.is_file() if found == "word or file" else os.path.lexists(path)
            return str(path.resolve()) if found in ("file", "large file", "path") or exists else value
    return value


def _tidied(value: Any, kind: inspect.Type) -> Any:
    """Return a value with a choice in lower case, and a list's lone item in a list."""
    match kind, value:
        case inspect.LiteralType() | inspect.StrType(pattern=str()), str():
            return value.lower()
        case inspect.ListType(item_type=inner), str() | list():
            return [_tidied(item, inner) for item in ([value] if isinstance(value, str) else value)]
        case inspect.UnionType(types=(first, *_)), str():
            return _tidied(value, first)
    return value
