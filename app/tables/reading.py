"""Recognising what kind of table a source is."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl
from blake3 import blake3

from upheld.ledger.errors import InputError
from upheld.tables.delimited import read_delimited
from upheld.tables.dialect import Dialect
from upheld.tables.grid import Grid
from upheld.tables.records import read_columns, read_json, read_object, read_rows
from upheld.tables.table import Table
from upheld.tables.text import Stored, decode_text, read_stored, unpack

_PLAIN = Dialect()


class Documents(NamedTuple):
    """The objects of a JSON file as they are, and the line or place of each."""

    name: str
    digest: bytes
    rows: list[Any]
    numbers: Sequence[int]


def read_table(source: object, dialect: Dialect = _PLAIN, wanted: Sequence[str] = ()) -> Table:
    """Read a path, "-" for standard input, a mapping of columns, a list of rows, or a polars or pandas frame.

    A file is recognised by its content. `wanted` names the columns that may be asked for: they help to find the header,
    the separator and the sheet, and need not be there.
    """
    return flattened(read_source(source, dialect, wanted), dialect)


def flattened(read: Table | Documents, dialect: Dialect) -> Table:
    if isinstance(read, Table):
        return read
    with _naming(read.name):
        return Table(read.name, read.digest, read_rows(read.name, read.rows, read.numbers), dialect)


def read_source(source: object, dialect: Dialect, wanted: Sequence[str]) -> Table | Documents:
    if not isinstance(source, str | os.PathLike | Stored):
        with _naming("table"):
            return Table("table", b"", read_object(source), dialect)
    name, content = source if isinstance(source, Stored) else read_stored(source)
    with _naming(name):
        digest = blake3(content).digest()
        content = unpack(name, content)
        if grid := _read_binary(name, content, dialect, wanted):
            return Table(name, digest, grid, dialect)
        text = decode_text(content)
        del content
        text = _tidy(text)
        is_json = re.match(r'\s*(\{\s*["\'}]|\[\s*[\[{\]])', text)
        read = read_json(name, text, wanted) if is_json else read_delimited(name, text, dialect, wanted)
        return Table(name, digest, read, dialect) if isinstance(read, Grid) else Documents(name, digest, *read)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(f"{name} has values nested hundreds deep: flatten them") from None
    except UnicodeError as error:
        raise InputError(f"{name} holds a value that is not Unicode text ({error}): correct it") from None


def _tidy(text: str) -> str:
    """End lines with a line feed, and blank a Markdown fence or the comments above JSON. Line numbers stay."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith("```"):
        text = re.sub(r"(?m)^```\w*$", "", text)
    if comments := re.match(r"(?:(?:#|//).*\n)+(?=[{\[])", text):
        text = "\n" * comments[0].count("\n") + text[comments.end() :]
    return text


def _read_binary(name: str, content: bytes, dialect: Dialect, wanted: Sequence[str]) -> Grid | None:
    if content.startswith(b"PK\x03\x04"):
        from upheld.tables.sheets import read_workbook  # spares other files the import of the Excel reader

        return read_workbook(name, content, dialect, wanted)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or encrypted Excel file: save it as xlsx or CSV, with no password")
    if not content.startswith(b"PAR1\x15") and not (content.startswith(b"PAR1") and content.endswith(b"\0PAR1")):
        return None
    try:
        return read_columns(name, pl.read_parquet(io.BytesIO(content)).to_dict().items())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(f"{name} is a damaged Parquet file: copy or write it again") from None
