"""Embed a text's tokens with a multilingual Sentence-BERT, so that words that translate each other lie close.

The encoder is small enough to run in NumPy, so a plain install needs no torch for it.
"""

import json
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from how2.common.files import read_text
from how2.common.hub import fetch_model, loading
from how2.processing.text.language import base_language
from how2.processing.text.vocabulary import word_set

NO_MODEL = "none"
DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_VOCABULARY_SIZE = 250_037
_WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
# The last four of its twelve layers make a text's tokens alike, and match words less well.
_LAYERS = 8
_MAX_TOKENS = 512
_BATCH_TOKENS = 1024
# The languages that it was distilled on.
_LANGUAGES = word_set(
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nl "
    "no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"
)

Vectors = NDArray[np.float32]


def is_supported(*languages: str) -> bool:
    """Return whether the model was trained on all of these languages."""
    return all(base_language(code) in _LANGUAGES for code in languages)


def fetch_encoder(name: str) -> Path:
    """Return the folder of a model on the hub, downloading it if need be, or the user's own folder."""
    return fetch_model(name, _FILES, _REVISION if name == DEFAULT_MODEL else None)


@cache
def load_encoder(name: str) -> "SentenceEncoder":
    """Return the model, which a worker keeps from one video to the next."""
    return SentenceEncoder(name)


class SentenceEncoder:
    """A BERT encoder, read from a checkpoint in transformers' format."""

    def __init__(self, name: str) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer

        folder = fetch_encoder(name)
        with loading(str(folder)):
            self._config = json.loads(read_text(folder / "config.json"))
            if (self._config["model_type"], self._config.get("vocab_size")) != ("bert", _VOCABULARY_SIZE):
                raise ValueError(f"it is not a copy of {DEFAULT_MODEL}")
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            file = safe_open(folder / "model.safetensors", "numpy")
            # The word embeddings are four fifths of the file, so only the rows in use are read.
            self._words = file.get_slice(_WORD_EMBEDDINGS)
            self._weights = {key: file.get_tensor(key) for key in {*file.keys()} - {_WORD_EMBEDDINGS}}
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    def __call__(self, texts: Sequence[str]) -> list[Vectors]:
        """Return each text's embeddings, tokens x dimensions, of unit length. Each has one token or more."""
        tokens = [tuple(self._tokenizer.encode(text).ids) for text in texts]
        found: dict[tuple[int, ...], Vectors] = {}
        # Texts of one length need neither padding nor an attention mask.
        for length, group in groupby(sorted(set(tokens), key=lambda ids: (len(ids), ids)), len):
            alike, size = list(group), _BATCH_TOKENS // length
            for batch in (alike[first : first + size] for first in range(0, len(alike), size)):
                # The first and the last token only mark the text's edges.
                states = self._forward(batch)[:, 1 : max(length - 1, 2)]
                found.update(zip(batch, states / np.linalg.norm(states, axis=-1, keepdims=True), strict=True))
        return [found[ids] for ids in tokens]

    def _forward(self, batch: list[tuple[int, ...]]) -> Vectors:
        """Return the hidden states, texts x tokens x dimensions."""
        states = np.array([[self._words[token : token + 1][0] for token in ids] for ids in batch], np.float32)
        states += self._weights["embeddings.position_embeddings.weight"][: states.shape[1]]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalise(states, "embeddings")
        for number in range(_LAYERS):
            layer = f"encoder.layer.{number}"
            states = self._add(states, self._attend(states, layer), f"{layer}.attention.output")
            inner = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._add(states, inner, f"{layer}.output")
        return states

    def _attend(self, states: Vectors, layer: str) -> Vectors:
        heads = (*states.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(states, f"{layer}.attention.self.{part}").reshape(heads).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return (weights @ value / weights.sum(-1, keepdims=True)).swapaxes(1, 2).reshape(states.shape)

    def _add(self, states: Vectors, update: Vectors, name: str) -> Vectors:
        return self._normalise(states + self._linear(update, f"{name}.dense"), name)

    def _linear(self, states: Vectors, name: str) -> Vectors:
        flat = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T
        return flat.reshape(*states.shape[:2], -1) + self._weights[f"{name}.bias"]

    def _normalise(self, states: Vectors, name: str) -> Vectors:
        deviation = np.sqrt(states.var(-1, keepdims=True) + self._config["layer_norm_eps"])
        standard = (states - states.mean(-1, keepdims=True)) / deviation
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Vectors) -> Vectors:
    """Return the tanh approximation of GELU, which NumPy computes many times faster than the exact one."""
    return 0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values)))
