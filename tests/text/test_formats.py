"""Transcripts in the formats of annotation tools, word processors, recognisers and spreadsheets."""

import json
import zipfile
from xml.sax.saxutils import escape

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from praatio import textgrid

from how2.common.errors import Unusable
from how2.processing.text.subtitles import read_subtitles
from how2.processing.text.transcripts import check_transcript, read_transcript
from tests.text.helpers import sentences

TURNS = [
    ("Ana", "Is the pan on the stove?", 1.0, 3.0),
    ("Bo", 'It says "hot" on the café dial.', 4.0, 6.0),
    ("Ana", "Then pour in the oil, please.", 7.0, 9.0),
]
UNTIMED = [(name, text, None, None) for name, text, _, _ in TURNS]
TEXTS = [text for _, text, _, _ in TURNS]
FRENCH = [
    "La poêle est-elle sur le feu ?",
    "Il est écrit chaud sur le cadran du café.",
    "Alors verse un peu d'huile dedans, s'il te plaît.",
]


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        found = read_transcript(tmp_path / name, **options)
        return [(each.speaker, each.text, each.start, each.end) for each in found]

    return read


def spans(speaker=None):
    return [(start, end, text) for name, text, start, end in TURNS if speaker in (None, name)]


def divided(intervals, split=str.split):
    """Each interval's parts, which share its time evenly."""
    return [
        (
            round(start + (end - start) * at / len(parts), 3),
            round(start + (end - start) * (at + 1) / len(parts), 3),
            part,
        )
        for start, end, text in intervals
        for parts in [split(text)]
        for at, part in enumerate(parts)
    ]


def phones(intervals):
    return divided(divided(intervals), lambda word: ["AH0", "T", "IY1", "S"])


def save_grid(path, tiers, form="long_textgrid"):
    grid = textgrid.Textgrid()
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, 10))
    grid.addTier(textgrid.PointTier("bell", [(0.5, "ding")], 0, 10))
    grid.save(str(path), form, includeBlankSpaces=True)


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "cp1252"])
def test_a_textgrid_has_a_tier_for_each_speaker(read, tmp_path, form, encoding):
    save_grid(tmp_path / "a.TextGrid", {"Ana": spans("Ana"), "Bo": spans("Bo")}, form)
    text = (tmp_path / "a.TextGrid").read_text("utf-8").replace("\n", "\r\n").rstrip()
    assert read("a.TextGrid", ("\ufeff" * (encoding != "cp1252") + text).encode(encoding)) == TURNS


@pytest.mark.parametrize(
    "tiers",
    [
        {"words": divided(spans()), "phones": phones(spans())},
        {"MAU": phones(spans()), "ORT-MAU": [(0, 1, "<p:>"), *divided(spans())]},
        {"word gloss": divided(spans(), lambda text: text.upper().split()), "text": spans()},
        {"words": divided(spans()), "notes": [(0, 10, "Recorded in a noisy room.")], "sentence": spans()},
        {"words": divided(spans()), "doubtful": [(1, 3, "low_score; unheard: the pan")]},
        {"ids": [(*span[:2], f"a_{at}") for at, span in enumerate(spans())], "sentences": spans()},
        {
            "sentences-fr": [(*span[:2], text) for span, text in zip(spans(), FRENCH, strict=True)],
            "sentences": spans(),
        },
    ],
)
def test_only_one_tier_of_a_speaker_is_read(read, tmp_path, tiers):
    save_grid(tmp_path / "a.TextGrid", tiers)
    assert [found[:3] for found in read("a.TextGrid")] == [(None, text, start) for _, text, start, _ in TURNS]


def test_mfas_word_tiers_keep_their_speakers_where_they_overlap(read, tmp_path):
    ana, bo = [(1, 3, "is the pan on the stove")], [(2, 3.5, "yes it is")]
    tiers = {"Ana - words": divided(ana), "Ana - phones": phones(ana), "Bo - words": divided(bo)}
    save_grid(tmp_path / "a.TextGrid", tiers | {"Bo - phones": phones(bo)})
    assert [found[:3] for found in read("a.TextGrid")] == [("Ana", ana[0][2], 1), ("Bo", "yes it is", 2)]


