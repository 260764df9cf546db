"""Writing a table that a person will open in a spreadsheet, fill in and hand back."""

import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from upheld.ledger.errors import InputError
from upheld.ledger.files import new_file, require_free
from upheld.tables.records import spell

MAX_SHEET_ROWS = 1_048_576

_Columns = Mapping[str, Sequence[object]]
# A leading apostrophe keeps a formula as text. Text that already looks guarded gets another, so that one comes off.
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)\s*'*[=+@-]")
_GUARDED = re.compile(r"'+[=+@-]")


def write_table(path: str | os.PathLike[str], columns: _Columns, force: bool = False) -> None:
    """Write the format that the path's ending names, or CSV to standard output for "-". None is an empty cell."""
    if len({len(values) for values in columns.values()}) > 1:
        raise InputError(f"cannot write {path}: its columns differ in length")
    columns = {name: _plain(values) for name, values in columns.items()}
    if os.fspath(path) == "-":
        sys.stdout.write(_delimited(columns, ","))
        return
    require_writable(path, force)
    content = _FORMATS[Path(path).suffix.lower()](columns)
    with new_file(Path(path), force, durable=False) as file:
        file.write(content)


def require_writable(path: str | os.PathLike[str], force: bool) -> None:
    """Refuse early a table that could not be written."""
    if os.fspath(path) != "-":
        if Path(path).suffix.lower() not in _FORMATS:
            raise InputError(f"cannot tell the format of {path}: end its name in one of {', '.join(_FORMATS)}")
        if not os.access(Path(path).absolute().parent, os.W_OK):
            raise InputError(f"cannot write {path}: its folder does not exist, or is read-only")
        require_free(Path(path), force)


def _plain(values: Sequence[object]) -> Sequence[object]:
    """Text, whole numbers, finite floats and None."""
    kinds: set[type] = set(map(type, values))
    if kinds <= {str, int, bool, type(None)} or (kinds == {float} and np.isfinite(np.array(values)).all()):
        return values
    natives = (
        each.item() if isinstance(each, np.integer | np.float64 | np.bool_ | np.str_) else each for each in values
    )
    return [
        each if isinstance(each, int) or (isinstance(each, float) and math.isfinite(each)) else spell(each)
        for each in natives
    ]


def _rows(columns: _Columns, risky: re.Pattern[str], shown: Callable[[object], object]) -> Iterator[Sequence[object]]:
    def guarded(values: Sequence[object]) -> Sequence[object]:
        texts = {each: f"'{each.lstrip()}" for each in set(values) if isinstance(each, str) and risky.match(each)}
        is_plain = not texts and set(map(type, values)) <= {str, type(None)}
        return (
            values if is_plain else [texts.get(each, each) if isinstance(each, str) else shown(each) for each in values]
        )

    yield guarded(list(columns))
    yield from zip(*map(guarded, columns.values()))


def _delimited(columns: _Columns, sep: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator="\n").writerows(_rows(columns, _FORMULA, spell))
    return text.getvalue()


def _encoded(text: str) -> bytes:
    """Excel takes a file for UTF-8 only if it has a byte-order mark. ASCII needs none."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _workbook(columns: _Columns) -> bytes:
    import xlsxwriter  # slow to import, and only this format needs it

    if any(len(values) >= MAX_SHEET_ROWS for values in columns.values()):
        raise InputError(f"a sheet holds at most {MAX_SHEET_ROWS:,} rows: write a .csv file")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
        for row, values in enumerate(_rows(columns, _GUARDED, lambda value: value)):
            for column, value in enumerate(values):
                if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
                    sheet.write_string(row, column, str(value), as_text)
                elif value is not None:
                    sheet.write(row, column, value)
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    return content.getvalue()


def _json_lines(columns: _Columns) -> bytes:
    rows = (dict(zip(columns, row)) for row in zip(*columns.values()))
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def _parquet(columns: _Columns) -> bytes:
    content = io.BytesIO()
    pl.DataFrame([_series(name, values) for name, values in columns.items()]).write_parquet(content)
    return content.getvalue()


def _series(name: str, values: Sequence[object]) -> pl.Series:
    if len(set(map(type, values)) - {type(None)}) == 1:
        return pl.Series(name, values)
    return pl.Series(name, list(map(spell, values)), dtype=pl.String)


_FORMATS: dict[str, Callable[[_Columns], bytes]] = {
    ".csv": lambda columns: _encoded(_delimited(columns, ",")),
    ".tsv": lambda columns: _encoded(_delimited(columns, "\t")),
    ".xlsx": _workbook,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}
