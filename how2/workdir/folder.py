"""The work folder: where everything lies, its format version, and its lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from how2 import records
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.workdir.manifest import Manifest

FORMAT = 1
MARKER = "how2.json"

_REPLACEABLE = (
    "account",
    "clips",
    "copies",
    "dataset",
    "downloads",
    "features",
    "fetched",
    "release",
    "sample",
    "settings.yaml",
)

Row = TypeVar("Row")


class _Marker(msgspec.Struct):
    format: int


class Workdir:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().resolve()
        self._prefix = f"{self.root}/"
        self.state = self.root / "state"
        self.dataset = self.root / "dataset"
        self.translations = self.root / "translations"
        self.settings = self.root / "settings.yaml"
        self._marker = self.root / MARKER

        self.videos = self._manifest("manifests/videos", records.Video, key="id")
        self.sentences = self._manifest(
            "manifests/sentences", records.Sentence, essence=("id", "text", "start", "end", "official")
        )
        self.alignments = self._manifest(
            "manifests/alignments", records.Alignment, essence=("id", "start", "end", "keep")
        )
        self.clips = self._manifest("manifests/clips", records.Clip, essence=("id", "checksum"))
        self.features = self._manifest("manifests/features", records.Features)
        self.members = self._manifest("manifests/splits", records.Member)
        self.failures = self._manifest("manifests/failures", records.Failure)
        # The three parts of features.jsonl, each made and redone apart from the others.
        self.speech = self._manifest("state/speech", records.SpeechFeatures)
        self.visual = self._manifest("state/visual", records.VisualFeatures)
        self.text = self._manifest("state/text", records.TextFeatures)
        self._check_format()

    def __reduce__(self) -> tuple[type["Workdir"], tuple[Path]]:
        # Another process opens the manifests for itself.
        return Workdir, (self.root,)

    def resolve(self, path: str) -> Path:
        """The file that a manifest's path names."""
        return self.root / path

    def relative(self, path: str | Path) -> str:
        """How a manifest names a file."""
        return str(path).removeprefix(self._prefix)

    def address(self, address: str) -> str:
        """A manifest's Kaldi address, "<ark>:<offset>", made absolute."""
        # A Path per sentence is many times slower.
        return address if address.startswith("/") else self._prefix + address

    def require(self, manifest: Manifest[Any], command: str) -> None:
        if manifest.exists():
            return
        # Name the earliest missing stage, lest the user walk back one refusal at a time.
        earliest = (
            "fetch" if not self.videos.exists() else "segment" if not self.sentences.exists() else command
        )
        then = "" if earliest == command else f", then the stages up to `how2 {command}`"
        raise How2Error(f"{self.root} has no {manifest.path.name} yet. Run `how2 {earliest}` first{then}.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for one writing command, creating it if need be."""
        from filelock import FileLock, Timeout

        self._refuse_foreign_files()
        self.state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise How2Error(f"{self.root} is busy: another how2 command is running in it.") from None
        try:
            if not self._marker.exists():
                write_bytes(self._marker, msgspec.json.encode(_Marker(FORMAT)) + b"\n")
            yield
        finally:
            lock.release()

    def _manifest(self, name: str, row_type: type[Row], **options: Any) -> Manifest[Row]:
        index = self.state / "cache" / f"{Path(name).name}.index"
        return Manifest(self.root / f"{name}.jsonl", row_type, index, **options)

    def _refuse_foreign_files(self) -> None:
        if self._marker.exists() or self.videos.exists():
            return
        if taken := [name for name in _REPLACEABLE if (self.root / name).exists()]:
            raise How2Error(
                f"{self.root} is not a how2 work folder, and how2 would overwrite its {', '.join(taken)}. "
                "Name a new or empty folder with -w."
            )

    def _check_format(self) -> None:
        if self.root.is_file():
            raise How2Error(f"{self.root} is a file, not a work folder.")
        if not self._marker.exists():
            return
        try:
            found = msgspec.json.decode(self._marker.read_bytes(), type=_Marker).format
        except msgspec.DecodeError as error:
            raise How2Error(f"{self._marker} is damaged: {error}.") from error
        if found > FORMAT:
            raise How2Error(
                f"{self.root} has format {found}, made by a newer how2. This one reads up to format "
                f"{FORMAT}: upgrade how2 to open it."
            )
