"""Turn cues into one stream of spoken words, each with its speaker and the time that its cue suggests."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from how2.processing.text.cues import Cue, count_chars
from how2.processing.text.speakers import mask_speakers
from how2.processing.text.unspoken import CUE_BREAK, NOTE, OMISSION, TURN, mask_asides, mask_notes
from how2.processing.text.vocabulary import Vocabulary, bare, word_set
from how2.processing.text.writing import (
    COMMAS,
    OWN_STOPS,
    SURE_STOPS,
    UNSPACED,
    UNSPACED_LANGUAGES,
    WIDE_CLOSERS,
    WIDE_OPENERS,
    is_unspaced,
    visible,
    words_per_character,
)

# A longer run of characters is cut into pieces.
_MAX_WORD_CHARS = 200
# A long token counts as one word for each this many characters.
_CHARS_PER_WORD = 40

_CONTROLS = regex.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
# For players that know no right-to-left text, subtitlers move a line's last mark to its start.
_MOVED_STOP = regex.compile(r"(?m)^([.,?!،؛])(?![.?!])(?=.*[\p{Hebrew}\p{Arabic}])(.*[\w\"])$")
_MASKS = NOTE + TURN + OMISSION
_WIDE_MARKS = f"{SURE_STOPS}{WIDE_CLOSERS}，、；："
# A token is a run of one mask, a character of an unspaced script, or a word, each with its punctuation.
_TOKEN = regex.compile(
    rf"{NOTE}+|{TURN}+|{OMISSION}+"
    rf"|[{WIDE_OPENERS}“‘(]{{0,3}}[{UNSPACED}]\p{{M}}{{0,9}}[^\P{{P}}\p{{Ps}}\p{{Pi}}]{{0,9}}"
    rf"|[{WIDE_OPENERS}]?[^\s{_MASKS}{UNSPACED}{_WIDE_MARKS}{WIDE_OPENERS}]{{1,{_MAX_WORD_CHARS}}}"
    rf"(?:[{_WIDE_MARKS}][{_WIDE_MARKS}\"”’»)]{{0,9}})?|\S"
)
_CLOSING = regex.compile(rf"[.:?!…{COMMAS}{SURE_STOPS}]+[\"”’»')]*")
_FINISHED = regex.compile(rf"[.?!{SURE_STOPS}][\"”’»')\s{WIDE_CLOSERS}]*$")
_BROKEN_WORD = regex.compile(r"[\p{L}\d][-‐\xad]$")
# A hyphen before one of these is suspended, as in "pre- and post-war".
_CONNECTIVES = word_set("and or to und oder bis et ou y o e en of och og eller")
_ENGLISH_SUFFIX = regex.compile(r"(?:ing|ed|ly|[ts]ion|ment|ness|ture|ity|ous|ful|ence|ance|ers?)s?")

# Seconds per character in fast speech.
_FAST_PACE = 0.06
# Seconds per character in unhurried speech.
_SLOW_PACE = 0.1
# Seconds per character that no speech reaches.
_MAX_PACE = 0.4
# A cue may stay on screen for this long after its words, and no word lasts longer.
_MAX_LINGER_SECONDS = 15.0


@dataclass(slots=True)
class CueWord:
    """This is a word with its punctuation, or one character of a script without spaces between words."""

    text: str = ""
    # In seconds, as estimated from the cue.
    start: float = 0.0
    end: float = 0.0
    # The number of words that it counts as.
    size: float = 0
    # The number of words before it.
    position: float = 0
    speaker: str | None = None
    opens_cue: bool = False
    opens_turn: bool = False
    opens_utterance: bool = False
    # No space stands before it.
    joined: bool = False
    # Speech that was not written down, such as a bleeped word, lies beside it.
    beside_omission: bool = False


def join_words(words: Sequence[CueWord]) -> str:
    """Return words as running text."""
    return "".join(word.text if word.joined else f" {word.text}" for word in words).lstrip()


def spoken_words(cues: Sequence[Cue], vocabulary: Vocabulary, duration: float | None) -> list[CueWord]:
    """Return the words of the cues, without notes, lyrics, credits and speakers' labels."""
    if not cues:
        return []
    shown = CUE_BREAK.join(_tidy(cue.text) for cue in cues)
    masked, names = mask_speakers(mask_notes(shown), shown, vocabulary)
    stream = _WordStream(vocabulary, masked, names)
    texts = mask_asides(masked, vocabulary).split(CUE_BREAK)
    for cue, text, end in zip(cues, texts, _spoken_ends(cues, duration), strict=True):
        stream.add_cue(cue, text, end)
    return stream.words


