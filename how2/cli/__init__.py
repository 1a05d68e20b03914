"""The `how2` command. Its subcommands parse, call and print; they import what they need when they run."""

from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import click

from how2.cli.options import logging_options
from how2.cli.stages import StageCommand
from how2.common.errors import How2Error, disk_is_full
from how2.common.files import write_bytes
from how2.common.logs import bug_report, redact
from how2.stages import COMMANDS

# Each of these commands is the function of its own name in the module given here.
_TOOLS = {
    "status": "workdir",
    "stats": "workdir",
    "verify": "workdir",
    "report": "workdir",
    "clean": "workdir",
    "merge": "videos",
    "remove": "videos",
    "topics": "topics",
    "export": "export",
    "translate": "translate",
    "score": "score",
    "train": "baselines",
    "decode": "baselines",
    "baselines": "baselines",
}


class _Commands(click.Group):
    """Finds each command when it is asked for, and turns its errors into messages and exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["run", *COMMANDS, *_TOOLS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _TOOLS:
            return resolve_name(f"how2.cli.{_TOOLS[cmd_name]}:{cmd_name}")
        return StageCommand(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is saved: run the same command to go on.", err=True)
            ctx.exit(130)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            if "debug" in ctx.meta and not isinstance(error, How2Error):
                raise
            raise click.ClickException(_message(error, ctx)) from error


def _message(error: Exception, context: click.Context) -> str:
    """Return what to tell the user of an error. An unexpected one is logged in the work folder."""
    if isinstance(error, OSError) and disk_is_full(error):
        return "The disk is full. Finished work is saved: free some space and run the same command."
    if isinstance(error, How2Error | OSError):
        return str(error)
    where = "`how2 --debug ...` shows its traceback."
    if (workdir := context.meta.get("workdir")) and workdir.exists():
        with suppress(OSError):
            write_bytes(workdir.logs / "how2.log", bug_report(error).encode(errors="replace"))
            where = f"Please report it, with {workdir.logs / 'how2.log'}."
    return f"how2 met a fault of its own: {redact(f'{type(error).__name__}: {error}')}\n{where}"


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="how2")
@logging_options
def main() -> None:
    """Turn videos into a multimodal corpus, or rebuild the How2 dataset."""
