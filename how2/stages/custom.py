"""A user's own stage: a `how2.CustomStage` that the config's `stages` section names."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.common.settings import Settings
from how2.common.trust import is_trusted
from how2.example import CustomStage, Example
from how2.records import Video
from how2.runner.fingerprints import fingerprint
from how2.runner.stage import ALL_FIELDS, Context
from how2.stages.measure import Measure
from how2.workdir.catalog import Catalog
from how2.workdir.columns import TYPES, Column, field_types
from how2.workdir.folder import SPEAKERS
from how2.workdir.manifest import DamagedManifest

# By a column's name: the name of its type, its unit and its meaning.
_Declared = dict[str, tuple[str, str, str]]

# A worker makes each stage once, so that it loads a model once.
_instances: dict[str, CustomStage] = {}


class CustomSettings(Settings, frozen=True):
    """One entry of the config's `stages` section."""

    import_path: Annotated[str, Meta(pattern=r"^\w+(\.\w+)*[.:]\w+$")] = field(name="class")
    # The keyword arguments of its constructor.
    settings: dict[str, Any] = {}
    # Where to look for the module first. It is the config file's folder.
    folder: str | None = None


class Custom(Measure[CustomSettings]):
    """Only `check` and `measure` import the user's code, and only if this user has named it."""

    inputs = Measure.inputs | {"videos": ("media", "summary"), "features": ALL_FIELDS, SPEAKERS: ALL_FIELDS}
    ignored_settings = CustomSettings.__struct_fields__
    results = "results of your own stages"

    def __init__(self, context: Context, name: str, settings: CustomSettings | None) -> None:
        """Open the stage called `name`. One that was forgotten has no settings, and its results are held."""
        self.name = name
        super().__init__(context, name, settings or CustomSettings(import_path=""))
        self.enabled = settings is not None
        # The commands that import no code read the declared columns from here.
        self._declared_path = self.workdir.state / f"{name}.columns"
        self._declared: _Declared = {}
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            self._declared = msgspec.json.decode(self._declared_path.read_bytes(), type=_Declared)

    def table_columns(self) -> list[Column]:
        """Return the declared columns, and one for each other field of the sentences' rows."""
        found: _Declared = {}
        with suppress(DamagedManifest):
            meaning = f"From the stage {self.name}."
            found = {name: (kind.__name__, "", meaning) for name, kind in field_types(self.manifest).items()}
        return [
            Column(name, TYPES.get(kind, str), unit, meaning, manifest=self.name)
            for name, (kind, unit, meaning) in (self._declared | found | self._declared).items()
            if self.enabled
        ]

    def check(self) -> None:
        if not (self.enabled and self._is_trusted):
            return
        try:
            found = self._import_class()
            if not (isinstance(found, type) and issubclass(found, CustomStage)) or inspect.isabstract(found):
                raise TypeError("it is not a subclass of how2.CustomStage with a `process` method")
            inspect.signature(found).bind(**self.settings.settings)
            columns = [each for each in found.columns or () if isinstance(each, Column)]
        # A user's module can raise anything as it loads.
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise How2Error(f"Cannot load {self.settings.import_path} as a stage. {problem}.") from error
        self._declared = {each.name: (each.type.__name__, each.unit, each.meaning) for each in columns}

    def prepare(self) -> None:
        super().prepare()
        if self._declared or self._declared_path.exists():
            write_bytes(self._declared_path, msgspec.json.encode(self._declared))

    def has_known_columns(self) -> bool:
        return bool(self._declared or self.manifest.blocks().keys() - self.waiting())

    def other_inputs(self, video: Video) -> dict[str, Any]:
        code = (
            self.settings.import_path,
            self.settings.settings,
            self.context.files.last_seen(self.module_file),
        )
        return {"code": code, "post_edits": self._catalog.post_edits(video.id)}

    def blocked_reason(self, video: Video) -> str | None:
        if self._is_trusted:
            return None
        return (
            f"It would run {self.settings.import_path}, which you have not named for this work folder. "
            f"Read that code, then give its config with -c, or drop the stage with `--forget {self.name}`."
        )

    def measure(self, examples: list[Example], folder: Path) -> Iterator[dict[str, Any]]:
        if (key := fingerprint(self.settings)) not in _instances:
            _instances[key] = self._import_class()(**self.settings.settings)
        for row in _instances[key].process(examples, folder) or ():
            if not isinstance(row, dict):
                raise How2Error(
                    f"{self.settings.import_path} must yield dicts, and gave a {type(row).__name__}."
                )
            yield row

    @cached_property
    def module_file(self) -> str:
        """The file that the class is imported from, found without running any code, or where it last was."""
        top, *inner, _ = self.settings.import_path.replace(":", ".").split(".")
        spec = PathFinder.find_spec(top, self._search_path()) or find_spec(top)
        for name in inner:
            spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
        beside_config = Path(*self._search_path(), top, *inner).with_suffix(".py")
        return spec.origin if spec and spec.origin else str(beside_config)

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self.workdir)

    @cached_property
    def _is_trusted(self) -> bool:
        return is_trusted(self.workdir.root, self.settings)

    def _search_path(self) -> list[str]:
        return [self.workdir.address(self.settings.folder)] if self.settings.folder else []

    def _import_class(self) -> Any:
        sys.path[:0] = [folder for folder in self._search_path() if folder not in sys.path]
        return resolve_name(self.settings.import_path)
