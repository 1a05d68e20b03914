"""Find speaker labels such as `JANE:`, and turn marks such as `>>`.

Like notes, they are overwritten in place: see unspoken.py.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from how2.processing.text.unspoken import (
    CUE_BREAK,
    LINE_START,
    NOTE,
    SOUND,
    TURN,
    context,
    follows_sentence,
    mask,
)
from how2.processing.text.vocabulary import Vocabulary, bare, word_set
from how2.processing.text.writing import is_upper_case

# These are said aloud before a colon, where they look like a speaker's name.
_LEAD_INS = word_set(
    """step tip note rule part number lesson chapter day level method option reason mistake example
    question answer problem solution result bonus fact hint warning caution careful important reminder
    remember listen look watch first second third next last lastly finally again also plus one two three
    ingredients materials tools supplies summary conclusion update spoiler disclaimer today"""
)
_FOREIGN_LEAD_INS = word_set(
    """achtung beispiel frage hinweis schritt tipp wichtig zutaten astuce attention conseil étape exemple
    remarque atención consejo cuidado ejemplo importante nota paso atenção dica exemplo passo
    attenzione esempio внимание пример совет шаг 注意 例如 比如 提示 问题"""
)
# These common nouns name a speaker.
_ROLES = word_set(
    """announcer audience boy both caller chef child coach doctor female girl guest host instructor
    interviewer male man moderator narrator presenter professor reporter speaker student teacher voice
    woman"""
)

_TURN_MARK = re.compile(
    rf"(?<!\S)>>+|{LINE_START}[-–—](?!-)(?= ?[^\d\s])|(?<=[.?!{NOTE}] )-(?= ?[A-Z])|{LINE_START}-(?=\s|$)"
)
_TITLE = "(?i:mr|mrs|ms|dr|prof|st|jr|sr|capt|sgt|lt|col|gov|sen|rev)"
_WORD = rf"(?:{_TITLE}\.|(?:[^\W\d_]\.){{1,4}}|[^\W\d_][\w'’-]{{0,24}})"
NAME = rf"{_WORD}(?: (?:{_WORD}|#?\d{{1,2}})){{0,3}}"
_LABEL = re.compile(
    rf"(?:{LINE_START}|(?<=[.?!{TURN}{NOTE}] )|(?<={TURN}))"
    # A name in capitals may be wrapped between its words.
    rf"((?:(?<=[.?!] )[A-Z]{{2,24}}[\n{CUE_BREAK}](?=[A-Z]{{2}}))?{NAME})"
    rf"(?: ?\([^()]{{1,40}}\)|[ {NOTE}]{{1,60}})? ?:(?:(?!\S)|(?=[A-Z][a-z']))"
)
BRACKETED_NAME = rf"[\[(<{{]{NAME}(?: \?)?[\])>}}]"
_BRACKETED_LABEL = re.compile(rf"{LINE_START}(- ?|>> ?)?({BRACKETED_NAME})(:?)(?=\s{{0,3}}[^\s\[])")
_NUMBERED_SPEAKER = re.compile(r"(?:speaker|spk)[ _-]?(?:\d+|\?|\b[a-z])", re.IGNORECASE)
# Labels that open this share of the lines or cues are the text's way of naming speakers.
_MIN_LABELLED_SHARE = 0.6
# In a meeting's transcript, a name is whatever the participant typed.
_DISPLAY_NAME = re.compile(
    rf"(?:{LINE_START}|(?<={TURN} ))([^\s{TURN}:：][^\n{CUE_BREAK}:：]{{0,60}})(?::(?= )|：)"
)
_BRACKETS = re.compile(rf"\([^()]*\)|\[[^\[\]]*\]|{NOTE}+")
# A meeting app adds this to tell apart two participants of one name.
_NAMESAKE = re.compile(r" ?\(\d{1,2}\)$")
# Only a display name has pronouns, such a number, or a masked tag after `Surname, Name`.
_SURELY_A_NAME = re.compile(rf"\((?i:s?he|they) ?/|{_NAMESAKE.pattern}|^\w+, \w[^{NOTE}]*{NOTE}")

# This is a label's start and end in the text, and the speaker's name.
Label = tuple[int, int, str]


def mask_speakers(text: str, original: str, vocabulary: Vocabulary) -> tuple[str, dict[int, str]]:
    """Return the text with each label or turn mark as TURN, and the speakers' names by their TURN's index.

    `text` is `original` with its notes masked, and so without the names in square brackets.
    """
    names: dict[int, str] = {}

    def overwrite(text: str, labels: Iterator[Label]) -> str:
        pieces, position = [], 0
        for start, end, name in labels:
            names[start] = " ".join(name.split())
            pieces += [text[position:start], TURN, mask(text[start + 1 : end], NOTE)]
            position = end
        return "".join([*pieces, text[position:]])

    text = _TURN_MARK.sub(lambda match: mask(match[0], TURN if _opens_turn(match) else NOTE), text)
    text = overwrite(text, _bracketed_labels(original))
    text = overwrite(text, _display_names(text, vocabulary))
    text = overwrite(text, _labels(text, vocabulary))
    return re.sub(rf"(?<={NOTE}):(?!\S)", TURN, text), names


def is_name(text: str, vocabulary: Vocabulary) -> bool:
    """Return whether a few words could be a speaker's name, rather than the start of what is said."""
    return _is_capitalised(text) and not _reads_as_speech(text, vocabulary)


