import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from how2.common.errors import How2Error
from how2.processing.alignment.english.g2p import guess_pronunciations, with_stress
from how2.processing.alignment.english.pronouncer import Pronouncer, cmudict
from how2.processing.alignment.english.spoken import spoken_forms
from how2.processing.alignment.lexicon import likeliest_words, read_lexicon
from how2.processing.alignment.phones import phone_ids


@pytest.fixture(scope="module")
def pronouncer():
    return Pronouncer()


def can_say(slots, words):
    if not slots:
        return not words
    readings = (reading.split() for reading in slots[0])
    return any(words[: len(each)] == each and can_say(slots[1:], words[len(each) :]) for each in readings)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("$43,000", "forty three thousand dollars"),
        ("$4.99", "four ninety nine"),
        ("$4.99", "four dollars and ninety nine cents"),
        ("$0.50", "fifty cents"),
        ("£2m", "two million pounds"),
        ("1984,", "nineteen eighty four"),
        ("2005", "two thousand and five"),
        ("1500", "fifteen hundred"),
        ("100", "a hundred"),
        ("007", "oh oh seven"),
        ("3.14", "three point one four"),
        (".5", "point five"),
        ("-5", "minus five"),
        ("3/4", "three quarters"),
        ("1½", "one and a half"),
        ("50%", "fifty percent"),
        ("350°F", "three fifty degrees"),
        ("5kg", "five kilograms"),
        ("60mph", "sixty miles an hour"),
        ('6"', "six inches"),
        ("2x4", "two by four"),
        ("10-15", "ten to fifteen"),
        ("7:05", "seven oh five"),
        ("6:30pm", "six thirty p. m."),
        ("12:00", "twelve o'clock"),
        ("2020-03-01", "march first twenty twenty"),
        ("22nd", "twenty second"),
        ("1960s", "nineteen sixties"),
        ("VIII", "the eighth"),
        ("USB", "u. s. b."),
        ("NASA", "nasa"),
        ("LEDs", "l. e. d.'s"),
        ("R&D", "r. and d."),
        ("w3.org/WAI", "w. three dot org slash w. a. i."),
        ("me@example.com", "me at example dot com"),
        ("“Café”", "cafe"),
        ("don’t", "don't"),
        ("step-by-step", "step-by-step"),
        ("Dr.", "doctor"),
    ],
)
def test_the_usual_reading_is_offered(pronouncer, written, said):
    assert can_say(spoken_forms(written, pronouncer), said.split())


def test_money_without_a_whole_part_is_read(pronouncer):
    assert can_say(spoken_forms("$.00", pronouncer), ["zero", "dollars"])
    assert can_say(spoken_forms("$.50", pronouncer), ["fifty", "cents"])


def test_neighbours_change_a_reading(pronouncer):
    assert can_say(spoken_forms("1/2", pronouncer, before="1"), ["and", "a", "half"])
    assert not can_say(spoken_forms("1/2", pronouncer), ["and", "a", "half"])
    assert can_say(spoken_forms("$5", pronouncer, after="million"), ["five"])
    assert can_say(spoken_forms("million", pronouncer, before="$5"), ["million", "dollars"])


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("blorping", "B L AO R P IH NG"),
        ("snizzle", "S N IH Z AH L"),
        ("quibbleton", "K W IH B AH L T AH N"),
        ("phlake", "F L EY K"),
        ("chadwright", "CH AE D R AY T"),
    ],
)
def test_a_word_outside_the_dictionary_is_guessed_within_a_phone(word, phones):
    assert word not in cmudict()
    assert Levenshtein.distance(guess_pronunciations(word)[0], phone_ids(phones)) <= 1


def labels(phones):
    return " ".join(phone.arpabet for phone in phones)


@pytest.mark.parametrize(
    ("written", "phones"),
    [
        ("Banana,", "B AH0 N AE1 N AH0"),
        ("quartz's", "K W AO1 R T S IH0 Z"),
        ("moonbucket", "M UW1 N B AH2 K AH0 T"),
        ("blorping", "B L AO1 R P IH0 NG"),
    ],
)
def test_a_words_vowels_have_stress(pronouncer, written, phones):
    assert labels(*likeliest_words(pronouncer.lattice(written))) == phones


def test_stress_is_guessed_from_the_phones():
    assert labels(with_stress(phone_ids("F L AA R B AH L EY SH AH N"))) == "F L AA2 R B AH0 L EY1 SH AH0 N"
    assert labels(with_stress(phone_ids("HH M"))) == "HH M"


@pytest.mark.parametrize(
    ("entry", "phones"),
    [
        ("qx B AH N AE N AH1", "B AH0 N AE0 N AH1"),
        ("qx bəˈnænˌoʊ", "B AH0 N AE1 N OW2"),
        ("qx B AH N AE N AH", "B AH0 N AE1 N AH0"),
        ("hotel HH OW T EH L", "HH OW0 T EH1 L"),
    ],
)
def test_a_lexicon_has_its_own_stress_or_else_cmudicts_or_a_guess(tmp_path, entry, phones):
    (tmp_path / "lexicon").write_text(entry, "utf-8")
    assert labels(*likeliest_words(Pronouncer(tmp_path / "lexicon").lattice(entry.split()[0]))) == phones


def test_a_word_with_accents_may_be_said_as_abroad(pronouncer):
    (slot,) = pronouncer.lattice("Señorío,")
    assert ((phone_ids("S EH N Y OW R IY OW"),),) in slot


@pytest.mark.slow
@given(st.text("0123456789$€%°/:.,-'\"()&@#²½éßþÿxAImk", max_size=20) | st.text(max_size=10))
def test_whatever_can_be_read_has_phones(pronouncer, written):
    lattice = pronouncer.lattice(written)
    assert lattice or not any(each.isascii() and each.isalnum() for each in written)
    assert not lattice or all(likeliest_words(lattice))


@pytest.mark.parametrize(
    "content",
    [
        b"how2 HH AW T UW\nhow2 HH AW\n",
        b";;; CMUdict\nHOW2  HH AW1 T UW1\nHOW2(2)  HH AW1 # short\n",
        b"how2\t0.9\thh aw t uw\r\n\r\nhow2\t0.1\thh aw\r\n",
        b'My words;\nWord;Pronunciation\n"How2";"HH AW T UW"\n;\nhow2;HH AW',
        "word,phones\nhow2,HH AW T UW\nhow2,HH AW\n".encode("utf-16"),
        b"Phones,Note,Word\nHH AW T UW,,how2\nHH AW,short,how2\n",
    ],
)
def test_a_lexicon_is_read_as_people_save_it(tmp_path, content):
    (tmp_path / "lexicon").write_bytes(content)
    assert read_lexicon(tmp_path / "lexicon") == {"how2": [phone_ids("HH AW T UW"), phone_ids("HH AW")]}


@pytest.mark.parametrize(
    ("line", "cause"), [("how2", "expected a word and its phones"), ("how2 HOW TU", "HOW is not a phone")]
)
def test_a_bad_lexicon_names_the_line(tmp_path, line, cause):
    (tmp_path / "lexicon").write_text(f"a AH\n{line}\n")
    with pytest.raises(How2Error, match=f"line 2: {cause}"):
        read_lexicon(tmp_path / "lexicon")
