"""A plain transcript is read as people keep one: wrapped or not, with a title, labels or time stamps."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

from how2.common.errors import Unusable
from how2.processing.text.cues import Cue, count_chars
from how2.processing.text.readers.corpora import label_lines, read_labels
from how2.processing.text.readers.stamps import read_stamped
from how2.processing.text.sentences import split_sentences
from how2.processing.text.speakers import NAME, is_name, mask_speakers
from how2.processing.text.subtitles import is_subtitles, parse_subtitles, read_limited
from how2.processing.text.vocabulary import Vocabulary, vocabulary_of
from how2.processing.text.writing import COMMAS, SURE_STOPS, is_unspaced, is_upper_case, visible
from how2.records import Sentence

# Text without times is laid out at this many seconds per character, which `max_seconds` then goes by.
_PACE = 0.07

_STOP = re.compile(rf"[.?!…{SURE_STOPS}][\"”’»)」\s]*$")
_FULL_STOP = re.compile(r"\.(?![^\s\"”’»)])|[。।۔።։]")
_HEADING = re.compile(r"#{1,6} [^#]*|[-=_*~ ]{3,}")
_HEADER_FIELD = re.compile(
    r"\W*(?:title|date|source|url|link|duration|length|language|channel|author|speakers|participants|video|file"
    r"|transcript(?:ion)?|(?:episode|lecture|lesson|chapter|part) #?\d+)\W{0,2}(?::| [-–—] |$)"
    r"|(?:episode|lecture|lesson|chapter|part) \d+\. [^.?!]+$|(?:recorded|published|uploaded) .*\d{4}$"
    r"|https?://\S+$",
    re.IGNORECASE,
)
_BYLINE = re.compile(rf"(?:[Bb]y|[Ww]ith) (?=[A-Z]){NAME}")
_BOLD_LABEL = re.compile(r"^\*\*([^*:\n]{1,60})(?::\*\*|\*\*:)", re.MULTILINE)
_LONGEST_TITLE = 100
_NAME_LINE = re.compile(NAME)
# A line break matters before a label, and inside a hyphenated word.
_LABELLED_LINE = re.compile(r">>|[^:：]{1,60}[:：]")

# A file's first characters show what kind it is.
_OPENING_LENGTH = 2000
_OPENINGS = {
    "a README": r"\W*read ?me\b[^\n]{0,60}\n|(?=.{0,1000}\Z)(?:[^\n]*\n){0,3}"
    r"this (?:folder|directory|repo(?:sitory)?|archive|data ?set) (?:contains|holds|has)",
    "a licence": r"\W*(?:[\w.()-]+ ){0,6}licen[sc]e\b(?:,? v(?:ersion)? ?[\d.]+| \(\w+\))?[ \t]*\n"
    r"(?=.{0,600}(?:copyright|licen[sc]|warrant|permission))"
    r"|creative commons (?:legal code|attribution)[^\n]{0,60}\n"
    r"|(?=.{0,500}\Z)[^\n]{0,80}(?:licen[sc]ed under|all rights reserved)"
    r"|.{0,400}(?:permission is hereby granted|redistribution and use in source|licensed under the apache"
    r"|is free software[:;] you can|free and unencumbered software|permission to use, copy, modify)",
    "a web page or data": r'<(?:!doctype|\?xml|html)|\{\s*"|\[\s*[{"]',
}
_README_SECTION = re.compile(
    r"^(?:```|(?:#+ |(?=[A-Z]))(?i:install(?:ation)?|usage|requirements|licen[sc]e|contributing|citation):?$"
    r"|#+ (?i:set ?up|getting started|contents|files|contact|authors|credits)$"
    r"|\W{0,4}(?:pip install|git clone|npm install) \S+$)",
    re.MULTILINE,
)
# A list's line is an address with any caption, a file's name, or a YouTube id.
_LISTED_ITEM = re.compile(
    r"(?:\S{1,4}\s)?(?:\w+://|www\.|file ').*|.*[\s,]https?://\S+[^\s.]|[!-~]*\w\.[a-z][a-z\d]{1,3}"
    r"|.*\.(?:mp[34]|m4[av]|mkv|mov|avi|webm|wav|flac|ogg|opus|srt|vtt)|(?=.*[\d_])(?=.*[a-z])[\w-]{11}",
    re.IGNORECASE,
)
_CODE_TOKEN = re.compile(r"[\\=_{}^@]|/.*/|[,;]\S.*[,;]\S")


def read_transcript(
    path: Path,
    max_words: int | None = None,
    max_seconds: float | None = None,
    *,
    video_id: str = "",
    language: str = "en",
    duration: float | None = None,
) -> list[Sentence]:
    """Return the sentences of a `.txt` or `.lab` file. The arguments are those of `split_sentences`.

    Their times are None, unless the file has time stamps. Raises `Unusable` if it holds no transcript.
    """
    cues, is_timed = _read_cues(read_limited(path, language), path.name, vocabulary_of(language))
    sentences = split_sentences(
        cues if is_timed else _evenly_paced(cues),
        max_words,
        max_seconds,
        video_id=video_id,
        language=language,
        duration=duration if is_timed else None,
        origin="transcript",
    )
    if not sentences:
        raise Unusable("empty_subtitles", f"{path.name} holds no spoken words.")
    return sentences if is_timed else [replace(sentence, start=None, end=None) for sentence in sentences]


def is_transcript(path: Path, language: str = "en") -> bool:
    """Return whether a `.txt` or `.lab` file may hold speech, unlike a README, a list of URLs or a table.

    A file that cannot be read passes, so that `read_transcript` gets to say what is wrong with it.
    """
    try:
        cues, _ = _read_cues(read_limited(path, language), path.name, vocabulary_of(language))
    except Unusable as error:
        return error.reason != "not_a_transcript"
    return bool(cues)


def _read_cues(text: str, name: str, vocabulary: Vocabulary) -> tuple[list[Cue], bool]:
    """Return a transcript's cues, and whether they have times."""
    text = visible(unicodedata.normalize("NFC", text)).strip()
    if is_subtitles(text):
        return parse_subtitles(text, name).cues, True
    text = _BOLD_LABEL.sub(r"\1:", text)
    lines = label_lines(text)
    try:
        timed = read_labels(lines) or read_stamped(text, vocabulary)
    except ValueError as error:
        raise Unusable("not_a_transcript", f"{name} is not a transcript: {error}.") from error
    if kind := _other_kind("\n".join(cue.text for cue in timed[0]) if timed else "\n".join(lines)):
        raise Unusable("not_a_transcript", f"{name} is not a transcript: it looks like {kind}.")
    return timed or (list(_paragraph_cues(lines, vocabulary)), False)