def _opens_turn(match: re.Match[str]) -> bool:
    """Return whether a mark opens a turn. A dash before a lower-case word only carries a sentence on."""
    return match[0].startswith(">") or not context(match)[1].lstrip()[:1].islower()


def _is_capitalised(name: str) -> bool:
    return all(word[0].isupper() or word[-1].isdigit() for word in name.split())


def _spoken_words(name: str) -> list[str]:
    return [bare(word) for word in name.split() if len(word.rstrip(".")) > 1]


def _has_lead_in(words: list[str], vocabulary: Vocabulary) -> bool:
    lead_ins = _LEAD_INS if vocabulary.language == "en" else _FOREIGN_LEAD_INS
    return not lead_ins.isdisjoint(words) and _ROLES.isdisjoint(words)


def _reads_as_speech(name: str, vocabulary: Vocabulary) -> bool:
    words = _spoken_words(name)
    return not vocabulary.function_words.isdisjoint(words) or _has_lead_in(words, vocabulary)


def _bracketed_labels(text: str) -> Iterator[Label]:
    """Yield labels such as `- [Ana] Hello` and `(speaker 0) Hi`, which only their use tells from notes."""
    found = [match for match in _BRACKETED_LABEL.finditer(text) if not SOUND.search(match[2])]
    counts = Counter(match[2][1:-1] for match in found)
    in_turns = sum(count > 1 and _is_capitalised(name) for name, count in counts.items()) > 1
    # A cue often has two lines, and a transcript's paragraph may have many.
    turns = max(text.count(CUE_BREAK) + 1, text.count("\n") / 2)
    take_turns = 1 < len(counts) < len(found) and len(found) >= _MIN_LABELLED_SHARE * turns
    for match in found:
        dash, name, colon = match[1], match[2][1:-1], match[3]
        if _NUMBERED_SPEAKER.fullmatch(name) or take_turns:
            yield match.start(2), match.end(), name
            continue
        # In other brackets, or in lower case, a name is too much like a note or an aside.
        if match[2][0] != "[" or not _is_capitalised(name):
            continue
        # "[Sighs]" and "[Sizzling]" are notes, even after a dash.
        may_be_note = counts[name] == 1 and name.lower().endswith(("s", "ing"))
        is_role = re.split("[ _]", name.lower())[-1] in _ROLES or name.lower().startswith("speaker")
        if colon or is_role or (dash and not may_be_note) or (in_turns and counts[name] > 1):
            yield match.start(2), match.end(), name


