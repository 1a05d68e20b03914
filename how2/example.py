"""One sentence of a corpus, as the API and every measure see it. Files are read only when asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from how2.common.errors import How2Error, Unusable, require_extra
from how2.processing.faces.sightings import Sightings, read_track
from how2.processing.features.archives import apply_cmvn, read_matrix
from how2.processing.features.pooling import windows_in
from how2.processing.media.wav import read_clip, to_floats, wav_rate
from how2.records import Clip, VisualFeatures, Word
from how2.workdir.catalog import SentenceEntry, VideoEntry
from how2.workdir.columns import Column
from how2.workdir.folder import Workdir

Floats = NDArray[np.float32]

_MAX_SIDE_PIXELS = 8192
_MAX_FPS = 1000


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
        self.origin: str | None = entry.origin
        self.confidence: float | None = entry.sentence.confidence
        self.translations: dict[str, str] = entry.translations
        self.translation_origins: dict[str, str] = entry.translation_origins
        self.speaker: str | None = entry.speaker
        self.summary: str | None = video.video.summary
        self.start: float | None = entry.start
        self.end: float | None = entry.end
        self.score: float | None = entry.alignment.score if entry.alignment else None
        self.words: list[Word] = entry.alignment.words if entry.alignment else []
        # Its value in every column, or None where it has none.
        self.columns: dict[str, Any] = entry.columns

    def __repr__(self) -> str:
        return f"Example({self.id!r}, {self.text!r})"

    @property
    def sample_rate(self) -> int:
        """The sample rate of `audio()` in Hz: 16,000, unless `--sample-rate` asked for another."""
        return wav_rate(self._workdir.resolve(self._clip().audio))

    def audio(self) -> Floats:
        """Return the clip's mono samples, from -1 to 1, at its `sample_rate`."""
        return to_floats(read_clip(self._workdir.root, self._clip(), self.sample_rate))

    def frames(
        self, fps: float | None = None, size: int | tuple[int, int] | None = None
    ) -> NDArray[np.uint8]:
        """Return RGB frames, (frames, height, width, 3), decoded from the source video, so no MP4 is needed.

        Without `fps` they are all the frames of the clip. `size` is the short side, or (height, width).
        """
        from how2.processing.media.frames import read_frames

        sides = [] if size is None else np.atleast_1d(size).tolist()
        if not (len(sides) <= 2 and all(side in range(1, _MAX_SIDE_PIXELS + 1) for side in sides)):
            raise How2Error(
                f"The size is a short side or (height, width), up to {_MAX_SIDE_PIXELS}, not {size!r}."
            )
        if fps is not None and not 0 < fps <= _MAX_FPS:
            raise How2Error(f"The frames per second must be above 0 and at most {_MAX_FPS}, not {fps!r}.")
        media = self.source_video()
        if self._entry.span is None:
            raise self._lacks("frames", "align")
        chosen = (int(sides[0]), int(sides[1])) if len(sides) == 2 else int(sides[0]) if sides else None
        try:
            return read_frames(media, self._entry.span, fps, chosen)
        except Unusable as error:
            raise How2Error(f"The frames of {self.id} cannot be read. {error.detail}") from error

    def mouth(self) -> NDArray[np.uint8]:
        """Return the speaker's mouth in grey, (frames, 96, 96), at 25 a second and in step with `audio()`.

        A frame in which the speaker is not seen is black.
        """
        track = self.face_track()
        require_extra("faces", "cropping mouths")
        from how2.processing.faces.mouths import crop_mouths

        try:
            ((_, mouths),) = crop_mouths(self.source_video(), [track])
        except Unusable as error:
            raise How2Error(f"The frames of {self.id} cannot be read. {error.detail}") from error
        return mouths

    def face_track(self) -> Sightings:
        """Return a record for each frame of `mouth()`, with its `time` in the source and the face's `box`."""
        span = self._entry.span
        if span and (track := read_track(self._workdir.root, self.video_id, self.id, span)) is not None:
            return track
        raise How2Error(f"{self.id} has no face: no speaker is visible, or `how2 run --faces` has not run.")

    def source_video(self) -> Path:
        """Return the file that the frames are read from."""
        if self._pictured is None:
            raise How2Error(f"{self.id} has no frames: its source is sound alone, or was never obtained.")
        if not (media := self._workdir.resolve(self._pictured)).is_file():
            raise How2Error(f"The frames of {self.id} are read from {media}, which is gone.")
        return media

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

    def sentence_windows(self) -> Floats:
        """Return the visual vectors on screen during this sentence, as windows x the model's width."""
        visual, span = self._visual(), self._entry.span
        if visual.times is None or span is None or self._entry.visual_row is None:
            raise self._lacks("visual vectors of its own", "extract-features")
        numbers, _ = windows_in(np.load(self._workdir.resolve(visual.times)), span)
        return np.array(np.load(self._workdir.resolve(visual.windows), mmap_mode="r")[numbers], np.float32)

    def video_vector(self) -> Floats:
        """Return the mean of the visual vectors over the whole video."""
        return np.load(self._workdir.resolve(self._visual().pooled))

    def video_windows(self) -> Floats:
        """Return the whole video's visual vectors, as windows x the model's width."""
        return np.load(self._workdir.resolve(self._visual().windows))

    def _clip(self) -> Clip:
        if self._entry.clip is None:
            raise self._lacks("audio", "cut")
        return self._entry.clip

    def _visual(self) -> VisualFeatures:
        if self._features.visual is None:
            raise self._lacks("visual features", "extract-features")
        return self._features.visual

    def _lacks(self, what: str, command: str) -> How2Error:
        return How2Error(
            f"{self.id} has no {what}: its video lacks the source, or `how2 {command}` has not run."
        )


class CustomStage(ABC):
    """A stage of your own, which a config names by its import path. docs/custom-stages.md builds one.

    Each worker makes one instance, with the config's `settings` as the constructor's keyword arguments.
    """

    # The type, unit and meaning of its rows' fields. Any other field is a column all the same.
    columns: Sequence[Column] = ()

    @abstractmethod
    def process(self, examples: list[Example], folder: Path) -> Iterable[dict[str, Any]]:
        """Yield the manifest's rows for one video, given its kept sentences in the order spoken.

        Any files go into the empty `folder`. Raise `how2.Unusable` to set the video aside.
        """
