"""Languages other than English: their words, their pronunciations, and real and synthetic speech."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import numpy as np
import pytest

import how2
from how2.common.errors import How2Error
from how2.processing.alignment.english.pronouncer import Pronouncer
from how2.processing.alignment.lexicon import likeliest_words, read_lexicon
from how2.processing.alignment.multilingual import espeak
from how2.processing.alignment.multilingual.pronouncer import EspeakPronouncer
from how2.processing.alignment.phones import from_ipa, phone_ids
from how2.processing.alignment.tokens import split_words
from how2.processing.media.audio import read_audio
from how2.records import Sentence
from tests.alignment.checks import RATE, spans
from tests.alignment.synthesis import RATE as SYNTHESIS_RATE
from tests.alignment.synthesis import speak
from tests.commands import how2 as run
from tests.commands import rows

# By language: eSpeak's voice, then sentences that are spoken, and last one that is not.
TEXTS = {
    "pt": ("pt-BR", "Hoje vamos aprender a fazer um bolo.", "Misture 250 gramas de farinha com o leite.",
           "Depois coloque tudo no forno bem quente.", "Ninguém sabia onde estava a chave do carro."),
    "ru": ("ru", "Сегодня мы научимся печь шоколадный торт.", "Смешайте 250 граммов муки с молоком.",
           "Потом поставьте всё в горячую духовку.", "Никто не знал, где лежит ключ от машины."),
    "zh": ("cmn", "今天我们学习怎么做巧克力蛋糕。", "先把面粉和牛奶放在一起。",
           "然后把它们放进很热的烤箱。", "没有人知道汽车钥匙在哪里。"),
    "ar": ("ar", "اليوم سوف نتعلم كيف نصنع كعكة الشوكولاتة.", "نخلط الدقيق مع الحليب في وعاء كبير.",
           "بعد ذلك نضع كل شيء في الفرن.", "لم يعرف أحد أين مفتاح السيارة."),
}  # fmt: skip


def lattices_of(language, text, lexicon=None):
    pronouncer = EspeakPronouncer(language, lexicon)
    [words], tokens = split_words([Sentence(id="", video_id="", text=text)], pronouncer.split, english=False)
    return words, pronouncer.lattices(tokens)


def read(language, text, lexicon=None):
    """Return a text's written words, and each token's readings as rows of phones."""
    words, lattices = lattices_of(language, text, lexicon)
    return words, [
        [sum((word[0] for word in reading), ()) for slot in lattice for reading in slot]
        for lattice in lattices
    ]


def offers(language, text, said, spell):
    """Return whether a path through the text's lattices is `said`, with readings as `spell` writes them."""
    rests = {said.replace(" ", "")}
    for slot in chain(*lattices_of(language, text)[1]):
        forms = {spell(reading).replace(" ", "") for reading in slot}
        rests = {rest.removeprefix(form) for rest in rests for form in forms if rest.startswith(form)}
    return "" in rests


def in_ipa(reading):
    return "".join(phone.ipa for word in reading for phone in word[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("zh", "他用iPhone拍了“3张”照片。", "他 用 iPhone 拍 了 “3 张” 照 片。"),
        ("ja", "今日は東京へ行きます。", "今日 は 東京 へ 行き ます。"),
        ("th", "วันนี้อากาศดี", "วันนี้ อากาศ ดี"),
        ("ko", "오늘은 날씨가 좋다.", "오늘은 날씨가 좋다."),
        ("he", "היום יפה מאוד.", "היום יפה מאוד."),
    ],
)
def test_every_word_of_a_script_is_found_and_read(language, text, words):
    found, readings = read(language, text)
    assert found == words.split()
    assert len(readings) == len(found) and all(readings)


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        ("de", "21", "einundzwanzig"),
        ("de", "1963", "neunzehnhundertdreiundsechzig"),
        ("de", "3.", "dritte"),
        ("es", "7", "siete"),
        ("hi", "७", "सात"),
        ("ja", "東京", "トウキョウ"),
    ],
)
def test_a_word_may_be_said_as_it_is_read_out(language, text, said):
    assert read(language, said)[1][0][0] in read(language, text)[1][0]


