"""Whether a work folder's tracks are paired with the model, or without it because it cannot be downloaded."""

from pathlib import Path

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.processing.translation.encoder import DEFAULT_MODEL, fetch_encoder
from how2.workdir.folder import Workdir

ADVICE = (
    "Translations were paired without the pairing model, so only the safest pairs are kept. For more, run "
    f"with `--pairing-model {DEFAULT_MODEL}` where the model hub can be reached, "
    "or give the folder of a copy."
)


def lacks_model(workdir: Workdir) -> bool:
    """Return whether the default model could not be had when it was last needed."""
    return _marker(workdir).exists()


def note_lack_of_model(workdir: Workdir) -> None:
    """Record that the folder's tracks are paired without the default model."""
    write_bytes(_marker(workdir), b"")


def fetch_or_do_without(workdir: Workdir, model: str, has_results: bool) -> None:
    """Download the model, or note that it is lacking. `has_results` says that tracks were paired before."""
    try:
        fetch_encoder(model)
    except How2Error as error:
        # Pairs that the model made are never replaced by poorer ones unasked.
        if model != DEFAULT_MODEL or (has_results and not lacks_model(workdir)):
            raise How2Error(f"{error}\n`--pairing-model none` pairs every track without it.") from error
        say(str(error))
        note_lack_of_model(workdir)
        return
    if model == DEFAULT_MODEL and lacks_model(workdir):
        say("The pairing model is here now, so the translations are paired again with it.")
        _marker(workdir).unlink()


def _marker(workdir: Workdir) -> Path:
    return workdir.state / "lacks-pairing-model"
