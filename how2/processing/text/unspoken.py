"""Subtitles show things that nobody says: sound notes, lyrics and speakers' labels.

The text here is all of a video's cues, with CUE_BREAK between them. What is unspoken is overwritten, not cut
out, so that the rest keeps its place and thereby its time.
"""

import re
from collections import Counter

from how2.processing.text.vocabulary import CONJUNCTIONS, FUNCTION_WORDS, LEAD_INS, ROLES, SOUNDS, bare

CUE_BREAK = "\x1e"
NOTE = "\x00"
TURN = "\x01"

_LINE_START = rf"(?<![^\n{CUE_BREAK}])"
_LYRIC = rf"[^♪♫♬{CUE_BREAK}]"
_NOTES = re.compile(
    # A short index, as in "row[0]", is spoken.
    r"(?!(?<=\w)\[\w{1,2}\])\[[^\[\]]{0,200}\]|【[^【】]{0,200}】"
    # Lyrics lie between notes, run on into the next cue, or fill the cue that a note opens.
    rf"|[♪♫♬]{{1,3}}{_LYRIC}*[^♪♫♬\s][^\S{CUE_BREAK}]?[♪♫♬]+"
    rf"|{_LINE_START}[♪♫♬] ?\w{_LYRIC}*{CUE_BREAK}{_LYRIC}*\w ?[♪♫♬](?![^{CUE_BREAK}])"
    rf"|{_LINE_START}(?:- ?)?[♪♫♬]+{_LYRIC}*|[♪♫♬🎵🎶]"
    rf"|{_LINE_START}# [^#{CUE_BREAK}]*#"
)
_ASIDE = re.compile(r"\([^()]{0,200}\)|(?<![\w*])\*[^*\n]{1,60}\*(?![\w*])")
_SOUND = re.compile(rf"\b(?:{'|'.join(SOUNDS)})", re.IGNORECASE)
_ADDRESSING = CONJUNCTIONS | {"i", "you", "we", "your", "my"}

_TURN_MARK = re.compile(rf"(?<!\S)>>+|{_LINE_START}[-–—](?!-)(?= ?[^\d\s])|(?<=[.?!] )-(?= ?[A-Z])")
_TITLE = "(?i:mr|mrs|ms|dr|prof|st|jr|sr|capt|sgt|lt|col|gov|sen|rev)"
_NAME = rf"(?:{_TITLE}\.|(?:[^\W\d_]\.)+|[^\W\d_][\w'’-]{{0,24}})"
_LABEL = re.compile(
    rf"(?:{_LINE_START}|(?<=[.?!{TURN}{NOTE}] )|(?<={TURN}))"
    # A name in capitals may be wrapped between its words.
    rf"((?:(?<=[.?!] )[A-Z]{{2,24}}[\n{CUE_BREAK}](?=[A-Z]{{2}}))?"
    rf"{_NAME}(?: (?:{_NAME}|#?\d{{1,2}})){{0,3}})"
    rf"(?: ?\([^()]{{1,40}}\)| ?{NOTE}+)?:(?:(?!\S)|(?=[A-Z][a-z']))"
)
_SENTENCE_END = re.compile(rf"(?:\A|[.?!…{TURN}]|--)[\"”')\]\s{NOTE}]*\Z")
_CONTEXT = 240


def mask_unspoken(text: str) -> str:
    """Return the text with notes overwritten by NOTE, and labels and other signs of a new speaker by TURN."""
    all_caps = is_upper_case(text)
    text = _NOTES.sub(lambda match: _mask(match, NOTE), text)
    text = _TURN_MARK.sub(lambda match: _mask(match, TURN if _opens_turn(match) else NOTE), text)
    text = _mask_labels(text, all_caps)
    text = re.sub(rf"(?<={NOTE}):(?!\S)", TURN, text)
    return _ASIDE.sub(lambda match: _mask(match, NOTE) if _is_note(match, all_caps) else match[0], text)


def is_upper_case(text: str) -> bool:
    """Return whether capitals are so common that they mark neither names nor the starts of sentences."""
    return sum(map(str.isupper, text)) > sum(map(str.islower, text))


def _mask(match: re.Match[str], mask: str) -> str:
    return re.sub(r"\S", mask, match[0])


def _around(match: re.Match[str]) -> tuple[str, str]:
    text = match.string
    return text[max(0, match.start() - _CONTEXT) : match.start()], text[match.end() : match.end() + _CONTEXT]


def _opens_turn(match: re.Match[str]) -> bool:
    """A dash before a lower-case word only carries a sentence on."""
    return match[0].startswith(">") or not _around(match)[1].lstrip()[:1].islower()


def _mask_labels(text: str, all_caps: bool) -> str:
    names = Counter(match[1] for match in _LABEL.finditer(text))
    # "Flour: Two cups" is no speaker if the video also speaks of "flour".
    common_nouns = set(re.findall(r"\b[a-z]{3,}\b", text)) - ROLES if names else set()

    def mask(match: re.Match[str]) -> str:
        name = match[1]
        is_noun = name.istitle() and name.lower() in common_nouns
        return _mask(match, TURN) if not is_noun and _is_label(match, names[name] > 1, all_caps) else match[0]

    return _LABEL.sub(mask, text)


def _is_label(match: re.Match[str], recurs: bool, all_caps: bool) -> bool:
    name = match[1]
    words = name.split()
    before, after = _around(match)
    announced = before.rstrip(" ").endswith(TURN)
    if not all(word[0].isupper() or word[-1].isdigit() for word in words):
        return False
    spoken = {bare(word) for word in words if len(word.rstrip(".")) > 1}
    if spoken & FUNCTION_WORDS or (spoken & LEAD_INS and not spoken & ROLES):
        return announced and recurs
    stands_out = name.isupper() and not all_caps
    capital_follows = not after.lstrip()[:1].islower()
    if _SENTENCE_END.search(before):
        return announced or recurs or stands_out or (capital_follows and len(words) <= 3)
    after_note = before.rstrip().endswith(NOTE)
    return recurs or (stands_out and capital_follows and (after_note or before.endswith(CUE_BREAK)))


def _is_note(match: re.Match[str], all_caps: bool) -> bool:
    """Round brackets and stars hold notes, but also spoken asides and stressed words."""
    content = match[0][1:-1].strip()
    words = [bare(word) for word in content.split()]
    before, after = _around(match)
    if _SOUND.search(content) and len(words) <= 3 and words[0] not in CONJUNCTIONS:
        return True
    if _ADDRESSING.intersection(words[:1]) or {"i", "you", "we"}.intersection(words):
        return False
    opens_line = before.rstrip(f" {TURN}{NOTE}")[-1:] in ("", "\n", CUE_BREAK)
    closes_line = after.lstrip(f" {NOTE}")[:1] in ("", "\n", CUE_BREAK)
    if opens_line and closes_line:
        return True
    if match[0].startswith("*"):
        return False
    between_sentences = _SENTENCE_END.search(before) and not content.endswith((".", "?", "!"))
    return bool(between_sentences) or (content.isupper() and not all_caps and len(words) > 1)
