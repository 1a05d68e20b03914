"""Each quirk of subtitles as they are found is tested with the look-alikes that must be left alone."""

import json

import pytest

from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import parse_subtitles, read_subtitles
from tests.text.helpers import cues_of, sentences, sentences_in, timed
from tests.text.writers import ass, json3, srt, ttml, vtt

SPEECH = ["Fold the paper in half.", "Press the crease flat."]


def written(write, *texts):
    return write([(text, 200 * number, 200 * number + 200) for number, text in enumerate(texts)])


def raw_vtt(cues):
    return "WEBVTT\n\n" + srt(cues)


def test_the_wild_files_give_their_expected_sentences(shared):
    folder = shared / "data/wild"
    found = {path.name.split(".")[0]: sentences(read_subtitles(path).cues) for path in folder.glob("*.en.*")}
    assert found == json.loads((folder / "expected.json").read_bytes())


@pytest.mark.parametrize("write", [srt, raw_vtt])
@pytest.mark.parametrize(
    ("shown", "spoken"),
    [
        ("Use Map<K, V> or <i>Vec<U></i> here.", "Use Map<K, V> or Vec<U> here."),
        ("Put <h1> in <body> and close </body> too.", "Put <h1> in <body> and close </body> too."),
        ("The <b> tag and the <br> tag differ.", "The <b> tag and the <br> tag differ."),
        ("Wrap it in a <span> or an <em>.", None),
        ("Add a <i> little</i> salt.", "Add a little salt."),
        ("Type ls | sort now.", None),
        ("Include <stdio.h> if a <b and c> d.", None),
        ('<p><span style="x">Go</span> <FONT color=red>on</FONT> <laughs> now.</p>', "Go on now."),
        (r"\hGo\h\hon\Nnow.", "Go on now."),
        (r"Open C:\home\new and type \hbar there.", r"Open C:\home\new and type \hbar there."),
        ("Q&amp;amp;A: it&amp;amp;#x27;s &amp;quot;on&amp;quot;.", 'Q&A: it\'s "on".'),
        ("&lt;i&gt;Go on.&lt;/i&gt;", "Go on."),
        ("AT&T and R&amp;D; both.", "AT&T and R&D; both."),
    ],
)
def test_markup_goes_and_code_stays(write, shown, spoken):
    assert sentences_in(written(write, shown)) == [spoken or shown]


@pytest.mark.parametrize("write", [vtt, ttml, json3])
def test_text_escaped_twice_is_decoded_in_any_format(write):
    assert sentences_in(written(write, "It&#39;s hot.")) == ["It's hot."]


@pytest.mark.parametrize(
    ("write", "opening", "closing"),
    [(srt, '<font color="#00ff00">', "</font>"), (raw_vtt, "<c.now>", "</c>"), (ass, r"{\c&HFF&}", r"{\r}")],
)
def test_a_moving_highlight_says_its_line_once_each_time_round(write, opening, closing):
    steps = ["[Breathe] in now.", "Breathe [in] now.", "Breathe in now.", "Breathe in [now.]"] * 2
    text = written(write, *(step.replace("[", opening).replace("]", closing) for step in steps))
    found = split_sentences(parse_subtitles(text).cues)
    assert timed(found) == [("Breathe in now.", 0, 8), ("Breathe in now.", 8, 16)]


def test_a_line_said_again_in_another_style_stays():
    assert sentences_in(written(srt, "<i>Kick it.</i>", "Kick it.", "<b>Kick it.</b>")) == ["Kick it."] * 3


@pytest.mark.parametrize(
    ("first", "second", "times"),
    [
        ("MPEGTS:900000,LOCAL:00:00.000", "LOCAL:00:00.000,MPEGTS:1260000", (0, 1, 3)),
        ("MPEGTS:900000,LOCAL:00:00.000", "MPEGTS:900000,LOCAL:00:00.000", (2, 5, 7)),
        ("MPEGTS:0,LOCAL:00:00.000", "MPEGTS:360000,LOCAL:00:04.000", (4, 5, 7)),
        (f"MPEGTS:{2**33 - 90000},LOCAL:00:00.000", "MPEGTS:270000,LOCAL:00:00.000", (0, 1, 3)),
    ],
)
def test_joined_stream_segments_share_one_clock(first, second, times):
    start, middle, end = (f"00:0{time}.000" for time in times)
    text = (
        f"WEBVTT\nX-TIMESTAMP-MAP={first}\n\n00:02.000 --> 00:04.000\nOne.\n"
        f"WEBVTT\nX-TIMESTAMP-MAP={second}\n\n{start} --> {middle}\nOne. \n\n{middle} --> {end}\nTwo.\n"
    )
    assert timed(split_sentences(parse_subtitles(text).cues)) == [("One.", 2, 5), ("Two.", 5, 7)]


