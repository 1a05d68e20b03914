"""Transcribe a media file, or given spans of it, with about one window of audio in memory at a time.

Both recognisers get the same guards. Speech in another language is counted and left out, and a window is
decoded again where the recogniser loops, deletes words or loses its punctuation.
"""

import os
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from how2.common.errors import How2Error, Unusable, first_sentence
from how2.processing.media.audio import stream_audio
from how2.processing.recognition.hypothesis import Hypothesis, RecognisedWord, Recogniser
from how2.processing.recognition.identification import LanguageIdentifier
from how2.processing.recognition.machine_text import (
    ForeignSpeech,
    Passage,
    TranscribedWord,
    machine_sentences,
)
from how2.processing.recognition.models import (
    DEFAULT_IDENTIFIER,
    DEFAULT_WHISPER,
    is_parakeet,
    whisper_language,
)
from how2.processing.recognition.voice_activity import FRAME_SECONDS, SpeechWindow, speech_windows
from how2.processing.recognition.whisper import Whisper
from how2.processing.recognition.writing_systems import in_script
from how2.records import to_samples

Span = tuple[float, float]
# A start in seconds, and the blocks of samples from there on.
Stretch = tuple[float, Iterable[np.ndarray]]

_MAX_PROMPT_TOKENS = 100
# A failed window is decoded again in two parts if it is at least this long.
_MIN_SECONDS_TO_SPLIT = 8.0
_MIN_SPEECH_SECONDS = 0.15
# The duration of a token in slow speech.
_SLOW_TOKEN_SECONDS = 0.4
# A word that covers this much more speech than its tokens explain marks a deletion.
_DELETION_SECONDS = 1.5
_MAX_PAUSE_IN_WORD_SECONDS = 0.4
# Text is a repetition loop if this many of its token n-grams, and a third of them, are repeats.
_LOOP_REPEATS = 24
_LOOP_NGRAM = 4
# A window of this many words is expected to have punctuation.
_MIN_WORDS_FOR_PUNCTUATION = 30
# A recording with less than this share of its speech in the corpus's language is set aside.
_MIN_SHARE_IN_LANGUAGE = 0.05
# Above this no-speech probability, a window's language is ignored: Whisper names one for music too.
_MAX_NO_SPEECH_PROBABILITY = 0.55
# Confidence is scaled by 1 - this weight x the no-speech probability, which singing and music raise.
_NO_SPEECH_WEIGHT = 0.5


class Recognised(NamedTuple):
    """The passages of each span or of the whole recording, and the speech that was left out."""

    passages: list[list[Passage]]
    foreign: list[ForeignSpeech]


class Transcriber:
    """A recogniser for one language, with the Whisper model that tells languages and music apart for it."""

    def __init__(
        self, recogniser: Recogniser, language: str, identifier: str = DEFAULT_IDENTIFIER, threads: int = 1
    ) -> None:
        """The model `identifier` is loaded, on the CPU, only if the recogniser cannot do that job itself."""
        self.recogniser, self.language = recogniser, language
        if not (isinstance(whisper := recogniser, Whisper) and whisper.can_identify()):
            whisper = Whisper(identifier, "en", "cpu", threads)
            if not whisper.can_identify():
                raise How2Error(
                    f"The model {identifier} cannot tell languages and silence apart. "
                    f"Set `transcribe.identifier` to `{DEFAULT_IDENTIFIER}`."
                )
        self.identifier = LanguageIdentifier(whisper, whisper_language(language))

    def transcribe(self, media: Path, track: int | None = None) -> Recognised:
        """Return one list of passages, in order of time, for the whole recording.

        Raises Unusable with `wrong_language` if nearly all speech is foreign, or with `no_speech`.
        """
        return self._decode(media, [(0.0, stream_audio(media, track=track))])

    def transcribe_spans(self, media: Path, spans: Sequence[Span], track: int | None = None) -> Recognised:
        """Return the passages of each (start, end) span in seconds, decoded from its own audio alone.

        The spans may overlap and come in any order. Raises Unusable as `transcribe` does.
        """
        ordered = sorted(set(spans))
        found = self._decode(media, _excerpts(stream_audio(media, track=track), ordered))
        by_span = dict(zip(ordered, found.passages, strict=True))
        return found._replace(passages=[by_span[span] for span in spans])

    def _decode(self, media: Path, stretches: Iterable[Stretch]) -> Recognised:
        decoder, decoded = WindowDecoder(self.recogniser, self.identifier, self.language), []
        for start, audio in stretches:
            decoder.forget_prompt()
            decoded.append(
                [passage for each in speech_windows(audio, start) for passage in decoder.decode(each)]
            )
        seconds, expected = decoder.languages, self.identifier.expected
        if seconds.get(expected, 0) < _MIN_SHARE_IN_LANGUAGE * sum(seconds.values()):
            found = _language_tag(max(sorted(seconds), key=seconds.__getitem__))
            raise Unusable(
                "wrong_language",
                f"Most speech in {media.name} seems to be in '{found}', not in '{_language_tag(expected)}'. "
                f"To transcribe it, give `--language {found}`.",
            )
        if not any(machine_sentences(passages, language=self.language) for passages in decoded):
            raise Unusable("no_speech", f"No speech was heard in {media.name}.")
        return Recognised(decoded, decoder.foreign)


