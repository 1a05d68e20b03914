import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.common.errors import Unusable
from how2.processing.text.formats import MAX_BYTES
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import parse_subtitles, read_subtitles
from tests.text.writers import WRITERS, ass, srt, vtt

CUES = [("Sauté the jalapeño —\nit’s “hot”.", 100, 250), ("Salt & pepper, 2 < 3.", 300, 360_000)]
READ = [("Sauté the jalapeño —\nit’s “hot”.", 1.0, 2.5), ("Salt & pepper, 2 < 3.", 3.0, 3600.0)]

every_format = pytest.mark.parametrize("write", WRITERS)

words = st.text("abcXYZéñ水1.,?'\"", min_size=1, max_size=8)
lines = st.lists(words, min_size=1, max_size=5).map(" ".join)


@st.composite
def cue_lists(draw):
    cues, end = [], 0
    for text in draw(
        st.lists(st.lists(lines, min_size=1, max_size=3).map("\n".join), min_size=1, max_size=8)
    ):
        start = end + draw(st.integers(30, 100_000))
        end = start + draw(st.integers(10, 1000))
        cues.append((text, start, end))
    return cues


def plain(subtitles):
    return [(cue.text, round(cue.start, 3), round(cue.end, 3)) for cue in subtitles.cues]


def texts(text):
    return [cue.text for cue in parse_subtitles(text).cues]


def reason(path):
    with pytest.raises(Unusable) as caught:
        read_subtitles(path)
    assert path.name in caught.value.detail
    return caught.value.reason


@pytest.mark.slow
@every_format
@given(cues=cue_lists(), chance=st.randoms())
def test_cues_in_any_order_are_read_back_in_order_of_time(write, cues, chance):
    expected = [(text, start / 100, end / 100) for text, start, end in cues]
    assert plain(parse_subtitles(write(chance.sample(cues, len(cues))))) == expected


@every_format
@given(st.data())
def test_a_damaged_file_gives_sound_sentences_or_a_reason(write, data):
    text = write(CUES)
    splinters = st.sampled_from(
        ["", "\n", "\n\n", "-", "9" * 30, ",", "<", ">", "{\\p1}", '"', "\0", "[", "e9"]
    )
    for _ in range(data.draw(st.integers(1, 4))):
        first = data.draw(st.integers(0, len(text)))
        last = first + data.draw(st.sampled_from([0, 1, 5, 1000]))
        text = text[:first] + data.draw(splinters | st.text(max_size=3)) + text[last:]
    with suppress(Unusable):
        for sentence in split_sentences(parse_subtitles(text).cues):
            assert sentence.text.strip()
            assert 0 <= sentence.start <= sentence.end < math.inf


@every_format
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_encoding_line_ending_and_file_name_will_do(tmp_path, write, encoding, newline):
    path = tmp_path / "talk.EN.SRT"
    path.write_bytes(write(CUES).replace("\n", newline).encode(encoding))
    assert plain(read_subtitles(path)) == READ


@pytest.mark.parametrize(
    "text",
    [
        srt(CUES).replace(",0", ".0").replace(",5", ".5"),
        srt(CUES).replace(" --> ", "-->"),
        srt(CUES).replace("\n\n", "\n"),
        srt(CUES).replace("00:00:0", "0:0:"),
        srt(CUES) + "\n3\n01:00:01,000 --> 01:0",
        srt([CUES[0], ("", 260, 280), CUES[1]]),
        srt(CUES + CUES),
        vtt(CUES).replace(".0", ",0").replace(".5", ",5"),
        vtt(CUES).replace("00:00:0", "00:0"),
        vtt(CUES).removeprefix("WEBVTT"),
        ass(CUES).replace(".00,", ",00,").replace(".50,", ",50,"),
    ],
)
def test_sloppy_files_read_like_clean_ones(text):
    assert plain(parse_subtitles(text)) == READ


