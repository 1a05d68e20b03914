"""These English word lists tell speech from labels and notes, and show where a phrase may end."""


def word_set(text: str) -> frozenset[str]:
    """Return the set of the words in a string."""
    return frozenset(text.split())


PRONOUNS = word_set("i you we he she it they this that these those there here let what who")
CONJUNCTIONS = word_set("and but so or because if when while which then now although unless until where")
# A phrase seldom ends with one of these.
NON_FINAL = word_set("a an the my your our his their its of to for with from at by into as than very is are")
_OTHERS = word_set("in on how why no not yes do just all okay ok well")
FUNCTION_WORDS = PRONOUNS | CONJUNCTIONS | NON_FINAL | _OTHERS

# Said aloud before a colon, where they look like a speaker's name.
LEAD_INS = word_set(
    """step tip note rule part number lesson chapter day level method option reason mistake example
    question answer problem solution result bonus fact hint warning caution careful important reminder
    remember listen look watch first second third next last lastly finally again also plus one two three
    ingredients materials tools supplies summary conclusion update spoiler disclaimer today"""
)
# Common nouns that name a speaker.
ROLES = word_set(
    """announcer audience boy both caller chef child coach doctor female girl guest host instructor
    interviewer male man moderator narrator presenter professor reporter speaker student teacher voice
    woman"""
)

# Beginnings of the words in notes such as "(laughs)".
SOUNDS = (
    "applau", "beep", "cheer", "chuckl", "clears throat", "cough", "crosstalk", "gasp", "giggl", "groan",
    "grunt", "inaudible", "indiscernible", "indistinct", "laugh", "mumbl", "music", "scream", "sigh",
    "silence", "singing", "sneez", "sniff", "speaking", "unintelligible", "whisper", "whistl",
)  # fmt: skip


def bare(word: str) -> str:
    """Return a word as these lists spell it: `"It's` is `it`."""
    return word.lower().strip("\"'“”‘’([.,;:?!").replace("’", "'").partition("'")[0]
