"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence

import fastexcel

from upheld.ledger.errors import InputError
from upheld.tables.dialect import Dialect
from upheld.tables.grid import HEAD_ROWS, Column, Grid, arrange, find_start, fold, hits
from upheld.tables.records import spell_floats
from upheld.tables.text import MAX_UNPACKED_BYTES

MAX_SHEET_CELLS = 100_000_000


def read_workbook(name: str, content: bytes, dialect: Dialect, wanted: Sequence[str]) -> Grid:
    """Read the sheet that the dialect names, else the only one in use, else the one with the most wanted names."""
    try:
        _check_size(name, content)
        book = fastexcel.read_excel(content)
        titles = [title for title in book.sheet_names if dialect.sheet is None or fold(title) == fold(dialect.sheet)]
        if not titles:
            raise InputError(
                f"{name} has no sheet {dialect.sheet!r}: give --sheet one of {', '.join(book.sheet_names)}"
            )
        grids = {title: grid for title in titles if (grid := _read_sheet(book, title, dialect, wanted))}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError):
        raise InputError(f"{name} is not a readable workbook: save it again as xlsx or CSV, with no password") from None
    if not grids:
        raise InputError(f"{name} has no rows: check the file, and --sheet and --skip")
    named = {title: hits([column.name for column in grid.columns], wanted) for title, grid in grids.items()}
    best = [title for title in grids if named[title] == max(named.values())]
    if len(best) > 1:
        raise InputError(f"{name} has several sheets that may be the table ({', '.join(best)}): name one with --sheet")
    return grids[best[0]]


def _check_size(name: str, content: bytes) -> None:
    """A sheet is loaded as a full rectangle, so a small file can ask for any amount of memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES:,} bytes: save it as CSV")
        for member in archive.namelist():
            with archive.open(member) as stream:
                corner = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"', stream.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(f"{name} has a sheet of over {MAX_SHEET_CELLS:,} cells: delete the unused ones")


def _read_sheet(book: fastexcel.ExcelReader, title: str, dialect: Dialect, wanted: Sequence[str]) -> Grid | None:
    def load(dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
        return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype)

    sheet, skip = load("string"), dialect.skip or 0
    if not sheet.width or (sheet.visible != "visible" and dialect.sheet is None):
        return None
    texts = sheet.to_polars()
    head = [[cell or "" for cell in row] for row in texts.slice(skip, HEAD_ROWS).rows()]
    start = find_start(head, dialect, wanted)
    if start is None:
        return None
    columns = []
    # As text, numbers are rounded to nine places. Only numbers and booleans can be loaded as booleans.
    for text, number, truth in zip(texts, load("float").to_polars(), load("boolean").to_polars()):
        numeric = truth.is_not_null() & number.is_not_null() & ~text.is_in(["true", "false"]).fill_null(False)
        dated = text.str.replace(r"^1899-12-31 (\d\d:)", "$1").str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
        cells = spell_floats(number).zip_with(numeric, dated)
        columns.append(Column("", cells.slice(skip + start), dated.filter(~numeric)))
    return arrange(columns, skip + start + 1, dialect.header)
