"""Choosing an aligner. Importing this module loads no model and no numerical library."""

from pathlib import Path

from how2.common.errors import How2Error, require_extra
from how2.common.neural import check_model_folder
from how2.processing.alignment.english.lexicon import read_lexicon
from how2.processing.alignment.result import Aligner, AlignerOptions


def check(config: AlignerOptions) -> None:
    """Refuse settings that no video could be aligned with."""
    if config.aligner not in ("gmm", "ctc"):
        raise How2Error(f"The `aligner` is gmm or ctc, not {config.aligner!r}.")
    if config.aligner == "ctc":
        require_extra("neural", "the ctc aligner")
        if config.lexicon:
            raise How2Error(
                "The ctc aligner reads letters, not phones: drop the lexicon or use `--aligner gmm`."
            )
        check_model_folder(config.model)
    elif config.language != "en":
        raise How2Error(
            f"The gmm aligner knows only English, and the language is set to '{config.language}'. "
            "Use `--aligner ctc` with a `--model` for that language."
        )
    elif config.lexicon:
        read_lexicon(Path(config.lexicon))


def load_aligner(config: AlignerOptions) -> Aligner:
    """Without `threads`, torch keeps its own setting."""
    check(config)
    if config.aligner == "ctc":
        from how2.processing.alignment.ctc.aligner import CtcAligner

        return CtcAligner(config)
    from how2.processing.alignment.gmm.aligner import GmmAligner

    return GmmAligner(config)
