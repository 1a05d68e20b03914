"""List the aligners, and check and load the chosen one. Importing this module loads no numerical library."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from how2.common.errors import How2Error, require_extra
from how2.common.neural import check_model_folder
from how2.processing.alignment.ctc.languages import check_language
from how2.processing.alignment.lexicon import read_lexicon
from how2.processing.alignment.multilingual.languages import choose_voices
from how2.processing.alignment.result import Aligner, AlignerOptions
from how2.processing.text.language import base_language


class AlignerEntry(NamedTuple):
    """An aligner's class, as module:name within this package, and a quick check of its options."""

    path: str
    check: Callable[[AlignerOptions], None] = lambda options: None


def _check_gmm(options: AlignerOptions) -> None:
    if base_language(options.language) != "en":
        choose_voices(options.language)
    if options.lexicon:
        read_lexicon(Path(options.lexicon))


def _check_ctc(options: AlignerOptions) -> None:
    require_extra("neural", "the ctc aligner")
    if options.lexicon:
        raise How2Error("The ctc aligner reads letters, not phones: drop the lexicon or use `--aligner gmm`.")
    check_model_folder(options.model)
    check_language(options.model, options.language)


ALIGNERS = {
    "gmm": AlignerEntry("gmm.aligner:GmmAligner", _check_gmm),
    "ctc": AlignerEntry("ctc.aligner:CtcAligner", _check_ctc),
}


def check(options: AlignerOptions) -> None:
    """Refuse options that no video could be aligned with."""
    if options.aligner not in ALIGNERS:
        raise How2Error(f"The `aligner` is {' or '.join(ALIGNERS)}, not {options.aligner!r}.")
    ALIGNERS[options.aligner].check(options)


def load_aligner(options: AlignerOptions) -> Aligner:
    """Return the aligner that the options name, with its models loaded."""
    check(options)
    return resolve_name(f"{__package__}.{ALIGNERS[options.aligner].path}")(options)