def _other_kind(text: str) -> str | None:
    """Return what a text is, if it plainly is not a record of speech."""
    for kind, opening in _OPENINGS.items():
        if re.match(opening, text[:_OPENING_LENGTH], re.IGNORECASE | re.DOTALL):
            return kind
    if len(_README_SECTION.findall(text)) >= 2:
        return "a README"
    lines = [line.strip() for line in text.split("\n") if line.strip() and not line.startswith("#")]
    if _share(len(line) < 300 and _LISTED_ITEM.fullmatch(line) for line in lines) > 0.6:
        return "a list of URLs or files"
    if _share(_CODE_TOKEN.search(token[:200]) and token.isascii() for token in text.split()) > 0.5:
        return "a table or code"
    return None


def _share(facts: Iterable[object]) -> float:
    return fmean([bool(fact) for fact in facts] or [False])


def _evenly_paced(cues: list[Cue]) -> list[Cue]:
    paced, clock = [], 0.0
    for cue in cues:
        start, clock = clock, clock + _PACE * count_chars(cue.text)
        paced.append(cue._replace(start=start, end=clock))
    return paced


def _paragraph_cues(lines: list[str], vocabulary: Vocabulary) -> Iterator[Cue]:
    """Yield a cue for each paragraph, or for each line where the lines are not merely wrapped."""
    lines = [" ".join(line.split()) for line in lines]
    text = "\n".join(lines)
    is_punctuated = 400 * len(_FULL_STOP.findall(text)) >= len(text)
    lines = _without_headings(lines, is_punctuated, vocabulary)
    is_wrapped = _is_wrapped(lines, is_punctuated)
    # In a screenplay's layout, a name has a line of its own.
    counts = Counter(
        line for line in lines if is_punctuated and _NAME_LINE.fullmatch(line) and line[-1] != "."
    )
    names = {line for line, count in counts.items() if count > 1 and is_name(line, vocabulary)}
    paragraphs: list[tuple[str | None, list[str]]] = []
    last = ""
    for before, line in pairwise(["", *lines]):
        if line in names:
            paragraphs.append((line, []))
        elif line:
            goes_on = last.endswith(tuple(COMMAS)) or (
                is_punctuated and line[0].islower() and not _STOP.search(last)
            )
            if not paragraphs or not (last in names or goes_on or (is_wrapped and before)):
                paragraphs.append((None, []))
            paragraphs[-1][1].append(line)
        last = line or last
    for speaker, paragraph in paragraphs:
        yield Cue(_unwrap(paragraph), 0.0, 0.0, speaker=speaker, opens_utterance=True)


