import textwrap
from contextlib import nullcontext

import pytest

from how2.common.errors import Unusable
from how2.processing.text.transcripts import check_transcript, read_transcript
from tests.text.helpers import timed
from tests.text.writers import srt

SPOKEN = [
    "Warm the pan over a low flame (not too low, mind you) and wait.",
    "At 3:30 we ask Dr. Lee - who is from New York - to pour in a spoon of oil.",
    "Is it ready?",
    "Now add the onions, and stir them until they are soft.",
]
PARAGRAPH = " ".join(SPOKEN)
BARE = ["warm the pan over a low flame", "pour in a spoon of oil", "wait until it starts to shimmer"]
LINES = ["Warm the pan.", "Pour in the oil", "and wait.", "Stir."]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "talk.txt").write_text(text, encoding="utf-8")
        return read_transcript(tmp_path / "talk.txt", **options)

    return read


def texts(found):
    return [each.text for each in found]


def test_sentences_have_ids_an_origin_and_no_times(read):
    found = [(each.id, each.origin, each.start, each.end) for each in read("One. Two.", video_id="talk")]
    assert found == [("talk_0", "transcript", None, None), ("talk_1", "transcript", None, None)]


@pytest.mark.parametrize(
    "heading",
    [
        "",
        "How to fry onions\n\n",
        "How to Fry Onions\n",
        "# How to fry onions\n",
        "FRYING ONIONS\n=============\n\n",
        "Frying onions\nby Ana Example\n\n",
        "Lesson 3: Onions\n\n",
        "Lesson 3. Onions\nRecorded 3 May 2020\n\n",
        "Title: Onions\nDate: 1 May 2020\nhttps://example.org/onions\n\n",
    ],
)
@pytest.mark.parametrize(
    "body",
    [
        PARAGRAPH,
        "\n".join(SPOKEN),
        "\n\n".join(SPOKEN),
        textwrap.fill(PARAGRAPH, 42),
        textwrap.fill(PARAGRAPH, 72, initial_indent="    ", subsequent_indent="  "),
    ],
)
def test_layout_and_title_do_not_change_the_sentences(read, heading, body):
    assert texts(read(heading + body)) == SPOKEN


def test_every_width_of_wrapping_gives_the_same_sentences(read):
    assert {tuple(texts(read(textwrap.fill(PARAGRAPH, width)))) for width in range(20, 120)} == {
        tuple(SPOKEN)
    }


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("case", [str.lower, str.capitalize, str.upper])
def test_without_punctuation_each_line_is_a_sentence(read, gap, case):
    lines = [case(line) for line in [*BARE, "and then " * 20 + "stop"]]
    assert texts(read(gap.join(lines))) == lines


def test_unpunctuated_prose_comes_in_the_same_phrases_wrapped_or_not(read):
    prose = " ".join(BARE * 10)
    found = texts(read(prose))
    assert " ".join(found) == prose
    assert max(len(text.split()) for text in found) <= 25
    assert texts(read(textwrap.fill(prose, 70))) == texts(read(prose.replace(" ", "\n"))) == found


@pytest.mark.parametrize(
    "text",
    [
        "Ana: Is it on? It hums.\nBo Li: It is.\nAna: Good.",
        "Ana:\nIs it on? It hums.\n\nBo Li:\nIt is.\n\nAna:\nGood.",
        "Interview\n\nAna: Is it on?\nIt hums.\n\nBo Li: It is.\n\nAna: Good.",
        "**Ana:** Is it on? It hums.\n\n**Bo Li**: It is.\n\n**Ana:** Good.",
        "Ana  0:01\nIs it on? It hums.\n\nBo Li  0:04\nIt is.\n\nAna  0:06\nGood.",
        "Ana (00:01):\nIs it on? It hums.\n\nBo Li (00:04):\nIt is.\n\nAna (00:06):\nGood.",
        "Ana: [00:00:01] Is it on? It hums.\n\nBo Li: [00:00:04] It is.\n\nAna: [00:00:06] Good.",
        "[00:00:01] Ana: Is it on? It hums.\n[00:00:04] Bo Li: It is.\n[00:00:06] Ana: Good.",
        "[Ana] 10:00:01\nIs it on? It hums.\n\n[Bo Li] 10:00:04\nIt is.\n\n[Ana] 10:00:06\nGood.",
    ],
)
def test_labels_name_the_speakers(read, text):
    found = [(each.speaker, each.text) for each in read(text)]
    assert found == [("Ana", "Is it on?"), ("Ana", "It hums."), ("Bo Li", "It is."), ("Ana", "Good.")]


