"""Remove the tags and escapes from a cue's text, and keep whatever only looks like them."""

import html
import re

# The WebVTT standard takes every "<" for a tag, but people write "x < 5", "List<String>" and "a <div>".
_TAG = re.compile(
    r"(?!(?<=\w)<[A-Z]>|<\w+> (?:tag|element)s?\b"
    r"|(?:(?<= a )|(?<= an )|(?<= the ))<\w+>[ .,?](?![^<]*</))(?i:"
    r"< ?/? ?[biu] ?>|</?(?:[bciu]|ruby|rt)(?:\.[^<>]*)?>|</?(?:v|lang)(?:[.\s][^<>]*)?>|</\s?c?>"
    r"|</?(?:s|em|strong|font|span)(?:\s[^<>]*)?>|<(?:[abciup]|div)\s+[\w-]+=[^<>]*>)"
    r"|<\d+:[^<>]*>|\{\\[^{}]*\}|\{/?[biu]\}|\{[yY]:[biu]\}"
)
# Ruby text shows how to read the characters below it. Its closing tag may be left out.
_RUBY_TEXT = re.compile(r"<(r[tp])(?:\.[^<>\s]*)?>[^<>]*(?:</\1>|(?=</ruby>|<r[tpb]>))|</?rb>", re.IGNORECASE)
_WRAPPER = re.compile(r"\A\s*<(p|div|a)\b[^<>]*>(.*)</\1>\s*\Z", re.DOTALL)
_LINE_BREAK = re.compile(r"<br ?/?>(?! (?:tag|element)s?\b)", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]{2,8});")
_ESCAPED_STYLE = re.compile(r"<([biu]|font)(?: [^<>]*)?>([^<>]+)</\1>")
# A Windows path or a TeX command has backslashes of its own.
_ASS_ESCAPE = re.compile(r"(\b[A-Za-z]:\\\S*|(?<= )\\[hn][a-z]+)|\\([hnN])")


def plain_text(marked_up: str) -> str:
    """Return WebVTT or SubRip text without its tags, and with its entities and escapes decoded."""
    text = _TAG.sub("", _LINE_BREAK.sub("\n", _WRAPPER.sub(r"\2", _RUBY_TEXT.sub("", marked_up))))
    text = _ASS_ESCAPE.sub(lambda match: match[1] or (" " if match[2] == "h" else "\n"), text)
    return unescape_again(html.unescape(text)).replace("\0", "\ufffd")


def unescape_again(text: str) -> str:
    """Return decoded text without the entities and tags left by a program that escaped it once too often."""
    return _ESCAPED_STYLE.sub(r"\2", _ENTITY.sub(lambda match: html.unescape(f"&{match[1]};"), text))
