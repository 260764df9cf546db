"""Sources whose values have types (JSON, Parquet, frames, Python objects), spelled as text without loss."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from upheld.ledger.errors import InputError
from upheld.tables.grid import Column, Grid, hits
from upheld.tables.text import check_lines

MAX_RECORD_CELLS = 200_000_000

_NO_TEXT = pl.Series([], dtype=pl.String)


def spell(value: object) -> str | None:
    """A value as a cell's text, or None for a blank."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return None if value != value else str(value).removesuffix(".0")
    if isinstance(value, list | tuple | np.ndarray):
        return ",".join(spell(item) or "" for item in value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, np.datetime64):
        return spell(value.astype("datetime64[us]").item())
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, Decimal) and value.is_nan()):
        return None
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return value.date().isoformat()
    return str(value)


def spell_floats(values: pl.Series) -> pl.Series:
    """The shortest text that reads back as each float."""
    return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def read_json(name: str, text: str, wanted: Sequence[str]) -> Grid | tuple[list[Any], Sequence[int]]:
    """Rows and their numbers, from JSON Lines or an array of objects, bare or wrapped; or an object of columns."""
    decoder, documents, lines = json.JSONDecoder(), [], []
    offset, line, counted = 0, 1, 0
    while True:
        while offset < len(text) and text[offset] in " \t\n,\ufeff":
            offset += 1
        if offset == len(text):
            break
        line, counted = line + text.count("\n", counted, offset), offset
        try:
            document, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}, column {error.colno}: not JSON ({error.msg})") from None
        except ValueError:
            raise InputError(f"{name}, line {line}: a number has thousands of digits; shorten it") from None
        documents.append(document)
        lines.append(line)
    if len(documents) > 1:
        check_lines(name, text)
    elif isinstance(only := documents[0], list):
        return only, range(1, len(only) + 1)
    elif only and all(isinstance(value, list) and not _are_objects(value) for value in only.values()):
        return read_columns(name, only.items())
    elif not hits(list(only), wanted) and len(arrays := [value for value in only.values() if _are_objects(value)]) == 1:
        return arrays[0], range(1, len(arrays[0]) + 1)
    return documents, lines


def _are_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def read_rows(name: str, rows: Sequence[object], lines: Sequence[int] = ()) -> Grid:
    """Read one mapping a row. A key that a row lacks is blank there."""
    columns: dict[tuple[str, ...], list[object]] = {}
    for index, row in enumerate(rows):
        if not isinstance(row, dict | Mapping):
            number = lines[index] if lines else index + 1
            raise InputError(f"{name}, row {number}: {row!r:.60} is no object; give each row as {{column: value}}")
        for path, value in _flatten(row, ()):
            if path not in columns:
                if (len(columns) + 1) * len(rows) > MAX_RECORD_CELLS:
                    raise InputError(f"{name} has over {MAX_RECORD_CELLS:,} cells: give all rows the same keys")
                columns[path] = [None] * len(rows)
            columns[path][index] = value
    return Grid(
        [_from_values(".".join(path), values) for path, values in columns.items()],
        np.array(lines) if lines else range(1, len(rows) + 1),
    )


def _flatten(row: Mapping[Any, object], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*above, str(key)))
        else:
            yield (*above, str(key)), value


def read_columns(name: str, items: Iterable[tuple[object, object]]) -> Grid:
    """Read named sequences, arrays or series, all of one length."""
    columns = [column for key, values in items for column in _from_sequence(name, str(key), values)]
    height = len(columns[0].cells) if columns else 0
    for column in columns:
        if len(column.cells) != height:
            raise InputError(
                f"{name}: column {column.name} has {len(column.cells)} values and column {columns[0].name} has "
                f"{height}; give every column one value a row"
            )
    return Grid(columns, range(1, height + 1))


def read_object(source: Any) -> Grid:
    """Read a table that is already in memory."""
    pandas = sys.modules.get("pandas")
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return read_columns("table", source.to_dict().items())
    if pandas and isinstance(source, pandas.DataFrame):
        indexed = [key for key in source.index.names if key is not None and key not in source.columns]
        grid = read_columns("table", [*((key, source.index.get_level_values(key)) for key in indexed), *source.items()])
        return replace(
            grid, columns=[replace(each, nans=None) for each in grid.columns]
        )  # NaN is how pandas says blank.
    if isinstance(source, Mapping):
        return read_columns("table", source.items())
    if isinstance(source, Iterable) and not isinstance(source, bytes):
        return read_rows("table", list(source))
    raise InputError(f"{source!r:.60} is no table: give a path, a mapping of columns, a list of rows or a data frame")


def _from_sequence(table: str, name: str, values: Any) -> list[Column]:
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__iter__"):
        raise InputError(f"{table}, column {name}: {values!r:.60} is no sequence; give a list with one value a row")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and np.ndim(values) == 1 and dtype.char not in "eg":
        values = pl.Series(np.asarray(values, dtype=dtype.newbyteorder("=")))
    if isinstance(values, pl.Series):
        if values.dtype == pl.Struct:
            fields = values.struct.unnest()
            return [column for field in fields for column in _from_sequence(table, f"{name}.{field.name}", field)]
        if values.dtype.is_float():
            return [_from_floats(name, values)]
        if values.dtype.is_numeric() or values.dtype in (pl.String, pl.Boolean, pl.Date, pl.Categorical, pl.Enum):
            return [Column(name, values.cast(pl.String), _NO_TEXT if values.dtype.is_numeric() else None)]
    items = values.tolist() if isinstance(dtype, np.dtype) and dtype.kind in "UO" else None
    items = items or (values.to_list() if isinstance(values, pl.Series) else list(values))
    if dict in set(map(type, items)):
        return read_rows(table, [{name: item} for item in items]).columns
    return [_from_values(name, items)]


def _from_values(name: str, values: list[Any]) -> Column:
    types = set(map(type, values)) - {type(None)}
    if types == {float}:
        return _from_floats(name, pl.Series(values, dtype=pl.Float64))
    cells = pl.Series(values if types <= {str} else list(map(spell, values)), dtype=pl.String)
    if types <= {str}:
        return Column(name, cells)
    written = pl.Series([value for value in values if isinstance(value, str)], dtype=pl.String)
    return Column(
        name, cells, written, np.array([isinstance(each, float | np.floating) and each != each for each in values])
    )


def _from_floats(name: str, values: pl.Series) -> Column:
    return Column(name, spell_floats(values), _NO_TEXT, values.is_nan().fill_null(False).to_numpy())
