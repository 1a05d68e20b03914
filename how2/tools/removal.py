"""Delete all that a work folder holds of some videos, and make its dataset, exports and report without them.

The videos are first recorded as removed, so no run brings them back. Each later step can be repeated after a
kill. A user's own files are never changed.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from how2.common.console import counted, disk_size, first_few, say
from how2.common.errors import How2Error
from how2.common.files import remove_path
from how2.common.tables import read_rows, unguarded, write_table
from how2.pipeline import config
from how2.pipeline.table import DOWNLOADS
from how2.processing.decisions.store import Decisions
from how2.processing.sources.folders import EXPORT_MARKER
from how2.processing.sources.ids import read_register, write_register
from how2.processing.sources.names import split_name
from how2.processing.speakers.linking import SpeakerRegister
from how2.records import Removed
from how2.runner.corpus import delete_outputs, run_on_corpus
from how2.runner.fingerprints import folder_size
from how2.runner.held import Held
from how2.runner.results import Results
from how2.runner.stage import CorpusStage, Stage
from how2.tools.export import FORMATS
from how2.tools.export.destination import STAGING, delete_export, export_options, exported_videos
from how2.tools.export.exporter import export_corpus
from how2.tools.export.format import ExportRequest
from how2.tools.export_log import REPORT, LoggedExport, logged_exports
from how2.tools.report.build import delete_report, is_report, write_report
from how2.tools.topics.store import TopicStore
from how2.workdir.folder import MARKER, OUTPUTS, Workdir
from how2.workdir.manifest import encode
from how2.workdir.translations import TranslationFiles, target_languages

# The folders whose files can hold many videos at once, and so cannot be deleted for one.
_SHARED_FILES = {
    "baselines": "the models that were trained on it, and their outputs",
    "copies": "any tables and archives of the unpacked copies",
    "release": "How2's published tables",
}
# The folders into which `fetch` copies files of many videos, under their own names.
_COPIED = ("sample", "copies")


class Removal:
    """The removal of some videos from a locked work folder."""

    def __init__(self, workdir: Workdir, names: Sequence[str]) -> None:
        """Find the videos that the `names` mean. Each is an id, a source file or a URL."""
        self._workdir, self._stages = workdir, config.open_stages(workdir)
        self._per_video = [stage for stage in self._stages if isinstance(stage, Stage)]
        self._decisions = list(config.decision_lists(self._stages[0].context.config))
        self._register = read_register(workdir)
        self._known = {*self._register.ids.values(), *self._register.wanted, *self._register.passed_over}
        self._known.update(workdir.removed.blocks(), workdir.videos.blocks())
        self._known.update(*(Held(stage).videos for stage in self._per_video))
        self.videos = set(self._find(names))
        found = [*_exports_within(workdir)]
        self._exports = [each for each in logged_exports(workdir, found) if self._may_hold_a_video(each)]
        self._paths = [*self._own_paths()]
        self._paths += [("unfinished exports", each / STAGING) for each in found if each.is_dir()]

    def listing(self) -> list[tuple[str, str]]:
        """Return each kind of thing that will be deleted or made again, with its size or number."""
        workdir, sizes = self._workdir, Counter[str]()
        for kind, path in self._paths:
            sizes[kind] += folder_size(path)
        for stage in self._per_video:
            sizes[stage.results] += sum(len(stage.manifest.raw(each)) for each in self.videos)
        rows = [(kind, disk_size(size)) for kind, size in sizes.items() if size]
        for kind in self._decisions:
            decisions = Decisions(workdir, kind)
            if number := sum(len(decisions.of(each)) for each in self.videos):
                rows.append((kind, f"{number:,}"))
        for files in self._translations():
            if number := files.count(self.videos):
                rows.append((f"translations into {files.language}", f"{number:,}"))
        remade = ["dataset", *(each.path for each in self._exports if not Path(each.path).is_absolute())]
        return [*rows, *((path, "made again without it") for path in remade)]

    def carry_out(self) -> None:
        """Delete the videos, make everything else again without them, and say what may still hold them."""
        twins = self._record()
        for stage in self._stages:
            if isinstance(stage, CorpusStage):
                delete_outputs(stage)
        self._delete_peoples_work()
        for _, path in self._paths:
            remove_path(path)
        self._delete_rows()
        has_dataset = self._assemble()
        for entry in self._exports:
            if Path(entry.path).is_absolute():
                say(f"Still holds it, outside the work folder: {entry.path}. Delete it, or write it again.")
            else:
                self._make_again(entry, has_dataset)
        for name, what in _SHARED_FILES.items():
            if (self._workdir.root / name).exists():
                say(f"Left as it is: {self._workdir.root / name}, with {what}.")
        if twins:
            say(f"Still in the corpus, and made from the same file under another name: {', '.join(twins)}.")

    def _find(self, names: Sequence[str]) -> Iterator[str]:
        workdir, known = self._workdir, self._known
        spellings: dict[str, set[str]] = defaultdict(set)
        # The register outlasts a video's row, which a removal that was stopped may have deleted.
        sources = [*self._register.ids.items(), *((video_id, video_id) for video_id in known)]
        sources += [(row.key, row.video_id) for row in workdir.removed if row.key]
        for video in workdir.videos:
            sources += [(each, video.id) for each in (video.source, video.media, video.subtitles) if each]
        for source, video_id in sources:
            for spelling in (source, Path(source).name):
                spellings[spelling.casefold()].add(video_id)
        for name in names:
            path = Path(name).expanduser()
            as_file = workdir.relative(path.parent.resolve() / path.name)
            found = {name} & known
            for spelling in (as_file, name, "_".join(name.split())):
                found = found or spellings[spelling.casefold()]
            if not found:
                raise How2Error(f"{workdir.root} has no video {name}. Give its id, its file or its URL.")
            if len(found) > 1:
                raise How2Error(f"{name} could be {first_few(sorted(found), 5)}. Give its id or its path.")
            yield from found

    def _may_hold_a_video(self, entry: LoggedExport) -> bool:
        listed = None if entry.format == REPORT else exported_videos(self._workdir.resolve(entry.path))
        return listed is None or not listed.isdisjoint(self.videos)

    def _own_paths(self) -> Iterator[tuple[str, Path]]:
        """Yield each file or folder that belongs to one of the videos, with its kind."""
        workdir = self._workdir
        for video_id in self.videos:
            for stage in self._per_video:
                if stage.output_folder:
                    yield stage.results, workdir.resolve(stage.path(video_id))
                yield "held results", Held(stage).folder(video_id)
                yield "logs", workdir.logs / stage.name / f"{video_id}.log"
            yield DOWNLOADS, workdir.downloads / video_id
            yield "media and subtitles", workdir.merged.path.parent / video_id
        yield from (("media and subtitles", path) for path in self._copied_files())

    def _copied_files(self) -> Iterator[Path]:
        """Yield the videos' files in the sample or in an unpacked archive, and those named after them."""
        workdir = self._workdir
        paths = [path for name in _COPIED for path in (workdir.root / name).rglob("*") if path.is_file()]
        owners: dict[Path, set[str]] = defaultdict(set)
        for video in workdir.videos if paths else ():
            for name in filter(None, [video.media, video.subtitles, *video.translations.values()]):
                path = workdir.resolve(name)
                owners[path].add(video.id)
                owners[path.parent / split_name(path.name)[0]].add(video.id)
        for path in paths:
            # The longest name counts, as `talk.2.en.vtt` is of the video `talk.2` and not of `talk`.
            parts = path.name.split(".")
            stems = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
            found = (owners.get(path.parent / stem) or {stem} & self._known for stem in stems)
            if (videos := next(filter(None, found), None)) and videos <= self.videos:
                yield path

    def _translations(self) -> list[TranslationFiles]:
        return [TranslationFiles(self._workdir, language) for language in target_languages(self._workdir)]

    def _record(self) -> list[str]:
        """Record the videos as removed, and return the others whose file has the same content."""
        workdir, register = self._workdir, self._register
        contents = {register.ids[key]: each for key, each in register.contents.items() if key in register.ids}
        keys, files = {name: key for key, name in register.ids.items()}, self._stages[0].context.files
        for video in filter(None, map(workdir.videos.first, self.videos - contents.keys())):
            contents |= {video.id: found} if (found := files(video.media)) else {}
        new = self.videos - workdir.removed.blocks().keys()
        rows = [*workdir.removed, *(Removed(name, keys.get(name), contents.get(name)) for name in new)]
        workdir.removed.write([encode(sorted(rows, key=lambda row: row.video_id))])
        register.wanted = [each for each in register.wanted if each not in self.videos]
        register.passed_over |= {
            video.id: video.split for video in workdir.videos if video.id in self.videos and video.split
        }
        write_register(workdir, register)
        gone = {row.content for row in rows if row.video_id in self.videos} - {None}
        return [name for name in register.wanted if contents.get(name) in gone]

    def _delete_peoples_work(self) -> None:
        workdir = self._workdir
        for kind in self._decisions:
            Decisions(workdir, kind).delete(self.videos)
        workdir.delete_copies_of_removed()
        for files in self._translations():
            tasks = {task.id for task in files.tasks().values() if task.video_id in self.videos}
            # People fill these in where they lie, so the other rows stay.
            for path in workdir.root.glob("exports/tasks/*.csv") if tasks else ():
                rows = [list(map(unguarded, row)) for row in read_rows(path)]
                if len(others := [row for row in rows if tasks.isdisjoint(row)]) < len(rows):
                    write_table(path, others[0], others[1:])
            files.delete(self.videos)

    def _delete_rows(self) -> None:
        workdir = self._workdir
        # The first stage's rows name the video's files, so they go last.
        for stage in reversed(self._per_video):
            Results(stage).delete(self.videos)
        for manifest in [*(stage.manifest for stage in self._stages), workdir.failures, workdir.merged]:
            manifest.delete(self.videos)
        TopicStore(workdir).delete(self.videos)
        SpeakerRegister.delete(workdir.speaker_ids, self.videos)
        # The hashes of the other videos' files would take hours to make again, and say nothing of a video.
        caches = [path for path in workdir.cache.glob("*") if path.name != "hashes.index"]
        others = [workdir.root / "account", workdir.state / "scratch", workdir.logs / "how2.log"]
        # A command that was killed leaves what it was writing.
        folders = [workdir.root, workdir.state, workdir.decisions, workdir.videos.path.parent]
        for path in [*caches, *others, *(each for folder in folders for each in folder.glob(".*.partial"))]:
            remove_path(path)

    def _assemble(self) -> bool:
        """Run the stages that take all videos at once, and return whether there is a dataset now."""
        try:
            for stage in config.open_stages(self._workdir):
                if isinstance(stage, CorpusStage) and stage.manifest.exists():
                    stage.context.refresh()
                    stage.prepare()
                    run_on_corpus(stage)
        except How2Error as error:
            self._workdir.members.path.unlink(missing_ok=True)
            say(f"The dataset is deleted, and cannot be made again yet. {error}")
        return self._workdir.has_dataset()

    def _make_again(self, entry: LoggedExport, has_dataset: bool) -> None:
        workdir, path = self._workdir, self._workdir.resolve(entry.path)
        try:
            if entry.format == REPORT:
                delete_report(path)
                if workdir.sentences.blocks():
                    write_report(workdir, path)
            elif entry.format not in FORMATS:
                say(f"The list of files in {path} is damaged, so that stays and may still hold it.")
            else:
                if edited := delete_export(path):
                    say(f"You edited {first_few(edited, 5)} in {path}. That stays, and may still hold it.")
                if has_dataset:
                    export_corpus(entry.format, ExportRequest(workdir, path, **export_options(path)), edited)
        except How2Error as error:
            say(f"{path} is deleted, and cannot be made again yet. {error}")


def _exports_within(workdir: Workdir) -> Iterator[Path]:
    """Yield each export's folder and each report's page, wherever it lies in the work folder."""
    for folder, inner, files in os.walk(workdir.root):
        here = Path(folder)
        if here == workdir.root:
            inner[:] = set(inner) - {*OUTPUTS, "stages", "state"}
        elif MARKER in files:
            # It is another corpus.
            inner.clear()
            continue
        if EXPORT_MARKER in files or STAGING in inner:
            yield here
            inner[:] = set(inner) - {STAGING}
        yield from (here / name for name in files if is_report(here / name))


def allow_back(workdir: Workdir, names: Sequence[str]) -> None:
    """Let the next run take in videos that were removed."""
    removed = {name.casefold(): name for name in workdir.removed.blocks()}
    if unknown := [name for name in names if name.casefold() not in removed]:
        were = first_few(sorted(removed.values()), 10) or "none"
        raise How2Error(f"{unknown[0]} is not the id of a removed video. Those are: {were}.")
    workdir.removed.delete({removed[name.casefold()] for name in names})
    say(f"The next run takes {counted(len(names), 'video')} in again, if a source still has the files.")
