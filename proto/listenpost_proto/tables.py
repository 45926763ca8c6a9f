"""Tables as people and spreadsheets save them, and cells that stay text when written."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from .errors import ListenpostError

# By column: its other accepted names, best first. Case and punctuation do not matter.
Columns = Mapping[str, Collection[str]]

MAX_TABLE_BYTES = 200 * 2**20
HEADER_WITHIN_LINES = 30
DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


@dataclass(slots=True)
class Row:
    """Cells by column name, stripped; a missing cell is empty."""

    source: str
    line: int
    cells: Mapping[str, str]
    # Whether the table writes numbers with both points and commas, so that one may group thousands.
    mixes_marks: bool = False
    # Why its cells may not be under their headings.
    fault: str = ""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> ListenpostError:
        return ListenpostError(f"{self.source}, line {self.line}: {problem}")

    def text(self, column: str) -> str:
        """A cell as it looks: with plain single spaces, composed accents, and `as_text` undone."""
        return _tidy(self.cells.get(column, ""))

    def verbatim(self, column: str) -> str:
        """A cell with only `as_text` undone."""
        return _from_text(self.cells.get(column, ""))

    def number(self, column: str) -> float:
        """A finite number with a decimal point or comma."""
        cell = self.cells.get(column, "")
        if self.mixes_marks and _MAYBE_THOUSANDS.fullmatch(cell):
            raise self.error(
                f'{column} is "{cell}", and the table has numbers with points and with commas. '
                "Use one decimal mark, and no thousands separator."
            )
        value = to_number(cell)
        if value is None:
            raise self.error(f'{column} is "{cell[:40]}", which is not a number')
        return value


@dataclass(frozen=True)
class Source:
    """A file's name and its text."""

    name: str
    text: str

    def split(self, delimiter: str, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells. Without `quoted`, only a cell that is wholly in quotes loses them."""
        lines = (match[0] for match in _LINE.finditer(self.text))
        reader = csv.reader(
            lines,
            delimiter=delimiter,
            skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        )
        tidy: Callable[[str], str] = str.strip if quoted or '"' not in self.text else _unquote
        try:
            for cells in reader:
                yield reader.line_num, list(map(tidy, cells))
        except csv.Error as error:
            raise ListenpostError(f"{self.name} is not a readable table: {error}") from None

    @cached_property
    def heads(self) -> list[tuple[str, int, list[str]]]:
        """The delimiter, number and cells of each line that may be the header."""
        found = []
        for delimiter in DELIMITERS:
            with suppress(ListenpostError):
                for line, cells in islice(self.split(delimiter), HEADER_WITHIN_LINES):
                    found.append((delimiter, line, cells))
        return found


@dataclass(frozen=True)
class Table:
    """`header` has the known columns under their own names, and `headings` all as they were written."""

    source: Source
    columns: Columns
    delimiter: str
    header_line: int
    header: list[str]
    headings: list[str]
    quoted: bool

    def heading(self, column: str) -> str:
        return self.headings[self.header.index(column)]

    def rows(self) -> Iterator[Row]:
        name, header, mixed = self.source.name, self.header, self._mixes_marks
        width, last = len(header), self.header_line
        for line, cells in self.source.split(self.delimiter, self.quoted):
            if line > self.header_line and is_row(cells) and cells != self.headings:
                fault = ""
                if len(cells) > width and any(cells[width:]):
                    fault = f"it has {len(cells)} cells, and the header only {width}"
                elif line > last + 1 and self._swallows_rows(cells):
                    fault = f"a quotation mark on line {last + 1} is not closed"
                yield Row(name, line, dict(zip(header, cells, strict=False)), mixed, fault)
            last = line

    def sound_rows(self) -> list[Row]:
        """For tables that must be read whole or not at all."""
        rows = list(self.rows())
        for row in rows:
            if row.fault:
                raise row.error(row.fault)
        return rows

    def _swallows_rows(self, cells: list[str]) -> bool:
        later = (line for cell in cells for line in cell.splitlines()[1:])
        return any(line.count(self.delimiter) >= len(self.header) - 1 for line in later)

    @cached_property
    def _mixes_marks(self) -> bool:
        if ('"' if self.delimiter == "," else ",") not in self.source.text:
            return False
        known = [place for place, column in enumerate(self.header) if column in self.columns]
        marks = {
            match[1]
            for _, cells in self.source.split(self.delimiter, self.quoted)
            for place in known
            if place < len(cells) and (match := _DECIMAL.fullmatch(cells[place]))
        }
        return len(marks) > 1


def find_table(
    source: Source, columns: Columns, required: Collection[str], quoted_tabs: bool = True
) -> Table | None:
    """The table under the first line that has the `required` columns."""
    for delimiter, line, cells in source.heads:
        if len(cells) >= len(required) and set(required) <= set(header := _header(cells, columns)):
            return Table(source, columns, delimiter, line, header, cells, quoted_tabs or delimiter != "\t")
    return None


def read_table(path: Path, columns: Columns, required: Collection[str]) -> list[Row]:
    table = find_table(read_source(path), columns, required)
    if table is None:
        raise ListenpostError(f"{path.name} has no header line with the columns {', '.join(required)}")
    return table.sound_rows()


def read_source(path: Path, name: str | None = None) -> Source:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise ListenpostError(f"{path.name} is larger than the limit of {MAX_TABLE_BYTES >> 20} MB")
        return decode(name or path.name, path.read_bytes())
    except OSError as error:
        raise ListenpostError(f"Cannot read {path}: {error.strerror}") from None


def decode(name: str, data: bytes) -> Source:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Text that is valid UTF-8 is that, however much like words its garbled form may look.
    match = min(matches, key=lambda one: "utf_8" not in one.could_be_from_charset, default=None)
    if match is None:
        raise ListenpostError(f"{name} is not a text file. Save it as CSV.")
    return Source(name, str(match))


def is_row(cells: list[str]) -> bool:
    """Neither blank, nor the fence that comes with a table pasted from a chat."""
    return any(cells) and cells[0] != "```"


def to_number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


# Cached, also so that a million rows share one copy of each name.
@lru_cache(maxsize=4096)
def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


@lru_cache(maxsize=4096)
def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _from_text(cell)).split())


def _unquote(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if _QUOTED.fullmatch(cell) else cell


def _header(cells: list[str], columns: Columns) -> list[str]:
    """Each column takes the first heading with the best of its names. A repeated heading is numbered."""
    places: dict[str, int] = {}
    for place, cell in enumerate(cells):
        places.setdefault(column_key(cell), place)
    taken = {}
    for column, others in columns.items():
        if key := next((key for key in map(column_key, (column, *others)) if key in places), None):
            taken[places.pop(key)] = column
    used = set(taken.values())
    header = []
    for place, cell in enumerate(cells):
        header.append(taken.get(place) or (f"{cell} {place + 1}" if cell and cell in used else cell))
        used.add(header[-1])
    return header
