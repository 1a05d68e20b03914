"""Each kept sentence gets a WAV and an MP4, and each video one WAV of all its sound."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from how2.common.errors import Flag, Unusable
from how2.records import Alignment, Clip, Video
from how2.runner.ledger import require_finished
from how2.runner.stage import Output, Stage
from how2.workdir.manifest import Manifest

Spans = dict[str, tuple[float, float]]


class Cut(Stage[tuple[Video, Spans]]):
    name = command = "cut"
    files = "clips"
    nothing_to_do = "no video has sound and a kept sentence"

    @property
    def manifest(self) -> Manifest[Clip]:
        return self.workdir.clips

    def prepare(self) -> None:
        require_finished(self.workdir, self.workdir.alignments, "align")

    def inputs(self) -> Iterator[tuple[str, Any]]:
        config = self.config.cut
        aligned = self.context.aligned()
        for video in self.context.videos:
            if video.media and video.id in aligned:
                encoding = config if config.video and video.has_picture else None
                yield video.id, (aligned[video.id], self.context.files(video.media), encoding)

    def task(self, video_id: str) -> tuple[Video, Spans]:
        return self.video(video_id), kept_spans(self.workdir.alignments.of(video_id))

    def work(self, task: tuple[Video, Spans], folder: Path, threads: int) -> Output:
        from how2.processing.media.clips import Encoding, cut_clips

        video, spans = task
        config = self.config.cut
        recording = f"{video.id}.wav"
        encoding = Encoding(config.crf, config.preset) if config.video else None
        cut = cut_clips(self.workdir.resolve(str(video.media)), spans, folder, folder / recording, encoding)
        rows = [
            Clip(
                id=name,
                video_id=video.id,
                audio=self.path(video.id, clip.audio.name),
                video=self.path(video.id, clip.video.name) if clip.video else None,
                start=start,
                end=end,
                recording=self.path(video.id, recording),
                checksum=clip.checksum,
            )
            for name, (start, end) in spans.items()
            if (clip := cut.get(name))
        ]
        if len(rows) == len(spans):
            return rows, None
        detail = f"{len(spans) - len(rows)} of {len(spans)} sentences start after the end of the media."
        if not rows:
            raise Unusable("media_too_short", detail)
        return rows, Flag("media_too_short", detail)


def kept_spans(rows: Iterable[Alignment]) -> Spans:
    return {
        row.id: (row.start, row.end)
        for row in rows
        if row.keep and row.start is not None and row.end is not None
    }
