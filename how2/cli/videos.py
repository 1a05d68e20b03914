"""The commands that change which videos a corpus has: `merge` and `remove`."""

from pathlib import Path

import click

from how2.cli.options import confirm_deletion, expect_many_records, workdir_option, yes_option
from how2.common.console import counted, first_few, say, table
from how2.workdir.folder import Workdir

_VIDEOS_SHOWN = 20


@click.command()
@click.argument(
    "folders",
    metavar="FOLDER...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
)
@workdir_option
@click.option("--rename", is_flag=True, help="Give new ids to videos whose ids clash, and make those again.")
@click.option(
    "--allow-leaks", is_flag=True, help="Merge even if a speaker or a re-upload would cross splits."
)
def merge(folders: tuple[Path, ...], workdir: Workdir, rename: bool, allow_leaks: bool) -> None:
    """Join finished work folders into the new one that -w names, and compute nothing again.

    Splits, exclusions, corrections and post-edits come along. The FOLDERs are only read.
    """
    from how2.tools.merge.merging import merge_folders

    expect_many_records()
    merge_folders(folders, workdir, rename, allow_leaks)
    click.echo(workdir.root)


@click.command()
@click.argument("videos", metavar="VIDEO...", nargs=-1, required=True)
@workdir_option
@yes_option
@click.option("--undo", is_flag=True, help="Let the next run make these removed videos again.")
def remove(videos: tuple[str, ...], workdir: Workdir, yes: bool, undo: bool) -> None:
    """Delete all that the work folder holds of some videos, and keep them out of later runs.

    A VIDEO is an id, a source file or a URL. Put `--` before one that begins with a dash. Your
    source files are never touched.
    """
    from how2.tools.removal import Removal, allow_back

    expect_many_records()
    workdir.require(workdir.videos, "fetch")
    with workdir.locked():
        if undo:
            allow_back(workdir, videos)
            return
        removal = Removal(workdir, videos)
        number = counted(len(removal.videos), "video")
        click.echo(f"To remove: {number} ({first_few(sorted(removal.videos), _VIDEOS_SHOWN)}).")
        click.echo(table(removal.listing(), "<>"))
        if yes or confirm_deletion("remove"):
            removal.carry_out()
            say(f"Removed {number}. No run brings one back, unless you ask with `how2 remove --undo ID`.")