def load_recogniser(model: str, language: str, device: str, threads: int) -> Recogniser:
    """Return Parakeet or Whisper, whichever `model` is. It is downloaded first if need be."""
    if not is_parakeet(model):
        return Whisper(model, language, device, threads)
    if sys.platform == "win32":
        # torch and CTranslate2 each bring Intel's OpenMP, whose second copy would end the process.
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    try:
        from how2.processing.recognition.parakeet import Parakeet
    except ImportError as error:
        raise How2Error(
            f"Parakeet needs the versions in the 'neural' extra: {first_sentence(error)} Run `pip install "
            f"'.[neural]'` in the how2 checkout, or give `--asr-model {DEFAULT_WHISPER}` for Whisper."
        ) from error
    return Parakeet(model, device, threads)


def _language_tag(code: str) -> str:
    """Return the standard code for one of Whisper's."""
    return "jv" if code == "jw" else code


def _excerpts(audio: Iterator[np.ndarray], spans: Sequence[Span]) -> Iterator[Stretch]:
    """Yield the audio of each span, given in order of start. Earlier samples are let go."""
    held, position = np.zeros(0, np.int16), 0
    for span in spans:
        first, end = (max(to_samples(time), 0) for time in span)
        while position + len(held) < end and (block := next(audio, None)) is not None:
            passed = min(first - position, len(held))
            held, position = np.concatenate([held[passed:], block]), position + passed
        yield max(span[0], 0), [held[first - position : max(first, end) - position]]


