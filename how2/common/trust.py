"""Which of a work folder's settings may run code: those that this user has given in a config file.

The record lies with the user's own data, so that no work folder can bring one along.
"""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
from platformdirs import user_state_path

from how2.common.files import write_bytes


def trust(work_folder: Path, settings: Any) -> None:
    """Record that the user has given these settings for this work folder."""
    if not is_trusted(work_folder, settings):
        write_bytes(_record(work_folder, settings), b"")


def is_trusted(work_folder: Path, settings: Any) -> bool:
    """Return whether the user has given exactly these settings for this work folder."""
    return _record(work_folder, settings).exists()


def _record(work_folder: Path, settings: Any) -> Path:
    named = msgspec.msgpack.encode([bytes(work_folder), settings], order="deterministic")
    return user_state_path("how2") / "trusted" / hashlib.sha256(named).hexdigest()
