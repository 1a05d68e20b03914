"""Video ids that are safe as file names and as Kaldi speakers, and that never change once given."""

import re
from collections.abc import Iterator, Mapping
from itertools import count

from how2.common.files import digest

_UNSAFE = re.compile(r"[\s/\\\x00-\x1f\x7f]+|^\.+")
# File names end at 255 bytes, and a clip's name adds to the id.
_MAX_BYTES = 180


def assign(names: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """An id for each key of `names`: the one it was `given` before, or else the nearest to its name."""
    ids = dict(given)
    new = {key: _safe(name) for key, name in names.items() if key not in given}
    if not new:
        return ids
    register = _Register()
    for video_id in given.values():
        register.add(video_id)
    # Longest first, so that of `talk` and `talk2` the shorter one yields. A suffix is enough to mend it.
    for key in sorted(new, key=lambda key: (new[key] != names[key], -len(new[key]), key)):
        ids[key] = next(filter(register.is_free, _variants(new[key])))
        register.add(ids[key])
    return ids


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name.strip()).encode()[:_MAX_BYTES].decode(errors="ignore") or "video"


def _variants(name: str) -> Iterator[str]:
    yield name
    for attempt in count():
        mark = digest(f"{name} {attempt}".encode())[:6]
        # In turn, these sort before the ids that extend the name, after the name itself, and elsewhere.
        yield from (f"{name}-{mark}", f"{name}_x{mark}", f"{mark}-{name}")


class _Register:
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
    """Kaldi wants sentences to sort as their videos do, but `talk2_0` sorts before `talk_0`."""
    # ":" is the first character after the digits.
    return [video_id[:end] for end in range(1, len(video_id)) if f"{video_id[end:]}_" < "_:"]
