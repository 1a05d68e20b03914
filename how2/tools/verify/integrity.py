"""Whether a work folder's files are the ones that its stages made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from how2.common.console import progress
from how2.pipeline.steps import STAGES
from how2.processing.dataset.stamp import read_stamp
from how2.runner.digests import seal
from how2.runner.ledger import Ledger
from how2.runner.stage import Context, Stage
from how2.workdir.folder import Workdir
from how2.workdir.manifest import DamagedManifest

_REMADE = "`how2 run` makes it again."


def damage(context: Context) -> list[str]:
    """Every fault found, each with its remedy. It reads all of the outputs."""
    workdir = context.workdir
    try:
        # Building an index decodes only a row's key, so each manifest is read in full once.
        for manifest in (
            workdir.videos,
            workdir.sentences,
            workdir.alignments,
            workdir.clips,
            workdir.features,
        ):
            for _ in manifest:
                pass
        faults = [fault for stage in STAGES for fault in _of_stage(stage(context))]
        faults += _missing_inputs(workdir)
    except DamagedManifest as error:
        return [str(error)]
    changed = read_stamp(workdir).changed(workdir, read_all=True)
    return faults + [
        f"{name} is missing or changed. `how2 assemble --force` makes it again." for name in changed
    ]


def _of_stage(stage: Stage[Any]) -> Iterator[str]:
    workdir = stage.workdir
    ledger = Ledger(workdir, stage.name, stage.manifest)
    manifest = workdir.relative(stage.manifest.path)
    for video_id in sorted(ledger.lost()):
        yield f"{manifest} has lost or changed the rows of {video_id}. {_REMADE}"
    if ledger.is_settled():
        for video_id in sorted(stage.manifest.blocks().keys() - ledger.entries.keys()):
            yield f"{manifest} has rows of {video_id} that how2 did not write. `how2 run` removes them."
    sealed = {video_id: entry.seal for video_id, entry in ledger.entries.items() if entry.seal}
    for video_id in progress(sealed, label=f"verify {stage.name}", unit="video") if sealed else ():
        found, folder = seal(stage.folder(video_id)), stage.path(video_id, "")
        if found.listing != sealed[video_id].listing:
            yield f"A file in {folder} is missing, added or of the wrong size. {_REMADE}"
        elif found.content != sealed[video_id].content:
            yield f"A file in {folder} is corrupt. Delete that folder, and {_REMADE}"


def _missing_inputs(workdir: Workdir) -> Iterator[str]:
    """Sources and imported features are named where they lie, so they can go missing."""
    paths = {path for video in workdir.videos for path in (video.media, video.subtitles) if path}
    for row in workdir.features:
        if row.speech:
            paths.update(each.rpartition(":")[0] for each in (row.speech.cmvn, *row.speech.matrices.values()))
        if row.visual:
            paths.add(row.visual.windows)
    for path in sorted(paths):
        if not Path(workdir.address(path)).is_file():
            yield f"{path} is gone. Bring it back, or `how2 run` updates the corpus."
