"""The results of videos whose files have vanished, as on a disk that is not mounted.

Their rows leave the manifest for a second ledger, and their folders stay where they are. Only `how2 clean`
deletes them.
"""

from collections.abc import Sequence
from typing import Any

from how2.common.files import remove_folder
from how2.runner.fingerprints import file_sizes
from how2.runner.ledger import Ledger
from how2.runner.stage import BaseStage, Stage


def held_ledger(stage: Stage[Any]) -> Ledger:
    """Return the ledger of the results that a stage holds."""
    name = f"{stage.name}.held"
    return Ledger(stage.workdir, name, stage.manifest.like(stage.workdir.state / f"{name}.jsonl"))


def held_videos(stages: Sequence[BaseStage[Any]]) -> dict[str, int]:
    """Return each video of which some stage holds a result, with the bytes of its held files."""
    sizes: dict[str, int] = {}
    for stage in _per_video(stages):
        for video_id in _held_ids(stage):
            files = file_sizes(stage.workdir.address(stage.path(video_id))) if stage.output_folder else []
            sizes[video_id] = sizes.get(video_id, 0) + sum(size for _, size in files)
    return dict(sorted(sizes.items()))


def delete_held(stages: Sequence[BaseStage[Any]]) -> None:
    """Delete every held result."""
    for stage in _per_video(stages):
        if video_ids := _held_ids(stage):
            for video_id in video_ids if stage.output_folder else ():
                remove_folder(stage.workdir.resolve(stage.path(video_id)))
            held_ledger(stage).commit([])


def _per_video(stages: Sequence[BaseStage[Any]]) -> list[Stage[Any]]:
    return [stage for stage in stages if isinstance(stage, Stage)]


def _held_ids(stage: Stage[Any]) -> set[str]:
    held = held_ledger(stage).entries.keys()
    # A kill can leave a video in both ledgers, and then its folder is in use.
    return held - Ledger(stage.workdir, stage.name, stage.manifest).entries.keys() if held else set()
