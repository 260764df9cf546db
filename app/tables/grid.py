"""The form that every reader gives, named columns of text, and how a header is found among rows of cells."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upheld.tables.dialect import Dialect
from upheld.tables.numerals import is_numeral

HEAD_ROWS = 60

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Column:
    """Untrimmed cells.

    Where the source has types, `written` holds those cells that were text in it. A point in any other cell is a decimal
    point, whatever the dialect. None means that all cells were text. `nans` marks the blanks that were a float's NaN.
    """

    name: str
    cells: pl.Series
    written: pl.Series | None = None
    nans: NDArray[np.bool_] | None = None

    @cached_property
    def trimmed(self) -> pl.Series:
        """The cells without outer spaces, null where blank."""
        return trim(self.cells)

    def typed(self, cells: pl.Series) -> pl.Series | bool:
        """Which of these trimmed cells had a type in the source."""
        if self.written is None or not self.written.count():
            return self.written is not None
        return ~cells.is_in(trim(self.written).implode()).fill_null(False)


@dataclass(frozen=True)
class Grid:
    """Columns, and for each row the number that a person sees. `guarded` cells may carry the formula guard."""

    columns: list[Column]
    rows: range | NDArray[np.int64]
    guarded: bool = False
    separator: str = ""


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """A column's name without case, spaces and underscores."""
    return re.sub(r"[_\s]", "", unicodedata.normalize("NFKC", name)).casefold()


def trim(cells: pl.Series) -> pl.Series:
    """The cells without outer spaces, and null where nothing is left."""
    trimmed = cells.str.strip_chars()
    empty = trimmed == ""
    return trimmed.set(empty.fill_null(False), None) if empty.any() else trimmed


def filled(row: Sequence[str]) -> int:
    """How many cells hold something."""
    return len(row) - list(map(str.strip, row)).count("")


def hits(row: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted names the row holds."""
    return len({fold(name) for name in wanted} & {fold(cell) for cell in row}) if wanted else 0


def find_start(rows: Rows, dialect: Dialect, wanted: Sequence[str]) -> int | None:
    """The index of the header, or of the first data where there is no header. None if all rows are empty."""
    used = [index for index, row in enumerate(rows) if filled(row)]
    if not used or dialect.skip is not None:
        return used[0] if used else None
    typical = sorted(len(rows[index]) for index in used)[len(used) // 2]
    width = min(typical, max(filled(rows[index]) for index in used))
    if not dialect.header:
        return next((index for index in used if not _is_remark(rows[index], width)), used[0])
    start = next((index for index in used if not _is_title(rows[index], width)), used[0])
    found = hits(rows[start], wanted)
    if found == len(wanted) or found > 1:
        return start
    best = max(used[:20], key=lambda index: hits(rows[index], wanted))
    named = hits(rows[best], wanted)
    # One name further down may be a mere value, unless the rows above it are set apart or are narrower.
    apart = best < start or not filled(rows[best - 1]) or filled(rows[best]) > filled(rows[start])
    if named > found and (named > 1 or apart):
        return best
    return used[0] if start != used[0] and all(map(is_numeral, rows[start])) else start


def _is_title(row: Sequence[str], width: int) -> bool:
    return filled(row) * 2 <= width and not (len(row) == 2 and row[1].strip())


def _is_remark(row: Sequence[str], width: int) -> bool:
    text = "".join(row).strip()
    return width > 1 and filled(row) == 1 and not is_numeral(text) and (text[0] in "#|%" or " " in text)


def arrange(body: list[Column], first_row: int, header: bool) -> Grid:
    """Name the columns of a sheet whose first row is the header or the first data, and drop what is empty.

    An empty row within a table of one column is a blank value, since its place is what names its subject.
    """
    columns = []
    for number, column in enumerate(body, 1):
        name = (column.cells[0] or "").strip() if header else str(number)
        cells = column.cells.slice(int(header))
        if name or trim(cells).count():
            columns.append(Column(name or f"column {number}", cells, column.written))
    while not header and columns and columns[-1].cells[0] is None and not trim(columns[-1].cells).count():
        columns.pop()
    height = len(body[0].cells) - header
    rows = range(first_row + header, first_row + header + height)
    empty = np.arange(height)
    for column in columns:
        cells = column.trimmed if len(empty) == height else trim(column.cells.gather(empty))
        empty = empty[cells.is_null().to_numpy()]
        if not len(empty):
            return Grid(columns, rows, guarded=True)
    keep = np.ones(height, dtype=bool)
    keep[empty] = False
    if len(columns) == 1 and keep.any():
        keep[: np.flatnonzero(keep)[-1]] = True
    columns = [Column(column.name, column.cells.filter(pl.Series(keep)), column.written) for column in columns]
    return Grid(columns, np.flatnonzero(keep) + rows.start, guarded=True)
