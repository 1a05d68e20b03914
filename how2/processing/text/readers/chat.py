"""Read TalkBank's CHAT transcripts. rustling resolves the codes for retracing, replacement and shortening."""

import re

from how2.processing.text.cues import Cue, TranscriptCues, fill_times
from how2.processing.text.writing import share

_TIER_START = re.compile(r"^([*%][\w+-]+:)[^\S\n]*", re.MULTILINE)
# A bullet holds two times in milliseconds. Older ones name the media too, and editors show the mark as a dot.
_BULLET = re.compile(r'[\x15•·](?:%\w+:"[^"\n]*"_)?(\d+)_(\d+)-?[\x15•·]')
_MAIN_TIER = re.compile(r"^\*.*(?:\n[ \t].*)*", re.MULTILINE)
# These are events such as `&=laughs`, and what another speaker puts in, as in `&*MOT:mhm`.
_NOT_THE_SPEAKERS_WORDS = re.compile(r"&[=*{}]\S*")

# What is left of CHAT's codes in rustling's audible text, and what stands for it in ordinary spelling.
_SPELLINGS = [
    (re.compile(code), plain)
    for code, plain in [
        (r"\b(?:xxx?|yyy?|www)\b", "[unintelligible]"),
        (r"\+\.\.\.", "..."),
        (r"\+\S*([.?!])", r"\1"),
        (r"(?<=\w)\+(?=\w)", "-"),
        (r"[‡„]", ","),
        (r"_|(?<!\S)\+\S*", " "),
        (r"[↑↓⇗↗→↘⇘∞≈≋∙⌈⌉⌊⌋⁎⁇°▁▔☺♋∬§∾◉∆∇ˈˌ≠]", ""),
        (r"(?<! ) +(?=[.,?!])", ""),
    ]
]


def read_chat(text: str) -> TranscriptCues:
    """Return a cue for each utterance of the main tiers, with its speaker's code and its bullets' times."""
    from rustling.chat import CHAT

    text = _MAIN_TIER.sub(_with_one_bullet, _TIER_START.sub("\\1\t", text))
    chat = CHAT.from_strs([f"{text}\n"], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    # The others are headers within the transcript, such as `@Comment`.
    utterances = [each for each in chat.utterances() if each.participant]
    marks = [each.time_marks for each in utterances]
    spans = fill_times([(mark[0] / 1000, mark[1] / 1000) if mark else (None, None) for mark in marks])
    cues = [
        Cue(_spelled(each.audible or ""), *span, speaker=each.participant, opens_utterance=True)
        for each, span in zip(utterances, spans, strict=True)
    ]
    return TranscriptCues([cue for cue in cues if any(map(str.isalnum, cue.text))], share(marks) >= 0.5)


def _with_one_bullet(tier: re.Match[str]) -> str:
    """Return a main tier with one bullet that spans all of its own, since rustling reads only the first."""
    bullets = _BULLET.findall(tier[0])
    words = _NOT_THE_SPEAKERS_WORDS.sub("", _BULLET.sub("", tier[0])).rstrip()
    return f"{words} \x15{bullets[0][0]}_{bullets[-1][1]}\x15" if bullets else words


def _spelled(audible: str) -> str:
    for code, plain in _SPELLINGS:
        audible = code.sub(plain, audible)
    return audible
