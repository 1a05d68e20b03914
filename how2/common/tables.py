"""Read and write CSV and TSV files, as spreadsheets save them and people type them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from pathlib import Path

from how2.common.errors import How2Error
from how2.common.files import read_text, write_bytes

QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

_SEPARATORS = "\t;,|"
# Excel's first line, such as `sep=;`.
_SEP_DECLARATION = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_WORKBOOK_SUFFIXES = (".xls", ".xlsx", ".xlsm", ".ods", ".numbers")
_FILE_ENDING = re.compile(r"\.[a-z][a-z0-9]{1,4}$|\.3gp$|/$", re.IGNORECASE)
_URL_OR_PATH_START = re.compile(r"\w+://|[/~]|\.\.?/|[A-Za-z]:\\")
_MAX_ROWS_ABOVE_HEADER = 50
_FORMULA = r"'*\s*[=+\-@＝＋－＠]"


class NoHeader(How2Error):
    """No row names the columns that are needed."""


def read_rows(path: Path) -> list[list[str]]:
    """Return every row that is not empty, any title or header included, with its cells stripped.

    A line is one cell unless most lines share a separator, so a list of names with commas stays whole.
    """
    text, separators = _content(path)
    if len(separators) > 1:
        votes = {separator: _share_split(text, separator) for separator in separators}
        separators = max(votes, key=votes.__getitem__)
        if votes[separators] <= 0.5:
            cells = (without_quotes(line.strip().rstrip(",;")) for line in text.split("\n"))
            return [[cell] for cell in cells if cell]
    return [cells for _, cells in _checked_rows(path, text, separators)]


def read_table(
    path: Path,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> list[dict[str, str]]:
    """Return the rows under the header that names all `columns`, keyed by `columns` and `optional`.

    Headers match in any case and spacing. `aliases` gives a column's other names in order of preference. Its
    own name comes first unless it is listed among them. A missing cell is "".
    """
    text, separators = _content(path)
    given = {column: (aliases or {}).get(column, ()) for column in (*columns, *optional)}
    names = {column: each if column in each else [column, *each] for column, each in given.items()}
    separator, header_line, header = _find_header(path, text, separators, names, columns)
    indices = _column_indices(header, names)
    for index in indices.values():
        if [_key(cell) for cell in header].count(_key(header[index])) > 1:
            raise How2Error(f"{path} has two columns called '{header[index]}'. Rename or delete one.")
    table = []
    for line, cells in _checked_rows(path, text, separator, after=header_line):
        if any(cells[len(header) :]):
            raise How2Error(
                f"Line {line} of {path} has more cells than the header. "
                f"Put double quotes around any cell that holds {separator!r}."
            )
        if cells != header:
            found = {column: cells[index] for column, index in indices.items() if index < len(cells)}
            table.append(dict.fromkeys(names, "") | found)
    return table


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a CSV file in which no cell can run as a formula. `unguarded` gives a cell's text back."""
    write_bytes(path, encode_table(header, rows))


def encode_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    """Return the content that `write_table` gives a file."""
    buffer = io.StringIO()
    # With every cell quoted, a spreadsheet that splits at semicolons cannot start a cell inside one.
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    writer.writerow(header)
    writer.writerows([f"'{cell}" if re.match(_FORMULA, cell) else cell for cell in row] for row in rows)
    # Excel reads UTF-8 only after a byte order mark.
    return buffer.getvalue().encode("utf-8-sig")


def unguarded(cell: str) -> str:
    """Return a cell without the apostrophe that kept it from being a formula."""
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def without_quotes(cell: str) -> str:
    """Return the text of a cell that is quoted as in CSV, and any other cell as it is."""
    return cell[1:-1].replace('""', '"').strip() if QUOTED_CELL.fullmatch(cell) else cell


def _content(path: Path) -> tuple[str, str]:
    """Return a file's text and the separators that it may use."""
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise How2Error(f"{path} is a workbook. Save it as CSV.")
    text = read_text(path)
    if declared := _SEP_DECLARATION.match(text):
        return "\n" * declared[0].count("\n") + text[declared.end() :], declared[1]
    return text, _SEPARATORS


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not empty, each with the number of its first line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(line, str(error)) from error


def _checked_rows(path: Path, text: str, separator: str, after: int = 0) -> list[tuple[int, list[str]]]:
    """Return the rows below line `after`, and refuse a stray quote, which would swallow later rows."""
    body = "\n" * after + "".join(islice(io.StringIO(text), after, None))
    body = re.sub(rf'(?<=") +(?=\n|\Z|{re.escape(separator)})', "", body)
    try:
        return list(_rows(body, separator, strict=True))
    except csv.Error as error:
        line, problem = error.args
        raise How2Error(
            f"Cannot read the row at line {line} of {path} ({problem}). Check its quotes."
        ) from error


def _share_split(text: str, separator: str) -> float:
    """Return the share of rows that the separator divides, not counting comments or a title."""
    try:
        rows = [cells for _, cells in _rows(text, separator) if not cells[0].startswith("#")]
    except csv.Error:
        return 0.0
    rows = list(dropwhile(lambda cells: len(cells) == 1 and not _is_path_or_url(cells[0]), rows))
    divided = sum(len(cells) > 1 and (separator == "\t" or not _is_one_name(cells)) for cells in rows)
    # Under a header, rows that all have its width are divided, whatever they look like.
    if divided and len({len(cells) for cells in rows}) == 1 and not any(map(_is_path_or_url, rows[0])):
        return 1.0
    return divided / len(rows) if rows else 0.0


def _is_path_or_url(cell: str) -> bool:
    return bool(_URL_OR_PATH_START.match(cell) or _FILE_ENDING.search(cell))


def _is_one_name(cells: list[str]) -> bool:
    """Return whether the cells are pieces of one path or URL, such as `Bread, part 2.mp4`."""
    is_several = any(map(_URL_OR_PATH_START.match, cells[1:])) or any(map(_FILE_ENDING.search, cells[:-1]))
    return not is_several and bool(_FILE_ENDING.search(cells[-1]))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _column_indices(header: list[str], names: Mapping[str, Sequence[str]]) -> dict[str, int]:
    keys = [_key(cell) for cell in header]
    found = {
        column: [keys.index(key) for key in map(_key, each) if key in keys] for column, each in names.items()
    }
    return {column: indices[0] for column, indices in found.items() if indices}


def _find_header(
    path: Path, text: str, separators: str, names: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[str, int, list[str]]:
    """Return the separator, line number and cells of the row that names the most wanted columns."""
    candidates = []
    for separator in separators:
        with suppress(csv.Error):
            for line, cells in islice(_rows(text, separator), _MAX_ROWS_ABOVE_HEADER):
                indices = _column_indices(cells, names)
                missing = [column for column in required if column not in indices]
                candidates.append((len(missing), -len(indices), -len(cells), line, separator, cells, missing))
    if not candidates:
        raise NoHeader(f"{path} is empty. It needs a header with the columns {', '.join(required)}.")
    *_, line, separator, header, missing = min(candidates)
    if missing:
        raise NoHeader(
            f"{path} has no column called {' or '.join(map(repr, missing))}. "
            f"Line {line} names: {', '.join(header)[:300]}."
        )
    return separator, line, header
