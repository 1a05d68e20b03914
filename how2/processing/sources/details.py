"""A video's title, description, licence and channel."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from how2.common.errors import How2Error, Unusable
from how2.common.files import read_text


class Details(msgspec.Struct):
    """All that is kept of yt-dlp's info. The rest can hold cookies and the user's network address."""

    title: str | None = None
    description: str | None = None
    license: str | None = None
    channel: str | None = None


def from_info(info: Mapping[str, Any]) -> Details:
    """Return the details in yt-dlp's info about a video."""
    # A channel's id outlasts its name.
    channel = next(filter(None, map(info.get, ("channel_id", "channel", "uploader_id", "uploader"))), None)
    values = (info.get("title"), info.get("description"), info.get("license"), channel)
    return Details(*(value.strip() or None if isinstance(value, str) else None for value in values))


def read_details(folder: Path, info: str | None, description: str | None) -> Details:
    """Return the details in a video's .info.json and .description files, whose paths start from `folder`."""
    try:
        details = from_info(msgspec.json.decode(read_text(folder / info), type=dict) if info else {})
    except msgspec.DecodeError as error:
        raise How2Error(f"{folder / str(info)} is not yt-dlp's info file: {error}.") from error
    if description:
        details.description = read_text(folder / description).strip() or details.description
    return details


def check_license(license: str | None, accepted: Sequence[str]) -> None:
    """Raise `Unusable` unless the licence has the words of an accepted one. `cc` is Creative Commons."""
    if accepted and not any(_words(each) in _words(license or "") for each in accepted):
        stated = f"Its licence is '{license}'" if license else "It states no licence"
        raise Unusable("license", f"{stated}, and only {' or '.join(map(repr, accepted))} is accepted.")


def _words(license: str) -> str:
    spaced = " " + " ".join(re.findall(r"[^\W\d_]+|\d+", license.casefold())) + " "
    return spaced.replace(" creative commons ", " cc ").replace(" attribution ", " by ")
