"""CSV, TSV and whitespace-separated text. The csv module reads the head and irregular files, and polars the rest."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from typing import NamedTuple

import polars as pl

from upheld.ledger.errors import InputError
from upheld.tables.dialect import Dialect
from upheld.tables.grid import HEAD_ROWS, Column, Grid, Rows, arrange, filled, find_start, hits
from upheld.tables.numerals import is_numeral
from upheld.tables.text import MAX_LINE_CHARACTERS, check_lines

_NO_SEPARATOR = "\x1f"


class _Layout(NamedTuple):
    """The head of a file as one separator would split it."""

    sep: str
    line: int  # lines above the table
    rows: Rows  # from the header on, without empty rows
    named: int  # wanted names in the header

    @property
    def fit(self) -> float:
        return sum(len(row) == len(self.rows[0]) for row in self.rows) / len(self.rows)


def read_delimited(name: str, text: str, dialect: Dialect, wanted: Sequence[str]) -> Grid:
    """Read text whose lines end in a line feed."""
    check_lines(name, text)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}, line {line}: a NUL byte, which no table holds; save the file as CSV UTF-8 or xlsx")
    csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_LINE_CHARACTERS))
    sep, above = dialect.separator, dialect.skip or 0
    if declared := re.match(r'"?sep=([^"\n])"?[,;\t]*\n', text[:200], re.IGNORECASE):
        sep, above = sep or declared[1], max(above, 1)
    start = _line_offset(text, above)
    head = text[start : min(_line_offset(text, above + HEAD_ROWS), start + 4 * MAX_LINE_CHARACTERS)]
    layout = _lay_out(head, sep, dialect, wanted) if sep else _choose(name, head, dialect, wanted)
    if layout is None:
        raise InputError(f"{name} has no rows{' after those of --skip' if dialect.skip else ''}: check the file")
    above += layout.line
    body = text[_line_offset(text, above) :]
    cells = _read_regular(body, layout) or _read_irregular(name, body, layout.sep, above + 1)
    if layout.sep == "," and dialect.header:
        _check_overflow(name, cells, above + 1)
    return replace(arrange([Column("", column) for column in cells], above + 1, dialect.header), separator=layout.sep)


def _line_offset(text: str, lines: int) -> int:
    offset = 0
    for _ in range(lines):
        offset = text.find("\n", offset) + 1
        if not offset:
            return len(text)
    return offset


def _split(text: str, sep: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of lines above it."""
    lines: Iterator[str] = io.StringIO(text)
    if sep == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)
    above = 0
    for row in reader:
        yield above, row
        above = reader.line_num


def _lay_out(head: str, sep: str, dialect: Dialect, wanted: Sequence[str]) -> _Layout | None:
    numbered = list(islice(_split(head, sep), HEAD_ROWS))
    rows = [row for _, row in numbered]
    start = find_start(rows, dialect, wanted)
    if start is None:
        return None
    named = hits(rows[start], wanted) if dialect.header else 0
    return _Layout(sep, numbered[start][0], [row for row in rows[start:] if filled(row)], named)


