"""The flags that several commands share."""

import gc
from contextlib import suppress
from typing import Any

import click
import msgspec

from how2.common.console import say
from how2.common.logs import set_verbose
from how2.common.settings import Device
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


yes_option = click.option("-y", "--yes", is_flag=True, help="Delete without asking.")


def confirm_deletion(command: str) -> bool:
    """Ask whether to delete what was just listed. With no one to answer, nothing is deleted."""
    with suppress(click.Abort):
        if click.confirm("Delete them?", err=True):
            return True
    say(f"\nNothing was deleted. `how2 {command} --yes` does not ask.")
    return False


def _device(value: str) -> str:
    try:
        return msgspec.convert(value.lower(), Device)
    except msgspec.ValidationError:
        raise click.BadParameter(f"{value} is not auto, cpu, cuda or cuda:N.") from None


device_option = click.option(
    "--device",
    type=_device,
    default="auto",
    show_default=True,
    metavar="NAME",
    help="auto, cpu, cuda or cuda:N.",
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
