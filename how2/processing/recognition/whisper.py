"""Whisper on CTranslate2: one window's language, its tokens, and its words with times and probabilities."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ctypes import CDLL
from itertools import product
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, TypeAlias

import ctranslate2
import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from threadpoolctl import ThreadpoolController
from tokenizers.decoders import ByteLevel

from how2.common.files import read_text
from how2.common.hub import loading
from how2.common.neural import on_gpu
from how2.processing.recognition.hypothesis import Hypothesis, RecognisedWord, spoken_probabilities
from how2.processing.recognition.models import prepare_model, read_vocabulary, whisper_language
from how2.processing.recognition.voice_activity import FRAME_SECONDS, SpeechWindow
from how2.records import to_samples

_BEAM_SIZE = 5
# Whisper was trained to write at most this many tokens for a window.
_MAX_TOKENS = 224
# No speech needs more, even in scripts that take several tokens for a letter. The limit cuts a loop short.
_MAX_TOKENS_PER_SECOND = 30
# The silence after an utterance whose language is wanted. Filling 30 s takes ten times as long.
_PADDING_SECONDS = 2.0
# A model that gives silence a lower no-speech probability than this has lost that output.
_MIN_NO_SPEECH_IN_SILENCE = 0.1
_CUBLAS = Path("bin/cublas64_12.dll" if sys.platform == "win32" else "lib/libcublas.so.12")
# The length of one output frame of the encoder.
_STEP_SECONDS = 0.02
# These are exempt from token suppression, so that Whisper can mark sounds and lyrics as such.
_NOTE_MARKS = set("[]()♩♪♫♬")
_LANGUAGES_WITHOUT_SPACES = {"bo", "ja", "km", "lo", "my", "th", "yue", "zh"}

Encoding: TypeAlias = ctranslate2.StorageView


class Whisper:
    """A loaded model that transcribes one language."""

    takes_language = True

    def __init__(self, model: str, language: str, device: str, threads: int) -> None:
        """`model` is a size, a name on the model hub or a folder. It is downloaded first if need be."""
        folder = prepare_model(model, language)
        self.language = whisper_language(language)
        self._model = _load(folder, device, threads)
        self._features = FeatureExtractor(feature_size=self._model.n_mels)
        self._thread_pools = ThreadpoolController()
        self._vocabulary = read_vocabulary(folder)
        token_id = self._vocabulary.index
        task = [f"<|{self.language}|>", "<|transcribe|>"] if self._model.is_multilingual else []
        self._start = [token_id(token) for token in ["<|startoftranscript|>", *task]]
        self._previous, self._no_timestamps = token_id("<|startofprev|>"), token_id("<|notimestamps|>")
        symbols = json.loads(read_text(folder / "config.json")).get("suppress_ids") or []
        symbols = [token for token in symbols if token < self._start[0]]
        self._suppressed = [token for token in symbols if not _NOTE_MARKS & set(self.text([token]))]
        self._suppressed += range(self._start[0], len(self._vocabulary))
        self._last: tuple[np.ndarray, Encoding] | None = None

    def can_identify(self) -> bool:
        """Return whether `identify` works. `*.en` models know no language, and `turbo` no silence."""
        silence = self._encode(np.zeros(0, np.float32), to_samples(_PADDING_SECONDS))
        return self._model.is_multilingual and self._no_speech(silence) >= _MIN_NO_SPEECH_IN_SILENCE

    def identify(self, window: SpeechWindow) -> tuple[dict[str, float], float]:
        """Return the probability of each language by Whisper's code, and that of music, noise or silence."""
        encoding = self._encode_window(window)
        return self._languages(encoding), self._no_speech(encoding)

    def guess_language(self, utterance: SpeechWindow) -> dict[str, float]:
        """Return rough probabilities of the languages, in a time that depends on the utterance's length."""
        length = min(utterance.frames.size + to_samples(_PADDING_SECONDS), self._features.n_samples)
        return self._languages(self._encode(utterance.frames, length))

    def recognise(self, window: SpeechWindow, prompt: Sequence[int]) -> Hypothesis:
        """Return what is said in a window. Speech in another language comes out translated."""
        encoding = self._encode_window(window)
        limit = min(_MAX_TOKENS, round(_MAX_TOKENS_PER_SECOND * (len(window) * FRAME_SECONDS + 1)))
        tokens = self.decode(encoding, prompt, limit)
        if len(tokens) >= limit:
            return Hypothesis(tokens, [], is_cut_short=True)
        return Hypothesis(tokens, self._words(encoding, window, tokens))

    def decode(self, encoding: Encoding, prompt: Sequence[int], max_tokens: int) -> list[int]:
        """Return the tokens that beam search finds. `prompt` holds the tokens of what was said before."""
        context = [*([self._previous, *prompt] if prompt else []), *self._start, self._no_timestamps]
        # CTranslate2 spends at most half of `max_length` on new tokens.
        max_length = max(2 * max_tokens, len(context) + max_tokens)
        (result,) = self._model.generate(
            encoding, [context], beam_size=_BEAM_SIZE, max_length=max_length, suppress_tokens=self._suppressed
        )
        return result.sequences_ids[0]

    def text(self, tokens: Sequence[int]) -> str:
        """Return the text of tokens. An incomplete character becomes U+FFFD."""
        return ByteLevel().decode([self._vocabulary[token] for token in tokens])

    def _languages(self, encoding: Encoding) -> dict[str, float]:
        return {token.strip("<|>"): share for token, share in self._model.detect_language(encoding)[0]}

    def _no_speech(self, encoding: Encoding) -> float:
        (result,) = self._model.generate(
            encoding, [self._start], beam_size=1, max_length=2 * len(self._start), return_no_speech_prob=True
        )
        return result.no_speech_prob

    def _encode_window(self, window: SpeechWindow) -> Encoding:
        """Return the encoding of a window in 30 s. The last is kept, as `recognise` follows `identify`."""
        if self._last is None or not np.array_equal(self._last[0], window.frames):
            self._last = window.frames, self._encode(window.frames, self._features.n_samples)
        return self._last[1]

    def _encode(self, samples: np.ndarray, length: int) -> Encoding:
        """Return the encoder's output for samples that are padded with silence to `length`."""
        padded = np.pad(samples.ravel(), (0, length - samples.size))
        with self._thread_pools.limit(limits=1, user_api="blas"):
            features = self._features(padded, padding=0)
        return self._model.encode(Encoding.from_array(np.ascontiguousarray(features[np.newaxis])))

    def _words(self, encoding: Encoding, window: SpeechWindow, tokens: list[int]) -> list[RecognisedWord]:
        """Return the tokens as words, timed by dynamic time warping over the cross-attention."""
        if not tokens:
            return []
        mel_frames = window.frames.size // self._features.hop_length
        (result,) = self._model.align(encoding, self._start, [tokens], mel_frames)
        # The path of (token, encoder step) pairs never goes back, and has a last row for the end of the text.
        rows, steps = np.array(result.alignments).T
        starts = steps[np.searchsorted(rows, np.arange(len(tokens) + 1))]
        frames = np.minimum(starts * _STEP_SECONDS / FRAME_SECONDS, len(window) - 1).astype(int).tolist()
        texts, probabilities = [self.text([token]) for token in tokens], result.text_token_probs
        return [
            RecognisedWord(
                self.text(tokens[first:end]),
                frames[first],
                frames[end],
                spoken_probabilities(texts[first:end], probabilities[first:end]),
            )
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


def _load(folder: Path, device: str, threads: int) -> ctranslate2.models.Whisper:
    def load(**options: Any) -> ctranslate2.models.Whisper:
        return ctranslate2.models.Whisper(str(folder), files=_mended_files(folder), **options)

    def load_on_gpu(index: int) -> ctranslate2.models.Whisper:
        kind = "float16" if "float16" in ctranslate2.get_supported_compute_types("cuda", index) else "auto"
        _load_cublas()
        model = load(device="cuda", device_index=index, compute_type=kind)
        # Only running a kernel shows that CTranslate2 was built for this GPU.
        silence = np.zeros((1, model.n_mels, FeatureExtractor().nb_max_frames), np.float32)
        model.encode(Encoding.from_array(silence))
        return model

    with loading(str(folder)):
        model = on_gpu(device, ctranslate2.get_cuda_device_count(), load_on_gpu)
        return model or load(compute_type="int8", intra_threads=threads)


def _load_cublas() -> None:
    """Load the cuBLAS that CTranslate2 needs. It looks on the system's path alone, where pip puts nothing."""
    installed = [Path(root, "nvidia", "cublas", _CUBLAS) for root in sys.path]
    # On Windows, CTranslate2 also looks in the CUDA Toolkit's folder.
    for library in (*installed, Path(os.environ.get("CUDA_PATH", ""), _CUBLAS), _CUBLAS.name):
        with suppress(OSError):
            CDLL(str(library))
            return
    raise RuntimeError("Whisper needs cuBLAS 12, which `pip install nvidia-cublas-cu12` adds.")


def _mended_files(folder: Path) -> dict[str, bytes] | None:
    """Return a model's files with usable `alignment_heads`, or None if its own are usable.

    A distilled model may keep its teacher's, in decoder layers that it lacks. CTranslate2 crashes on those.
    """
    config = json.loads(read_text(folder / "config.json"))
    layers, heads = np.max(config.get("alignment_heads") or [(0, 0)], axis=0) + 1
    with (folder / "model.bin").open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as weights:
        # The file has each weight's name in front of it.
        found = next((n for n in range(layers, 0, -1) if weights.find(b"decoder/layer_%d/" % (n - 1)) > 0), 0)
    if found in (0, layers):
        return None
    config["alignment_heads"] = list(product(range(found // 2, found), range(heads)))
    files = {path.name: path.read_bytes() for path in (folder / "model.bin", *folder.glob("vocabulary.*"))}
    return files | {"config.json": json.dumps(config).encode()}