@pytest.mark.parametrize(
    ("language", "text", "phones"),
    [
        ("hi", "Linux", "L IH N AH K S"),
        ("de", "download", "D AW N L OW D"),
        ("fr", "les amis", "l e Z"),
        ("fr", "petit", "p t IY"),
        ("pt-BR", "noite", "N o IH CH IH"),
        ("ru", "мы", "M ɨ"),
        ("zh", "你", "N IY"),
    ],
)
def test_a_reading_is_offered(language, text, phones):
    assert phone_ids(phones) in read(language, text)[1][0]


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        ("de", "12,50 €.", "zwölf euro fünfzig"),
        ("de", "12,50€", "zwölf euro und fünfzig cent"),
        ("de", "3,20 Euro", "drei euro zwanzig"),
        ("de", "CHF 20.50", "zwanzig franken fünfzig"),
        ("de", "25'000", "fünfundzwanzigtausend"),
        ("de", "30 000", "dreißigtausend"),
        ("de", "1,5 Mio. €", "eins komma fünf millionen euro"),
        ("de", "14.03.2021.", "vierzehnten dritten zweitausendeinundzwanzig"),
        ("de", "18:30 Uhr", "achtzehn uhr dreißig"),
        ("de", "-5 °C", "minus fünf grad"),
        ("de", "10–15 km/h", "zehn bis fünfzehn kilometer pro stunde"),
        ("de", "1990er", "neunzehnhundertneunziger"),
        ("de", "3/4", "drei viertel"),
        ("fr", "42e.", "quarante-deuxième"),
        ("fr", "1ère", "première"),
        ("fr", "XIXᵉ", "dix-neuvième"),
        ("fr", "18h30", "dix-huit heures trente"),
        ("fr", "1\u202f200 $", "mille deux cents dollars"),
        ("fr", "20 m²", "vingt mètres carrés"),
        ("es", "3.ª", "tercera"),
        ("es", "€20", "veinte euros"),
        ("es", "2021-03-14", "catorce de marzo de dos mil veintiuno"),
        ("pt-BR", "R$ 12,50", "doze reais e cinquenta centavos"),
        ("it", "1° maggio", "primo maggio"),
        ("nl", "2de", "tweede"),
        ("ru", "5-го", "пятого"),
        ("ru", "XIX веке", "девятнадцатом веке"),
        ("ru", "2 кг", "два килограмма"),
        ("ru", "100 руб.", "сто рублей"),
        ("pl", "5 zł", "pięć złotych"),
        ("tr", "%50", "yüzde elli"),
        ("hi", "₹1,00,000", "एक लाख रुपए"),
        ("zh", "50%", "百分之五十"),
        ("ja", "¥500", "五百円"),
    ],
)
def test_a_numeral_may_be_said_as_people_say_it(language, text, said):
    assert offers(language, text, said, lambda reading: reading.text)


def test_every_group_of_digits_gets_phones_even_if_one_word_is_said():
    first, second = (readings[0] for readings in read("fr", "1 000")[1])
    assert first and second and first + second == read("fr", "mille")[1][0][0]


@pytest.mark.parametrize(
    ("language", "text", "ipa"),
    [
        ("ar", "كتبت المعلمة الدرس", "katabat ilmuʕalimatu dars"),
        ("ar", "والأصدقاء يقولوا", "walʔasˤdiqaːʔ jaquːluː"),
        ("ar", "كُتُبٌ", "kutubun"),
        ("he", "אנחנו לומדים בבית", "anaχnu lomdim babajit"),
        ("he", "שָׁלוֹם", "ʃalom"),
        ("fa", "كتاب من", "ketɑbe man"),
        ("zh-HK", "香港去", "hœŋ kɔŋ hɵy"),
        ("zh", "传胸", "tʂʰuan ɕjoŋ"),
        ("mt", "xemx żgur", "ʃɛmʃ zɡʊr"),
        ("as", "যায়", "zai"),
        ("cv", "хăвар", "xɯvar"),
        ("de", "Wort", "vɔɐtʰ"),
        ("de", "download", "daʊnloʊd"),
    ],
)
def test_a_word_has_the_phones_of_its_own_language(language, text, ipa):
    assert offers(language, text, ipa, in_ipa)


