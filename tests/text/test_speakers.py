import pytest

from how2.common.errors import Unusable
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import parse_subtitles, read_subtitles
from tests.text.helpers import cues_of, sentences, timed


def turns(cues, **options):
    return [f"{each.speaker}|{each.text}" for each in split_sentences(cues, **options)]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (
            ["Hi.", "JANE DOE: One.", "Two. BO: Three."],
            ["None|Hi.", "JANE DOE|One.", "JANE DOE|Two.", "BO|Three."],
        ),
        ([">> ANA: One.", ">> Two.", "Three."], ["ANA|One.", "None|Two.", "None|Three."]),
        (["ANA: One.\n- Two."], ["ANA|One.", "None|Two."]),
        (["MAN (off screen): One.", "Speaker 2: Two."], ["MAN|One.", "Speaker 2|Two."]),
        (["JOHN [on the phone]: One."], ["JOHN|One."]),
        (
            ["pat e: One.", "sam k: Two.", "ACME | Jo: Three."],
            ["pat e|One.", "sam k|Two.", "ACME | Jo|Three."],
        ),
        (["- [Ana] One.", "[Music] Two.", "[Bo]: Three."], ["Ana|One.", "Ana|Two.", "Bo|Three."]),
        (["[SPEAKER_00] One.", "- [Sniffles] Two."], ["SPEAKER_00|One.", "None|Two."]),
        (["Ana: So we take", "Ana: the pan.", "Bo: Yes."], ["Ana|So we take the pan.", "Bo|Yes."]),
        (
            ["Mark: I mark it.", "Pat: I pat it.", "Mark: Good."],
            ["Mark|I mark it.", "Pat|I pat it.", "Mark|Good."],
        ),
        (
            ["j.doe@example.org: One.", "Lee's iPad (2): Two.", "j.doe@example.org: Note: three."],
            ["j.doe@example.org|One.", "Lee's iPad|Two.", "j.doe@example.org|Note: three."],
        ),
        (["An Li: One.", "Bo: Two.", "An Li: Three."], ["An Li|One.", "Bo|Two.", "An Li|Three."]),
        (["sam (they/them): One.", "Lab 2 - East: Two."], ["sam|One.", "Lab 2 - East|Two."]),
        (["张伟：你好。", "李娜：好。", "张伟：走吧。"], ["张伟|你好。", "李娜|好。", "张伟|走吧。"]),
    ],
)
def test_a_speaker_holds_until_the_next_label_or_turn_mark(shown, expected):
    assert turns(cues_of(*shown)) == expected


@pytest.mark.parametrize(
    "shown",
    [
        ["Step one: cut it.", "Step two: fold it.", "Step one: again."],
        ["She said: go.", "He said: no.", "She said: please.", "He said: fine."],
        ["For example: a pan.", "For example: a pot."],
        ["Plain flour: two cups.", "Brown sugar: one cup.", "Sea salt: a pinch."],
    ],
)
def test_speech_before_a_colon_names_nobody(shown):
    assert turns(cues_of(*shown)) == [f"None|{text}" for text in shown]


def test_voice_tags_name_speakers_even_within_a_cue():
    text = """WEBVTT

3f2a/12-0
00:00.000 --> 00:02.000
<v Doe, Jane>- Is it on?</v>
<v.loud Bo &amp; Co>It is on.</v>

00:02.000 --> 00:03.000
Good.
"""
    found = split_sentences(parse_subtitles(text).cues)
    assert [each.speaker for each in found] == ["Doe, Jane", "Bo & Co", "Bo & Co"]
    assert found[0].end == found[1].start == pytest.approx(1.1, abs=0.1)


@pytest.mark.parametrize(
    "text",
    [
        '<tt xmlns:m="urn:m"><head><m:agent xml:id="a"><m:name>Ana</m:name></m:agent></head>'
        '<body><p begin="0s" end="1s" m:agent="a">Hi.</p></body></tt>',
        "[Script Info]\nScriptType: v4.00+\n[Events]\n"
        "Dialogue: 0,0:00:00.00,0:00:01.00,Default,Ana,0,0,0,,Hi.",
        "<SAMI><BODY><SYNC Start=0><P Class=ENCC ID=Source>Ana<P Class=ENCC>Hi.</BODY></SAMI>",
    ],
)
def test_other_formats_name_speakers_in_their_own_way(text):
    assert turns(parse_subtitles(text).cues) == ["Ana|Hi."]


def test_stm_segments_keep_their_speakers_and_times_where_they_overlap():
    text = """;; a comment
call A ana 0 4 <o,f0,female> so (uh) we {NOISE} took the(2) <unk> pan <sil>
call B bo 1.5 2 yeah
call A gap 4 5 ignore_time_segment_in_scoring
call B bo 5 6 right
call B bo 6 7 go on
"""
    found = split_sentences(parse_subtitles(text).cues)
    assert timed(found) == [
        ("so uh we took the pan", 0, 4),
        ("yeah", 1.5, 2),
        ("right", 5, 6),
        ("go on", 6, 7),
    ]
    assert [(each.speaker, each.incomplete) for each in found[:2]] == [("ana", True), ("bo", False)]


@pytest.mark.parametrize(("line", "cause"), [("two A bo 1 2 hi", "2 recordings"), ("one A bo hi", "line 2")])
def test_a_faulty_stm_file_is_refused_with_the_cause(line, cause):
    with pytest.raises(Unusable, match=cause):
        parse_subtitles(f"one A ana 0 1 hi\n{line}")


def test_a_real_telephone_call(shared):
    cues = read_subtitles(shared / "data/conversation/phone-call.stm").cues
    assert turns(cues)[:3] == ["Diane|Hello?", "Sheila|Hello?", "Diane|Oh, hello."]
    assert sentences(cues) == [cue.text for cue in cues]
