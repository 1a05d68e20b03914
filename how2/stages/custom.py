"""A user's own stage: a `how2.CustomStage` that the config's `stages` section names."""

import inspect
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

from msgspec import Meta, field

from how2.api import CustomStage, Example
from how2.common.errors import How2Error
from how2.common.settings import Settings
from how2.records import Video
from how2.runner.fingerprints import fingerprint
from how2.runner.stage import Context, Stage
from how2.workdir.catalog import Catalog, VideoEntry

# A worker makes each stage once, so that it loads a model once.
_instances: dict[str, CustomStage] = {}


class CustomSettings(Settings, frozen=True):
    """One entry of the config's `stages` section."""

    import_path: Annotated[str, Meta(pattern=r"^\w+(\.\w+)*[.:]\w+$")] = field(name="class")
    # The keyword arguments of its constructor.
    settings: dict[str, Any] = {}
    # Where to look for the module first. It is the config file's folder.
    folder: str | None = None


class Custom(Stage[CustomSettings]):
    """Writes manifests/<name>.jsonl. Only `check` and `process` import the user's code."""

    reads = ("sentences", "alignments", "clips", "features")
    nothing_to_do = "no video has sentences"

    def __init__(self, context: Context, name: str, settings: CustomSettings) -> None:
        super().__init__(context, name, settings)
        self.name = self.writes = name
        self.output_folder = f"stages/{name}"

    def check(self) -> None:
        try:
            found = self._import_class()
            if not (isinstance(found, type) and issubclass(found, CustomStage)) or inspect.isabstract(found):
                raise TypeError("it is not a subclass of how2.CustomStage with a `process` method")
            inspect.signature(found).bind(**self.settings.settings)
        # A user's module can raise anything as it loads.
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise How2Error(f"Cannot load {self.settings.import_path} as a stage. {problem}.") from error

    def prepare(self) -> None:
        self.context.require("sentences")

    def settings_used(self) -> Any:
        return self.settings.import_path, self.settings.settings, self.context.files(self._module_file())

    def depends_on(self, video: Video) -> Any:
        if not self.context.block("sentences", video):
            return None
        blocks = [self.context.block(manifest, video) for manifest in self.reads]
        return video.summary, [block and block.digest for block in blocks], self._catalog.post_edits(video.id)

    def load(self, video: Video) -> VideoEntry:
        return self._catalog[video.id]

    def process(self, rows: VideoEntry, folder: Path) -> Iterator[dict[str, Any]]:
        examples = [Example(self.workdir, rows, each) for each in rows.sentences if each.kept]
        if (key := fingerprint(self.settings)) not in _instances:
            _instances[key] = self._import_class()(**self.settings.settings)
        for row in (_instances[key].process(examples, folder) or ()) if examples else ():
            if not isinstance(row, dict):
                raise How2Error(
                    f"{self.settings.import_path} must yield dicts, and gave a {type(row).__name__}."
                )
            yield {"video_id": None} | row | {"video_id": rows.video.id}

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self.workdir)

    def _search_path(self) -> list[str]:
        return [self.workdir.address(self.settings.folder)] if self.settings.folder else []

    def _import_class(self) -> Any:
        sys.path[:0] = [folder for folder in self._search_path() if folder not in sys.path]
        return resolve_name(self.settings.import_path)

    def _module_file(self) -> str | None:
        """Return the file that the class is imported from, found without running any code."""
        top, *inner, _ = self.settings.import_path.replace(":", ".").split(".")
        spec = PathFinder.find_spec(top, self._search_path()) or find_spec(top)
        for name in inner:
            spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
        return spec.origin if spec else None