def _display_names(text: str, vocabulary: Vocabulary) -> Iterator[Label]:
    """Yield labels of any form, such as `pat (she/her):`, if the text is plainly labelled in this way."""
    found = [(match, _BRACKETS.sub("", match[1]).strip()) for match in _DISPLAY_NAME.finditer(text)]
    found = [(match, name) for match, name in found if may_be_display_name(name, vocabulary)]
    counts = Counter(name for _, name in found)
    regulars = {name for match, name in found if counts[name] > 1 or _SURELY_A_NAME.search(match[1])}
    labels_most_cues = len(found) >= _MIN_LABELLED_SHARE * (text.count(CUE_BREAK) + 1)
    # A name that comes only once is still no speech if it lacks the capital that the words after it have.
    sure = sum(
        name in regulars or (name[0].islower() and context(match)[1].lstrip()[:1].isupper())
        for match, name in found
    )
    if labels_most_cues and 2 * sure >= len(found):
        regulars = set(counts)
    elif len(regulars) < 2:
        return
    spelled = plain_names(match[1] for match, name in found if name in regulars)
    yield from ((*match.span(), spelled[match[1]]) for match, name in found if name in regulars)


def plain_names(labels: Iterable[str]) -> dict[str, str]:
    """Return each label without its parts in brackets, except for a number that tells namesakes apart."""
    parts = {label: (_BRACKETS.sub("", label).strip(), "".join(_NAMESAKE.findall(label))) for label in labels}
    bearers = Counter(name for name, _ in set(parts.values()))
    return {label: name + number if bearers[name] > 1 else name for label, (name, number) in parts.items()}


def may_be_display_name(name: str, vocabulary: Vocabulary) -> bool:
    """Return whether a few words could be what a participant typed as a name, in any case and form."""
    name = _BRACKETS.sub("", name).strip()
    words = _spoken_words(name)
    # In a directory's `Surname, Name`, the surname may be any word.
    if re.fullmatch(r"\w+, \w[\w. ]*", name) and name.istitle():
        return len(words) <= 4
    function_words = sum(word in vocabulary.function_words for word in words)
    # One of a name's two words may happen to be a function word, as in "An Li".
    if name.istitle() and len(words) == 2 and not _has_lead_in(words, vocabulary):
        function_words -= 1
    is_clause = 2 * function_words >= max(len(words), 1) or not vocabulary.pronouns.isdisjoint(words)
    # Armenian typists end their sentences with a colon.
    is_sentence = re.search(r"\w{5}[.?!] |[。？！，]", name) or vocabulary.language == "hy"
    return 0 < len(name.split()) <= 8 and not (
        is_clause or is_sentence or _has_lead_in(words[:1], vocabulary)
    )


def _labels(text: str, vocabulary: Vocabulary) -> Iterator[Label]:
    """Yield labels with a capitalised name, such as `JANE DOE:` or `Speaker 2:`."""
    found = [match for match in _LABEL.finditer(text) if _is_capitalised(match[1])]
    if not found:
        return
    counts = Counter(match[1] for match in found)
    all_caps = is_upper_case(text)
    # "Flour: Two cups" is no speaker if the video also speaks of "flour".
    common_nouns = set(re.findall(r"\b[a-z]{3,}\b", text)) - _ROLES
    # Other languages' lead-ins are mostly unknown here, so one label alone proves nothing in them.
    may_stand_alone = vocabulary.language == "en" or (len(counts) > 1 and vocabulary.language != "hy")
    for match in found:
        name = match[1]
        before, after = context(match)
        recurs, announced = counts[name] > 1, before.rstrip(" ").endswith(TURN)
        stands_out = name.isupper() and not all_caps
        capital_follows = not after.lstrip()[:1].islower()
        if name.istitle() and name.lower() in common_nouns:
            is_label = False
        elif _reads_as_speech(name, vocabulary):
            is_label = (announced and recurs) or (stands_out and recurs and vocabulary.language != "en")
        elif follows_sentence(before):
            looks_right = may_stand_alone and capital_follows and len(name.split()) <= 3
            is_label = announced or recurs or stands_out or looks_right
        else:
            after_break = before.rstrip().endswith(NOTE) or before.endswith(CUE_BREAK)
            is_label = recurs or (stands_out and capital_follows and after_break)
        if is_label:
            yield *match.span(), name
