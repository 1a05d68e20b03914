"""Read a transcript that is a table: CSV, TSV, ELAN's tab-delimited export, or a table in a document.

A header says what each column holds. Without one, the cells show it.
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, zip_longest

from how2.common.tables import QUOTED_CELL, without_quotes
from how2.processing.text.cues import Cue, TranscriptCues, clock_seconds, fill_times, units_per_second
from how2.processing.text.readers.tiers import AnnotationTier, as_utterances, spoken_cues
from how2.processing.text.speakers import is_name
from how2.processing.text.vocabulary import Vocabulary
from how2.processing.text.writing import is_unspaced, share

Row = list[str]
Column = Sequence[str]

MAX_ROWS_ABOVE_HEADER = 20
# A separator divides lines that hold this share of a table's characters.
_MIN_DIVIDED_SHARE = 0.6
_SAMPLED_LINES = 200
# A time code's frames are taken as those of a video at this rate, which is near enough for a rough time.
_FRAMES_PER_SECOND = 30
# A first time beyond this many seconds is a time of day.
_HOUR = 3600

_UNIT = r"(?:time(?:stamp|code)?)?(?:in)?(?:m?s|m?secs?|(?:milli)?seconds|hhmmss(?:ms|ff)?|ssmsec)?"
# What headers call each kind of column, in lower case and without spaces or punctuation.
_HEADERS = {
    "start": rf"(?:start|begin|onset|from|in|[xt]min|time(?:stamp|code)?){_UNIT}",
    "end": rf"(?:end|stop|offset|to|out|[xt]max){_UNIT}",
    "duration": rf"dur(?:ation)?{_UNIT}",
    "text": r"(?:normali[sz]ed|raw|original)?(?:text|sentence|transcript(?:ion)?)|utterance|speech"
    r"|dialog(?:ue)?|words?|wrd|content|annotation|subtitle",
    "speaker": r"(?:speaker|spk|participant|client|reader)(?:id|name|label)?|who",
    "tier": r"tier(?:id|name)?",
}
# In a transcript these head the speakers too, though in a table of clips a name is the file's.
_CAST_HEADERS = ("name", "character", "role", "actor", "person")
_TIME = r"\d{1,12}(?:[:;]\d\d){0,3}(?:[.,]\d+)?"
_TIME_CELL = re.compile(rf"[\[(]?({_TIME})s?(?: ?(?:-+>|[-–—]) ?{_TIME}s?)?[\])]?")
_DROP_FRAME_CODE = re.compile(r"\b\d\d(?:;\d\d){3}\b")


def split_rows(text: str, separators: str = "\t|;,") -> Iterator[Row]:
    """Yield the rows that are not empty, if one of the separators divides most of the text.

    With tabs or bars a line is a row, since LJSpeech and Common Voice have quotes that never close.
    """
    if (separator := _separator(text, separators)) is None:
        return
    rows = (line.split(separator) for line in text.split("\n"))
    for row in _csv_rows(text, separator) if separator in ";," else rows:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield [without_quotes(cell) if cell[:1] == '"' and separator in "\t|" else cell for cell in cells]


def named_columns(header: Row) -> dict[str, int]:
    """Return the index of each kind of column that a header names: start, end, text, speaker and so on."""
    keys = [re.sub(r"[\W_]", "", cell).casefold() for cell in header]
    # A normalised text spells out what is said, so it goes before the others.
    order = sorted(range(len(keys)), key=lambda index: not keys[index].startswith("normali"))
    found = {
        kind: next((index for index in order if re.fullmatch(names, keys[index])), None)
        for kind, names in _HEADERS.items()
    }
    return {kind: index for kind, index in found.items() if index is not None}


def count_words(text: str) -> int:
    """Return the number of words in a text, with two characters for a word where no spaces divide them."""
    return len(text) // 2 if is_unspaced(text) else len(text.split())


def read_table(
    text: str, vocabulary: Vocabulary, separators: str = "\t|;,", needs_spans: bool = False
) -> TranscriptCues | None:
    """Return the speech in a table, or None if the text is no table with speech beside times or speakers.

    With `needs_spans`, it must have a header over its start times, or else both starts and ends.
    """
    rows = list(split_rows(text, separators))
    if not rows:
        return None
    top = (at for at, row in enumerate(rows[:MAX_ROWS_ABOVE_HEADER]) if _is_header(row))
    if (header_index := next(top, None)) is None:
        header, body = [], _body_without_known_header(rows)
        width = len(body[0])
        columns = zip(*(row for row in body if len(row) == width), strict=True)
        kinds = _inferred_columns(list(columns), vocabulary)
    else:
        header, body = rows[header_index], rows[header_index + 1 :]
        width, kinds = len(header), _transcript_columns(header)
    if needs_spans and not ("start" in kinds and (header or "end" in kinds)):
        return None
    if "text" in kinds:
        return _transcript(_whole_rows(body, width, kinds["text"]), kinds, vocabulary.language)
    if any(cell.startswith("Begin Time") for cell in header):
        return _tier_columns(header, _whole_rows(body, width, width - 1), kinds, vocabulary.language)
    return None


def _separator(text: str, separators: str) -> str | None:
    """Return the first of the separators that divides most of the text, or None."""
    sample = list(islice(io.StringIO(_DROP_FRAME_CODE.sub("", text[:100_000])), _SAMPLED_LINES))
    least = max(1.0, _MIN_DIVIDED_SHARE * sum(map(len, sample)))
    dividing = [each for each in separators if sum(len(line) for line in sample if each in line) >= least]
    if dividing == [";", ","]:
        # Sentences have both, but only the separator is in every row, and outside the quotes.
        unquoted = [QUOTED_CELL.sub("", line) for line in sample]
        return max(dividing, key=lambda each: sum(each in line for line in unquoted))
    return next(iter(dividing), None)


def _csv_rows(text: str, separator: str) -> Iterator[Row]:
    """Yield a CSV file's rows. In one typed without quotes, a comma and a space stay in the sentence."""
    first = next(line for line in io.StringIO(text[:100_000]) if separator in line)
    is_padded = first.partition(separator)[2].startswith(" ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=is_padded)
    width = 0
    try:
        for row in reader:
            cells: Row = []
            for cell in row:
                if len(row) > width and len(cells) > 1 and cell.startswith(" "):
                    cells[-1] += separator + cell
                else:
                    cells.append(cell)
            width = max(width, len(cells))
            yield cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} has a quote that never closes") from error


