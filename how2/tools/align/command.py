"""Run the stages up to `align`, and write each recording's TextGrid and a table of scores.

Without a work folder of the user's, a hidden one in the output folder serves. Between commands it is packed
into one file, so that the runner alone decides what is up to date, as in any other run.
"""

import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path, PurePosixPath

from how2.common.console import counted, first_few, listed, progress, say
from how2.common.errors import AllSetAside, How2Error
from how2.common.files import atomic_file, atomic_folder, remove_folder
from how2.common.tables import encode_table
from how2.pipeline import config
from how2.pipeline.run import run
from how2.processing.sources.ids import read_register
from how2.processing.sources.written import GuardedWriter
from how2.records import Video
from how2.runner.stage import Options
from how2.tools.align.marks import MarkedSentence, marked_sentences
from how2.tools.align.tiers import speaker_of, speaker_tiers
from how2.tools.export.textgrid import encode_textgrid
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir

_HIDDEN_WORKDIR = ".how2-align"
# The name of MFA's table, with which the first four columns are shared.
_TABLE = "alignment_analysis"
_COLUMNS = ("file", "begin", "end", "speaker", "score", "status", "unheard", "left_out", "text")
_NAMES_SHOWN = 5


def align_to_textgrids(
    out: Path, workdir: Workdir | None, arguments: config.Arguments, options: Options
) -> None:
    """Align the recordings in the sources that the `arguments` name, or else those of the `workdir`."""
    if out.exists() and not out.is_dir():
        raise How2Error(f"{out} is a file. Give --out a folder.")
    with nullcontext(workdir) if workdir else _hidden_workdir(out) as folder:
        failed = None
        try:
            run(folder, "run", arguments, options, last="align")
        except AllSetAside as error:
            failed = error
        with folder.locked():
            _OutputFolder(out, folder, arguments.flags.get("fetch", {}).get("sources", [])).write()
        if failed:
            raise failed


@contextmanager
def _hidden_workdir(out: Path) -> Iterator[Workdir]:
    """Yield a work folder with the results of earlier commands, but none of their sources or settings."""
    root, packed, is_new = out / _HIDDEN_WORKDIR, out / f"{_HIDDEN_WORKDIR}.zip", not out.exists()
    # After a kill, the folder is still there and is the newer of the two. A damaged file only costs time.
    if not root.exists():
        damaged = suppress(FileNotFoundError, zipfile.BadZipFile, zlib.error)
        with damaged, zipfile.ZipFile(packed) as archive, atomic_folder(root) as folder:
            archive.extractall(folder)
    workdir = Workdir(root)
    with workdir.locked():
        workdir.settings.unlink(missing_ok=True)
    try:
        yield workdir
    finally:
        with workdir.locked():
            if workdir.videos.exists():
                _pack(workdir, packed)
        # A folder that is half deleted must not pass for the newer.
        remove_folder(gone := root.with_name(f"{root.name}.deleted"))
        remove_folder(root.rename(gone))
        if is_new and not any(out.iterdir()):
            out.rmdir()