def test_a_name_on_a_line_of_its_own_is_a_label(read):
    found = read("ANA\nIs it on?\n\nBO\nIt is.\n\nANA\nGood.\n\nBO\nYes.")
    assert [f"{each.speaker} {each.text}" for each in found] == [
        "ANA Is it on?",
        "BO It is.",
        "ANA Good.",
        "BO Yes.",
    ]


@pytest.mark.parametrize(
    "form",
    [
        "0:00\n{}\n0:03\n{}\n0:05\n{}\n1:01\n{}",
        "0:00 {}\n0:03 {}\n0:05 {}\n1:01 {}",
        "0:00{}\n0:03{}\n0:05{}\n1:01{}",
        "00:00:00 - {}\n00:00:03 - {}\n00:00:05 - {}\n00:01:01 - {}",
        "(00:00) {} (00:03) {} (00:05) {} (01:01) {}",
        "[0:00](https://youtu.be/a?t=0) {}\n[0:03](https://youtu.be/a?t=3) {}\n[0:05] {}\n[1:01] {}",
        "0:00 {} 0:03 {} 0:05 {} 1:01 {}",
        "0:000 seconds{}\n0:033 seconds{}\n0:055 seconds{}\n1:011 minute, 1 second{}",
        "0:00\n0 Sekunden\n{}\n0:03\n3 Sekunden\n{}\n0:05\n5 Sekunden\n{}\n1:01\n1 Minute, 1 Sekunde\n{}",
        "Transcript\nIntro\n0:00\n{}\nThe Oil\n0:03\n{}\n0:05\n{}\n1:01\n{}\nEnglish (auto-generated)",
        "[00:00.000 --> 00:03.000] {}\n[00:03 - 00:05] {}\n[00:05.000 --> 00:06.000] {}\n[01:01.000] {}",
    ],
)
def test_pasted_time_stamps_give_rough_times(read, form):
    found = [(each.text, each.start) for each in read(form.format(*LINES))]
    assert found == [("Warm the pan.", 0), ("Pour in the oil and wait.", 3), ("Stir.", 61)]


@pytest.mark.parametrize(
    "spoken",
    [
        ["We open at 9:00 and close at 9:45."],
        ["3:30 is too early.", "4:15 is better, I think."],
        ["Read John (3:16) aloud."],
        ["The score was 0:15 and then 0:30."],
        ["1 2 3 go."],
        ["Today we compare the MIT licence with the GPL.", "Read me the first line."],
        ["Go to example.com", "Open the file notes.txt", "Then save it"],
    ],
)
def test_speech_that_looks_like_stamps_or_another_kind_of_file_stays(read, spoken):
    found = read("\n".join(spoken))
    assert timed(found) == [(text, None, None) for text in spoken]


def test_a_spoken_time_among_stamps_stays(read):
    found = read("0:00\nWe meet at\n0:02\n3:30 sharp.\n0:30\n5 minutes is enough.")
    assert texts(found) == ["We meet at 3:30 sharp.", "5 minutes is enough."]