def _is_header(row: Row) -> bool:
    kinds = named_columns(row)
    is_short = all(count_words(cell) <= 5 and not _TIME_CELL.fullmatch(cell) for cell in row)
    return len(row) > 1 and is_short and ("start" in kinds or ("text" in kinds and len(kinds) > 1))


def _transcript_columns(header: Row) -> dict[str, int]:
    """Return the columns that a header names, including those that only a transcript calls so."""
    cast = [index for index, cell in enumerate(header) if cell.lower() in _CAST_HEADERS]
    kinds = {"speaker": cast[0]} if cast else {}
    # The Montreal Forced Aligner has the columns Begin, End, Label, Type and Speaker.
    if {"Label", "Type"} <= {*header}:
        kinds |= {"text": header.index("Label"), "tier": header.index("Type")}
    return kinds | named_columns(header)


def _body_without_known_header(rows: list[Row]) -> list[Row]:
    """Return the rows from the first of the usual width, less a header in another language."""
    [(width, _)] = Counter(len(row) for row in rows if len(row) > 1).most_common(1) or [(1, 0)]
    first, *rest = rows[[len(row) for row in rows].index(width) :]
    is_header = all(cell and count_words(cell) <= 3 and time_in(cell) is None for cell in first)
    full = [row for row in rest if len(row) == width]
    has_times = full and all(any(map(_TIME_CELL.fullmatch, row)) for row in full)
    return rest[rest.index(full[0]) :] if is_header and has_times else [first, *rest]


def _inferred_columns(columns: list[Column], vocabulary: Vocabulary) -> dict[str, int]:
    """Return the index of each kind of column in a table without a header, if it holds speech."""
    filled = {index: cells for index, column in enumerate(columns) if (cells := [*filter(None, column)])}
    numeric = [index for index, cells in filled.items() if share(map(_TIME_CELL.fullmatch, cells)) >= 0.8]
    times = [index for index in numeric if not _counts_rows(filled[index])]
    others = [index for index in filled if index not in numeric]
    if not others:
        return {}
    kinds = {"text": max(others, key=lambda index: (sum(map(len, set(filled[index]))), index))}
    if times:
        starts = columns[times[0]]
        ends = [index for index in times[1:] if _are_ends(columns[index], starts)]
        kinds |= dict(zip(("start", "end"), (times[0], *ends), strict=False))
    names = [
        index
        for index in others
        if index != kinds["text"] and _are_names(filled[index], vocabulary, is_timed=bool(times))
    ]
    # ELAN gives the tier first, and then the participant.
    kinds |= dict(zip(("tier", "speaker") if "end" in kinds else ("speaker",), names, strict=False))
    has_sentences = max(map(count_words, filled[kinds["text"]])) > 3 or "tier" in kinds
    return kinds if has_sentences and (numeric or names) else {}


