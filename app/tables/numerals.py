"""Numbers as people write them, turned into exact decimals."""

import re
from decimal import Context
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

MAX_DIGITS = 18
MAX_EXPONENT = 400

_GAPS = " '’\u00a0\u2009\u202f"
_PLAIN = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?$"


def _pattern(mark: str, group: str) -> str:
    thousands = f"[1-9][0-9]{{0,2}}(?:[{group}{_GAPS}][0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    whole = f"[0-9]+|{thousands}{lakhs}"
    return f"^[+−–-]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+−-]?[0-9]{{1,9}}|[{_GAPS}]?%)?$"


_WRITTEN = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class Decimals(NamedTuple):
    """Each value is mantissa * 10**exponent. No mantissa ends in a zero, and zero and blanks are (0, 0)."""

    mantissa: NDArray[np.int64]
    exponent: NDArray[np.int16]
    blank: NDArray[np.bool_]


def is_numeral(text: str, marks: str = ".,") -> bool:
    """Whether the text is a number under one of the decimal marks."""
    return any(re.match(_WRITTEN[mark], text.strip()) for mark in marks)


def are_numerals(cells: pl.Series) -> pl.Series:
    """Which cells are numbers under one decimal mark or the other."""
    return cells.str.contains("|".join(_WRITTEN.values()))


def marks_shown(cells: pl.Series) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    point, comma = cells.str.contains(_WRITTEN["."]), cells.str.contains(_WRITTEN[","])
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def to_plain(cells: pl.Series, stated: str | None, elsewhere: set[str], typed: pl.Series | bool) -> pl.Series:
    """Respell numbers as `-1234.5e-2`. Other text is null, and so is a number that can be read in two ways.

    `stated` is the user's decimal mark, and `elsewhere` holds the marks that the rest of the file shows.
    `typed` marks the cells that were never text, and so have no dialect.
    """
    plain = cells.str.contains(_PLAIN)
    if plain.all() and (typed is True or stated == "." or (stated is None and elsewhere != {","})):
        return cells
    if not plain.all() and stated != "." and typed is False and "." not in elsewhere:
        swapped = cells.str.replace(",", ".", literal=True)
        settled = stated or elsewhere or "," in marks_shown(cells.head(200))
        if settled and not cells.str.contains(".", literal=True).any() and swapped.str.contains(_PLAIN).all():
            return swapped
    point, comma = cells.str.contains(_WRITTEN["."]), cells.str.contains(_WRITTEN[","])
    if stated:
        point, comma = point & (stated == "."), comma & (stated == ",")
    else:
        shown = marks_shown(cells if typed is False else cells.filter(~(plain & typed))) or elsewhere
        # 1,234 follows the mark that other cells show. 1.234 is a thousand only beside the likes of 1.234,5.
        has_comma, has_point = cells.str.contains(",", literal=True), cells.str.contains(".", literal=True)
        grouped = shown == {","} and (comma & ~point & has_point).any()
        point, comma = (
            point & ~(comma & ((has_comma & (shown != {"."})) | (has_point & (shown == {","})))),
            comma & ~(point & ((has_comma & (shown != {","})) | (has_point & (not grouped)))),
        )
    point, comma = (point & (typed ^ True)) | (plain & typed), comma & (typed ^ True)
    cell = pl.col("cell")
    common = {"−": "-", "–": "-", "%": "e-2"} | dict.fromkeys(_GAPS, "")
    respelled = (
        pl.when(point)
        .then(cell.str.replace_many(common | {",": ""}))
        .when(comma)
        .then(cell.str.replace_many(common | {".": "", ",": "."}))
    )
    return cells.to_frame("cell").select(respelled).to_series()


def to_decimals(plain: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The mantissas and exponents of plain numerals, rounded half to even at MAX_DIGITS."""
    digits, power = pl.col("cell"), pl.lit(0, dtype=pl.Int64)
    frame = plain.fill_null("0").to_frame("cell").lazy()
    if plain.str.contains("[eE]").any():
        parts = digits.str.replace("E", "e", literal=True).str.split_exact("e", 1)
        frame = frame.select(parts.struct.rename_fields(["cell", "power"]).struct.unnest())
        power = pl.col("power").cast(pl.Int64).fill_null(0)
    places = (digits.str.len_bytes().cast(pl.Int64) - digits.str.find(".", literal=True) - 1).fill_null(0)
    whole = digits.str.replace(".", "", literal=True).cast(pl.Int64, strict=False).fill_null(10**MAX_DIGITS)
    result = frame.select(mantissa=whole, exponent=power - places).collect()
    mantissa, exponent = (column.to_numpy(writable=True) for column in result)
    long = np.flatnonzero((mantissa >= 10**MAX_DIGITS) | (mantissa <= -(10**MAX_DIGITS)))
    context = Context(prec=MAX_DIGITS, Emin=-(10**10), Emax=10**10)
    for row, text in zip(long.tolist(), plain.gather(long).to_list()):
        value = context.create_decimal(text)
        exponent[row] = shift = value.adjusted() - MAX_DIGITS + 1
        mantissa[row] = int(context.scaleb(value, -shift))
    exponent[mantissa == 0] = 0
    rows = np.flatnonzero((mantissa % 10 == 0) & (mantissa != 0))
    while len(rows):
        mantissa[rows] //= 10
        exponent[rows] += 1
        rows = rows[mantissa[rows] % 10 == 0]
    return mantissa, exponent
