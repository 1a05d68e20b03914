"""Another value for each setting, and the check that going there and back computes nothing."""

import re
from contextlib import suppress

import msgspec

from how2 import How2Error
from how2.pipeline import config
from how2.workdir.folder import Workdir
from tests.runs import said_here
from tests.videos import contents

OTHER_VALUES = {
    "language": "pt-BR",
    "timeout": 500,
    "check_disk": False,
    "fetch.translations": "de",
    "fetch.licenses": ["cc"],
    "fetch.limit": 1,
    "segment.max_words": 4,
    "segment.max_seconds": 2,
    "segment.min_pair_confidence": 0.3,
    "segment.pairing_model": "none",
    "align.min_score": 1,
    "align.min_machine_score": 1,
    "align.min_confidence": 1,
    "align.max_unheard": 0,
    "align.max_untranscribed": 0,
    "align.max_pause": 0,
    "align.min_duration": 3,
    "align.max_duration": 3,
    "align.keep_incomplete": True,
    "align.padding": 0.2,
    "align.phone_set": "ipa",
    "align.refine_edges": False,
    "align.device": "cpu",
    "cut.video": False,
    "cut.crf": 40,
    "cut.preset": "ultrafast",
    "cut.clips": "copy",
    "cut.splice": False,
    "cut.max_height": 90,
    "cut.sample_rate": 22_050,
    "speech.compress": True,
    "visual.enabled": False,
    "visual.model": "resnext101-kinetics",
    "visual.frames_per_window": 2,
    "visual.precision": "fp32",
    "visual.device": "cpu",
    "assemble.keep": "duration < 3",
    "assemble.require": "duration < 3",
    "assemble.proportions": {"train": 1, "test": 1},
    "assemble.best_hours": 0.0001,
    "assemble.vocabulary": 40,
    "assemble.group_by": "folder",
    "assemble.speakers": "named",
}
# These need a file, a second model, a site or a queue, and their own tests turn them on.
TESTED_ELSEWHERE = re.compile(
    r"stages|cluster\..*|transcribe\..*|fetch\..*|segment\.corrections|align\.(aligner|model|lexicon)"
    r"|visual\.weights|assemble\.(exclude|splits)|(quality|crosstalk)\.enabled|diarize\..*|speakers\..*"
    r"|faces\..*"
)


def all_settings():
    defaults = msgspec.to_builtins(config.build({}))
    sections = {name: each for name, each in defaults.items() if isinstance(each, dict) and each}
    return [*(defaults.keys() - sections), *(f"{name}.{key}" for name in sections for key in sections[name])]


def as_flags(name, value):
    section, _, key = name.partition(".")
    return {section: {key: value} if key else value}


def change_and_undo(work, name):
    """Run with another value for a setting, which may fail, and then as before."""
    before = contents(work, skip=("state", "settings.yaml")), config.load(Workdir(work))
    section, _, key = name.partition(".")
    given = config.remembered(Workdir(work))
    given = given.get(section, {}).get(key) if key else given.get(section)
    with suppress(How2Error):
        said_here(work, **as_flags(name, OTHER_VALUES[name]))
    said = said_here(work, forget=(name,)) if given is None else said_here(work, **as_flags(name, given))
    assert not re.search(r"videos? (done|failed)", said), said
    after = contents(work, skip=("state", "settings.yaml"))
    # Held files may lie beside those in use.
    assert before[0].items() <= after.items() and config.load(Workdir(work)) == before[1]
    assert {each for each in after.keys() - before[0] if each.startswith(("dataset", "manifests"))} == set()
