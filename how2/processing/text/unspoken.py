"""Mask what subtitles show but nobody says: sound notes, lyrics and the subtitler's credits.

The text here is all of a video's cues, with CUE_BREAK between them. What is unspoken is overwritten, not cut
out, so that the rest keeps its place and thereby its time.
"""

import re
from collections.abc import Callable

from how2.processing.text.vocabulary import Vocabulary, bare, word_set
from how2.processing.text.writing import SURE_STOPS, is_upper_case

CUE_BREAK = "\x1e"
# The mask of a sound note, lyrics or a credit.
NOTE = "\x00"
# The mask of a speaker's label or a turn mark.
TURN = "\x01"
# The mask of a sign such as `[bleep]`, for speech that was not written down.
OMISSION = "\x02"

LINE_START = rf"(?<![^\n{CUE_BREAK}])"
_LINE_END = rf"(?![^\n{CUE_BREAK}])"
_SENTENCE_END = re.compile(rf"(?:\A|[.?!…{SURE_STOPS}{TURN}]|--)[\"”»')\]\s{NOTE}]*\Z")
_CONTEXT_CHARS = 240

_OMISSION = re.compile(
    r"\[\s*_{2,}\s*\]|[\[(<{*]\s?(?:bleep(?:ed)?|censored|expletive(?: deleted)?|unk"
    r"|(?:inaudible|indiscernible|unintelligible)[ \d:]{0,10})\s?[\])>}*]|\(\( *\)\)",
    re.IGNORECASE,
)
_LYRIC = rf"[^♪♫♬{CUE_BREAK}]"
_NOISE_TAG = r"(?:\w{1,12}[_ -]?)?noise|breath(?:ing|s)?|(?:in|ex)hale|lip_?smack|cough\w*|laugh\w*|sil|pause"
_NOTES = re.compile(
    # A short index, as in "row[0]", is spoken.
    r"(?!(?<=\w)\[[A-Za-z\d_]{1,2}\])\[[^\[\]]{0,200}\]|【[^【】]{0,200}】|［[^［］]{0,200}］"
    # Transcribers put comments in double brackets and `(.)` for a pause. Corpora have their tags for noises.
    rf"|\(\((?! ?(?:I|you|we)\b)[^()]{{1,200}}\)\)|(?<!\S)\((?:\.{{1,3}}|-{{1,3}})\)"
    rf"|[<{{](?i:{_NOISE_TAG})[>}}]"
    # Kana in brackets straight after kanji show how to read them.
    r"|(?<=[一-鿿々])[(（《][ぁ-ゖァ-ヺー]{1,20}[)）》]|｜(?=[^｜《\s]{1,20}《)"
    # Lyrics lie between notes, run on into the next cue, or fill the cue that a note opens.
    rf"|[♪♫♬]{{1,3}}{_LYRIC}*[^♪♫♬\s][^\S{CUE_BREAK}]?[♪♫♬]+"
    rf"|{LINE_START}[♪♫♬] ?\w{_LYRIC}*{CUE_BREAK}{_LYRIC}*\w ?[♪♫♬](?![^{CUE_BREAK}])"
    rf"|{LINE_START}(?:- ?)?[♪♫♬]+{_LYRIC}*|[♪♫♬🎵🎶]"
    rf"|{LINE_START}# [^#{CUE_BREAK}]*#|{LINE_START}MUSIC: [^{CUE_BREAK}]{{0,100}}(?![^{CUE_BREAK}])"
)
_ASIDE = re.compile(r"[(（][^()（）]{0,200}[)）]|(?<![\w*])\*[^*\n]{1,60}\*(?![\w*])|(?<!\w)<\w[\w ]{0,40}>")
# These are the beginnings of the words in notes such as "(laughs)".
_SOUND_STEMS = word_set(
    """applau beep cheer chuckl clears.throat cough crosstalk gasp giggl groan grunt inaudible indiscernible
    indistinct laugh mumbl music scream sigh silence singing sneez sniff speaking unintelligible whisper
    whistl aplaus beifall gelächter lachen lacht musik musique música rires risas risate risos
    аплодисмент музыка смех 拍手 掌声 笑 音乐 音楽 박수 웃음 음악"""
)
SOUND = re.compile(rf"\b(?:{'|'.join(sorted(_SOUND_STEMS))})", re.IGNORECASE)
_ADDRESSING = word_set("i you we your my")

