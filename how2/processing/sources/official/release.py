"""The official release's files: from a copy, the cache or the network, and checked by checksum."""

import bz2
import hashlib
import io
import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import requests
import yaml

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import bundled, write_bytes

_TIMEOUT_SECONDS = 8


class Size(msgspec.Struct):
    """The size of one split, as the paper's Table 1 gives it."""

    videos: int
    hours: float
    sentences: int | None = None


class Description(msgspec.Struct):
    """The content of metadata/release.yaml, which explains each field."""

    commit: str
    release_url: str
    video_url: str
    archive_url: str
    table_1: dict[str, dict[str, Size]]
    files: dict[str, str | None]
    rebuilt: dict[str, str]
    archives: dict[str, str]


@cache
def description() -> Description:
    """Return what is known of the release: its addresses, checksums and sizes."""
    return msgspec.convert(yaml.safe_load((bundled("metadata") / "release.yaml").read_bytes()), Description)


def sha1(path: Path) -> str:
    """Return a file's SHA-1."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def matches(data: bytes, checksum: str | None) -> bool:
    """Return whether bytes have a SHA-1, or a git blob hash written as `git:<hash>`. None always matches."""
    if checksum and checksum.startswith("git:"):
        return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == checksum.removeprefix("git:")
    return checksum is None or hashlib.sha1(data).hexdigest() == checksum


@dataclass
class Release:
    """Reads the release's files by their names in the how2-dataset repository."""

    # Where downloads are cached.
    folder: Path
    in_copies: Callable[[str], Iterable[Path]]
    # Without one, nothing is downloaded.
    url: str | None
    proxy: str | None

    def read(self, name: str) -> bytes | None:
        """Return a file's bytes, or None if it is nowhere to be had."""
        checksum, cached = description().files[name], self.folder / name
        damaged = []
        for path in (*self.in_copies(name), *([cached] if cached.exists() else [])):
            if matches(data := path.read_bytes(), checksum):
                return data
            damaged.append(path)
        if downloaded := self.url and self._download(self.url.rstrip("/"), name):
            if not matches(downloaded, checksum):
                raise How2Error(
                    f"The download of {name} from {self.url} does not match its official checksum."
                )
            write_bytes(cached, downloaded)
            return downloaded
        for path in damaged:
            say(f"{path} does not match the checksum of the official {name}.")
        return None

    def offsets(self, split: str) -> dict[str, tuple[int, int]]:
        """Return each sentence's first and past-last character in its video's subtitles."""
        data = self.read(f"data/{split}/offsets.bin.bz2")
        return _OffsetsUnpickler(io.BytesIO(bz2.decompress(data))).load() if data else {}

    def subtitle_checksums(self) -> dict[str, str]:
        """Return the SHA-1 of each video's subtitle file as it was in 2018."""
        lines = (self.read("sha1/vtt") or b"").decode().splitlines()
        return {Path(path).name[:11]: checksum for checksum, path in map(str.split, lines)}

    def _download(self, folder: str, name: str) -> bytes | None:
        # All but the scoring examples lie in the repository's reproduce/300h.
        url = f"{folder.removesuffix('/reproduce/300h') if name.startswith('eval/') else folder}/{name}"
        proxies = None if self.proxy is None else dict.fromkeys(("http", "https", "all"), self.proxy)
        try:
            response = requests.get(url, timeout=_TIMEOUT_SECONDS, proxies=proxies)
        except requests.RequestException as error:
            raise How2Error(
                f"Cannot download {url}. Check the network and any proxy, or add --offline and name a "
                "clone of the how2-dataset repository with --from."
            ) from error
        if response.status_code not in (200, 404):
            raise How2Error(f"{url} answers {response.status_code} {response.reason}. Try again later.")
        return response.content if response.ok else None


class _OffsetsUnpickler(pickle.Unpickler):
    """Loads the release's pickle, and refuses one that would run any code."""

    def find_class(self, module: str, name: str) -> type:
        if (module, name) != ("collections", "OrderedDict"):
            raise pickle.UnpicklingError(f"{module}.{name} has no place in the offsets.")
        return OrderedDict
