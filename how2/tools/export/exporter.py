"""Write an assembled corpus in one format, a video at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from how2 import config
from how2.common.console import counted, progress, say
from how2.common.errors import How2Error
from how2.records import SPLITS, Member
from how2.tools.export.card import write_card
from how2.tools.export.contents import Contents
from how2.tools.export.destination import export_folder
from how2.tools.export.format import Format, Need
from how2.tools.export.items import Talk, read_talks
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir


def export_corpus(workdir: Workdir, format_name: str, out: Path) -> None:
    target: Format = import_module(f"how2.tools.export.{format_name}").FORMAT
    catalog, settings = Catalog(workdir), config.load(workdir)
    members = _members_by_split(catalog)
    # A first pass finds any reason to refuse, and the columns that all splits must share.
    contents = Contents(settings.language)
    for split, each in members.items():
        for talk in _holdable(read_talks(catalog, each), target.need):
            contents.add(split, talk)
    _refuse_unfit(contents, target, format_name)

    with export_folder(out, format_name) as folder:
        for split, counts in contents.splits.items():
            talks = _holdable(read_talks(catalog, members[split]), target.need)
            with progress(talks, label=split, unit="video", total=len(counts.videos)) as shown:
                target.write(folder, split, shown, contents)
        write_card(folder, workdir.root.name, target, contents, settings)

    say(f"Exported {counted(contents.sentences, 'sentence')} of {counted(len(contents.videos), 'video')}.")
    assembled = sum(len(member.sentences) for each in members.values() for member in each)
    if target.need and assembled > contents.sentences:
        say(f"Left out {counted(assembled - contents.sentences, 'sentence')} without {target.need.what}.")


def _members_by_split(catalog: Catalog) -> dict[str, list[Member]]:
    members: dict[str, list[Member]] = {split: [] for split in SPLITS}
    for member in sorted(catalog.members(), key=lambda member: member.video_id):
        members.setdefault(str(member.split), []).append(member)
    if not any(member.sentences for each in members.values() for member in each):
        raise How2Error("The dataset has no sentences to export. `how2 status` says where they were lost.")
    return members


def _holdable(talks: Iterable[Talk], need: Need | None) -> Iterator[Talk]:
    for talk in talks:
        if items := [item for item in talk.items if need is None or need.met(item)]:
            yield replace(talk, items=items)


def _refuse_unfit(contents: Contents, target: Format, format_name: str) -> None:
    if target.need and not contents.sentences:
        raise How2Error(
            f"The {format_name} format needs {target.need.what}, which no sentence of this corpus has. "
            f"{target.need.remedy} `how2 export huggingface` and `webdataset` take any corpus."
        )
    if "video_vector" in target.parts and len(contents.visual_models) > 1:
        raise How2Error(
            f"The visual features mix the models {' and '.join(sorted(contents.visual_models))}. "
            "Run `how2 extract-features` to its end first."
        )
