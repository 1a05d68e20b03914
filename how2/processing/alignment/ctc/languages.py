"""Refuse a CTC model that is for another language than the corpus's. This needs no torch."""

import json
import string
from contextlib import suppress

import yaml

from how2.common.errors import How2Error
from how2.common.hub import fetch_model
from how2.processing.alignment.result import AlignerOptions
from how2.processing.text.language import base_language

# The letters of the models that were trained on LibriSpeech.
_ENGLISH_LETTERS = {*string.ascii_uppercase, "'", "|"}
_LONGEST_CODE = 3
_MOST_NAMED = 5


def check_language(model: str, language: str) -> None:
    """Raise How2Error if the model's card, or else its alphabet, shows that it is not for the language."""
    known = _languages(model)
    # A card may also say "multilingual".
    if known and base_language(language) not in known and max(map(len, known)) <= _LONGEST_CODE:
        names = ", ".join(known[:_MOST_NAMED]) + (" and others" if known[_MOST_NAMED:] else "")
        raise How2Error(
            f"The model {model} is for the language {names}, not for {language}. "
            f"Use `--aligner gmm`, or give a `--model` for {language}."
        )


def _languages(model: str) -> list[str]:
    """Return the languages that a model is for: none if that cannot be told."""
    if model == AlignerOptions().model:
        return ["en"]
    front_matter = f"\n{_read(model, 'README.md')}".split("\n---")[1:2]
    with suppress(yaml.YAMLError):
        # This loader leaves Norwegian's `no` a string.
        card = yaml.load("".join(front_matter), yaml.BaseLoader)
        if stated := isinstance(card, dict) and card.get("language"):
            return [base_language(str(code)) for code in (stated if isinstance(stated, list) else [stated])]
    with suppress(ValueError, TypeError):
        if {text for text in json.loads(_read(model, "vocab.json")) if len(text) == 1} == _ENGLISH_LETTERS:
            return ["en"]
    return []


def _read(model: str, name: str) -> str:
    """Return the text of a model's file, or nothing. Loading the model will report what is wrong with it."""
    with suppress(OSError, How2Error):
        return (fetch_model(model, [name]) / name).read_text("utf-8", errors="replace")
    return ""
