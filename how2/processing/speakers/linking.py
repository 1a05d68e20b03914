"""Give the voices of all videos their speakers' ids, which stay as they are when the corpus changes.

An id is tied to speech: the register keeps a few turns of each voice, by which the voice is found again after
its video is diarized anew. It holds no embeddings.
"""

from collections import Counter
from collections.abc import Sequence, Set
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from how2.common.errors import How2Error
from how2.common.files import digest, write_bytes
from how2.processing.speakers.clustering import UNLABELLED, Floats, Labels, cluster, pooled
from how2.processing.speakers.diarization import Span
from how2.records import Voice

# Speakers this near to being one, as a share of the threshold, may be one person on two occasions.
SIMILAR_SHARE = 0.75
# A speaker with less speech is often a stray sentence of another, and is grouped more readily.
_STRAY_BELOW_SECONDS = 5.0

# How many of a voice's turns the register keeps: the longest.
_TURNS_KEPT = 5
_ID_DIGITS = 8


class _GivenId(msgspec.Struct, array_like=True, gc=False):
    """A speaker's id, and some of the speech that it was given to."""

    id: str
    turns: list[Span]


class _GivenIds(msgspec.Struct, array_like=True, gc=False):
    """The ids of one video's voices. They are void for a recording of another length, in whole seconds."""

    duration: int
    voices: list[_GivenId]


class SpeakerRegister(msgspec.Struct):
    """The ids that were given, by video. Those of a video that is away wait for it."""

    # The fingerprint of the model and the thresholds by which the voices were linked.
    linked_by: str = ""
    videos: dict[str, _GivenIds] = {}

    @classmethod
    def read(cls, path: Path) -> "SpeakerRegister":
        """Return the register in a file, or an empty one if there is no file."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            remedy = "Restore it, or delete it to give the speakers their ids anew"
            raise How2Error(f"{path} is damaged ({error}). {remedy}.") from error

    @classmethod
    def delete(cls, path: Path, video_ids: Set[str]) -> None:
        """Take these videos out of the register in a file, if there is one."""
        if path.exists():
            register = cls.read(path)
            register.videos = {name: each for name, each in register.videos.items() if name not in video_ids}
            register.write(path)

    def write(self, path: Path) -> None:
        """Replace the file."""
        write_bytes(path, msgspec.json.encode(self, order="sorted"))

    def link(
        self,
        voices: Sequence[Voice],
        vectors: Floats,
        threshold: float,
        linked_by: str,
        decided: Set[str],
    ) -> list[str]:
        """Return and record each voice's id, given the voices' calibrated embeddings.

        A voice keeps the id that it has. If the model or a threshold has changed, as `linked_by` tells, all
        are linked anew but those whose ids people have `decided` on, and each id follows most of its speech.
        """
        before = list(map(self._id_of, voices))
        fixed = [each if linked_by == self.linked_by or each in decided else None for each in before]
        ids = dict(enumerate(dict.fromkeys(filter(None, fixed))))
        numbers = {name: number for number, name in ids.items()}
        given = np.array([numbers[each] if each else UNLABELLED for each in fixed], np.intp)
        seconds = np.array([voice.seconds for voice in voices], np.float32)
        labels = cluster(vectors, seconds, threshold, given).tolist()

        shared: Counter[tuple[int, str]] = Counter()
        for voice, label, name in zip(voices, labels, before, strict=True):
            shared.update({(label, name): voice.seconds} if name else {})
        in_use = set(ids.values())
        for (label, name), _ in shared.most_common():
            if label not in ids and name not in in_use:
                ids[label] = name
                in_use.add(name)
        taken = {each.id for video in self.videos.values() for each in video.voices}
        for voice, label in zip(voices, labels, strict=True):
            if label not in ids:
                ids[label] = _new_id(voice, taken)
                taken.add(ids[label])

        self.linked_by = linked_by
        self.videos |= {voice.video_id: _GivenIds(round(voice.duration), []) for voice in voices}
        for voice, label in zip(voices, labels, strict=True):
            longest = sorted(voice.turns, key=lambda turn: turn[0] - turn[1])[:_TURNS_KEPT]
            self.videos[voice.video_id].voices.append(_GivenId(ids[label], longest))
        return [ids[label] for label in labels]

    def _id_of(self, voice: Voice) -> str | None:
        """Return the id whose recorded speech is mostly this voice's, or of several the one with the most."""
        given = self.videos.get(voice.video_id)
        if not given or abs(given.duration - voice.duration) > 1:
            return None
        found = [
            (shared, each.id)
            for each in given.voices
            if 2 * (shared := _shared(each.turns, voice.turns)) > _shared(each.turns, each.turns)
        ]
        return max(found)[-1] if found else None


def group_similar(vectors: Floats, seconds: Floats, speakers: Labels, threshold: float) -> Labels:
    """Return a group for each voice, which holds all of its speaker and of the speakers that resemble it."""
    means, _ = pooled(vectors, np.ones_like(seconds), speakers)
    totals = np.bincount(speakers, seconds).astype(np.float32)
    return cluster(means, totals, threshold, short_seconds=_STRAY_BELOW_SECONDS)[speakers]


def _new_id(voice: Voice, taken: Set[str]) -> str:
    """Return an id made from the voice's first turn, which another corpus is unlikely to have."""
    seeds = (f"{voice.video_id} {round(voice.duration)} {voice.turns[0]} {attempt}" for attempt in count())
    return next(name for seed in seeds if (name := f"spk{digest(seed.encode())[:_ID_DIGITS]}") not in taken)


def _shared(first: Sequence[Span], second: Sequence[Span]) -> float:
    """Return the seconds that two lists of turns have in common."""
    return sum(min(b, d) - max(a, c) for a, b in first for c, d in second if a < d and c < b)
