"""Pair each reference with its hypothesis: by id where both files have ids, else by line.

A file holds plain lines, `id words` or sclite's `words (id)`.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from how2.common.console import counted
from how2.common.errors import How2Error
from how2.common.files import read_text
from how2.tools.scoring.references import SplitReferences

PLAIN, PREFIXED, SCLITE = "plain", "id", "sclite"

_PATTERNS = {
    PREFIXED: re.compile(r"(?P<id>\S+)\s*(?P<text>.*)"),
    SCLITE: re.compile(r"(?P<text>.*?)\((?P<id>\S+)\)"),
}
# What no ordinary word has: a digit, an underscore, or a late capital in the 11 characters of a YouTube id.
_UNLIKE_A_WORD = re.compile(r".*[\d_].*|(?=.*[a-z])(?=.+[A-Z])[A-Za-z-]{11}")
# Running text of this many lines repeats a first word.
_LINES_THAT_REPEAT = 50

_MAX_IDS_LISTED = 10
_SENTENCE_NUMBERS = re.compile(r"(_\d+)+$")


class Transcript:
    """The lines of a file of references or hypotheses, stripped and in Unicode NFC."""

    def __init__(self, path: Path) -> None:
        text = unicodedata.normalize("NFC", read_text(path))
        if not text:
            raise How2Error(f"{path} is empty.")
        self.path = path
        self.lines = [line.strip() for line in text.removesuffix("\n").split("\n")]
        self.first_words = [line.split(maxsplit=1)[0] for line in self.lines if line]

    def form(self) -> str:
        """Return the form that most lines have, so that a stray line is reported and not read as text."""
        endings = [match["id"] for line in self.lines if (match := _PATTERNS[SCLITE].fullmatch(line))]
        if self._mostly_ids(endings):
            return SCLITE
        if self._mostly_ids(self.first_words):
            return PREFIXED
        if self._most(set(endings)):
            return SCLITE
        never_repeats = len(set(self.first_words)) == len(self.first_words) >= _LINES_THAT_REPEAT
        has_text = any(len(line.split()) > 1 for line in self.lines)
        return PREFIXED if never_repeats and has_text else PLAIN

    def begins_with(self, ids: Collection[str]) -> bool:
        """Return whether most lines begin with one of the ids."""
        return self._most([word for word in self.first_words if word in ids])

    def by_id(self, form: str) -> dict[str, str]:
        """Return each line's text by its id, and refuse a missing or repeated id."""
        texts: dict[str, str] = {}
        for number, line in enumerate(self.lines, 1):
            if not line:
                continue
            match = _PATTERNS[form].fullmatch(line)
            if match is None:
                raise How2Error(f"Line {number} of {self.path} does not end in `(id)`: {line[:60]}")
            if match["id"] in texts:
                raise How2Error(
                    f"Line {number} of {self.path} repeats the id {match['id']}. "
                    "If the lines have no ids, pass `--format plain`."
                )
            texts[match["id"]] = match["text"].strip()
        return texts

    def _mostly_ids(self, words: list[str]) -> bool:
        ids = list(filter(_UNLIKE_A_WORD.fullmatch, words))
        is_quantity = len(ids) == 1 and ids[0].isdecimal()
        return self._most(ids) and not is_quantity

    def _most(self, lines: Collection[str]) -> bool:
        return 2 * len(lines) > len(self.first_words)


class Pairs(NamedTuple):
    """References and hypotheses in matching order, with each line's video if the files have ids."""

    references: list[str]
    hypotheses: list[str]
    videos: list[str] | None
    # How the lines were matched, for the user to check.
    note: str


def read_pairs(reference: Path, hypothesis: Path, form: str | None = None, partial: bool = False) -> Pairs:
    """Read two files and match their lines.

    `form` is that of both files, or None to detect each one's. `partial` leaves out ids that one file lacks.
    """
    files = Transcript(reference), Transcript(hypothesis)
    if not files[0].first_words:
        raise How2Error(f"{reference} holds only blank lines.")
    forms = [form, form] if form else _forms(*files)
    if PLAIN not in forms:
        return _by_id(files, forms, partial)
    if partial:
        raise How2Error(f"`--partial` needs ids, and {files[forms.index(PLAIN)].path} has none.")
    return _by_line(files, forms)


def pair_with_split(
    references: SplitReferences, hypothesis: Path, form: str | None = None, partial: bool = False
) -> Pairs:
    """Match a file's lines to the references that a split holds, and pass over its other lines.

    A file without ids needs a line for every id of the split. `partial` lets one with ids lack some.
    """
    file = Transcript(hypothesis)
    form = form or (PREFIXED if file.begins_with(set(references.ids)) else file.form())
    if form != PLAIN:
        hypotheses = _respelled(file.by_id(form), references.texts)
    elif len(file.lines) == len(references.ids):
        hypotheses = dict(zip(references.ids, file.lines, strict=True))
    else:
        raise How2Error(
            f"{hypothesis} has {counted(len(file.lines), 'line')} and no ids, and the {references.split} "
            f"split has {counted(len(references.ids), 'id')}. Begin each line with its id."
        )
    texts = references.texts
    shared, missing = sorted(texts.keys() & hypotheses.keys()), sorted(texts.keys() - hypotheses.keys())
    if missing and not (partial and shared):
        remedy = " Pass `--partial` to score the rest." if shared else ""
        lacking = f"{counted(len(missing), 'id')} of the {references.split} split ({_listed(missing)})"
        raise How2Error(f"{hypothesis} lacks {lacking}.{remedy}")
    note = f"{references} {_matched(texts, hypotheses, 'position' if form == PLAIN else 'id')}"
    composed = [unicodedata.normalize("NFC", texts[key]) for key in shared]
    videos = [_SENTENCE_NUMBERS.sub("", key) for key in shared]
    return Pairs(composed, [hypotheses[key] for key in shared], videos, note)


