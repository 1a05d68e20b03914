"""A small corpus with one of each awkward case, and a way to export it."""

from click.testing import CliRunner
from msgspec.structs import replace

from how2.cli import main
from how2.tools import export as formats
from how2.workdir.manifest import encode
from tests.corpora import Line, Talk

# tests.corpora starts a talk at 0.5 s, gives each word 0.3 s (the first 0.05 s silent) and pauses for 0.5 s.
TALKS = [
    Talk(
        "knots.v2",
        [
            Line('Tie the "bowline".', translations={"pt": "Dê o nó."}),
            Line("Mumble mumble.", score=0.1),
            Line("Marked bad.", excluded=True),
            "Pull tight!",
        ],
        title="Knots",
        summary="How to tie a knot.",
        license="CC-BY-4.0",
    ),
    Talk("café", ["Grind the beans."], picture=False),
    Talk("notes", ["Only subtitles survive."], media=False),
    Talk("official", [Line(None), "Found again."], split="dev5", official=True),
    Talk("lost", ["Times but no media."], split="val", official=True, media=False),
    Talk("unused", ["In no split."], left_out="duplicate"),
]

# A recipe needs the sources themselves, and tests/recipes has those. tests/faces has mouths.
FORMATS = [name for name in formats.FORMATS if name not in ("recipe", "avsr")]


def export(format_name, workdir, *arguments, status=0):
    """Run the command in this process. The result has `stdout` and `stderr`."""
    command = ["export", format_name, "-w", str(workdir.root), *map(str, arguments)]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def exported(format_name, workdir):
    export(format_name, workdir)
    return workdir.root / "exports" / format_name


def change(manifest, row_id, key="id", **fields):
    rows = [replace(row, **fields) if getattr(row, key) == row_id else row for row in manifest]
    manifest.write([encode(rows)])


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
