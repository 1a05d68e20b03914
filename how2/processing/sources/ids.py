"""Video ids that are safe as file names and as Kaldi speakers, and the register that keeps them."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import msgspec

from how2.common.errors import How2Error
from how2.common.files import digest, write_bytes
from how2.workdir.folder import Workdir

_UNSAFE = re.compile(r'[\s/\\<>:"|?*\x00-\x1f\x7f]+|^\.+|\.+$')
# Windows takes these for devices, whatever suffix follows.
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|conin\$|conout\$)(?=\.|$)", re.IGNORECASE)
# File names end at 255 bytes, and a clip's name adds to the id.
_MAX_BYTES = 180


def assign(names: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Return an id for each key of `names`: the one it was `given` before, or the nearest to its name."""
    ids = dict(given)
    new = {key: _safe(name) for key, name in names.items() if key not in given}
    if not new:
        return ids
    taken = _TakenIds()
    for video_id in given.values():
        taken.add(video_id)
    # Longest first, so that of `talk` and `talk2` the shorter one yields. A suffix is enough to mend it.
    for key in sorted(new, key=lambda key: (new[key] != names[key], -len(new[key]), key)):
        ids[key] = next(filter(taken.is_free, _variants(new[key])))
        taken.add(ids[key])
    return ids


def _safe(name: str) -> str:
    """Return a name without what Kaldi, Linux, macOS or Windows forbids in an id or a file name."""
    safe = _UNSAFE.sub("_", name.strip().encode()[:_MAX_BYTES].decode(errors="ignore")) or "video"
    return f"_{safe}" if _DEVICE.match(safe) else safe


def _variants(name: str) -> Iterator[str]:
    yield name
    for attempt in count():
        mark = digest(f"{name} {attempt}".encode())[:6]
        # In turn, these sort before the ids that extend the name, after the name itself, and elsewhere.
        yield from (f"{name}-{mark}", f"{name}_x{mark}", f"{mark}-{name}")


class _TakenIds:
    """The ids in use, and those that would clash with them."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        # macOS and Windows take `Talk` and `talk` for one folder.
        self._folded: set[str] = set()
        self._clashing: set[str] = set()

    def add(self, video_id: str) -> None:
        self._ids.add(video_id)
        self._folded.add(video_id.casefold())
        self._clashing.update(_clashing_prefixes(video_id))

    def is_free(self, video_id: str) -> bool:
        taken = video_id.casefold() in self._folded or video_id in self._clashing
        return not taken and self._ids.isdisjoint(_clashing_prefixes(video_id))


def _clashing_prefixes(video_id: str) -> list[str]:
    """Return the ids that cannot stand beside this one, as `talk` beside `talk2`.

    Kaldi wants sentences to sort as their videos do, but `talk2_0` sorts before `talk_0`.
    """
    # ":" is the first character after the digits.
    return [video_id[:end] for end in range(1, len(video_id)) if f"{video_id[end:]}_" < "_:"]


class Register(msgspec.Struct):
    """What `fetch` last set out to get. `status` and `verify` read it without looking at any source."""

    # In the manifests' order.
    wanted: list[str] = []
    # The id that each source's key was given.
    ids: dict[str, str] = {}
    # The split of each official video that --limit or --ids left out.
    passed_over: dict[str, str] = {}


def read_register(workdir: Workdir) -> Register:
    """Return the work folder's register, which is empty before the first `fetch`."""
    path = register_path(workdir)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Register) if path.exists() else Register()
    except msgspec.DecodeError as error:
        raise How2Error(f"{path} is damaged ({error}). Delete it, and videos get their ids anew.") from error


def write_register(workdir: Workdir, register: Register) -> None:
    """Replace the work folder's register."""
    write_bytes(register_path(workdir), msgspec.json.encode(register))


def register_path(workdir: Workdir) -> Path:
    """Return the file that holds the register."""
    return workdir.state / "register.json"
