"""What ties videos together, such as a speaker or a channel, and users' tables of groups and of splits."""

import re
from collections.abc import Iterator
from pathlib import Path

from how2.common.console import say_ids
from how2.common.errors import How2Error
from how2.common.tables import NoHeader, read_rows, read_table, unguarded
from how2.processing.decisions.lists import KnownIds
from how2.processing.sources.names import split_name, video_name
from how2.workdir.catalog import VideoEntry

KINDS = ("folder", "channel", "speaker")

# Such a label is another person in every video.
_ANONYMOUS = re.compile(r"(?:speaker|spk|person|voice|man|woman|male|female|unknown)?[ _#-]*(?:\d*|[a-z])")
_COLUMNS = {
    "video": ["video id", "id", "video", "file", "file name", "name", "path"],
    "group": ["group", "speaker", "channel", "series", "course"],
    "split": ["split", "set", "subset", "partition"],
}
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "eval"], "test"),
    **dict.fromkeys(["held", "held-out", "held out", "heldout"], "held"),
}


def person(video_id: str, speaker: str | None) -> str:
    """Return who speaks: a name, which holds across videos, or else the video with any label that it has."""
    name = " ".join((speaker or "").casefold().split())
    return f"{video_id} {name}".strip() if _ANONYMOUS.fullmatch(name) else name


def labels(entry: VideoEntry, kind: str) -> set[str]:
    """Return a video's folder, its channel or its speakers, each as in "speaker diane"."""
    video = entry.video
    if kind == "speaker":
        speakers = {each.speaker for each in entry.sentences if each.kept}
        return {f"speaker {person(video.id, each)}" for each in speakers if each}
    if kind == "channel":
        return {f"channel {video.channel}"} if video.channel else set()
    is_local = video.source and "://" not in video.source
    return {f"folder {Path(str(video.source)).parent}"} if is_local else set()


def read_groups(path: Path, known: KnownIds) -> dict[str, set[str]]:
    """Return each video's labels from a table of videos and their groups. A video may be in several."""
    groups: dict[str, set[str]] = {}
    for video_id, name in _read(path, "group", known):
        groups.setdefault(video_id, set()).add(f"group {name}")
    return groups


def read_splits(path: Path, known: KnownIds) -> dict[str, str]:
    """Return each video's split from a table of videos and their splits."""
    splits: dict[str, str] = {}
    for video_id, name in _read(path, "split", known):
        if name not in _SPLITS:
            raise How2Error(
                f"In {path}, the split of {video_id} is {name!r}, and not train, val, test or held."
            )
        if splits.setdefault(video_id, _SPLITS[name]) != _SPLITS[name]:
            raise How2Error(f"{path} puts {video_id} into both {splits[video_id]} and {_SPLITS[name]}.")
    return splits


def _read(path: Path, column: str, known: KnownIds) -> Iterator[tuple[str, str]]:
    """Yield each known video with its value in lower case. A video may be named by its id or its file."""
    try:
        rows = [[row["video"], row[column]] for row in read_table(path, ["video", column], (), _COLUMNS)]
    except NoHeader:
        rows = [row if len(row) > 1 else row[0].split(None, 1) for row in read_rows(path)]
        rows = [row for row in rows if len(row) > 1 and (row[0][:1] != "#" or known.spelled(row[0]))]
        if not rows or any(any(row[2:]) for row in rows):
            raise How2Error(
                f"{path} needs a video and its {column} in each row, or the header id,{column}."
            ) from None
    unknown = []
    for name, value, *_ in rows:
        stem = video_name(split_name(re.split(r"[/\\]", name)[-1])[0])
        found = known.spelled(name) or known.spelled("_".join(stem.split()))
        # Before the first `fetch`, a table is read only to be checked.
        found = found if known else name
        if not found or (known and known.video_of(found) != found):
            unknown.append(name)
        elif value:
            yield found, " ".join(unguarded(value).casefold().split())
    say_ids(f"Unknown in {path.name}", "video", filter(None, unknown))
