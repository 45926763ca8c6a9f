"""Tables as people and spreadsheets save them, and cells that stay text when written."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .errors import ListenpostError

MAX_TABLE_BYTES = 200 * 2**20
_HEADER_WITHIN_LINES = 30
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """Cells by column name, stripped; a missing cell is empty."""

    source: str
    line: int
    cells: Mapping[str, str]
    # Whether the table writes numbers with both points and commas, so that one may group thousands.
    mixes_marks: bool = False

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> ListenpostError:
        return ListenpostError(f"{self.source}, line {self.line}: {problem}")

    def text(self, column: str) -> str:
        """A cell as it looks: with plain single spaces, composed accents, and `as_text` undone."""
        cell = " ".join(unicodedata.normalize("NFC", self[column]).split())
        return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell

    def number(self, column: str) -> float:
        """A finite number with a decimal point or comma."""
        if self.mixes_marks and _MAYBE_THOUSANDS.fullmatch(self[column]):
            raise self.error(
                f'{column} is "{self[column]}", and the table has numbers with points and with commas. '
                "Use one decimal mark, and no thousands separator."
            )
        try:
            value = float(self[column].replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f'{column} is "{self[column][:40]}", which is not a number')
        return value


def read_table(path: Path, columns: Mapping[str, Collection[str]], required: Collection[str]) -> list[Row]:
    """Read the rows under the first line that has the `required` columns.

    `columns` maps each column to its other accepted names; their case and punctuation do not matter.
    """
    names = {_key(name): column for column, others in columns.items() for name in (column, *others)}
    text = _read_text(path)
    try:
        for delimiter in ",;\t|":
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            for _, cells in zip(range(_HEADER_WITHIN_LINES), lines, strict=False):
                header = [names.get(_key(cell), cell.strip()) for cell in cells]
                if set(required) <= set(header):
                    rows = [
                        (lines.line_num, dict(zip(header, map(str.strip, row), strict=False)))
                        for row in lines
                        if row != cells and any(cell.strip() for cell in row)
                    ]
                    mixed = _mixes_marks(row.get(column, "") for _, row in rows for column in columns)
                    return [Row(path.name, line, row, mixed) for line, row in rows]
    except csv.Error as error:
        raise ListenpostError(f"{path.name} is not a readable table: {error}") from None
    raise ListenpostError(f"{path.name} has no header line with the columns {', '.join(required)}")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def _mixes_marks(cells: Iterable[str]) -> bool:
    return len({match[1] for cell in cells if (match := _DECIMAL.fullmatch(cell))}) > 1


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise ListenpostError(f"{path.name} is larger than the limit of {MAX_TABLE_BYTES >> 20} MB")
        matches = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"])
    except OSError as error:
        raise ListenpostError(f"Cannot read {path}: {error.strerror}") from None
    # Text that is valid UTF-8 is that, however much like words its garbled form may look.
    match = min(matches, key=lambda one: "utf_8" not in one.could_be_from_charset, default=None)
    if match is None:
        raise ListenpostError(f"{path.name} is not a text file. Save it as CSV.")
    return str(match)
