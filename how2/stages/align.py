"""Every word gets its times, and every sentence a score that decides whether it is kept."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from how2.common.errors import Flag, Unusable
from how2.config import AlignConfig
from how2.processing.alignment.result import AlignerOptions
from how2.records import Alignment, Sentence, Video
from how2.runner.ledger import require_finished
from how2.runner.stage import Output, Stage
from how2.workdir.manifest import Manifest

if TYPE_CHECKING:
    from how2.processing.alignment.result import Aligner

LOW_SCORE = "low_score"
# The official edges are loose by a few tenths of a second; a video that was re-edited is off by more.
_TIMELINE_TOLERANCE = 1.0


class Align(Stage[tuple[Video, list[Sentence]]]):
    name = command = "align"
    nothing_to_do = "no video has both sound and sentences"

    @property
    def manifest(self) -> Manifest[Alignment]:
        return self.workdir.alignments

    def check_settings(self) -> None:
        from how2.processing.alignment.aligners import check

        check(self._settings())

    def prepare(self) -> None:
        require_finished(self.workdir, self.workdir.sentences, "segment")

    def settings(self) -> Any:
        config = self.config.align
        model = self.context.model(config.model) if config.aligner == "ctc" else None
        return self.config.language, config.aligner, model, self.context.files(config.lexicon), config.padding

    def device(self) -> str | None:
        return self.config.align.device if self.config.align.aligner == "ctc" else None

    def verdict_settings(self) -> Any:
        return self.config.align.min_score

    def inputs(self) -> Iterator[tuple[str, Any]]:
        sentences = self.workdir.sentences.blocks()
        for video in self.context.videos:
            if video.media and video.id in sentences:
                yield video.id, (sentences[video.id].essence, self.context.files(video.media))

    def task(self, video_id: str) -> tuple[Video, list[Sentence]]:
        return self.video(video_id), self.workdir.sentences.of(video_id)

    def work(self, task: tuple[Video, list[Sentence]], folder: Path, threads: int) -> Output:
        from how2.processing.media.audio import stream_audio

        video, sentences = task
        rows = {sentence.id: _unaligned(sentence) for sentence in sentences}
        if spoken := [sentence for sentence in sentences if sentence.text]:
            aligner = _aligner(replace(self._settings(), threads=threads))
            # The gmm aligner's model hears nothing above 6.8 kHz.
            audio = stream_audio(
                self.workdir.resolve(str(video.media)), rough=self.config.align.aligner == "gmm"
            )
            aligned = aligner.align(audio, spoken)
            for sentence, found in zip(spoken, aligned.sentences, strict=True):
                row = rows[sentence.id]
                row.words, row.score, row.reason = found.words, found.score, found.reason
                row.video_score, row.cue_offset, row.cue_drift = aligned.score, aligned.offset, aligned.drift
                if not sentence.official:
                    row.start, row.end = found.start, found.end
        return list(rows.values()), _ends_early(video, sentences)

    def judge(self, output: Output) -> Output:
        threshold = self.config.align.min_score
        rows = [_judged(row, threshold) for row in output[0]]
        if not any(row.keep for row in rows):
            best = max(row.score or 0 for row in rows)
            detail = (
                f"No sentence was found in the audio: the best scores {best:.2f}, and {threshold} is needed."
            )
            return rows, Unusable("not_aligned", detail)
        return rows, _timeline_mismatch(rows) or output[1]

    def _settings(self) -> AlignerOptions:
        config = self.config.align
        return AlignerOptions(
            aligner=config.aligner,
            language=self.config.language,
            model=config.model,
            padding=config.padding,
            device=config.device,
            lexicon=config.lexicon and self.workdir.address(config.lexicon),
        )


@cache
def _aligner(config: AlignerOptions) -> "Aligner":
    from how2.processing.alignment.aligners import load_aligner

    return load_aligner(config)


def _unaligned(sentence: Sentence) -> Alignment:
    start, end = (sentence.start, sentence.end) if sentence.official else (None, None)
    return Alignment(
        id=sentence.id,
        video_id=sentence.video_id,
        text=sentence.text,
        start=start,
        end=end,
        score=None,
        keep=True,
        official=sentence.official,
    )


def _judged(row: Alignment, threshold: float) -> Alignment:
    if row.official:
        return replace(row, keep=True, reason=None)
    if row.reason not in (None, LOW_SCORE):
        return replace(row, keep=False)
    keep = (row.score or 0) >= threshold
    return replace(row, keep=keep, reason=None if keep else LOW_SCORE)


def _timeline_mismatch(rows: Sequence[Alignment]) -> Flag | None:
    """Whether the words of an official video are no longer spoken within their official segments."""
    scored = [row for row in rows if row.official and row.score is not None]
    shifts = [shift for row in scored if (shift := _shift(row)) is not None]
    if 2 * len(shifts) < len(scored):
        found = f"Only {len(shifts)} of {len(scored)} official sentences were found in the audio."
        return Flag("timeline_mismatch", f"{found} It may be another video, or another edit.")
    moved = [shift for shift in shifts if abs(shift) > _TIMELINE_TOLERANCE]
    if 4 * len(moved) > len(shifts):
        share = f"{len(moved)} of {len(shifts)} sentences"
        where = f"{share} are spoken {median(moved):+.1f} s from their official times."
        return Flag("timeline_mismatch", f"{where} Clips still follow the official times.")
    return None


def _shift(row: Alignment) -> float | None:
    """How far the speech sticks out of its official segment. None if it was not found with confidence."""
    times = [time for word in row.words for time in (word.start, word.end) if time is not None]
    if not times or row.start is None or row.end is None or (row.score or 0) < AlignConfig().min_score:
        return None
    return max(min(min(times) - row.start, 0), max(max(times) - row.end, 0), key=abs)


def _ends_early(video: Video, sentences: Sequence[Sentence]) -> Flag | None:
    last = max((sentence.end or 0 for sentence in sentences if sentence.official), default=0)
    if video.duration and last > video.duration + _TIMELINE_TOLERANCE:
        detail = f"The media ends at {video.duration:.1f} s, and the official segments at {last:.1f} s."
        return Flag("timeline_mismatch", detail)
    return None
