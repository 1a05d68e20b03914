"""Read the sets of single clips, and say which part of each is held out from all fitting and tuning."""

import json
import zlib
from functools import cached_property
from pathlib import Path

from how2.processing.media.audio import read_audio

HELD_OUT_LANGUAGES = ("as", "cv", "eu", "it", "pl", "tr", "zh-HK")
# In the other languages, the clips from this one on are not fitted on. The constants were chosen on them.
FIRST_TUNING_CLIP = 68
# Common Voice's zh-HK is Cantonese.
LANGUAGE_CODES = {"zh-HK": "yue"}
FITTING, TUNING, HELD_OUT = "fitting", "tuning", "held out"


class Recording:
    """One sentence in a file of its own. Its `group` is its locale or its speaker."""

    def __init__(self, path: Path, text: str, language: str, group: str, part: str, words=()) -> None:
        self.path, self.text, self.language, self.group, self.part = path, text, language, group, part
        # Each word's text, start and end, where people have marked them.
        self.words = words

    @cached_property
    def samples(self):
        return read_audio(self.path)


def common_voice(data):
    for table in sorted(data.glob("data/common-voice/*/sentences.tsv")):
        locale = table.parent.name
        for number, line in enumerate(table.read_text("utf-8").splitlines()):
            name, text = line.split("\t")
            part = TUNING if number >= FIRST_TUNING_CLIP else FITTING
            part = HELD_OUT if locale in HELD_OUT_LANGUAGES else part
            yield Recording(table.with_name(name), text, LANGUAGE_CODES.get(locale, locale), locale, part)


def learners(data):
    for number, speaker in enumerate(sorted(data.glob("data/learners/*/"))):
        part = HELD_OUT if number % 3 == 1 else TUNING if number % 9 == 0 else FITTING
        for path in sorted(speaker.glob("*.opus")):
            yield Recording(
                path, path.with_suffix(".txt").read_text("utf-8").strip(), "en", speaker.name, part
            )


def switchboard(data):
    """Yield the turns. Their terms allow no fitting, so half of the calls are for tuning."""
    folder = data / "data" / "switchboard"
    for name, words in json.loads((folder / "truth.json").read_text("utf-8")).items():
        call = name[:6]
        part = HELD_OUT if zlib.crc32(call.encode()) % 2 else TUNING
        yield Recording(folder / f"{name}.flac", " ".join(word[0] for word in words), "en", call, part, words)
