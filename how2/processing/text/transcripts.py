"""Read a transcript in any of the forms in which people keep one, and tell it from other files."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import ValidationError
from msgspec.structs import replace

from how2.common.errors import Unusable
from how2.processing.text.cues import Cue, TranscriptCues, count_chars
from how2.processing.text.formats import LABEL_SUFFIX, PLAIN_SUFFIXES, TABLE_ROWS
from how2.processing.text.marks import bracket_marks, tidy_layout
from how2.processing.text.paragraphs import paragraph_cues
from how2.processing.text.readers.chat import read_chat
from how2.processing.text.readers.corpora import label_lines, read_labels
from how2.processing.text.readers.documents import markdown_text, word_text
from how2.processing.text.readers.players import LRC_HEADER, MICRODVD_LINE, read_lrc, read_microdvd
from how2.processing.text.readers.recognisers import read_json
from how2.processing.text.readers.stamps import read_stamped
from how2.processing.text.readers.tables import count_words, read_table
from how2.processing.text.readers.tiers import read_elan, read_textgrid
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import is_subtitles, parse_subtitles, read_bytes, read_limited
from how2.processing.text.vocabulary import Vocabulary, vocabulary_of
from how2.processing.text.writing import share, visible
from how2.records import Sentence

# Text without times is laid out at this many seconds per character, which `max_seconds` then goes by.
_SECONDS_PER_CHAR = 0.07

# A text without times is a note if it has no more words than this, and its media is much too long for them.
_MAX_NOTE_WORDS = 7
_MAX_SECONDS_PER_WORD = 4.0
# Media of up to this many seconds may hold a single word.
_MAX_CLIP_SECONDS = 12.0

# Each format's suffixes, and how its text opens under any other suffix.
_FORMATS = {
    "TextGrid": ((".textgrid",), r'File type = "ooTextFile'),
    "ELAN": ((".eaf",), r"(?:<\?xml[^<>]*>\s*)?<ANNOTATION_DOCUMENT"),
    "CHAT": ((".cha",), r"@(?:UTF8|Begin)\b"),
    "LRC": ((".lrc",), LRC_HEADER),
    "MicroDVD": ((), MICRODVD_LINE),
    "JSON": ((".json", ".jsonl"), r'\{\s*"(?:text|segments|systeminfo)"'),
}

# A file's first characters show what kind it is.
_OPENING_CHARS = 2000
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
# In Markdown, these lines are headings, or the items of a list of keywords, links or tasks.
_OUTLINE_LINE = re.compile(r"#{1,6} .*|\s*(?:[-*+]|\d+\.) (?!\W*\d+:\d\d|[^:]{1,40}:\W* \w).*(?<![.?!。\"”])")


def read_transcript(
    path: Path,
    max_words: int | None = None,
    max_seconds: float | None = None,
    *,
    video_id: str = "",
    language: str = "en",
    duration: float | None = None,
    frame_rate: float | None = None,
) -> list[Sentence]:
    """Return a transcript's sentences. The arguments are those of `split_sentences` and `read_cues`.

    Their times are None, unless the file has some. Raises `Unusable` if it holds no transcript.
    """
    cues, is_timed, _ = read_cues(path, language, frame_rate)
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
    stated = {cue.speaker for cue in cues if cue.speaker}
    for sentence in sentences:
        sentence.speaker_origin = "field" if sentence.speaker in stated else None
    return sentences if is_timed else [replace(sentence, start=None, end=None) for sentence in sentences]


def check_transcript(path: Path, language: str, duration: float | None) -> TranscriptCues:
    """Return a file's cues if they may be the speech of `duration` seconds of media, or raise `Unusable`."""
    transcript = read_cues(path, language)
    words = sum(count_words(cue.text) for cue in transcript.cues)
    if not any(cue.text.strip() for cue in transcript.cues):
        raise Unusable("not_a_transcript", f"{path.name} holds no spoken words.")
    is_too_short = duration and duration > max(_MAX_CLIP_SECONDS, _MAX_SECONDS_PER_WORD * words)
    # A table's row of any length may be a title or a description.
    may_be_note = path.name == TABLE_ROWS or (
        words <= _MAX_NOTE_WORDS and path.suffix.lower() != LABEL_SUFFIX
    )
    if is_too_short and may_be_note and not transcript.is_timed:
        raise Unusable(
            "not_a_transcript",
            f"{path.name} looks like a note, with no times and too few words for {duration:.0f} s.",
        )
    return transcript


