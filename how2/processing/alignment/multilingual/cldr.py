"""Look up a language's words for numbers, units, currencies and dates in Unicode's locale data (CLDR).

Numbers are spelled by unicode-rbnf, and the rest comes through Babel. Lists have the likeliest first.
"""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from anyascii import anyascii
from babel import Locale, UnknownLocaleError
from babel.dates import format_date, get_month_names
from babel.lists import format_list
from babel.numbers import (
    format_compact_decimal,
    get_currency_name,
    get_currency_symbol,
    get_decimal_symbol,
    get_territory_currencies,
)
from babel.units import format_unit
from langcodes import Language
from num2words import num2words
from rapidfuzz import fuzz
from unicode_rbnf import FormatPurpose, RbnfEngine

from how2.processing.text.language import base_language

# A longer number is read digit by digit.
_MAX_DIGITS = 15
# Together, these counts take a noun's singular and its plurals in most languages.
_COUNTS = (5, 1, 2)
_UNITS = [
    "percent", "permille", "celsius", "fahrenheit", "angle-degree", "millimeter", "centimeter",
    "length-meter", "length-kilometer", "square-meter", "square-kilometer", "cubic-meter", "hectare",
    "milligram", "mass-gram", "kilogram", "milliliter", "centiliter", "deciliter", "volume-liter",
    "duration-second", "duration-minute", "duration-hour", "kilometer-per-hour", "meter-per-second", "watt",
    "kilowatt", "kilowatt-hour", "volt", "hertz", "kilohertz", "megahertz", "gigahertz", "kilobyte",
    "megabyte", "gigabyte", "terabyte", "kilocalorie",
]  # fmt: skip
_CURRENCY_SIGNS = {
    "$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₽": "RUB", "₺": "TRY", "₩": "KRW",
    "₪": "ILS", "₫": "VND", "฿": "THB", "₴": "UAH", "R$": "BRL", "zł": "PLN", "Kč": "CZK", "Fr": "CHF",
    "TL": "TRY", "Rs": "INR", "US$": "USD",
}  # fmt: skip
# What people say and CLDR lacks: in a time of day, a range, a fraction, a decimal or a price.
_COLLOQUIAL = {
    "ar": {"-": "إلى", "/2": "نصف", "/4": "ربع, أرباع", "%": "بالمئة, في المئة"},
    "de": {":": "Uhr", "-": "bis", "/2": "halb, halbe", "/3": "Drittel", "/4": "Viertel"},
    "es": {"-": "a", "/2": "medio, media", "/3": "tercio, tercios", "and": "con", "$": "pesos"},
    "fr": {"-": "à", "/2": "demi", "/3": "tiers", "/4": "quart"},
    "it": {"-": "a", "/2": "mezzo, mezza"},
    "ja": {":": "時", "-": "から", ".": "テン", "¥": "円", "$": "ドル"},
    "ko": {":": "시", "-": "에서"},
    "nl": {"-": "tot", "/2": "half", "/4": "kwart"},
    "pl": {"-": "do", "/2": "pół"},
    "pt": {"-": "a", "/2": "meio, meia", "/3": "terço, terços"},
    "ru": {"-": "до", "/2": "с половиной", "/3": "треть", "/4": "четверть", ".": "целых, и, запятая"},
    "tr": {"-": "ila", "/2": "buçuk, yarım", "/4": "çeyrek"},
    "yue": {":": "點", "-": "至", "%": "百分之", "$": "蚊, 元", "¥": "蚊, 元"},
    "zh": {":": "点", "-": "到, 至", "%": "百分之", "¥": "元, 块"},
}


