"""Choose by alignment or by VAD among the sound tracks that a video's language tags leave in doubt.

Screen recorders and cameras write a track per input, under no tag or all under the same.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from how2.common.errors import How2Error
from how2.processing.media.audio import stream_audio
from how2.records import Video

# Measures a track, given by its stream index or as None for the default one.
_Measure = Callable[[int | None], float]

# A track on which the text has this alignment score is taken without trying the later ones.
_ENOUGH_SCORE = 0.8
# Without text, so is one that has this much speech, or this share of its length if that is less.
_ENOUGH_SPEECH_SECONDS = 120.0
_ENOUGH_SPEECH_SHARE = 0.3


def track_with_text(video: Video, score: _Measure) -> int | None:
    """Return the track on which a video's text is spoken, given its alignment `score` on a track."""
    return _first_or_best(video, score, _ENOUGH_SCORE)


def track_with_speech(video: Video, media: Path) -> int | None:
    """Return a track on which the VAD finds speech. Each is read only until it has shown enough."""
    enough = min(_ENOUGH_SPEECH_SECONDS, _ENOUGH_SPEECH_SHARE * (video.duration or 0))

    def speech_seconds(track: int | None) -> float:
        from how2.processing.recognition.voice_activity import speech_windows  # slow to load

        seconds = 0.0
        for window in speech_windows(stream_audio(media, rough=True, track=track)):
            if (seconds := seconds + window.speech_seconds) >= enough:
                break
        return seconds

    return _first_or_best(video, speech_seconds, enough)


def _first_or_best(video: Video, measure: _Measure, enough: float) -> int | None:
    """Return the first track that measures enough, or else the one that measures most."""
    measured = dict.fromkeys([video.audio_track, *video.other_tracks], 0.0)
    for track in measured if video.other_tracks else ():
        # A track may be empty or damaged.
        with suppress(How2Error):
            measured[track] = measure(track)
        if measured[track] >= enough:
            break
    return max(measured, key=measured.__getitem__)
