"""The work folder: where everything lies, its format version, and its lock."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import FileLock, Timeout

from how2 import records
from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import copy_folder, digest, read_text, write_bytes
from how2.workdir.manifest import DamagedManifest, Manifest

FORMAT = 2
MARKER = "how2.json"
# A manifest that is newer than users' own stages has a dot in its name, which none of theirs can have.
SPEAKERS = "diarization.speakers"

# What how2 writes into a work folder, and may replace.
OUTPUTS = (
    "account",
    "clips",
    "copies",
    "dataset",
    "downloads",
    "features",
    "fetched",
    "merged",
    "release",
    "sample",
    "settings.yaml",
)

Row = TypeVar("Row")


class _Marker(msgspec.Struct):
    format: int


class Workdir:
    """The paths and manifests of a work folder. Opening one writes nothing."""

    def __init__(self, root: str | Path, cache: Path | None = None) -> None:
        """Open the folder at `root`. Its indexes go into the folder `cache`, or else into state/cache/."""
        self._cache = cache
        self.root = Path(root).expanduser().resolve()
        self._prefix = os.path.join(self.root, "")  # noqa: PTH118 - a Path cannot end with a separator
        self.state = self.root / "state"
        # Where the runner keeps its records. For an older format that is only read, a converted copy.
        self.ledgers = self.state
        self.speaker_ids = self.state / "speaker-ids.json"
        self.dataset = self.root / "dataset"
        self.downloads = self.root / "downloads"
        self.assignments = self.state / "assignments.json"
        self.translations = self.root / "translations"
        self.decisions = self.root / "decisions"
        self.logs = self.root / "logs"
        self.settings = self.root / "settings.yaml"
        self._marker = self.root / MARKER
        self.is_locked = False

        self._manifests: dict[str, Manifest[Any]] = {}
        self.videos = self._declare("manifests/videos", records.Video, key="id")
        self.sentences = self._declare("manifests/sentences", records.Sentence)
        self.alignments = self._declare("manifests/alignments", records.Alignment)
        self.clips = self._declare("manifests/clips", records.Clip)
        self.features = self._declare("manifests/features", records.Features)
        self.speakers = self._declare(f"manifests/{SPEAKERS}", records.VideoSpeakers)
        self.members = self._declare("manifests/splits", records.Member)
        self.failures = self._declare("manifests/failures", records.Failure)
        # The videos that `how2 merge` brought in, and those that `how2 remove` took out.
        self.merged = self._declare("merged/merged.videos", records.Video, key="id")
        self.removed = self._declare("decisions/removed.videos", records.Removed)
        # The three parts of features.jsonl, each made and redone apart from the others.
        self.speech = self._declare("state/speech", records.SpeechFeatures)
        self.visual = self._declare("state/visual", records.VisualFeatures)
        self.text = self._declare("state/text", records.TextFeatures)
        self.format = self._read_format()

    def __reduce__(self) -> tuple[type["Workdir"], tuple[Path]]:
        # Another process opens the manifests for itself.
        return Workdir, (self.root,)

    @property
    def cache(self) -> Path:
        """The folder of what can be made again from the manifests and the sources."""
        return self._cache or self.ledgers / "cache"

    def with_cache_in(self, folder: Path) -> "Workdir":
        """Return the same work folder with its cache copied to `folder`, so that reading writes nothing."""
        with suppress(FileNotFoundError):
            copy_folder(self.cache, folder)
        return Workdir(self.root, folder)

    def exists(self) -> bool:
        """Return whether a command has written to this folder."""
        return self._marker.exists() or self.videos.exists()

    def has_dataset(self) -> bool:
        """Return whether `assemble` has put any video into a split."""
        with suppress(DamagedManifest):
            return any(member.split for member in self.members)
        return False

    def translation_files(self) -> list[Path]:
        """Return each target language's file of drafts and post-edits."""
        return sorted(self.translations.glob("*.jsonl"))

    def manifest(self, name: str) -> Manifest[Any]:
        """Return a manifest by its file's stem. One that has no record type holds dictionaries."""
        return self._manifests.get(name) or self._declare(f"manifests/{name}", dict)

    def resolve(self, path: str) -> Path:
        """Return the file that a manifest's path names."""
        return self.root / path

    def relative(self, path: str | Path) -> str:
        """Return a file's name for a manifest: relative, with forward slashes, if it is in this folder."""
        text = str(path)
        return text.removeprefix(self._prefix).replace(os.sep, "/") if text.startswith(self._prefix) else text

    def address(self, address: str) -> str:
        """Return a manifest's path, or its Kaldi address "<ark>:<offset>", made absolute."""
        return os.path.join(self._prefix, address)  # noqa: PTH118 - a Path per sentence is many times slower

    def keep_copy(self, path: str) -> None:
        """Copy a user's list into the work folder, or say that the last copy is used because it is gone."""
        original, copy = self.resolve(path), self.resolve(_copy_of(path))
        if not original.is_file():
            if copy.exists():
                say(f"{original} is gone, so its copy is used. `--forget {original}` drops it.")
            return
        if self._names_removed_sentence(original):
            copy.unlink(missing_ok=True)
            return
        content, before = original.read_bytes(), copy.read_bytes() if copy.exists() else None
        if before and not content.startswith(before):
            # What was deleted or typed over may be wanted again.
            write_bytes(copy.parent / "earlier" / f"{digest(before)[:8]}-{original.name}", before)
        if content != before:
            write_bytes(copy, content)

    def delete_copies_of_removed(self) -> None:
        """Delete each copy of a user's list that names a sentence of a removed video, as it may quote it."""
        for copy in filter(self._names_removed_sentence, [*self.decisions.glob("lists/**/*-*")]):
            copy.unlink()

    def original_or_copy(self, path: str) -> str:
        """Return the path of a user's list, or that of its copy if it has been moved or deleted."""
        is_gone = not self.resolve(path).is_file() and self.resolve(_copy_of(path)).exists()
        return _copy_of(path) if is_gone else path

    def require(self, manifest: Manifest[Any], command: str) -> None:
        """Raise an error that names the command to run, unless the manifest that it writes exists."""
        if manifest.exists():
            return
        # Naming the earliest missing stage spares the user a refusal for each one in between.
        earliest = (
            "fetch" if not self.videos.exists() else "segment" if not self.sentences.exists() else command
        )
        then = "" if earliest == command else f", then the stages up to `how2 {command}`"
        raise How2Error(f"{self.root} has no {manifest.path.name} yet. Run `how2 {earliest}` first{then}.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for one writing command, creating it if need be."""
        self._refuse_foreign_files()
        self.state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise How2Error(f"{self.root} is busy: another how2 command is running in it.") from None
        try:
            # Another command may have migrated it meanwhile.
            self.format = self._read_format()
            if not self._marker.exists():
                self.mark_format()
            self.is_locked = True
            yield
        finally:
            self.is_locked = False
            lock.release()

    def mark_format(self) -> None:
        """Record that the folder has today's format."""
        write_bytes(self._marker, msgspec.json.encode(_Marker(FORMAT)) + b"\n")
        self.format = FORMAT

    def _names_removed_sentence(self, path: Path) -> bool:
        if videos := "|".join(map(re.escape, self.removed.blocks())):
            with suppress(How2Error):
                return bool(re.search(rf"(?<![\w-])({videos})_\d", read_text(path), re.IGNORECASE))
        return False

    def _declare(self, path: str, row_type: type[Row], key: str = "video_id") -> Manifest[Row]:
        name = Path(path).name
        cache = self._cache or self.state / "cache"
        self._manifests[name] = Manifest(self.root / f"{path}.jsonl", row_type, cache, key)
        return self._manifests[name]

    def _refuse_foreign_files(self) -> None:
        if self.exists():
            return
        if taken := [name for name in OUTPUTS if (self.root / name).exists()]:
            raise How2Error(
                f"{self.root} is not a how2 work folder, and how2 would overwrite its {', '.join(taken)}. "
                "Name a new or empty folder with -w."
            )

    def _read_format(self) -> int:
        if self.root.is_file():
            raise How2Error(f"{self.root} is a file, not a work folder.")
        if not self._marker.exists():
            return FORMAT
        try:
            found = msgspec.json.decode(self._marker.read_bytes(), type=_Marker).format
        except msgspec.DecodeError as error:
            raise How2Error(f"{self._marker} is damaged: {error}.") from error
        if found > FORMAT:
            raise How2Error(
                f"{self.root} has format {found}, made by a newer how2. This one reads up to format "
                f"{FORMAT}: upgrade how2 to open it."
            )
        return found


def _copy_of(path: str) -> str:
    return f"decisions/lists/{digest(os.fsencode(path))[:8]}-{Path(path).name}"