def test_a_written_vowel_mark_rules_the_other_vowels_out():
    assert offers("ar", "كتب", "kataba", in_ipa) and not offers("ar", "كُتُب", "kataba", in_ipa)


def test_a_sound_keeps_its_label_whichever_hmms_stand_in_for_it():
    phones, _ = from_ipa("ˈpit_tsa tʲaːt_t")
    assert phones == phone_ids("p IY t S a t a t")
    assert [phone.ipa for phone in phones] == ["p", "i", "ts", "", "a", "tʲ", "aː", "tː"]


@pytest.mark.parametrize("voice", ["roa/es", "roa/pt", "zlw/pl", "grk/el", "aav/vi"])
def test_espeak_carries_nothing_over_from_one_text_to_the_next(voice):
    alone = espeak.phonemize("casa", voice)
    for before in ["bueno..", "a...", "3.", "b.-", "c&"]:
        espeak.phonemize(before, voice)
        assert espeak.phonemize("casa", voice) == alone


@pytest.mark.slow
@pytest.mark.parametrize("case", ["foreign-prices", "foreign-ordinals", "arabic-unvowelled"])
def test_a_reported_talk_is_kept_whole_and_its_clips_end_with_its_speech(shared, case):
    folder = shared / "data" / "reported"
    expected = json.loads((folder / "expected.json").read_text("utf-8"))[case]
    texts = [text for _, _, text in expected["sentences"]]
    result = how2.align(read_audio(folder / case / "talk.flac"), texts, language=expected["flags"][1])
    assert all(word.start is not None for word in result.words)
    assert min(each.score for each in result.sentences) >= 0.5
    true = [times for *times, _ in expected["sentences"]]
    assert spans(result.sentences) == pytest.approx(np.array(true), abs=0.1)


@pytest.mark.parametrize("language", ["de", "ko", "hi"])
def test_a_script_that_espeak_cannot_read_gets_no_placeholder(language, talk):
    assert read(language, "漢字")[1] == [[]]
    assert how2.align(talk.samples[: 3 * RATE], "漢字", language=language).sentences[0].reason == "no_words"


@pytest.mark.parametrize(
    ("code", "same"),
    [("iw", "he"), ("deu", "de"), ("pt_br", "pt-BR"), ("zh-Hant", "cmn"), ("nb", "no"), ("zh-HK", "yue")],
)
def test_a_language_has_many_codes(code, same):
    assert espeak.choose_voices(code) == espeak.choose_voices(same)


def test_a_language_that_needs_an_extra_names_it(monkeypatch):
    monkeypatch.setattr(espeak, "find_spec", lambda module: None)
    with pytest.raises(How2Error, match=r"pip install '\.\[japanese\]'"):
        espeak.choose_voices("ja")


@pytest.mark.slow
def test_no_text_makes_a_pronouncer_raise():
    pieces = [*"$€£¥₹%°/:.,-'\"()[]&@#²½⅞é漢かกิๆ५٣ж\u200d\x00\ud800🎵 بالوةَאוה", "0", "00", ".00", "1", "12",
              "2024", " 000", "h", "9" * 16, "st", "s", "k", "bn", "F", "IV", "am", "million"]  # fmt: skip
    choose = random.Random(0)
    for language, count in {
        "en": 20_000,
        "de": 700,
        "hi": 300,
        "ar": 300,
        "he": 300,
        "mt": 100,
        "zh": 300,
        "ja": 300,
        "th": 300,
    }.items():
        pronouncer = Pronouncer() if language == "en" else EspeakPronouncer(language)
        texts = [
            "$.00",
            "£.00k",
            *("".join(choose.choices(pieces, k=choose.randint(1, 6))) for _ in range(count)),
        ]
        sentences = [Sentence(id="", video_id="", text=text) for text in texts]
        words, tokens = split_words(sentences, pronouncer.split, language == "en")
        assert ["".join(each) for each in words] == ["".join(text.split()) for text in texts]
        assert all(all(likeliest_words(lattice)) for lattice in pronouncer.lattices(tokens) if lattice)


