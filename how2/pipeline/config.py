"""The config, which has a section per stage.

A command's flags go before its config file, and that before the settings that the work folder remembers.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import yaml
from msgspec import Meta, inspect

from how2.common import settings
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.common.settings import Option, Positive, Settings, Values
from how2.common.trust import is_trusted, trust
from how2.pipeline.migration import upgrade
from how2.processing.sources.lists import as_url
from how2.runner.cluster import ClusterSettings
from how2.runner.stage import BaseStage, Context, Options, Stage
from how2.stages import COMMANDS
from how2.stages.custom import Custom, CustomSettings
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir

# Each built-in stage's class, with its command.
STAGES: dict[type[BaseStage[Any]], str] = {
    resolve_name(f"how2.stages.{path}"): name for name, command in COMMANDS.items() for path in command.stages
}
_SECTIONS = {stage.name: stage.settings_type for stage in STAGES if stage.settings_type is not Settings}
# A user's stage may have the name of an optional measure, which may be newer than it, while that is off.
_MEASURES = [
    stage
    for stage, name in STAGES.items()
    if issubclass(stage, Stage) and stage.is_optional and stage.name != name
]
_TAKEN_NAMES = {
    *("run", "failures", *COMMANDS),
    *(name for stage in STAGES if stage not in _MEASURES for name in stage.own_names()),
}


class Config(Settings, frozen=True):
    """The settings that belong to no stage. Each stage's section is an attribute too, under its name."""

    language: Annotated[
        str,
        Meta(pattern=r"^[a-z]{2,3}([-_][a-z0-9]{1,8})*$"),
        Option("--language", "The language spoken, such as de or pt-BR.", "CODE"),
    ] = "en"
    # The seconds that one video may take in one stage. By default 600, plus 30 times its length.
    timeout: Positive | None = None
    check_disk: Annotated[
        bool, Option("--check-disk/--no-check-disk", "Stop if the disk is clearly too small.")
    ] = True
    cluster: ClusterSettings = msgspec.field(default_factory=ClusterSettings)
    # Stages of your own, by name.
    stages: dict[Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]*$")], CustomSettings | None] = {}

    if TYPE_CHECKING:

        def __getattr__(self, section: str) -> Any: ...


_Schema: Any = msgspec.defstruct(
    "Config",
    [(name, section, msgspec.field(default_factory=section)) for name, section in _SECTIONS.items()],
    bases=(Config,),
)
# Each setting that has a flag, by its section and name, with its `path_kind` and its option.
_OPTIONS = {
    (name, each.name): (settings.path_kind(each.type), option)
    for name, section in _SECTIONS.items()
    for each, option in settings.options_of(section)
}
_ADDING = [key for key, (_, option) in _OPTIONS.items() if option.adds]
# The settings that name users' lists, tables and lexicons; and all that name files which can be forgotten.
_LISTS = [key for key, (kind, option) in _OPTIONS.items() if kind in ("file", "word or file")]
_PATHS = [key for key, (kind, option) in _OPTIONS.items() if kind not in (None, "model")]


@dataclass
class Arguments:
    """What one command line says about the settings."""

    config_file: str | None = None
    flags: Values = field(default_factory=dict)
    forget: tuple[str, ...] = ()

    def combine(self, workdir: Workdir) -> tuple[Values, Values]:
        """Return the work folder's settings as the command leaves them, and those that the command gives."""
        in_file = _with_relative_paths(read_config(self.config_file), workdir) if self.config_file else {}
        new = _layered(in_file, _with_relative_paths(self.flags, workdir))
        build(new)
        before = remembered(workdir)
        values, new = _with_implied(_layered(_without(before, self.forget, workdir), new), new, before)
        config = build(values)
        # A cluster's options can hold commands, so none of them may be left over from a stranger.
        was = build(before).cluster
        is_own = was == ClusterSettings() or is_trusted(workdir.root, was)
        if config.cluster.kind and (is_own or build(in_file).cluster == config.cluster):
            trust(workdir.root, config.cluster)
        for stage in filter(None, map(config.stages.get, in_file.get("stages", ()))):
            trust(workdir.root, stage)
        return values, new