def _tidy(text: str) -> str:
    text = visible(_CONTROLS.sub(" ", text)).replace(". . .", "...")
    return text if text.isascii() else _MOVED_STOP.sub(r"\2\1", text)


class _WordStream:
    """This collects tokens into words, and keeps track of who speaks."""

    def __init__(self, vocabulary: Vocabulary, whole_text: str, names: dict[int, str]) -> None:
        """`names` holds the speakers' names, by the index of their label in `whole_text`."""
        self.words: list[CueWord] = []
        self._vocabulary, self._names = vocabulary, names
        self._spellings = set(map(bare, whole_text.split()))
        # The coming word. Cues, labels and notes set its speaker and its flags before its text is read.
        self._next = CueWord()
        self._cue_index = 0
        self._broken_word = False

    def add_cue(self, cue: Cue, text: str, cue_end: float) -> None:
        """Take the next cue, with its masked text and the time at which its words are over."""
        self._next.opens_cue, self._next.beside_omission = True, False
        self._next.opens_utterance |= cue.opens_utterance
        if cue.speaker:
            self._change_speaker(cue.speaker)
        after_note, last_end = False, 0
        for token, start, end in _timed_tokens(text, cue, cue_end):
            sign, opens_cue = token[0][0], self._next.opens_cue
            if sign == TURN:
                # A dash that opens a cue does not overrule the cue's own voice.
                name = self._names.get(self._cue_index + token.start())
                self._change_speaker(name or (cue.speaker if opens_cue else None))
            elif sign == OMISSION:
                beside = self.words[-1] if not opens_cue and self._is_mid_sentence() else self._next
                beside.beside_omission = True
            elif sign != NOTE:
                self._add_text(token[0], text[last_end : token.start()], after_note, start, end)
                last_end = token.end()
            after_note = sign in _MASKS
        if self._next.beside_omission and self._is_mid_sentence():
            self.words[-1].beside_omission = True
        self._cue_index += len(text) + len(CUE_BREAK)

    def _change_speaker(self, name: str | None) -> None:
        self._next.opens_turn |= name is None or name != self._next.speaker
        self._next.speaker = name

    def _is_mid_sentence(self) -> bool:
        return bool(self.words) and not self._next.opens_turn and not _FINISHED.search(self.words[-1].text)

    def _add_text(self, text: str, gap: str, after_note: bool, start: float, end: float) -> None:
        """Take a word or a mark. `gap` is what lies between it and the last one in the cue."""
        continues = bool(self.words) and not self._next.opens_turn
        wraps = self._next.opens_cue or "\n" in gap
        if continues and self._broken_word and wraps and self._dehyphenate(text, start, end):
            return
        self._broken_word = bool(_BROKEN_WORD.search(text))
        text = unicodedata.normalize("NFC", text.replace("\xad", ""))
        is_french = self._vocabulary.language == "fr"
        is_own_stop = text == OWN_STOPS.get(self._vocabulary.language)
        if _CLOSING.fullmatch(text) or is_own_stop or (is_french and text.startswith("»")):
            if continues and is_french and not after_note and text[0] in "?!:;»":
                self.words[-1].text += f" {text}"
                return
            if continues and (not self._next.opens_cue or (after_note and text in ".?!,")):
                self._attach(text)
                return
            if after_note:
                self._next.beside_omission &= not _FINISHED.search(text)
                return
        if after_note and (self._next.opens_cue or not self._is_mid_sentence()):
            # What is left of a note's punctuation does not belong to the speech after it.
            text = text.lstrip(",;:") if text.strip("-–—") else ""
        if text:
            word = self._next
            word.text, word.start, word.end = text, start, end
            word.joined = continues and self._is_joined(text, gap, wraps)
            word.size = _size(text)
            self.words.append(word)
            self._next = CueWord(position=word.position + word.size, speaker=word.speaker)

    def _attach(self, punctuation: str) -> None:
        """Punctuation that stands alone, as it does where a note was taken out, closes the word before it."""
        word = self.words[-1]
        if not word.text.endswith((".", "?", "!")) and len(word.text) < _MAX_WORD_CHARS:
            word.text = word.text.rstrip(",;:") + punctuation

    def _is_joined(self, text: str, gap: str, wraps: bool) -> bool:
        """Return whether no space belongs before a token. In an unspaced script, a line break is no space."""
        if not wraps and (not gap or " " in gap):
            return not gap
        sides = is_unspaced(self.words[-1].text), is_unspaced(text)
        return any(sides) if self._vocabulary.language in UNSPACED_LANGUAGES else all(sides)

    def _dehyphenate(self, rest: str, start: float, end: float) -> bool:
        """Join a word that a hyphen broke at the end of a line, and return whether there was one."""
        word, vocabulary = self.words[-1], self._vocabulary
        head, tail = bare(word.text.rstrip("-‐")), bare(rest)
        is_soft = not word.text.endswith(("-", "‐"))
        # A hyphen also marks a speaker who stammers or breaks off.
        whole_words = vocabulary.pronouns | vocabulary.conjunctions | vocabulary.non_final
        breaks_off = tail.startswith(head) or head in whole_words or tail in whole_words
        starts_anew = self._next.opens_cue and (
            start - word.end > 1 or (rest.istitle() and vocabulary.language != "de")
        )
        if not rest[0].isalnum() or len(word.text + rest) > _MAX_WORD_CHARS:
            return False
        if not is_soft and (breaks_off or starts_anew or tail in _CONNECTIVES):
            return False
        is_one_word = head + tail in self._spellings or (
            rest.islower() if vocabulary.language == "de" else _ENGLISH_SUFFIX.fullmatch(tail)
        )
        word.text = (word.text.rstrip("-‐") if is_one_word else word.text) + rest.replace("\xad", "")
        word.end = max(word.end, min(end, word.start + _MAX_LINGER_SECONDS))
        self._broken_word, self._next.opens_cue = bool(_BROKEN_WORD.search(rest)), False
        return True


