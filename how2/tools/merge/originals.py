"""The work folders that are merged, and the choice of one copy and one id for each of their videos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from how2.common.console import first_few, say_ids
from how2.common.errors import How2Error
from how2.common.files import copy_folder
from how2.pipeline import config
from how2.pipeline.status import next_command, stage_statuses
from how2.processing.dataset.selection import read_assignments
from how2.processing.decisions.store import Decisions
from how2.processing.sources import ids
from how2.records import Video
from how2.workdir.folder import FORMAT, Workdir

# A video that two folders have put into different splits gets the first of these, so that no model trains on
# what either has tested on.
_SPLITS_BY_PRECEDENCE = ("test", "dev5", "val", "held", "train", None)
MAX_NAMED_IN_REFUSAL = 10
# The folders that a merge does not read.
_NOT_NEEDED = ("baselines", "dataset", "exports", "report")


class Original:
    """One of the work folders that are merged."""

    def __init__(self, root: Path, scratch: Path) -> None:
        """Open the folder at `root`. Whatever has to be written to read it goes into the folder `scratch`."""
        if not (workdir := Workdir(root)).exists():
            raise How2Error(f"{root} is not a how2 work folder.")
        self.root = workdir.root
        self.workdir = workdir = (
            workdir.with_cache_in(scratch) if workdir.format == FORMAT else _migrated_copy(self.root, scratch)
        )
        self.stages = config.open_stages(workdir)
        self.files = self.stages[0].context.files
        statuses = stage_statuses(self.stages)
        if next_command(each for each in statuses if each is not statuses[-1]) or not workdir.has_dataset():
            raise How2Error(f"{root} has work left to do. Run `how2 run -w {root}` first.")
        self.members = {member.video_id: member for member in workdir.members}
        # A video that is out of the dataset for now has its split all the same.
        self.splits = read_assignments(workdir.assignments)
        self.splits |= {video.id: video.split for video in workdir.videos if video.split}
        self.splits |= {name: member.split for name, member in self.members.items() if member.split}
        self.keys = {video_id: key for key, video_id in ids.read_register(workdir).ids.items()}
        lists = config.decision_lists(self.stages[0].context.config)
        self.decisions = {kind: Decisions(workdir, kind, paths) for kind, paths in lists.items()}
        self.corrected = set(self.decisions["corrections"].videos)
        # The id in the new folder of each of its videos, including those that are taken from another folder.
        self.new_ids: dict[str, str] = {}


@dataclass
class VideoCopy:
    """A video as one of the originals has it."""

    original: Original
    video: Video

    @property
    def split(self) -> str | None:
        return self.original.splits.get(self.video.id)

    @property
    def leaks(self) -> list[str]:
        """What it already shares with another split of its own folder."""
        member = self.original.members.get(self.video.id)
        return member.leaks if member else []

    @property
    def key(self) -> str:
        """Its key in the register. One within the original would name another file in the new folder."""
        key = self.original.keys.get(self.video.id, "")
        return key if Path(key).is_absolute() or "://" in str(self.video.source) else ""

    @property
    def content(self) -> str | None:
        return self.original.files(self.video.media or self.video.subtitles)

    @property
    def identities(self) -> set[str]:
        """What it shares with any other copy of the same video: its content, its source or a recipe's id."""
        in_recipe = self.video.is_how2 and f"How2 {self.video.id}"
        return {each for each in (self.content, self.key, in_recipe) if each}

    def __str__(self) -> str:
        return f"{self.video.id} in {self.original.root}"


def choose_copies(originals: Sequence[Original], rename: bool) -> dict[str, VideoCopy]:
    """Return one copy of each video under its id in the new folder, and note every copy's new id."""
    groups = _same_videos(originals)
    for group in groups:
        group.sort(
            key=lambda each: (
                _SPLITS_BY_PRECEDENCE.index(each.split),
                not each.video.media,
                each.video.id not in each.original.corrected,
            )
        )
    say_ids("In several folders, and taken once", "video", (each[0].video.id for each in groups if each[1:]))
    say_ids(
        "Split in more than one way, and kept out of train",
        "video",
        (group[0].video.id for group in groups if len({each.split for each in group} - {None}) > 1),
    )
    # A recipe's sentences have their ids in its entries, so its videos are the last to yield.
    ranked = sorted(groups, key=lambda each: (not each[0].video.recipe, originals.index(each[0].original)))
    given: dict[str, str] = {}
    for original in dict.fromkeys(group[0].original for group in ranked):
        names = {str(n): each[0].video.id for n, each in enumerate(ranked) if each[0].original is original}
        given = ids.assign(names, given)
    chosen = {given[str(number)]: group[0] for number, group in enumerate(ranked)}
    clashes = [each for name, each in chosen.items() if name != each.video.id]
    if refused := [str(each) for each in clashes if each.video.recipe or not rename]:
        remedy = "`--rename` gives them new ids."
        if any(each.video.recipe for each in clashes):
            remedy = "A recipe's ids cannot change, so `how2 remove` one of each pair first."
        raise How2Error(
            f"These ids clash with those of other videos, by being the same or by sorting among their "
            f"sentences: {first_few(refused, MAX_NAMED_IN_REFUSAL)}. {remedy}"
        )
    renamed = (f"{each.video.id} is now {name}" for name, each in chosen.items() if name != each.video.id)
    say_ids("Renamed, and so made again", "video", renamed)
    for number, group in enumerate(ranked):
        for each in group:
            each.original.new_ids[each.video.id] = given[str(number)]
    return dict(sorted(chosen.items()))


def _migrated_copy(root: Path, scratch: Path) -> Workdir:
    """Return a copy of a folder of an older format, brought up to today's."""
    copy = scratch / f"copy-of-{root.name}"
    copy_folder(root, copy, _NOT_NEEDED)
    with (workdir := Workdir(copy)).locked():
        config.open_stages(workdir)
    return workdir


def _same_videos(originals: Sequence[Original]) -> list[list[VideoCopy]]:
    """Return the copies of each video, without the videos that were removed from any of the folders."""
    removed = {
        identity
        for each in originals
        for row in each.workdir.removed
        for identity in (row.content, row.key, f"How2 {Path(row.video_id).name}")
    }
    groups: list[list[VideoCopy]] = []
    known: dict[str, list[VideoCopy]] = {}
    for original in originals:
        copies = [VideoCopy(original, video) for video in original.workdir.videos]
        say_ids("Removed, and so left out", "video", (str(e) for e in copies if e.identities & removed))
        # Two videos of one folder stay two, even if their files are the same.
        earlier = dict(known)
        for copy in (each for each in copies if each.identities.isdisjoint(removed)):
            group = next((earlier[each] for each in copy.identities if each in earlier), None)
            if group is None:
                groups.append(group := [])
            group.append(copy)
            known |= dict.fromkeys(copy.identities, group)
    return groups