def test_mfas_speakers_may_have_any_name_and_praats_times_an_exponent(read, tmp_path):
    save_grid(tmp_path / "a.TextGrid", {"1 - words": [(5e-05, 1, "go")], "jo - words": [(4, 5, "no")]})
    assert "5e-05" in (tmp_path / "a.TextGrid").read_text("utf-8")
    assert [found[:2] for found in read("a.TextGrid")] == [("1", "go"), ("jo", "no")]


def test_a_sentence_runs_on_into_the_next_interval_unless_a_pause_and_a_capital_end_it(read, tmp_path):
    save_grid(tmp_path / "a.TextGrid", {"Ana": [(0, 1, "Mhm"), (2, 3, "Wait for"), (4, 5, "the oil.")]})
    assert [text for _, text, _, _ in read("a.TextGrid")] == ["Mhm", "Wait for the oil."]


def test_a_tier_of_speakers_names_them(read, tmp_path):
    names = [(start, end, name) for name, _, start, end in TURNS]
    save_grid(tmp_path / "a.TextGrid", {"speakers": names, "sentences": spans()})
    assert read("a.TextGrid") == TURNS


def test_a_textgrid_of_phones_is_refused(read, tmp_path):
    save_grid(tmp_path / "a.TextGrid", {"segments": phones(spans())})
    with pytest.raises(Unusable, match=r"none of its tiers holds words \(segments\)"):
        read("a.TextGrid")


def eaf(top, *dependents):
    """A hierarchy of tiers for each speaker. Each tier is a name and the turns' labels."""
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{time:.0f}" TIME_VALUE="{1000 * time:.0f}"/>'
        for turn in TURNS
        for time in turn[2:]
    )
    tiers = ""
    for speaker in "Ana", "Bo":
        for name, labels in top, *dependents:
            parent = "" if name == top[0] else f'PARENT_REF="{top[0]}@{speaker}"'
            tiers += f'<TIER TIER_ID="{name}@{speaker}" LINGUISTIC_TYPE_REF="x" {parent}>'
            for at, (who, _, start, end) in enumerate(TURNS):
                tag, place = "ALIGNABLE", f'TIME_SLOT_REF1="t{start:.0f}" TIME_SLOT_REF2="t{end:.0f}"'
                tag, place = ("REF", f'ANNOTATION_REF="{top[0]}{at}"') if parent else (tag, place)
                for part, label in enumerate(labels[at].split() if name == "words" else [labels[at]]):
                    tiers += (
                        f'<ANNOTATION><{tag}_ANNOTATION ANNOTATION_ID="{name}{at}{"x" * part}" {place}>'
                        f"<ANNOTATION_VALUE>{escape(label)}</ANNOTATION_VALUE></{tag}_ANNOTATION></ANNOTATION>"
                    ) * (who == speaker)
            tiers += "</TIER>"
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0">'
        f'<HEADER TIME_UNITS="milliseconds"/><TIME_ORDER>{slots}</TIME_ORDER>{tiers}</ANNOTATION_DOCUMENT>'
    )


@pytest.mark.parametrize(
    "tiers",
    [
        [("tx", TEXTS)],
        [("utterance", TEXTS), ("words", TEXTS), ("translation", FRENCH)],
        [("ref", ["a.001", "a.002", "a.003"]), ("ft", FRENCH), ("tx", TEXTS)],
        [("tx", TEXTS), ("paraphrase", ["They talk about it."] * 3)],
    ],
)
def test_elans_dependent_tiers_add_no_speech(read, tiers):
    assert read("a.eaf", eaf(*tiers)) == TURNS


def chat(*lines):
    return "\n".join(["@UTF8", "@Begin", "@Participants:\tCHI Target_Child, MOT Mother", *lines, "@End"])


