"""Expand a written word into its spoken forms. Several are offered, and the audio chooses.

A word is read as a row of slots. Each slot lists its readings, the likeliest first; a reading is lower-case
words between spaces, or empty where the slot may go unsaid. A letter with a full stop is that letter's name.
"""

import re
from collections.abc import Container

from anyascii import anyascii

from how2.processing.alignment.english import numbers
from how2.processing.alignment.english.vocabulary import (
    ABBREVIATIONS,
    CURRENCIES,
    MONTHS,
    SCALES,
    SHORT_FORMS,
    SYMBOLS,
    UNITS,
)

Slot = list[str]

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+"
_PART = re.compile(
    rf"""
      (?P<money>(?P<currency>[$€£¥₹])(?P<amount>{_NUMBER})(?P<scale>(?i:k|m|bn|b)\b)?)
    | (?P<date>(?P<year>\d{{4}})-(?P<month>0[1-9]|1[0-2])-(?P<day>[0-3]\d)(?!\d))
    | (?P<clock>(?P<hours>\d\d?):(?P<minutes>[0-5]\d)(?!\d))
    | (?P<fraction>(?<![\d/])(?P<above>\d{{1,3}})/(?P<below>[1-9]\d{{0,2}})(?![\d/])(?:(?:th|nd|rd)s?\b)?)
    | (?P<ordinal>(?P<rank>\d+)(?i:st|nd|rd|th)\b)
    | (?P<decade>(?P<years>\d+)'?s\b)
    | (?P<number>{_NUMBER})
    | (?P<letters>[A-Za-z]+(?:'[A-Za-z]+)*)
    | (?P<symbol>\S)
    """,
    re.VERBOSE | re.ASCII,
)
_CAMEL_CASE = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z']+|[A-Z]")
_ROMAN = re.compile(r"(X{0,3})(IX|IV|V?I{0,3})")
_ROMAN_ONES = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
# Nobody reads out a checksum or a page of a web address, and its graph would be vast.
_MAX_WORD_CHARACTERS = 100
_OPENING = "\"'([{<*_-,;:!?`>~ "
_CLOSING = "\"')]}>*_-,;:!?.`~ "


def spoken_forms(written: str, known: Container[str], before: str = "", after: str = "") -> list[Slot]:
    """Return the slots of a word between two others. `known` holds the words that have a pronunciation."""
    if len(written) > _MAX_WORD_CHARACTERS:
        return []
    text, before, after = _plain(written), _plain(before), _plain(after).strip(_CLOSING).lower()
    word = re.sub(r"^\.{2,}", "", text.lstrip(_OPENING)).rstrip(_CLOSING)
    counted = before[-1:].isdigit()
    if word.lower() in SCALES.values() and before[:1] in CURRENCIES:
        return [[word.lower()], [f"{CURRENCIES[before[0]][0]}s", ""]]
    if re.fullmatch(r"[A-Za-z.'/-]+", word) and (
        word.isalpha() or word.lower() in known or word.lower() in UNITS
    ):
        return [_word(word, known, counted)]
    slots = [["minus", "negative", ""]] if re.match(r"-\.?\d", text) else []
    for part in _PART.finditer(word):
        left = word[: part.start()].rstrip("- ") or before
        slots += _part(part, known, left[-1:].isdigit(), after)
    if inches_or_feet := re.search(r"\d[.,]?([\"'])", text[-4:]):
        slots.append([*UNITS[inches_or_feet[1]], ""])
    return slots


def _plain(written: str) -> str:
    """Return the word in ASCII, but for the symbols that are read out."""
    if written.isascii():
        return written
    written = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", written).replace("−", "-").replace("″", '"')
    return "".join(
        each if each in SYMBOLS or each in CURRENCIES else anyascii(each) if _is_text(each) else ""
        for each in written
    )


def _is_text(character: str) -> bool:
    """Return False for an emoji or a musical note, which would be transliterated by name."""
    return character.isalnum() or character.isascii() or character in "‘’ʼ“”′–—…"