# Broadcasters write their notes in capitals, on a line of their own and without brackets.
_CAPITAL_LINE = re.compile(rf"{LINE_START}(?:- ?)?[A-Z][A-Z' ,&-]{{2,60}}{_LINE_END}")
# These are stems, as patterns.
_NOISE_VERBS = word_set(
    """APPLAUD BANG BARK BEEP BLAR BLEEP BUZZ CHEER CHIM CHIRP CHUCKL CLANG CLANK CLAPP? CLATTER CLINK CLOS
    COUGH CRACKL CRASH CREAK CRI CRY DING EXHAL GASP GIGGL GROAN GROWL GRUNT HISS HONK HOWL HUMM? INHAL JINGL
    KNOCK LAUGH MEOW MOAN MURMUR MUTTER OPEN PANT PLAY RATTL REVV? RING ROAR RUMBL RUSTL SCOFF SCREAM SCREECH
    SHATTER SHOUT SHRIEK SHUT SIGH SIZZL SLAMM? SMASH SNEEZ SNIFF SNOR SNORT SOBB? SPLASH SQUAWK SQUEAK SQUEAL
    THUDD? THUMP TICK TOLL VIBRAT WAIL WHIMPER WHIRR? WHISPER WHISTL WHOOSH YAWN YELL"""
)
_NOISE_VERB = "|".join(sorted(_NOISE_VERBS))
_NOISE = re.compile(
    r"\b(?:APPLAUSE|BIRDSONG|CHATTER|DOORBELL|EXPLOSION|FOOTSTEPS|GUNFIRE|GUNSHOTS?|HORN|LAUGHTER|MUSIC"
    r"|SILENCE|SIRENS?|THUNDER|INAUDIBLE|INDISTINCT|THROAT|(?:SOFT|LOUD|QUIET|HEAVI|NERVOUS|DEEP)LY"
    rf"|(?<=^THEY )\w+|(?:{_NOISE_VERB})(?:E?S|ING)|(?:(?<=[^S]S )|(?<=ALL ))(?:{_NOISE_VERB})E?"
    r"|KNOCK(?:S|ING)? (?:AT|ON) .*|(?<=^SPEAKS )[\w ]+)$"
)
# With any other verb, the subject must be a source of sound: "MACHINE LEARNING" has a note's grammar too.
_NOISE_SOURCES = word_set(
    """ALARM AUDIENCE BABY BAND BELL BIRD CAR CAT CHILD CHILDREN CHOIR CLOCK CROWD DOG DOOR ENGINE FIRE GLASS
    GUN HORN HORSE KETTLE MAN MOTOR MUSIC PEOPLE (?:TELE)?PHONE RADIO RAIN SIREN SONG TAP THUNDER TIMER TRAIN
    WATER WAVE WHISTLE WIND WOMAN"""
)
_NOISE_SOURCE = "|".join(sorted(_NOISE_SOURCES))
_ACTION = re.compile(rf"^S?HE \w+S\b|\b(?:{_NOISE_SOURCE})S? \w+(?:[^SUI]S|ING)(?: (?:UP|ON|OFF|OUT|BY))?$")
# These open an order, as in "KEEP PLAYING".
_COMMANDS = word_set("keep stop start no don't")

_SUBTITLING = (
    r"(?:(?:english|closed|original) )?(?:sub(?:title)?s|subtitl(?:e|ed|ing)|subbed|caption(?:s|ed|ing)?"
    r"|(?:re-?)?sync(?:ed|hed|hroni[sz]ed)?|ripped|encoded)"
)
_EDITING = r"(?:transcri(?:bed|pt|ption)|translat(?:ed|ion)|correct(?:ed|ions?)|review(?:ed)?|edited|timing)"
_CREDIT = re.compile(
    rf"{LINE_START}[-=~*:(\[ ]{{0,8}}(?:"
    rf"(?:(?P<subtitling>{_SUBTITLING})|{_EDITING})"
    rf"(?:(?:,| ?[&+/]| and)? ?(?:{_SUBTITLING}|{_EDITING})){{0,3}}"
    r"(?:(?: \w+ed| made possible)?\s(?:by|courtesy of|copyright)\b|:)"
    r"|(?:transcriber|translator|reviewer|subtitler|captioner):|downloaded from"
    r"|©|(?:copyright|\(c\))\W+\d{4}"
    r"|(?P<foreign>untertitel(?:ung)?(?: von| der| des| im auftrag| durch|:)"
    r"|sous-titr(?:es|age)(?: \w+s)?(?: par| ?:)"
    r"|subtítulos(?: \w+s)?(?: por|:)|legendas?(?: por| pel[ao]|:)|sottotitoli(?: creati| a cura| di|:)"
    r"|ondertitel\w+(?: door|:)|субтитры(?: сделал| подготовил|:)|字幕(?:由|制作|提供|组|[:：]))"
    r"|(?P<advert>advertise your product|support us and become|please rate this subtitle)"
    r"|(?P<address>(?:https?://|www\.)\S+[^\s.?!])(?![^\x1e])"
    rf")(?P<rest>[^{CUE_BREAK}]{{0,160}})(?![^{CUE_BREAK}])",
    re.IGNORECASE,
)
_CLAUSE = re.compile(
    r"\b(?:is|are|was|were|can|will|has|have|it|I|you|we|they|that|ist|sind|est|sont|es|son)\b"
)


