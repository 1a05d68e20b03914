"""The settings of a merged work folder: the originals' own, which must agree wherever they shape results."""

from collections.abc import Iterator, Sequence
from typing import Any

from how2.common.errors import How2Error
from how2.common.settings import Values, path_kinds
from how2.pipeline import config
from how2.processing.translation.fallback import lacks_model
from how2.runner.plan import changed_settings
from how2.runner.stage import BaseStage, SourceStage, Stage
from how2.tools.merge.originals import Original
from how2.workdir.folder import Workdir

# The settings that belong to no built-in stage. A cluster has to be given for each work folder.
_SHARED = ("language", "timeout", "check_disk", "stages")
# What these have decided comes along by itself, as people's decisions and as the videos' splits.
_NOT_CARRIED = ("corrections", "exclude", "splits", "tables")
# These change no result that exists, so the first folder's are taken.
_MAY_DIFFER = ("device", "proportions", "group_by", "vocabulary")


def merged_settings(originals: Sequence[Original]) -> Values:
    """Return the new folder's settings, or refuse and name each one on which the originals differ."""
    configs = [each.stages[0].context.config for each in originals]
    for original, each in zip(originals, configs, strict=True):
        if each.assemble.best_hours:
            raise How2Error(
                f"--best-hours would choose anew among the merged videos. Run `how2 run --forget best-hours "
                f"-w {original.root}` first, and set it for the new folder afterwards."
            )
    first = config.remembered(originals[0].workdir)
    values = {name: value for name, value in first.items() if name in _SHARED}
    if codes := sorted({code for each in configs for code in each.fetch.translation_codes}):
        values["fetch"] = {"translations": codes}
    problems = []
    for original, each in zip(originals, configs, strict=True):
        pair = originals[0].root, original.root
        if each.language != configs[0].language:
            problems.append(
                f"language is {configs[0].language} in {pair[0]} and {each.language} in {pair[1]}"
            )
        for name in sorted(each.stages.keys() | configs[0].stages.keys()):
            if each.stages.get(name) != configs[0].stages.get(name):
                problems.append(f"stages.{name} is not the same in {pair[0]} and {pair[1]}")
    for kind in (each for each in config.STAGES if not issubclass(each, SourceStage)):
        # A user's stage may have taken the place of an optional one.
        stages = {each: stage for each in originals for stage in each.stages if type(stage) is kind}
        if not stages:
            continue
        # How a folder would make what it has no video for does not matter.
        leader, *others = [each for each in stages if _has_videos(stages[each])] or [*stages][:1]
        for other in others:
            for name in _differences(stages[leader], stages[other]):
                places = (
                    f"{getattr(stages[each].settings, name)} in {each.root}" for each in (leader, other)
                )
                problems.append(f"{kind.name}.{name} is {' and '.join(places)}")
        if section := _section(stages[leader], Workdir(leader.root)):
            values[kind.name] = section
    if problems:
        raise How2Error(
            "\n  ".join(["The folders cannot be mixed, because", *problems])
            + "\nRun one of them with the other's settings first."
        )
    return values


def lack_pairing_model(originals: Sequence[Original]) -> bool:
    """Return whether translations were paired without the model. Refuse if only some folders' were."""
    paired = [each for each in originals if any(v.translations and not v.recipe for v in each.workdir.videos)]
    lacking = [each.root for each in paired if lacks_model(each.workdir)]
    if 0 < len(lacking) < len(paired):
        raise How2Error(
            f"The folders cannot be mixed, because only the translations in {lacking[0]} were paired without "
            f"the pairing model. Run `how2 run -w {lacking[0]}` first, where the model hub can be reached."
        )
    return bool(lacking)


def _has_videos(stage: BaseStage[Any]) -> bool:
    return not isinstance(stage, Stage) or any(map(stage.applies, stage.context.videos))


def _differences(first: BaseStage[Any], second: BaseStage[Any]) -> Iterator[str]:
    """Yield the name of each setting that differs. Files are compared by their content."""
    names = [each for each in first.settings.__struct_fields__ if each not in (*_NOT_CARRIED, *_MAY_DIFFER)]
    for name in names if first.enabled or second.enabled else ():
        if changed_settings(first, [name]) != changed_settings(second, [name]):
            yield name


def _section(stage: BaseStage[Any], workdir: Workdir) -> Values:
    """Return the settings that were given for a stage in `workdir`, with the absolute path of each file."""
    section = config.remembered(workdir).get(stage.name, {})
    section = {name: value for name, value in section.items() if name not in _NOT_CARRIED}
    for name in section.keys() & path_kinds(type(stage.settings)):
        value = section[name]
        if isinstance(value, str) and (path := workdir.resolve(workdir.original_or_copy(value))).exists():
            section[name] = str(path)
    return section
