"""The settings that travel with a recipe."""

from pathlib import Path

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.settings import Values, convert
from how2.processing.features.visual import RESNET, RESNEXT
from how2.processing.sources.rebuilding.format import HEADER, read_header
from how2.stages.assemble import AssembleSettings

# The settings that still shape a corpus once its sentences and splits are fixed.
RECIPE_SETTINGS = {
    "fetch": ("automatic_subtitles", "max_height"),
    "cut": ("video", "crf", "preset", "clips", "splice", "max_height", "sample_rate"),
    "speech": ("compress",),
    "visual": ("enabled", "model", "frames_per_window", "precision"),
    "assemble": ("vocabulary", "speakers"),
}
_MOST_PIECES = 1_000_000


def recipe_settings(folder: Path) -> Values:
    """Return the settings that a recipe may give. None of them names a file, a program or an address."""
    header = read_header(folder)
    values: Values = {"language": header.language.lower()}
    for section, keys in RECIPE_SETTINGS.items():
        if given := {key: value for key, value in header.settings.get(section, {}).items() if key in keys}:
            values[section] = given
    if (model := values.get("visual", {}).get("model", RESNET)) not in (RESNET, RESNEXT):
        say(f"The recipe's visual model, {str(model)[:80]!r}, is used only if --visual-model names it.")
        del values["visual"]["model"]
    if convert(values.get("assemble", {}), AssembleSettings, str(folder / HEADER)).vocabulary > _MOST_PIECES:
        raise How2Error(f"In {folder / HEADER}, the vocabulary is over the limit of {_MOST_PIECES:,}.")
    return values