def _part(part: re.Match[str], known: Container[str], counted: bool, after: str) -> list[Slot]:
    match part.lastgroup:
        case "money":
            return _money(part, after)
        case "date":
            day = numbers.ordinal(part["day"])[0]
            month = MONTHS[int(part["month"]) - 1]
            return [
                [f"{month} {day}", f"{month} the {day}", f"the {day} of {month}"],
                numbers.cardinal(part["year"]),
            ]
        case "clock":
            return [numbers.clock(int(part["hours"]), part["minutes"])]
        case "fraction":
            return [numbers.fraction(int(part["above"]), int(part["below"]), mixed=counted)]
        case "ordinal":
            return [numbers.ordinal(part["rank"])]
        case "decade":
            readings = numbers.cardinal(part["years"])
            return [[*map(numbers.plural, readings), f"{readings[0]} seconds"]]
        case "number":
            # "May 5" is the fifth, and so is "5 May".
            as_day = numbers.ordinal(part[0]) if re.fullmatch(r"[12]?\d|3[01]", part.string) else []
            return [numbers.number(part[0]) + as_day[:1]]
        case "letters":
            if part.string[: part.start()].endswith("°") and part[0] in ("F", "C"):
                return [[UNITS[part[0].lower()][0], _spelled(part[0]), ""]]
            whole = part[0].lower() in known or part[0].lower() in UNITS or re.fullmatch("[A-Z]+'?s", part[0])
            return [
                _word(each, known, counted) for each in ([part[0]] if whole else _CAMEL_CASE.findall(part[0]))
            ]
    return _symbol(part, counted)


def _money(part: re.Match[str], after: str) -> list[Slot]:
    unit, hundredth = CURRENCIES[part["currency"]]
    amount = part["amount"].removesuffix(".00") or "0"
    whole, _, cents = amount.partition(".")
    if after in SCALES.values():
        return [numbers.number(amount)]
    if scale := (part["scale"] or "").lower():
        return [numbers.number(amount), [SCALES[scale], _spelled(scale)], [f"{unit}s", unit, ""]]
    if len(cents) == 2:
        small = numbers.cardinal(str(int(cents)))[0]
        if not whole.strip("0"):
            return [[small], [hundredth, ""]]
        joints = [f"{unit}s and", f"{unit} and", f"{unit}s", unit, ""]
        return [_amount(whole), joints, [small, numbers.pair(cents)], [hundredth, f"{unit}s", ""]]
    return [_amount(amount), [f"{unit}s", unit, "", *(["bucks"] if unit == "dollar" else [])]]


def _amount(written: str) -> Slot:
    return numbers.number(written) + (["a"] if written == "1" else [])


def _symbol(part: re.Match[str], counted: bool) -> list[Slot]:
    symbol, following = part[0], part.string[part.end() : part.end() + 1]
    if counted and symbol in "\"'":
        return [["", *UNITS[symbol]]]
    if counted and following.isdigit() and symbol in "-:.":
        return [["", "point", "dot"] if symbol == "." else ["", "to", "through", "dash"]]
    if symbol in CURRENCIES:
        return [[f"{CURRENCIES[symbol][0]}s", CURRENCIES[symbol][0], ""]]
    if symbol in "-:_" and not re.search(r"\w[.@]\w|://|_", part.string):
        return []
    return [SYMBOLS[symbol]] if symbol in SYMBOLS else []


def _word(word: str, known: Container[str], counted: bool) -> Slot:
    lower = word.lower()
    readings = [lower, *ABBREVIATIONS.get(lower, [])]
    if lower not in known and not re.search("[aeiouy]", lower):
        readings = readings[1:]
    readings = list(SHORT_FORMS.get(lower, readings))
    if lower in UNITS and (counted or lower not in known):
        readings = UNITS[lower] + readings
    letters = re.sub(r"(?<=[A-Z]{2})'?s$", "", word)
    capitals = letters.isupper() and len(letters) <= (3 if lower in known else 8)
    if capitals or len(word) == 1 or (lower not in known and (len(word) <= 4 or not readings)):
        spelled = _spelled(letters) + ("'s" if letters != word else "")
        readings.insert(len(readings) if lower in known or len(letters) > 4 else 0, spelled)
    if len(word) > 1 and (roman := _ROMAN.fullmatch(word)):
        value = str(10 * len(roman[1]) + _ROMAN_ONES.index(roman[2]))
        readings += [numbers.cardinal(value)[0], f"the {numbers.ordinal(value)[0]}"]
    return readings


def _spelled(letters: str) -> str:
    return " ".join(f"{letter}." for letter in letters.lower() if letter.isalpha())
