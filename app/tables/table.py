"""A table that has been read: its columns as text, ids, levels, exact numbers, floats or dates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from types import MappingProxyType
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upheld.ledger.errors import InputError
from upheld.tables.dates import ORDERS, is_date, to_microseconds
from upheld.tables.dialect import Dialect
from upheld.tables.grid import Column, Grid, fold, trim
from upheld.tables.numerals import MAX_DIGITS, MAX_EXPONENT, Decimals, are_numerals, marks_shown, to_decimals, to_plain

MAX_ID_BYTES = 1000


class Table:
    """Named columns of equal length. Rows are indexed from 0, and `place` says where a person finds them.

    A column is named exactly, or else without regard to case, spaces and underscores.
    """

    def __init__(self, name: str, digest: bytes, grid: Grid, dialect: Dialect) -> None:
        self.name = name
        self.digest = digest
        self.columns = [column.name for column in grid.columns]
        self._grid = grid
        self._dialect = dialect

    def __len__(self) -> int:
        return len(self._grid.rows)

    def has(self, column: str) -> bool:
        """Whether some header goes by this name."""
        return bool(self._matches(column))

    def besides(self, columns: Sequence[str]) -> list[str]:
        """The headers that go by none of these names, and are not alike."""
        taken = set(map(fold, columns))
        return [name for name in self.columns if fold(name) not in taken and self.columns.count(name) == 1]

    @property
    def has_header_row(self) -> bool:
        """Whether the names came from a first row, which might as well have been data."""
        return self._grid.guarded and self._dialect.header

    def place(self, row: int, column: str | None = None) -> str:
        """Where a row or cell is, for a message: "labels.csv, row 17, column label"."""
        place = f"{self.name}, row {self._grid.rows[row]}"
        return place if column is None else f"{place}, column {column}"

    def text(self, column: str) -> pl.Series:
        """Trimmed text, null where the cell is blank or one of the missing values."""
        found = self._find(column)
        return self._without_missing(found.trimmed, found).alias(column)

    def ids(self, columns: Sequence[str], respell: Callable[[pl.Series], pl.Series] = lambda cells: cells) -> pl.Series:
        """Each row's id, from several columns joined with "|". Missing values do not apply to ids."""
        parts = [respell(self._unguard(self._find(column).trimmed)) for column in columns]
        for column, part in zip(columns, parts):
            if part.has_nulls():
                place = self.place(part.is_null().arg_true()[0], column)
                raise InputError(f"{place}: the id is blank; fill it in or delete the row")
        ids = parts[0]
        for part in parts[1:]:
            ids = ids + "|" + part
        label = "+".join(columns)
        self._refuse(ids.str.len_bytes() > MAX_ID_BYTES, ids, label, f"is over {MAX_ID_BYTES:,} bytes; shorten the id")
        self._refuse(ids.str.contains("\0", literal=True), ids, label, "holds a NUL; take it out of the id")
        return ids.alias("id")

    def id_codes(self, column: str) -> tuple[list[str], NDArray[np.int64]]:
        """The distinct ids in order of first appearance, and each row's index among them."""
        distinct, codes = _encode(self._find(column).cells)
        unsound = (distinct.str.len_bytes() > MAX_ID_BYTES) | distinct.str.contains(r"^(\s|'|$)|\s$|\x00")
        if unsound.any() or codes.min(initial=0) < 0:
            distinct, codes = _encode(self.ids([column]))
        return distinct.to_list(), codes

    def levels(self, column: str, verbatim: bool = False) -> tuple[list[str], NDArray[np.int64]]:
        """The distinct texts in order of first appearance, and each row's index among them, -1 for a blank.

        A decimal comma becomes a point, unless they are wanted `verbatim`.
        """
        found = self._find(column)
        distinct, codes = _encode(found.cells)
        texts = self._unguard(self._without_missing(trim(distinct), found))
        if not verbatim and texts.str.contains(",", literal=True).any():
            plain = self._plain(texts, found)
            decimal = texts.str.contains(r"^[+−-]?[0-9.]*,[0-9]+$") & plain.str.contains(".", literal=True)
            texts = plain.zip_with(decimal.fill_null(False), texts)
        if texts.equals(distinct):
            return texts.to_list(), codes
        levels, merged = _encode(texts)
        return levels.to_list(), np.append(merged, -1)[codes]

    def numbers(self, column: str, translate: Mapping[str, str] = MappingProxyType({})) -> Decimals:
        """Exactly the numbers that the cells spell, after `translate` has replaced whole cells."""
        found, cells = self._find(column), self.text(column)
        plain = self._plain(cells, found)
        for changed, target in [(self._among(cells, found, [text]), target) for text, target in translate.items()]:
            meant = trim(pl.Series([target]))
            plain = plain.set(changed, to_plain(meant, None, set(), typed=False)[0])
            cells = cells.set(changed, meant[0])
        unread = plain.is_null() & cells.is_not_null()
        if unread.any():
            self._refuse(unread & ~are_numerals(cells), cells, column, _NO_NUMBER)
            stated = self._dialect.decimal
            self._refuse(unread, cells, column, f"does not fit --decimal {stated!r}" if stated else _TWO_NUMBERS)
        mantissa, exponent = to_decimals(plain)
        self._refuse(pl.Series(np.abs(exponent) > MAX_EXPONENT), cells, column, _OUT_OF_RANGE)
        return Decimals(mantissa, exponent.astype(np.int16), cells.is_null().to_numpy())

    def floats(self, column: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Floats, and which cells are blank. Blanks and text that is no number are NaN."""
        if not self._dialect.missing and self._dialect.decimal != "," and self._marks != {","}:
            frame = self._find(column).cells.to_frame().lazy()  # The streaming engine parses on all cores.
            cast = frame.select(pl.all().cast(pl.Float64, strict=False)).collect(engine="streaming")
            quick = cast.to_series().to_numpy(writable=True)
            if np.isfinite(quick).all():
                return quick, np.zeros(len(quick), dtype=bool)
        cells = self.text(column)
        values = self._plain(cells, self._find(column)).cast(pl.Float64, strict=False)
        return values.to_numpy(writable=True), cells.is_null().to_numpy()

    def nans(self, column: str) -> NDArray[np.bool_]:
        """Which blanks were a float's NaN in a source that can tell the two apart."""
        nans = self._find(column).nans
        return np.zeros(len(self), dtype=bool) if nans is None else nans

    def dates(self, column: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Microseconds since the epoch in UTC, and which cells are blank."""
        cells = self.text(column)
        distinct, codes = _encode(cells)
        stated = self._dialect.dates
        orders = [stated] if stated else ORDERS if distinct.str.contains(r"\b\d\d?\W+\d\d?\W+\d").any() else ORDERS[:1]
        if not distinct.str.contains(r"^(\D|\d\d?\D)").any():
            orders = orders[:1]  # the year comes first throughout
        if not stated and distinct.str.contains(_SHORT_DATE).any():
            self._refuse(cells.str.contains(_SHORT_DATE).fill_null(False), cells, column, _YEAR_FIRST)
        texts = distinct.to_list()
        readings = [pl.Series([to_microseconds(text, order) for text in texts], dtype=pl.Int64) for order in orders]
        best = min(readings, key=pl.Series.null_count)
        if best.has_nulls():
            text = texts[best.is_null().arg_true()[0]]
            problem = "has day and month in another order than --dates or other rows" if is_date(text) else "is no date"
            self._refuse(cells == text, cells, column, f"{problem}; write it as 2024-12-31")
        if not readings[0].has_nulls() and not readings[-1].has_nulls():
            # Nobody puts the month first between points.
            unsure = distinct.filter((readings[0] != readings[-1]) & ~distinct.str.contains(r"^\d+\."))
            if len(unsure):
                self._refuse(cells == unsure[0], cells, column, _TWO_DATES)
        return np.append(best.to_numpy(), 0)[codes], codes < 0

    def kind(self, column: str) -> Literal["text", "number", "date"]:
        """What all the cells that are not blank have in common. Codes such as 007 and very long integers are text."""
        cells = self.text(column).drop_nulls()
        if cells.is_empty():
            return "text"
        if are_numerals(cells).all():
            return "text" if cells.str.contains(rf"^[+-]?(0\d+|\d{{{MAX_DIGITS + 1},}})$").any() else "number"
        return "date" if is_date(cells[0]) and all(map(is_date, cells.unique())) else "text"

    def with_missing(self, values: Sequence[str]) -> "Table":
        """The same table, with more values that count as blank."""
        return Table(
            self.name, self.digest, self._grid, replace(self._dialect, missing=(*self._dialect.missing, *values))
        )

    def without_blanks(self, column: str) -> "Table":
        """That column alone, less its blank rows."""
        found = self._find(column)
        filled = found.trimmed.is_not_null()
        columns = [Column(found.name, found.cells.filter(filled), found.written)]
        grid = replace(self._grid, columns=columns, rows=np.asarray(self._grid.rows)[filled.to_numpy()])
        return Table(self.name, self.digest, grid, self._dialect)

    def _matches(self, name: str) -> list[Column]:
        exact = [column for column in self._grid.columns if column.name == name]
        return exact or [column for column in self._grid.columns if fold(column.name) == fold(name)]

    def _find(self, name: str) -> Column:
        matches = self._matches(name)
        if len(matches) > 1:
            alike = " and ".join(repr(column.name) for column in matches[:5])
            raise InputError(f"{self.name}: {len(matches)} headers could be column {name!r} ({alike}); rename one")
        if matches:
            return matches[0]
        if not self.columns and not len(self):
            return Column(name, pl.Series([], dtype=pl.String))
        listed = ", ".join(f"{column!r:.60}" for column in self.columns[:30]) + ", ..." * (len(self.columns) > 30)
        fix = "; if those are not its headers, give --no-header, --skip or --sep" if self._grid.guarded else ""
        raise InputError(f"{self.name} has no column {name!r}: it has {listed}{fix if self._dialect.header else ''}")

    def _refuse(self, bad: pl.Series, cells: pl.Series, column: str, problem: str) -> None:
        if bad.any():
            row = bad.arg_true()[0]
            raise InputError(f"{self.place(row, column)}: {cells[row][:60]!r} {problem}")

    def _unguard(self, cells: pl.Series) -> pl.Series:
        if self._grid.guarded and cells.str.starts_with("'").any():
            return cells.str.replace(r"^'('*[=+@-])", "$1")
        return cells

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the first rows show. Semicolons hint at commas, so there a point settles nothing."""
        heads = [(each.cells if each.written is None else each.written).head(200) for each in self._grid.columns[:200]]
        shown = marks_shown(trim(pl.concat(heads))) if heads else set()
        return set() if shown == {"."} and self._grid.separator == ";" else shown

    def _plain(self, cells: pl.Series, column: Column) -> pl.Series:
        return to_plain(cells, self._dialect.decimal, self._marks, column.typed(cells))

    def _without_missing(self, cells: pl.Series, column: Column) -> pl.Series:
        return cells.set(self._among(cells, column, self._dialect.missing), None) if self._dialect.missing else cells

    def _among(self, cells: pl.Series, column: Column, values: Sequence[object]) -> pl.Series:
        """Which cells are one of the values, as a text or as a number."""
        texts = pl.Series([str(value).strip() for value in values])
        found = cells.is_in(texts.to_list())
        numbers = to_plain(texts, self._dialect.decimal, self._marks, texts.str.contains("^[^,]*$")).drop_nulls()
        if len(numbers):
            plain, exact = self._plain(cells, column), set(map(Decimal, numbers))
            near = plain.filter(plain.cast(pl.Float64).is_in(numbers.cast(pl.Float64).to_list())).unique()
            found |= plain.is_in([text for text in near if Decimal(text) in exact])
        return found.fill_null(False)


_NO_NUMBER = "is not a number; correct it, or name it with --missing or --map"
_TWO_NUMBERS = "may have a decimal mark or a thousands separator; give --decimal '.' or --decimal ','"
_OUT_OF_RANGE = f"has an exponent beyond ±{MAX_EXPONENT}; correct it or change its unit"
_SHORT_DATE = r"^\d\d-\d\d-\d\d\b"
_YEAR_FIRST = "may have the year first or last; write it as 2024-12-31, or give --dates dmy or --dates mdy"
_TWO_DATES = "may have the day or the month first, and no other row settles it; give --dates dmy or --dates mdy"


def _encode(cells: pl.Series) -> tuple[pl.Series, NDArray[np.int64]]:
    """The distinct values in order of first appearance, and each cell's index among them, -1 for null."""
    if len(cells) > 1000 and 2 * cells.head(1000).rle_id()[-1] < 1000 < 10 * cells.head(1000).n_unique():
        runs = cells.rle_id().to_numpy().astype(np.int64)  # Equal cells stand together, which spares hashing each.
        distinct, codes = _encode(cells.gather(np.flatnonzero(np.diff(runs, prepend=-1))))
        return distinct, codes[runs]
    distinct = cells.unique(maintain_order=True).drop_nulls()
    if len(distinct) == len(cells):
        return distinct, np.arange(len(cells))
    return distinct, cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
