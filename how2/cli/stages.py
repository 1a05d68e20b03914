"""The six stages, and `run` for all of them."""

import shlex
import signal
from collections.abc import Callable
from typing import Any

import click

from how2.cli import flags
from how2.cli.options import expect_many_records, workdir_option
from how2.workdir.folder import Workdir

_SOURCE = (
    "A SOURCE is a folder, a file, a URL of a video, playlist or channel, or a txt or csv list of those. "
    "The work folder remembers sources and settings, so later commands need not repeat them."
)


def _command(name: str, summary: str, *groups: list[Callable[[Any], Any]]) -> click.Command:
    def call(workdir: Workdir, **values: Any) -> None:
        _run(workdir, name, values)

    for decorator in reversed([workdir_option, *(flag for group in groups for flag in group), *flags.RUNNER]):
        call = decorator(call)
    return click.command(name, help=summary)(call)


def _run(workdir: Workdir, name: str, values: dict[str, Any]) -> None:
    from how2.pipeline.run import run
    from how2.pipeline.settings import Given
    from how2.pipeline.steps import COMMANDS
    from how2.runner.stage import Options, cores

    expect_many_records()
    # A scheduler's notice of pre-emption gets the same orderly stop as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = Given(values["config"], flags.as_settings(values), values["forget"], values.get("sample", False))
    options = Options(
        jobs=values["jobs"] or cores(),
        scheduler=values["scheduler"],
        force=values["force"],
        retry_failed=values["retry_failed"],
        ytdlp_flags=_ytdlp_flags(values),
    )
    run(workdir, COMMANDS if name == "run" else [name], given, options, values.get("only", ()))


def _ytdlp_flags(values: dict[str, Any]) -> tuple[str, ...]:
    try:
        passed = [word for text in values.get("yt_dlp", ()) for word in shlex.split(text)]
    except ValueError as error:
        raise click.BadParameter(f"{error}.", param_hint="--yt-dlp") from error
    named = [f"--{name}={values[name]}" for name in ("cookies", "proxy") if values.get(name) is not None]
    return (*passed, *named)


fetch = _command(
    "fetch",
    f"Gather videos and their subtitles.\n\n{_SOURCE}",
    flags.FETCH,
)
segment = _command("segment", "Turn subtitle cues into sentences.", flags.SEGMENT)
align = _command("align", "Find the times of every word, and score each sentence.", flags.ALIGN)
cut = _command("cut", "Write a WAV and an MP4 for each kept sentence.", flags.CUT)
extract_features = _command(
    "extract-features", "Compute speech, visual and text features.", flags.ONLY, flags.FEATURES
)
assemble = _command("assemble", "Split the videos, and write the official layout.", flags.ASSEMBLE)
run = _command(
    "run",
    f"Run all six stages, in order.\n\n{_SOURCE}",
    *(flags.FETCH, flags.SEGMENT, flags.ALIGN, flags.CUT, flags.FEATURES, flags.ASSEMBLE),
)
