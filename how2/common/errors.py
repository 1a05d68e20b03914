"""The ways that work goes wrong: for the whole command, or for one video."""

import errno
from importlib.util import find_spec

_EXTRA_MODULES = {
    "neural": ("torch", "torchaudio", "transformers"),
    "cluster": ("distributed", "dask_jobqueue"),
}


class How2Error(Exception):
    """The command cannot go on. The message names the cause and, where there is one, the remedy."""


class Unusable(How2Error):
    """One video cannot be used. A stage sets it aside and goes on with the rest."""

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
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def missing_extra(extra: str, purpose: str) -> str | None:
    """Say how to install an optional extra, or return None if it is there. Imports nothing."""
    if all(find_spec(module) for module in _EXTRA_MODULES[extra]):
        return None
    return (
        f"The '{extra}' extra is needed for {purpose}: run `pip install '.[{extra}]'` in the how2 checkout."
    )


def require_extra(extra: str, purpose: str) -> None:
    if message := missing_extra(extra, purpose):
        raise How2Error(message)
