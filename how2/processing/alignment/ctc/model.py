"""Run a CTC model over audio of any length."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

from how2.common.errors import How2Error
from how2.common.neural import choose_device, load_model, load_pretrained
from how2.processing.alignment.anchors import STEP_RATE
from how2.records import SAMPLE_RATE

_STEP_SAMPLES = SAMPLE_RATE // STEP_RATE
# Attention costs the square of a chunk's length.
_CHUNK_SAMPLES = 14 * SAMPLE_RATE
# The model also reads this much on either side of a chunk.
_CONTEXT_SAMPLES = SAMPLE_RATE
# A shorter input is padded with silence.
_MIN_SAMPLES = SAMPLE_RATE // 2


class CtcModel:
    """A Hugging Face CTC model, with the outputs that stand for its blanks, space and letters."""

    def __init__(self, name: str, device: str, threads: int | None) -> None:
        self._device, self._threads = choose_device(device), threads
        # The embedding that stands for masked audio is used only in training.
        self._model = load_model(AutoModelForCTC, name, ("masked_spec_embed",))[0].to(self._device)
        self._extractor = load_pretrained(AutoFeatureExtractor, name)
        if self._extractor.sampling_rate != SAMPLE_RATE:
            raise How2Error(
                f"The model {name} takes {self._extractor.sampling_rate} Hz audio, not {SAMPLE_RATE} Hz."
            )
        tokenizer = load_pretrained(AutoTokenizer, name)
        config = self._model.config
        outputs = {text: index for text, index in tokenizer.get_vocab().items() if index < config.vocab_size}
        # As in fairseq's own models, the blank may be the first output without being the padding token.
        padding = config.pad_token_id or 0
        self.blanks = sorted({padding, outputs.get("<s>", padding)})
        self.space = outputs.get(getattr(tokenizer, "word_delimiter_token", None) or " ", self.blanks[0])
        self.letters = {
            text: index for text, index in outputs.items() if len(text) == 1 and index != self.space
        }

    def emissions(self, audio: Iterable[np.ndarray], outputs: Sequence[int]) -> np.ndarray:
        """Return steps x log probabilities: of the blank, of the likeliest output, and of `outputs`."""
        if self._threads:
            torch.set_num_threads(self._threads)
        blocks = [np.empty((0, 2 + len(outputs)), np.float32)]
        for samples, first, end in _chunks(audio):
            scores = self._forward(samples)[first // _STEP_SAMPLES : end // _STEP_SAMPLES]
            blank = np.logaddexp.reduce(scores[:, self.blanks], axis=1)
            best = np.maximum(blank, scores.max(axis=1))
            blocks.append(np.column_stack([blank, best, scores[:, list(outputs)]]))
        return np.concatenate(blocks)

    def _forward(self, samples: np.ndarray) -> np.ndarray:
        waveform = np.pad(samples / np.float32(2**15), (0, max(_MIN_SAMPLES - len(samples), 0)))
        inputs = self._extractor(waveform, sampling_rate=SAMPLE_RATE, return_tensors="pt").to(self._device)
        with torch.inference_mode():
            frames = self._model(**inputs).logits[0].log_softmax(dim=-1).cpu().numpy()
        # Most models give a frame for each step, and some a frame for every two or four.
        steps = np.arange(len(waveform) // _STEP_SAMPLES)
        return frames[(steps // max(round(len(steps) / len(frames)), 1)).clip(0, len(frames) - 1)]


def _chunks(audio: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, int, int]]:
    """Yield each chunk with its context, and the chunk's first and past-last sample within that."""
    pending, first = np.empty(0, np.int16), 0
    for block in audio:
        pending = np.concatenate([pending, block])
        while len(pending) >= first + _CHUNK_SAMPLES + _CONTEXT_SAMPLES:
            yield pending[: first + _CHUNK_SAMPLES + _CONTEXT_SAMPLES], first, first + _CHUNK_SAMPLES
            pending, first = pending[first + _CHUNK_SAMPLES - _CONTEXT_SAMPLES :], _CONTEXT_SAMPLES
    yield pending, first, len(pending)
