"""The config, which has a section per stage.

A command's flags go before its config file, and that before the settings that the work folder remembers.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import yaml
from msgspec import Meta, inspect

from how2.common import settings
from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.common.settings import Option, Positive, Settings, Values
from how2.processing.features.visual import RESNET, RESNEXT
from how2.processing.sources.lists import as_url
from how2.processing.sources.published.format import HEADER, read_header
from how2.runner.cluster import ClusterSettings
from how2.runner.stage import BaseStage, Context, Options
from how2.stages import COMMANDS
from how2.stages.assemble import Proportions
from how2.stages.custom import Custom, CustomSettings
from how2.stages.fetch import SAMPLE
from how2.workdir.folder import Workdir

# Each built-in stage's class, with its command.
STAGES: dict[type[BaseStage[Any]], str] = {
    resolve_name(f"how2.stages.{path}"): name for name, command in COMMANDS.items() for path in command.stages
}
_SECTIONS = {stage.name: stage.settings_type for stage in STAGES if stage.settings_type is not Settings}
_TAKEN_NAMES = {
    "run",
    "failures",
    *COMMANDS,
    *(name for stage in STAGES for name in (stage.name, stage.writes)),
}
# The settings that still shape a corpus once its sentences and splits are fixed.
RECIPE_SETTINGS = {
    "fetch": ("automatic_subtitles", "max_height"),
    "cut": ("video", "crf", "preset", "clips", "splice", "max_height"),
    "speech": ("compress",),
    "visual": ("enabled", "model", "frames_per_window", "precision"),
    "assemble": ("vocabulary", "speakers"),
}
_MOST_PIECES = 1_000_000


class Config(Settings, frozen=True):
    """The settings that belong to no stage. Each stage's section is an attribute too, under its name."""

    language: Annotated[
        str,
        Meta(pattern=r"^[a-z]{2,3}([-_][a-z0-9]{1,8})*$"),
        Option("--language", "The language spoken.", "CODE"),
    ] = "en"
    # The seconds that one video may take in one stage. None is generous, and grows with its length.
    timeout: Positive | None = None
    check_disk: Annotated[
        bool, Option("--check-disk/--no-check-disk", "Stop if the disk is clearly too small.")
    ] = True
    cluster: ClusterSettings = msgspec.field(default_factory=ClusterSettings)
    stages: dict[Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]*$")], CustomSettings | None] = {}

    if TYPE_CHECKING:

        def __getattr__(self, section: str) -> Any: ...


_Schema: Any = msgspec.defstruct(
    "Config",
    [(name, section, msgspec.field(default_factory=section)) for name, section in _SECTIONS.items()],
    bases=(Config,),
)
# The settings that name files or that add up, each with whether it does so.
_NAMING = {
    (name, each.name): (bool(settings.path_kind(each.type)), option.adds)
    for name, section in _SECTIONS.items()
    for each, option in settings.options_of(section)
    if option.adds or settings.path_kind(each.type) in ("file", "word or file")
}


@dataclass
class Arguments:
    """What one command line says about the settings."""

    config_file: str | None = None
    flags: Values = field(default_factory=dict)
    forget: tuple[str, ...] = ()
    sample: bool = False

    def new_settings(self, workdir: Workdir) -> Values:
        """Return the settings that the command gives, checked as far as can be without the others."""
        layers = [read_config(self.config_file) if self.config_file else {}, self.flags]
        new: Values = {}
        for layer in [*layers, {"fetch": {"sources": [SAMPLE]}}] if self.sample else layers:
            new = _layered(new, _with_relative_paths(layer, workdir))
        if recipe := build(new).fetch.recipe:
            is_known = remembered(workdir).get("fetch", {}).get("recipe") == recipe
            new = new if is_known else _layered(recipe_settings(Path(recipe)), new)
        return new


def build(values: Values, source: str = "the settings") -> Config:
    """Return the typed config, with the default of every setting that `values` lacks."""
    config: Config = settings.convert(values, _Schema, source)
    if taken := _TAKEN_NAMES.intersection(config.stages):
        raise How2Error(f"In {source}, the stage name `{min(taken)}` is one of how2's own. Choose another.")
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
    """Return every stage in order, the user's own last. They share one `Context`."""
    config = config or load(workdir)
    context = Context(workdir, config, options or Options())
    stages = [
        kind(context, command, getattr(config, kind.name, Settings())) for kind, command in STAGES.items()
    ]
    stages += [Custom(context, name, each) for name, each in config.stages.items() if each]
    context.writers = {stage.writes: stage for stage in stages}
    return stages


def named_lists(values: Values) -> list[str]:
    """Return the paths of the lists, tables and lexicons that the settings name."""
    named = [values.get(section, {}).get(key) for (section, key), (is_path, _) in _NAMING.items() if is_path]
    paths = [path for value in named if value for path in (value if isinstance(value, list) else [value])]
    return [path for path in paths if path != values.get("visual", {}).get("weights")]


