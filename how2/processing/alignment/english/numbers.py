"""Read numbers out in English. A list of readings has the likeliest first."""

import re
from functools import cache

from num2words import num2words

# A longer number is read digit by digit.
_MAX_DIGITS = 15
_DENOMINATORS = {2: [("half", "halves")], 4: [("quarter", "quarters"), ("fourth", "fourths")]}


@cache
def _spell(number: int, kind: str = "cardinal") -> str:
    return " ".join(re.findall("[a-z]+", num2words(number, to=kind)))


def digit_by_digit(digits: str) -> list[str]:
    """Return the readings of digits one by one."""
    reading = " ".join(_spell(int(digit)) for digit in digits)
    return [reading, reading.replace("zero", "oh")]


def pair(digits: str) -> str:
    """Return the reading of the last two digits of a year or a time."""
    if digits == "00":
        return "hundred"
    return f"oh {_spell(int(digits))}" if digits[0] == "0" else _spell(int(digits))


def cardinal(written: str) -> list[str]:
    """Return the readings of a whole number."""
    digits = written.replace(",", "")
    if len(digits) > _MAX_DIGITS or digits[0] == "0":
        return digit_by_digit(digits)
    british = _spell(int(digits))
    readings = [british.replace(" and ", " "), british]
    if len(digits) > 2 and british.startswith("one "):
        readings += ["a" + reading.removeprefix("one") for reading in readings]
    if len(digits) == 4 and digits[1:] != "000":
        readings.append(f"{_spell(int(digits[:2]))} hundred {_spell(int(digits[2:]))}".removesuffix(" zero"))
    if digits == written and len(digits) > 1:
        if len(digits) in (3, 4) and digits[1:] != "000":
            in_pairs = f"{_spell(int(digits[:-2]))} {pair(digits[-2:])}"
            readings.insert(0 if len(digits) == 4 else 1, in_pairs)
        readings += digit_by_digit(digits)
    return readings


def number(written: str) -> list[str]:
    """Return the readings of a whole number or a decimal."""
    whole, _, decimals = written.partition(".")
    if not decimals:
        return cardinal(whole)
    heads = cardinal(whole)[:2] if whole.strip("0") else ["zero", "", "oh"]
    tails = digit_by_digit(decimals) + ([pair(decimals)] if len(decimals) == 2 else [])
    readings = [f"{head} point {tail}" for head in heads for tail in tails]
    if whole.strip("0") and len(decimals) == 2:
        readings.append(f"{heads[0]} {pair(decimals)}")
    if decimals == "5":
        readings.append(f"{heads[0]} and a half" if whole.strip("0") else "half")
    return readings


def ordinal(digits: str) -> list[str]:
    """Return the readings of an ordinal."""
    if len(digits) > _MAX_DIGITS:
        return digit_by_digit(digits)
    british = _spell(int(digits), "ordinal")
    return [british.replace(" and ", " "), british]


def plural(reading: str) -> str:
    """Return "nineteen sixties" for "nineteen sixty"."""
    return re.sub("y$", "ie", reading) + ("es" if reading.endswith("x") else "s")


def fraction(above: int, below: int, mixed: bool) -> list[str]:
    """Return the readings of a fraction, which is `mixed` if a whole number comes first: 1 1/2."""
    top, bottom = cardinal(str(above))[0], cardinal(str(below))[0]
    name = ordinal(str(below))[0]
    readings = []
    for singular, several in _DENOMINATORS.get(below, [(name, name + "s")]):
        article = "an" if singular.startswith("e") else "a"
        forms = [f"{article} {singular}", f"one {singular}", singular]
        readings += forms if above == 1 else [f"{top} {several}", f"{top} {singular}"]
    if mixed:
        return [f"and {reading}" for reading in readings] + readings
    return readings + [f"{top} {word} {bottom}" for word in ("", "over", "out of", "slash")]


def clock(hours: int, minutes: str) -> list[str]:
    """Return the readings of a time of day or a length of time."""
    hour, on_dial, coming = (_spell(each) for each in (hours, (hours - 1) % 12 + 1, hours % 12 + 1))
    if minutes == "00":
        return [f"{on_dial} o'clock", hour, on_dial, f"{hour} hundred", f"{hour} minutes"]
    phrases = {
        "15": [f"quarter past {on_dial}"],
        "30": [f"half past {on_dial}"],
        "45": [f"quarter to {coming}"],
    }
    length = f"{hour} minutes {_spell(int(minutes))} seconds"
    return [f"{hour} {pair(minutes)}", f"{on_dial} {pair(minutes)}", *phrases.get(minutes, []), length]
