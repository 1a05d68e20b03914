"""The way from sources to kept hours, with every video, sentence and second accounted for."""

from collections import defaultdict
from dataclasses import dataclass

from how2.records import Tally
from how2.tools.report.outcomes import STAGES, Loss, VideoOutcome, aligned_seconds, best_span, stage_of

BETWEEN_SENTENCES = Loss("segment", "between_sentences")
# failures.jsonl and splits.jsonl name the rest.
LISTED_VIDEOS = 100


class Amount(Tally):
    """A tally with some of its videos, each with what was said of it."""

    examples: list[tuple[str, str]] = []

    def add_video(self, video_id: str, detail: str) -> None:
        """Count a video, and list it if there is room."""
        self.videos += 1
        if len(self.examples) < LISTED_VIDEOS:
            self.examples.append((video_id, detail))


@dataclass
class Step:
    """What one command lost, by reason, and what was left after it."""

    stage: str
    losses: dict[Loss, Amount]
    left: Amount


class Funnel:
    """Adds up the losses of all videos."""

    def __init__(self) -> None:
        self.found = Amount()
        self.flags: dict[Loss, Amount] = defaultdict(Amount)
        self._losses: dict[Loss, Amount] = defaultdict(Amount)

    def add(self, outcome: VideoOutcome) -> None:
        """Count one video's outcome."""
        video = outcome.entry.video
        self.found.videos += 1
        self.found.sentences += len(outcome.sentences)
        if outcome.loss:
            self._losses[outcome.loss].add_video(video.id, outcome.detail)
        for flag in outcome.flags:
            self.flags[Loss(stage_of(flag), flag.reason)].add_video(video.id, flag.detail)
        for sentence in outcome.sentences:
            if sentence.loss:
                self._losses[sentence.loss].sentences += 1
        self._add_seconds(outcome)

    def steps(self) -> list[Step]:
        """Return what each command lost, the largest loss first, and what was left after it."""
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

    def _add_seconds(self, outcome: VideoOutcome) -> None:
        """Share a video's length among its kept sentences and its losses."""
        kept = sum(map(aligned_seconds, outcome.kept))
        duration = outcome.entry.video.duration
        lost: dict[Loss, float] = defaultdict(float)
        for sentence in outcome.sentences:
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
            without_sentences = None if outcome.sentences else outcome.loss
            self._losses[without_sentences or BETWEEN_SENTENCES].seconds += rest - spoken
