"""Whether the dataset on disk is the one that the manifests and the settings describe."""

from how2.common.errors import How2Error
from how2.pipeline.config import open_stages
from how2.pipeline.status import next_command, stage_statuses
from how2.records import Tally
from how2.runner.corpus import changed_outputs, has_current_inputs
from how2.stages.assemble import Assemble
from how2.workdir.folder import Workdir


def size_on_disk(workdir: Workdir) -> Tally:
    """Return the size of what `assemble` last wrote."""
    size = Tally()
    for member in workdir.members:
        if member.split:
            size.add(1, len(member.sentences), member.seconds)
    return size


def is_same_size(on_disk: Tally, shown: Tally) -> bool:
    """Return whether the page's totals are the dataset's. Each video's seconds were rounded."""
    same_length = abs(on_disk.seconds - shown.seconds) <= 0.001 * on_disk.videos
    return same_length and (on_disk.videos, on_disk.sentences) == (shown.videos, shown.sentences)


def why_outdated(workdir: Workdir) -> str | None:
    """Return a sentence that says why the assembled dataset is out of date, or None if it is not."""
    try:
        stages = open_stages(workdir)
        assemble = next(stage for stage in stages if isinstance(stage, Assemble))
        if not has_current_inputs(assemble):
            return "The dataset on disk is older than the manifests or the settings."
        if changed := changed_outputs(assemble):
            return f"The dataset on disk is not as it was written: {changed[0]} has changed or is missing."
        if command := next_command(stage_statuses(stages)):
            return f"The dataset on disk is older than the settings or the sources: {command} has work to do."
    except How2Error as error:
        return f"Whether the dataset on disk is up to date cannot be told. {error}"
    return None