def test_webvtt_names_comments_styles_and_tags_are_not_text():
    text = """WEBVTT - title
Kind: captions

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.000 line:5% align:start
<v.loud Ana><i>Hello</i> <c.red>there</c>&nbsp;&lt;b&gt;

NOTE check this
against the tape

12
00:03.000 --> 00:04.000
I <3 it<00:03.500> when x < 5
"""
    first, second = parse_subtitles(text).cues
    assert (first.text, first.speaker) == ("Hello there <b>", "Ana")
    assert (second.text, second.word_times) == ("I <3 it when x < 5", ((5, 3.5),))


def test_subrip_markup_goes_and_a_spoken_number_stays():
    cues = [('{\\an8}<font color="red">Count</font> to', 0, 100), ("3", 200, 300), ("Go<br>now", 400, 500)]
    assert texts(srt(cues)) == ["Count to", "3", "Go\nnow"]


def test_substation_comments_drawings_and_overrides_are_not_text():
    text = ass([(r"{\i1}Well{\i0},\hyes", 0, 100), (r"{\p1}m 0 0 l 9 9{\p0}", 200, 300)])
    assert texts(text + "Comment: 0,0:00:04.00,0:00:05.00,Default,,0,0,0,,To do\n") == ["Well, yes"]


@pytest.mark.parametrize(
    ("root", "body"),
    [
        ("", '<p begin="1.5s" dur="1000ms">Hi <span>there</span></p>'),
        ('p:frameRate="24"', '<p begin="00:00:01:12" end="60f">Hi there</p>'),
        ('p:tickRate="10000000"', '<p begin="15000000t" end="25000000t">Hi there</p>'),
        ("", '<div begin="1s"><p begin="0.5s" end="1.5s">Hi\n   there<metadata>no</metadata></p></div>'),
        ("", '<div timeContainer="seq"><p dur="1.5s"/><p dur="1s">Hi there</p></div>'),
    ],
)
def test_ttml_times_in_every_notation(root, body):
    text = f'<tt xmlns:p="http://www.w3.org/ns/ttml#parameter" {root}><body>{body}</body></tt>'
    assert plain(parse_subtitles(text)) == [("Hi there", 1.5, 2.5)]


def test_json3_from_speech_recognition_is_marked_and_keeps_its_word_times():
    segments = '[{"utf8": "hi", "acAsrConf": 0}, {"utf8": " there", "tOffsetMs": 400}]'
    subtitles = parse_subtitles(
        f'{{"events": [{{"tStartMs": 1000, "dDurationMs": 900, "segs": {segments}}}]}}'
    )
    assert subtitles.automatic
    assert subtitles.cues[0].word_times == ((2, 1.4),)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "empty_subtitles"),
        (b"WEBVTT\n\n00:01.000 --> 00:02.000\n<i> </i>\n", "empty_subtitles"),
        (b"<!DOCTYPE html><html><title>429</title><tt>Too many requests</tt></html>", "html_subtitles"),
        (b"\n<html><body>Not found</body></html>", "html_subtitles"),
        (b"A transcript without times.", "unreadable_subtitles"),
        (b'{"error": 404}', "unreadable_subtitles"),
        (b"<tt><body><p>cut off", "unreadable_subtitles"),
        (b'<!DOCTYPE tt [<!ENTITY a "b">]><tt><body><p>&a;</p></body></tt>', "unreadable_subtitles"),
        (b"WEBVTT\n\n00:01.000 --> soon\nHi\n", "unreadable_subtitles"),
        (bytes(range(256)) * 4, "unreadable_subtitles"),
    ],
)
def test_a_file_without_cues_is_refused_by_name_and_reason(tmp_path, content, expected):
    (tmp_path / "talk.vtt").write_bytes(content)
    assert reason(tmp_path / "talk.vtt") == expected


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    path = tmp_path / "talk.vtt"
    assert reason(path) == "unreadable_subtitles"
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert reason(path) == "subtitles_too_large"