@pytest.mark.parametrize(
    "credit",
    [
        "Captions by Example Media, Inc.",
        "CAPTIONING PROVIDED BY\nTHE EXAMPLE FUND",
        "-= Sync & corrections by some_one =-",
        "Subtitles: Ana Example",
        "Transcriber: Ana Example\nReviewer: Bo Example",
        "Translated by Ana Example",
        "Downloaded from www.example.org",
        "https://example.org/subs",
        "© 2020 Example",
        "Untertitel im Auftrag des Senders, 2020",
        "Advertise your product or brand here\ncontact www.example.org today",
    ],
)
def test_credits_are_not_speech(credit):
    assert sentences(cues_of(credit, *SPEECH, credit)) == SPEECH


@pytest.mark.parametrize(
    "shown",
    [
        ["Subtitles by default are off."],
        ["Captions by themselves help."],
        ["Translated by Edward FitzGerald."],
        ["Edited by hand,", "it reads well."],
        ["You can find us at", "www.example.org"],
        ["The book was", "translated by Ana Example"],
        ["Sync by pressing this", "button twice."],
    ],
)
def test_speech_about_subtitles_and_addresses_stays(shown):
    assert sentences(cues_of(*SPEECH, *shown)) == [*SPEECH, " ".join(shown)]


@pytest.mark.parametrize(
    "notes",
    [
        ["APPLAUSE"],
        ["PHONE RINGING"],
        ["HE CLEARS HIS THROAT"],
        ["DOG BARKS", "KETTLE BOILS"],
        ["THEY CHAT"],
        ["ENGINE STARTS"],
        ["KNOCK ON DOOR"],
        ["TYRES SQUEAL"],
        ["DOORBELL", "WATER RUNNING"],
        ["SPEAKS FRENCH"],
        ["MUSIC: A Song by Someone"],
    ],
)
def test_notes_in_capitals_are_not_speech(notes):
    assert sentences(cues_of(SPEECH[0], *notes, SPEECH[1])) == SPEECH


@pytest.mark.parametrize(
    "line",
    [
        "USB",
        "HTML CSS",
        "NEW YORK",
        "DO NOT TOUCH",
        "GOOD MORNING",
        "PRESS PLAY",
        "MACHINE LEARNING",
        "UNITED STATES",
        "SQL JOINS",
        "KEEP PLAYING",
        "I LOVE MUSIC",
        "STOP LAUGHING!",
    ],
)
def test_speech_in_capitals_stays_even_among_such_notes(line):
    assert " ".join(sentences(cues_of("DOOR SLAMS", SPEECH[0], line, SPEECH[1]))) == f" {line} ".join(SPEECH)


def test_where_all_is_in_capitals_no_line_is_taken_for_a_note():
    assert sentences(cues_of("THE DOOR SLAMS", "SHUT.")) == ["THE DOOR SLAMS SHUT."]


@pytest.mark.parametrize(
    ("shown", "spoken"),
    [
        (["[Music].", "(sighs): Go on."], ["Go on."]),
        (["Stir it. (laughs), then wait."], ["Stir it.", "then wait."]),
        (["[Music] - Go on.", "-\n- Yes."], ["Go on.", "Yes."]),
        (["Stir it.", "[clatter] --", "[Music],go on."], ["Stir it.", "go on."]),
        (["Stir it", "[clatter].", "Go on."], ["Stir it.", "Go on."]),
    ],
)
def test_a_notes_punctuation_goes_with_it(shown, spoken):
    assert sentences(cues_of(*shown)) == spoken


@pytest.mark.parametrize(
    ("shown", "spoken"),
    [
        (["My mother-\nin-law has a 12-", "inch pan."], "My mother-in-law has a 12-inch pan."),
        (["Keep stirr-\ning the sea\xad\nsoned mix."], "Keep stirring the seasoned mix."),
        (["A sauce-\npan is a saucepan."], "A saucepan is a saucepan."),
        (["Ask Jean-\nPaul."], "Ask Jean-Paul."),
        (["Use pre-\nand post-war maps."], "Use pre- and post-war maps."),
        (["Take the wh-", "whisk and go-", "I mean stir."], "Take the wh- whisk and go- I mean stir."),
        (["Wait --\nnot yet -", "now."], "Wait -- not yet - now."),
    ],
)
def test_a_word_broken_at_a_line_end_is_joined(shown, spoken):
    assert sentences(cues_of(*shown)) == [spoken]


def test_without_full_stops_a_capital_opens_a_sentence_unless_it_is_a_names():
    spoken = ["Hello", "Today we visit Rome and meet", "Rome natives", "I like it", "Why?", "Come and", "see"]
    assert sentences(cues_of(*spoken)) == [
        "Hello", "Today we visit Rome and meet Rome natives", "I like it", "Why?", "Come and see",
    ]  # fmt: skip


