"""Transcribing a whole media file, or given spans of it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from how2.common.errors import Unusable
from how2.processing.media.audio import stream_audio
from how2.processing.recognition.decoding import Decoder
from how2.processing.recognition.machine_text import Passage, machine_sentences
from how2.processing.recognition.models import prepare_model
from how2.processing.recognition.options import RecogniserOptions, language_tag
from how2.processing.recognition.voice_activity import speech_windows
from how2.processing.recognition.whisper import Whisper
from how2.records import to_samples

Span = tuple[float, float]


class Recogniser:
    """This writes down the speech in media files. It holds about one window of audio at a time."""

    def __init__(self, options: RecogniserOptions) -> None:
        """Load the model, which is downloaded first if need be."""
        self._whisper = Whisper(prepare_model(options), options)

    def transcribe(self, media: Path, track: int | None = None) -> list[Passage]:
        """Return the words of each window of speech, in order of time.

        Raises Unusable with `wrong_language` if most speech is in another language, or with `no_speech`.
        """
        decoder = Decoder(self._whisper)
        passages = _decode(decoder, stream_audio(media, track=track))
        self._check(media, decoder, [passages])
        return passages

    def transcribe_spans(self, media: Path, spans: Sequence[Span]) -> list[list[Passage]]:
        """Return the passages of each (start, end) span in seconds, decoded from its own audio alone.

        The spans may overlap and come in any order. Raises Unusable as `transcribe` does.
        """
        decoder = Decoder(self._whisper)
        found = {
            span: _decode(decoder, [samples], max(span[0], 0))
            for span, samples in _excerpts(stream_audio(media), sorted(set(spans)))
        }
        self._check(media, decoder, found.values())
        return [found[span] for span in spans]

    def _check(self, media: Path, decoder: Decoder, stretches: Iterable[list[Passage]]) -> None:
        expected, seconds = self._whisper.language, decoder.languages
        if 2 * seconds.get(expected, 0) < sum(seconds.values()):
            found = language_tag(max(sorted(seconds.keys() - {expected}), key=seconds.__getitem__))
            raise Unusable(
                "wrong_language",
                f"Most speech in {media.name} seems to be in '{found}', not in '{language_tag(expected)}'. "
                f"To transcribe it, give `--language {found}`.",
            )
        if not any(machine_sentences(each, language=language_tag(expected)) for each in stretches):
            raise Unusable("no_speech", f"No speech was heard in {media.name}.")


def _decode(decoder: Decoder, audio: Iterable[np.ndarray], start: float = 0.0) -> list[Passage]:
    decoder.forget_prompt()
    return [passage for window in speech_windows(audio, start) for passage in decoder.decode(window)]


def _excerpts(audio: Iterator[np.ndarray], spans: Sequence[Span]) -> Iterator[tuple[Span, np.ndarray]]:
    """Yield each span, given in order of start, with its samples. Earlier samples are let go."""
    held, position = np.zeros(0, np.int16), 0
    for span in spans:
        first, end = (max(to_samples(time), 0) for time in span)
        while position + len(held) < end and (block := next(audio, None)) is not None:
            passed = min(first - position, len(held))
            held, position = np.concatenate([held[passed:], block]), position + passed
        yield span, held[first - position : max(first, end) - position]
