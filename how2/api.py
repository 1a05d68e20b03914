"""The public classes: reading an assembled corpus, and adding a stage. Files are read only when asked for."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import How2Error, Unusable
from how2.processing.features.archives import apply_cmvn, read_matrix
from how2.processing.media.wav import read_wav
from how2.records import Member, VisualFeatures, Word
from how2.workdir.catalog import Catalog, SentenceEntry, VideoEntry
from how2.workdir.folder import Workdir

if TYPE_CHECKING:
    import pandas

Floats = NDArray[np.float32]

_COLUMNS = ("id", "video_id", "start", "end", "score", "text", "origin", "speaker")
_LARGEST_SIDE, _HIGHEST_RATE = 8192, 1000


class Example:
    """One sentence. The attributes are in memory; the methods read files."""

    def __init__(self, workdir: Workdir, video: VideoEntry, entry: SentenceEntry) -> None:
        self._workdir = workdir
        self._features = video.features
        self._entry = entry
        self._pictured = video.video.media if video.video.has_picture else None
        self.id: str = entry.sentence.id
        self.video_id: str = video.video.id
        self.text: str | None = entry.text
        # "machine" if a recogniser wrote the text, which then has its `confidence`, from 0 to 1.
        self.origin: str | None = entry.sentence.origin or ("subtitles" if self.text else None)
        self.confidence: float | None = entry.sentence.confidence
        self.translations: dict[str, str] = entry.translations
        self.translation_origins: dict[str, str] = entry.translation_origins
        self.speaker: str | None = entry.speaker
        self.summary: str | None = video.video.summary
        self.start: float | None = entry.span[0] if entry.span else None
        self.end: float | None = entry.span[1] if entry.span else None
        self.score: float | None = entry.alignment.score if entry.alignment else None
        self.words: list[Word] = entry.alignment.words if entry.alignment else []

    def __repr__(self) -> str:
        return f"Example({self.id!r}, {self.text!r})"

    def audio(self) -> Floats:
        """Return the clip's 16 kHz mono samples, from -1 to 1."""
        if self._entry.clip is None:
            raise self._lacks("audio", "cut")
        return np.divide(read_wav(self._workdir.resolve(self._entry.clip.audio)), 32768, dtype=np.float32)

    def frames(
        self, fps: float | None = None, size: int | tuple[int, int] | None = None
    ) -> NDArray[np.uint8]:
        """Return RGB frames, (frames, height, width, 3), decoded from the source video, so no MP4 is needed.

        Without `fps` they are all the frames of the clip. `size` is the short side, or (height, width).
        """
        from how2.processing.media.frames import read_frames

        sides = [] if size is None else np.atleast_1d(size).tolist()
        if not (len(sides) <= 2 and all(side in range(1, _LARGEST_SIDE + 1) for side in sides)):
            raise How2Error(
                f"The size is a short side or (height, width), up to {_LARGEST_SIDE}, not {size!r}."
            )
        if fps is not None and not 0 < fps <= _HIGHEST_RATE:
            raise How2Error(
                f"The frames per second must be above 0 and at most {_HIGHEST_RATE}, not {fps!r}."
            )
        if self._pictured is None:
            raise How2Error(f"{self.id} has no frames: its source is sound alone, or was never obtained.")
        if self._entry.span is None:
            raise self._lacks("frames", "align")
        if not (media := self._workdir.resolve(self._pictured)).is_file():
            raise How2Error(f"The frames of {self.id} are read from {media}, which is gone.")
        chosen = (int(sides[0]), int(sides[1])) if len(sides) == 2 else int(sides[0]) if sides else None
        try:
            return read_frames(media, self._entry.span, fps, chosen)
        except Unusable as error:
            raise How2Error(f"The frames of {self.id} cannot be read. {error.detail}") from error

    def features(self, normalised: bool = True) -> Floats:
        """Return frames x 43 filter bank and pitch features, by default after the video's CMVN."""
        if self._entry.matrix is None or self._features.speech is None:
            raise self._lacks("speech features", "extract-features")
        matrix = read_matrix(self._workdir.address(self._entry.matrix))
        if normalised:
            matrix = apply_cmvn(matrix, read_matrix(self._workdir.address(self._features.speech.cmvn)))
        return np.asarray(matrix, np.float32)

    def sentence_vector(self) -> Floats:
        """Return the mean of the visual vectors over this sentence."""
        sentences = self._visual().sentences
        if sentences is None or self._entry.visual_row is None:
            raise self._lacks("visual vector of its own", "extract-features")
        return np.array(np.load(self._workdir.resolve(sentences), mmap_mode="r")[self._entry.visual_row])

    def video_vector(self) -> Floats:
        """Return the mean of the visual vectors over the whole video."""
        return np.load(self._workdir.resolve(self._visual().pooled))

    def video_windows(self) -> Floats:
        """Return the whole video's visual vectors, as windows of 16 frames x the model's width."""
        return np.load(self._workdir.resolve(self._visual().windows))

    def _visual(self) -> VisualFeatures:
        if self._features.visual is None:
            raise self._lacks("visual features", "extract-features")
        return self._features.visual

    def _lacks(self, what: str, command: str) -> How2Error:
        return How2Error(
            f"{self.id} has no {what}: its video lacks the source, or `how2 {command}` has not run."
        )


