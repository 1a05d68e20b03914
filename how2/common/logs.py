"""Detail for `-v`, and tracebacks for bug reports, with nothing private in either."""

import logging
import platform
import re
import traceback
from importlib.metadata import distributions

log = logging.getLogger("how2")

# A signed URL carries its signature in the query or in the path, so only its host is kept.
_PRIVATE = [
    (re.compile(r"(?<=://)(?:[^\s/?#]*@)?([^\s/?#'\"]*)[^\s'\"]*"), r"\1/<hidden>"),
    (re.compile(r"(?<=[?&])[\w.%-]+=[^\s'\"]*"), "<hidden>"),
    (re.compile(r"(?im)\b((?:set-)?cookies?|authorization)(['\"]?\s*[:=]\s*)(?!\w+[.(]).+"), r"\1\2<hidden>"),
    # A line of a Netscape cookie file.
    (re.compile(r"\S+(\t|\\t)(TRUE|FALSE)\1.*"), "<hidden>"),
]


def redact(text: str) -> str:
    """Return a text without its cookies, its passwords, and the paths and queries of its URLs."""
    for pattern, replacement in _PRIVATE:
        text = pattern.sub(replacement, text)
    return text


def set_verbose(verbose: bool) -> None:
    """Make this process print the `how2` logger's detail to stderr, or stop it."""
    log.setLevel(logging.DEBUG if verbose else logging.WARNING)
    log.handlers = [logging.StreamHandler()] if verbose else []


def bug_report(error: BaseException) -> str:
    """Return an exception's traceback, followed by the versions of Python and of every package."""
    packages = " ".join(sorted({f"{each.name}=={each.version}" for each in distributions()}, key=str.lower))
    machine = f"Python {platform.python_version()} on {platform.platform()}"
    return f"{redact(''.join(traceback.format_exception(error)))}\n{machine}\n{packages}\n"
