"""Settings: their types and defaults, and how a work folder remembers them."""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import yaml
from msgspec import Meta, field, inspect

from how2.common.errors import How2Error
from how2.common.files import bundled, read_text, write_bytes
from how2.workdir.folder import Workdir

Positive = Annotated[float, Meta(gt=0)]
NotNegative = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(gt=0)]
Device = Annotated[str, Meta(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
# A file or folder. A relative one is read from the config file's folder.
Location = Annotated[str, Meta(title="path")]
# A name (on the model hub, or a URL), unless a file or folder is called that.
Name = Annotated[str, Meta(title="name")]

RESNEXT = "resnext101-kinetics"

Settings = dict[str, Any]
Typed = TypeVar("Typed", bound=msgspec.Struct)


class Section(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    pass


class FetchConfig(Section, frozen=True):
    sources: list[Name] = []
    searches: list[str] = []
    search_results: Count = 20
    automatic_subtitles: bool = False
    licenses: list[str] = []
    max_height: Count = 360
    # Seconds between videos. None: YouTube's limits for YouTube, the Wayback Machine's for it, else none.
    pace: NotNegative | None = None
    # The first pause after a rate limit that names no time; it doubles with each refusal in a row.
    backoff: Positive = 60.0
    # 0 is no limit.
    limit: Annotated[int, Meta(ge=0)] = 0
    offline: bool = False
    subset: Literal["300h", "2000h"] | None = None
    splits: list[Literal["train", "val", "dev5", "test", "all"]] = []
    copies: list[Location] = []
    ids: Location | None = None
    # Mirrors, in place of the addresses in metadata/release.yaml.
    release_url: str | None = None
    video_url: str | None = None
    archive_url: str | None = None
    wayback: bool = True

    @property
    def has_sources(self) -> bool:
        return bool(self.sources or self.searches or self.subset)


class SegmentConfig(Section, frozen=True):
    max_words: Count | None = None
    max_seconds: Positive | None = None


class AlignConfig(Section, frozen=True):
    aligner: Literal["gmm", "ctc"] = "gmm"
    model: Name = "facebook/wav2vec2-base-960h"
    lexicon: Location | None = None
    min_score: Annotated[float, Meta(ge=0, le=1)] = 0.5
    padding: NotNegative = 0.05
    device: Device = "auto"


class CutConfig(Section, frozen=True):
    video: bool = True
    crf: Annotated[int, Meta(ge=0, le=51)] = 23
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow"] = "veryfast"


class SpeechConfig(Section, frozen=True):
    compress: bool = False


class VisualConfig(Section, frozen=True):
    enabled: bool = True
    model: Name = "microsoft/resnet-50"
    weights: Location | None = None
    frames_per_window: Annotated[int, Meta(ge=1, le=16)] = 1
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    device: Device = "auto"


class Proportions(Section, frozen=True):
    """The default weights are the paper's numbers of videos."""

    train: NotNegative = 13_168
    val: NotNegative = 150
    test: NotNegative = 175
    held: NotNegative = 169


class AssembleConfig(Section, frozen=True):
    proportions: Proportions = field(default_factory=Proportions)
    best_hours: Positive | None = None
    vocabulary: Count = 5_000
    exclude: list[Location] = []


class ClusterConfig(Section, frozen=True):
    kind: Literal["slurm", "pbs", "sge"] | None = None
    jobs: Count = 1
    # Passed to dask-jobqueue's cluster class: cores, memory, queue, walltime and so on.
    options: dict[str, Any] = {}


class Config(Section, frozen=True):
    language: Annotated[str, Meta(pattern=r"^[a-z]{2,3}$")] = "en"
    # Seconds that one video may take in one stage. None: generous, and growing with its length.
    timeout: Positive | None = None
    fetch: FetchConfig = field(default_factory=FetchConfig)
    segment: SegmentConfig = field(default_factory=SegmentConfig)
    align: AlignConfig = field(default_factory=AlignConfig)
    cut: CutConfig = field(default_factory=CutConfig)
    speech: SpeechConfig = field(default_factory=SpeechConfig)
    visual: VisualConfig = field(default_factory=VisualConfig)
    assemble: AssembleConfig = field(default_factory=AssembleConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)


def remembered(workdir: Workdir) -> Settings:
    """The settings that were ever given for this work folder."""
    path = workdir.settings
    # We wrote it in UTF-8. Detecting that would cost every command 0.1 s.
    return _valid(_parse_yaml(path.read_bytes(), path), path) if path.exists() else {}


def load(workdir: Workdir) -> Config:
    return build(remembered(workdir))


def remember(workdir: Workdir, settings: Settings) -> None:
    if settings != remembered(workdir):
        write_bytes(workdir.settings, yaml.safe_dump(settings, allow_unicode=True).encode())


def build(settings: Settings) -> Config:
    return convert(settings, Config, "the settings")


def merge(base: Settings, update: Settings) -> Settings:
    merged = dict(base)
    for key, value in update.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def read_config(name: str) -> Settings:
    """A user's config file, or a bundled one by its name, with its paths made absolute."""
    path = find_config(name)
    return _anchor(_valid(read_yaml(path), path), inspect.type_info(Config), path.resolve().parent)


def find_config(name: str, folder: str = "") -> Path:
    configs = bundled("configs") / folder
    for path in (Path(name).expanduser(), configs / f"{name}.yaml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in configs.glob("*.yaml")))
    raise How2Error(f"There is no config file {name}. The bundled configs are: {names}.")


def read_yaml(path: Path) -> Settings:
    return _parse_yaml(read_text(path), path)


def _parse_yaml(text: str | bytes, path: Path) -> Settings:
    try:
        content = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise How2Error(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict | None):
        raise How2Error(f"{path} should hold `key: value` settings.")
    return content or {}


def _valid(given: Settings, path: Path) -> Settings:
    settings = checked(given, Config, str(path))
    convert(settings, Config, str(path))
    return settings


def convert(settings: Settings, kind: type[Typed], source: str) -> Typed:
    """Typed settings, or an error that names the key at fault. `source` says where they came from."""
    try:
        return msgspec.convert(checked(settings, kind, source), kind, strict=False)
    except msgspec.ValidationError as error:
        problem = re.sub(r"(.*) - at `\$\.(.*)`", r"`\2`: \1", str(error))
        raise How2Error(f"In {source}, {problem}.") from error


def checked(settings: Settings, kind: type[msgspec.Struct], source: str, prefix: str = "") -> Settings:
    """The settings as they should be spelled: `Min-Score` is `min_score`, and an empty section is dropped."""
    fields = {each.name: each.type for each in msgspec.structs.fields(kind)}
    result = {}
    for written, value in settings.items():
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


def _tidied(value: Any, kind: inspect.Type) -> Any:
    """A choice may be in any letter case, and a list of one item needs no brackets."""
    match kind, value:
        case inspect.LiteralType() | inspect.StrType(pattern=str()), str():
            return value.lower()
        case inspect.ListType(item_type=item_type), str() | list():
            return [_tidied(item, item_type) for item in ([value] if isinstance(value, str) else value)]
        case inspect.UnionType(types=(first, *_)), str():
            return _tidied(value, first)
    return value


def _anchor(value: Any, kind: inspect.Type, folder: Path) -> Any:
    match kind, value:
        case inspect.StructType(fields=fields), dict():
            types = {each.name: each.type for each in fields}
            return {key: _anchor(item, types[key], folder) for key, item in value.items()}
        case inspect.ListType(item_type=item_type), list():
            return [_anchor(item, item_type, folder) for item in value]
        case inspect.UnionType(types=(first, *_)), str():
            return _anchor(value, first, folder)
        case inspect.Metadata(extra_json_schema={"title": title}), str():
            path = folder / Path(value).expanduser()
            return str(path.resolve()) if title == "path" or os.path.lexists(path) else value
    return value