def _counts_rows(cells: Column) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(numbers) == len(cells) > 1 and all(after == one + 1 for one, after in pairwise(numbers))


def _are_ends(cells: Column, starts: Column) -> bool:
    """Return whether times lie after the starts and have their form, as ELAN may give several."""
    pairs = [(start, end) for start, end in zip(starts, cells, strict=True) if start and end]
    alike = share(start.count(":") == end.count(":") for start, end in pairs)
    ratios = [(time_in(end) or 0) / max(time_in(start) or 0, 1e-9) for start, end in pairs]
    return alike > 0.8 and share(ratio > 1 for ratio in ratios) > 0.8 and abs(min(ratios) - 1000) > 1


def _are_names(cells: Column, vocabulary: Vocabulary, is_timed: bool) -> bool:
    names = {cell.rstrip(":") for cell in cells}
    recur, look_right = len(names) < len(cells), all(name and is_name(name, vocabulary) for name in names)
    is_short = max(map(count_words, names)) <= 8
    return is_short and ((recur or look_right) if is_timed else (recur and look_right))


def _whole_rows(rows: list[Row], width: int, text_index: int) -> list[Row]:
    """Return rows of `width` cells. A line without a separator goes on with the text of the row before."""
    whole: list[Row] = []
    for row in rows:
        if len(row) == 1 and whole:
            whole[-1][text_index] += f"\n{row[0]}"
        else:
            surplus = [cell for cell in row[width:] if cell] if text_index == width - 1 else []
            whole.append([cell for cell, _ in zip_longest(row[:width], range(width), fillvalue="")])
            whole[-1][-1] = ", ".join([whole[-1][-1], *surplus])
    return whole


def _transcript(rows: list[Row], kinds: dict[str, int], language: str) -> TranscriptCues:
    rows = [row for row in rows if row[kinds["text"]]]
    cues, is_timed = _timed_cues(rows, kinds, kinds["text"])
    if "speaker" in kinds:
        speaker = None
        for index, row in enumerate(rows):
            # A name may stand only in the first row of a turn, but ELAN leaves out those that it lacks.
            speaker = row[kinds["speaker"]].rstrip(":") or (None if "tier" in kinds else speaker)
            cues[index] = cues[index]._replace(speaker=speaker)
    if not (is_timed and "tier" in kinds):
        return TranscriptCues(as_utterances(cues), is_timed)
    tiers = defaultdict(list)
    for row, cue in zip(rows, cues, strict=True):
        tiers[row[kinds["tier"]].rstrip(":"), cue.speaker].append(cue)
    named = (AnnotationTier(name, cues, speaker) for (name, speaker), cues in tiers.items())
    return TranscriptCues(spoken_cues(named, language))


def _tier_columns(header: Row, rows: list[Row], kinds: dict[str, int], language: str) -> TranscriptCues:
    """Return the speech in ELAN's export with a separate column for each tier."""
    tiers = [
        AnnotationTier(name, _timed_cues(rows, kinds, index)[0])
        for index, name in enumerate(header)
        if not re.match(r"(?:Begin Time|End Time|Duration|File(?: Path)?$)", name)
    ]
    return TranscriptCues(spoken_cues(tiers, language))


def _timed_cues(rows: list[Row], kinds: dict[str, int], text_index: int) -> tuple[list[Cue], bool]:
    """Return a cue for each row, and whether their times are the media's."""
    starts, ends, durations = (
        [time_in(row[kinds[kind]]) if kind in kinds else None for row in rows]
        for kind in ("start", "end", "duration")
    )
    spans = [
        (start, start + duration if end is None and start is not None and duration else end)
        for start, end, duration in zip(starts, ends, durations, strict=True)
    ]
    cues = [Cue(row[text_index], *span) for row, span in zip(rows, fill_times(spans), strict=True)]
    known = [start for start in starts if start is not None]
    if not known:
        return cues, False
    is_clock = any(":" in row[kinds["start"]] for row in rows)
    unit = 1 if is_clock else units_per_second(cues)
    cues = [cue._replace(start=cue.start / unit, end=cue.end / unit) for cue in cues]
    has_ends = any(end is not None for _, end in spans)
    # Mere stamps may be the time of day, or start again from zero in a second part.
    return cues, has_ends or (known[0] / unit < _HOUR and known == sorted(known))


def time_in(cell: str) -> float | None:
    """Return the time in a cell: in seconds if it is a clock's, and else in the table's own unit."""
    if not (found := _TIME_CELL.fullmatch(cell)):
        return None
    parts = re.split("[:;]", found[1])
    frames = clock_seconds(parts.pop()) if len(parts) == 4 else 0
    return clock_seconds(":".join(parts)) + frames / _FRAMES_PER_SECOND
