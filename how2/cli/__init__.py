"""The `how2` command. Its subcommands parse, call and print; they import what they need when they run."""

from importlib import import_module
from typing import Any

import click

from how2.common.errors import How2Error, disk_is_full

# Each command is the attribute of its own name in the module given here.
_COMMANDS = {
    "run": "stages",
    "fetch": "stages",
    "segment": "stages",
    "align": "stages",
    "cut": "stages",
    "extract-features": "stages",
    "assemble": "stages",
    "status": "status",
    "verify": "verify",
    "report": "report",
    "topics": "topics",
    "export": "export",
    "translate": "translate",
    "score": "score",
    "train": "baselines",
    "decode": "baselines",
    "baselines": "baselines",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"how2.cli.{_COMMANDS[cmd_name]}"), cmd_name.replace("-", "_"))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except How2Error as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is saved: run the same command to go on.", err=True)
            ctx.exit(130)
        except BrokenPipeError:
            raise
        except OSError as error:
            if disk_is_full(error):
                message = (
                    "The disk is full. Finished work is saved: free some space and run the same command."
                )
                raise click.ClickException(message) from error
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="how2")
def main() -> None:
    """Turn subtitled videos into a multimodal corpus, or rebuild the How2 dataset."""
