"""Turn Word and Markdown documents into plain text, by way of HTML.

A heading becomes a line that starts with `#`, and a table's row a line with tabs between its cells.
"""

import io
import re
import zipfile
import zlib
from html.parser import HTMLParser
from xml.parsers.expat import ExpatError

from how2.processing.text.formats import MAX_BYTES
from how2.processing.text.unspoken import SOUND

_WORD_STYLES = "p.Title => h1:fresh\np.Subtitle => h2:fresh"
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n(?:---|\.\.\.)\n", re.DOTALL)
_FOOTNOTE_TEXT = re.compile(r"^\[\^[^\]\s]+\]:.*", re.MULTILINE)
_BLOCKS = {"p", "li", "div", "pre", "table", "hr"}
_HEADINGS = {f"h{level}" for level in range(1, 7)}
_UNSPOKEN = {"s", "del", "rt", "rp", "pre", "script", "style"}


def word_markup(data: bytes) -> str:
    """Return the XML of a Word file's body, unconverted. Raises ValueError for another kind of file."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = [each for each in archive.infolist() if each.filename.endswith((".xml", ".rels"))]
            if sum(each.file_size for each in parts) > MAX_BYTES:
                raise ValueError(f"its text is over the limit of {MAX_BYTES // 10**6} MB")
            # Word for the web calls it document2.xml.
            bodies = [each for each in parts if re.fullmatch(r"word/document\d*\.xml", each.filename)]
            return archive.read(bodies[0]).decode()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, IndexError) as error:
        raise ValueError("it is damaged, has a password, or is in Word's old format") from error


def word_text(data: bytes) -> str:
    """Return a Word file's text with its tracked changes accepted, and without comments and footnotes."""
    import mammoth  # slow to load

    no_pictures = mammoth.images.img_element(lambda _: {})
    try:
        result = mammoth.convert_to_html(io.BytesIO(data), style_map=_WORD_STYLES, convert_image=no_pictures)
    except (ExpatError, OSError, LookupError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError("it is damaged") from error
    return _PlainText().of(result.value)


def markdown_text(text: str) -> str:
    """Return a Markdown file's text without its markup, front matter, code blocks and footnotes."""
    from markdown_it import MarkdownIt  # slow to load

    # In a transcript, an indented line is no code, `[0:05]: Yes` defines no link, and `>>` marks a turn.
    parser = MarkdownIt().enable(["table", "strikethrough"]).disable(["code", "reference"])
    text = re.sub(r"(?m)^>>", r"\\>>", _FOOTNOTE_TEXT.sub("", _FRONT_MATTER.sub("", text)))
    return _PlainText().of(parser.render(text))


class _PlainText(HTMLParser):
    """This collects the text of an HTML fragment."""

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        # The open elements that matter: each one's tag, attributes, and the number of pieces before it.
        self._open: list[tuple[str, dict[str, str | None], int]] = []

    def of(self, html: str) -> str:
        self.feed(html)
        self.close()
        return re.sub(r"\n\s*\n(?:[^\S\t]*\n)*", "\n\n", "".join(self._pieces)).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "br":
            self._pieces.append("\n")
        elif tag in _BLOCKS and tag != "li":
            self._pieces.append("\n\n")
        self._open.append((tag, dict(attrs), len(self._pieces)))

    def handle_data(self, data: str) -> None:
        innermost = self._open[-1][0] if self._open else ""
        if innermost not in ("table", "thead", "tbody", "tr"):
            is_after_break = self._pieces[-1:] == ["\n"]
            self._pieces.append(data.lstrip("\n") if is_after_break else data)

    def handle_endtag(self, tag: str) -> None:
        depth = next((at for at in reversed(range(len(self._open))) if self._open[at][0] == tag), None)
        if depth is not None:
            (_, attributes, first), self._open[depth:] = self._open[depth], []
            self._pieces[first:] = filter(None, [_laid_out(tag, attributes, "".join(self._pieces[first:]))])


def _laid_out(tag: str, attributes: dict[str, str | None], text: str) -> str:
    """Return what stands for an element in plain text, given the text of its content."""
    is_footnote = re.match("(?:foot|end)note-", attributes.get("id") or "") and tag == "li"
    # A raised "rd" or "2" may be spoken, as in "3rd" and "m2", but a raised number in brackets is not.
    if tag in _UNSPOKEN or is_footnote or (tag == "sup" and re.fullmatch(r"\[\d+\]", text)):
        return ""
    if tag == "sup":
        return text.translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    if tag in _HEADINGS:
        return f"\n\n{'#' * int(tag[1])} {' '.join(text.split())}\n\n"
    if tag in ("td", "th"):
        return " ".join(text.split()) + "\t"
    if tag == "tr":
        return text.removesuffix("\t") + "\n"
    if tag == "em" and SOUND.match(text) and len(text.split()) <= 2:
        return f"*{text}*"
    return f"{text}\n\n" if tag in _BLOCKS else text
