"""Each stage's standing is kept until a file that it was counted from changes."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from how2.common.files import write_bytes
from how2.pipeline.steps import STAGES
from how2.runner.digests import fingerprint, stamp_of
from how2.runner.stage import Context
from how2.stages import assemble

Count = TypeVar("Count")


def snapshot(context: Context, name: str, basis: str, kind: type[Count], count: Callable[[], Count]) -> Count:
    """`count` may read what the `basis` covers, and any other file through `context.files`."""
    path, files = context.workdir.state / "cache" / f"{name}.snapshot", context.files
    with suppress(OSError, msgspec.DecodeError):
        key, inputs, kept = msgspec.msgpack.decode(path.read_bytes(), type=tuple[str, list[str], msgspec.Raw])
        if key == fingerprint(basis, list(map(files.stamp, inputs))):
            return msgspec.msgpack.decode(kept, type=kind)
    files.asked.clear()
    counted = count()
    key = fingerprint(basis, list(map(files.stamp, files.asked)))
    if context.workdir.state.exists():
        with suppress(OSError):
            write_bytes(path, msgspec.msgpack.encode((key, files.asked, counted)))
    return counted


def basis_of(context: Context, books: Iterable[Path]) -> str:
    """A digest of the settings, and of when these files last changed."""
    config = context.config
    # A file that is added to a model's folder changes the folder's time.
    models = [model for model in (config.align.model, config.visual.model) if Path(model).is_absolute()]
    versions = [stage.version for stage in STAGES], assemble.VERSION
    return fingerprint(versions, config, {path: stamp_of(path) for path in [*map(str, books), *models]})
