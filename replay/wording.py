"""Results as text: decimals rounded outward, aligned columns, JSON, and users' text made harmless on a terminal."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

import msgspec

from upheld.projections.channels import decimal_text

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, lines: bool = False) -> str:
    """The text with control characters spelled out. With `lines`, line feeds stay."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda found: "\n" if lines and found[0] == "\n" else ascii(found[0])[1:-1], text)


def _json_part(value: object) -> object:
    if isinstance(value, Fraction):
        return str(value)
    return value.tolist()  # type: ignore[attr-defined]


def to_json(result: object) -> str:
    """One line. Exact numbers become strings that `Fraction` reads."""
    text = msgspec.json.encode(result, enc_hook=_json_part).decode()
    return text if text.isprintable() else _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def moment(time_us: int) -> datetime:
    return EPOCH + timedelta(microseconds=time_us)


def when(time: datetime) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ")


def rounded(value: Fraction, direction: int = 0, digits: int = 4) -> str:
    """A decimal with about that many significant digits, rounded down (-1), up (1) or to the nearest."""
    places = digits
    while 0 < abs(value) * 10**places < 10 ** (digits - 2):
        places += 1
    scaled = value * 10**places
    whole = math.floor(scaled) if direction < 0 else math.ceil(scaled) if direction else round(scaled)
    return decimal_text(Fraction(whole, 10**places))


def range_text(low: Fraction | None, high: Fraction | None) -> str:
    return "no range" if low is None or high is None else f"[{rounded(low, -1)}, {rounded(high, 1)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str], most: int = 8) -> str:
    found = [printable(name) for name in names]
    return ", ".join(found[:most]) + f" and {len(found) - most:,} more" * (len(found) > most) or "none"


def columns(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """Rows aligned in columns, one line each."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def sections(parts: Mapping[str, Sequence[Sequence[object]]], most: int = 12) -> str:
    """Each title above its rows, aligned. A title with no rows is left out."""
    lines = []
    for title, rows in parts.items():
        if rows:
            lines += [printable(title), columns(rows[:most], "  ")]
        if len(rows) > most:
            lines.append(f"  and {len(rows) - most:,} more; --json gives all")
    return "\n".join(lines)


class Readable:
    """A result that a notebook shows as a terminal does."""

    __slots__ = ()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(printable(str(self), lines=True))