def mask_notes(text: str) -> str:
    """Return the text with credits, lyrics and plain notes overwritten by NOTE, and bleeps by OMISSION."""
    text = _mask_matches(_NOTES, _OMISSION.sub(lambda match: mask(match[0], OMISSION), text), bool)
    return _mask_capital_notes(_mask_matches(_CREDIT, text, _is_credit))


def mask_asides(text: str, vocabulary: Vocabulary) -> str:
    """Return the text with its notes in round brackets, angle brackets or stars overwritten by NOTE."""
    all_caps = is_upper_case(text)
    return _mask_matches(_ASIDE, text, lambda match: _is_note(match, all_caps, vocabulary))


def mask(text: str, sign: str) -> str:
    """Return a text of the same length, with `sign` for every character but the spaces and cue breaks."""
    return re.sub(r"\S", sign, text)


def context(match: re.Match[str]) -> tuple[str, str]:
    """Return the few lines of text before a match, and those after it."""
    text, (start, end) = match.string, match.span()
    return text[max(0, start - _CONTEXT_CHARS) : start], text[end : end + _CONTEXT_CHARS]


def follows_sentence(before: str) -> bool:
    """Return whether the text before something is empty or ends a sentence, notes aside."""
    return bool(_SENTENCE_END.search(before))


def _goes_on(after: str) -> bool:
    return after.lstrip(f" \n{CUE_BREAK}{NOTE}")[:1].islower()


def _mask_matches(pattern: re.Pattern[str], text: str, is_note: Callable[[re.Match[str]], bool]) -> str:
    return pattern.sub(lambda match: mask(match[0], NOTE) if is_note(match) else match[0], text)


def _is_credit(match: re.Match[str]) -> bool:
    """Return whether a line is a credit, and not a sentence about subtitles or translations."""
    before, after = context(match)
    rest = match["rest"].strip()
    at_edge = any(not re.search(r"\w", side) or side.count(CUE_BREAK) < 2 for side in (before, after))
    if match["advert"]:
        return True
    if match["address"]:
        return at_edge and follows_sentence(before) and not _goes_on(after)
    if _CLAUSE.search(rest) or rest.endswith((",", "?")):
        return False
    if not (match["subtitling"] or match["foreign"]):
        # A reader does say "Translated by Edward FitzGerald."
        return at_edge and not rest.endswith(".") and not match[0].islower() and _stands_apart(match)
    return not (rest.islower() and rest.endswith(".")) and _stands_apart(match)


def _stands_apart(match: re.Match[str]) -> bool:
    """Return whether a line neither continues the sentence before it nor runs on into the next cue."""
    before, after = context(match)
    opens = follows_sentence(before) or not match[0].lstrip()[:1].islower()
    # A name or an address is complete, even where the captions that follow it have no capitals.
    is_complete = re.search(r"[A-Z]\S*$|\w\.[a-z]{2}", match["rest"].strip())
    return opens and bool(is_complete or not _goes_on(after))


def _mask_capital_notes(text: str) -> str:
    if is_upper_case(_CAPITAL_LINE.sub("", text)) or text.isupper():
        return text

    def is_note(match: re.Match[str]) -> bool:
        before, after = context(match)
        line = match[0].strip("- ")
        if _ADDRESSING.intersection(map(bare, line.split())) or line.lower().partition(" ")[0] in _COMMANDS:
            return False
        if _NOISE.search(line):
            return " " in line or follows_sentence(before) or not _goes_on(after)
        return bool(_ACTION.search(line)) and follows_sentence(before) and not _goes_on(after)

    # A note that follows another comes after a sentence only once that one is masked.
    return _mask_matches(_CAPITAL_LINE, _mask_matches(_CAPITAL_LINE, text, is_note), is_note)


def _is_note(match: re.Match[str], all_caps: bool, vocabulary: Vocabulary) -> bool:
    """Return whether brackets or stars hold a note, and not a spoken aside, a stressed word or code."""
    content = match[0][1:-1].strip()
    words = [bare(word) for word in content.split()]
    before, after = context(match)
    if SOUND.search(content) and len(words) <= 3 and words[0] not in vocabulary.conjunctions:
        return True
    if match[0].startswith("<"):
        return follows_sentence(before) and after[:1] in ("", CUE_BREAK)
    if vocabulary.language == "en" and (
        (_ADDRESSING | vocabulary.conjunctions).intersection(words[:1]) or {"i", "you", "we"} & set(words)
    ):
        return False
    opens_line = before.rstrip(f" {TURN}{NOTE}")[-1:] in ("", "\n", CUE_BREAK)
    closes_line = after.lstrip(f" {NOTE}")[:1] in ("", "\n", CUE_BREAK)
    if opens_line and closes_line:
        return True
    if match[0].startswith("*"):
        return False
    between_sentences = follows_sentence(before) and not content.endswith((".", "?", "!"))
    return between_sentences or (content.isupper() and not all_caps and len(words) > 1)
