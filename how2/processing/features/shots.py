"""Find the hard cuts between a video's shots.

A cut is a change of picture that is large, that stands out from the changes around it, as motion does not,
and that lasts, as a flash does not. PySceneDetect's adaptive detector is similar, but needs OpenCV.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from how2.processing.media.frames import Frame

# A change is the mean absolute difference between two thumbnails, in RGB from 0 to 255.
_MIN_CHANGE = 10.0
# A cut's change is at least this many times the second largest around it. The largest may be another cut.
_MIN_RATIO_TO_MOTION = 2.0
# Motion is measured over this many frames on each side.
_CONTEXT_FRAMES = 8
# Of those, only the frames this near in time count.
_CONTEXT_SECONDS = 0.5
# A picture that returns after this many frames was only hidden by a flash.
_MAX_FLASH_FRAMES = 3
# It has returned if less than this share of the change is left, as the scene may have moved meanwhile.
_MIN_LASTING_SHARE = 0.5
# A frame that blends two shots, as after a change of frame rate, is no shot of its own.
_MIN_SHOT_SECONDS = 0.1
# A thumbnail's width and height.
_THUMBNAIL = (32, 18)
# Each of its pixels is the mean of 4 x 4 that are picked from the frame.
_PICKED = (128, 72)


class _Seen(NamedTuple):
    frame: Frame
    thumbnail: NDArray[np.int16]
    # From the frame before.
    change: float


def noting_cuts(frames: Iterable[Frame], cuts: list[float]) -> Iterator[Frame]:
    """Yield the frames. Just before the first of each new shot, append its time in seconds to `cuts`."""
    context: deque[_Seen | None] = deque(repeat(None, _CONTEXT_FRAMES), maxlen=2 * _CONTEXT_FRAMES + 1)
    for coming in chain(_with_changes(frames), repeat(None, _CONTEXT_FRAMES)):
        context.append(coming)
        if len(context) == context.maxlen and (seen := context[_CONTEXT_FRAMES]):
            may_be_cut = not cuts or seen.frame.time - cuts[-1] >= _MIN_SHOT_SECONDS
            if (
                may_be_cut
                and seen.change >= _MIN_CHANGE
                and _is_cut(seen, [each for each in context if each])
            ):
                cuts.append(seen.frame.time)
            yield seen.frame


def _with_changes(frames: Iterable[Frame]) -> Iterator[_Seen]:
    # Averaging all of a frame's pixels would take as long as decoding it.
    picker, averager, last = VideoReformatter(), VideoReformatter(), None
    for frame in frames:
        picked = picker.reformat(frame.picture, *_PICKED, "yuv420p", interpolation="POINT", threads=1)
        small = averager.reformat(picked, *_THUMBNAIL, "rgb24", interpolation="AREA", threads=1)
        thumbnail = small.to_ndarray().astype(np.int16)
        yield _Seen(frame, thumbnail, 0.0 if last is None else _change(last, thumbnail))
        last = thumbnail


def _is_cut(seen: _Seen, context: Sequence[_Seen]) -> bool:
    time = seen.frame.time
    before = [each for each in context if each.frame.time < time]
    before = [each for each in before if time - each.frame.time - each.frame.duration < _CONTEXT_SECONDS]
    after = [each for each in context if 0 < each.frame.time - time < _CONTEXT_SECONDS]
    motion = sorted([0.0, 0.0, *(each.change for each in before + after)])[-2]
    lasting = min(
        _change(earlier.thumbnail, later.thumbnail)
        for earlier in before[-_MAX_FLASH_FRAMES - 1 :]
        for later in [seen, *after[:_MAX_FLASH_FRAMES]]
    )
    return lasting >= max(_MIN_CHANGE, _MIN_RATIO_TO_MOTION * motion, _MIN_LASTING_SHARE * seen.change)


def _change(first: NDArray[np.int16], second: NDArray[np.int16]) -> float:
    return float(np.abs(first - second).mean())
