"""Video ids that are safe as file names and as Kaldi speakers, and the register that keeps them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count, product, takewhile
from pathlib import Path

import msgspec

from how2.common.errors import How2Error
from how2.common.files import digest, write_bytes
from how2.processing.sources.names import folded, split_name
from how2.workdir.folder import Workdir

_UNSAFE = re.compile(r'[\s/\\<>:"|?*\x00-\x1f\x7f]+|^\.+|\.+$')
# Windows takes these for devices, whatever suffix follows.
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|conin\$|conout\$)(?=\.|$)", re.IGNORECASE)
# File names end at 255 bytes, and a clip's name adds to the id.
_MAX_BYTES = 180
_REGISTER = "register.json"


def assign(names: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Return an id for each key of `names`: the one it was `given` before, or the nearest to its name."""
    ids = dict(given)
    new = {key: safe_name(name) for key, name in names.items() if key not in given}
    if not new:
        return ids
    taken = set(given.values())
    # macOS and Windows take `Talk` and `talk` for one folder.
    folders = {each.casefold() for each in taken}
    clashing = {prefix for each in taken for prefix in _clashing_prefixes(each)}

    def is_free(name: str) -> bool:
        is_taken = name.casefold() in folders or name in clashing
        return not is_taken and taken.isdisjoint(_clashing_prefixes(name))

    # Longest first, so that of `talk` and `talk2` the shorter one yields. A suffix is enough to mend it.
    for key in sorted(new, key=lambda key: (new[key] != names[key], -len(new[key]), key)):
        ids[key] = name = next(filter(is_free, _variants(new[key])))
        taken.add(name)
        folders.add(name.casefold())
        clashing.update(_clashing_prefixes(name))
    return ids


def with_folders(names: Mapping[str, str], paths: Mapping[str, str]) -> dict[str, str]:
    """Return the names, with as many of its folders before each as tell it from its namesakes: `ann_talk`.

    `paths` has the file of each key that is not online.
    """
    namesakes: dict[str, list[str]] = defaultdict(list)
    for key in paths:
        namesakes[folded(names[key])].append(key)
    found = dict(names)
    for keys in (each for each in namesakes.values() if len(each) > 1):
        folders = {key: Path(paths[key]).parent.parts for key in keys}
        # The folders that all have in common say nothing, and would show the machine's layout in exports.
        levels = zip(*folders.values(), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        for depth in range(1, max(map(len, folders.values())) - shared + 1):
            found |= {key: "_".join([*folders[key][shared:][-depth:], names[key]]) for key in keys}
            if len({found[key] for key in keys}) == len(set(folders.values())):
                break
    return found


def safe_name(name: str, most_bytes: int = _MAX_BYTES) -> str:
    """Return a name without what Kaldi, Linux, macOS or Windows forbids in an id or a file name."""
    safe = _UNSAFE.sub("_", name.strip().encode()[:most_bytes].decode(errors="ignore")) or "video"
    return f"_{safe}" if _DEVICE.match(safe) else safe


def _variants(name: str) -> Iterator[str]:
    yield name
    for attempt in count():
        mark = digest(f"{name} {attempt}".encode())[:6]
        # In turn, these sort before the ids that extend the name, after the name itself, and elsewhere.
        yield from (f"{name}-{mark}", f"{name}_x{mark}", f"{mark}-{name}")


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
    # The id that each source's key was given. It stays taken while the video is away.
    ids: dict[str, str] = {}
    # The split of each of a recipe's videos that --limit, --split or --ids left out.
    passed_over: dict[str, str] = {}
    # The content hash of each key's first file, by which it is known again in another folder.
    contents: dict[str, str] = {}
    # The files whose checksums in a recipe do not fit the recipe's own entries.
    altered: list[str] = []


def follow_moves(before: Register, contents: Mapping[str, str | None]) -> dict[str, str]:
    """Return the ids that were given, each under the key that its video has now.

    `contents` has the keys that were found. A new key takes over from one that is away if it has the same
    name, and either the same folder or the same content.
    """
    ids, away = dict(before.ids), defaultdict(list)
    for key in sorted(ids.keys() - contents.keys()):
        away[key_name(key)].append(key)
    new = sorted(key for key, content in contents.items() if content and key not in ids)
    tests: list[Callable[[str, str], bool]] = [
        lambda old, key: before.contents.get(old) == contents[key],
        lambda old, key: Path(old).parent == Path(key).parent,
    ]
    for is_same, key in product(tests, new):
        candidates = away[key_name(key)]
        if key not in ids and (old := next((each for each in candidates if is_same(each, key)), None)):
            candidates.remove(old)
            ids[key] = ids.pop(old)
    return ids


def key_name(key: str) -> str:
    """Return the name of a local video's key: that of its media or its subtitles, without a suffix."""
    stem, kind = split_name(Path(key).name)
    return folded(stem if kind == "media" else Path(key).name)


def read_register(workdir: Workdir) -> Register:
    """Return the work folder's register, which is empty before the first `fetch`."""
    path = workdir.state / _REGISTER
    try:
        return msgspec.json.decode(path.read_bytes(), type=Register) if path.exists() else Register()
    except msgspec.DecodeError as error:
        raise How2Error(f"{path} is damaged ({error}). Delete it, and videos get their ids anew.") from error


def write_register(workdir: Workdir, register: Register) -> None:
    """Replace the work folder's register."""
    write_bytes(workdir.state / _REGISTER, msgspec.json.encode(register))
