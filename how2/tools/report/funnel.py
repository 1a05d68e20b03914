"""The way from sources to kept hours, with every video, sentence and second accounted for."""

from collections import defaultdict
from dataclasses import dataclass, field

from how2.tools.report.fates import STAGES, Loss, VideoFate, aligned_seconds, best_span, stage_of

BETWEEN_SENTENCES = Loss("segment", "between_sentences")
# failures.jsonl and splits.jsonl name the rest.
LISTED_VIDEOS = 100


@dataclass
class Amount:
    videos: int = 0
    sentences: int = 0
    seconds: float = 0.0
    # Some of the videos, each with what was said of it.
    examples: list[tuple[str, str]] = field(default_factory=list)

    def add_video(self, video_id: str, detail: str) -> None:
        self.videos += 1
        if len(self.examples) < LISTED_VIDEOS:
            self.examples.append((video_id, detail))


@dataclass
class Step:
    stage: str
    losses: dict[Loss, Amount]
    left: Amount


class Funnel:
    def __init__(self) -> None:
        self.found = Amount()
        self.flags: dict[Loss, Amount] = defaultdict(Amount)
        self._losses: dict[Loss, Amount] = defaultdict(Amount)

    def add(self, fate: VideoFate) -> None:
        video = fate.entry.video
        self.found.videos += 1
        self.found.sentences += len(fate.sentences)
        if fate.loss:
            self._losses[fate.loss].add_video(video.id, fate.detail)
        for flag in fate.flags:
            self.flags[Loss(stage_of(flag), flag.reason)].add_video(video.id, flag.detail)
        for sentence in fate.sentences:
            if sentence.loss:
                self._losses[sentence.loss].sentences += 1
        self._add_seconds(fate)

    def steps(self) -> list[Step]:
        """What each stage lost, the largest loss first, and what was left after it."""
        steps, left = [], self.found
        for stage in STAGES:
            losses = [item for item in self._losses.items() if item[0].stage == stage]
            losses.sort(key=lambda item: (-item[1].videos, -item[1].sentences, item[0]))
            left = Amount(
                left.videos - sum(lost.videos for _, lost in losses),
                left.sentences - sum(lost.sentences for _, lost in losses),
                max(0.0, left.seconds - sum(lost.seconds for _, lost in losses)),
            )
            steps.append(Step(stage, dict(losses), left))
        return steps

    def _add_seconds(self, fate: VideoFate) -> None:
        kept = sum(map(aligned_seconds, fate.kept))
        duration = fate.entry.video.duration
        lost: dict[Loss, float] = defaultdict(float)
        for sentence in fate.sentences:
            # Without media, the subtitles' times measure nothing that the corpus could have had.
            if sentence.loss and (span := best_span(sentence.entry) if duration else sentence.entry.span):
                lost[sentence.loss] += max(0.0, span[1] - span[0])
        spoken = sum(lost.values())
        rest = max(0.0, duration - kept) if duration else spoken
        self.found.seconds += kept + rest
        # Subtitles that overlap or outlast the media cannot lose more time than there is.
        scale = rest / spoken if spoken > rest else 1.0
        for loss, seconds in lost.items():
            self._losses[loss].seconds += seconds * scale
        if rest > spoken:
            without_sentences = None if fate.sentences else fate.loss
            self._losses[without_sentences or BETWEEN_SENTENCES].seconds += rest - spoken