def remembered(workdir: Workdir) -> Values:
    """Return the settings that were ever given for a work folder."""
    path = workdir.settings
    # We wrote it in UTF-8. Detecting that would cost every command 0.1 s.
    return _valid(settings.parse_yaml(path.read_bytes(), path), path) if path.exists() else {}


def remember(workdir: Workdir, values: Values) -> None:
    """Write the work folder's settings.yaml."""
    if values != remembered(workdir):
        write_bytes(workdir.settings, yaml.safe_dump(values, allow_unicode=True).encode())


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


def recipe_settings(folder: Path) -> Values:
    """Return the settings that a recipe may give. None of them names a file, a program or an address."""
    header = read_header(folder)
    values: Values = {"language": header.language.lower()}
    for section, keys in RECIPE_SETTINGS.items():
        if given := {key: value for key, value in header.settings.get(section, {}).items() if key in keys}:
            values[section] = given
    if (model := values.get("visual", {}).get("model", RESNET)) not in (RESNET, RESNEXT):
        say(f"The recipe's visual model, {str(model)[:80]!r}, is used only if --visual-model names it.")
        del values["visual"]["model"]
    if build(values, str(folder / HEADER)).assemble.vocabulary > _MOST_PIECES:
        raise How2Error(f"In {folder / HEADER}, the vocabulary is over the limit of {_MOST_PIECES:,}.")
    return values


def combine(workdir: Workdir, new: Values, forget: tuple[str, ...]) -> Values:
    """Return the remembered settings, without the names to `forget` and with the `new` ones."""
    before = remembered(workdir)
    was, fetch = build(before).fetch, build(new).fetch
    if fetch.has_sources and SAMPLE in set(was.sources) - {*fetch.sources, *forget}:
        say("The sample makes way for the new sources, so that no synthetic speech gets into the corpus.")
        forget = (*forget, SAMPLE)
    values = _layered(_without(before, forget, workdir), new)
    if was.subset and was.subset != build(values).fetch.subset and workdir.videos.exists():
        raise How2Error(f"{workdir.root} holds the {was.subset} set. Name another work folder with -w.")
    return settings.merge(values, _implied_visual(values, new.get("visual", {})))


def _valid(given: Values, path: Path) -> Values:
    values = settings.checked(given, _Schema, str(path))
    build(values, str(path))
    # Whoever gives the train split's share has given all the shares.
    if "train" in (shares := values.get("assemble", {}).get("proportions", {})):
        values["assemble"]["proportions"] = dict.fromkeys(Proportions.__struct_fields__, 0) | shares
    return values


def _implied_visual(values: Values, new: Values) -> Values:
    """Return the ResNeXt as the model for How2 or for a file of weights, and no weights for any other."""
    visual = values.get("visual", {})
    if "model" in new:
        has_old_weights = visual.get("weights") and "weights" not in new
        return {"visual": {"weights": None}} if has_old_weights and new["model"] != RESNEXT else {}
    official = values.get("fetch", {}).get("subset") and "model" not in visual
    return {"visual": {"model": RESNEXT}} if official or new.get("weights") else {}


def _layered(base: Values, update: Values) -> Values:
    """Return `update` laid over `base`. Some lists add up, and a user's stage is replaced as a whole."""
    merged = settings.merge(base, update)
    for (section, key), (_, adds) in _NAMING.items():
        if adds and key in base.get(section, {}) and key in update.get(section, {}):
            merged[section][key] = list(dict.fromkeys(base[section][key] + update[section][key]))
    if "stages" in update:
        merged["stages"] = base.get("stages", {}) | update["stages"]
    return merged


def _with_relative_paths(values: Values, workdir: Workdir) -> Values:
    """Return the same settings, with files inside the work folder named so that they move with it."""
    for (section, key), (is_path, _) in _NAMING.items():
        if is_path and (value := values.get(section, {}).get(key)):
            moved = list(map(workdir.relative, value)) if isinstance(value, list) else workdir.relative(value)
            values = settings.merge(values, {section: {key: moved}})
    return values


def _without(values: Values, forget: tuple[str, ...], workdir: Workdir) -> Values:
    """Return the settings without the sources, files and stages that `forget` names."""
    for name in forget:
        path = Path(name).expanduser()
        spellings = [name, as_url(name), workdir.relative(path.absolute()), workdir.relative(path.resolve())]
        update: Values = {"stages": {name: None}} if values.get("stages", {}).get(name) else {}
        for section, key in _NAMING:
            value = values.get(section, {}).get(key)
            if isinstance(value, list) and any(each in spellings for each in value):
                update.setdefault(section, {})[key] = [each for each in value if each not in spellings]
            elif value and value in spellings:
                update.setdefault(section, {})[key] = None
        if not update:
            raise How2Error(f"There is nothing to forget: {workdir.settings} does not name {name}.")
        values = settings.merge(values, update)
    return values
