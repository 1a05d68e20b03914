"""Convert a Whisper checkpoint from transformers' format to CTranslate2's, whose converter needs torch."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.hub import fetch_model

Weights = dict[str, np.ndarray]

_TIMESTAMP_SECONDS = 0.02
# Whisper has three tokenizers, which their numbers of tokens tell apart. These models have them.
_TOKENIZERS = {
    51_864: "openai/whisper-tiny.en",
    51_865: "openai/whisper-tiny",
    51_866: "openai/whisper-large-v3",
}


def convert_checkpoint(source: Path, target: Path) -> None:
    """Write the checkpoint in the folder `source` to the empty folder `target`, with float16 weights."""
    if not (weights := _read_weights(source)):
        raise ValueError("it has neither model.safetensors nor CTranslate2's model.bin")
    try:
        spec = _model_spec(source, weights)
    except KeyError as error:
        raise ValueError(f"it is not a whole Whisper model, as it lacks {error}") from error
    spec.validate()
    spec.optimize(quantization="float16")
    spec.save(str(target))


def _import_spec() -> Any:
    """Import CTranslate2's `WhisperSpec`, and keep it from importing torch, which it can do without.

    On Windows each of the two brings an OpenMP library, and the second to start ends the process.
    """
    modules: dict[str, Any] = sys.modules
    modules.setdefault("torch", None)
    try:
        from ctranslate2.specs import WhisperSpec
    finally:
        if modules["torch"] is None:
            del modules["torch"]
    return WhisperSpec


def _model_spec(source: Path, weights: Weights) -> Any:
    config = _read_json(source / "config.json")
    if (source / "generation_config.json").is_file():
        config |= _read_json(source / "generation_config.json")
    spec = _import_spec()(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _fill_model(spec.encoder, spec.decoder, weights)

    tokenizer = _tokenizer_folder(source, config["vocab_size"])
    vocabulary = _read_vocabulary(tokenizer, config["vocab_size"])
    spec.register_vocabulary(vocabulary)
    spec.config.lang_ids = list(
        range(vocabulary.index("<|startoftranscript|>") + 1, vocabulary.index("<|translate|>"))
    )
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    # Where a checkpoint does not say which cross-attention heads align, Whisper takes the upper half's.
    spec.config.alignment_heads = config.get("alignment_heads") or [
        (layer, head)
        for layer in range(config["decoder_layers"] // 2, config["decoder_layers"])
        for head in range(config["decoder_attention_heads"])
    ]
    # With these two files, faster-whisper can load the folder too.
    for path in (tokenizer / "tokenizer.json", source / "preprocessor_config.json"):
        if path.is_file():
            spec.register_file(str(path))
    return spec


def _read_json(path: Path) -> Any:
    return json.loads(read_text(path))


def _read_weights(folder: Path) -> Weights:
    weights = {}
    for path in [*folder.glob("model.safetensors"), *folder.glob("model-*.safetensors")]:
        for name, tensor in safetensors.deserialize(path.read_bytes()):
            if tensor["dtype"] == "BF16":
                # NumPy has no bfloat16, which is the upper half of a float32.
                values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
            else:
                values = np.frombuffer(tensor["data"], {"F16": "<f2", "F32": "<f4"}[tensor["dtype"]])
            weights[name.removeprefix("model.")] = values.reshape(tensor["shape"])
    return weights


def _tokenizer_folder(source: Path, size: int) -> Path:
    """Return the checkpoint's folder or, if it was saved without its tokenizer, that of Whisper's own."""
    older = [source / "vocab.json", source / "added_tokens.json"]
    if (source / "tokenizer.json").is_file() or all(path.is_file() for path in older):
        return source
    try:
        return fetch_model(_TOKENIZERS[size], ["tokenizer.json"])
    except (KeyError, How2Error) as error:
        raise How2Error(
            f"The model in {source} was saved without its tokenizer. Copy tokenizer.json into that folder "
            f"from {_TOKENIZERS.get(size, 'the run that trained it')}."
        ) from error


def _read_vocabulary(folder: Path, size: int) -> list[str]:
    """Return the tokens in the order of their ids. Older tokenizers leave out the timestamps at the end."""
    if (folder / "tokenizer.json").is_file():
        tokenizer = _read_json(folder / "tokenizer.json")
        added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        ids = tokenizer["model"]["vocab"] | added
    else:
        ids = _read_json(folder / "vocab.json") | _read_json(folder / "added_tokens.json")
    tokens = sorted(ids, key=ids.get)[:size]
    return tokens + [f"<|{step * _TIMESTAMP_SECONDS:.2f}|>" for step in range(size - len(tokens))]


def _fill_model(encoder: Any, decoder: Any, weights: Weights) -> None:
    _fill(encoder.conv1, weights, "encoder.conv1")
    _fill(encoder.conv2, weights, "encoder.conv2")
    decoder.embeddings.weight = weights["decoder.embed_tokens.weight"]
    decoder.projection.weight = weights.get("proj_out.weight", decoder.embeddings.weight)
    for side, stack in (("encoder", encoder), ("decoder", decoder)):
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        _fill_norm(stack.layer_norm, weights, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            _fill_attention(layer.self_attention, weights, f"{name}.self_attn", ["qkv"])
            if stack is decoder:
                _fill_attention(layer.attention, weights, f"{name}.encoder_attn", ["q", "kv"])
            _fill(layer.ffn.linear_0, weights, f"{name}.fc1")
            _fill(layer.ffn.linear_1, weights, f"{name}.fc2")
            _fill_norm(layer.ffn.layer_norm, weights, f"{name}.final_layer_norm")


def _fill_attention(attention: Any, weights: Weights, name: str, groups: list[str]) -> None:
    """Fill an attention block. Each group names the projections that CTranslate2 computes in one product."""
    # Whisper's keys have no bias.
    weights.setdefault(f"{name}.k_proj.bias", np.zeros_like(weights[f"{name}.q_proj.bias"]))
    for linear, group in zip(attention.linear[:-1], groups, strict=True):
        _fill(linear, weights, *(f"{name}.{part}_proj" for part in group))
    _fill(attention.linear[-1], weights, f"{name}.out_proj")
    _fill_norm(attention.layer_norm, weights, f"{name}_layer_norm")


def _fill(layer: Any, weights: Weights, *names: str) -> None:
    """Fill a linear or convolutional layer with the named layers' weights, stacked."""
    layer.weight = np.concatenate([weights.pop(f"{name}.weight") for name in names])
    layer.bias = np.concatenate([weights.pop(f"{name}.bias") for name in names])


def _fill_norm(norm: Any, weights: Weights, name: str) -> None:
    norm.gamma, norm.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]