@pytest.mark.parametrize(
    ("coded", "spoken"),
    [
        ("&-uh <I want> [/] I want the [//] a cookie .", "uh I want I want the a cookie."),
        ("(be)cause (.) it's gonna [: going to] fall [!] &=laughs ! [+ exc]", "cause it's gonna fall!"),
        (
            "+< ice+cream for Mickey_Mouse 0is bana:na@c [= a toy] +...",
            "ice-cream for Mickey Mouse banana...",
        ),
        ("no ‡ &*MOT:mhm ⌈ over ⌉\n\t↑there +/.", "no, over there."),
    ],
)
def test_chats_codes_become_what_is_heard(read, coded, spoken):
    text = chat(f"*CHI:\t{coded} \x151000_3000\x15", "%mor:\tn|x .", "@Comment:\tshe leaves", "*MOT:\t0 .")
    assert [found[:2] for found in read("a.cha", text)] == [("CHI", spoken)]


def test_chats_bullets_give_times_where_there_are_any(read, tmp_path):
    lines = (
        "*CHI:\tone \x151000_1500\x15 two . \x151500_2000\x15",
        "*MOT: xxx three .",
        "*CHI:\tfour . •4000_5000•",
    )
    assert [found[2:] for found in read("a.cha", chat(*lines))[::2]] == [(1, 2), (4, 5)]
    assert [each.incomplete for each in read_transcript(tmp_path / "a.cha")] == [False, True, False]
    assert read("a.cha", chat(lines[1])) == [("MOT", "three.", None, None)]


def test_a_word_file_is_read_as_it_shows(read, tmp_path):
    document = docx.Document()
    document.add_heading("Frying onions. A talk.", 0)
    for name, text, _, _ in TURNS:
        document.add_heading(f"Before {text}", 2)
        paragraph = document.add_paragraph()
        paragraph.add_run(f"{name}: ").bold = True
        paragraph.add_run("Struck out. ").font.strike = True
        first, rest = text.split(" ", 1)
        change = f'{nsdecls("w")} w:id="1" w:author="x"'
        for xml in (
            f"<w:del {change}><w:r><w:delText>Gone</w:delText></w:r></w:del>",
            f"<w:ins {change}><w:r><w:t>{first}</w:t></w:r></w:ins>",
        ):
            paragraph._p.append(parse_xml(xml))
        document.add_comment(paragraph.add_run(f" {rest}"), "Check this.")
        paragraph.add_run("7").font.superscript = True
    document.save(tmp_path / "a.docx")
    assert read("a.docx") == UNTIMED


@pytest.mark.parametrize("header", [[], [("Time", "Speaker", "Transcript")]])
def test_a_table_in_word(read, tmp_path, header):
    document = docx.Document()
    document.add_paragraph("Interview 4")
    table = document.add_table(0, 3)
    for row in header + [(f"0:0{start:.0f}", name, text) for name, text, start, _ in TURNS]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text.replace(" the ", "\nthe ")
    document.save(tmp_path / "a.docx")
    assert [found[:3] for found in read("a.docx")] == [turn[:3] for turn in TURNS]


def test_a_word_file_that_unpacks_too_far_is_refused(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * 21_000_000)
    with pytest.raises(Unusable, match="over the limit"):
        read("a.docx")


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("---\ntitle: Onions\ntags: [a]\n---\n# Onions\n\n<!-- draft -->\n", "**{}:** {}\n"),
        ("Onions\n======\n\n![a pan](pan.png)\n", "- _{}_: {}"),
        ("", "> **{}**: *laughs* {}[^1]\n\n[^1]: A footnote.\n"),
        ("| Speaker | Text |\n| --- | --- |", "| {} | {} |"),
        ("# Onions\n", "### {}\n\n{}\n"),
    ],
)
def test_markdown(read, top, line):
    lines = [line.format(name, text.replace("pan", "[*pan*](http://a.test)")) for name, text, _, _ in TURNS]
    assert read("a.md", "\n".join([top, *lines]).lstrip()) == UNTIMED


def segments(shape):
    return [shape(name, f" {text}", start, end) for name, text, start, end in TURNS]


def whisperx(name, text, start, end):
    words = [{"word": word, "start": first} for first, _, word in divided([(start, end, text)])]
    del words[1]["start"]
    return {"start": start, "end": end, "text": text, "speaker": name, "words": words, "x": float("nan")}


