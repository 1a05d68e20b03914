"""What the page plays for a sentence that has no clip: which stretch of the video, and from which file."""

from contextlib import suppress
from pathlib import Path

from how2.common.errors import Unusable
from how2.common.files import atomic_file
from how2.processing.media.audio import stream_audio
from how2.processing.media.containers import open_media
from how2.processing.media.wav import wav_writer
from how2.workdir.catalog import SentenceEntry

# The audio codecs that all the main browsers decode, by FFmpeg's name for the container.
_BROWSER_CODECS = {
    "mov": {"aac", "mp3"},
    "matroska": {"opus", "vorbis"},
    "ogg": {"opus", "vorbis"},
    "wav": {"pcm_s16le"},
    "mp3": {"mp3"},
    "flac": {"flac"},
}


def span_to_play(entry: SentenceEntry) -> tuple[float, float] | None:
    """Return a kept sentence's own times, and for any other the place of its cues in the audio."""
    found, alignment = entry.span, entry.alignment
    start, end = entry.sentence.start, entry.sentence.end
    if (found and entry.kept) or start is None or end is None:
        return found
    if alignment:
        rate, offset = 1 + (alignment.cue_drift or 0), alignment.cue_offset or 0
        start, end = (round(max(0.0, time * rate + offset), 3) for time in (start, end))
    # Cues are loose, so they must not cut off words that the aligner found at the same place.
    if found and found[0] < end and start < found[1]:
        return min(start, found[0]), max(end, found[1])
    return start, end


def needs_wav(media: Path) -> bool:
    """Return whether a file has sound that a browser may not play, or may take from another track."""
    with suppress(Unusable, OSError), open_media(media) as file:
        playable = _BROWSER_CODECS.get(file.format, set())
        streams = file.container.streams.audio
        codecs = [each.codec_context.codec.canonical_name for each in streams if each.codec_context]
        return len(codecs) > 1 or not playable.issuperset(codecs)
    return False


def write_sound(media: Path, track: int | None, path: Path) -> None:
    """Write all of a file's sound as a WAV, on the clock that the manifests use."""
    with atomic_file(path) as file, wav_writer(file) as writer:
        for block in stream_audio(media, track=track):
            writer.writeframesraw(block.tobytes())
