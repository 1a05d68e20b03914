"""Add the reduced pronunciations of conversational speech, which a dictionary leaves out."""

from collections.abc import Iterator

from how2.processing.alignment.lexicon import Lattice, Reading
from how2.processing.alignment.phones import Pronunciation, labelled, phone_ids
from how2.processing.alignment.tokens import Token
from how2.records import bare_word

_FORMS = {
    # Weak forms, and words that run into "to" or "of". A vowel without a mark is unstressed.
    "about": "B AW1 T, AH B AW1, B AW1", "actually": "AE1 K SH L IY, AE1 SH L IY",
    "and": "AH N, N, AE N, EH N", "are": "AH", "at": "AH T", "because": "K AH Z, P K AH1 Z",
    "but": "B AH, B AH D", "can": "K N", "did": "D", "didn't": "D IH1 N", "do": "D AH",
    "don't": "OW1 N, D AH N", "going": "G AH N, G OW1 N", "had": "AH D, AE D", "has": "AH Z, AE Z",
    "have": "AH V, AE V, HH AE1 F", "he": "IY", "her": "ER", "his": "IH Z", "i": "AA, AH", "i'll": "AA L",
    "i'm": "AA M, AH M, M", "i've": "AA V", "in": "N, AH N", "is": "Z, S", "it": "IH, IH D, AH T",
    "it's": "T S, S", "just": "JH IH S", "of": "AH", "okay": "K EY1, M K EY1",
    "probably": "P R AA1 B L IY, P R AA1 L IY", "something": "S AH1 M P M, S AH1 M AH N",
    "that": "DH AE1, AE T, DH AE1 D", "that's": "AE T S, DH AE1 S", "the": "AH, N AH", "them": "AH M",
    "then": "DH AH N, N EH1 N", "there": "DH ER", "they're": "DH ER", "their": "DH ER", "to": "AH, D AH, T",
    "want": "W AH1 N", "was": "W Z", "well": "W AH L", "what": "W AH1, W AH1 D", "will": "AH L",
    "would": "AH D", "yeah": "Y AE1 AH, Y EH1, Y EH1 AH", "you": "Y AH, Y IH, Y", "your": "Y ER",
    "you're": "Y ER",
    # Fillers.
    "ah": "AH1, AE1", "er": "AH1", "hm": "M, HH M", "hmm": "M", "mm": "M", "oh": "AO1, AH1, OW1 W",
    "uh": "AA1, EH1, AE1", "um": "AA1 M, EH1 M, AE1 M, M",
    **dict.fromkeys(["mhm", "mm-hm", "mm-hmm", "um-hum"], "M HH M, AH M HH AH1 M, M HH AH1 M, M"),
    **dict.fromkeys(["uh-huh", "uhhuh"], "AH HH AH1, AA HH AA1, AE HH AE1, M HH AH1"),
}  # fmt: skip
_ING, _IN = phone_ids("IH NG"), phone_ids("IH0 N")
# A final t or d is often dropped after these.
_STOPS, _BEFORE_DROPPED_STOP = phone_ids("T D"), phone_ids("N S Z F V K P L")


def with_casual_forms(token: Token, lattice: Lattice) -> Lattice:
    """Return a word's lattice with its reduced forms as rarer readings."""
    word = bare_word(token.text)
    listed = filter(None, map(phone_ids, _FORMS.get(word, "").split(",")))
    forms = [tuple(labelled(int(phone), phone.stress or "0") for phone in form) for form in listed]
    is_one_word = len(lattice) == 1 and len(lattice[0][0]) == 1
    if not is_one_word:
        # "mm-hmm" is read in parts, and its casual forms are of the whole.
        return ((Reading.of(word, [forms]),),) if forms else lattice
    known = lattice[0][0][0]
    forms += (form for phones in known for form in _by_rule(phones))
    new = tuple(form for form in dict.fromkeys(forms) if form not in known)
    return ((*lattice[0], Reading.of(lattice[0][0].text, [new])),) if new else lattice


def _by_rule(phones: Pronunciation) -> Iterator[Pronunciation]:
    if len(phones) > 3 and phones[-2:] == _ING:
        yield phones[:-2] + _IN
    if len(phones) > 2 and phones[-1] in _STOPS and phones[-2] in _BEFORE_DROPPED_STOP:
        yield phones[:-1]
