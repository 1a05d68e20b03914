"""NVIDIA's Parakeet TDT on transformers: a transducer that predicts each token and how many frames it lasts.

It takes no language hint and no prompt. On a CPU, its encoder runs in int8.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTDT, AutoProcessor

from how2.common.neural import load_model, load_pretrained, on_gpu
from how2.processing.recognition.hypothesis import Hypothesis, RecognisedWord, spoken_probabilities
from how2.processing.recognition.int8 import quantise
from how2.processing.recognition.models import prepare_model
from how2.processing.recognition.voice_activity import FRAME_SAMPLES, FRAME_SECONDS, SpeechWindow
from how2.records import SAMPLE_RATE

# The length of one output frame of the encoder.
_STEP_SECONDS = 0.08
# Tokens and blanks. No speech needs more, so the limit cuts a loop short.
_MAX_STEPS_PER_SECOND = 30
# Parakeet is surer of its errors than Whisper. Its probabilities are raised to this power, so that one
# threshold on the confidence suits both.
_PROBABILITY_POWER = 5
# An utterance with this much speech and no word was skipped.
_MIN_SKIPPED_SECONDS = 0.5
_WORD_START = "▁"


class Parakeet:
    """A loaded model that writes any of its languages."""

    takes_language = False

    def __init__(self, model: str, device: str, threads: int) -> None:
        """`model` is `parakeet`, a name on the model hub or a folder. It is downloaded first if need be."""
        folder = str(prepare_model(model))
        torch.set_num_threads(threads)
        self._processor = load_pretrained(AutoProcessor, folder)
        self._model, _ = load_model(AutoModelForTDT, folder)
        if on_gpu(device, torch.cuda.device_count(), self._try_gpu) is None:
            quantise(self._model.cpu().encoder.layers, threads)
            # The other weights still map the checkpoint's file, and would keep all of it in memory.
            copies = {name: tensor.clone() for name, tensor in self._model.state_dict().items()}
            self._model.load_state_dict(copies, assign=True)

    def recognise(self, window: SpeechWindow, prompt: Sequence[int] = ()) -> Hypothesis:
        """Return what is said in a window. Parakeet skips unclear utterances, so those are decoded alone."""
        found = self.decode(window.frames.ravel())
        if found.is_cut_short or len(utterances := window.utterances(_MIN_SKIPPED_SECONDS)) == 1:
            return found
        # Neighbours give each other context, unless nothing was heard in them together.
        skipped = _without_words(utterances, found.words) if found.words else utterances
        words = list(found.words)
        for part in skipped:
            if again := [word.shifted(part.start) for word in self.recognise(window[part]).words]:
                words = _spliced(words, again)
        return found._replace(words=words)

    def decode(self, samples: np.ndarray) -> Hypothesis:
        """Return the result of one greedy search over 16 kHz samples."""
        limit, probabilities = round(_MAX_STEPS_PER_SECOND * (samples.size / SAMPLE_RATE + 1)), []

        def note_probability(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            probabilities.append(logits[0, : self._model.config.vocab_size].softmax(0).max().item())
            return logits

        features = self._processor(samples, sampling_rate=SAMPLE_RATE).to(self._model.device)
        with torch.inference_mode():
            output = self._model.generate(
                **features, max_new_tokens=limit, logits_processor=[note_probability]
            )
        # The first step is the decoder's start token.
        steps, durations = output.sequences[0, 1:].tolist(), output.durations[0, 1:].tolist()
        if len(steps) >= limit:
            return Hypothesis(steps, [], is_cut_short=True)
        return self._hypothesis(steps, durations, probabilities, samples.size)

    def _hypothesis(
        self, steps: list[int], durations: list[int], probabilities: list[float], length: int
    ) -> Hypothesis:
        """Return the words in `length` samples. A step is a token or a blank, with a duration in frames."""
        tokenizer = self._processor.tokenizer
        silent = {self._model.config.blank_token_id, *tokenizer.all_special_ids}
        written = [index for index, step in enumerate(steps) if step not in silent]
        tokens = [steps[index] for index in written]
        pieces = tokenizer.convert_ids_to_tokens(steps)
        seconds = np.cumsum([0, *durations]) * _STEP_SECONDS
        frames = np.minimum(seconds / FRAME_SECONDS, length // FRAME_SAMPLES - 1).astype(int).tolist()
        words = []
        for word in _group_into_words(written, pieces):
            texts = [pieces[index].replace(_WORD_START, " ") for index in word]
            # Punctuation is written after the pause that shows it.
            last = max((index for index in word if any(map(str.isalnum, pieces[index]))), default=word[0])
            sharpened = [probabilities[index] ** _PROBABILITY_POWER for index in word]
            text, spoken = f" {''.join(texts).strip()}", spoken_probabilities(texts, sharpened)
            words.append(RecognisedWord(text, frames[word[0]], frames[last + 1], spoken))
        return Hypothesis(tokens, [word for word in words if word.text.strip()])

    def _try_gpu(self, index: int) -> Any:
        self._model.to(f"cuda:{index}")
        return self.decode(np.zeros(SAMPLE_RATE, np.float32))


def _group_into_words(steps: list[int], pieces: list[str]) -> Iterator[list[int]]:
    """Yield the steps of each word, given the SentencePiece token of every step."""
    word: list[int] = []
    for step in steps:
        if word and pieces[step].startswith(_WORD_START):
            yield word
            word = []
        word.append(step)
    if word:
        yield word


def _spliced(words: list[RecognisedWord], inserted: list[RecognisedWord]) -> list[RecognisedWord]:
    """Return the words with others in their place in time. Those end a sentence if they lie between two."""
    place, last = bisect(words, inserted[0].first_frame, key=lambda word: word.first_frame), inserted[-1]
    if (place == 0 or words[place - 1].ends_sentence) and last.text[-1].isalnum():
        last = last._replace(text=f"{last.text}.")
    return [*words[:place], *inserted[:-1], last, *words[place:]]


def _without_words(utterances: list[slice], words: list[RecognisedWord]) -> Iterator[slice]:
    """Yield the frames of each run of utterances in which there is no word."""
    for has_words, group in groupby(utterances, lambda each: any(word.is_within(each) for word in words)):
        if not has_words:
            parts = list(group)
            yield slice(parts[0].start, parts[-1].stop)
