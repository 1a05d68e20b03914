"""The `crosstalk` stage: find the clips that hold more than one voice, without telling whose they are."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

import numpy as np

from how2.common.settings import Option, Settings
from how2.processing.media.wav import read_clip, to_floats
from how2.processing.speakers.networks import (
    FRAMES_PER_SECOND,
    Floats,
    SegmentationNetwork,
    find_segmentation_model,
)
from how2.records import SAMPLE_RATE, Clip, Video
from how2.runner.stage import Cost, Inputs
from how2.stages.measure import SoundMeasure
from how2.workdir.columns import Column

# The model hears 10 s at once. Windows overlap by half or more, so that each change of speaker lies in one.
_WINDOW_SAMPLES = 10 * SAMPLE_RATE

# A worker keeps its network from one video to the next.
_network = cache(SegmentationNetwork)


class CrosstalkSettings(Settings, frozen=True):
    """Whether the clips are searched for a second voice."""

    enabled: Annotated[
        bool, Option("--crosstalk/--no-crosstalk", "Measure the speech of a second voice in each clip.")
    ] = False


class Crosstalk(SoundMeasure[CrosstalkSettings]):
    """Writes crosstalk.jsonl. It needs pyannote's segmentation model, and no embeddings of voices."""

    name = "crosstalk"
    settings_type = CrosstalkSettings
    columns = (Column("crosstalk", float, "s", "Speech by a second voice, over the main one or beside it."),)

    def check(self) -> None:
        if self.enabled:
            find_segmentation_model()

    def cost(self, video: Video) -> Cost:
        return Cost(20, 0.1)

    def measure_clips(self, inputs: Inputs, clips: list[Clip]) -> Iterator[dict[str, Any]]:
        for clip in clips:
            yield {"id": clip.id, "crosstalk": _crosstalk(to_floats(read_clip(self.workdir.root, clip)))}


def _crosstalk(samples: Floats) -> float:
    """Return the seconds in which others than the main voice speak, in the window that has the most."""
    beyond = max(len(samples) - _WINDOW_SAMPLES, 0)
    starts = np.linspace(0, beyond, 1 + -(-2 * beyond // _WINDOW_SAMPLES), dtype=int)
    frames = 0
    for active in (_network().activity(samples[start : start + _WINDOW_SAMPLES]) for start in starts):
        others = np.delete(active, active.sum(axis=0).argmax(), axis=1)
        frames = max(frames, int(others.any(axis=1).sum()))
    return frames / FRAMES_PER_SECOND
