"""Machine translation with an encoder-decoder model: Marian (OPUS-MT), T5, M2M-100, NLLB or mBART."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import langcodes

from how2.common.errors import How2Error, require_extra
from how2.common.hub import quiet
from how2.common.neural import choose_device, load_model, load_pretrained

DEFAULT_MODEL = "Helsinki-NLP/opus-mt-tc-big-en-pt"

_BEAM_SIZE = 4
_BATCH_SIZE = 16
# Sentences that are sorted by length together, so that batches hold little padding.
_SENTENCES_PER_CHUNK = 1024
_MAX_TOKENS = 512
# On langcodes' scale, variants of one language lie within this, and related languages beyond.
_MAX_LANGUAGE_DISTANCE = 9
_MARIAN_TAG = re.compile(r">>(\w+)<<")
# OPUS has a code of its own for Brazilian Portuguese.
_OWN_CODES = {"pob": "pt-BR"}
_NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")


def default_model(source: str, target: str) -> str:
    """Return the model for a language pair if none is named, or raise if there is no default."""
    if (source, target.partition("-")[0]) != ("en", "pt"):
        raise How2Error(
            f"The default model translates only from en to pt. For {source} to {target}, name a model with "
            "--model, or a file of translations with --from."
        )
    return DEFAULT_MODEL


class Translator:
    """A model from the hub or a folder, set up for one language pair."""

    def __init__(self, name: str, source: str, target: str, device: str = "auto") -> None:
        require_extra("neural", "drafting with a model")
        from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

        self.name = name
        self._device = choose_device(device)
        config = load_pretrained(AutoConfig, name)
        if not config.is_encoder_decoder:
            raise How2Error(f"{name} is a {config.model_type} model, not a translation model.")
        self._tokenizer = load_pretrained(AutoTokenizer, name)
        self._prefix, self._options = self._language_settings(config, source, target)
        self._limit = min(_MAX_TOKENS, getattr(config, "max_position_embeddings", _MAX_TOKENS))
        # Marian's positions are sinusoids, which its checkpoints need not hold.
        self._model = load_model(AutoModelForSeq2SeqLM, name, ("embed_positions",))[0].to(self._device)

    def translate(self, texts: Sequence[str]) -> Iterator[tuple[int, str]]:
        """Yield each text's index and translation, in no set order. A text that is too long gives ""."""
        for start in range(0, len(texts), _SENTENCES_PER_CHUNK):
            chunk = [self._prefix + text for text in texts[start : start + _SENTENCES_PER_CHUNK]]
            with quiet():
                tokens = dict(enumerate(self._tokenizer(chunk)["input_ids"], start))
            yield from ((index, "") for index, each in tokens.items() if len(each) > self._limit)
            fitting = [index for index, each in tokens.items() if len(each) <= self._limit]
            fitting.sort(key=lambda index: len(tokens[index]))
            for first in range(0, len(fitting), _BATCH_SIZE):
                batch = fitting[first : first + _BATCH_SIZE]
                yield from zip(batch, self._generate([tokens[index] for index in batch]), strict=True)

    def _generate(self, tokens: list[list[int]]) -> list[str]:
        with quiet():
            inputs = self._tokenizer.pad({"input_ids": tokens}, return_tensors="pt").to(self._device)
            # A model caught in a loop would otherwise hold up its whole batch.
            longest = min(3 * inputs["input_ids"].shape[1] + 10, self._limit - 1)
            outputs = self._model.generate(
                **inputs, **self._options, num_beams=_BEAM_SIZE, do_sample=False, max_new_tokens=longest
            )
            # After the start token comes any language token, which not every tokenizer knows to be special.
            first = 2 if self._options else 1
            return self._tokenizer.batch_decode(outputs[:, first:], skip_special_tokens=True)

    def _language_settings(self, config: Any, source: str, target: str) -> tuple[str, dict[str, int]]:
        """Return the prefix and the options for `generate` that tell this model the languages."""
        tasks = getattr(config, "task_specific_params", None) or {}
        if prompts := {task: tasks[task].get("prefix", "") for task in tasks if "translation_" in task}:
            offered = {task.removeprefix(f"translation_{source}_to_"): text for task, text in prompts.items()}
            return offered[self._nearest(target, offered)], {}
        if tags := [match[1] for match in map(_MARIAN_TAG.fullmatch, self._tokenizer.get_vocab()) if match]:
            return f">>{self._nearest(target, tags)}<< ", {}
        if tokens := self._language_tokens():
            self._tokenizer.src_lang = self._nearest(source, tokens)
            return "", {"forced_bos_token_id": tokens[self._nearest(target, tokens)]}
        return "", {}

    def _language_tokens(self) -> dict[str, int]:
        """Return the language tokens' ids. M2M-100 and mBART list them; NLLB's are special tokens."""
        tokenizer = self._tokenizer
        codes = filter(_NLLB_CODE.fullmatch, tokenizer.all_special_tokens)
        listed = getattr(tokenizer, "lang_code_to_id", None)
        return listed or {code: tokenizer.convert_tokens_to_ids(code) for code in codes}

    def _nearest(self, language: str, codes: Iterable[str]) -> str:
        standard = {_OWN_CODES.get(code, code): code for code in codes}
        known = sorted(filter(langcodes.tag_is_valid, standard))
        # Plain `pt` is nearest to Brazil's, but a model's own general code goes first.
        general = [code for code in known if langcodes.standardize_tag(code) == language]
        if found := langcodes.closest_supported_match(language, general or known, _MAX_LANGUAGE_DISTANCE):
            return standard[found]
        listed = f" It knows {', '.join(known)}." if 0 < len(known) <= 20 else ""
        raise How2Error(f"The model {self.name} does not translate this corpus into '{language}'.{listed}")
