"""The record of a work folder's exports and reports: where each is, and what it was made from."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from how2.common.files import digest, read_state, write_bytes
from how2.pipeline.config import open_context
from how2.processing.sources.folders import EXPORT_MARKER
from how2.runner.fingerprints import fingerprint
from how2.runner.plan import output_hashes
from how2.runner.stage import Context
from how2.workdir.folder import FORMAT, Workdir

# The `format` of a report.
REPORT = "report"


class LoggedExport(msgspec.Struct):
    """An export's folder or a report's page."""

    # Relative if it is in the work folder.
    path: str
    format: str
    # The corpus's fingerprint at the time. It is empty for one that was moved, or is older than this record.
    made_from: str = ""
    # The work folder's path at the time, if the export names its files by their absolute paths.
    root: str | None = None

    def marker(self, workdir: Workdir) -> Path:
        """Return the file that exists for as long as it does."""
        return workdir.resolve(self.path) / ("" if self.format == REPORT else EXPORT_MARKER)


@contextmanager
def logged(
    workdir: Workdir, path: Path, format_name: str, has_absolute_paths: bool = False
) -> Iterator[None]:
    """Record the export that the block writes, unless it fails or the work folder is read-only."""
    root = str(workdir.root) if has_absolute_paths else None
    entry = LoggedExport(
        workdir.relative(path), format_name, _corpus_fingerprint(open_context(workdir)), root
    )
    yield
    # A folder of an older format stays as it is until it is migrated.
    if workdir.format == FORMAT:
        with suppress(OSError):
            name = f"{digest(os.fsencode(entry.path))}.json"
            write_bytes(workdir.state / "exports" / name, msgspec.json.encode(entry))


def logged_exports(workdir: Workdir, others: Iterable[Path] = ()) -> list[LoggedExport]:
    """Return the exports and reports that exist: on record, in the usual places, or among the `others`."""
    root, entries = workdir.root, []
    markers = [*root.glob(f"*/{EXPORT_MARKER}"), *root.glob(f"exports/*/{EXPORT_MARKER}")]
    for path in [root / "report/index.html", *(each.parent for each in markers), *others]:
        if path.is_file():
            entries.append(LoggedExport(workdir.relative(path), REPORT))
        else:
            listed = read_state(path / EXPORT_MARKER, dict[str, Any]) or {}
            entries.append(LoggedExport(workdir.relative(path), str(listed.get("format", "export"))))
    entries += filter(None, (read_state(path, LoggedExport) for path in workdir.state.glob("exports/*.json")))
    by_path = {entry.path: entry for entry in entries if entry.marker(workdir).is_file()}
    return [by_path[path] for path in sorted(by_path)]


def outdated_exports(workdir: Workdir) -> list[LoggedExport]:
    """Return the exports and reports that were not made from the corpus as it is now, and where it is."""
    if not (entries := logged_exports(workdir)):
        return []
    context = open_context(workdir)
    current = _corpus_fingerprint(context)
    manifests = [stage.manifest.path for stage in context.writers.values() if stage.manifest.exists()]
    changed = max((path.stat().st_mtime for path in [*manifests, *workdir.translation_files()]), default=0)
    return [
        entry
        for entry in entries
        if entry.root not in (None, str(workdir.root))
        or (
            entry.made_from != current if entry.made_from else entry.marker(workdir).stat().st_mtime < changed
        )
    ]


def _corpus_fingerprint(context: Context) -> str:
    workdir, stages = context.workdir, [stage for stage in context.writers.values() if stage.enabled]
    return fingerprint(
        {stage.name: [stage.manifest.digest(), output_hashes(stage)] for stage in stages},
        workdir.failures.digest(),
        [context.files(workdir.relative(path)) for path in workdir.translation_files()],
    )