def _size(token: str) -> float:
    """Return the number of words that a token counts as."""
    is_character = is_unspaced(token) and not any(char.isascii() and char.isalnum() for char in token)
    return words_per_character(token) if is_character else max(1, len(token) // _CHARS_PER_WORD)


def _spoken_ends(cues: Sequence[Cue], duration: float | None) -> Iterator[float]:
    """Yield when each cue's words are over, which may be long before it leaves the screen."""
    all_starts = sorted(cue.start for cue in cues)
    # Two speakers may talk at once, so only a speaker's own next cue cuts one short.
    starts_by_speaker = defaultdict(list)
    for cue in sorted(cues, key=lambda cue: cue.start):
        starts_by_speaker[cue.speaker].append(cue.start)
    for cue in cues:
        length = count_chars(cue.text)
        earliest = max([cue.start + _FAST_PACE * length, *(time + _FAST_PACE for _, time in cue.word_times)])
        end = cue.end if cue.end > cue.start else earliest
        is_runaway = end - cue.start > _MAX_LINGER_SECONDS + _MAX_PACE * length
        if is_runaway:
            end = max(earliest, cue.start + _SLOW_PACE * length)
        starts = starts_by_speaker[cue.speaker] if cue.speaker and not is_runaway else all_starts
        following = bisect_right(starts, cue.start)
        if following < len(starts):
            end = min(end, max(starts[following], earliest))
        # A cue that starts after the media's end stays as it is, since the aligner may find it shifted.
        yield min(end, duration) if duration and cue.start < duration else end


def _timed_tokens(text: str, cue: Cue, cue_end: float) -> Iterator[tuple[regex.Match[str], float, float]]:
    """Yield (token, start, end), with times interpolated by length between those that are known."""
    inner = {position: min(time, cue_end) for position, time in cue.word_times}
    times = {0: cue.start, **inner, count_chars(text): cue_end}
    known = sorted(times)

    def time_at(position: int) -> float:
        index = bisect_left(known, position)
        if known[index] == position:
            return times[position]
        left, right = known[index - 1], known[index]
        return times[left] + (times[right] - times[left]) * (position - left) / (right - left)

    position = 0
    for token in _TOKEN.finditer(text):
        start, end = time_at(position), time_at(position + len(token[0]))
        position += len(token[0])
        if inner:
            # Only starts are given, so a pause would otherwise hide in the word before it.
            # A digit takes as long to say as four letters.
            letters = len(token[0]) + 3 * sum(map(str.isdigit, token[0]))
            end = min(end, start + (0.3 + _FAST_PACE * letters))
        yield token, start, min(end, start + _MAX_LINGER_SECONDS)