def _choose(name: str, head: str, dialect: Dialect, wanted: Sequence[str]) -> _Layout | None:
    """The separator that finds the most wanted names, and then the one that gives the most rows the same width."""
    tried = [layout for sep in "\t;,|" if sep in head and (layout := _lay_out(head, sep, dialect, wanted))]
    wide = sorted((each for each in tried if len(each.rows[0]) > 1), key=lambda each: (-each.named, -each.fit))
    if wide and wide[0].named > 1:
        return wide[0]
    single = _lay_out(head, _NO_SEPARATOR, dialect, wanted)
    if single is None:
        return None
    commas_are_marks = dialect.decimal == "," or any("," not in row[0] for row in single.rows)
    if commas_are_marks and all(is_numeral(row[0], ",") for row in single.rows):
        return single
    spaced = _lay_out(head, " ", dialect, wanted) if " " in head else None
    if spaced and len(spaced.rows[0]) > 1 and spaced.named > max(each.named for each in [single, *wide]):
        return spaced
    if wide and wide[0].named >= single.named:
        tied = [each.sep for each in wide if (each.named, each.fit) == (wide[0].named, wide[0].fit)]
        if tied[:2] == [";", ","] and re.search(r"(?<!\d),|,(?!\d)", head[_line_offset(head, wide[0].line) :]):
            raise InputError(f"{name}: both ';' and ',' split its rows evenly; say which separates cells with --sep")
        return wide[0]
    if spaced and not single.named and not spaced.line and len(spaced.rows[0]) > 1 and spaced.fit > 0.5:
        numeric = any(all(map(is_numeral, column)) for column in zip(*spaced.rows[dialect.header :]))
        if numeric and not all(is_numeral(row[0]) for row in single.rows):
            return spaced
    # One column. Where a comma is no decimal mark, splitting at it reports the row that is too long.
    for each in tried:
        if each.line == single.line and any(len(row) > 1 and not is_numeral(each.sep.join(row)) for row in each.rows):
            return each
    return single


def _read_regular(body: str, layout: _Layout) -> list[pl.Series] | None:
    """The columns, or None where the file needs a closer look."""
    sep = layout.sep
    if (
        sep == " "
        or (sep == "\t" and layout.fit < 1)
        or ('"' in body and re.search(f'(?m)(^|{re.escape(sep)}) +"', body))
    ):
        return None
    schema = {str(index): pl.String for index in range(len(layout.rows[0]))}
    try:
        return pl.read_csv(body.encode(), has_header=False, separator=sep, schema=schema).get_columns()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def _read_irregular(name: str, body: str, sep: str, first_row: int) -> list[pl.Series]:
    rows: list[list[str]] = []
    try:
        for _, row in _split(
            re.sub(f'(?m)(?<!")" +(?={re.escape(sep)}|$)', '"', body) if sep != " " else body, sep, True
        ):
            rows.append(row if filled(row) else [])
    except csv.Error:
        place = f"{name}, row {first_row + len(rows)}"
        raise InputError(
            f'{place}: a quote does not close at the end of its cell; write a quote in a cell as ""'
        ) from None
    lengths = {len(row) for row in rows if row}
    # Tabs were doubled for alignment if rows differ in length, yet all hold as many values as the shortest has cells.
    if sep == "\t" and len(lengths) > 1 and {filled(row) for row in rows if row} == {min(lengths)}:
        rows = [[cell for cell in row if cell.strip()] for row in rows]
    width = len(rows[0])
    # An empty cell too many may be a shifted row, unless every row ends so or the separator is never part of a value.
    padded = sep != "," or len({len(row) for row in rows[1:] if row}) == 1
    for number, row in enumerate(rows, first_row):
        if (len(row) > width and (filled(row[width:]) or not padded)) or (sep == " " and 0 < len(row) < width):
            raise InputError(
                f"{name}, row {number}: {len(row)} cells where row {first_row} has {width} ({sep.join(row)[:60]!r}); "
                f"put quotes around values that hold {sep!r}, or give --sep or --skip"
            )
    return [pl.Series(column, dtype=pl.String) for column in islice(zip_longest(*rows), width)]


def _check_overflow(name: str, cells: list[pl.Series], first_row: int) -> None:
    """Refuse digits just past the last named column and after a whole number: a decimal comma split them off."""
    last = max((index for index, column in enumerate(cells) if (column[0] or "").strip()), default=len(cells))
    if last + 1 < len(cells):
        split = (cells[last].str.contains(r"^\s*[+-]?\d+$") & cells[last + 1].str.contains(r"^\d+$")).arg_true()
        if len(split):
            value = f"{cells[last][split[0]]},{cells[last + 1][split[0]]}"
            raise InputError(
                f"{name}, row {first_row + split[0]}: {value!r} runs into a column without a name; "
                "put quotes around the value, or name the column"
            )
