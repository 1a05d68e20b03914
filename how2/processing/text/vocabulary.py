"""Small classes of English words that tell speech from labels, and a sentence's end from an abbreviation."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PRONOUNS = _words("i you we he she it they this that these those there here let what who")
CONJUNCTIONS = _words("and but so or because if when while which then now although unless until where")
# Words that lean on the next one, so that a phrase seldom ends with them.
LEANING = _words("a an the my your our his their its of to for with from at by into as than very is are")
FUNCTION_WORDS = (
    PRONOUNS | CONJUNCTIONS | LEANING | _words("in on how why no not yes do just all okay ok well")
)

# Said aloud before a colon, where they look like a speaker's name.
LEAD_INS = _words(
    """step tip note rule part number lesson chapter day level method option reason mistake example
    question answer problem solution result bonus fact hint warning caution careful important reminder
    remember listen look watch first second third next last lastly finally again also plus one two three
    ingredients materials tools supplies summary conclusion update spoiler disclaimer today"""
)
# Common nouns that name a speaker.
ROLES = _words(
    """announcer audience boy both caller chef child coach doctor female girl guest host instructor
    interviewer male man moderator narrator presenter professor reporter speaker student teacher voice
    woman"""
)
# Abbreviations inside a speaker's name.
NAME_PARTS = _words("mr mrs ms dr prof st jr sr capt sgt lt col gov sen rev")

# Beginnings of the words in notes such as "(laughs)".
SOUNDS = (
    "applau", "beep", "cheer", "chuckl", "clears throat", "cough", "crosstalk", "gasp", "giggl", "groan",
    "grunt", "inaudible", "indiscernible", "indistinct", "laugh", "mumbl", "music", "scream", "sigh",
    "silence", "singing", "sneez", "sniff", "speaking", "unintelligible", "whisper", "whistl",
)  # fmt: skip

# Abbreviations that introduce what follows, and so never end a sentence.
TITLES = _words("mr mrs ms messrs prof capt sgt lt col gov sen rev mt vs e.g i.e cf approx sra dra")
# Abbreviations that end a sentence only if an everyday word follows: "St. Patrick", "Main St. It is".
BEFORE_NAMES = _words("dr st jr sr ft ave blvd rd inc ltd co corp dept ph.d")
# Abbreviations that end a sentence if any capital follows.
BEFORE_LOWER_CASE = _words(
    "etc oz lb lbs tsp tbsp tbs qt pt gal min mins sec hr hrs yd cm mm kg ml mph in sq"
)
BEFORE_NUMBERS = _words("no nos fig vol pp ch jan feb mar apr aug sep sept oct nov dec")


def bare(word: str) -> str:
    """A word as these lists spell it: `"It's` is `it`."""
    return word.lower().strip("\"'“”‘’([.,;:?!").replace("’", "'").partition("'")[0]
