"""The errors that stop a command, and those that concern one video."""

import errno
from importlib.util import find_spec

_EXTRA_MODULES = {
    "neural": ("torch", "torchaudio", "transformers"),
    "faces": ("cv2",),
    "cluster": ("distributed", "dask_jobqueue"),
}
_MAX_QUOTED_CHARACTERS = 240


class How2Error(Exception):
    """The command cannot go on. The message names the cause and, where there is one, the remedy."""


class AllSetAside(How2Error):
    """A stage has set aside every video that it tried, so the later ones have nothing to work on."""


class Unusable(How2Error):
    """One video cannot be used. A stage sets it aside and goes on with the rest.

    `reason` is a fixed word, such as `no_audio`, and `detail` a sentence for the user. The next run tries
    the video again by itself only if the problem is `retryable`.
    """

    def __init__(self, reason: str, detail: str, retryable: bool = False) -> None:
        super().__init__(reason, detail, retryable)
        self.reason = reason
        self.detail = detail
        self.retryable = retryable

    def __str__(self) -> str:
        return self.detail


class Flag(Unusable):
    """One video lacks something or is suspect, but goes on with what it has."""


def disk_is_full(error: OSError) -> bool:
    """Return whether an error means that the disk, a quota or a limit on file size was reached."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def first_sentence(error: Exception) -> str:
    """Return the first sentence of a library's message, which often runs to a page."""
    line = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return f"{line[:_MAX_QUOTED_CHARACTERS].rstrip('.')}."


def missing_extra(extra: str, purpose: str) -> str | None:
    """Return how to install an optional extra, or None if it is there. It imports nothing."""
    if all(find_spec(module) for module in _EXTRA_MODULES[extra]):
        return None
    return (
        f"The '{extra}' extra is needed for {purpose}: run `pip install '.[{extra}]'` in the how2 checkout."
    )


def require_extra(extra: str, purpose: str) -> None:
    """Raise an error that says how to install an optional extra, unless it is there."""
    if message := missing_extra(extra, purpose):
        raise How2Error(message)
