"""Write an assembled corpus in one format, a video at a time."""

from collections.abc import Collection
from pkgutil import resolve_name

from how2.common.console import counted, say
from how2.common.errors import How2Error
from how2.tools.export import FORMATS
from how2.tools.export.card import write_card
from how2.tools.export.destination import export_folder
from how2.tools.export.format import Contents, ExportRequest, Format
from how2.tools.export_log import logged


def export_corpus(format_name: str, request: ExportRequest, spared: Collection[str] = ()) -> None:
    """Write a work folder's dataset and its card in one of `FORMATS`. The `spared` files stay as they are."""
    named = resolve_name(f"how2.tools.export.{FORMATS[format_name]}")
    target: Format = named if isinstance(named, Format) else named(request)
    if request.columns and "columns" not in target.parts:
        raise How2Error(f"The {format_name} format has fixed fields, so --columns cannot choose among them.")
    contents = Contents(request, target.requires)
    assembled = sum(len(member.sentences) for member in contents.members)
    if not assembled and request.where:
        raise How2Error(f"No sentence passes {request.where}. `how2 stats` shows each column's spread.")
    if not assembled:
        raise How2Error("The dataset has no sentences to export. `how2 status` says where they were lost.")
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
    contents.check_fields(target.parts)

    options = {name: value for name in request._field_defaults if (value := getattr(request, name))}
    with (
        logged(request.workdir, request.out, format_name, target.has_absolute_paths),
        export_folder(request.out, format_name, options, spared) as folder,
    ):
        target.write(folder, contents)
        write_card(folder, request.workdir.root.name, target, contents)

    say(f"Exported {counted(contents.sentences, 'sentence')} of {counted(len(contents.videos), 'video')}.")
    for part in filter(contents.has, ("audio", "text") if "audio" in target.parts else ("text",)):
        if lacking := contents.sentences - contents.parts[part]:
            say(f"Of these, {contents.parts[part]:,} with {part} and {lacking:,} without.")
    if "audio" in target.parts and len(contents.sample_rates) > 1:
        say(f"The clips differ in sample rate: {contents.describe_rates()}. A lower --sample-rate gives one.")
    if "audio" in target.parts and contents.upsampled:
        say(f"{contents.describe_upsampling()} `--sample-rate source` keeps each source's own rate.")
    if target.requires and assembled > contents.sentences:
        say(f"Left out {counted(assembled - contents.sentences, 'sentence')} without {target.requires.what}.")
