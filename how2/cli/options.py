"""The flags that several commands share."""

import gc
from typing import Any

import click

from how2.common.logs import set_verbose
from how2.workdir.folder import Workdir


def _open_workdir(context: click.Context, _parameter: click.Parameter, value: str) -> Workdir:
    # The top command looks here for where to log an unexpected exception.
    context.meta["workdir"] = Workdir(value)
    return context.meta["workdir"]


workdir_option = click.option(
    "-w",
    "--workdir",
    envvar="HOW2_WORKDIR",
    default="how2-work",
    show_default=True,
    show_envvar=True,
    metavar="DIR",
    callback=_open_workdir,
    help="The work folder.",
)


def _note_flag(context: click.Context, parameter: click.Parameter, given: bool) -> None:
    if given:
        context.meta.update({"verbose": True, str(parameter.name): True})
        set_verbose(True)


def logging_options(command: Any) -> Any:
    """Add `-v` and `--debug`, which are noted in the context's `meta` wherever they are typed."""
    shared: dict[str, Any] = {"is_flag": True, "expose_value": False, "callback": _note_flag}
    debug = click.option("--debug", help="Work in one process, and let exceptions through.", **shared)
    verbose = click.option(
        "-v", "--verbose", help="Show each video's result and yt-dlp's warnings.", **shared
    )
    return verbose(debug(command))


def expect_many_records() -> None:
    """Make the garbage collector run seldom, because a large corpus is millions of lasting objects."""
    gc.set_threshold(200_000)
