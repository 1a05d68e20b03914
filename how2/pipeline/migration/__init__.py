"""The migration of a work folder from format 1, which differs from today's in `state/` and in How2's entries.

Each result that was up to date under the old fingerprints gets today's, so nothing is computed again. The
new records are written to a folder of their own. A command that only reads the work folder uses them from
there. One that has locked it copies them into place, which can be repeated after a kill.
"""

import shutil
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import msgspec
from msgspec.structs import replace

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import remove_folder, write_bytes
from how2.pipeline.migration.format_1 import Fingerprints, SampledHashes
from how2.processing.sources.ids import read_register, write_register
from how2.processing.sources.recipe import converted_entry
from how2.records import Video
from how2.runner.corpus import Stamp, changed_outputs, corpus_fingerprint, read_stamp, stamp_path
from how2.runner.fingerprints import hash_folder
from how2.runner.held import Held
from how2.runner.ledger import Entry, Ledger
from how2.runner.plan import (
    costly_fingerprint,
    settings_fingerprint,
    thresholds_fingerprint,
    video_fingerprint,
)
from how2.runner.stage import BaseStage, CorpusStage, SourceStage, Stage
from how2.workdir.folder import FORMAT, Workdir
from how2.workdir.manifest import Manifest

# Gives a work folder's stages under its remembered settings.
OpenStages = Callable[[Workdir], Sequence[BaseStage[Any]]]

_OBSOLETE = ("*.held.*", "large-files.index", "cache/*")
# A result whose inputs cannot be read is not known to be up to date.
_UNREADABLE = (How2Error, OSError, KeyError, msgspec.DecodeError)


def upgrade(workdir: Workdir, open_stages: OpenStages, config: Any) -> None:
    """Migrate a locked work folder. Give one that is only read a converted copy of its records."""
    converted = workdir.state / "converted"
    if not workdir.is_locked:
        if workdir.format < FORMAT and workdir.ledgers == workdir.state:
            workdir.ledgers = Path(mkdtemp(prefix="how2-"))
            weakref.finalize(workdir, shutil.rmtree, workdir.ledgers, ignore_errors=True)
            _Conversion(workdir, workdir.ledgers, open_stages).run()
        elif workdir.format == FORMAT and converted.exists():
            workdir.ledgers = converted
        return
    workdir.ledgers = workdir.state
    if workdir.format < FORMAT:
        say(f"Migrating {workdir.root} to format {FORMAT}. Nothing is computed again.")
        remove_folder(converted)
        converted.mkdir()
        unread = _Conversion(workdir, converted, open_stages).run()
        for source in (each for each in config.fetch.sources if not workdir.resolve(each).exists()):
            if any(Path(path).is_relative_to(source) for path in unread):
                raise How2Error(
                    f"The source {source} is gone, and its files have to be read once for their results "
                    f"to be kept. Bring it back, or drop it with `how2 run --forget {source}`."
                )
        workdir.mark_format()
    if converted.exists():
        for path in [path for pattern in _OBSOLETE for path in workdir.state.glob(pattern)]:
            path.unlink()
        shutil.copytree(converted, workdir.state, dirs_exist_ok=True)
        # Half of it must not be taken for the whole.
        remove_folder(workdir.state / "scratch")
        remove_folder(converted.rename(workdir.state / "scratch"))


