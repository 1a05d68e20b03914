"""Whether the dataset on disk is the one that the manifests and the settings describe."""

from dataclasses import dataclass

from how2.common.errors import How2Error
from how2.pipeline.config import open_stages
from how2.pipeline.status import next_command, stage_statuses
from how2.records import Tally
from how2.runner.plan import changed_outputs, has_current_inputs
from how2.stages.assemble import Assemble
from how2.workdir.folder import Workdir


@dataclass
class DatasetOnDisk:
    """What `assemble` last wrote."""

    size: Tally
    # A sentence that says why it is out of date, or None.
    problem: str | None

    def matches(self, shown: Tally) -> bool:
        """Return whether the page's totals are this dataset's. Each video's seconds were rounded."""
        size = self.size
        same_length = abs(size.seconds - shown.seconds) <= 0.001 * size.videos
        return same_length and (size.videos, size.sentences) == (shown.videos, shown.sentences)


def dataset_on_disk(workdir: Workdir) -> DatasetOnDisk | None:
    """Return the size and the state of the assembled dataset, or None if there is none."""
    if not workdir.members.exists():
        return None
    size = Tally()
    for member in workdir.members:
        if member.split:
            size.add(1, len(member.sentences), member.seconds)
    try:
        return DatasetOnDisk(size, _problem(workdir))
    except How2Error as error:
        return DatasetOnDisk(size, f"Whether the dataset on disk is up to date cannot be told. {error}")


def _problem(workdir: Workdir) -> str | None:
    stages = open_stages(workdir)
    assemble = next(stage for stage in stages if isinstance(stage, Assemble))
    if not has_current_inputs(assemble):
        return "The dataset on disk is older than the manifests or the settings."
    if changed := changed_outputs(assemble):
        return f"The dataset on disk is not as it was written: {changed[0]} has changed or is missing."
    if command := next_command(stage_statuses(stages)):
        return f"The dataset on disk is older than the settings or the sources: {command} has work to do."
    return None
