"""Subtitle files in every format, written from (text, start, end) with times in hundredths of a second."""

import json
from html import escape


def _clock(hundredths, mark="."):
    minutes, rest = divmod(hundredths, 6000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest // 100:02}{mark}{rest % 100:02}"


def vtt(cues):
    blocks = (f"{_clock(start)}0 --> {_clock(end)}0\n{escape(text)}\n" for text, start, end in cues)
    return "\n".join(["WEBVTT\n", *blocks])


def srt(cues):
    return "\n".join(
        f"{number}\n{_clock(start, ',')}0 --> {_clock(end, ',')}0\n{text}\n"
        for number, (text, start, end) in enumerate(cues, 1)
    )


def ass(cues):
    head = "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
    head += "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
    return head + "".join(
        f"Dialogue: 0,{_clock(start)[1:]},{_clock(end)[1:]},Default,,0,0,0,,"
        + text.replace("\n", r"\N")
        + "\n"
        for text, start, end in cues
    )


def ttml(cues):
    paragraphs = "\n".join(
        f'<p begin="{_clock(start)}" end="{_clock(end)}">' + escape(text).replace("\n", "<br/>") + "</p>"
        for text, start, end in cues
    )
    return f'<?xml version="1.0"?>\n<tt xmlns="http://www.w3.org/ns/ttml"><body><div>{paragraphs}</div></body></tt>'


def json3(cues):
    events = [
        {"tStartMs": 10 * start, "dDurationMs": 10 * (end - start), "segs": [{"utf8": text}]}
        for text, start, end in cues
    ]
    return json.dumps({"wireMagic": "pb3", "events": events}, ensure_ascii=False, indent=1)


def sbv(cues):
    return "\n".join(f"{_clock(start)[1:]}0,{_clock(end)[1:]}0\n{text}\n" for text, start, end in cues)


def srv3(cues):
    body = "".join(
        f'<p t="{10 * start}" d="{10 * (end - start)}">{escape(text)}</p>\n' for text, start, end in cues
    )
    return f'<?xml version="1.0"?>\n<timedtext format="3"><body>{body}</body></timedtext>'


def srv1(cues):
    body = "".join(
        f'<text start="{start / 100}" dur="{(end - start) / 100}">{escape(escape(text))}</text>\n'
        for text, start, end in cues
    )
    return f'<?xml version="1.0"?>\n<transcript>{body}</transcript>'


def sami(cues):
    body = "".join(
        f"<SYNC Start={10 * start}><P Class=ENCC>{escape(text)}\n"
        f"<SYNC Start={10 * end}><P Class=ENCC>&nbsp;\n"
        for text, start, end in sorted(cues, key=lambda cue: cue[1])
    )
    return f"<SAMI>\n<HEAD><TITLE>Lesson</TITLE></HEAD>\n<BODY>\n{body}</BODY>\n</SAMI>"


WRITERS = [vtt, srt, ass, ttml, json3, sbv, srv3, srv1, sami]
