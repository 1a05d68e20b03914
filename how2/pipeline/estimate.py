"""Say what the work that is waiting will cost, and refuse it if the disk is clearly too small."""

import shutil
from collections.abc import Sequence, Set
from typing import Any

from how2.common.console import counted, disk_size, duration, say
from how2.common.errors import How2Error
from how2.runner.plan import Plan, older_results
from how2.runner.stage import Stage

# The estimate may be this many times too high.
_DISK_DOUBT = 2


def announce(stages: Sequence[Stage[Any]], waiting: Set[str]) -> None:
    """Print the estimate for these stages, in the first of which the `waiting` videos need work."""
    context, options = stages[0].context, stages[0].options
    videos = {video.id: video for video in context.videos if video.media and video.duration}
    seconds, size, coming, costly = 0.0, 0.0, set(waiting), set()
    for stage in (each for each in stages if each.enabled):
        ledger = stage.ledger()
        own = (
            set(waiting)
            if stage is stages[0]
            else Plan(stage, ledger).outdated | (coming - ledger.entries.keys())
        )
        if own or options.renew:
            own |= older_results(stage, ledger, ledger.entries)
        coming |= own
        for video in (videos[each] for each in (coming if options.force else own) & videos.keys()):
            cost, hours = stage.cost(video), (video.duration or 0) / 3600
            seconds += cost.core_seconds * hours
            # Only `--force` replaces a result. Otherwise the old one is held beside the new.
            size += 0 if options.force and video.id in ledger.entries else 1e6 * cost.megabytes * hours
            costly.update([video.id] if any(cost) else [])
    if not costly:
        return
    media = (
        f"{duration(sum(videos[each].duration or 0 for each in costly))} in {counted(len(costly), 'video')}"
    )
    free = shutil.disk_usage(context.workdir.root).free
    # A cluster's size is not known yet.
    cores = 1 if options.scheduler or context.config.cluster.kind else min(options.jobs, len(costly))
    length = f"roughly {duration(seconds / cores)}" if seconds >= 60 * cores else "under a minute"
    disk = f"{disk_size(size)} of the {disk_size(free)} that are free"
    say(f"To do: {media}. Expect {length} on {counted(cores, 'core')}, and {disk}.")
    if size > _DISK_DOUBT * free and context.config.check_disk:
        raise How2Error(
            f"The disk of {context.workdir.root} is too small for this run. Make room, as with `how2 clean`, "
            "move the folder, or make less with `--no-video` or `--clip-height`. `--no-check-disk` goes on "
            "all the same."
        )
