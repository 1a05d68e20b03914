"""The track of a sentence's speaker, as page/face.js draws it."""

from typing import Any

import numpy as np

from how2.processing.faces.sightings import MOUTH_RATE, UNSEEN, read_track
from how2.workdir.catalog import SentenceEntry
from how2.workdir.folder import Workdir

# A face moves little in this many frames, so the page gets only one of them.
_FRAMES_PER_SIGHTING = 3


def describe_face(workdir: Workdir, entry: SentenceEntry) -> dict[str, Any]:
    """Return the picture's size and the face's time, box and pose every `step` seconds, if it is visible."""
    if not (entry.span and entry.columns.get("speaker_visible")):
        return {}
    if (track := read_track(workdir.root, entry.sentence.video_id, entry.sentence.id, entry.span)) is None:
        return {}
    seen = track[track["track"] != UNSEEN][::_FRAMES_PER_SIGHTING]
    sightings = [
        [round(time, 2), *box, round(scale.real, 3), round(scale.imag, 3), round(at.real), round(at.imag)]
        for time, box, scale, at in zip(
            seen["time"].tolist(),
            np.rint(seen["box"]).astype(int).tolist(),
            seen["scale"].tolist(),
            seen["centre"].tolist(),
            strict=True,
        )
    ]
    # A track that was put in step with the sound misses one end of the clip, where its last box is held.
    ends = np.where(track["track"][[0, -1]] == UNSEEN, entry.span, track["time"][[0, -1]]).round(2).tolist()
    picture, step = seen["picture"][0].tolist(), _FRAMES_PER_SIGHTING / MOUTH_RATE
    return {"face": {"picture": picture, "ends": ends, "step": step, "sightings": sightings}}
