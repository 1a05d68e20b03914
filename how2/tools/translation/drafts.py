"""Make drafts with a model or read them from a file. Workers edit drafts, which never enter the dataset."""

import time
from contextlib import suppress
from pathlib import Path

from how2.common.console import counted, progress, say
from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.tables import NoHeader, read_table, unguarded
from how2.processing.text.language import foreign_language
from how2.processing.translation.words import tidy
from how2.tools.translation.model import Translator, default_model
from how2.tools.translation.store import Store
from how2.workdir.translations import DRAFT, SentenceKey, translation

_SECONDS_BETWEEN_SAVES = 60

_ALIASES = {
    "id": ["sentence id"],
    "sentence": ["source"],
    "draft": ["translation", "target"],
}


def draft_with_model(store: Store, model: str | None, device: str, force: bool) -> None:
    """Translate the waiting sentences that have no draft, saving every minute and when interrupted."""
    drafted = {} if force else store.translations(DRAFT)
    keys = [key for key in store.backlog.clips if key not in drafted]
    if not keys:
        say(f"Nothing to do: every waiting sentence has a '{store.language}' draft. --force replaces them.")
        return
    name = model or default_model(store.source_language, store.language)
    translator = Translator(name, store.source_language, store.language, device)
    made: dict[SentenceKey, str] = {}
    saved_at = time.monotonic()
    try:
        translated = translator.translate([source for _, source in keys])
        for index, text in progress(translated, label="draft", unit="sentence", total=len(keys)):
            if draft := tidy(text):
                made[keys[index]] = draft
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                _save(store, made, name)
                saved_at = time.monotonic()
    finally:
        _save(store, made, name)
    if failed := len(keys) - len(made):
        say(f"No draft for {counted(failed, 'sentence')}: too long for the model, or it gave no text.")
    _say_drafted(store, made)


def draft_from_file(store: Store, path: Path) -> None:
    """Store a file's drafts of the waiting sentences in place of earlier ones."""
    backlog = store.backlog
    by_text: dict[str, list[SentenceKey]] = {}
    for key in backlog.keys.values():
        by_text.setdefault(tidy(key[1]), []).append(key)
    found: dict[SentenceKey, str] = {}
    unmatched = []
    for sentence_id, sentence, draft in _rows(path):
        named = backlog.keys.get(sentence_id)
        # An id may date from before the corpus was re-segmented, so the text decides.
        matches = [named] if named and sentence in ("", tidy(named[1])) else by_text.get(sentence, [])
        if not matches:
            unmatched.append(sentence or sentence_id)
        elif draft:
            found |= dict.fromkeys(matches, draft)
    if not found:
        raise How2Error(
            f"{path} translates no sentence of this corpus. Give lines of `<sentence id> <translation>`, "
            "or a CSV whose header names `draft` and either `id` or `sentence`."
        )
    if unmatched:
        say(
            f"Skipped {counted(len(unmatched), 'row')} that match no sentence, such as {unmatched[0][:80]!r}."
        )
    wanted = {key: draft for key, draft in found.items() if key in backlog.clips}
    _save(store, wanted, path.name)
    _say_drafted(store, wanted)


def _rows(path: Path) -> list[tuple[str, str, str]]:
    """Return each row's sentence id, sentence and draft. One of the first two may be empty."""
    for key, other in (("id", "sentence"), ("sentence", "id")):
        with suppress(NoHeader):
            table = read_table(path, (key, "draft"), (other,), _ALIASES)
            cells = ([tidy(unguarded(row[column])) for column in _ALIASES] for row in table)
            return [(sentence_id, sentence, draft) for sentence_id, sentence, draft in cells]
    lines = (tidy(line).partition(" ") for line in read_text(path).split("\n"))
    return [(sentence_id, "", draft) for sentence_id, _, draft in lines if sentence_id]


def _save(store: Store, texts: dict[SentenceKey, str], author: str) -> None:
    made = {key: translation(key, text, DRAFT, author) for key, text in texts.items()}
    if made:
        store.save_translations(DRAFT, (store.translations(DRAFT) | made).values())


def _say_drafted(store: Store, texts: dict[SentenceKey, str]) -> None:
    if found := foreign_language(" ".join(texts.values()), store.language.partition("-")[0]):
        say(f"Check these drafts: they seem to be in '{found}', not '{store.language}'.")
    if texts:
        say(f"Drafted {counted(len(texts), 'sentence')} in '{store.language}'. Next: `how2 translate tasks`.")