class _Conversion:
    """Writes today's ledgers, held results and stamps for a work folder into `target`."""

    def __init__(self, workdir: Workdir, target: Path, open_stages: OpenStages) -> None:
        self._is_locked, self._target, self._open_stages = workdir.is_locked, target, open_stages
        self._old = Workdir(workdir.root)
        self._files = SampledHashes(self._view(), may_read_all=workdir.is_locked)

    def run(self) -> set[str]:
        """Convert everything, and return the large files that are away and have never been read in full."""
        stages, old = self._open(self._view())
        if self._is_locked:
            for stage in stages:
                stage.manifest.mend()
            with suppress(*_UNREADABLE):
                self._convert_entries(stages[0].context.videos)
            self._convert_hashes(stages[0])
        elif stages[0].context.config.transcribe.enabled:
            # Of what a reader does, only counting the videos that lack text needs the entries' sentences.
            with suppress(*_UNREADABLE):
                self._convert_entries([video for video in stages[0].context.videos if video.media])
        for stage in stages:
            if isinstance(stage, Stage):
                self._convert_ledger(stage, old)
            elif isinstance(stage, CorpusStage) and not stage.is_unused:
                self._convert_stamp(stage, old)
        if any(self._old.state.glob("*.held.ledger")):
            self._convert_held()
        self._files.save()
        return self._files.unread

    def _view(self) -> Workdir:
        view = Workdir(self._old.root)
        view.ledgers = self._target
        return view

    def _open(self, view: Workdir) -> tuple[Sequence[BaseStage[Any]], Fingerprints]:
        stages = self._open_stages(view)
        stages[0].context.files = self._files
        return stages, Fingerprints(stages[0].context, self._files)

    def _convert_entries(self, videos: list[Video]) -> None:
        # It loads PyAV and requests, which most commands do not need.
        from how2.pipeline.migration.recipes import upgrade_entry

        view = self._view()
        for video in videos:
            with suppress(*_UNREADABLE):
                other = None if self._is_locked else converted_entry(view, str(video.recipe))
                if video.recipe and (was := upgrade_entry(self._old, video, other)) and self._is_locked:
                    self._files.rewritten[video.recipe] = was

    def _convert_hashes(self, fetch: Any) -> None:
        """Put whole files' hashes where sampled ones were stored, and find the sources without a network."""
        workdir, files = self._old, self._files
        with suppress(*_UNREADABLE):
            register = read_register(workdir)
            for key, video_id in register.ids.items():
                video = workdir.videos.first(video_id)
                found = register.contents.get(key) or (video and files(video.media or video.subtitles))
                register.contents |= {key: files.whole.get(found, found)} if found else {}
            if register.ids:
                write_register(workdir, register)
        for path in fetch.settings.copies:
            files(path)
        for marker in [*workdir.root.glob("copies/*/.begun"), *workdir.root.glob("copies/*/.finished")]:
            write_bytes(marker, files.whole.get(old := marker.read_text("ascii"), old).encode())
        if fetch.enabled:
            offline = type(fetch)(fetch.context, fetch.command, replace(fetch.settings, offline=True))
            with suppress(*_UNREADABLE):
                offline.prepare()
            fetch.sources = offline.sources

    def _convert_ledger(self, stage: Stage[Any], old: Fingerprints) -> None:
        ledger, new = Ledger(self._old, stage.name, stage.manifest), stage.ledger()
        entries = self._converted(stage, ledger.entries, old)
        if (self._old.state / f"{stage.name}.ledger").exists():
            write_bytes(self._target / f"{stage.name}.ledger", msgspec.json.encode(entries))
        if ledger.exists() and not ledger.is_committed():
            new.begin()
            for video_id in sorted(entries.keys() - ledger.lost()):
                new.record(video_id, entries[video_id], ledger.rows(video_id))

    def _convert_held(self) -> None:
        """Convert the held results, whose inputs are partly in the manifests and partly held themselves."""
        view, joined = self._view(), self._target / "joined"
        stages, old = self._open(view)
        ledgers: dict[Stage[Any], tuple[Ledger, Manifest[Any]]] = {}
        for stage in (each for each in stages if isinstance(each, Stage)):
            in_use = self._old.manifest(stage.writes)
            held = Workdir(view.root).manifest(stage.writes)
            held.path = self._old.state / f"{stage.name}.held.jsonl"
            ledgers[stage] = Ledger(self._old, f"{stage.name}.held", held), in_use
            stage.manifest.path = joined / f"with-held-{stage.name}.jsonl"
            with suppress(*_UNREADABLE):
                away = ledgers[stage][0].entries.keys() - in_use.blocks().keys()
                stage.manifest.write([*map(in_use.raw, in_use.blocks()), *map(ledgers[stage][0].rows, away)])
        for stage, (ledger, in_use) in ledgers.items():
            results = Held(stage)
            with suppress(*_UNREADABLE):
                for video_id, entry in self._converted(stage, ledger.entries, old).items():
                    if video_id not in in_use.blocks():
                        results.add(video_id, entry, ledger.rows(video_id))
        remove_folder(joined)

    def _converted(self, stage: Stage[Any], entries: dict[str, Entry], old: Fingerprints) -> dict[str, Entry]:
        """Return the entries with their versions, and with today's fingerprints if they were up to date."""
        settings, videos = settings_fingerprint(stage), {}
        thresholds = dict.fromkeys(old.of_thresholds(stage), thresholds_fingerprint(stage))
        with suppress(*_UNREADABLE):
            videos = {video.id: video for video in stage.context.videos}
        found = {}
        for video_id, entry in entries.items():
            new = found[video_id] = replace(entry, threshold=thresholds.get(entry.threshold, entry.threshold))
            with suppress(*_UNREADABLE):
                new.version = old.version(stage, video_id)
                video = Video(id=video_id) if isinstance(stage, SourceStage) else videos[video_id]
                if (
                    isinstance(stage, SourceStage)
                    and videos.get(video_id, video).recipe in self._files.rewritten
                ):
                    new.files = hash_folder(self._old.resolve(stage.path(video_id)))
                if self._was_up_to_date(stage, video, entry, old):
                    new.fingerprint = video_fingerprint(stage, video, settings)
                    new.costly_fingerprint = costly_fingerprint(stage, video)
        return found

    def _was_up_to_date(self, stage: Any, video: Video, entry: Entry, old: Fingerprints) -> bool:
        if not (stage.name == "fetch" and stage.settings.rebuilds):
            return entry.fingerprint in old.of_video(stage, video)
        # A recipe's video has no such fingerprint today, so it counts as fetched if its files are the same.
        files, row = stage.sources[video.id].files(), stage.manifest.first(video.id)
        used = [path for path in (row.media, row.subtitles) if path] if row else []
        return all(map(self._files.is_unchanged, files)) and all(
            self._old.resolve(each).exists() for each in used
        )

    def _convert_stamp(self, stage: CorpusStage[Any], old: Fingerprints) -> None:
        before = copy(stage)
        before.workdir = self._old
        stamp, made_from = read_stamp(before), ""
        with suppress(*_UNREADABLE):
            if stamp.fingerprint == old.of_corpus(stage) and not changed_outputs(before):
                made_from = corpus_fingerprint(stage)
        if stamp.files:
            write_bytes(stamp_path(stage), msgspec.json.encode(Stamp(made_from, stamp.files)))
