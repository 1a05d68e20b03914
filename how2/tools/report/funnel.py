"""The way from sources to kept hours, with every video, sentence and second accounted for."""

from collections import defaultdict
from collections.abc import Iterator

from how2.records import Tally
from how2.tools.report.outcomes import STAGES, Loss, VideoOutcome, loss_of

BETWEEN_SENTENCES = Loss("segment", "between_sentences")
# The most videos that are listed under one reason. failures.jsonl and splits.jsonl name the rest.
_MAX_EXAMPLES = 100


class VideoTally(Tally):
    """A tally with some of its videos, each with what was said of it."""

    examples: list[tuple[str, str]] = []

    def add_video(self, video_id: str, detail: str) -> None:
        """Count a video, and list it if there is room."""
        self.videos += 1
        if len(self.examples) < _MAX_EXAMPLES:
            self.examples.append((video_id, detail))


class Funnel:
    """Adds up the losses of all videos."""

    def __init__(self) -> None:
        self.found = Tally()
        self.flags: dict[Loss, VideoTally] = defaultdict(VideoTally)
        self.losses: dict[Loss, VideoTally] = defaultdict(VideoTally)

    def add(self, outcome: VideoOutcome) -> None:
        """Count one video, and share its length among its kept sentences and its losses."""
        video = outcome.entry.video
        if outcome.loss:
            self.losses[outcome.loss].add_video(video.id, outcome.detail)
        for flag in outcome.flags:
            self.flags[loss_of(flag)].add_video(video.id, flag.detail)
        kept = 0.0
        lost: dict[Loss, float] = defaultdict(float)
        for entry, loss in outcome.sentences:
            if not loss:
                kept += entry.duration or 0
                continue
            self.losses[loss].sentences += 1
            # Without media, the subtitles' times measure nothing that the corpus could have had.
            cues = (entry.sentence.start, entry.sentence.end) if video.duration else (None, None)
            start, end = entry.span or cues
            if start is not None and end is not None:
                lost[loss] += max(0.0, end - start)
        spoken = sum(lost.values())
        rest = max(0.0, video.duration - kept) if video.duration else spoken
        self.found.add(1, len(outcome.sentences), kept + rest)
        # Subtitles that overlap or outlast the media cannot lose more time than there is.
        scale = rest / spoken if spoken > rest else 1.0
        for loss, seconds in lost.items():
            self.losses[loss].seconds += seconds * scale
        if rest > spoken:
            without_sentences = None if outcome.sentences else outcome.loss
            self.losses[without_sentences or BETWEEN_SENTENCES].seconds += rest - spoken

    def steps(self) -> Iterator[tuple[str, dict[Loss, VideoTally], Tally]]:
        """Yield each command with what it lost, the largest loss first, and what was left after it."""
        left = self.found
        for stage in STAGES:
            losses = [item for item in self.losses.items() if item[0].stage == stage]
            losses.sort(key=lambda item: (-item[1].videos, -item[1].sentences, item[0]))
            left = Tally(
                left.videos - sum(lost.videos for _, lost in losses),
                left.sentences - sum(lost.sentences for _, lost in losses),
                max(0.0, left.seconds - sum(lost.seconds for _, lost in losses)),
            )
            yield stage, dict(losses), left
