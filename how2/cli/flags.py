"""The stages' flags. One whose name is `section__key` stands for that setting, and is remembered."""

import os
from pathlib import Path
from typing import Any

import click

_COUNT = click.IntRange(min=1)
_POSITIVE = click.FloatRange(min=0, min_open=True)
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


class _Source(click.ParamType):
    name = "source"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from how2.common.errors import How2Error
        from how2.processing.sources.lists import as_url

        path = Path(value).expanduser()
        if value and os.path.lexists(path):
            # Not resolved: a link's own name is the video's id, and its subtitles lie beside the link.
            return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
        if url := as_url(value):
            return url
        raise How2Error(f"{value} is not a file, a folder or a URL.")


class _Model(click.ParamType):
    name = "name|dir"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(Path(value).resolve()) if Path(value).is_dir() else value


def _flag(names: str, target: str, help: str, **options: Any) -> Any:
    return click.option(*names.split(), target, help=help, **{"default": None} | options)


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def as_settings(values: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, value in values.items():
        section, separator, key = name.partition("__")
        if separator and value is not None and value != ():
            place = settings if section == "top" else settings.setdefault(section, {})
            place[key] = list(value) if isinstance(value, tuple) else value
    return settings


FETCH = [
    click.argument("fetch__sources", nargs=-1, type=_Source(), metavar="[SOURCE]..."),
    click.option("--sample", is_flag=True, help="Use the bundled sample, whose voice is synthetic."),
    _flag(
        "--search", "fetch__searches", "Add the videos that YouTube finds.", multiple=True, metavar="WORDS"
    ),
    _flag("--search-results", "fetch__search_results", "Videos per search (20).", type=_COUNT, metavar="N"),
    _flag("--language", "top__language", "The language spoken (en).", type=str.lower, metavar="CODE"),
    _flag(
        "--auto-subs/--no-auto-subs", "fetch__automatic_subtitles", "Download automatic subtitles if need be."
    ),
    _flag(
        "--license", "fetch__licenses", "Keep only this licence, such as cc.", multiple=True, metavar="WORDS"
    ),
    _flag(
        "--limit", "fetch__limit", "Take the first N videos; 0 is all.", type=click.IntRange(0), metavar="N"
    ),
    _flag("--subset", "fetch__subset", "Rebuild the official How2.", type=_choice("300h", "2000h")),
    _flag(
        "--split",
        "fetch__splits",
        "Only this official split; test is dev5.",
        multiple=True,
        type=_choice("train", "val", "dev5", "test", "all"),
    ),
    _flag(
        "--from",
        "fetch__copies",
        "A folder or tar archive with some of How2.",
        multiple=True,
        type=click.Path(exists=True, resolve_path=True),
    ),
    _flag("--ids", "fetch__ids", "Only the official videos in this list.", type=_FILE),
    _flag("--offline/--online", "fetch__offline", "Use only what is on disk."),
    _flag("--pace", "fetch__pace", "Seconds between downloads.", type=click.FloatRange(0), metavar="SECONDS"),
    click.option("--cookies", type=_FILE, help="A Netscape cookie file. It is never copied or changed."),
    click.option("--proxy", metavar="URL", help="A proxy for every download."),
    click.option("--yt-dlp", multiple=True, metavar="FLAGS", help='More flags for yt-dlp, such as "-r 2M".'),
]
SEGMENT = [
    _flag("--max-words", "segment__max_words", "Split sentences with more words.", type=_COUNT, metavar="N"),
    _flag(
        "--max-seconds", "segment__max_seconds", "Split longer sentences.", type=_POSITIVE, metavar="SECONDS"
    ),
]
ALIGN = [
    _flag("--aligner", "align__aligner", "ctc needs the neural extra (gmm).", type=_choice("gmm", "ctc")),
    _flag("--model", "align__model", "The ctc aligner's wav2vec2-style model.", type=_Model()),
    _flag("--lexicon", "align__lexicon", "More pronunciations for the gmm aligner.", type=_FILE),
    _flag(
        "--min-score",
        "align__min_score",
        "Keep sentences that score this (0.5).",
        type=click.FloatRange(0, 1),
    ),
]
CUT = [_flag("--video/--no-video", "cut__video", "Write MP4 clips as well as WAV.")]
ONLY = [
    click.option(
        "--only", multiple=True, type=_choice("speech", "visual", "text"), help="Only this kind, this once."
    )
]
FEATURES = [
    _flag("--compress/--no-compress", "speech__compress", "Write Kaldi's compressed matrices."),
    _flag("--visual/--no-visual", "visual__enabled", "Make visual features."),
    _flag("--visual-model", "visual__model", "An image model (microsoft/resnet-50).", type=_Model()),
    _flag("--visual-weights", "visual__weights", "The checkpoint of the paper's ResNeXt-101.", type=_FILE),
    _flag(
        "--precision",
        "visual__precision",
        "Of the visual model (auto).",
        type=_choice("auto", "fp32", "bf16"),
    ),
]
ASSEMBLE = [
    _flag(
        "--best-hours", "assemble__best_hours", "Keep the best-aligned N hours.", type=_POSITIVE, metavar="N"
    ),
    _flag("--exclude", "assemble__exclude", "Leave out the ids in this list.", multiple=True, type=_FILE),
]
RUNNER = [
    click.option("-c", "--config", metavar="FILE", help="A YAML file of settings, or a bundled one's name."),
    click.option("-j", "--jobs", type=_COUNT, metavar="N", help="Worker processes (one per core)."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
    click.option("--retry-failed", is_flag=True, help="Try again the videos that were set aside or flagged."),
    click.option("--force", is_flag=True, help="Redo every video. Downloads are kept."),
    click.option("--forget", multiple=True, metavar="NAME", help="Drop a remembered source, copy or file."),
]