def _without_headings(lines: list[str], is_punctuated: bool, vocabulary: Vocabulary) -> list[str]:
    """Return the lines less Markdown's headings, and less the title and header fields at the top."""
    has_marked_title = bool(_HEADING.fullmatch(lines[0]))
    lines = ["" if _HEADING.fullmatch(line) else line for line in lines]
    if len(lines) > 2 and _BYLINE.fullmatch(lines[1]) and not lines[2]:
        lines[1] = ""
    filled = [index for index, line in enumerate(lines) if line]
    for rank, (index, following) in enumerate(pairwise(filled[:10])):
        line = lines[index]
        is_field = _HEADER_FIELD.match(line) and len(line) <= _LONGEST_TITLE and not line.endswith(".")
        may_be_title = rank == 0 and not has_marked_title
        if not (is_field or (may_be_title and _is_title(lines, index, following, is_punctuated, vocabulary))):
            break
        lines[index] = ""
    return lines


def _is_title(
    lines: list[str], index: int, following: int, is_punctuated: bool, vocabulary: Vocabulary
) -> bool:
    """Return whether the first line is short, has no stop, and is set off from the speech after it."""
    line, rest = lines[index], lines[following:]
    _, labels = mask_speakers(line, line, vocabulary)
    is_speech = labels or line.endswith((":", *COMMAS)) or _STOP.search(line) or _FULL_STOP.search(line[8:])
    if is_speech or len(line) > _LONGEST_TITLE or (line in rest and _NAME_LINE.fullmatch(line)):
        return False
    if following > index + 1:
        # Where every line is a short paragraph without a stop, the first is a sentence like the others.
        others_differ = len(rest[0]) > _LONGEST_TITLE or any(one and other for one, other in pairwise(rest))
        return (
            not rest[0][0].islower()
            if is_punctuated
            else others_differ or (rest[0].islower() and not line.islower())
        )
    # A wrapped line ends only where the next word does not fit.
    had_room = len(line) + len(rest[0].split()[0]) + 1 < 0.9 * max(map(len, rest)) or is_unspaced(line)
    is_title_case = _share(word[0].isupper() for word in line.split()) > 0.5 and rest[0].islower()
    return had_room and (
        (is_punctuated and not rest[0][0].islower() and not is_unspaced(line)) or is_title_case
    )


def _is_wrapped(lines: list[str], is_punctuated: bool) -> bool:
    """Return whether lines end because they are full, and not because a sentence does."""
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    if not breaks:
        return True
    # An unspaced script can be wrapped anywhere, so its full lines are all of one length.
    if _share(is_unspaced(line) for line, _ in breaks) > 0.5:
        return is_punctuated or (len(breaks) > 2 and len({len(line) for line, _ in breaks}) == 1)
    if _share(" " not in line for line, _ in breaks) > 0.8:
        return True
    width = max(len(line) for line, _ in breaks)
    is_full = (
        _share(len(line) + len(following.split()[0]) + 1 > 0.9 * width for line, following in breaks) >= 0.8
    )
    is_full &= (40 <= width <= 130 and len(breaks) > 1) or len(breaks) >= 10
    capitals = _share(following[0].isupper() for _, following in breaks) >= 0.8 and not is_upper_case(
        "".join(lines)
    )
    if not is_punctuated:
        return is_full and not capitals
    return is_full or not (
        (capitals and len(breaks) > 1) or _share(_STOP.search(line) for line, _ in breaks) >= 0.6
    )


def _unwrap(lines: list[str]) -> str:
    """Return a paragraph with only those line breaks that can mean something."""
    pieces = lines[:1]
    for line, following in pairwise(lines):
        matters = (
            _STOP.search(line)
            or line.endswith("-")
            or is_unspaced(line[-1] + following[0])
            or _LABELLED_LINE.match(following)
        )
        pieces += ["\n" if matters else " ", following]
    return "".join(pieces)
