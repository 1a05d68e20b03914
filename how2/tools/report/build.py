"""Read a work folder once, and write its report."""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from how2.common.console import counted, progress
from how2.common.errors import How2Error
from how2.common.files import digest, write_bytes, write_lines
from how2.common.reasons import describe
from how2.pipeline import config
from how2.processing.decisions.store import Decisions
from how2.stages import COMMANDS
from how2.tools.report import charts
from how2.tools.report.freshness import dataset_on_disk
from how2.tools.report.funnel import Funnel
from how2.tools.report.listing import Listing, Pieces
from how2.tools.report.outcomes import WAITING, video_outcomes
from how2.tools.report.statistics import Statistics
from how2.tools.topics.records import Topic
from how2.tools.topics.store import TopicStore
from how2.workdir.folder import Workdir

# By this, a later report knows the page as one that it may replace.
_GENERATOR = '<meta name="generator" content="how2 report">'
# Up to this many videos, topics take so little time that the report need not wait for `how2 topics`.
_FEW_VIDEOS = 1_000
_ORIGINS = {
    "subtitles": "Subtitles",
    "transcript": "A transcript",
    "machine": "Speech recognition",
    "copy": "A copy of the corpus",
    "2000h copy": "A copy of the 2000h set",
    "changed subtitles": "Subtitles that have changed",
    "lost": "Nowhere: the text is lost",
}


@dataclass
class TopicBar:
    """One topic in the page's chart, with its number of videos."""

    number: int
    name: str
    words: list[str]
    videos: int


def write_report(workdir: Workdir, page: Path) -> None:
    """Write `page`, and its data to a folder beside it."""
    _refuse_foreign(page)
    settings = config.load(workdir)
    topics = _named_topics(workdir)
    topic_of = {video: n for n, (topic, _) in enumerate(topics) for video in topic.videos}
    pieces = Pieces(page.with_name(f"{page.stem}-data"))
    statistics, funnel = Statistics(settings.language), Funnel()
    listing = Listing(workdir, pieces, topic_of, _exclusions(workdir, settings.assemble.exclude))
    bars = [TopicBar(n, name, topic.words, 0) for n, (topic, name) in enumerate(topics)]
    videos = len(workdir.videos.blocks() | workdir.failures.blocks())
    for outcome in progress(video_outcomes(workdir), label="report", unit="video", total=videos):
        for part in (statistics, funnel, listing):
            part.add(outcome)
        if outcome.counted and outcome.entry.video.id in topic_of:
            bars[topic_of[outcome.entry.video.id]].videos += 1
    on_disk, corpus = dataset_on_disk(workdir), _corpus_id(workdir)
    html = _render(
        generator=_GENERATOR,
        title=workdir.root.name,
        statistics=statistics,
        durations=charts.duration_histogram(statistics.durations),
        scores=charts.score_histogram(statistics.kept_scores, statistics.lost_scores),
        topics=sorted((bar for bar in bars if bar.videos), key=lambda bar: -bar.videos),
        funnel=funnel,
        commands=COMMANDS,
        outcomes=listing.outcomes,
        origins=listing.origins,
        on_disk=on_disk,
        leaks=_leaks(workdir),
        differs=on_disk is not None and not on_disk.matches(statistics.total),
        unfinished=any(WAITING in step.losses for step in funnel.steps()),
        setup={
            "corpus": corpus,
            "firstPath": corpus.partition("-")[0],
            "threshold": settings.align.min_score,
            "machineThreshold": settings.align.min_machine_score,
            "origins": {origin: _ORIGINS.get(origin, origin) for origin in listing.origins},
            "language": settings.language,
            "workdir": _link(page.parent, workdir.root),
            "pieces": _link(page.parent, pieces.folder),
            "index": listing.finish(),
            "topics": [bar.name or ", ".join(bar.words[:3]) for bar in bars],
        },
    )
    write_bytes(page, html.encode(errors="replace"))
    pieces.remove_others()


def _leaks(workdir: Workdir) -> dict[str, dict[str, list[str]]]:
    """Return each speaker, channel, group or text that is in several splits, with its videos by split."""
    leaks: dict[str, dict[str, list[str]]] = {}
    for member in workdir.members:
        for label in member.leaks:
            leaks.setdefault(label, {}).setdefault(str(member.split), []).append(member.video_id)
    return dict(sorted(leaks.items()))


def _corpus_id(workdir: Workdir) -> str:
    """Return the name under which browsers keep this corpus's marks, wherever its folder is moved.

    It starts with a hash of the folder's first path, which was the whole name in earlier versions.
    """
    path, first_path = workdir.state / "corpus-id", digest(os.fsencode(workdir.root))
    with suppress(OSError, UnicodeDecodeError):
        if saved := path.read_text("utf-8").strip():
            return saved
    made = f"{first_path}-{secrets.token_hex(8)}"
    try:
        write_lines(path, [made])
    except OSError:
        # A read-only corpus has only its path to go by.
        return first_path
    return made


def _exclusions(workdir: Workdir, paths: list[str]) -> Decisions | None:
    """Return the entries of the exclusion lists, or None if one cannot be read, which `assemble` reports."""
    try:
        return Decisions(workdir, "exclusions", paths)
    except How2Error:
        return None


def _named_topics(workdir: Workdir) -> list[tuple[Topic, str]]:
    store = TopicStore(workdir)
    model = store.saved() or (store.find() if len(workdir.sentences.blocks()) <= _FEW_VIDEOS else None)
    return list(zip(model.topics, store.naming(model.topics).names, strict=True)) if model else []


def _refuse_foreign(page: Path) -> None:
    if page.parent.exists() and not page.parent.is_dir():
        raise How2Error(f"{page.parent} is a file. Give --out a folder, or a name that ends in .html.")
    if page.exists() and not (page.is_file() and _GENERATOR.encode() in page.read_bytes()):
        raise How2Error(f"{page} is not a how2 report, so it is left as it is. Choose another --out.")


def _link(here: Path, folder: Path) -> str:
    """Return a folder's URL, relative where it can be, so that it moves with the corpus."""
    if here.drive != folder.drive:
        return f"{folder.as_uri()}/"
    return quote(os.fsencode(os.path.relpath(folder, here).replace(os.sep, "/"))) + "/"


def _duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.1f} s"


def _render(**values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("how2.tools.report", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "duration": _duration,
        "label": lambda reason: describe(reason).explanation,
        "remedy": lambda reason: describe(reason).remedy,
        "number": lambda value, digits=0: "–" if value is None else f"{value:,.{digits}f}",
        "percent_of": lambda part, whole: f"{100 * part / whole if whole else 0:.2f}%",
    }
    return environment.get_template("index.html").render(values)