def test_stamps_of_the_time_of_day_give_no_times(read):
    assert timed(read("14:00:01 Hello.\n14:00:04 Bye.")) == [("Hello.", None, None), ("Bye.", None, None)]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("0 5000000 sil\n5000000 9000000 warm\n9000000 12000000 the\n12000000 15000000 pan\n", (0.5, 1.5)),
        ('#!MLF!#\n"*/talk.lab"\n5000000 9000000 warm -20.5\n9000000 15000000 the pan -3.0\n.\n', (0.5, 1.5)),
        ("0.500000\t1.500000\twarm the pan\n", (0.5, 1.5)),
        ("0 46797 warm the pan\n", (None, None)),
        ("warm\nthe\npan\n", (None, None)),
        (srt([("warm the pan", 50, 150)]), (0.5, 1.5)),
    ],
)
def test_label_files_and_misnamed_subtitles(read, text, times):
    assert timed(read(text)) == [("warm the pan", *times)]


@pytest.mark.parametrize(
    "text",
    [
        "README\n\nThese videos were recorded in May. Ask before you share them.",
        "# Lessons\n\nSome videos.\n\n## Installation\n\nCopy them.\n\n## Usage\n\nWatch them.",
        "This folder contains the recordings of our spring workshop.",
        "MIT License\n\nCopyright (c) 2020 Someone\n\nUse it as you like.",
        "Copyright 2020 Someone\n\nPermission is hereby granted, free of charge, to any person.",
        "This video is licensed under CC BY 4.0.",
        "# my list\nhttps://example.org/watch?v=1\nhttps://example.org/watch?v=2",
        "Intro https://example.org/1\nPart two https://example.org/2",
        "# Lectures\n\nSome videos.\n\n## Setup\n\nCopy them.\n\n## Contact\n\nAsk Ana.",
        "videos/Lesson 1.mp4\nvideos/Lesson 2.mp4\nC:\\talks\\intro.MOV",
        "dQw4w9WgXcQ\njNQXAC9IVRw",
        "id,start,end\na,0.0,1.5\nb,1.5,3.0",
        '{"title": "Onions"}',
        "0 700000 w\n700000 1500000 ao\n1500000 2100000 r\n2100000 3000000 m",
    ],
)
def test_other_kinds_of_text_are_refused(read, text):
    with pytest.raises(Unusable, match=r"talk\.txt is not a transcript") as caught:
        read(text)
    assert caught.value.reason == "not_a_transcript"


@pytest.mark.parametrize(
    ("text", "seconds", "is_note"),
    [
        ("Redo the intro.", 30, True),
        ("Redo the intro.", 2, False),
        ("Seven", 10, False),
        ("重录片头。", 30, True),
        ("[0:20] Mind the step.", 30, False),
        (SPOKEN[0], 600, False),
    ],
)
def test_a_few_words_beside_long_media_are_a_note(tmp_path, text, seconds, is_note):
    (tmp_path / "talk.txt").write_text(text, encoding="utf-8")
    with pytest.raises(Unusable, match=r"talk\.txt looks like a note") if is_note else nullcontext():
        assert check_transcript(tmp_path / "talk.txt", "en", seconds).cues


@pytest.mark.parametrize("text", ["", "\n \n", "[Music]"])
def test_a_transcript_without_speech_is_refused(read, text):
    with pytest.raises(Unusable, match="no spoken words"):
        read(text)


def test_wrapped_chinese_gains_no_spaces(read):
    text = "\n".join(textwrap.wrap("先用小火把锅烧热，再倒入一勺油。等到油面发亮就可以了。", 8))
    assert texts(read(text, language="zh")) == ["先用小火把锅烧热，再倒入一勺油。", "等到油面发亮就可以了。"]


def test_real_transcripts_keep_every_word(shared):
    for path in sorted((shared / "data/languages").glob("*/*.txt")):
        found = read_transcript(path, language=path.parent.name)
        assert " ".join(texts(found)).split() == path.read_text(encoding="utf-8").split()
    assert len(read_transcript(shared / "data/transcripts/snowboarder.de.txt", language="de")) == 4