def _pack(workdir: Workdir, target: Path) -> None:
    """Write the work folder as a zip file, without its lock and the results that are no longer in use."""
    with (
        atomic_file(target) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for path in sorted(workdir.root.rglob("*")):
            name = PurePosixPath(workdir.relative(path))
            is_held = any(each.match("state/*.held") for each in name.parents)
            if path.is_file() and not (is_held or name.match("state/lock")):
                archive.write(path, name)


class _OutputFolder:
    """Writes the TextGrids and the table from a work folder's manifests."""

    def __init__(self, out: Path, workdir: Workdir, named: list[str]) -> None:
        """`named` has the sources on the command line, which limit the recordings if there are any."""
        settings = config.load(workdir)
        self._out, self._workdir, self._language = out, workdir, settings.language
        self._catalog, self._files = Catalog(workdir), GuardedWriter()
        remembered = {workdir.resolve(each) for each in settings.fetch.sources}
        self._sources = {workdir.resolve(each) for each in named} or remembered
        self._other_sources = remembered - self._sources
        folders = [each if each.is_dir() else each.parent for each in self._sources if each.exists()]
        self._root = None
        # There is none if all sources are URLs, or are on several drives.
        with suppress(ValueError):
            self._root = Path(os.path.commonpath(folders))
        self._rows: list[dict[str, str]] = []
        self._taken: set[str] = set()
        self._written, self._kept, self._lacking = 0, list[str](), Counter[str]()

    def write(self) -> None:
        """Write all the files, and say what there is to check."""
        workdir, register = self._workdir, read_register(self._workdir)
        failures = {each.video_id: each.reason for each in reversed([*workdir.failures]) if each.set_aside}
        # A file that cannot be read has no row in videos.jsonl.
        files = {video_id: key for key, video_id in register.ids.items()}
        files |= {video.id: video.media for video in workdir.videos if video.media}
        for video_id in progress(register.wanted, label="TextGrids", unit="file"):
            path = workdir.resolve(files.get(video_id, video_id))
            places = {path, *path.parents}
            if places & self._sources or not places & self._other_sources:
                self._add(workdir.videos.first(video_id) or Video(id=video_id), path, failures.get(video_id))
        self._rows.sort(key=lambda row: row["file"])
        table = encode_table(_COLUMNS, ([row.get(name, "") for name in _COLUMNS] for row in self._rows))
        paths = (self._out / f"{_TABLE}{f'_{number}' * (number > 1)}.csv" for number in count(1))
        self._summarise(next(path for path in paths if self._files.write(path, table)))

    def _add(self, video: Video, path: Path, failure: str | None) -> None:
        transcript = self._workdir.resolve(video.subtitles) if video.subtitles else None
        entries = self._catalog[video.id].sentences if video.media else []
        sentences = marked_sentences(entries, transcript, failure, self._language) if video.media else []
        name = self._name(video, path)
        about = {"file": str(name), "speaker": name.parent.name}
        if not (sentences and video.duration):
            self._lacking[reason := failure or "no_audio"] += 1
            self._rows.append(about | {"status": reason})
            return
        self._rows += [about | _row(sentence) for sentence in sentences]
        target = self._out / f"{name}.TextGrid"
        if transcript and transcript.exists() and target.exists() and target.samefile(transcript):
            target = self._out / f"{name}_aligned.TextGrid"
        tiers = speaker_tiers(sentences, video.duration, self._language)
        if self._files.write(target, encode_textgrid(tiers, video.duration)):
            self._written += 1
        else:
            self._kept.append(target.relative_to(self._out).as_posix())

    def _name(self, video: Video, path: Path) -> PurePosixPath:
        """Return a recording's path within its source, with the suffix only if its stem is taken."""
        names = [video.id, f"{video.id}{path.suffix}"]
        if (
            self._root
            and self._root in path.parents
            and "://" not in (video.source or "")
            and os.path.lexists(path)
        ):
            within = path.relative_to(self._root)
            names = [within.with_suffix("").as_posix(), within.as_posix(), *names]
        if video.media:
            names = [next(each for each in names if each.casefold() not in self._taken)]
            self._taken.add(names[0].casefold())
        return PurePosixPath(names[0])

    def _summarise(self, table: Path) -> None:
        say(f"\n{self._out} has the TextGrids of {counted(self._written, 'recording')}.")
        sentences = [row for row in self._rows if "text" in row]
        if doubtful := Counter(row["status"] for row in sentences if row["status"] != "ok"):
            amount = f"{doubtful.total():,} of {counted(len(sentences), 'sentence')}"
            say(f"Marked on the tier `doubtful`: {amount} ({listed(doubtful)}).")
        if left_out := sum(len(row["left_out"].split()) for row in sentences):
            say(f"Not taken for speech, and named on that tier: {counted(left_out, 'word')}.")
        if self._lacking:
            say(f"No TextGrid for {counted(self._lacking.total(), 'file')}: {listed(self._lacking)}.")
        if self._kept:
            say(
                f"Left alone, because they were edited or how2 did not write them: "
                f"{counted(len(self._kept), 'TextGrid')} ({first_few(self._kept, _NAMES_SHOWN)}). "
                "Move them away to get new ones."
            )
        say(f"Every sentence is listed in {table}.")


def _row(sentence: MarkedSentence) -> dict[str, str]:
    """Return those of a sentence's cells in the table that it has a value for."""
    row = {
        "status": sentence.status,
        "unheard": " ".join(sentence.unheard),
        "left_out": " ".join(sentence.left_out),
        "text": sentence.text,
    }
    if span := sentence.span:
        row |= {"begin": f"{span[0]:.3f}", "end": f"{span[1]:.3f}"}
    if speaker := speaker_of(sentence):
        row["speaker"] = speaker
    if sentence.alignment and sentence.alignment.score is not None:
        row["score"] = f"{sentence.alignment.score:.3f}"
    return row
