"""Whisper on CTranslate2: one window's language, its tokens, and its words with times and probabilities."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import ctranslate2
import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from threadpoolctl import ThreadpoolController
from tokenizers.decoders import ByteLevel

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.neural import first_sentence
from how2.processing.recognition.models import read_vocabulary
from how2.processing.recognition.options import RecogniserOptions, whisper_language
from how2.processing.recognition.voice_activity import FRAME_SECONDS, Window

BEAM_SIZE = 5

_ENCODER_STEP_SECONDS = 0.02
# Whisper is usually kept from writing symbols. It needs these to mark sounds and lyrics as what they are.
_NOTE_MARKS = set("[]()♩♪♫♬")
_LANGUAGES_WITHOUT_SPACES = {"bo", "ja", "km", "lo", "my", "th", "yue", "zh"}

_log = logging.getLogger(__name__)

Encoding: TypeAlias = ctranslate2.StorageView


class RecognisedWord(NamedTuple):
    """This is a word as Whisper wrote it, with the space before it and the punctuation after it."""

    text: str
    # The window's frames that Whisper attended to, as a slice's bounds. Pauses next to the word are included.
    first_frame: int
    end_frame: int
    # One for each token.
    probabilities: list[float]


class Whisper:
    """This is a loaded model that transcribes one language. It never samples, so its output is repeatable."""

    def __init__(self, folder: Path, options: RecogniserOptions) -> None:
        self.language = whisper_language(options.language)
        self._model = _load(folder, options)
        self._features = FeatureExtractor(feature_size=self._model.n_mels)
        self._thread_pools = ThreadpoolController()
        self._vocabulary = read_vocabulary(folder)
        token_id = self._vocabulary.index
        task = [f"<|{self.language}|>", "<|transcribe|>"] if self._model.is_multilingual else []
        self._start = [token_id(token) for token in ["<|startoftranscript|>", *task]]
        self._previous, self._no_timestamps = token_id("<|startofprev|>"), token_id("<|notimestamps|>")
        symbols = json.loads(read_text(folder / "config.json")).get("suppress_ids") or []
        self._suppressed = [
            *(
                token
                for token in symbols
                if token < self._start[0] and not _NOTE_MARKS & set(self.text([token]))
            ),
            *range(self._start[0], len(self._vocabulary)),
        ]

    def encode(self, window: Window) -> Encoding:
        """Return the encoder's output for a window, padded with silence to 30 s."""
        samples = np.pad(window.frames.ravel(), (0, self._features.n_samples - window.frames.size))
        with self._thread_pools.limit(limits=1, user_api="blas"):
            features = self._features(samples, padding=0)
        return self._model.encode(Encoding.from_array(np.ascontiguousarray(features[np.newaxis])))

    def detect_language(self, encoding: Encoding) -> dict[str, float]:
        """Return the probability of each language, by Whisper's code."""
        if not self._model.is_multilingual:
            return {self.language: 1.0}
        return {token.strip("<|>"): share for token, share in self._model.detect_language(encoding)[0]}

    def no_speech_probability(self, encoding: Encoding) -> float:
        """Return the probability that the window holds only music, noise or silence."""
        (result,) = self._model.generate(
            encoding, [self._start], beam_size=1, max_length=2 * len(self._start), return_no_speech_prob=True
        )
        return result.no_speech_prob

    def decode(self, encoding: Encoding, prompt: Sequence[int], max_tokens: int) -> list[int]:
        """Return the tokens that beam search finds. `prompt` holds the tokens of what was said before."""
        context = [*([self._previous, *prompt] if prompt else []), *self._start, self._no_timestamps]
        # CTranslate2 spends at most half of `max_length` on new tokens.
        max_length = max(2 * max_tokens, len(context) + max_tokens)
        (result,) = self._model.generate(
            encoding, [context], beam_size=BEAM_SIZE, max_length=max_length, suppress_tokens=self._suppressed
        )
        return result.sequences_ids[0]

    def text(self, tokens: Sequence[int]) -> str:
        """Return the text of tokens. An incomplete character becomes U+FFFD."""
        return ByteLevel().decode([self._vocabulary[token] for token in tokens])

    def words(self, encoding: Encoding, window: Window, tokens: list[int]) -> list[RecognisedWord]:
        """Return the tokens as words, placed in the window by the decoder's attention."""
        if not tokens:
            return []
        mel_frames = window.frames.size // self._features.hop_length
        (result,) = self._model.align(encoding, self._start, [tokens], mel_frames)
        # The path of (token, encoder step) pairs never goes back, and has a last row for the end of the text.
        rows, steps = np.array(result.alignments).T
        starts = steps[np.searchsorted(rows, np.arange(len(tokens) + 1))]
        frames = (
            np.minimum(starts * _ENCODER_STEP_SECONDS / FRAME_SECONDS, len(window) - 1).astype(int).tolist()
        )
        probabilities = result.text_token_probs
        return [
            RecognisedWord(self.text(tokens[first:end]), frames[first], frames[end], probabilities[first:end])
            for first, end in self._word_bounds(tokens)
        ]

    def _word_bounds(self, tokens: list[int]) -> Iterator[tuple[int, int]]:
        """Yield each word's slice of the tokens. In a script without spaces, a word is a few characters."""
        first = 0
        for index in range(1, len(tokens)):
            if self.language in _LANGUAGES_WITHOUT_SPACES:
                starts_word = not self.text(tokens[first:index]).endswith("\ufffd")
            else:
                starts_word = self.text([tokens[index]]).startswith(" ")
            if starts_word:
                yield first, index
                first = index
        yield first, len(tokens)


def _load(folder: Path, options: RecogniserOptions) -> ctranslate2.models.Whisper:
    if options.device.startswith("cuda") or (
        options.device == "auto" and ctranslate2.get_cuda_device_count()
    ):
        try:
            return _load_on_gpu(folder, int(options.device.partition(":")[2] or 0))
        except (RuntimeError, ValueError) as error:
            problem = f"Whisper cannot use the GPU: {first_sentence(error)}"
            if options.device != "auto":
                raise How2Error(f"{problem} Set the device to `auto` or `cpu`.") from error
            _log.warning("%s It runs on the CPU instead.", problem)
    try:
        return ctranslate2.models.Whisper(
            str(folder), compute_type="int8", intra_threads=options.threads or 0
        )
    except (RuntimeError, ValueError) as error:
        raise How2Error(f"Cannot load the model in {folder}: {first_sentence(error)}") from error


def _load_on_gpu(folder: Path, index: int) -> ctranslate2.models.Whisper:
    precision = "float16" if "float16" in ctranslate2.get_supported_compute_types("cuda", index) else "auto"
    model = ctranslate2.models.Whisper(str(folder), "cuda", device_index=index, compute_type=precision)
    # CUDA's libraries are loaded on first use, so only a trial shows that they are there.
    model.encode(
        Encoding.from_array(np.zeros((1, model.n_mels, FeatureExtractor().nb_max_frames), np.float32))
    )
    return model
