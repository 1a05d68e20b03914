"""The settings of one command: those remembered, then a config file's, then its flags."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from how2 import config
from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import atomic_folder
from how2.config import RESNEXT, Settings
from how2.processing.sources.lists import as_url
from how2.workdir.folder import Workdir

# Naming another one of these adds it to those remembered.
_ADDITIVE = (("fetch", "sources"), ("fetch", "searches"), ("fetch", "copies"), ("assemble", "exclude"))
_FILES = (("fetch", "ids"), ("align", "lexicon"), ("visual", "weights"))
_SAMPLE = "sample"
_OFFICIAL_ONLY = {"splits": "--split", "copies": "--from", "ids": "--ids"}


@dataclass
class Given:
    config_file: str | None = None
    flags: Settings = field(default_factory=dict)
    forget: tuple[str, ...] = ()
    sample: bool = False

    def settings(self, workdir: Workdir) -> Settings:
        """All that this command adds, checked as far as can be without the work folder."""
        layers = [config.read_config(self.config_file) if self.config_file else {}, self.flags]
        if self.sample:
            layers.append({"fetch": {"sources": [_SAMPLE]}})
        settings: Settings = {}
        for layer in layers:
            settings = _layered(settings, _relative(layer, workdir))
        config.build(settings)
        return settings


def settle(workdir: Workdir, given: Given, new: Settings) -> Settings:
    """The settings to run with and to remember."""
    before = config.remembered(workdir)
    forget, fetch = given.forget, config.build(new).fetch
    if fetch.has_sources and _SAMPLE in set(config.build(before).fetch.sources) - {*fetch.sources, *forget}:
        say("The sample makes way for the new sources, so that no synthetic speech gets into the corpus.")
        forget = (*forget, _SAMPLE)
    settings = _layered(_without(before, forget, workdir), new)
    _check_one_kind(config.build(before).fetch, config.build(settings).fetch, workdir)
    settings = config.merge(settings, _implied_visual(settings, new.get("visual", {})))
    if given.sample and not (workdir.root / _SAMPLE).exists():
        # A copy keeps the corpus whole when how2 is upgraded or installed elsewhere.
        with atomic_folder(workdir.root / _SAMPLE) as folder:
            shutil.copytree(Path(__file__).parents[1] / "sample", folder, dirs_exist_ok=True)
    return settings


def _implied_visual(settings: Settings, new: Settings) -> Settings:
    """How2's features are the ResNeXt's, and it is the only model that takes a file of weights."""
    visual = settings.get("visual", {})
    if "model" in new:
        has_old_weights = visual.get("weights") and "weights" not in new
        return {"visual": {"weights": None}} if has_old_weights and new["model"] != RESNEXT else {}
    official = settings.get("fetch", {}).get("subset") and "model" not in visual
    return {"visual": {"model": RESNEXT}} if official or new.get("weights") else {}


def _layered(base: Settings, update: Settings) -> Settings:
    merged = config.merge(base, update)
    for section, key in _ADDITIVE:
        if key in base.get(section, {}) and key in update.get(section, {}):
            merged[section][key] = list(dict.fromkeys(base[section][key] + update[section][key]))
    return merged


def _relative(settings: Settings, workdir: Workdir) -> Settings:
    """The same settings, with files inside the work folder named so that they move with it."""
    result = {name: dict(value) if isinstance(value, dict) else value for name, value in settings.items()}
    for section, key in (*_ADDITIVE, *_FILES):
        value = result.get(section, {}).get(key)
        if value and key != "searches":
            many = isinstance(value, list)
            result[section][key] = (
                [workdir.relative(each) for each in value] if many else workdir.relative(value)
            )
    return result


def _without(settings: Settings, forget: tuple[str, ...], workdir: Workdir) -> Settings:
    for name in forget:
        spellings = [name, as_url(name), workdir.relative(Path(name).expanduser().absolute())]
        spellings.append(workdir.relative(Path(name).expanduser().resolve()))
        update: Settings = {}
        for section, key in (*_ADDITIVE, *_FILES):
            value = settings.get(section, {}).get(key)
            if isinstance(value, list) and any(each in spellings for each in value):
                update.setdefault(section, {})[key] = [each for each in value if each not in spellings]
            elif value and value in spellings:
                update.setdefault(section, {})[key] = None
        if not update:
            raise How2Error(f"There is nothing to forget: {workdir.settings} does not name {name}.")
        settings = config.merge(settings, update)
    return settings


def _check_one_kind(before: config.FetchConfig, now: config.FetchConfig, workdir: Workdir) -> None:
    if now.subset and (now.sources or now.searches):
        raise How2Error(
            "The official How2 and other videos cannot share a work folder. Name another with -w."
        )
    if before.subset and before.subset != now.subset and workdir.videos.exists():
        raise How2Error(f"{workdir.root} holds the {before.subset} set. Name another work folder with -w.")
    for key, flag in _OFFICIAL_ONLY.items():
        if getattr(now, key) and not now.subset:
            raise How2Error(f"{flag} is for the official How2, and needs --subset.")
