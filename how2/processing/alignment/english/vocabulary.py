"""List the readings of symbols, units and abbreviations. An empty reading is one that may go unsaid."""

MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip

# The unit, and its hundredths.
CURRENCIES = {
    "$": ("dollar", "cents"),
    "€": ("euro", "cents"),
    "£": ("pound", "pence"),
    "¥": ("yen", ""),
    "₹": ("rupee", ""),
}

SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "t": "trillion"}

SYMBOLS = {
    "%": ["percent"],
    "&": ["and", "n'"],
    "+": ["plus", "and"],
    "=": ["equals", "is", "equal to"],
    "@": ["at"],
    "#": ["number", "hashtag", "pound", "sharp", "hash", ""],
    "*": ["", "star", "times"],
    "/": ["", "slash", "or", "per", "over", "forward slash"],
    "\\": ["backslash", ""],
    ".": ["dot", ""],
    "-": ["", "dash", "hyphen"],
    ":": ["", "colon"],
    "_": ["", "underscore"],
    "^": ["to the", "to the power of", ""],
    "°": ["degrees", "degree", ""],
    "¢": ["cents", "cent"],
    "×": ["times", "by"],
    "÷": ["divided by"],
    "±": ["plus or minus"],
    "²": ["squared", "two", ""],
    "³": ["cubed", "three", ""],
    "§": ["section"],
}

# These read in the plural or the singular: "5 ft", "a 5 ft board".
_COUNTED = {
    "mm": "millimeter", "cm": "centimeter", "m": "meter", "km": "kilometer", "yd": "yard", "mi": "mile",
    "mg": "milligram", "g": "gram", "kg": "kilogram", "oz": "ounce", "lb": "pound", "lbs": "pound",
    "ml": "milliliter", "l": "liter", "tsp": "teaspoon", "tbsp": "tablespoon", "qt": "quart", "pt": "pint",
    "gal": "gallon", "ms": "millisecond", "s": "second", "sec": "second", "min": "minute", "mins": "minute",
    "h": "hour", "hr": "hour", "hrs": "hour", "yr": "year", "yrs": "year", "v": "volt", "w": "watt",
    "kw": "kilowatt", "kwh": "kilowatt hour", "mah": "milliamp hour", "db": "decibel", "kb": "kilobyte",
    "mb": "megabyte", "gb": "gigabyte", "tb": "terabyte", "px": "pixel", "cal": "calorie",
}  # fmt: skip

UNITS = {written: [f"{name}s", name] for written, name in _COUNTED.items()} | {
    '"': ["inches", "inch"],
    "'": ["feet", "foot"],
    "in": ["inches", "inch"],
    "ft": ["feet", "foot"],
    "f": ["fahrenheit", "degrees fahrenheit", "degrees"],
    "c": ["celsius", "degrees celsius", "degrees", "cups", "cup"],
    "k": ["thousand"],
    "x": ["by", "times"],
    "am": ["a. m."],
    "pm": ["p. m."],
    "hz": ["hertz"],
    "khz": ["kilo hertz"],
    "mhz": ["megahertz"],
    "ghz": ["gigahertz"],
    "mph": ["miles per hour", "miles an hour"],
    "kph": ["kilometers per hour", "kilometers an hour"],
    "km/h": ["kilometers per hour", "kilometers an hour"],
    "m/s": ["meters per second"],
    "fps": ["frames per second"],
    "bpm": ["beats per minute"],
}

# CMUdict lists these, but with the phones of the words that they stand for.
SHORT_FORMS = {
    "dr": ["doctor", "drive"],
    "etc": ["et cetera"],
    "jr": ["junior"],
    "mr": ["mister"],
    "mrs": ["missus"],
    "sr": ["senior", "sister"],
    "st": ["street", "saint"],
}

ABBREVIATIONS = {
    "approx": ["approximately"],
    "ave": ["avenue"],
    "dept": ["department"],
    "e.g": ["for example"],
    "fig": ["figure"],
    "i.e": ["that is"],
    "inc": ["incorporated"],
    "mt": ["mount"],
    "prof": ["professor"],
    "rd": ["road"],
    "sq": ["square"],
    "vol": ["volume"],
    "vs": ["versus"],
    "www": ["w. w. w.", "dub dub dub", "triple w."],
    "f": ["fahrenheit"],
    "c": ["celsius"],
    "sept": ["september"],
} | {month[:3]: [month] for month in MONTHS}
