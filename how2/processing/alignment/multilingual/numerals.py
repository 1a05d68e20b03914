"""Expand prices, measures, ordinals, dates and times into their spoken forms. The audio chooses among them.

A word is read as a row of slots. Each slot lists its forms, the likeliest first. A form is words or digits,
or is empty where the slot may go unsaid. Where one amount is written as several words, such as `1 200,50 €`,
they take what is said in turn, so that each of them gets times.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import regex

from how2.processing.alignment.multilingual.cldr import LocaleWords

Slot = list[str]

_MAX_SLOT_FORMS = 24
# A number inside a larger expression is offered in only this many of its genders and cases.
_MAX_INNER_FORMS = 4
# Groups of digits in one number, which is enough for trillions.
_MAX_GROUPS = 5
_YEARS = range(1000, 2100)
_PART = regex.compile(
    r"""
      (?P<date>(?P<day>\d\d?)(?P<mark>[./-])(?P<month>\d\d?)(?P=mark)(?P<year>[12]\d{3}|\d\d)(?![.]?\d)
        | (?P<year>[12]\d{3})(?P<mark>[./-])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)
        | (?P<day>\d\d?)\.(?P<month>0\d|1[0-2])\.$)
    | (?P<clock>(?P<hours>[012]?\d)[:hu](?P<minutes>[0-5]\d)(?!\d))
    | (?P<fraction>(?P<above>\d\d?)[/⁄](?P<below>\d\d?)(?!\d))
    | (?P<amount>(?P<whole>[1-9]\d{0,2}(?:,\d\d)*(?:[.,'٬]\d{3})+(?!\d)|\d+)(?:[.,٫](?P<decimals>\d+))?
        (?P<stop>\.(?!\w))?(?:[.:'-]?(?P<suffix>[\p{L}\p{M}\p{Sc}%٪‰°/]+(?<!/)(?:(?<=m)[23](?!\d))?))?)
    | (?P<letters>[\p{L}\p{M}]+)
    | (?P<symbol>\S)
    """,
    regex.VERBOSE,
)
_ROMAN = re.compile(r"(?=[IVX])(X{0,3})(IX|IV|V?I{0,3})(?:\.|-?([^\W\dA-Z]{1,4})\.?)?")
_ROMAN_ONES = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
# A sign that is written before its amount, as in `R$ 12` or `€12`.
_LEADING_SIGN = regex.compile(r"(\p{Lu}{0,3}\p{Sc}|(?:CHF|EUR|USD|Fr|Rp|Rs|kr)\.?)(\d.*|)")
_SIGN = regex.compile(r"[\p{Sc}%°]")
_FIRST_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}")
_NEXT_GROUP = re.compile(r"\d{3}(?!\d)")
_OPENING, _CLOSING = "\"'“„‘«([{<¿¡*_–—「", "\"'”“»)]}>*_,;:!?،؛؟।。、」"


class Spoken(NamedTuple):
    """The ways to say a written word."""

    slots: list[Slot]
    # In `30 000`, two written words share the first slot. These are this word's place and their count.
    share: tuple[int, int] = (0, 1)


class Numerals:
    """Expands one language's numbers, and the signs and abbreviations beside them."""

    def __init__(self, language: str) -> None:
        self._words = LocaleWords(language)

    def spell(self, text: str) -> str:
        """Return a text with its digits in words, if the language's are known."""
        if not self._words.numbers("1"):
            return text
        text = re.sub(r"(?<=\d)[.,](?=\d)", f" {''.join(self._words.point[:1])} ", text)
        words = re.sub(r"\d+", lambda digits: f" {self._in_words(digits[0])} ", text).split()
        return ("" if self._words.language in ("zh", "yue", "ja") else " ").join(words)

    def _in_words(self, digits: str) -> str:
        spellings = self._cardinals(digits)[1:]
        return spellings[0] if spellings else " ".join(self._cardinals(digit)[:2][-1] for digit in digits)

    def spoken_forms(self, sentence: Sequence[str]) -> list[Spoken]:
        """Return the ways to say each word of a sentence. An ordinary word has one form, which is itself."""
        written = _signs_after_amounts(sentence)
        texts, found = [*map(_plain, written)], list[Spoken]()
        while (place := len(found)) < len(texts):
            before = texts[place - 1] if place and written[place - 1][-1].isdigit() else ""
            end = place + _count_groups(written[place : place + _MAX_GROUPS])
            after = texts[end] if end < len(texts) and written[end - 1][-1] not in _CLOSING else ""
            if end > place + 1:
                found += self._groups(texts[place:end], after)
            elif re.match(r"[-+%]?\d", texts[place]):
                found.append(Spoken(self._numeral(texts[place], after)))
            else:
                found.append(Spoken(self._word(written[place], before)))
        return [each._replace(slots=[*map(_distinct, each.slots)]) for each in found]

    def _word(self, written: str, before: str) -> list[Slot]:
        """Return the slots of a word that is no number, but may be a Roman numeral or follow an amount."""
        if roman := _ROMAN.fullmatch(_plain(written)):
            digits = str(10 * len(roman[1]) + _ROMAN_ONES.index(roman[2]))
            ordinals = self._ordinals(digits)
            forms = _ending_in(roman[3], ordinals) if roman[3] else [*ordinals, digits]
            if len(roman[1] + roman[2]) > 1:
                return [[*forms, written]]
            # One letter is likelier to be a word or to begin one, but French has "Ier" and "Ve".
            if not roman[3] or self._words.language == "fr":
                return [[written, *forms]]
        if not before and not _SIGN.search(written):
            return [[written]]
        sign = _plain(written).rstrip(".")
        names = self._unit(sign)
        # "12,50 €" is said as "zwölf Euro fünfzig", and "18:30 Uhr" as "achtzehn Uhr dreißig".
        pair = re.search(r"\d([.,:])(\d\d)$", before)
        rest = [self._hundredths(pair[2], sign, bool(names) or pair[1] == ":")] if pair else []
        return [[*names, written], *rest]

    def _groups(self, groups: Sequence[str], after: str) -> Iterator[Spoken]:
        """Yield the parts of a number that has spaces between its groups of three digits."""
        digits = [re.findall(r"\d+", group)[0] for group in groups]
        starts = [place for place, each in enumerate(digits) if int(each)]
        for start, end in zip(starts, [*starts[1:], len(groups)], strict=True):
            value = str(int(digits[start]) * 1000 ** (len(groups) - start - 1))
            slots = (
                self._numeral(value + groups[-1][3:], after)
                if end == len(groups)
                else [self._cardinals(value)]
            )
            for place in range(end - start):
                yield Spoken(slots if start + place == len(groups) - 1 else slots[:1], (place, end - start))

    def _numeral(self, text: str, after: str) -> list[Slot]:
        slots: list[Slot] = []
        for part in _PART.finditer(text):
            if part["date"]:
                slots += self._date(part)
            elif part["clock"]:
                slots += self._clock(part["hours"], part["minutes"], after)
            elif part["fraction"]:
                slots += self._fraction(part["above"], part["below"])
            elif part["amount"]:
                slots += self._amount(part, after)
            elif part[0] in "-~" and part.start():
                slots.append(["", *self._words.colloquial("-")])
            elif part[0] == "-":
                slots.append([*self._words.minus, ""])
            elif part["letters"] or part[0] in "%+=×" or _SIGN.match(part[0]):
                slots.append([*self._unit(part[0]), part[0]])
        return [slot for slot in slots if any(slot)]

    def _amount(self, part: regex.Match[str], after: str) -> list[Slot]:
        """Return the slots of a whole number or a decimal, and of any letters or sign that cling to it."""
        whole, decimals, suffix = re.sub(r"\D", "", part["whole"]), part["decimals"], part["suffix"]
        names = self._unit(suffix) if suffix else []
        number = self._cardinals(whole)
        if decimals:
            # Two decimals may be said after the unit.
            alone = self._inner(whole) if len(decimals) == 2 and (suffix or after) else []
            forms = self._decimal(whole, decimals)
            number = alone + forms if names or self._unit(after.rstrip(".")) else forms + alone
        elif re.fullmatch(rf"\d+[{self._words.decimal_sign}]\d+", part["whole"]):
            number = self._decimal(*part["whole"].split(self._words.decimal_sign)) + number
        elif suffix and not names:
            return self._with_suffix(whole, suffix)
        elif whole == part["whole"]:
            number = self._whole_number(whole, bool(part["stop"]), after)
        if not suffix:
            return [number]
        if suffix == "%" and self._words.language in ("zh", "yue"):
            return [names, number]
        # A unit's sign may also make an ordinal, and "1°" is often typed for "1º".
        if not decimals and (ordinals := _ending_in(suffix.replace("°", "o"), self._ordinals(whole))):
            return [number + ordinals, [*names, suffix, ""]]
        hundredths = [self._hundredths(decimals, suffix, True)] if decimals and len(decimals) == 2 else []
        return [number, [*names, suffix], *hundredths]

    def _whole_number(self, digits: str, has_stop: bool, after: str) -> Slot:
        forms = self._cardinals(digits)
        is_year = len(digits) == 4 and int(digits) in _YEARS
        if is_year:
            forms[1:1] = self._words.numbers(digits, "year")
        is_day = len(digits) <= 2 and after.lower().rstrip(".") in self._words.months.values()
        ordinals = self._ordinals(digits) if has_stop or is_day or is_year else []
        forms = [*ordinals, *forms] if has_stop and after else [*forms[: _MAX_SLOT_FORMS // 2], *ordinals]
        return [*forms[: _MAX_SLOT_FORMS - 1], " ".join(digits)]

    def _with_suffix(self, digits: str, suffix: str) -> list[Slot]:
        """Return the slots of an ordinal such as `42e` or `5-го`, or of a word such as `90er` or `3D`."""
        ordinals, cardinals = self._ordinals(digits), self._cardinals(digits)[1:]
        stems = cardinals[:1] + (self._words.numbers(digits, "year") if len(digits) == 4 else [])
        joined = [stem + joint + suffix for stem in stems for joint in ("", " ")]
        # An ordinal's abbreviation need not be its very end, as in the French `2nd`.
        others = ordinals[: _MAX_SLOT_FORMS // 2] + joined if suffix.islower() else joined + ordinals
        return [[*_ending_in(suffix, ordinals + cardinals), *others, digits + suffix]]

    def _decimal(self, whole: str, decimals: str) -> Slot:
        heads, tails = self._inner(whole), [decimals, " ".join(decimals)]
        forms = [f"{head} {point} {tail}" for point in self._words.point for head in heads for tail in tails]
        unmarked = [f"{whole} {word} {decimals}" for word in ["", *self._words.conjunctions]]
        return [*forms, f"{whole}{self._words.decimal_sign}{decimals}", *unmarked]

    def _fraction(self, above: str, below: str) -> list[Slot]:
        """Return the slots of `3/4`, whose numerator may be left out, as in "and a half", if it is 1."""
        numerators = self._inner(above) + ["", *self._words.conjunctions] * (above == "1")
        return [numerators, [*self._words.colloquial(f"/{below}"), *self._ordinals(below), below]]

    def _hundredths(self, digits: str, sign: str, likely: bool) -> Slot:
        """Return what may be said after the unit for an amount's two decimals."""
        joints, names = ["", *self._words.conjunctions], ["", *self._words.hundredths(sign)]
        forms = [f"{joint} {int(digits)} {name}" for joint in joints for name in names] if int(digits) else []
        return [*forms, ""] if likely else ["", *forms]

    def _clock(self, hours: str, minutes: str, after: str) -> list[Slot]:
        words = self._words
        on_dial = self._inner(str(int(hours))) + self._inner(str((int(hours) - 1) % 12 + 1))
        joints = [*words.colloquial(":"), *self._unit("h"), *words.conjunctions, ""]
        # If a word such as "Uhr" follows, the minutes may come after it.
        later = [""] if after or not int(minutes) else []
        said = [str(int(minutes)), minutes] if int(minutes) else []
        if after.rstrip(".") in joints[:-1] or after.rstrip(".") == "h":
            return [on_dial, [*later, *said]]
        return [on_dial, joints, [*said, *words.colloquial("/2") * (minutes == "30"), *later]]

    def _date(self, part: regex.Match[str]) -> list[Slot]:
        day, month, year = int(part["day"]), int(part["month"]), part["year"] or ""
        if month > 12:
            day, month = month, day
        # A leap year stands in for the written one, whose digits cannot then be taken for the day's.
        pieces = self._words.date(2000, month, day) or re.findall(r"\d+", part[0])
        slots = []
        for piece in pieces:
            if piece == "2000":
                slots.append(self._whole_number(year, False, "") if year else [""])
            elif piece.isdigit():
                slots.append([*self._inner(piece), *self._ordinals(piece)])
            elif piece == self._words.months.get(month):
                slots.append([piece, *self._ordinals(str(month)), str(month), part["month"]])
            else:
                slots.append([piece, ""])
        return slots

    def _unit(self, sign: str) -> Slot:
        units = self._words.units
        return units.get(sign.replace("٪", "%")) or (units.get(sign.lower(), []) if len(sign) > 1 else [])

    def _cardinals(self, digits: str) -> Slot:
        """Return the digits, for eSpeak to read, and then the number's spellings."""
        return [digits, *([] if digits[0] == "0" and len(digits) > 1 else self._words.numbers(digits))]

    def _inner(self, digits: str) -> Slot:
        return self._cardinals(digits)[:_MAX_INNER_FORMS]

    def _ordinals(self, digits: str) -> Slot:
        return self._words.numbers(digits, "ordinal")


def _plain(written: str) -> str:
    """Return a word with ASCII digits, and without the punctuation around it but for a full stop."""
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", written))
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text).replace("’", "'").replace("−", "-")
    text = re.sub(rf"[{re.escape(_CLOSING)}]+\.*$|\.\.+$", "", text.lstrip(_OPENING))
    return text.replace("–", "-")


def _count_groups(written: Sequence[str]) -> int:
    """Return how many of these words, from the first on, are the groups of digits of one number."""
    if not _FIRST_GROUP.fullmatch(written[0].lstrip(_OPENING)):
        return 1
    pairs = pairwise(written)
    return 1 + len([*takewhile(lambda pair: pair[0][-3:].isdigit() and _NEXT_GROUP.match(pair[1]), pairs)])


def _signs_after_amounts(sentence: Sequence[str]) -> list[str]:
    """Return the words with each currency's sign after its amount, where it is said."""
    words = list(sentence)
    for place, word in enumerate(sentence):
        if not (leading := _LEADING_SIGN.fullmatch(_plain(word))):
            continue
        sign, amount = leading[1].rstrip("."), leading[2]
        following = sentence[place + 1 : place + 1 + _MAX_GROUPS]
        if amount:
            words[place] = re.sub(r"(?<=\d)(?:[.,]-+)?\.?$", sign, amount)
        elif following and following[0][0].isdigit() and not (place and sentence[place - 1][-1].isdigit()):
            groups = following[: _count_groups(following)]
            words[place : place + len(groups) + 1] = [*(_plain(each).rstrip(".") for each in groups), sign]
    return words


def _ending_in(suffix: str, forms: Slot) -> Slot:
    return [form for form in forms if form.endswith(suffix.lower())]


def _distinct(slot: Slot) -> Slot:
    return list(dict.fromkeys(" ".join(form.split()) for form in slot))[:_MAX_SLOT_FORMS]