TURNS = [
    ("Ana Li", "Is the pan on the stove?"),
    ("Bo", "It has been there for a minute."),
    ("Ana Li", "Then pour in the oil."),
    ("Bo", "That is enough of it."),
]


@pytest.mark.parametrize(
    "line",
    [
        "[00:00:0{t}] **{name}:** {text}",
        "**{name}** (0:0{t}): {text}",
        "**[0:0{t}] {name}:** {text}",
        "{name}    00:00:0{t}    {text}",
        "{name}\t00:00:0{t}\t{text}",
        "00:0{t}\t{name}\t{text}",
        "00:0{t}   {name}   {text}",
        "{name} | 00:0{t} | {text}",
        "{name} 00:0{t} {text}",
        "{name} - 0:0{t}\n{text}\n",
        "{name}[00:0{t}]: {text}",
        "{name}\n0:0{t}\n{text}",
        "0:0{t}\n{name}\n{text}",
        "00:00:0{t} {name}\n{text}\n",
        "00:00:0{t}:00 - 00:00:0{t}:24\n{name}\n{text}\n",
        "[00:0{t}.000 -> 00:0{t}.900]  {name}: {text}",
        "[{t}.00s -> {t}.90s] [{name}] {text}",
        "00:0{t} → 00:0{t}.9 ({name}) {text}",
        "<00:0{t}> {name}: {text}",
        "{t}.00 --> {t}.90\n{name}: {text}\n",
        "### {name} (0:0{t})\n{text}\n",
        "AB\n\n{name}\n0 minutes {t} seconds0:0{t}\n{name} 0 minutes {t} seconds\n{text}",
        "{name} \n0 minutes {t}\xa0seconds0:0{t} \n{name} 0 minutes {t} seconds \n{text} ",
        "{name}\n0 Minuten {t} Sekunden0:0{t}\n{name} 0 Minuten {t} Sekunden\n{text}",
        "{name}\t\t{t}.000\t{t}.900\t0.900\t{text}",
        "A\t{name}\t00:00:0{t}.000\t{t}.0\t{t}000\t00:00:0{t}.900\t{t}.9\t{t}900\t{text}",
    ],
)
@pytest.mark.parametrize("title", ["", "Planning call\n\n"])
def test_what_recurs_at_the_start_of_lines_gives_speakers_and_times(read, title, line):
    lines = [line.format(t=2 * at + 1, name=name, text=text) for at, (name, text) in enumerate(TURNS)]
    found = read(title + "\n".join(lines))
    assert [(each.speaker, each.text) for each in found] == TURNS
    assert [each.start for each in found] == pytest.approx([1, 3, 5, 7], abs=0.7)


@pytest.mark.parametrize(
    "line", ["({}) {}", "<{}> {}", "{{{}}}: {}", "{} - {}", "{}> {}", "{}\t{}", "{}:\t{}", "## {}\n\n{}\n"]
)
def test_labels_in_other_shapes(read, line):
    found = read("\n".join(line.format(*turn) for turn in TURNS))
    assert [(each.speaker, each.text) for each in found] == TURNS


@pytest.mark.parametrize("line", ["{}: {}", "{}  0:0{t}\n{}\n", "[00:00:0{t}] {}: {}"])
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["Example, Sam [Workshop]", "iPhone (2)"], ["Example, Sam", "iPhone"]),
        (["iPhone (2)", "iPhone (3)"], ["iPhone (2)", "iPhone (3)"]),
    ],
)
def test_a_meetings_display_names(read, line, labels, names):
    found = read("\n".join(line.format(labels[at % 2], text, t=at) for at, (_, text) in enumerate(TURNS)))
    assert [(each.speaker, each.text) for each in found] == [
        (names[at % 2], text) for at, (_, text) in enumerate(TURNS)
    ]


