"""Machine drafts, from a model or from a file. They are what workers edit, and never enter the dataset."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from how2.common.console import counted, progress, say
from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.common.tables import NoHeader, read_table, unguarded
from how2.processing.text.language import foreign_language
from how2.records import Translation
from how2.tools.translation.backlog import Backlog
from how2.tools.translation.model import Translator, default_model
from how2.tools.translation.store import Store, Wording
from how2.tools.translation.words import tidy
from how2.workdir.catalog import DRAFT

# Sentences that are sorted by length together, so that batches hold little padding.
_CHUNK = 1024
_SECONDS_BETWEEN_SAVES = 60

_ALIASES = {
    "id": ["sentence id"],
    "sentence": ["source"],
    "draft": ["translation", "target"],
}


def draft_with_model(store: Store, backlog: Backlog, model: str | None, device: str, force: bool) -> int:
    """Returns how many drafts were made."""
    drafted = {} if force else store.translations(DRAFT)
    wordings = [wording for wording in backlog.clips if wording not in drafted]
    if not wordings:
        say(f"Nothing to do: every waiting sentence has a '{store.language}' draft. --force replaces them.")
        return 0
    name = model or default_model(store.source_language, store.language)
    made = _translate(store, wordings, Translator(name, store.source_language, store.language, device))
    if failed := len(wordings) - len(made):
        say(f"No draft for {counted(failed, 'sentence')}: too long for the model, or it gave no text.")
    _notice_language(store, made)
    return len(made)


def draft_from_file(store: Store, backlog: Backlog, path: Path) -> int:
    """Returns how many waiting sentences the file has a draft for. These replace any earlier drafts."""
    by_text: dict[str, list[Wording]] = {}
    for wording in backlog.wordings.values():
        by_text.setdefault(tidy(wording[1]), []).append(wording)
    found: dict[Wording, str] = {}
    unmatched = []
    for sentence_id, sentence, draft in _rows(path):
        named = backlog.wordings.get(sentence_id)
        # An id may date from before the corpus was re-segmented, so the wording has the last word.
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
    wanted = {wording: draft for wording, draft in found.items() if wording in backlog.clips}
    _save(store, wanted, path.name)
    _notice_language(store, wanted)
    return len(wanted)


def _translate(store: Store, wordings: Sequence[Wording], translator: Translator) -> dict[Wording, str]:
    """The drafts are saved as they come, and when the work is interrupted."""
    made: dict[Wording, str] = {}
    saved_at = time.monotonic()
    try:
        with progress(label="draft", unit="sentence", total=len(wordings)) as bar:
            for first in range(0, len(wordings), _CHUNK):
                chunk = wordings[first : first + _CHUNK]
                for index, text in translator.translate([source for _, source in chunk]):
                    if draft := tidy(text):
                        made[chunk[index]] = draft
                    if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                        _save(store, made, translator.name)
                        saved_at = time.monotonic()
                    bar.update()
    finally:
        _save(store, made, translator.name)
    return made


def _rows(path: Path) -> list[tuple[str, str, str]]:
    """Each row's sentence id, sentence and draft. One of the first two may be empty."""
    for key, other in (("id", "sentence"), ("sentence", "id")):
        with suppress(NoHeader):
            table = read_table(path, (key, "draft"), (other,), _ALIASES)
            cells = ([tidy(unguarded(row[column])) for column in _ALIASES] for row in table)
            return [(sentence_id, sentence, draft) for sentence_id, sentence, draft in cells]
    lines = (tidy(line).partition(" ") for line in read_text(path).split("\n"))
    return [(sentence_id, "", draft) for sentence_id, _, draft in lines if sentence_id]


def _save(store: Store, texts: dict[Wording, str], author: str) -> None:
    made = {
        (video_id, source): Translation(
            video_id=video_id, source=source, text=text, kind=DRAFT, author=author
        )
        for (video_id, source), text in texts.items()
    }
    if made:
        store.save_translations(DRAFT, (store.translations(DRAFT) | made).values())


def _notice_language(store: Store, texts: dict[Wording, str]) -> None:
    if found := foreign_language(" ".join(texts.values()), store.language.partition("-")[0]):
        say(f"Check these drafts: they seem to be in '{found}', not '{store.language}'.")
