"""Add the ways in which words are said in conversation, which a dictionary leaves out."""

from collections.abc import Iterator

from how2.processing.alignment.lexicon import Lattice, lookup_key
from how2.processing.alignment.phones import Pronunciation, phone_ids
from how2.processing.alignment.tokens import Token

_FORMS = {
    # Weak forms, and words that run into "to" or "of".
    "about": "B AW T, AH B AW, B AW", "actually": "AE K SH L IY, AE SH L IY", "and": "AH N, N, AE N, EH N",
    "are": "AH", "at": "AH T", "because": "K AH Z, P K AH Z", "but": "B AH, B AH D", "can": "K N",
    "did": "D", "didn't": "D IH N", "do": "D AH", "don't": "OW N, D AH N", "going": "G AH N, G OW N",
    "had": "AH D, AE D", "has": "AH Z, AE Z", "have": "AH V, AE V, HH AE F", "he": "IY", "her": "ER",
    "his": "IH Z", "i": "AA, AH", "i'll": "AA L", "i'm": "AA M, AH M, M", "i've": "AA V", "in": "N, AH N",
    "is": "Z, S", "it": "IH, IH D, AH T", "it's": "T S, S", "just": "JH IH S", "of": "AH",
    "okay": "K EY, M K EY", "probably": "P R AA B L IY, P R AA L IY", "something": "S AH M P M, S AH M AH N",
    "that": "DH AE, AE T, DH AE D", "that's": "AE T S, DH AE S", "the": "AH, N AH", "them": "AH M",
    "then": "DH AH N, N EH N", "there": "DH ER", "they're": "DH ER", "their": "DH ER", "to": "AH, D AH, T",
    "want": "W AH N", "was": "W Z", "well": "W AH L", "what": "W AH, W AH D", "will": "AH L", "would": "AH D",
    "yeah": "Y AE AH, Y EH, Y EH AH", "you": "Y AH, Y IH, Y", "your": "Y ER", "you're": "Y ER",
    # Fillers.
    "ah": "AH, AE", "er": "AH", "hm": "M, HH M", "hmm": "M", "mm": "M", "oh": "AO, AH, OW W",
    "uh": "AA, EH, AE", "um": "AA M, EH M, AE M, M",
    **dict.fromkeys(["mhm", "mm-hm", "mm-hmm", "um-hum"], "M HH M, AH M HH AH M, M HH AH M, M"),
    **dict.fromkeys(["uh-huh", "uhhuh"], "AH HH AH, AA HH AA, AE HH AE, M HH AH"),
}  # fmt: skip
_ING, _IN = phone_ids("IH NG"), phone_ids("IH N")
# A final t or d is often dropped after these.
_STOPS, _BEFORE_DROPPED_STOP = phone_ids("T D"), phone_ids("N S Z F V K P L")


def with_casual_forms(token: Token, lattice: Lattice) -> Lattice:
    """Return a word's lattice with its reduced forms as rarer readings."""
    written = _FORMS.get(lookup_key(token.text), "")
    forms = [phone_ids(each) for each in written.split(",") if each]
    is_one_word = len(lattice) == 1 and len(lattice[0][0]) == 1
    if not is_one_word:
        # "mm-hmm" is read in parts, and its casual forms are of the whole.
        return (((tuple(forms),),),) if forms else lattice
    known = lattice[0][0][0]
    forms += (form for phones in known for form in _by_rule(phones))
    new = tuple(form for form in dict.fromkeys(forms) if form not in known)
    return ((*lattice[0], (new,)),) if new else lattice


def _by_rule(phones: Pronunciation) -> Iterator[Pronunciation]:
    if len(phones) > 3 and phones[-2:] == _ING:
        yield phones[:-2] + _IN
    if len(phones) > 2 and phones[-1] in _STOPS and phones[-2] in _BEFORE_DROPPED_STOP:
        yield phones[:-1]