def _matched(references: dict[str, str], hypotheses: dict[str, str], how: str) -> str:
    shared = len(references.keys() & hypotheses.keys())
    missing, extra = len(references) - shared, len(hypotheses) - shared
    left_out = f" Left out: {missing:,} without a hypothesis, {extra:,} without a reference."
    return f"Matched {counted(shared, 'line')} by {how}.{left_out if missing or extra else ''}"


def _forms(reference: Transcript, hypothesis: Transcript) -> list[str]:
    files = reference, hypothesis
    forms = [file.form() for file in files]
    # An id that reads like a word, such as a video's name, is known by the other file having it.
    for this, other in ((0, 1), (1, 0)):
        if forms[this] == PLAIN != forms[other] and files[this].begins_with(files[other].by_id(forms[other])):
            forms[this] = PREFIXED
    ours, theirs = reference.first_words, hypothesis.first_words
    if forms == [PLAIN, PLAIN] and ours != theirs and sorted(set(ours)) == sorted(ours) == sorted(theirs):
        raise How2Error(
            "The two files' lines begin with the same words in another order. "
            "Pass `--format id` if these are ids, or `--format plain` if they are text."
        )
    return forms


def _by_id(files: Sequence[Transcript], forms: Sequence[str], partial: bool) -> Pairs:
    references, hypotheses = (file.by_id(form) for file, form in zip(files, forms, strict=True))
    hypotheses = _respelled(hypotheses, references)
    shared = sorted(references.keys() & hypotheses.keys())
    missing = [key for key in references if key not in hypotheses]
    extra = [key for key in hypotheses if key not in references]
    if (missing or extra) and not (partial and shared):
        problems = [f"lacks {counted(len(missing), 'id')} ({_listed(missing)})"] if missing else []
        problems += [f"has {counted(len(extra), 'extra id')} ({_listed(extra)})"] if extra else []
        remedy = "`--partial` to score the ids in both" if shared else "`--format plain` if these are not ids"
        raise How2Error(
            f"Compared with {files[0].path}, {files[1].path} {' and '.join(problems)}. Pass {remedy}."
        )
    note = _matched(references, hypotheses, "id")
    videos = [_SENTENCE_NUMBERS.sub("", _sclite_key(key)) for key in shared]
    return Pairs([references[key] for key in shared], [hypotheses[key] for key in shared], videos, note)


def _respelled(hypotheses: dict[str, str], references: dict[str, str]) -> dict[str, str]:
    """Return the hypotheses under the references' spelling of each id."""
    unmatched = {_sclite_key(key): key for key in references if key not in hypotheses}
    return {
        key if key in references else unmatched.pop(_sclite_key(key), key): text
        for key, text in hypotheses.items()
    }


def _sclite_key(written: str) -> str:
    """Return one key for a sentence id and its spelling in How2's sclite files.

    Those write `-abc_0` as `_abc-_abc_0`: `<video>-<sentence>`, with other dashes as `_`.
    """
    video, _, sentence = written.partition("-")
    sentence = sentence.replace("-", "_")
    return sentence if video and f"{sentence}_".startswith(f"{video}_") else written.replace("-", "_")


def _by_line(files: Sequence[Transcript], forms: Sequence[str]) -> Pairs:
    texts = [
        list(file.lines if form == PLAIN else file.by_id(form).values())
        for file, form in zip(files, forms, strict=True)
    ]
    # A blank line is an empty hypothesis, except past the last reference.
    references, hypotheses = texts
    while forms[0] == PLAIN and not references[-1] and not any(hypotheses[len(references) - 1 :]):
        references.pop()
    if not any(hypotheses[len(references) :]):
        del hypotheses[len(references) :]
    if len(references) != len(hypotheses):
        fewer, more = sorted(map(len, texts))
        longer = texts.index(max(texts, key=len))
        lines = f"line {more} has" if more == fewer + 1 else f"lines {fewer + 1} to {more} have"
        blanks = " Blank lines count." if "" in texts[longer] else ""
        raise How2Error(
            f"{files[0].path} has {counted(len(references), 'line')} and {files[1].path} has "
            f"{len(hypotheses):,}: in {files[longer].path}, {lines} no partner.{blanks}"
        )
    reason = "neither file has ids" if forms[0] == forms[1] else "only one file has ids, which are ignored"
    note = f"Matched {counted(len(references), 'line')} by position: {reason}."
    return Pairs(references, hypotheses, None, note)


def _listed(ids: Sequence[str]) -> str:
    return ", ".join(ids[:_MAX_IDS_LISTED]) + (
        f" and {len(ids) - _MAX_IDS_LISTED:,} more" if len(ids) > _MAX_IDS_LISTED else ""
    )
