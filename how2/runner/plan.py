"""The one rule for what is up to date, and the one count of a stage's videos.

A result is up to date if it was made from inputs with today's fingerprint, and its outputs are still as they
were written. A fingerprint is a hash of the settings and inputs that the stage names. Defaults and empty
inputs are left out of it, so a stage can gain either without outdating any result.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from how2.common.settings import path_kinds
from how2.records import Video
from how2.runner.fingerprints import fingerprint
from how2.runner.ledger import Ledger
from how2.runner.stage import BaseStage, Inputs, SourceStage, Stage


@dataclass
class StageStatus:
    """How many of a stage's videos are done, waiting and set aside. `status --json` prints these fields."""

    name: str
    command: str
    started: bool
    done: int = 0
    waiting: int = 0
    # Videos by reason. The flagged ones are among those that are done.
    set_aside: dict[str, int] = field(default_factory=Counter)
    flagged: dict[str, int] = field(default_factory=Counter)
    # Of those set aside or flagged: how many the next run tries again.
    retryable: int = 0
    # Of those done or set aside: how many another version of the stage made.
    older: int = 0
    # Why the waiting videos cannot be done.
    obstacle: str | None = None


def settings_fingerprint(stage: BaseStage[Any]) -> str:
    """Return the hash of the settings that all of a stage's results depend on."""
    apart = {*stage.thresholds, *stage.ignored_settings}
    own = changed_settings(stage, [name for name in stage.settings.__struct_fields__ if name not in apart])
    config = stage.context.config
    shared = {
        name: stage.language if name == "language" else attrgetter(name)(config)
        for name in stage.shared_settings
    }
    defaults = type(config)()
    return fingerprint(
        own | {name: each for name, each in shared.items() if each != attrgetter(name)(defaults)}
    )


def thresholds_fingerprint(stage: Stage[Any]) -> str:
    """Return the hash of the settings that only `judge` reads."""
    return fingerprint(changed_settings(stage, stage.thresholds))


def video_fingerprint(stage: Stage[Any], video: Video, settings: str, without: Sequence[str] = ()) -> str:
    """Return the hash of all that one video's result depends on, given the `settings_fingerprint`."""
    context, named = stage.context, stage.other_inputs(video)
    for manifest, fields in stage.inputs.items():
        if manifest != "videos":
            named[manifest] = context.hashes(manifest, fields).get(video.id)
            continue
        for name in fields:
            value = getattr(video, name)
            named[f"video.{name}"] = _contents(stage, value) if value and name in video.FILES else value
    counted = {name: each for name, each in named.items() if name not in without and not _is_empty(each)}
    return fingerprint(settings, counted)


def costly_fingerprint(stage: Stage[Any], video: Video) -> str | None:
    """Return the hash of what the costly part of a video's result depends on, if the stage tells it apart."""
    if not stage.cheap_inputs:
        return None
    return video_fingerprint(stage, video, settings_fingerprint(stage), stage.cheap_inputs)


def load_inputs(stage: Stage[Any], video: Video) -> Inputs:
    """Return what `process` is given for a video."""
    rows = {
        name: stage.workdir.manifest(name).of(video.id) if stage.context.has_rows(name, video) else []
        for name in stage.inputs
        if name != "videos"
    }
    return Inputs(video, rows | stage.other_inputs(video))


def videos_of(stage: Stage[Any]) -> Sequence[Video]:
    """Return the videos that a stage may apply to, in the order of its manifest."""
    if isinstance(stage, SourceStage):
        return [Video(id=video_id) for video_id in stage.video_ids()]
    return stage.context.videos


def renewal_marker(stage: Stage[Any]) -> Path:
    """Return the file that exists from when a stage's results mix versions until the older are renewed."""
    return stage.workdir.ledgers / f"{stage.name}.renewing"


class Plan:
    """Which of a stage's videos are up to date. `damaged` names those whose files have changed."""

    def __init__(self, stage: Stage[Any], ledger: Ledger, damaged: Set[str] = frozenset()) -> None:
        self.threshold = thresholds_fingerprint(stage)
        # The videos that the stage applies to, in order, and the fingerprints of their inputs.
        self.videos: dict[str, Video] = {}
        self.fingerprints: dict[str, str] = {}
        # Those that need `process`, and those that need only `judge`.
        self.outdated: set[str] = set()
        self.to_judge: set[str] = set()
        settings, damaged = settings_fingerprint(stage), ledger.lost() | damaged
        for video in filter(stage.applies, videos_of(stage) if stage.enabled else ()):
            self.videos[video.id] = video
            current = self.fingerprints[video.id] = video_fingerprint(stage, video, settings)
            entry = ledger.entries.get(video.id)
            if entry is None or entry.fingerprint != current or video.id in damaged:
                self.outdated.add(video.id)
            elif entry.threshold != self.threshold and entry.rows:
                self.to_judge.add(video.id)
        stage.context.files.save()


def output_hashes(stage: BaseStage[Any]) -> dict[str, str]:
    """Return the hash of each video's files. They can change while its rows do not, as with a sample rate."""
    if not (isinstance(stage, Stage) and stage.output_folder):
        return {}
    entries = stage.ledger().entries
    return {video_id: entry.files.content for video_id, entry in entries.items() if entry.files}


def older_results(stage: Stage[Any], ledger: Ledger, videos: Iterable[str]) -> set[str]:
    """Return those of the videos whose results another version of the stage made."""
    return {
        each for each in videos if each in ledger.entries and ledger.entries[each].version != stage.version
    }


def count_videos(stage: Stage[Any], ledger: Ledger, videos: Set[str], waiting: Set[str]) -> StageStatus:
    """Return the status of a stage that applies to `videos`, of which the `waiting` ones need work."""
    started = ledger.is_committed() or (not videos and stage.workdir.videos.exists())
    status = StageStatus(stage.name, stage.command, started)
    is_renewing = renewal_marker(stage).exists()
    for video_id in videos:
        entry = ledger.entries.get(video_id)
        if entry is None or video_id in waiting or (is_renewing and entry.version != stage.version):
            status.waiting += 1
            continue
        failure = entry.failure
        status.done += not (failure and failure.set_aside)
        status.older += entry.version != stage.version
        if failure:
            (status.set_aside if failure.set_aside else status.flagged)[failure.reason] += 1
            status.retryable += failure.retryable
    return status


def changed_settings(stage: BaseStage[Any], names: Iterable[str]) -> dict[str, Any]:
    """Return those of a stage's own settings that are not at their defaults, with each file as its hash."""
    kind, found = type(stage.settings), {}
    kinds = path_kinds(kind)
    for name in names:
        if (value := getattr(stage.settings, name)) == getattr(kind(), name):
            continue
        if kinds.get(name) == "model":
            value = stage.context.files.of_model(value)
        elif name in kinds:
            value = _contents(stage, value) or value
        found[name] = msgspec.to_builtins(value)
    return found


def _contents(stage: BaseStage[Any], paths: str | list[str] | Mapping[str, str]) -> Any:
    """Return the hash of a file, or of each file in a list or a dictionary. Its kept copy may stand in."""
    if isinstance(paths, str):
        return stage.context.files(paths) or stage.context.files(stage.workdir.original_or_copy(paths))
    if isinstance(paths, list):
        return [_contents(stage, path) for path in paths]
    return {key: _contents(stage, path) for key, path in paths.items()}


def _is_empty(value: Any) -> bool:
    return not value and type(value) not in (int, float)