def build(values: Values, source: str = "the settings") -> Config:
    """Return the typed config, with the default of every setting that `values` lacks."""
    config: Config = settings.convert(values, _Schema, source)
    if taken := _TAKEN_NAMES.intersection(config.stages):
        raise How2Error(f"In {source}, the stage name `{min(taken)}` is one of how2's own. Choose another.")
    for stage in _MEASURES:
        if getattr(config, stage.name).enabled and (own := [*filter(config.stages.get, stage.own_names())]):
            raise How2Error(
                f"In {source}, your stage `{own[0]}` has a name that how2's `{stage.name}` needs. "
                f"Give yours another in its config, and add `--forget {own[0]}`."
            )
    # A region is written in capitals, as in pt-BR.
    language = re.sub(
        r"(?<=-)[a-z]{2}\b", lambda region: region[0].upper(), config.language.replace("_", "-")
    )
    return msgspec.structs.replace(config, language=language)


def load(workdir: Workdir) -> Config:
    """Return the config that a work folder remembers."""
    return build(remembered(workdir))


def open_stages(
    workdir: Workdir, config: Config | None = None, options: Options | None = None
) -> list[BaseStage[Any]]:
    """Return every stage in order, the user's own before the last. They share one `Context`."""
    config = config or load(workdir)
    upgrade(workdir, lambda folder: _stages(folder, load(workdir), Options()), config)
    return _stages(workdir, config, options or Options())


def open_context(workdir: Workdir) -> Context:
    """Return the context of a work folder's stages, for a command that reads only their manifests."""
    return _stages(workdir, load(workdir), Options())[0].context


def open_catalog(workdir: Workdir) -> Catalog:
    """Return a catalog whose sentences have every column of the work folder's stages."""
    return open_context(workdir).catalog()


def named_lists(config: Config) -> list[str]:
    """Return the paths of the lists, tables and lexicons that the settings name."""
    named = [getattr(getattr(config, section), key) for section, key in _LISTS]
    return [path for value in named if value for path in (value if isinstance(value, list) else [value])]


def decision_lists(config: Config) -> dict[Any, list[str]]:
    """Return the paths of people's lists of sentences, by the kind of decision that they hold."""
    return {
        option.decisions: getattr(getattr(config, section), key)
        for (section, key), (_, option) in _OPTIONS.items()
        if option.decisions
    }


def with_decision_lists(values: Values, lists: dict[Any, list[str]]) -> Values:
    """Return the settings with these paths of people's lists, given by the kind of decision."""
    for (section, key), (_, option) in _OPTIONS.items():
        if paths := lists.get(option.decisions):
            values = settings.merge(values, {section: {key: paths}})
    return values


def remembered(workdir: Workdir) -> Values:
    """Return the settings that were ever given for a work folder."""
    path = workdir.settings
    # We wrote it in UTF-8. Detecting that would cost every command 0.1 s.
    values = _valid(settings.parse_yaml(path.read_bytes(), path), path) if path.exists() else {}
    return _with_implied(values, values, values)[0]


def remember(workdir: Workdir, values: Values) -> None:
    """Write the work folder's settings.yaml."""
    if values != remembered(workdir):
        write_bytes(workdir.settings, yaml.safe_dump(values, allow_unicode=True).encode())


def taken_back(values: Values, before: Values, sections: Sequence[str] | None = None) -> Values:
    """Return the settings with these sections, or all, as they were `before`, but for added lists."""
    found = {name: each for name, each in values.items() if sections is not None and name not in sections}
    found |= {name: each for name, each in before.items() if sections is None or name in sections}
    for section, key in _ADDING:
        if key in values.get(section, {}):
            found = _layered(found, {section: {key: values[section][key]}})
    return found


def read_config(name: str) -> Values:
    """Return the settings in a user's config file or a bundled one, with their paths made absolute."""
    path = settings.find_config(name)
    folder = path.resolve().parent
    values = settings.with_absolute_paths(
        _valid(settings.read_yaml(path), path), inspect.type_info(_Schema), folder
    )
    for stage in filter(None, values.get("stages", {}).values()):
        stage["folder"] = str(folder / (stage.get("folder") or ""))
    return values


