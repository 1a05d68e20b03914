"""A command per entry of `stages.COMMANDS`, and `run` for them all. Their flags come from the settings."""

import os
import shlex
import signal
from functools import cached_property
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from msgspec import inspect

from how2.cli.options import expect_many_records, logging_options, workdir_option
from how2.common.errors import How2Error
from how2.common.settings import Option, Values, item_type, options_of, path_kind
from how2.stages import COMMANDS
from how2.workdir.folder import Workdir

_SOURCE_HELP = (
    "A SOURCE is a folder, a file, a URL of a video, playlist or channel, or a txt or csv list of those. "
    "The work folder remembers sources and settings, so later commands need not repeat them."
)
_ALIGN_HELP = (
    "With --out, align the recordings in SOURCE and write only a TextGrid of words and phones for each, as "
    "the Montreal Forced Aligner does. No work folder is used unless -w names one."
)
_MORE_HELP = {"run": _SOURCE_HELP, "fetch": _SOURCE_HELP, "align": _ALIGN_HELP}
# The flags below hold for one command, and are no settings.
_FETCH_FLAGS = [
    click.option("--sample", is_flag=True, help="Use the bundled sample, whose voice is synthetic."),
    click.option(
        "--cookies",
        type=click.Path(exists=True, dir_okay=False, resolve_path=True),
        help="A Netscape cookie file. It is never copied or changed.",
    ),
    click.option("--proxy", metavar="URL", help="A proxy for every download."),
    click.option("--allow-private-urls", is_flag=True, help="Let a recipe's URLs reach private addresses."),
    click.option("--yt-dlp", multiple=True, metavar="FLAGS", help='More flags for yt-dlp, such as "-r 2M".'),
]
_ALIGN_FLAGS = [
    click.argument("fetch__sources", nargs=-1, type=lambda value: _source(value), metavar="[SOURCE]..."),
    click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The folder for TextGrids."),
]
_RUNNER_FLAGS = [
    click.option("-c", "--config", metavar="FILE", help="A YAML file of settings, or a bundled one's name."),
    click.option(
        "-j", "--jobs", type=click.IntRange(1), metavar="N", help="The cores to use.  [default: all]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
    click.option("--retry-failed", is_flag=True, help="Try again the videos that were set aside or flagged."),
    click.option("--force", is_flag=True, help="Redo every video. Downloads are kept."),
    click.option("--renew", is_flag=True, help="Redo the results that an older version of how2 made."),
    click.option(
        "--forget",
        multiple=True,
        metavar="NAME",
        help="Drop a remembered source, file or stage, or reset a setting such as max-duration.",
    ),
    logging_options,
]


class StageCommand(click.Command):
    """A command whose flags are made only when it is used, because that imports every stage."""

    def __init__(self, name: str) -> None:
        summary = COMMANDS[name].help if name in COMMANDS else "Run all the stages, in order."
        text = f"{summary}\n\n{_MORE_HELP[name]}" if name in _MORE_HELP else summary
        super().__init__(name, callback=self._run, help=text)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        self.params = self._parameters
        return super().get_params(ctx)

    @cached_property
    def _parameters(self) -> list[click.Parameter]:
        from how2.pipeline.config import STAGES, Config
        from how2.runner.stage import Stage

        stages = [stage for stage, command in STAGES.items() if self.name in ("run", command)]
        sections = {"top": Config} | {stage.name: stage.settings_type for stage in stages}
        if self.name == "fetch":
            # Under --transcribe, videos without subtitles are downloaded too.
            sections |= {stage.name: stage.settings_type for stage in STAGES if stage.name == "transcribe"}
        flags = [workdir_option, *(_ALIGN_FLAGS if self.name == "align" else [])]
        flags += [_flag(name, *each) for name, section in sections.items() for each in options_of(section)]
        parts = [stage.name for stage in stages if issubclass(stage, Stage)]
        if self.name != "run" and len(parts) > 1:
            choice = click.Choice(parts, case_sensitive=False)
            flags.append(
                click.option("--only", multiple=True, type=choice, help="Only this kind, this once.")
            )
        if "assemble" in sections:
            flags.append(click.option("--resplit", is_flag=True, help="Draw the splits anew, this once."))
        command = click.Command(None)
        for flag in flags + (_FETCH_FLAGS if "fetch" in sections else []) + _RUNNER_FLAGS:
            flag(command)
        return command.params

    def _run(self, workdir: Workdir, **values: Any) -> None:
        from how2.pipeline.config import Arguments
        from how2.pipeline.run import run
        from how2.runner.stage import Options, cores
        from how2.stages.fetch import SAMPLE

        expect_many_records()
        # A scheduler's notice of pre-emption gets the same orderly stop as Ctrl-C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        context = click.get_current_context()
        if values.get("sample"):
            values["fetch__sources"] += (SAMPLE,)
        arguments = Arguments(values["config"], _as_settings(values), values["forget"])
        options = Options(
            jobs=values["jobs"] or cores(),
            scheduler=values["scheduler"],
            force=values["force"],
            retry_failed=values["retry_failed"],
            renew=values["renew"],
            resplit=values.get("resplit", False),
            verbose="verbose" in context.meta,
            debug="debug" in context.meta,
            allow_private_urls=values.get("allow_private_urls", False),
            ytdlp_flags=_ytdlp_flags(values),
        )
        if values.get("out"):
            from how2.tools.align.command import align_to_textgrids

            # HOW2_WORKDIR names the corpus that the user works on, to which SOURCE must not be added unasked.
            is_named = context.get_parameter_source("workdir") is ParameterSource.COMMANDLINE
            if not (is_named or values["fetch__sources"]):
                raise click.UsageError("--out needs a SOURCE to align, or a work folder with -w.")
            out = values["out"].expanduser().resolve()
            align_to_textgrids(out, workdir if is_named else None, arguments, options)
            click.echo(out)
        elif self.name == "align" and values["fetch__sources"]:
            raise click.UsageError("A SOURCE needs --out DIR, the folder for its TextGrids.")
        else:
            run(workdir, str(self.name), arguments, options, values.get("only", ()))


def _flag(section: str, setting: inspect.Field, option: Option) -> Any:
    """Return the click decorator for a setting. Its parameter is called `<section>__<setting>`."""
    name, kind = f"{section}__{setting.name}", _click_type(setting.type)
    if not option.flag.startswith("-"):
        return click.argument(name, nargs=-1, type=kind, metavar=f"[{option.flag}]...")
    shown = isinstance(setting.default, str | int | float) and not isinstance(setting.default, bool)
    return click.option(
        option.flag,
        name,
        type=kind,
        # None leaves the remembered value as it is.
        default=None,
        multiple=isinstance(setting.type, inspect.ListType),
        metavar=option.metavar or _METAVARS.get(path_kind(setting.type) or type(kind)),
        help=f"{option.help}  [default: {setting.default}]" if shown else option.help,
    )


_METAVARS: dict[Any, str] = {"model": "NAME|DIR", click.IntRange: "N", click.FloatRange: "N"}


def _click_type(kind: inspect.Type) -> Any:
    match path_kind(kind), item_type(kind):
        case _, inspect.LiteralType(values=words) if (number := _number_beside(kind)) is not None:
            return lambda text: text.lower() if text.lower() in words else number(text)
        case "file" | "large file" | "path" as what, _:
            return click.Path(exists=True, dir_okay=what == "path", resolve_path=True)
        case "model", _:
            return lambda name: str(Path(name).resolve()) if name and Path(name).exists() else name
        case "word or file", _:
            return lambda name: str(Path(name).resolve()) if Path(name).is_file() else name.lower()
        case "source", _:
            return _source
        case _, inspect.LiteralType(values=values):
            return click.Choice(values, case_sensitive=False)
        case _, inspect.IntType(ge=least, gt=above, le=most):
            return click.IntRange(least if above is None else above + 1, most)
        case _, inspect.FloatType(ge=least, gt=above, le=most):
            return click.FloatRange(least if above is None else above, most, min_open=above is not None)
        case _, inspect.StrType(pattern=str()):
            return str.lower
    return None


def _number_beside(kind: inspect.Type) -> Any:
    """Return the click type of the number that a setting takes in place of a word, if it takes one."""
    last = kind.types[-1] if isinstance(kind, inspect.UnionType) else None
    return _click_type(last) if isinstance(last, inspect.IntType) else None


def _source(value: str) -> str:
    """Return a source as a URL or an absolute path."""
    from how2.processing.sources.lists import as_url

    path = Path(value).expanduser()
    if value and os.path.lexists(path):
        # A link is not resolved: its own name is the video's id, and its subtitles lie beside it.
        return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
    if url := as_url(value):
        return url
    raise How2Error(f"{value} is not a file, a folder or a URL.")


def _as_settings(values: dict[str, Any]) -> Values:
    settings: Values = {}
    for name, value in values.items():
        section, separator, key = name.partition("__")
        if separator and value is not None and value != ():
            place = settings if section == "top" else settings.setdefault(section, {})
            place[key] = list(value) if isinstance(value, tuple) else value
    return settings


def _ytdlp_flags(values: dict[str, Any]) -> tuple[str, ...]:
    try:
        passed = [word for text in values.get("yt_dlp", ()) for word in shlex.split(text)]
    except ValueError as error:
        raise click.BadParameter(f"{error}.", param_hint="--yt-dlp") from error
    named = [f"--{name}={values[name]}" for name in ("cookies", "proxy") if values.get(name) is not None]
    return (*passed, *named)