@pytest.mark.parametrize(
    "content",
    [
        {"text": "", "segments": segments(lambda _, text, *t: {"start": t[0], "end": t[1], "text": text})},
        {"segments": segments(whisperx), "word_segments": []},
        {
            "transcription": segments(
                lambda _, x, *t: {"offsets": {"from": t[0] * 1e3, "to": t[1] * 1e3}, "text": x}
            )
        },
        {
            "text": "",
            "chunks": segments(lambda _, text, start, end: {"timestamp": [start, None], "text": text}),
        },
        {"utterances": segments(lambda _, text, *t: {"start": t[0] * 1e3, "end": t[1] * 1e3, "text": text})},
        {"words": [{"word": word, "start": start, "end": end} for start, end, word in divided(spans())]},
        segments(lambda _, text, start, end: {"text": text, "start": start, "duration": end - start}),
    ],
)
def test_recognisers_json(read, tmp_path, content):
    assert [found[1:3] for found in read("a.json", json.dumps(content))] == [turn[1:3] for turn in TURNS]
    assert check_transcript(tmp_path / "a.json", "en", 10).automatic == isinstance(content, dict)


def test_whisper_cpps_tokens_are_joined_into_words(read):
    tokens = enumerate([" Warm", " the", " sauce", "pan", " now", "."])
    pieces = [{"offsets": {"from": 200 * at, "to": 200 * at + 200}, "text": text} for at, text in tokens]
    assert read("a.json", json.dumps({"transcription": pieces}))[0][1:3] == ("Warm the saucepan now.", 0)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("start\tend\tspeaker\ttext", "{start}000\t{end}000\t{name}\t{text}"),
        ("Speaker Name,Start Time,End Time,Text", '"{name}",00:00:0{start}:00,00:00:0{end}:00,{quoted}'),
        ("sep=;\nMy talk;;\nText;Onset (s);Duration;Who", "{quoted};{start},0;2,0;{name}"),
        ("speaker, start, text, end", "{name}, {start}, {quoted}, {end}"),
        ("start,end,text,speaker", "{start},{end},{quoted}, {name} "),
        ("id,speaker,start,end,text", "x{start},{name},{start},{end},{text}"),
        ("", "{name},{start}.0,{end}.0,{quoted}"),
        (
            "Begin,End,Label,Type,Speaker",
            "{start},{end},{quoted},utterances,{name}\n{start},{end},AH0,phones,{name}",
        ),
        ("", "{name}\t\t0:0{start}\t0:0{end}\t0:02\t{text}\n{name}-gloss\t\t0:0{start}\t0:0{end}\t0:02\tA B"),
        ("", "{name},,00:00:0{start}.000,{start}.0,00:00:0{end}.000,{end}.0,{quoted}"),
        ("", "{name};;00:00:0{start}.000;00:00:0{end}.000;{text}"),
        ("Speaker Name,Start Time,End Time,Text", '"{name}","00;00;0{start};00","00;00;0{end};00",{quoted}'),
        ("Name,Start,End,Type,Text", "{name},{start},{end},type {start},{quoted}"),
        ("Beginn;Ende;Sprecher;Text", "{start};{end};{name};{text}"),
        ("inicio,fin,hablante,texto", "{start},{end},{name},{quoted}"),
        ("Begin Time - ss.msec\tEnd Time - ss.msec\tAna\tBo", "{start}\t{end}\t{gap}{text}"),
    ],
)
@pytest.mark.parametrize("file", ["a.csv", "a.txt"])
def test_timed_tables(read, file, header, row):
    rows = [
        row.format(
            name=name,
            text=text,
            quoted='"' + text.replace('"', '""') + '"',
            start=int(start),
            end=int(end),
            gap="\t" * (name == "Bo"),
        )
        for name, text, start, end in TURNS
    ]
    assert read(file, "\n".join([header, *rows])) == TURNS


def test_a_semicolon_in_a_sentence_does_not_divide_a_table(read):
    assert read("a.csv", "start,end,text\n1,3,Warm the pan; it is cold.") == [
        (None, "Warm the pan; it is cold.", 1, 3)
    ]


def test_a_kind_of_utterance_is_no_speaker(read):
    assert read("a.csv", "start,end,type,text\n1,3,question,Is it on?") == [(None, "Is it on?", 1, 3)]