def read_cues(path: Path, language: str, frame_rate: float | None = None) -> TranscriptCues:
    """Return a transcript's cues, or raise `Unusable`. The video's `frame_rate` is for MicroDVD."""
    suffix = path.suffix.lower()
    text = _normalised(read_limited(path, language))
    readers: dict[str, Callable[[], TranscriptCues]] = {
        "TextGrid": lambda: read_textgrid(text, language),
        "ELAN": lambda: read_elan(text, language),
        "CHAT": lambda: read_chat(text),
        "LRC": lambda: read_lrc(text),
        "MicroDVD": lambda: read_microdvd(text, frame_rate),
        "JSON": lambda: read_json(text),
    }
    by_content = (kind for kind, (_, opening) in _FORMATS.items() if re.match(opening, text))
    by_suffix = (kind for kind, (suffixes, _) in _FORMATS.items() if suffix in suffixes)
    kind = next(by_content, None) or next(by_suffix, None)
    try:
        if kind:
            transcript = readers[kind]()
        elif suffix == ".sub" or is_subtitles(text):
            return TranscriptCues(parse_subtitles(text, path.name).cues)
        elif suffix in (".csv", ".tsv"):
            transcript = _read_spreadsheet(text, language)
        else:
            transcript = _read_prose(_plain_text(path, text), language, suffix != LABEL_SUFFIX)
    except (ValueError, ArithmeticError, RecursionError, ValidationError) as error:
        form = f" in {kind}" if kind else ""
        raise Unusable("not_a_transcript", f"{path.name} is not a transcript{form}: {error}.") from error
    cues = bracket_marks(transcript.cues)
    return transcript._replace(cues=sorted(cues, key=lambda cue: cue.start) if transcript.is_timed else cues)


def _normalised(text: str) -> str:
    """Return a text without invisible characters, spaces at the ends of lines, or a code fence around it."""
    lines = visible(unicodedata.normalize("NFC", text)).replace("\xa0", " ").split("\n")
    text = "\n".join(line.rstrip(" ") for line in lines).strip(" \n")
    return fenced[1] if (fenced := re.fullmatch(r"```\w*\n([^`]*)\n```", text)) else text


def _plain_text(path: Path, content: str) -> str:
    """Return a file's text without the markup of Word or Markdown."""
    if path.suffix.lower() in PLAIN_SUFFIXES:
        return content
    if path.suffix.lower() == ".docx":
        return _normalised(word_text(read_bytes(path)))
    if share(_OUTLINE_LINE.fullmatch(line.rstrip()) for line in content.split("\n") if line.strip()) > 0.6:
        raise ValueError("it looks like an outline or a list")
    if _is_readme(content):
        raise ValueError("it looks like a README")
    return markdown_text(content)


def _read_spreadsheet(text: str, language: str) -> TranscriptCues:
    if found := read_table(text, vocabulary_of(language)) or read_labels(label_lines(text)):
        return found
    raise ValueError("it needs a column called text, beside one called start or speaker")


def _read_prose(text: str, language: str, may_have_title: bool) -> TranscriptCues:
    """Return the cues of a plain text, which may be labels, a table, or paragraphs with or without stamps."""
    vocabulary = vocabulary_of(language)
    if is_subtitles(text):
        return TranscriptCues(parse_subtitles(text).cues)
    tidied = tidy_layout(text)
    lines = label_lines(tidied)
    found = (
        read_labels(lines)
        or read_table(tidied, vocabulary, "\t|")
        or _read_saved_as_csv(tidied, vocabulary)
        or read_stamped(tidied, vocabulary)
    )
    if kind := _other_kind("\n".join(cue.text for cue in found.cues) if found else text.strip()):
        raise ValueError(f"it looks like {kind}")
    return found or TranscriptCues(list(paragraph_cues(lines, vocabulary, may_have_title)), is_timed=False)


def _read_saved_as_csv(text: str, vocabulary: Vocabulary) -> TranscriptCues | None:
    """Return the cues of a timed table with commas or semicolons. Prose has those too, and stray quotes."""
    with suppress(ValueError):
        return read_table(text, vocabulary, ";,", needs_spans=True)
    return None


def _is_readme(text: str) -> bool:
    return len(_README_SECTION.findall(text)) >= 2


def _other_kind(text: str) -> str | None:
    """Return what a text is, if it plainly is not a record of speech."""
    for kind, opening in _OPENINGS.items():
        if re.match(opening, text[:_OPENING_CHARS], re.IGNORECASE | re.DOTALL):
            return kind
    if _is_readme(text):
        return "a README"
    lines = [line.strip() for line in text.split("\n") if line.strip() and not line.startswith("#")]
    if share(len(line) < 300 and _LISTED_ITEM.fullmatch(line) for line in lines) > 0.6:
        return "a list of URLs or files"
    if share(_CODE_TOKEN.search(token[:200]) and token.isascii() for token in text.split()) > 0.5:
        return "a table or code"
    return None


def _evenly_paced(cues: list[Cue]) -> list[Cue]:
    paced, clock = [], 0.0
    for cue in cues:
        start, clock = clock, clock + _SECONDS_PER_CHAR * count_chars(cue.text)
        paced.append(cue._replace(start=start, end=clock, word_times=()))
    return paced
