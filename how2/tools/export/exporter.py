"""Write an assembled corpus in one format, a video at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pkgutil import resolve_name

from how2.common.console import counted, progress, say
from how2.common.errors import How2Error
from how2.pipeline import config
from how2.records import SPLITS, Member
from how2.tools.export import FORMATS
from how2.tools.export.card import write_card
from how2.tools.export.destination import export_folder
from how2.tools.export.format import Contents, Format, Request, Requirement
from how2.tools.export.items import Recording, read_recordings
from how2.workdir.catalog import Catalog


def export_corpus(format_name: str, request: Request) -> None:
    """Write a work folder's dataset and its card, in one of `FORMATS`."""
    workdir, named = request.workdir, resolve_name(f"how2.tools.export.{FORMATS[format_name]}")
    target: Format = named if isinstance(named, Format) else named(request)
    catalog, settings = Catalog(workdir), config.load(workdir)
    members = _members_by_split(catalog)
    # A first pass finds any reason to refuse, and the columns that all splits must share.
    contents = Contents(settings.language)
    for split, each in members.items():
        for recording in _exportable(read_recordings(catalog, each), target.requires):
            contents.add(split, recording)
    _check_exportable(contents, target, format_name)

    with export_folder(request.out, format_name) as folder:
        for split, counts in contents.splits.items():
            recordings = _exportable(read_recordings(catalog, members[split]), target.requires)
            with progress(recordings, label=split, unit="video", total=len(counts.videos)) as shown:
                target.write(folder, split, shown, contents)
        if target.finish:
            target.finish(folder, contents)
        write_card(folder, workdir.root.name, target, contents, settings)

    say(f"Exported {counted(contents.sentences, 'sentence')} of {counted(len(contents.videos), 'video')}.")
    for part in ("audio", "text") if "audio" in target.parts else ("text",):
        if lacking := contents.sentences - contents.parts[part]:
            say(f"Of these, {contents.parts[part]:,} with {part} and {lacking:,} without.")
    assembled = sum(len(member.sentences) for each in members.values() for member in each)
    if target.requires and assembled > contents.sentences:
        say(f"Left out {counted(assembled - contents.sentences, 'sentence')} without {target.requires.what}.")


def _members_by_split(catalog: Catalog) -> dict[str, list[Member]]:
    members: dict[str, list[Member]] = {split: [] for split in SPLITS}
    for member in sorted(catalog.members(), key=lambda member: member.video_id):
        members.setdefault(str(member.split), []).append(member)
    if not any(member.sentences for each in members.values() for member in each):
        raise How2Error("The dataset has no sentences to export. `how2 status` says where they were lost.")
    return members


def _exportable(recordings: Iterable[Recording], requires: Requirement | None) -> Iterator[Recording]:
    for recording in recordings:
        if items := [item for item in recording.items if requires is None or requires.met(item)]:
            yield replace(recording, items=items)


def _check_exportable(contents: Contents, target: Format, format_name: str) -> None:
    if target.requires and not contents.sentences:
        raise How2Error(
            f"The {format_name} format needs {target.requires.what}, which no sentence of this corpus has. "
            f"{target.requires.remedy} `how2 export huggingface` and `webdataset` take any corpus."
        )
    if "video_vector" in target.parts and len(contents.visual_models) > 1:
        raise How2Error(
            f"The visual features mix the models {' and '.join(sorted(contents.visual_models))}. "
            "Run `how2 extract-features` to its end first."
        )