@pytest.mark.slow
def test_every_language_that_is_accepted_reads_a_number():
    accepted = {}
    for code in espeak.voices():
        with suppress(How2Error):
            accepted[code] = EspeakPronouncer(code, loanwords=False)
    assert len(accepted) > 100
    for code, pronouncer in accepted.items():
        _, tokens = split_words(
            [Sentence(id="", video_id="", text="mama 12")], pronouncer.split, english=False
        )
        assert any(pronouncer.lattices(tokens)), code


def test_threads_do_not_get_each_others_phones():
    jobs = [("Wasser", "gmw/de"), ("oiseau", "roa/fr")] * 20
    expected = [espeak.phonemize(*job) for job in jobs[:2]] * 20
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda job: espeak.phonemize(*job), jobs)) == expected


def test_a_lexicon_may_be_in_ipa(tmp_path):
    (lexicon := tmp_path / "lexicon.txt").write_text("Qx\tˈt͡ʃaːo\nqx /m a m a/\n", "utf-8")
    assert read_lexicon(lexicon) == {"qx": [phone_ids("CH a o"), phone_ids("M a M a")]}
    assert read("it", "Qx!", lexicon)[1] == [[phone_ids("CH a o")]]
    lexicon.write_text("qx мама\n", "utf-8")
    with pytest.raises(How2Error, match="line 1: м is not a phone in IPA"):
        read_lexicon(lexicon)


@pytest.mark.slow
@pytest.mark.parametrize("language", TEXTS)
def test_synthetic_speech_is_timed_and_an_unspoken_sentence_is_not_kept(language):
    voice, *spoken, unspoken = TEXTS[language]
    samples, true = speak(voice, spoken)
    first, wrong, *others = how2.align(
        samples, [spoken[0], unspoken, *spoken[1:]], SYNTHESIS_RATE, language=language
    ).sentences
    assert spans([first, *others]) == pytest.approx(true, abs=0.12)
    assert min(each.score for each in (first, *others)) >= 0.5 > wrong.score


@pytest.mark.slow
@pytest.mark.parametrize("language", ["de", "es", "fr"])
def test_real_speech_is_kept_in_its_place_and_shuffled_words_are_not(shared, language):
    files = sorted((shared / "data" / "languages" / language).glob("*.ogg"))
    clips, texts = [*map(read_audio, files)], [each.with_suffix(".txt").read_text("utf-8") for each in files]
    samples, edges = np.concatenate(clips), np.cumsum([0, *map(len, clips)]) / RATE
    found = how2.align(samples, texts, language=language).sentences
    for sentence, start, end in zip(found, edges, edges[1:], strict=False):
        assert sentence.score >= 0.5 and start - 0.15 <= sentence.start < sentence.end <= end + 0.15
    shuffled = [" ".join(random.Random(0).sample(text.split(), len(text.split()))) for text in texts]
    assert max(each.score for each in how2.align(samples, shuffled, language=language).sentences) < 0.5


@pytest.mark.slow
def test_a_credit_leaves_a_french_label_and_quiet_words_stay(shared):
    files = sorted((shared / "data" / "languages" / "fr").glob("*.ogg"))
    samples = np.concatenate([*map(read_audio, files)])
    texts = [each.with_suffix(".txt").read_text("utf-8").split() for each in files]
    written = [[*texts[0], "Sous-titres", "par", "la", "communauté"], *texts[1:]]
    found = how2.align(samples, [*map(" ".join, written)], language="fr").sentences
    assert [[word.text for word in each.words[each.label]] for each in found] == texts
    assert found[0].score >= 0.5


@pytest.mark.slow
def test_a_videos_result_does_not_depend_on_those_aligned_before(shared):
    def align(number):
        media = shared / "data" / "languages" / "es" / f"fleurs-es-00{number}.ogg"
        return how2.align(read_audio(media), media.with_suffix(".txt").read_text("utf-8"), language="es")

    first, _, again = map(align, [0, 1, 0])
    assert first == again


@pytest.mark.slow
def test_the_command_keeps_most_of_the_hindi_tutorial(shared, tmp_path):
    run("fetch", shared / "data" / "languages" / "hi", "-w", tmp_path, "-j", 1, "--language", "hi")
    run("segment", "-w", tmp_path, "-j", 1)
    run("align", "-w", tmp_path, "-j", 1)
    assert np.mean([row["keep"] for row in rows(tmp_path, "alignments")]) >= 0.8