@pytest.mark.parametrize(
    "line",
    [
        *("*{}:* {}", "_{}_: {}", "__{}__: {}", "***{}:*** {}", "<b>{}:</b> <i>{}</i>"),
        *("{n} {}: {}", "{n:03}   {}:   {}"),
    ],
)
def test_styles_and_line_numbers_hide_no_label(read, line):
    found = read("\n".join(line.format(*turn, n=n) for n, turn in enumerate(TURNS, 1)))
    assert [(each.speaker, each.text) for each in found] == TURNS


def test_questions_and_answers_are_labelled_with_a_stop(read):
    found = read("\n".join(f"{'QA'[at % 2]}. {text}" for at, (_, text) in enumerate(TURNS)))
    assert [(each.speaker, each.text) for each in found] == [
        ("QA"[at % 2], text) for at, (_, text) in enumerate(TURNS)
    ]


def test_a_tag_on_every_line_does_not_cut_a_sentence(read):
    found = read("(speaker 0) Warm the\n(speaker 0) pan. Is it\n(speaker 0) hot?\n(speaker ?) It is.")
    assert [f"{each.speaker}|{each.text}" for each in found] == [
        "speaker 0|Warm the pan.",
        "speaker 0|Is it hot?",
        "speaker ?|It is.",
    ]


def test_later_passages_of_a_teams_turn_have_only_a_time_in_words(read):
    text = "Ana started transcription\nAna\n0 minutes 3 seconds0:03\nAna 0 minutes 3 seconds\nHello.\n"
    found = read(text + "Ana 1 minute\nWait 5 minutes\nfor it.\nAna stopped transcription")
    assert [(each.text, each.start) for each in found] == [("Hello.", 3), ("Wait 5 minutes for it.", 60)]


def test_f4_puts_each_stamp_after_its_words(read):
    found = read("Interview 3\n\nI: Is it on? #00:00:02-5#\n\nB: It is #00:00:03-0# on. #00:00:04-0#")
    assert [(each.text, each.end) for each in found] == [("Is it on?", 2.5), ("It is on.", 4)]
    assert [each.speaker for each in found] == ["I", "B"]


@pytest.mark.parametrize(
    "written",
    [
        "Warm the {breath} pan. Pour <noise> in the oil.",
        "Warm the {NS} pan <SPOKEN_NOISE>. {door slams} Pour <tsk> in the oil.",
        "Warm (.) the pan. Pour (0.4) in ((looks at the door)) the oil.",
        "Wa::rm the ↑pan. (1.2) .hh Pour in (.5) the °oil°.",
        "Warm the pan.1 Pour in the oil.2",
        "Warm the pan.1\nPour in the oil.2",
        "Warm the pan¹. Pour in the oil.²",
        "Warm the pan[1]. Pour[2] in the oil.[3]",
        "Warm12 the pan. Pour13 in the oil.*",
        "Warm the **pan**. Pour in the oil.[^a]",
        "Warm the _pan_. Pour in [the oil](https://a.test/oil).",
    ],
)
def test_notation_and_footnote_marks_are_not_speech(read, written):
    assert texts(read(written)) == ["Warm the pan.", "Pour in the oil."]


@pytest.mark.parametrize(
    "spoken",
    [
        "See Fig.1 and Fig.2 for 5 km² of it.",
        "Copy file1 to file2 and play the mp3 or mp4 in version 2.1 now.",
        "Add half (0.5) a cup.",
        "Call __init__ with my_first_name and _private or _other.",
        "1 cup goes in first.\n2 eggs go in next.\n3 spoons are enough.",
        "At 3:30, 4:30, or later, we meet.\nIn, out, in, out.",
        "Wrap it in a <span> and set {x} to 5 ** 2.",
        "Put it between <body> and </body> at 20° now.",
        "John 3:16 says so.\nJohn 3:17 says more.\nJohn 4:10 is next.",
        "Well - that is one.\nNow - here is two.",
    ],
)
def test_speech_that_looks_like_notation_stays(read, spoken):
    assert texts(read(spoken)) == spoken.split("\n")
