"""What several commands share."""

import gc

import click

from how2.workdir.folder import Workdir

workdir_option = click.option(
    "-w",
    "--workdir",
    envvar="HOW2_WORKDIR",
    default="how2-work",
    show_default=True,
    show_envvar=True,
    metavar="DIR",
    callback=lambda _context, _parameter, value: Workdir(value),
    help="The work folder.",
)


def expect_many_records() -> None:
    """A large corpus is millions of lasting objects, which Python would keep searching for cycles."""
    gc.set_threshold(200_000)