class Split(Sequence[Example]):
    """A split's sentences, by video and then in order of speech. It can be a torch map-style dataset."""

    def __init__(self, workdir: Workdir, name: str, members: list[Member]) -> None:
        self.name = name
        self._catalog = Catalog(workdir)
        self._members = members
        self._firsts = [0, *accumulate(len(member.sentences) for member in members)]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __iter__(self) -> Iterator[Example]:
        for member in self._members:
            yield from self._examples(member)

    @overload
    def __getitem__(self, key: int | str) -> Example: ...
    @overload
    def __getitem__(self, key: slice) -> list[Example]: ...
    def __getitem__(self, key: int | str | slice) -> Example | list[Example]:
        """Return a sentence by its position or its id, or a list of them by a slice."""
        if isinstance(key, slice):
            return [self[position] for position in range(len(self))[key]]
        position = self._positions[key] if isinstance(key, str) else range(len(self))[key]
        number = bisect_right(self._firsts, position) - 1
        return self._examples(self._members[number])[position - self._firsts[number]]

    def table(self) -> "pandas.DataFrame":
        """Return a row per sentence: its ids, times, score, text, origin, speaker and translations."""
        import pandas

        rows = [
            {name: getattr(example, name) for name in _COLUMNS}
            | {f"text_{language}": text for language, text in example.translations.items()}
            for example in self
        ]
        return pandas.DataFrame(rows)

    @cached_property
    def _positions(self) -> dict[str, int]:
        ids = (sentence for member in self._members for sentence in member.sentences)
        return {sentence: position for position, sentence in enumerate(ids)}

    def _examples(self, member: Member) -> list[Example]:
        video = self._catalog.assembled(member)
        return [Example(self._catalog.workdir, video, entry) for entry in video.sentences]


class Corpus(Mapping[str, Split]):
    """The splits of a work folder on which `how2 assemble` has run. `test` also finds How2's `dev5`."""

    def __init__(self, workdir: str | Path) -> None:
        opened = Workdir(workdir)
        members: dict[str, list[Member]] = {}
        for member in Catalog(opened).members():
            members.setdefault(str(member.split), []).append(member)
        self._splits = {name: Split(opened, name, each) for name, each in sorted(members.items())}

    def __getitem__(self, name: str) -> Split:
        found = "dev5" if name == "test" and "test" not in self._splits else name
        if found not in self._splits:
            raise KeyError(f"There is no {name} split. This corpus has: {', '.join(self._splits)}.")
        return self._splits[found]

    def __iter__(self) -> Iterator[str]:
        return iter(self._splits)

    def __len__(self) -> int:
        return len(self._splits)


class CustomStage(ABC):
    """A stage of your own, which a config names by its import path. docs/custom-stages.md builds one.

    Each worker makes one instance, with the config's `settings` as the constructor's keyword arguments.
    """

    @abstractmethod
    def process(self, examples: list[Example], folder: Path) -> Iterable[dict[str, Any]]:
        """Yield the manifest's rows for one video, given its kept sentences in the order spoken.

        Any files go into the empty `folder`. Raise `how2.Unusable` to set the video aside.
        """