def _stages(workdir: Workdir, config: Config, options: Options) -> list[BaseStage[Any]]:
    context = Context(workdir, config, options)
    stages = [
        kind(context, command, getattr(config, kind.name, Settings())) for kind, command in STAGES.items()
    ]
    # A forgotten stage stays for its held results, unless a built-in one has come to use its name.
    in_use = {name for stage in stages if stage.enabled for name in stage.own_names()}
    own = {name: each for name, each in config.stages.items() if name not in in_use}
    stages = [stage for stage in stages if own.keys().isdisjoint(stage.own_names())]
    stages[-1:-1] = [Custom(context, name, each) for name, each in own.items()]
    context.writers = {stage.writes: stage for stage in stages}
    return stages


def _valid(given: Values, path: Path) -> Values:
    values = settings.checked(given, _Schema, str(path))
    build(values, str(path))
    return values


def _with_implied(values: Values, new: Values, before: Values) -> tuple[Values, Values]:
    """Return all the settings and the `new` ones, each with what the stages say follows from them."""
    for section in _SECTIONS.values():
        implied = section.implied(values, new, before)
        values, new = settings.merge(values, implied), settings.merge(implied, new)
    return values, new


def _layered(base: Values, update: Values) -> Values:
    """Return `update` laid over `base`. Some lists add up, and a user's stage is replaced as a whole."""
    merged = settings.merge(base, update)
    for section, key in _ADDING:
        if key in base.get(section, {}) and key in update.get(section, {}):
            merged[section][key] = list(dict.fromkeys(base[section][key] + update[section][key]))
    if "stages" in update:
        merged["stages"] = base.get("stages", {}) | update["stages"]
    return merged


def _with_relative_paths(values: Values, workdir: Workdir) -> Values:
    """Return the same settings, with files inside the work folder named so that they move with it."""
    for section, key in _PATHS:
        is_movable = _OPTIONS[section, key][0] != "path" or (section, key) in _ADDING
        if is_movable and (value := values.get(section, {}).get(key)):
            moved = list(map(workdir.relative, value)) if isinstance(value, list) else workdir.relative(value)
            values = settings.merge(values, {section: {key: moved}})
    return values


def _without(values: Values, forget: tuple[str, ...], workdir: Workdir) -> Values:
    """Return the settings without the sources, files, stages and settings that `forget` names."""
    for name in forget:
        path = Path(name).expanduser()
        spellings = [name, as_url(name), workdir.relative(path.absolute()), workdir.relative(path.resolve())]
        update: Values = {"stages": {name: None}} if values.get("stages", {}).get(name) else {}
        for section, key in {*_PATHS, *_ADDING}:
            value = values.get(section, {}).get(key)
            if isinstance(value, list) and any(each in spellings for each in value):
                update.setdefault(section, {})[key] = [each for each in value if each not in spellings]
            elif value and value in spellings:
                update.setdefault(section, {})[key] = None
        if update:
            values = settings.merge(values, update)
        elif keys := _setting_called(name):
            values = _at_default(values, keys)
        else:
            raise How2Error(
                f"There is nothing to forget: {name} is no setting, and not in {workdir.settings}."
            )
    return values


def _setting_called(name: str) -> list[str]:
    """Return the keys that lead to a setting, given as its flag or as in `cut.crf`, if there is one."""
    name = name.lower().lstrip("-")
    for (section, key), (_, option) in _OPTIONS.items():
        if f"--{name.replace('_', '-')}" in option.flag.split("/"):
            return [section, key]
    keys = name.replace("-", "_").removeprefix("no_").split(".")
    defaults = msgspec.to_builtins(_Schema())
    if len(keys) == 1 and keys[0] not in defaults:
        owners = [section for section in _SECTIONS if keys[0] in defaults[section]]
        keys = [*owners, *keys] if len(owners) == 1 else keys
    for key in keys:
        if not isinstance(defaults, dict) or key not in defaults:
            return []
        defaults = defaults[key]
    return keys


def _at_default(values: Values, keys: list[str]) -> Values:
    first, *rest = keys
    inner = _at_default(values.get(first, {}), rest) if rest else {}
    # A stage that is forgotten keeps its name, under which its results are held.
    if keys == ["stages"]:
        inner = dict.fromkeys(values.get(first, {}))
    return {key: each for key, each in values.items() if key != first} | ({first: inner} if inner else {})
