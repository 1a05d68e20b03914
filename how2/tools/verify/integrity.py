"""Checking that a work folder's files are the ones that its stages wrote."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from how2.common.console import progress
from how2.runner.corpus import changed_outputs
from how2.runner.fingerprints import hash_folder
from how2.runner.stage import BaseStage, CorpusStage, Stage
from how2.workdir.folder import Workdir
from how2.workdir.manifest import DamagedManifest

_REMADE = "`how2 run` makes it again."


def damage(stages: list[BaseStage[Any]]) -> list[str]:
    """Return every fault found, each with its remedy. It reads all of the outputs."""
    faults: list[str] = []
    try:
        for stage in stages:
            # Building an index decodes only a row's key, so each manifest is read in full once.
            for _ in stage.manifest:
                pass
            if isinstance(stage, Stage):
                faults += _of_stage(stage)
            elif isinstance(stage, CorpusStage):
                remedy = f"`how2 {stage.command} --force` makes it again."
                faults += [f"{name} is missing or changed. {remedy}" for name in changed_outputs(stage, True)]
        return [*faults, *_missing_inputs(stages[0].workdir)]
    except DamagedManifest as error:
        return [str(error)]


def _of_stage(stage: Stage[Any]) -> Iterator[str]:
    workdir = stage.workdir
    ledger = stage.ledger()
    manifest = workdir.relative(stage.manifest.path)
    for video_id in sorted(ledger.lost()):
        yield f"{manifest} has lost or changed the rows of {video_id}. {_REMADE}"
    if ledger.is_committed():
        for video_id in sorted(stage.manifest.blocks().keys() - ledger.entries.keys()):
            yield f"{manifest} has rows of {video_id} that how2 did not write. `how2 run` removes them."
    recorded = {video_id: entry.files for video_id, entry in ledger.entries.items() if entry.files}
    for video_id in progress(recorded, label=f"verify {stage.name}", unit="video") if recorded else ():
        folder = stage.path(video_id)
        found = hash_folder(workdir.resolve(folder))
        if found.listing != recorded[video_id].listing:
            yield f"A file in {folder} is missing, added or of the wrong size. {_REMADE}"
        elif found.content != recorded[video_id].content:
            yield f"A file in {folder} is corrupt. Delete that folder, and {_REMADE}"


def _missing_inputs(workdir: Workdir) -> Iterator[str]:
    """Yield a fault for each source or imported file that is no longer where it was."""
    paths = {path for video in workdir.videos for path in (video.media, video.subtitles) if path}
    for row in workdir.features:
        if row.speech:
            paths.update(each.rpartition(":")[0] for each in (row.speech.cmvn, *row.speech.matrices.values()))
        if row.visual:
            paths.add(row.visual.windows)
    for path in sorted(paths):
        if not Path(workdir.address(path)).is_file():
            yield f"{path} is gone. Bring it back, or `how2 run` updates the corpus."
