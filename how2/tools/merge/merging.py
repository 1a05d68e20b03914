"""Join finished work folders into a new one, by copying their results, splits and people's work.

A fingerprint depends on a file's content and not on its place, so every result stays up to date. The new
folder lists the videos in merged/, which `fetch` takes as a source. The originals are only read.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from how2.common.console import counted, first_few, progress, say
from how2.common.errors import How2Error
from how2.common.files import copy_folder, remove_folder, remove_path
from how2.common.trust import is_trusted, trust
from how2.pipeline import config
from how2.pipeline.run import run
from how2.processing.dataset.selection import write_assignments
from how2.processing.decisions.store import Decisions
from how2.processing.sources import ids
from how2.processing.sources.recipe import read_entry
from how2.processing.speakers.linking import SpeakerRegister
from how2.processing.translation.fallback import note_lack_of_model
from how2.records import Member
from how2.runner.fingerprints import FileHashes
from how2.runner.ledger import Ledger
from how2.runner.stage import Options, SourceStage, Stage
from how2.tools.merge.originals import MAX_NAMED_IN_REFUSAL, Original, VideoCopy, choose_copies
from how2.tools.merge.settings import lack_pairing_model, merged_settings
from how2.tools.topics.names import Naming, write_names
from how2.tools.topics.store import TopicStore
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode
from how2.workdir.translations import TranslationFiles, target_languages

# Where the new folder is put together, within itself.
_STAGING = ".merge.partial"


def merge_folders(folders: Sequence[Path], target: Workdir, rename: bool, allow_leaks: bool) -> None:
    """Make `target`, which must be new or empty, hold the videos of all the `folders`, and assemble it."""
    if any(path.name != _STAGING for path in target.root.glob("*")):
        raise How2Error(f"{target.root} is not empty. Name a new folder with -w.")
    if within := [each for each in folders if target.root.is_relative_to(each)]:
        raise How2Error(f"{target.root} lies within {within[0]}, which a merge leaves untouched.")
    with _emptied_on_failure(target.root):
        remove_folder(staging := target.root / _STAGING)
        originals = [Original(each, staging / str(n)) for n, each in enumerate(dict.fromkeys(folders))]
        values, lacks_model = merged_settings(originals), lack_pairing_model(originals)
        chosen = choose_copies(originals, rename)
        with (new := Workdir(staging / "new")).locked():
            _copy_videos(chosen, new)
            _copy_results(originals, chosen, new)
            _copy_speaker_ids(chosen, new)
            config.remember(new, config.with_decision_lists(values, _copy_peoples_work(originals, new)))
            splits = {name: each.split for name, each in chosen.items() if each.split}
            write_assignments(new.assignments, asdict(config.load(new).assemble.proportions), splits)
            if lacks_model:
                note_lack_of_model(new)
        # The list of videos comes last, so that no run can start on them without their splits.
        for path in sorted(new.root.iterdir(), key=lambda path: path == new.merged.path.parent):
            path.rename(target.root / path.name)
        remove_folder(staging)
        for stage in filter(None, config.load(target).stages.values()):
            if any(is_trusted(each.root, stage) for each in originals):
                trust(target.root, stage)
        run(target, "run", config.Arguments(), Options())
        if not allow_leaks and (leaks := list(_new_leaks(chosen, target))):
            raise How2Error(
                f"Nothing was merged, because this would be in more than one split: "
                f"{first_few(leaks, MAX_NAMED_IN_REFUSAL)}. Leave those videos out of one folder with "
                "`--exclude`, or merge with `--allow-leaks` and then draw new splits with `--resplit`."
            )


@contextmanager
def _emptied_on_failure(folder: Path) -> Iterator[None]:
    """Leave a new or empty folder as it was if the block fails."""
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for path in folder.iterdir():
            remove_path(path)
        if not existed:
            folder.rmdir()
        raise


def _copy_videos(chosen: Mapping[str, VideoCopy], new: Workdir) -> None:
    """Write the list of videos and their register, and copy those of their files that an original holds."""
    register, hashes, rows = ids.Register(list(chosen)), FileHashes(new), []
    imported: dict[str, Original] = {}
    for name, copy in progress(chosen.items(), label="merge videos", unit="video"):
        old, video, files = copy.original.workdir, copy.video, copy.original.files
        key = copy.key or f"merged/{name}"
        register.ids[key] = name
        register.contents |= {key: copy.content} if copy.content else {}
        if (old.downloads / video.id).is_dir():
            copy_folder(old.downloads / video.id, new.downloads / name)
        moved: dict[str | None, Any] = {None: None}
        for path in filter(None, [video.media, video.subtitles, video.recipe, *video.translations.values()]):
            if Path(path).is_absolute():
                moved[path] = path
                if (status := files.status(path)) and (content := files(path)):
                    hashes.note(path, status, content)
            elif path.startswith(f"downloads/{video.id}/"):
                moved[path] = f"downloads/{name}/{Path(path).name}"
            else:
                moved[path] = f"merged/{name}/{Path(path).name}"
                _copy_file(old.resolve(path), new.resolve(moved[path]))
        entry = read_entry(old, video)
        archives = {each.rpartition(":")[0] for each in filter(None, [*entry.matrices.values(), entry.cmvn])}
        # A copy's features are used where they lie, and the entry has their addresses.
        for path in filter(None, [*archives, entry.action_features]):
            first = imported.setdefault(path, copy.original)
            if first is not copy.original and first.files(path) != files(path):
                raise How2Error(f"{first.root} and {copy.original.root} have different features in {path}.")
            if not (Path(path).is_absolute() or new.resolve(path).exists()):
                _copy_file(old.resolve(path), new.resolve(path))
        paths = {field: moved[getattr(video, field)] for field in ("media", "subtitles", "recipe")}
        translations = {code: moved[path] for code, path in video.translations.items()}
        rows.append(replace(video, id=name, translations=translations, **paths))
    new.merged.write([encode(rows)])
    ids.write_register(new, register)
    hashes.save()


def _copy_results(originals: Sequence[Original], chosen: Mapping[str, VideoCopy], new: Workdir) -> None:
    """Copy each stage's ledger entries, rows and files for the videos that keep their ids."""
    by_name: dict[str, dict[Original, Stage[Any]]] = defaultdict(dict)
    for original in originals:
        for stage in original.stages:
            if isinstance(stage, Stage) and not isinstance(stage, SourceStage):
                by_name[stage.name][original] = stage
        for path in original.workdir.state.glob("*.columns"):
            _copy_file(path, new.state / path.name)
    for name, stages in by_name.items():
        ledgers = {original: each.ledger() for original, each in stages.items()}
        found = {
            video_id: (stages[copy.original], ledgers[copy.original])
            for video_id, copy in chosen.items()
            if video_id == copy.video.id and copy.original in ledgers
            if video_id in ledgers[copy.original].entries
        }
        if not found:
            continue
        stage = next(iter(stages.values()))
        versions = {old.entries[each].version: chosen[each].original.root for each, (_, old) in found.items()}
        if len(versions) > 1:
            older, newer = versions[min(versions)], versions[max(versions)]
            raise How2Error(
                f"The {stage.results} in {older} were made by an older version of how2 than those in "
                f"{newer}. Run `how2 run --renew -w {older}` first."
            )
        ledger = Ledger(new, name, new.manifest(stage.writes))
        for video_id, (source, old) in progress(found.items(), label=f"merge {name}", unit="video"):
            if (
                old.entries[video_id].files
                and (folder := source.workdir.resolve(stage.path(video_id))).exists()
            ):
                copy_folder(folder, new.resolve(stage.path(video_id)))
            ledger.record(video_id, old.entries[video_id], old.rows(video_id))
        ledger.commit(found)


