"""Embed text in the space that a model such as CLIP, SigLIP or X-CLIP shares between pictures and text."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import AutoTokenizer

from how2.common.errors import How2Error
from how2.common.neural import load_pretrained
from how2.processing.features.visual import Floats


def has_text_tower(model: Any) -> bool:
    """Return whether a transformers model embeds text too."""
    return hasattr(model, "get_text_features")


def embedding(output: Any) -> Tensor:
    """Return the vectors, (batch, dimensions), in what one of a model's `get_..._features` returned."""
    return (output if isinstance(output, Tensor) else output.pooler_output).flatten(1)


def load_text_tower(name: str, model: Any, device: torch.device) -> Callable[[str], Floats] | None:
    """Return a function from a text to its vector, or None if the model has no text tower or no tokenizer."""
    if not has_text_tower(model):
        return None
    try:
        tokenizer = load_pretrained(AutoTokenizer, name)
    except How2Error:
        return None
    # Where the files are missing, transformers may make a tokenizer that knows no word.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        return None
    limit = getattr(model.config.text_config, "max_position_embeddings", tokenizer.model_max_length)
    # SigLIP pools the last position, and was trained with every text padded to it.
    padding = "max_length" if model.config.model_type.startswith("siglip") else False

    @torch.inference_mode()
    def encode_text(text: str) -> Floats:
        tokens = tokenizer(text, padding=padding, truncation=True, max_length=limit, return_tensors="pt")
        return embedding(model.get_text_features(**tokens.to(device)))[0].cpu().numpy()

    return encode_text
