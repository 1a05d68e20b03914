"""Turn videos into a multimodal corpus, or rebuild the How2 dataset.

The names in `__all__` are the public API. Everything in the submodules may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from how2.api import Corpus, Split
    from how2.common.errors import How2Error, Unusable
    from how2.example import CustomStage, Example
    from how2.processing.alignment.arrays import align
    from how2.processing.features.speech import fbank_pitch
    from how2.records import Phone, Word
    from how2.workdir.columns import Column

__all__ = [
    "Column",
    "Corpus",
    "CustomStage",
    "Example",
    "How2Error",
    "Phone",
    "Split",
    "Unusable",
    "Word",
    "align",
    "fbank_pitch",
]

_HOMES = {
    "Column": "workdir.columns",
    "Corpus": "api",
    "CustomStage": "example",
    "Example": "example",
    "Split": "api",
    "How2Error": "common.errors",
    "Unusable": "common.errors",
    "Phone": "records",
    "Word": "records",
    "align": "processing.alignment.arrays",
    "fbank_pitch": "processing.features.speech",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command starts without numpy.
    if name not in _HOMES:
        raise AttributeError(f"module 'how2' has no attribute {name!r}")
    return getattr(import_module(f"how2.{_HOMES[name]}"), name)