def _copy_speaker_ids(chosen: Mapping[str, VideoCopy], new: Workdir) -> None:
    """Copy the ids that the videos' voices have. The voices are then linked anew, across the folders."""
    originals = {copy.original for copy in chosen.values()}
    given = {each: SpeakerRegister.read(each.workdir.speaker_ids).videos for each in originals}
    if videos := {
        name: each for name, copy in chosen.items() if (each := given[copy.original].get(copy.video.id))
    }:
        SpeakerRegister(videos=videos).write(new.speaker_ids)


def _copy_peoples_work(originals: Sequence[Original], new: Workdir) -> dict[Any, list[str]]:
    """Copy decisions, translations, topics' names and removals. Return the lists' names by their kind."""
    lists: dict[Any, list[str]] = {}
    for kind in config.decision_lists(config.load(new)):
        decisions, lists[kind] = Decisions(new, kind), []
        for original in originals:
            lists[kind] += decisions.take_over(original.decisions[kind], original.new_ids)
        if lists[kind]:
            decisions.save()
    for original in originals:
        for language in target_languages(original.workdir):
            theirs = TranslationFiles(original.workdir, language)
            if differing := TranslationFiles(new, language).take_over(theirs, original.new_ids):
                number = counted(differing, "sentence")
                say(f"For {number}, an earlier post-edit goes before that of {original.root}.")
    # A name goes to whichever topic of the new corpus has its words.
    if names := [name for each in originals for name in TopicStore(each.workdir).names()]:
        write_names(TopicStore(new).names_path, [], Naming([], names))
    # Another video may have a removed one's id here, so that is known by its source and content alone.
    rows = [
        replace(row, video_id=f"{each.root.name}/{row.video_id}")
        for each in originals
        for row in each.workdir.removed
    ]
    if rows:
        new.removed.write([encode(sorted(rows, key=lambda row: row.video_id))])
    return lists


def _new_leaks(chosen: Mapping[str, VideoCopy], target: Workdir) -> Iterator[str]:
    """Yield each speaker or text that the merge would put into several splits, with its videos."""
    sharing: dict[str, list[Member]] = defaultdict(list)
    for member in target.members:
        for label in member.leaks:
            sharing[label].append(member)
    for label, members in sharing.items():
        kind = label.split()[0]
        exposed = [
            member
            for member in members
            if member.split != "train"
            and not any(each.split()[0] == kind for each in chosen[member.video_id].leaks)
            and any(
                other.split != member.split
                and chosen[other.video_id].original is not chosen[member.video_id].original
                for other in members
            )
        ]
        # A channel has many speakers, and similar voices may be several people, so they are only reported.
        if exposed and kind not in ("channel", "voices"):
            yield f"{label} ({first_few([f'{each.video_id} in {each.split}' for each in members], 4)})"


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