class WindowDecoder:
    """Decodes the windows of one recording in order, each with the text before it as its prompt."""

    def __init__(self, recogniser: Recogniser, identifier: LanguageIdentifier, language: str) -> None:
        self._recogniser, self._identifier, self._language = recogniser, identifier, language
        self._prompt: list[int] = []
        # Seconds of speech by the language that was heard, which has Whisper's code.
        self.languages: dict[str, float] = defaultdict(float)
        self.foreign: list[ForeignSpeech] = []

    def forget_prompt(self) -> None:
        """Start afresh, for audio that may repeat the last. Whisper skips speech that its prompt has."""
        self._prompt = []

    def decode(self, window: SpeechWindow) -> Iterator[Passage]:
        """Yield the words of each part of the window, and an empty passage for one in another language."""
        if window.speech_seconds < _MIN_SPEECH_SECONDS:
            return
        expected = self._identifier.expected
        whole = None if self._recogniser.takes_language else self._recogniser.recognise(window, [])
        runs = self._identifier.runs(window, whole.words if whole else (), self.languages.get(expected, 0))
        for run in runs:
            part = window[run.frames]
            if run.language == expected:
                scale = 1 - _NO_SPEECH_WEIGHT * run.no_speech
                yield from self._passages(part, scale, whole if len(runs) == 1 else None)
            elif run.no_speech < _MAX_NO_SPEECH_PROBABILITY:
                self.languages[run.language] += part.speech_seconds
                start, end = part.times[part.is_speech][[0, -1]].round(3).tolist()
                self.foreign.append(ForeignSpeech(start, end, _language_tag(run.language)))
                yield []

    def _passages(
        self, window: SpeechWindow, scale: float, found: Hypothesis | None = None
    ) -> Iterator[Passage]:
        """Yield the window's words, or those of each of its parts if it had to be split.

        `scale` multiplies their probabilities, and `found` is its hypothesis if there is one already.
        """
        if window.speech_seconds < _MIN_SPEECH_SECONDS:
            return
        tokens, words, is_cut_short = found or self._recogniser.recognise(window, self._prompt)
        seconds = len(window) * FRAME_SECONDS
        failed = is_cut_short or _is_repetitive(tokens) or _has_deletion(window, words)
        if failed:
            # The prompt may be the cause.
            self.forget_prompt()
        if (failed or self._lost_punctuation(words)) and seconds >= _MIN_SECONDS_TO_SPLIT:
            cut = window.longest_pause(len(window) // 3, 2 * len(window) // 3)
            yield from self._passages(window[:cut], scale)
            yield from self._passages(window[cut:], scale)
        elif words:
            self.languages[self._identifier.expected] += window.speech_seconds
            # Whisper copies its prompt's style, so only punctuated text becomes one.
            if not failed and _has_punctuation(words):
                self._prompt = (self._prompt + tokens)[-_MAX_PROMPT_TOKENS:]
            texts = in_script([word.text for word in words], self._language)
            yield [
                _timed(word._replace(text=text), window, scale)
                for word, text in zip(words, texts, strict=True)
            ]

    def _lost_punctuation(self, words: list[RecognisedWord]) -> bool:
        """Return whether a long text lacks punctuation, unless all so far has, as Thai does."""
        is_expected = bool(self._prompt) or self._identifier.expected not in self.languages
        return is_expected and len(words) >= _MIN_WORDS_FOR_PUNCTUATION and not _has_punctuation(words)


def _has_deletion(window: SpeechWindow, words: list[RecognisedWord]) -> bool:
    """Return whether there is more speech before the first word, or up to a next one, than is written."""
    edges = [0, *(word.first_frame for word in words), len(window)]
    written = [0, *(_SLOW_TOKEN_SECONDS * len(word.probabilities) for word in words)]
    return any(
        window[first:end].speech_seconds - seconds >= _DELETION_SECONDS
        for (first, end), seconds in zip(pairwise(edges), written, strict=True)
    )


def _is_repetitive(tokens: list[int]) -> bool:
    ngrams = [tuple(tokens[index : index + _LOOP_NGRAM]) for index in range(len(tokens) - _LOOP_NGRAM + 1)]
    return len(ngrams) - len(set(ngrams)) >= max(_LOOP_REPEATS, len(ngrams) / 3)


def _has_punctuation(words: list[RecognisedWord]) -> bool:
    """Return whether a mark ends a clause. The brackets of a sound note do not."""
    return any(unicodedata.category(word.text[-1]) == "Po" for word in words)


def _timed(word: RecognisedWord, window: SpeechWindow, scale: float) -> TranscribedWord:
    """Return the word with the times of the speech within its frames, so that pauses lie between words.

    Its tokens' probabilities are multiplied by `scale`.
    """
    frames = window[word.first_frame : max(word.end_frame, word.first_frame + 1)]
    times = frames.times[frames.is_speech] if frames.speech_seconds else frames.times
    # Whisper gives a word the pause before it, and with that the end of the last word or a stray sound.
    runs = np.split(times, np.flatnonzero(np.diff(times) > _MAX_PAUSE_IN_WORD_SECONDS) + 1)
    times = next(run for run in reversed(runs) if 2 * len(run) >= max(map(len, runs)))
    start, end = round(float(times[0]), 3), round(float(times[-1]) + FRAME_SECONDS, 3)
    probabilities = [round(each * scale, 3) for each in word.probabilities]
    return TranscribedWord(word.text.replace("\ufffd", ""), start, end, probabilities)
