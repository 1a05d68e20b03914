import pytest

from how2.processing.text.cues import Cue
from tests.text.helpers import cues_of, sentences


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Am 3. Mai kam Dr. Weiß. | Es war ihr 80. Geburtstag. | Die Antwort ist 42. | Das stimmt."),
        ("de", "Nimm z. B. Mehl, Eier usw. | Dann ca. 5 Min. rühren. | Im 2. Jahr geht es."),
        ("de", "Er sagte: „Halt.“ | Dann ging er. | »Wohin?« fragte sie."),
        (
            "es-419",
            "La Sra. García vive en EE. UU. con el Dr. De la Cruz. | ¿Y Ud.? | ¡No! | Mira la pág. 5.",
        ),
        ("fr", "M. Le Gall est là ! | Ça va ? | Il dit : « Bonjour. » | « Oui ? » dit-elle."),
        ("fr", "Il mange du poisson. | et puis il dort env. une heure."),
        ("nl", "Dhr. Jansen komt. | Het is bijv. laat."),
        ("pt-BR", "O Sr. Silva sabe o que é. | Carlos não."),
        ("it", "Il dott. Rossi dice di no. | Poi parte."),
        ("nb", "Vi feirer 17. mai i Oslo. | Det er fint."),
        ("tr", "Bunu bilen sen. | Ali 2. Dünya Savaşı dedi."),
        ("ru", "Это написал А. С. Пушкин в 1830 г. в Болдине. | Он был там."),
        ("el", "Τι κάνεις; | Είμαι καλά."),
        ("hy", "Բարև ձեզ։ | Ինչպե՞ս եք: | Լավ եմ։"),
        ("am", "ሰላም ነው። | እንዴት ነህ፧ | ደህና ነኝ።"),
        ("hi", "डॉ. शर्मा Linux सिखाते हैं। | ls टाइप करें| | ठीक है।"),
        ("ar", "كيف حالك؟ | قال د. أحمد نعم."),
        ("ur", "یہ کتاب ہے۔ | وہ قلم ہے۔"),
        ("iw", "מה שלומך? | טוב."),
        ("ko", "네. | 좋아요."),
        ("th", "วันนี้เราจะทำไข่เจียวครับ | ดร. สมชายเกิดปีพ.ศ. 2500 ค่ะ | เริ่มกันเลย"),
        ("xx", "Ba ko. | Ti mu."),
    ],
)
def test_each_language_has_its_own_sentence_ends(language, text):
    assert sentences(cues_of(text.replace(" | ", " "), seconds=8), language=language) == text.split(" | ")


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("zh", ["他说：“用Python 3.5。”", "好吗?", "好！"]),
        ("ja", ["「行こう。」と言った。", "はい。"]),
        ("hi", ["यह है।", "वह है।"]),
        ("my", ["မင်္ဂလာပါ၊နေကောင်းလား။", "ကောင်းပါတယ်။"]),
    ],
)
def test_a_sentence_may_end_without_a_space(language, expected):
    assert sentences(cues_of("".join(expected)), language=language) == expected


@pytest.mark.parametrize(
    ("language", "shown", "spoken"),
    [
        ("zh-TW", ["我們先用\nPython把鍋", "燒熱，\n再倒油。"], "我們先用Python把鍋燒熱，再倒油。"),
        ("ja", ["今日は（笑）\n卵を", "ゆでます。"], "今日は卵をゆでます。"),
        ("th", ["วันนี้เราจะ\nทำไข่เจียว กัน"], "วันนี้เราจะทำไข่เจียว กัน"),
        ("ko", ["오늘은\n달걀을", "삶아요."], "오늘은 달걀을 삶아요."),
        ("en", ["It is written\n你好", "in Chinese."], "It is written 你好 in Chinese."),
        ("ar", ["،املأ الوعاء", ".ثم انتظر"], "املأ الوعاء، ثم انتظر."),
        ("he", ["\u202b- שלום לכולם\u202c", "\u200f.וברוכים הבאים"], "שלום לכולם וברוכים הבאים."),
    ],
)
def test_lines_are_joined_as_the_script_joins_words(language, shown, spoken):
    assert sentences(cues_of(*shown), language=language) == [spoken]


def test_two_chinese_characters_count_as_a_word():
    clause = "先用小火把锅烧热，"
    assert sentences(cues_of(clause * 3 + "好。"), language="zh", max_words=10) == [
        clause * 2,
        clause + "好。",
    ]


def test_unpunctuated_thai_is_cut_at_spaces():
    phrase = "วันนี้เราจะทำไข่เจียวกัน"
    found = sentences([Cue(" ".join([phrase] * 30), 0, 60)], language="th")
    assert len(found) > 3
    assert " ".join(found).split() == [phrase] * 30


def test_a_german_noun_opens_no_sentence():
    cues = cues_of("Wir nehmen jetzt eine", "Pfanne und etwas", "Butter dazu", "Dann warten wir kurz")
    assert sentences(cues, language="de") == [
        "Wir nehmen jetzt eine Pfanne und etwas Butter dazu",
        "Dann warten wir kurz",
    ]


@pytest.mark.parametrize(
    ("language", "shown", "spoken"),
    [
        ("it", "(i bambini ridono)\nAndiamo.", "Andiamo."),
        ("de", "Achtung: Das ist heiß.", "Achtung: Das ist heiß."),
        ("de", "Ergebnis: Es klappt.", "Ergebnis: Es klappt."),
        ("fr", "JEAN : Bonjour (rires) à tous.", "Bonjour à tous."),
    ],
)
def test_notes_and_labels_are_not_judged_by_english_words(language, shown, spoken):
    assert sentences(cues_of(shown), language=language) == [spoken]
