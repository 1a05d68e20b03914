"""Write the reference of commands, settings, columns and reasons in docs/ from what the code declares.

A page keeps its own prose, and gets each list between a pair of MARKs. A setting is described by its flag's
help and by the comment above its field, so it needs one of them.
"""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
import msgspec

from how2.cli import main
from how2.cli.stages import StageCommand
from how2.common.reasons import REASONS
from how2.common.settings import Settings, item_type, options_of
from how2.pipeline import config
from how2.stages import COMMANDS

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- scripts/write_reference.py -->\n"
# The page says once what these do.
COMMON_FLAGS = {"--help", "--workdir", "--verbose", "--debug"}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def commands() -> Iterator[str]:
    """Yield the stages and their shared flags, and then each other command with its own."""
    top = click.Context(main, info_name="how2")
    stages = {name: StageCommand(name) for name in ("run", *COMMANDS)}
    flags = {name: _flags(command, top) for name, command in stages.items()}
    yield "### The stages"
    yield table(["Command", "What it does"], ([f"`how2 {name}`", _text(stages[name])[0]] for name in stages))
    yield "Each takes the flags of its [settings](#settings), and these."
    takers = {
        row: [f"`{name}`" for name in stages if row in flags[name]] for each in flags.values() for row in each
    }
    rows = ([*row, "All" if len(names) == len(stages) else ", ".join(names)] for row, names in takers.items())
    yield table(["Flag", "Meaning", "Taken by"], rows)
    yield from _tools(main, top)


def _tools(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from _tools(command, context)
        elif not isinstance(command, StageCommand):
            yield f"### `{' '.join([context.command_path, *command.collect_usage_pieces(context)[1:]])}`"
            yield from _text(command)
            yield "\n".join(f"- {flag}: {meaning}" for flag, meaning in _flags(command, context))


def _text(command: click.Command) -> list[str]:
    """Return the paragraphs of a command's help. Those that click does not wrap become code blocks."""
    return [
        f"```text\n{inspect.cleandoc(each[1:])}\n```" if each.startswith("\b") else each
        for each in inspect.cleandoc(command.help).split("\n\n")
    ]


def _flags(command: click.Command, context: click.Context) -> list[tuple[str, str]]:
    """Return each flag that is no setting, with its help."""
    records = (
        each.get_help_record(context)
        for each in command.get_params(context)
        if isinstance(each, click.Option) and "__" not in each.name and not COMMON_FLAGS & {*each.opts}
    )
    return [(f"`{flag}`", " ".join(meaning.split())) for flag, meaning in records]


def settings() -> Iterator[str]:
    """Yield one table of all settings."""
    yield table(["Setting", "Flag", "Default", "Meaning"], _setting_rows(config.build({})))


def _setting_rows(section: Settings, prefix: str = "") -> Iterator[list[str]]:
    options = {field.name: option for field, option in options_of(type(section))}
    for field in msgspec.inspect.type_info(type(section)).fields:
        default, option = getattr(section, field.name), options.get(field.name)
        if isinstance(default, Settings):
            yield from _setting_rows(default, f"{prefix}{field.name}.")
            continue
        meaning = " ".join(filter(None, [option and option.help, _comment(type(section), field.name)]))
        if not meaning:
            raise ValueError(f"{prefix}{field.name} needs a comment above its field, or a flag with help.")
        if len(choices := getattr(item_type(field.type), "values", ())) > 1:
            meaning += f" One of {', '.join(f'`{each}`' for each in choices)}."
        shown = default if isinstance(default, str) else json.dumps(default)
        yield [
            f"`{prefix}{field.name}`",
            f"`{option.flag}`" if option else "",
            "" if default in (None, "", [], {}) else f"`{shown}`",
            meaning,
        ]


def _comment(section: type[Settings], name: str) -> str:
    """Return the comment above a setting's field, as one line."""
    # The class of the whole config is made at run time, so only its base has a source.
    source = inspect.getsource(config.Config if issubclass(section, config.Config) else section)
    lines = re.search(rf"((?:^    # .*\n)*)^    {name}:", source, re.MULTILINE)[1]
    return " ".join(line.removeprefix("    # ") for line in lines.splitlines())


def columns() -> Iterator[str]:
    """Yield one table of the columns that the stages declare."""
    rows = (
        [f"`{each.name}`", f"`{stage.name}`", each.type.__name__, each.unit, each.meaning]
        for stage in config.STAGES
        for each in stage.columns
    )
    yield table(["Column", "Stage", "Type", "Unit", "Meaning"], rows)


def reasons() -> Iterator[str]:
    """Yield one table of the reasons."""
    rows = ([f"`{name}`", each.explanation, each.remedy] for name, each in REASONS.items())
    yield table(["Reason", "Meaning", "What to do"], rows)


def pages() -> dict[Path, str]:
    """Return each page as it should be."""
    written = {}
    for name, lists in {"reference.md": (commands, settings, columns), "reasons.md": (reasons,)}.items():
        parts = (DOCS / name).read_text("utf-8").split(MARK)
        parts[1::2] = ["".join(f"\n{block}\n" for block in blocks() if block) + "\n" for blocks in lists]
        written[DOCS / name] = MARK.join(parts)
    return written


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