class LocaleWords:
    """One language's words. A list is empty where the data lacks the language."""

    def __init__(self, code: str) -> None:
        self.language = base_language(code)
        self._region = Language.get(self.language).maximize().territory
        self._locale = Locale("root")
        with suppress(ValueError, UnknownLocaleError):
            self._locale = Locale(self.language)
            self._region = Language.get(code).territory or self._region
            self._locale = Locale(self.language, self._region)

    def colloquial(self, sign: str) -> list[str]:
        """Return what people say for a sign, where CLDR does not have it."""
        return list(filter(None, _COLLOQUIAL.get(self.language, {}).get(sign, "").split(", ")))

    def numbers(self, digits: str, kind: str = "cardinal") -> list[str]:
        """Return a cardinal, an ordinal or a year in words, in every gender and case."""
        if len(digits) > _MAX_DIGITS:
            return []
        forms = []
        # Each library lacks some languages, kinds and numbers, and raises errors of many classes for them.
        with suppress(Exception):
            if self._spellout:
                spelled = self._spellout.format_number(int(digits), FormatPurpose[kind.upper()])
                forms = [spelled.text, *spelled.text_by_ruleset.values()]
        with suppress(Exception):
            forms = forms or [num2words(int(digits), lang=self.language, to=kind)]
        return _distinct(
            form.replace("\u200b", "").replace("〇", "零") for form in forms if not re.search(r"\d", form)
        )

    @cached_property
    def _spellout(self) -> RbnfEngine | None:
        names = [str(self._locale), self.language]
        known = [name for name in names if name in RbnfEngine.get_supported_languages()]
        return RbnfEngine.for_language(known[0]) if known else None

    @cached_property
    def decimal_sign(self) -> str:
        """The comma or the point."""
        return "," if get_decimal_symbol(self._locale) == "," else "."

    @cached_property
    def point(self) -> list[str]:
        """The words for the decimal sign."""
        if self.colloquial(".") or not self._spellout:
            return self.colloquial(".")
        with suppress(Exception):
            whole, three, five = (self._spellout.format_number(each).text for each in ("3.5", 3, 5))
            return whole.removeprefix(three).removesuffix(five).split()[:1]
        return []

    @cached_property
    def minus(self) -> list[str]:
        """The word before a negative number."""
        return _distinct(form.removesuffix(self.numbers("3")[0]).strip() for form in self.numbers("-3")[:1])

    @cached_property
    def conjunctions(self) -> list[str]:
        """The words that may join hours to minutes, or an amount to its hundredths."""
        return [
            *filter(str.isalpha, format_list(["", ""], locale=self._locale).split()),
            *self.colloquial("and"),
        ]

    @cached_property
    def months(self) -> dict[int, str]:
        """Each month's name as it stands in a date."""
        return {number: name.lower() for number, name in get_month_names(locale=self._locale).items()}

    def date(self, year: int, month: int, day: int) -> list[str]:
        """Return the numbers and words of a date, as in `14 de marzo de 2021`, or none if it is no date."""
        with suppress(ValueError):
            written = format_date(datetime.date(year, month, day), "long", self._locale)
            return re.findall(r"\d+|[^\s\d.,]+", written.lower())
        return []

    def hundredths(self, sign: str) -> list[str]:
        """Return the name of a hundredth of a currency, such as `centimes`."""
        for currency in ({"currency": _CURRENCY_SIGNS.get(sign, "EUR")}, {}):
            with suppress(Exception):
                return num2words(0.5, lang=str(self._locale), to="currency", **currency).split()[-1:]
        return []

    @cached_property
    def currencies(self) -> dict[str, list[str]]:
        """The names for each currency's sign and code. The country's own currency comes first."""
        signs = [(sign, code) for written, code in _CURRENCY_SIGNS.items() for sign in (written, code)]
        for code in get_territory_currencies(self._region or "")[:1]:
            short = self._currency_names(code)[0][:3].lower()
            own = [code, short, get_currency_symbol(code, self._locale)]
            signs[:0] = [(_key(sign), code) for sign in own]
        found = {sign: self.colloquial(sign) for sign, _ in signs}
        for sign, code in signs:
            found[sign] += self._currency_names(code)
        return {sign: _distinct(names) for sign, names in found.items()}

    def _currency_names(self, code: str) -> list[str]:
        """Return a currency's names, first without the country: "Dollar" before "US-Dollar"."""
        english = get_currency_name(code, locale="en").split()[-1].lower()
        names = [get_currency_name(code, count, self._locale) for count in _COUNTS]
        nouns = (
            max(re.split(r"[\s-]", name), key=lambda word: fuzz.ratio(anyascii(word).lower(), english))
            for name in names
        )
        return [*nouns, *names]

    @cached_property
    def units(self) -> dict[str, list[str]]:
        """The names for each sign that may follow a number: of a unit, of a currency, or for millions."""
        found = {sign: self.colloquial(sign) for sign in ["%"]}
        for unit in _UNITS:
            signs = _distinct(
                _key(format_unit(5, unit, "short", locale=each)) for each in (self._locale, "root")
            )
            names = [_without_number(format_unit(n, unit, "long", locale=self._locale)) for n in _COUNTS]
            # "Degrees Celsius" are mostly just degrees.
            names += [name.split()[0] for name in names if "°" in signs[-1]]
            for sign in signs:
                found.setdefault(sign, []).extend(names)
        for scale in (10**3, 10**6, 10**9):
            short = format_compact_decimal(5 * scale, format_type="short", locale=self._locale)
            names = [
                format_compact_decimal(n * scale, format_type="long", locale=self._locale) for n in _COUNTS
            ]
            found.setdefault(_key(short), []).extend(map(_without_number, names))
        return {sign: _distinct(names) for sign, names in (found | self.currencies).items() if sign}


def _without_number(written: str) -> str:
    return " ".join(re.sub(r"[\d\u200e\u200f]", "", written).split())


def _key(written: str) -> str:
    return unicodedata.normalize("NFKC", _without_number(written)).rstrip(".")


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, words)))
