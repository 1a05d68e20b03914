"""Read a work folder once, and write its report."""

import os
import secrets
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from how2.common.console import counted, duration, progress
from how2.common.errors import How2Error
from how2.common.files import digest, write_bytes, write_lines
from how2.common.reasons import describe
from how2.pipeline import config
from how2.stages import COMMANDS
from how2.tools.export_log import REPORT, logged
from how2.tools.report.freshness import is_same_size, size_on_disk, why_outdated
from how2.tools.report.funnel import Funnel
from how2.tools.report.listing import Listing
from how2.tools.report.outcomes import WAITING, video_outcomes, without_folders
from how2.tools.report.pieces import Pieces
from how2.tools.report.statistics import Statistics
from how2.tools.report.thresholds import Thresholds
from how2.tools.topics.records import Topic
from how2.tools.topics.store import TopicStore
from how2.workdir.folder import Workdir

# By this, a later report knows the page as one that it may replace.
_GENERATOR = '<meta name="generator" content="how2 report">'
# Up to this many videos, topics take so little time that the report need not wait for `how2 topics`.
_MAX_VIDEOS_FOR_TOPICS = 1_000
_ORIGINS = {
    "subtitles": "Subtitles",
    "transcript": "A transcript",
    "machine": "Speech recognition",
    "copy": "A copy of the corpus",
    "2000h copy": "A copy of the 2000h set",
    "changed subtitles": "Subtitles that have changed",
    "lost": "Nowhere: the text is lost",
}


def write_report(workdir: Workdir, page: Path) -> None:
    """Write `page`, and its data to a folder beside it."""
    _refuse_foreign(page)
    with logged(workdir, page, REPORT):
        _write(workdir, page)


def is_report(page: Path) -> bool:
    """Return whether a file is a page that `write_report` wrote."""
    return (
        page.suffix.lower() in (".html", ".htm")
        and page.is_file()
        and _GENERATOR.encode() in page.read_bytes()
    )


def delete_report(page: Path) -> None:
    """Delete a report's page and its data, unless the page is someone else's."""
    if is_report(page):
        if (pieces := _pieces(page)).folder.is_dir():
            pieces.remove_others()
        page.unlink()


def _pieces(page: Path) -> Pieces:
    return Pieces(page.with_name(f"{page.stem}-data"))


def _write(workdir: Workdir, page: Path) -> None:
    settings = config.load(workdir)
    catalog = config.open_catalog(workdir)
    topics = _named_topics(workdir)
    topic_of = {video: n for n, (topic, _) in enumerate(topics) for video in topic.videos}
    pieces = _pieces(page)
    statistics, funnel = Statistics(settings.language, catalog.columns.values()), Funnel()
    condition = settings.assemble.condition
    thresholds, url_of = Thresholds(settings.align, condition, catalog.columns), partial(_url, page.parent)
    listing = Listing(catalog, pieces, topic_of, thresholds, url_of)
    topic_sizes = Counter(dict.fromkeys(range(len(topics)), 0))
    videos = len(workdir.videos.blocks() | workdir.failures.blocks())
    for outcome in progress(video_outcomes(catalog), label="report", unit="video", total=videos):
        for part in (statistics, funnel, listing):
            part.add(outcome)
        if outcome.counted and outcome.entry.video.id in topic_of:
            topic_sizes[topic_of[outcome.entry.video.id]] += 1
    is_assembled, on_disk, corpus = workdir.members.exists(), size_on_disk(workdir), _corpus_id(workdir)
    html = _render(
        generator=_GENERATOR,
        title=workdir.root.name,
        statistics=statistics,
        thresholds=thresholds.by_column(),
        topics=topics,
        topic_sizes=[(number, size) for number, size in topic_sizes.most_common() if size],
        funnel=funnel,
        commands=COMMANDS,
        outcomes=listing.outcomes,
        origins=listing.origins,
        on_disk=on_disk,
        leaks=_leaks(workdir),
        differs=is_assembled and not is_same_size(on_disk, statistics.total),
        problem=is_assembled and without_folders(why_outdated(workdir) or ""),
        unfinished=WAITING in funnel.losses,
        setup={
            "corpus": corpus,
            "firstPath": corpus.partition("-")[0],
            "condition": condition,
            "keep": settings.assemble.keep,
            "columns": [
                {"name": each.name, "type": each.type.__name__, "unit": each.unit, "meaning": each.meaning}
                for each in catalog.columns.values()
            ],
            "origins": {origin: _ORIGINS.get(origin, origin) for origin in listing.origins},
            "language": settings.language,
            "workdir": f"{url_of(workdir.root)}/",
            "workdirName": workdir.root.name,
            "pieces": f"{url_of(pieces.folder)}/",
            "index": listing.finish(),
            "topics": [name or ", ".join(topic.words[:3]) for topic, name in topics],
        },
    )
    write_bytes(page, html.encode(errors="replace"))
    pieces.remove_others()


def _leaks(workdir: Workdir) -> dict[str, dict[str, list[str]]]:
    """Return each speaker, channel, group or text that is in several splits, with its videos by split."""
    leaks: dict[str, dict[str, list[str]]] = {}
    for member in workdir.members:
        for label in member.leaks:
            videos = leaks.setdefault(without_folders(label), {})
            videos.setdefault(str(member.split), []).append(member.video_id)
    return dict(sorted(leaks.items()))


def _corpus_id(workdir: Workdir) -> str:
    """Return the name under which browsers keep this corpus's marks, wherever its folder is moved.

    It starts with a hash of the folder's first path, which is the whole name while the folder is read-only.
    """
    path, first_path = workdir.state / "corpus-id", digest(os.fsencode(workdir.root))
    with suppress(OSError, UnicodeDecodeError):
        if saved := path.read_text("utf-8").strip():
            return saved
    made = f"{first_path}-{secrets.token_hex(8)}"
    try:
        write_lines(path, [made])
    except OSError:
        return first_path
    return made


def _named_topics(workdir: Workdir) -> list[tuple[Topic, str]]:
    store = TopicStore(workdir)
    if not (model := store.saved()) and len(workdir.sentences.blocks()) <= _MAX_VIDEOS_FOR_TOPICS:
        model = store.find()
    return list(zip(model.topics, store.naming(model.topics).names, strict=True)) if model else []


def _refuse_foreign(page: Path) -> None:
    if page.parent.exists() and not page.parent.is_dir():
        raise How2Error(f"{page.parent} is a file. Give --out a folder, or a name that ends in .html.")
    if page.exists() and not is_report(page):
        raise How2Error(f"{page} is not a how2 report, so it is left as it is. Choose another --out.")


def _url(here: Path, path: Path) -> str:
    """Return a path's URL, relative where it can be, so that it moves with the corpus."""
    if here.drive != path.drive:
        return path.as_uri()
    return quote(os.fsencode(os.path.relpath(path, here).replace(os.sep, "/")))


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
        "duration": lambda seconds: duration(seconds) if seconds >= 60 else f"{seconds:.1f} s",
        "label": lambda reason: describe(reason).explanation,
        "remedy": lambda reason: describe(reason).remedy,
        "number": lambda value, digits=0: "–" if value is None else f"{value:,.{digits}f}",
        "percent_of": lambda part, whole: f"{100 * part / whole if whole else 0:.2f}%",
    }
    return environment.get_template("index.html").render(values)