def test_one_missing_full_stop_is_made_up_for_by_a_capital():
    shown = ["Fold it. Press the", "crease flat", "Then open it. We met in", "The Hague. It was fun."]
    assert sentences(cues_of(*shown))[1:4] == [
        "Press the crease flat",
        "Then open it.",
        "We met in The Hague.",
    ]


def test_closing_lines_without_stops_are_not_run_together():
    lines = ["Recorded in October", "Karen Example, Producer", "Made at the museum", "The end of it all"]
    speech = ["Fold it. Press it. Turn it", "over. Open it. Go on."]
    assert sentences(cues_of(*speech, *lines))[-4:] == lines


def test_a_capital_on_every_line_opens_no_sentence_where_there_are_full_stops():
    assert sentences(cues_of("Fold it once", "And press it.", "Turn it", "And stop.")) == [
        "Fold it once And press it.",
        "Turn it And stop.",
    ]


ENGLISH = [
    "Fold the paper in half.",
    "Now press the crease\nflat with your thumb.",
    "OK.",
    "Then open it again.",
]
OTHERS = {
    "es": [
        "Dobla el papel por la mitad.",
        "Ahora aplana el pliegue con el pulgar.",
        "Vale.",
        "Luego ábrelo otra vez.",
    ],
    "ja": ["紙を半分に折ります。", "親指で折り目を押さえます。", "はい。", "もう一度開きます。"],
    "ru": ["Сложите бумагу пополам.", "Прогладьте сгиб пальцем.", "Хорошо.", "Затем снова разверните."],
}


@pytest.mark.parametrize("language", OTHERS)
@pytest.mark.parametrize("layout", ["{0}\n{1}", "{1}\n{0}", "two cues"])
def test_bilingual_subtitles_give_either_language(language, layout):
    pairs = list(zip(ENGLISH, OTHERS[language], strict=True))
    if layout == "two cues":
        text = srt([(each, 200 * at, 200 * at + 200) for at, pair in enumerate(pairs) for each in pair])
    else:
        text = written(srt, *(layout.format(*pair) for pair in pairs))
    assert sentences_in(text) == [each.replace("\n", " ") for each in ENGLISH]
    assert sentences_in(text, language=language) == OTHERS[language]


def test_a_foreign_phrase_in_a_lesson_stays():
    shown = ["In Spanish you would say\n¿Dónde está la biblioteca?", "That is how you ask\nfor the library."]
    assert " ".join(sentences(cues_of(*shown))).split() == " ".join(shown).split()


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (["Go. That is [\xa0__\xa0] hot. Wait."], [("Go.", False), ("That is hot.", True), ("Wait.", False)]),
        (["Go. [ __ ] that hurt."], [("Go.", False), ("that hurt.", True)]),
        (["Oh [__].", "Wait."], [("Oh.", True), ("Wait.", False)]),
        (["what the", "[ __ ]"], [("what the", True)]),
        (["Go.", "[ __ ]", "Add (inaudible) salt."], [("Go.", False), ("Add salt.", True)]),
        (["Call [Music] __init__ now."], [("Call __init__ now.", False)]),
    ],
)
def test_a_bleeped_word_marks_its_sentence_incomplete(shown, expected):
    assert [(each.text, each.incomplete) for each in split_sentences(cues_of(*shown))] == expected


def test_srv3_from_speech_recognition_is_marked_and_keeps_its_word_times():
    body = '<p t="1000" d="900"><s ac="0">hi</s><s t="400" ac="0"> there</s></p><p t="1890" a="1">\n</p>'
    subtitles = parse_subtitles(f'<timedtext format="3"><body>{body}</body></timedtext>')
    assert subtitles.automatic
    assert [(cue.text, cue.word_times) for cue in subtitles.cues] == [("hi there", ((2, 1.4),))]


@pytest.mark.parametrize(
    "text", ["<SAMI><SYNC Start=0><P Class=EN>Fold it.</SAMI>", "call A ana 0 1 Fold it."]
)
def test_hard_spaces_between_fields_lose_no_cue(text):
    assert sentences_in(text.replace(" ", "\xa0")) == ["Fold it."]


@pytest.mark.parametrize(
    "text",
    [
        written(
            srt,
            "<ruby>野菜<rt>やさい</rt></ruby>を<ruby><rb>切</rb><rp>(</rp><rt>き</rt><rp>)</rp></ruby>る。",
        ),
        written(raw_vtt, "<ruby>野<rt>や</rt>菜<rt>さい</ruby>を切る。"),
        written(srt, "野菜（やさい）を切(き)る。"),
        written(srt, "｜野菜《やさい》を切る。"),
        '<tt xmlns:s="urn:s"><head><style xml:id="r" s:ruby="text"/></head><body><p begin="0s" end="1s">'
        '<span>野菜</span><span style="r">やさい</span>を切<span s:ruby="text">き</span>る。</p></body></tt>',
    ],
)
def test_reading_aids_are_not_spoken_twice(text):
    assert sentences_in(text, language="ja") == ["野菜を切る。"]