def test_a_label_file_has_no_title(read):
    text = "The North Wind and the Sun\n\nThey were disputing."
    assert [found[1] for found in read("a.lab", text)] == text.split("\n\n")
    assert [found[1] for found in read("a.txt", text)] == ["They were disputing."]


@pytest.mark.parametrize(
    ("top", "frame_rate", "times"),
    [("{1}{1}50\n", 25, (1, 2)), ("", 25, (2, 4)), ("", None, (None, None))],
)
def test_microdvd_needs_a_frame_rate_for_its_times(read, top, frame_rate, times):
    text = top + "{50}{100}{y:i}{c:$0000ff}Warm the|/pan."
    assert read("a.sub", text, frame_rate=frame_rate) == [(None, "Warm the pan.", *times)]


def test_lrc(read):
    text = "[ti:Onions]\n[offset:+500]\n[00:01.50][00:07.50]Stir it.\n"
    text += "[00:03.50]<00:03.50>Now <00:04.00>wait.\n[00:05:00]"
    assert [found[1:3] for found in read("a.lrc", text)] == [
        ("Stir it.", 1),
        ("Now wait.", 3),
        ("Stir it.", 7),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.md", "# Lesson 1\n\n## Usage\n\nWatch it twice.\n\n```\nplay a.mp4\n```", "README"),
        ("a.md", "# Lesson 1\n\n- Onions\n- [Slides](a.pdf)\n- [ ] Redo the intro", "outline"),
        ("a.json", '{"id": 1, "title": "Onions", "text": "A lesson about onions."}', "no segments"),
        ("a.json", '{"segments": [{"text": "Hi", "start": "soon"}]}', "start"),
        ("a.json", '{"segments": [', "JSON"),
        ("a.csv", "frame,x,y\n1,0.5,0.25\n2,0.5,0.5", "column called text"),
        ("a.csv", "start,end,label\n0.5,1.5,a dog barks at the door", "column called text"),
        ("a.csv", "time,title\n0:00,How to cut up an onion\n1:00,Frying", "column called text"),
        ("a.TextGrid", 'File type = "ooTextFile"\nObject class = "Pitch 1"\n', "damaged"),
        ("a.eaf", "<ANNOTATION_DOCUMENT><TIER", "ELAN"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "old format"),
        ("a.sub", b"\0\0\x01\xba\x44\0\x04\0" * 20, "none of the formats"),
        ("a.lrc", "[ti:Onions]", "no line starts with a time"),
    ],
)
def test_other_files_are_refused_by_name_and_with_the_cause(read, name, content, cause):
    with pytest.raises(Unusable, match=rf"{name} .*{cause}"):
        read(name, content)


@pytest.mark.parametrize(
    "case",
    [
        *(
            f"unread-{form}"
            for form in [
                "chat",
                "docx",
                "eaf",
                "markdown",
                "microdvd-lrc",
                "textgrid",
                "timed-table",
                "whisper-json",
            ]
        ),
        "unread-microdvd-lrc",
        *("round-speaker-tags", "inline-markup", "f4-stamps", "arrow-stamps", "footnote-marks"),
        *("elan-tab-export", "teams-copied-text", "speaker-lost-bold", "speaker-lost-columns"),
    ],
)
def test_the_reported_transcripts(shared, case):
    folder = shared / "data/reported"
    expected = json.loads((folder / "expected.json").read_bytes())[case]
    [path] = (folder / case).iterdir()
    found = read_transcript(path)
    fold = str.lower if case == "unread-chat" else str
    assert [fold(each.text) for each in found] == [fold(text) for _, _, text in expected["sentences"]]
    if "The speakers are" in expected["right"]:
        first, second = found[0].speaker, found[2].speaker
        assert f"The speakers are {first} and {second}," in expected["right"]
        assert [each.speaker for each in found] == [(first, second)[at // 2 % 2] for at in range(10)]


def test_the_reported_ruby_readings(shared):
    cues = read_subtitles(shared / "data/reported/ruby-readings/talk.ja.vtt", "ja").cues
    assert sentences(cues, language="ja") == ["野菜を細かく切ってください。"]
