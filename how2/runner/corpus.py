"""Running a stage that takes all the videos at once. Its stamp does what a ledger does for the others."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from how2.common.console import say
from how2.common.files import read_state, remove_folder, write_bytes
from how2.runner.fingerprints import content_hash, file_status, fingerprint
from how2.runner.plan import settings_fingerprint
from how2.runner.stage import CorpusStage
from how2.workdir.manifest import encode


class Stamp(msgspec.Struct):
    """What the result was made from, and the size and content hash of each file that the stage wrote."""

    fingerprint: str = ""
    files: dict[str, tuple[int, str]] = {}


def corpus_fingerprint(stage: CorpusStage[Any]) -> str:
    """Return the hash of all that a stage's result depends on."""
    manifests = {name: stage.workdir.manifest(name).digest() for name in stage.inputs}
    named = {name: each for name, each in stage.other_inputs().items() if each}
    return fingerprint(stage.version, settings_fingerprint(stage), manifests | named)


def stamp_path(stage: CorpusStage[Any]) -> Path:
    """Return the file that holds a stage's stamp."""
    return stage.workdir.ledgers / f"{stage.output_folder or stage.name}.stamp"


def read_stamp(stage: CorpusStage[Any]) -> Stamp:
    """Return a stage's stamp, or an empty one if it is missing or damaged."""
    return read_state(stamp_path(stage), Stamp) or Stamp()


def changed_outputs(stage: CorpusStage[Any], read_all: bool = False) -> list[str]:
    """Return the outputs that are missing or changed. Those older than the stamp are read with `read_all`."""
    stamped = file_status(str(stamp_path(stage))) or (0, 0)

    def is_intact(path: Path, size: int, content: str) -> bool:
        found = file_status(str(path))
        if not found or found[0] != size:
            return False
        return (found[1] < stamped[1] and not read_all) or content_hash(path) == content

    files = read_stamp(stage).files
    return [name for name, made in files.items() if not is_intact(stage.workdir.resolve(name), *made)]


def has_current_inputs(stage: CorpusStage[Any]) -> bool:
    """Return whether a stage's outputs were made from its inputs as they are now."""
    return read_stamp(stage).fingerprint == corpus_fingerprint(stage)


def is_up_to_date(stage: CorpusStage[Any]) -> bool:
    """Return whether a stage has nothing to do."""
    if stage.is_unused:
        return True
    return has_current_inputs(stage) and not changed_outputs(stage)


def run_on_corpus(stage: CorpusStage[Any], force: bool = False) -> bool:
    """Run a stage unless it is up to date, and return whether it ran. If it fails, its outputs stay."""
    if not force and is_up_to_date(stage):
        return False
    workdir, made_from = stage.workdir, corpus_fingerprint(stage)
    partial = workdir.root / f".{stage.output_folder or stage.name}.partial"
    remove_folder(partial)
    partial.mkdir()
    try:
        rows = stage.run(partial)
        written = (path for path in sorted(partial.rglob("*")) if path.is_file())
        new = {f"{stage.output_folder}/{path.relative_to(partial).as_posix()}": path for path in written}
        old, manifest = read_stamp(stage).files, workdir.relative(stage.manifest.path)
        _keep_users_files(stage, sorted(new.keys() - old.keys()) if old else [])
        # After a kill from here on, the stamp still tells the stage's files from the user's.
        write_bytes(stamp_path(stage), msgspec.json.encode(Stamp("", dict.fromkeys(new, (0, "")) | old)))
        stage.manifest.write(encode([row]) for row in rows)
        _replace_files(stage, [name for name in old if name != manifest], new)
    finally:
        remove_folder(partial)
    paths = {name: workdir.resolve(name) for name in (manifest, *new)}
    files = {name: (path.stat().st_size, content_hash(path)) for name, path in paths.items()}
    write_bytes(stamp_path(stage), msgspec.json.encode(Stamp(made_from, files)))
    return True


def delete_outputs(stage: CorpusStage[Any]) -> None:
    """Delete the files that a stage has written, other than its manifest."""
    _replace_files(stage, [*read_stamp(stage).files], {})


def _keep_users_files(stage: CorpusStage[Any], names: list[str]) -> None:
    """Rename any file that the user has put where the stage is about to write one."""
    for path in filter(Path.exists, map(stage.workdir.resolve, names)):
        target = path
        while target.exists():
            target = target.with_name(f"{target.name}.yours")
        path.rename(target)
        say(f"{stage.name} now writes {path}, so your file of that name is {target.name}.")


def _replace_files(stage: CorpusStage[Any], old: list[str], new: dict[str, Path]) -> None:
    """Delete the files that the stage wrote before, and move the new ones in. All others stay."""
    folder = stage.workdir.resolve(stage.output_folder or "")
    # A stamp may be a stranger's, so it is believed only about the stage's own folder.
    for path in (path for path in map(stage.workdir.resolve, old) if ".." not in path.parts):
        if stage.output_folder and path.is_relative_to(folder):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()
    for name, path in new.items():
        stage.workdir.resolve(name).parent.mkdir(parents=True, exist_ok=True)
        path.replace(stage.workdir.resolve(name))
