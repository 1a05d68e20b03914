"""Crop a speaker's mouth from the source video, along its track."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from heapq import merge
from itertools import tee
from pathlib import Path

import numpy as np

from how2.processing.faces.poses import Grey, Pose, Window, to_grey
from how2.processing.faces.sightings import MOUTH_SIDE, UNSEEN, Sightings
from how2.processing.media.frames import frames_at, stream_frames

_MOUTH = Window(-MOUTH_SIDE / 2 * (1 + 1j), MOUTH_SIDE, MOUTH_SIDE)


def crop_mouths(media: Path, tracks: Sequence[Sightings]) -> Iterator[tuple[int, Grey]]:
    """Yield each track's position and its mouths, (frames, 96, 96), in one pass over the video.

    A track comes as soon as its last frame is read. Where the speaker is not seen, a frame is black.
    """
    spans = [(seen[0], seen[-1]) for seen in (track["time"][track["track"] != UNSEEN] for track in tracks)]
    wanted, for_times = tee(merge(*(_seen_rows(track, number) for number, track in enumerate(tracks))))
    begun: dict[int, Grey] = {}
    # For one sentence a seek is quicker than an index of all the packets.
    frames = stream_frames(media, spans) if spans[1:] else stream_frames(media, start=spans[0][0])
    with closing(frames):
        shown = frames_at(frames, (time for time, *_ in for_times))
        for (_, number, row, is_last), frame in zip(wanted, shown, strict=True):
            if number not in begun:
                begun[number] = np.zeros((len(tracks[number]), MOUTH_SIDE, MOUTH_SIDE), np.uint8)
            pose = Pose(*tracks[number][["scale", "centre"]][row].item())
            begun[number][row] = pose.crop(to_grey(frame.rgb()), _MOUTH)
            if is_last:
                yield number, begun.pop(number)


def _seen_rows(track: Sightings, number: int) -> Iterator[tuple[float, int, int, bool]]:
    """Yield for each frame that has the speaker: its time, the track's number, its row, and if it is last."""
    rows = np.flatnonzero(track["track"] != UNSEEN)
    return ((track["time"][row], number, int(row), row == rows[-1]) for row in rows)
